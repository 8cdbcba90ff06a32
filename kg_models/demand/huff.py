"""The Huff model (Huff, 1964): the demand at a point is shared among the stores within reach.

A store's attraction is `size * cost ** -decay`, and its share is its attraction over the sum of
all stores' and of the outside option's: buying elsewhere, or not at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kg_core.array_types import FloatArray, IntArray

DEFAULT_DECAY = 2.0
MIN_FIT_STORE_COUNT = 10

MIN_COST_SHARE = 1 / 8
"""A trip below this share of the reach counts as this share."""
OUTSIDE_COST_SHARE = 1 / 2
"""The outside option is a store of size 1 at this share of the reach."""
DECAY_GRID = tuple(step / 4 for step in range(2, 17))


@dataclass(frozen=True)
class HuffModel:
    """`demand` has shape `(point_count,)`. `reach` is the highest cost that anyone pays."""

    demand: FloatArray
    reach: float
    decay: float = DEFAULT_DECAY

    def compute_attraction(self, costs: sparse.csr_array, sizes: FloatArray) -> sparse.csr_array:
        """Convert `(store_count, point_count)` costs to multiples of the outside option's attraction."""
        relative_costs = np.maximum(costs.data / self.reach, MIN_COST_SHARE) / OUTSIDE_COST_SHARE
        values = relative_costs**-self.decay * np.repeat(sizes, np.diff(costs.indptr))
        return sparse.csr_array((values, costs.indices, costs.indptr), shape=costs.shape)

    def allocate_demand(self, attraction: sparse.csr_array) -> FloatArray:
        """Return each store's demand, where `attraction` has a row for every store of the market."""
        return attraction @ (self.demand / compute_total_attraction(attraction))


class DecayFit(NamedTuple):
    """`r_squared` is that of log sales, leaving out one store at a time."""

    decay: float
    r_squared: float
    sales_per_demand: float
    store_count: int


def compute_total_attraction(attraction: sparse.csr_array) -> FloatArray:
    """Return the `(point_count,)` sum over the stores and the outside option."""
    return 1 + attraction.sum(axis=0)


def fit_decay(
    model: HuffModel,
    costs: sparse.csr_array,
    sizes: FloatArray,
    rows: IntArray,
    sales: FloatArray,
    candidate_decays: Sequence[float] = DECAY_GRID,
) -> DecayFit | None:
    """Fit the decay under which the demand of the stores at `rows` is most proportional to `sales`.

    The result has the model's own decay unless fitting predicts left-out stores better. It is None
    if fewer than `MIN_FIT_STORE_COUNT` of the stores have demand, or if their sales are all equal.
    """
    decays = np.append(candidate_decays, model.decay)
    models = (replace(model, decay=decay) for decay in decays)
    demands = np.array(
        [item.allocate_demand(item.compute_attraction(costs, sizes))[rows] for item in models]
    )
    is_usable = (demands > 0).all(axis=0)
    log_sales, store_count = np.log(sales[is_usable]), int(is_usable.sum())
    if store_count < MIN_FIT_STORE_COUNT or np.ptp(log_sales) == 0:
        return None
    log_ratios = log_sales - np.log(demands[:, is_usable])
    squares = (log_ratios - log_ratios.mean(axis=1, keepdims=True)) ** 2
    # Leaving out a store scales its residual by this, and removes that multiple of its square.
    inflation = store_count / (store_count - 1)
    left_out_choices = (squares.sum(axis=1, keepdims=True) - inflation * squares).argmin(axis=0)
    fitted_error = squares[left_out_choices, np.arange(store_count)].mean()
    default_error = squares[-1].mean()
    best = squares.mean(axis=1).argmin() if fitted_error < default_error else -1
    return DecayFit(
        float(decays[best]),
        float(1 - min(fitted_error, default_error) / log_sales.var()),
        float(sales[is_usable].sum() / demands[best, is_usable].sum()),
        store_count,
    )
