"""The POIs around a point, at several spatial scales. Distances are in metres."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from kg_core.array_cache import NO_CACHE, ArrayCache
from kg_core.array_types import FloatArray, IntArray
from kg_core.city import City
from kg_core.market import build_count_matrix
from kg_core.schemas import get_row_indices
from kg_models.premises.layout import (
    LAYOUT_NAMES,
    BoundaryIndex,
    compute_bearing_harmonics,
    simplify_outlines,
)

CACHE_PREFIX = "points-1"
"""Increment its version when the taxonomy or a cached array's key, shape or meaning changes."""

OCCUPANT_METRES = 1.0
"""A POI this close to a point is its occupant, and is excluded from its surroundings."""

NEIGHBOUR_COUNT = 48
NEAR_SCALES = (12, 35, 100, 250)
"""The decay distances of exponential kernels over the nearest POIs."""
CELL_SCALES = (400, 1300, 4000)
"""The widths of Gaussian kernels over grid cells of the same size."""
SCALES = (*NEAR_SCALES, *CELL_SCALES)
DISTANCE_RANKS = (1, 2, 4, 10, 40)
MAX_METRES = 20_000.0

DESCRIPTOR_NAMES = (
    *(f"activity/distance_{rank}" for rank in DISTANCE_RANKS),
    *(f"activity/density_{scale}" for scale in SCALES),
    *(f"setting/chain_size_{scale}" for scale in SCALES[1:-2]),
    *(f"setting/{name}" for name in LAYOUT_NAMES),
)
"""The leading columns of `Surroundings.descriptors`. The category mix follows them."""

_CELL_COUNT = 12
_MIX_SCALE_INDICES = [SCALES.index(100), SCALES.index(400)]


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Each array has one row per point. A node is a POI, or a grid cell that sums its POIs."""

    xy: FloatArray
    nodes: IntArray
    """(points, nodes): the `NEIGHBOUR_COUNT` nearest POIs, then the nearest cells."""
    distances: FloatArray
    """(points, NEIGHBOUR_COUNT), ascending. It is infinite where the city has no more POIs."""
    weights: FloatArray
    """(points, scales, nodes). An occupant's weight cancels its share of a cell's."""
    densities: FloatArray
    """(points, scales) weighted POI counts."""
    descriptors: FloatArray

    def select_points(self, indices: IntArray) -> "Surroundings":
        return Surroundings(*(array[indices] for array in vars(self).values()))


class PoiIndex:
    """Spatial indexes over every POI of a city, including those outside its regions."""

    def __init__(self, city: City, cache: ArrayCache = NO_CACHE) -> None:
        self.xy = city.geometry.all_poi_km * 1000
        self.poi_count, self.brand_count = len(self.xy), city.brands.height
        brands = get_row_indices(city.pois["brand"], city.brands).to_numpy()
        self.brands = np.where(brands < 0, self.brand_count, brands)
        """Each POI's brand row, or `brand_count` if it is unbranded."""
        self.brand_sizes = np.bincount(brands[brands >= 0], minlength=self.brand_count + 1)
        self.categories = get_row_indices(city.pois["category"], city.categories).to_numpy()
        parents = get_row_indices(city.categories["parent"], city.categories).to_numpy()
        self.parents = np.where(parents < 0, np.arange(len(parents)), parents)
        """Each category's parent row. A root is its own parent."""
        self.tree = KDTree(self.xy)
        outlines = cache.get_or_compute(f"{CACHE_PREFIX}-outlines", lambda: simplify_outlines(city))
        self._boundaries = BoundaryIndex(outlines)
        self.poi_cells: list[IntArray] = []
        self._cell_trees = []
        aggregations = []
        for scale in CELL_SCALES:
            column, row = np.floor(self.xy / scale).astype(np.int64).T
            keys, cells = np.unique(column * 2**32 + row, return_inverse=True)
            matrix = build_count_matrix(cells, np.arange(self.poi_count), len(keys), self.poi_count)
            self.poi_cells.append(cells)
            self._cell_trees.append(KDTree(matrix @ self.xy / matrix.sum(axis=1)[:, None]))
            aggregations.append(matrix)
        self._aggregation = sparse.vstack(aggregations, format="csr")
        poi_values = np.column_stack(
            [np.ones(self.poi_count), np.log(np.maximum(self.brand_sizes, 1))[self.brands]]
        )
        self._node_totals = self.aggregate_values(poi_values.astype(np.float32))
        groups, poi_groups = np.unique(self.parents[self.categories], return_inverse=True)
        mix = build_count_matrix(np.arange(self.poi_count), poi_groups, self.poi_count, len(groups))
        self._node_mix = sparse.vstack([mix, self._aggregation @ mix], format="csr")

    def aggregate_values(self, poi_values: FloatArray) -> FloatArray:
        """Extend (POIs, channels) values to (nodes, channels) with each cell's sum."""
        return np.vstack([poi_values, self._aggregation @ poi_values])

    def find_surroundings(self, xy: FloatArray) -> Surroundings:
        """Return the surroundings of (points, 2) projected coordinates, without their occupants."""
        distances, pois = self.tree.query(xy, NEIGHBOUR_COUNT)
        distances, pois = distances.astype(np.float32), np.minimum(pois, self.poi_count - 1)
        is_occupant = distances < OCCUPANT_METRES
        node_count = NEIGHBOUR_COUNT + len(CELL_SCALES) * _CELL_COUNT
        weights = np.zeros((len(xy), len(SCALES), node_count), np.float32)
        for index, scale in enumerate(NEAR_SCALES):
            weights[:, index, :NEIGHBOUR_COUNT] = np.exp(-np.minimum(distances / scale, 30))
        weights[:, :, :NEIGHBOUR_COUNT] *= ~is_occupant[:, None]
        nodes, offset = [pois], self.poi_count
        point_rows, ranks = np.nonzero(is_occupant)
        for level, (scale, tree) in enumerate(zip(CELL_SCALES, self._cell_trees, strict=True)):
            cell_distances, cells = tree.query(xy, _CELL_COUNT)
            cell_weights = np.exp(-np.minimum(np.square(cell_distances / scale) / 2, 30))
            start, index = NEIGHBOUR_COUNT + level * _CELL_COUNT, len(NEAR_SCALES) + level
            weights[:, index, start : start + _CELL_COUNT] = cell_weights
            is_own_cell = cells[point_rows] == self.poi_cells[level][pois[point_rows, ranks], None]
            weights[point_rows, index, ranks] = -(cell_weights[point_rows] * is_own_cell).sum(
                axis=1
            )
            nodes.append(offset + np.minimum(cells, tree.n - 1))
            offset += tree.n
        node_rows = np.hstack(nodes)
        totals = np.maximum(weights @ self._node_totals.take(node_rows, axis=0), 0)
        densities = totals[..., 0]
        columns = is_occupant.sum(axis=1, keepdims=True) + np.array(DISTANCE_RANKS) - 1
        ranked = np.take_along_axis(distances, np.minimum(columns, NEIGHBOUR_COUNT - 1), axis=1)
        descriptors = np.hstack(
            [
                np.log(np.minimum(ranked, MAX_METRES) + 5),
                np.log(densities + 0.1),
                (totals[..., 1] / (densities + 0.5))[:, 1:-2],
                compute_bearing_harmonics(self.xy[pois] - xy[:, None], distances, ~is_occupant),
                self._boundaries.describe_points(xy),
                self._compute_mix(node_rows, weights, densities),
            ]
        )
        return Surroundings(xy, node_rows, distances, weights, densities, descriptors)

    def _compute_mix(
        self, nodes: IntArray, weights: FloatArray, densities: FloatArray
    ) -> FloatArray:
        """Return the square roots of the medium categories' shares, at two scales."""
        point_count, scale_count = len(nodes), len(_MIX_SCALE_INDICES)
        shares = weights[:, _MIX_SCALE_INDICES] / (densities[:, _MIX_SCALE_INDICES, None] + 1)
        indices = np.repeat(nodes, scale_count, axis=0).ravel().astype(np.int32)
        starts = np.arange(0, len(indices) + 1, nodes.shape[1], dtype=np.int32)
        kernel = sparse.csr_array(
            (shares.ravel(), indices, starts),
            shape=(point_count * scale_count, self._node_mix.shape[0]),
        )
        kernel.eliminate_zeros()  # The larger cells have no weight here, and the most categories.
        mix = np.maximum((kernel @ self._node_mix).toarray(), 0)
        return np.sqrt(mix + 0.01).reshape(point_count, scale_count * mix.shape[1])
