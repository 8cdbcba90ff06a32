"""What surrounds a set of sites, and how that differs from the city's average POI."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from kg_core.array_cache import NO_CACHE, ArrayCache, ArrayGroup
from kg_core.array_types import BoolArray, FloatArray, IntArray
from kg_core.city import City
from kg_core.market import build_count_matrix
from kg_core.schemas import get_row_indices
from kg_models.premises.surroundings import (
    CACHE_PREFIX,
    NEIGHBOUR_COUNT,
    SCALES,
    PoiIndex,
    Surroundings,
)

ADJACENCY_SCALES = (35, 250)
MAX_SAMPLE_SIZE = 20_000
"""Sums over more POIs than this are estimated from an evenly spaced sample."""

_ADJACENCY_INDICES = [SCALES.index(scale) for scale in ADJACENCY_SCALES]
_WHITENING_RIDGE = 0.3
_MIN_LOG_LIFT = 0.05
_MIN_CACHED_SITE_COUNT = 50
_SUM_KEYS = ("count", "descriptors", "squared_descriptors", "brand_adjacency", "category_adjacency")


@dataclass(frozen=True, eq=False)
class SiteSums:
    """Sums over `count` sites. A site's adjacency weights add up to less than 1 at each scale."""

    count: float
    descriptors: FloatArray
    squared_descriptors: FloatArray
    brand_adjacency: FloatArray
    """(adjacency scales, brands + 1)"""
    category_adjacency: FloatArray
    """(adjacency scales, categories)"""

    @classmethod
    def from_arrays(cls, arrays: ArrayGroup) -> Self:
        return cls(float(arrays["count"]), *(arrays[key] for key in _SUM_KEYS[1:]))

    def to_arrays(self) -> ArrayGroup:
        return dict(zip(_SUM_KEYS, vars(self).values(), strict=True))

    def add_scaled(self, other: "SiteSums", factor: float) -> "SiteSums":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return SiteSums(*(value + factor * other_value for value, other_value in pairs))


class CityStatistics:
    """The city-wide averages with which one brand's sites are compared."""

    def __init__(self, city: City, cache: ArrayCache = NO_CACHE) -> None:
        self.index, self._cache = PoiIndex(city, cache), cache
        related = [get_row_indices(city.related[end], city.brands).to_numpy() for end in "ab"]
        self.related = np.column_stack(related)
        """(links, 2) brand rows."""
        self._sums: dict[str, SiteSums] = {}
        arrays = cache.get_or_compute(f"{CACHE_PREFIX}-city", self._compute_city_arrays)
        self.city_sums = SiteSums.from_arrays(arrays)
        self._mean, self._scale = arrays["mean"], arrays["scale"]
        self.whitening: FloatArray = arrays["whitening"]
        self.brand_neighbours: sparse.csr_array = arrays["brand_neighbours"]
        """(brands + 1, brands + 1) rows of positive log lifts of adjacency, shorter than 1."""
        self.brand_settings: FloatArray = arrays["brand_settings"]
        """(brands + 1, descriptors): each brand's mean whitened descriptors, shrunk towards 0."""

    def standardize_descriptors(self, descriptors: FloatArray) -> FloatArray:
        return np.asarray((descriptors - self._mean) * self._scale, np.float32)

    def compute_mean_descriptors(
        self, sums: SiteSums, prior: FloatArray | float, prior_count: float
    ) -> FloatArray:
        """Return the standardised mean of `sums`, shrunk towards `prior`."""
        total = (sums.descriptors - sums.count * self._mean) * self._scale
        return np.asarray((total + prior_count * prior) / (sums.count + prior_count), np.float32)

    def compute_variances(
        self, sums: SiteSums, prior: FloatArray | float, prior_count: float
    ) -> FloatArray:
        """Return the variance of each standardised descriptor, shrunk towards `prior`."""
        deviations = sums.squared_descriptors - np.square(sums.descriptors) / max(sums.count, 1)
        total = np.maximum(deviations, 0) * np.square(self._scale) + prior_count * prior
        return np.asarray(total / (max(sums.count - 1, 0) + prior_count), np.float32)

    def sum_sites(self, poi_rows: IntArray) -> SiteSums:
        rows = sample_evenly(poi_rows, MAX_SAMPLE_SIZE)
        sums = self._sum_surroundings(self.index.find_surroundings(self.index.xy[rows]))
        return sums.add_scaled(sums, len(poi_rows) / len(rows) - 1) if len(rows) else sums

    def get_category_sums(self, category: int) -> SiteSums:
        return self._get_sums(f"category-{category}", self.index.categories == category)

    def get_brand_sums(self, brand: int) -> SiteSums:
        return self._get_sums(f"brand-{brand}", self.index.brands == brand)

    def _get_sums(self, key: str, poi_mask: BoolArray) -> SiteSums:
        if len(rows := np.flatnonzero(poi_mask)) < _MIN_CACHED_SITE_COUNT:
            return self.sum_sites(rows)
        if key not in self._sums:
            arrays = self._cache.get_or_compute(
                f"{CACHE_PREFIX}-{key}", lambda: self.sum_sites(rows).to_arrays()
            )
            self._sums[key] = SiteSums.from_arrays(arrays)
        return self._sums[key]

    def _compute_city_arrays(self) -> ArrayGroup:
        index = self.index
        rows = sample_evenly(np.arange(index.poi_count), MAX_SAMPLE_SIZE)
        sample = index.find_surroundings(index.xy[rows])
        mean, scale = sample.descriptors.mean(axis=0), 1 / (sample.descriptors.std(axis=0) + 0.01)
        standardized = np.asarray((sample.descriptors - mean) * scale, np.float32)
        variances, axes = np.linalg.eigh(standardized.T @ standardized / len(rows))
        whitening = (axes / np.sqrt(variances + _WHITENING_RIDGE)).astype(np.float32)
        membership = build_count_matrix(
            index.brands[rows], np.arange(len(rows)), index.brand_count + 1, len(rows)
        )
        brand_means = membership @ standardized / (membership.sum(axis=1)[:, None] + 2)
        brand_means[-1] = 0
        return {
            **self._sum_surroundings(sample).to_arrays(),
            "mean": mean,
            "scale": scale,
            "whitening": whitening,
            "brand_neighbours": self._compute_brand_neighbours(rows, sample),
            "brand_settings": brand_means @ whitening,
        }

    def _compute_brand_neighbours(self, rows: IntArray, sample: Surroundings) -> sparse.csr_array:
        brands, size = self.index.brands, self.index.brand_count + 1
        shares = _compute_shares(sample, SCALES.index(100))
        pairs = np.repeat(brands[rows], NEIGHBOUR_COUNT), brands[sample.nodes[:, :NEIGHBOUR_COUNT]]
        matrix = build_count_matrix(pairs[0], pairs[1].ravel(), size, size, shares.ravel()).tocoo()
        expected = matrix.sum(axis=1)[matrix.row] * matrix.sum(axis=0)[matrix.col]
        expected /= matrix.sum() + 1
        lifts = np.maximum(compute_log_lift(matrix.data, expected, 0.15), 0) * (
            matrix.col < size - 1
        )
        norms = np.sqrt(np.bincount(matrix.row, lifts * lifts, size) + 1)
        is_kept = lifts > _MIN_LOG_LIFT
        values = (lifts / norms[matrix.row])[is_kept]
        return build_count_matrix(matrix.row[is_kept], matrix.col[is_kept], size, size, values)

    def _sum_surroundings(self, surroundings: Surroundings) -> SiteSums:
        index, pois = self.index, surroundings.nodes[:, :NEIGHBOUR_COUNT].ravel()
        shares = [_compute_shares(surroundings, scale) for scale in _ADJACENCY_INDICES]
        brand_adjacency, category_adjacency = (
            np.array([np.bincount(labels, share.ravel(), size) for share in shares], np.float64)
            for labels, size in (
                (index.brands[pois], index.brand_count + 1),
                (index.categories[pois], len(index.parents)),
            )
        )
        descriptors = surroundings.descriptors.astype(np.float64)
        moments = descriptors.sum(axis=0), np.square(descriptors).sum(axis=0)
        return SiteSums(
            len(descriptors), moments[0], moments[1], brand_adjacency, category_adjacency
        )


def sample_evenly(rows: IntArray, max_count: int) -> IntArray:
    """Return at most `max_count` of `rows`, evenly spaced."""
    if len(rows) <= max_count:
        return rows
    return np.asarray(rows[np.linspace(0, len(rows) - 1, max_count).astype(np.int64)])


def compute_log_lift(observed: FloatArray, expected: FloatArray, smoothing: float) -> FloatArray:
    return np.log((np.maximum(observed, 0) + smoothing) / (expected + smoothing))


def _compute_shares(surroundings: Surroundings, scale_index: int) -> FloatArray:
    weights = surroundings.weights[:, scale_index, :NEIGHBOUR_COUNT]
    return weights / (surroundings.densities[:, scale_index, None] + 0.5)
