"""Finding nearby points that share a key, between two lists or within one."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from kg_core.array_types import Float64Array, IntArray

MAX_CELL_POINTS = 8
"""A grid cell with more points of one key is searched as one node, which keeps the time linear."""

_CELLS_PER_RADIUS = 8


class PointMatches(NamedTuple):
    """Parallel arrays with one entry per matched pair, nearest first."""

    left: IntArray
    right: IntArray
    distances: Float64Array


def match_points(
    left_xy: Float64Array,
    right_xy: Float64Array,
    radius: float,
    left_keys: Sequence[Iterable[Hashable]],
    right_keys: Sequence[Iterable[Hashable]],
) -> PointMatches:
    """Pair points that share a key and are at most `radius` apart, each point at most once.

    Coordinates are projected, with shape `(n, 2)`, in the unit of `radius`. Each point has any
    number of keys, such as its brand and its names. Ties go to the lower row index.
    """
    key_indices: dict[Hashable, int] = {}
    left_nodes, left_members = _group_into_nodes(left_xy, left_keys, key_indices, radius)
    right_nodes, right_members = _group_into_nodes(right_xy, right_keys, key_indices, radius)
    pairs = KDTree(left_nodes).sparse_distance_matrix(
        KDTree(right_nodes), radius, output_type="ndarray"
    )
    pairs.sort(order=["v", "i", "j"])
    matches: dict[int, int] = {}
    matched_right: set[int] = set()
    for left_node, right_node, _ in pairs.tolist():
        left_rows, right_rows = left_members[left_node], right_members[right_node]
        while left_rows and right_rows:
            if left_rows[-1] in matches:
                left_rows.pop()
            elif right_rows[-1] in matched_right:
                right_rows.pop()
            else:
                matches[left_rows.pop()] = right_rows[-1]
                matched_right.add(right_rows.pop())
    left, right = np.array(list(matches), np.int64), np.array(list(matches.values()), np.int64)
    distances = np.hypot(*(left_xy[left] - right_xy[right]).T)
    is_within = distances <= radius  # A crowded cell's points differ slightly from their node.
    return PointMatches(left[is_within], right[is_within], distances[is_within])


def find_close_pairs(
    xy: Float64Array, keys: IntArray, radius: float, extents: Float64Array | None = None
) -> tuple[IntArray, IntArray]:
    """Return the row indices of pairs with equal `keys` that are at most `radius` apart.

    `extents`, with shape `(n,)`, makes each point a disc of that radius. In a grid cell with more
    than `MAX_CELL_POINTS` points of one key, only the first is searched and the others are paired
    with it. The pairs then still connect each cluster, and their number is linear in `n`.
    """
    extents = np.zeros(len(xy)) if extents is None else extents
    cells = np.floor(xy / (radius / 2)).astype(np.int64)
    order = np.lexsort((*cells.T, keys))
    sorted_cells = np.column_stack([keys, cells])[order]
    is_first = np.r_[True, (sorted_cells[1:] != sorted_cells[:-1]).any(axis=1)][: len(xy)]
    cell_indices = is_first.cumsum() - 1
    is_collapsed = ~is_first & (np.bincount(cell_indices)[cell_indices] > MAX_CELL_POINTS)
    cell_pairs = np.column_stack([order[is_first][cell_indices], order])[is_collapsed]

    rows = order[~is_collapsed]
    search_radii = radius + 2 * extents[rows]
    # The third coordinate separates keys by more than any search radius.
    nodes = np.column_stack([xy[rows], keys[rows] * (2 * search_radii.max(initial=0) + 1)])
    tree = KDTree(nodes, balanced_tree=False)
    node_pairs = [tree.query_pairs(radius, output_type="ndarray")]
    discs = np.flatnonzero(extents[rows] > 0)
    if len(discs):
        neighbours = tree.query_ball_point(nodes[discs], search_radii[discs])
        disc_indices = np.repeat(discs, [len(indices) for indices in neighbours])
        node_pairs.append(np.column_stack([disc_indices, np.concatenate(neighbours)]))
    pairs = np.sort(np.concatenate([cell_pairs, rows[np.concatenate(node_pairs)]]), axis=1)
    left, right = np.divmod(np.unique(pairs[:, 0] * len(xy) + pairs[:, 1]), max(len(xy), 1))
    gaps = np.hypot(*(xy[left] - xy[right]).T) - extents[left] - extents[right]
    is_close = (left != right) & (gaps <= radius)
    return left[is_close], right[is_close]


def _group_into_nodes(
    xy: Float64Array,
    keys: Sequence[Iterable[Hashable]],
    key_indices: dict[Hashable, int],
    radius: float,
) -> tuple[Float64Array, list[list[int]]]:
    """Return `(nodes, 3)` coordinates, and each node's row indices in descending order.

    The third coordinate separates keys by more than `radius`, so one search covers all keys.
    """
    cells = np.floor(xy / (max(radius, 1e-9) / _CELLS_PER_RADIUS)).tolist()
    cell_rows: dict[tuple[float, ...], list[int]] = {}
    for row, point_keys in enumerate(keys):
        for key in point_keys:
            key_index = key_indices.setdefault(key, len(key_indices))
            cell_rows.setdefault((key_index, *cells[row]), []).append(row)
    nodes = sorted(
        (rows[0], cell[0], rows[::-1])
        for cell, all_rows in cell_rows.items()
        for rows in ([all_rows] if len(all_rows) > MAX_CELL_POINTS else [[r] for r in all_rows])
    )
    levels = np.array([node[1] for node in nodes]) * (2 * radius + 1)
    return np.column_stack([xy[[node[0] for node in nodes]], levels]), [node[2] for node in nodes]
