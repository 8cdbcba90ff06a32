"""Distances from regions to a brand's nearest sites."""

import numpy as np
from scipy.spatial import KDTree

from kg_core.array_types import FloatArray

MAX_DISTANCE_KM = 40
NEAREST_SITE_COUNT = 6

# Up to about this many sites, sorting all distances is faster than querying a KD-tree.
_MAX_SORTED_SITE_COUNT = 128
_MAX_SORTED_CELL_COUNT = 200_000
_MIN_POINTS_PER_INSERTED_SITE = 64


def compute_site_distances(site_km: FloatArray, point_km: FloatArray) -> FloatArray:
    """Return (NEAREST_SITE_COUNT, points) ascending km, with `MAX_DISTANCE_KM` as the limit."""
    distances = np.full((NEAREST_SITE_COUNT, len(point_km)), MAX_DISTANCE_KM, np.float32)
    site_count = len(site_km)
    if site_count > _MAX_SORTED_SITE_COUNT and site_count * len(point_km) > _MAX_SORTED_CELL_COUNT:
        nearest = KDTree(site_km, balanced_tree=False).query(point_km, NEAREST_SITE_COUNT)[0].T
    else:
        (site_x, site_y), (x, y) = (
            np.array(km.T, np.float32, order="C") for km in (site_km, point_km)
        )
        squares = np.square(x - site_x[:, None])
        squares += np.square(y - site_y[:, None])
        nearest = np.sqrt(_select_smallest(squares))
    np.minimum(nearest, MAX_DISTANCE_KM, out=distances[: len(nearest)])
    return distances


def _select_smallest(values: FloatArray) -> FloatArray:
    """Return the `NEAREST_SITE_COUNT` smallest of each column, ascending. `values` is overwritten."""
    if values.shape[1] < _MIN_POINTS_PER_INSERTED_SITE * len(values):
        return np.sort(values, axis=0)[:NEAREST_SITE_COUNT]
    # Insertion sort of whole rows avoids the overhead of sorting each short column.
    rows = list(values)
    for index, row in enumerate(rows):
        for sorted_row in rows[: min(index, NEAREST_SITE_COUNT)]:
            smaller = np.minimum(sorted_row, row)
            np.maximum(sorted_row, row, out=row)
            sorted_row[:] = smaller
    return values[:NEAREST_SITE_COUNT]
