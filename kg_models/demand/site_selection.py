"""Selecting the sites that add the most demand to a chain under the Huff model.

The chain's demand is submodular in its set of sites. The search is greedy, followed by exchanges.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kg_core.array_types import BoolArray, FloatArray
from kg_core.cancellation import raise_if_cancelled

_MAX_EXCHANGE_PASSES = 5
_MIN_RELATIVE_GAIN = 1e-9
# Restarts are limited to about this many evaluations of one candidate at one demand point.
_RESTART_BUDGET = 1_000_000


@dataclass(frozen=True)
class SiteSelectionProblem:
    """`attraction` is `(candidate_count, point_count)`, and the vectors are `(point_count,)`.

    `own_attraction` is the chain's existing part of `total_attraction`. `conflicts[i, j]` is true
    where candidates exclude each other, and on the diagonal.
    """

    attraction: sparse.csr_array
    demand: FloatArray
    own_attraction: FloatArray
    total_attraction: FloatArray
    conflicts: BoolArray

    def compute_net_demand(self, rows: list[int]) -> float:
        """Return the chain's gain from opening the candidates at `rows`."""
        others = self.demand * (self.total_attraction - self.own_attraction)
        return float(others @ (1 / self.total_attraction - 1 / self._compute_total(rows)))

    def compute_gains(self, rows: list[int]) -> FloatArray:
        """Return each candidate's gain once `rows` are open, or -inf where it conflicts with one."""
        matrix, total = self.attraction, self._compute_total(rows)
        available = self.demand * (self.total_attraction - self.own_attraction) / total
        shares = matrix.data / (total[matrix.indices] + matrix.data)
        gains = sparse.csr_array((shares, matrix.indices, matrix.indptr), matrix.shape) @ available
        return np.where(self.conflicts[rows].any(axis=0), -np.inf, gains)

    def _compute_total(self, rows: list[int]) -> FloatArray:
        total, matrix = self.total_attraction.copy(), self.attraction
        for row in rows:
            entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
            total[matrix.indices[entries]] += matrix.data[entries]
        return total


def select_sites(problem: SiteSelectionProblem, count: int) -> list[int]:
    """Return up to `count` compatible candidates with a gain. Of equal ones, the earlier wins."""
    if not len(problem.conflicts):
        return []
    # One site can exclude two that are better together, so small problems try several first sites.
    start_count = max(1, _RESTART_BUDGET // (3 * count * max(problem.attraction.nnz, 10_000)))
    gains = problem.compute_gains([])
    first_rows = np.argsort(-gains, kind="stable")[: min(start_count, (gains > 0).sum())]
    solutions = [_exchange_sites(problem, [int(row)], count) for row in first_rows]
    return max(
        solutions, key=lambda rows: (len(rows), problem.compute_net_demand(rows)), default=[]
    )


def _add_best_sites(problem: SiteSelectionProblem, rows: list[int], count: int) -> list[int]:
    while len(rows) < count and (gains := problem.compute_gains(rows)).max() > 0:
        raise_if_cancelled()
        rows = [*rows, int(gains.argmax())]
    return rows


def _exchange_sites(problem: SiteSelectionProblem, rows: list[int], count: int) -> list[int]:
    """Complete `rows`, then replace each site by the best given the others, until none changes."""
    rows = _add_best_sites(problem, rows, count)
    for _ in range(_MAX_EXCHANGE_PASSES):
        previous_rows = rows.copy()
        for index, row in enumerate(previous_rows):
            raise_if_cancelled()
            gains = problem.compute_gains(rows[:index] + rows[index + 1 :])
            if gains.max() > gains[row] * (1 + _MIN_RELATIVE_GAIN):
                rows[index] = int(gains.argmax())
        if rows == previous_rows:
            break
        rows = _add_best_sites(problem, rows, count)
    return rows
