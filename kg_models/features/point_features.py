"""The features of a (target, point) pair. No feature names a brand, a category or a city."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from kg_core.array_types import FloatArray, IntArray
from kg_models.base import RankingTarget
from kg_models.premises.site_statistics import (
    ADJACENCY_SCALES,
    CityStatistics,
    SiteSums,
    compute_log_lift,
)
from kg_models.premises.surroundings import (
    DESCRIPTOR_NAMES,
    MAX_METRES,
    NEAR_SCALES,
    OCCUPANT_METRES,
    SCALES,
    Surroundings,
)

# A channel is one value for each POI, which is summed around a point at every scale.
_COUNT_CHANNELS = (
    "own_sites/count",
    "competitors/count",
    "similar_shops/medium_category",
    "similar_shops/broad_category",
    "neighbours/related",
)
_AFFINITY_CHANNELS = (
    *(
        f"neighbours/{name}_{scale}"
        for name in ("category_by_category", "category_by_brand", "brand_by_category", "brand")
        for scale in ADJACENCY_SCALES
    ),
    "neighbours/footprint",
    "neighbours/setting",
    "neighbours/shared_neighbours",
)
_SETTING_NAMES = ("brand", "category", "brand_shrunk", "brand_without_mix")
_DISTANCE_COUNT = 3

FEATURE_NAMES = (
    *(f"{name}@{scale}" for scale in SCALES for name in (*_COUNT_CHANNELS, *_AFFINITY_CHANNELS)),
    *(f"own_sites/distance_{rank + 1}" for rank in range(_DISTANCE_COUNT)),
    "own_sites/distance_over_spacing",
    *(f"competitors/distance_{rank + 1}" for rank in range(_DISTANCE_COUNT)),
    *DESCRIPTOR_NAMES,
    *(f"{name}_match" for name in DESCRIPTOR_NAMES),
    *(f"setting/{name}" for name in _SETTING_NAMES),
    *(f"target/{name.partition('/')[2]}" for name in DESCRIPTOR_NAMES),
    *("target/size", "target/share", "target/category_share", "target/spacing"),
    *(f"target/{name}_distinctness" for name in _SETTING_NAMES),
    "target/spacing_low",
    *(f"target/{name}_{scale}" for name in ("self", "category") for scale in ADJACENCY_SCALES),
)
"""Each is `topic/name`. The topic `target` is constant across points."""


@dataclass(frozen=True, eq=False)
class TargetSites:
    """The POI rows that define a target, with the sums of their surroundings."""

    target: RankingTarget
    own_rows: IntArray
    brand_sums: SiteSums
    category_sums: SiteSums

    @classmethod
    def from_target(cls, statistics: CityStatistics, target: RankingTarget) -> Self:
        brand = -1 if target.brand is None else target.brand
        rows = np.flatnonzero(statistics.index.brands == brand)
        category_sums = statistics.get_category_sums(target.category)
        return cls(target, rows, statistics.get_brand_sums(brand), category_sums)

    def vacate_sites(self, statistics: CityStatistics, rows: IntArray) -> Self:
        """Return the target without its sites at the POI `rows`, which must share one location."""
        sums = statistics.sum_sites(rows[:1])
        category_count = (statistics.index.categories[rows] == self.target.category).sum()
        return type(self)(
            self.target,
            self.own_rows[~np.isin(self.own_rows, rows)],
            self.brand_sums.add_scaled(sums, -len(rows)),
            self.category_sums.add_scaled(sums, -float(category_count)),
        )


class PointFeatures:
    """Computes `FEATURE_NAMES` for one target at any points."""

    def __init__(self, statistics: CityStatistics, sites: TargetSites) -> None:
        self._statistics, index, target = statistics, statistics.index, sites.target
        is_own = index.brands == (
            -1 if target.brand is None or target.is_lookalike else target.brand
        )
        is_competitor = ~is_own & (
            np.isin(index.brands, target.competitors)
            if target.competitors
            else index.categories == target.category
        )
        own_xy = index.xy[sites.own_rows[is_own[sites.own_rows]]]
        self.own_tree = KDTree(own_xy)
        self.competitor_tree = KDTree(index.xy[is_competitor], balanced_tree=False)
        category_mean = statistics.compute_mean_descriptors(sites.category_sums, 0, 10)
        self._mean = statistics.compute_mean_descriptors(sites.brand_sums, category_mean, 3)
        shrunk_mean = statistics.compute_mean_descriptors(sites.brand_sums, category_mean, 15)
        leading_mean = self._mean * (np.arange(len(self._mean)) < len(DESCRIPTOR_NAMES))
        means = np.array([self._mean, category_mean, shrunk_mean, leading_mean])
        self._settings = means @ statistics.whitening
        variances = statistics.compute_variances(sites.category_sums, 1, 20)
        variances = statistics.compute_variances(sites.brand_sums, variances, 12)
        self._variances = variances[: len(DESCRIPTOR_NAMES)] + 0.05

        brand_values, category_values = self._compute_label_values(sites)
        poi_values = brand_values.take(index.brands, axis=0)
        poi_values += category_values.take(index.categories, axis=0)
        poi_values[is_own] = np.arange(poi_values.shape[1]) == 0
        poi_values[:, 1] = is_competitor
        self._count_shares = poi_values[:, : len(_COUNT_CHANNELS)].mean(axis=0)
        self.node_values = index.aggregate_values(poi_values)
        """(nodes, channels). The POIs come first."""

        spacings = _query_distances(self.own_tree, own_xy)[:, 0] if len(own_xy) else [MAX_METRES]
        spacings = np.sort(np.log(np.asarray(spacings) + 10))
        self._log_spacing = spacings[len(spacings) // 2]
        self._target_features = np.r_[
            self._mean[: len(DESCRIPTOR_NAMES)],
            np.log1p(len(own_xy)),
            np.log((np.array([len(own_xy), sites.category_sums.count]) + 1) / index.poi_count),
            self._log_spacing,
            np.log1p(np.square(self._settings).sum(axis=1)),
            spacings[len(spacings) // 5],
            brand_values[target.brand, -5:-3] if len(own_xy) else np.zeros(2),
            category_values[target.category, len(_COUNT_CHANNELS) + 2 :][:2],
        ]

    def get_affinities(self, poi_rows: IntArray) -> FloatArray:
        """Return the mean log lift of each POI's brand and category next to the target's sites."""
        return np.asarray(self.node_values[poi_rows, len(_COUNT_CHANNELS) : -3].mean(axis=-1))

    def compute_table(self, surroundings: Surroundings) -> FloatArray:
        """Return (points, features)."""
        sums = surroundings.weights @ self.node_values.take(surroundings.nodes, axis=0)
        densities = surroundings.densities[..., None]
        counts, affinities = sums[..., : len(_COUNT_CHANNELS)], sums[..., len(_COUNT_CHANNELS) :]
        counts[:] = np.log1p(5 * np.maximum(counts, 0))
        wide = slice(len(NEAR_SCALES), None)
        counts[:, wide] -= np.log1p(5 * densities[:, wide] * self._count_shares)
        affinities /= densities + 0.5
        own_distances, competitor_distances = (
            np.log(_query_distances(tree, surroundings.xy) + 10)
            for tree in (self.own_tree, self.competitor_tree)
        )
        standardized = self._statistics.standardize_descriptors(surroundings.descriptors)
        activity, mean = (
            standardized[:, : len(DESCRIPTOR_NAMES)],
            self._mean[: len(DESCRIPTOR_NAMES)],
        )
        # Log likelihood ratios of the target's Gaussian to the city's, for each descriptor.
        matches = (
            activity**2 - (activity - mean) ** 2 / self._variances - np.log(self._variances)
        ) / 2
        # The log likelihood ratio of two Gaussians with equal covariance, as in LDA.
        log_ratios = standardized @ (self._statistics.whitening @ self._settings.T)
        log_ratios -= np.square(self._settings).sum(axis=1) / 2
        return np.hstack(
            [
                sums.reshape(len(sums), -1),
                own_distances,
                own_distances[:, :1] - self._log_spacing,
                competitor_distances,
                activity,
                np.arcsinh(matches),
                np.arcsinh(log_ratios),
                np.broadcast_to(self._target_features, (len(sums), len(self._target_features))),
            ],
            dtype=np.float32,
        )

    def _compute_label_values(self, sites: TargetSites) -> tuple[FloatArray, FloatArray]:
        """Return (brands + 1, channels) and (categories, channels). A POI has the sum of both."""
        statistics, target = self._statistics, sites.target
        index, city_sums = statistics.index, statistics.city_sums
        start, channel_count = len(_COUNT_CHANNELS), len(_COUNT_CHANNELS) + len(_AFFINITY_CHANNELS)
        category_values = np.zeros((len(index.parents), channel_count), np.float32)
        brand_values = np.zeros((index.brand_count + 1, channel_count), np.float32)
        mediums, broads = index.parents, index.parents[index.parents]
        is_same_medium = mediums == mediums[target.category]
        category_values[:, 2] = is_same_medium
        category_values[target.category, 2] = 0
        category_values[:, 3] = (broads == broads[target.category]) & ~is_same_medium
        if target.brand is not None and not target.is_lookalike:
            brand_values[statistics.related[statistics.related[:, 0] == target.brand, 1], 4] = 1

        for offset, sums in ((0, sites.category_sums), (2, sites.brand_sums)):
            share = sums.count / city_sums.count
            category_values[:, start + offset :][:, :2] = compute_log_lift(
                sums.category_adjacency, share * city_sums.category_adjacency, 0.7
            ).T
            brand_values[:, start + 4 + offset :][:, :2] = compute_log_lift(
                sums.brand_adjacency, share * city_sums.brand_adjacency, 0.15
            ).T
        cells = index.poi_cells[0]
        own_counts = np.bincount(cells[sites.own_rows], minlength=cells.max() + 1)
        shared_cells = np.bincount(
            index.brands, (own_counts / np.bincount(cells))[cells], index.brand_count + 1
        )
        expected = index.brand_sizes * len(sites.own_rows) / index.poi_count
        brand_values[:, -3] = compute_log_lift(shared_cells.astype(float), expected, 0.2)
        brand_values[:, -2] = np.arcsinh(statistics.brand_settings @ self._settings[0])
        neighbour_lifts = np.maximum(brand_values[:, -5:-3].mean(axis=1), 0)
        neighbour_lifts /= np.sqrt(neighbour_lifts @ neighbour_lifts + 1)
        brand_values[:, -1] = 10 * (statistics.brand_neighbours @ neighbour_lifts)
        brand_values[-1] = 0
        return brand_values, category_values


def _query_distances(tree: KDTree, xy: FloatArray) -> FloatArray:
    """Return the (points, `_DISTANCE_COUNT`) distances to the nearest POIs other than occupants."""
    distances = tree.query(xy, _DISTANCE_COUNT)[0]
    if (is_occupied := distances[:, 0] < OCCUPANT_METRES).any():
        nearest = tree.query(xy[is_occupied], 2 * _DISTANCE_COUNT)[0]
        nearest[nearest < OCCUPANT_METRES] = MAX_METRES
        distances[is_occupied] = np.sort(nearest, axis=1)[:, :_DISTANCE_COUNT]
    return np.asarray(np.minimum(distances, MAX_METRES))
