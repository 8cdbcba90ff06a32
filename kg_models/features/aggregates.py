"""Aggregates of the visible POIs, computed once before any brand is ranked."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from kg_core.array_types import FloatArray, IntArray
from kg_core.market import Market, build_count_matrix
from kg_models.features.brand_features import (
    SiteAverager,
    compute_brand_features,
    compute_competition_features,
)
from kg_models.features.region_features import compute_region_features
from kg_models.features.static_features import StaticFeatures
from kg_models.features.transforms import (
    build_parent_matrix,
    compute_log,
    compute_root_shares,
    scale_rows,
)

PREFERENCE_TOPICS = {
    "pois": "activity",
    "clumping": "activity",
    "one_off_sites": "activity",
    "non_latin_sites": "activity",
    "area": "size",
    "ring_pois": "surroundings",
    "wide_density": "surroundings",
    "from_centre": "surroundings",
}
"""The region features for which each brand has a mean over its sites, with their topics."""

NEARBY_KM = 0.8
_REGIONS_PER_BATCH = 256


@dataclass(frozen=True, eq=False)
class PoiAggregates:
    """Keys of `region_features` are feature names. Categories cover all three levels."""

    region_features: dict[str, FloatArray]
    poi_centroid: FloatArray
    """(regions, 2) the mean position of the POIs, shrunk towards the outline's centroid."""
    region_categories: FloatArray
    nearby_categories: FloatArray
    """(categories, regions) POIs in the region, and outside it within `NEARBY_KM` of its centroid."""
    brand_features: dict[str, FloatArray]
    brand_sizes: FloatArray
    brand_mix: sparse.csr_array
    """(brands, categories) the share of the brand's sites in each narrow category."""
    brand_regions: sparse.csr_array
    brand_nearby: sparse.csr_array
    """(brands, regions) sites in the region, and outside it within `NEARBY_KM`."""
    off_category_regions: sparse.csr_array
    off_category_nearby: sparse.csr_array
    """The same, for the sites whose category is not their brand's."""
    edge_proximity: sparse.csr_array
    wide_edge_proximity: sparse.csr_array
    footprint: sparse.csr_array
    """(brands, regions) unit rows, for the cosine similarity of two brands' regions."""
    walk_weights: FloatArray
    walk_norms: FloatArray
    """(regions,) weights and (brands,) norms, for the same after one step of a random walk."""
    preference_mean: FloatArray
    preference_std: FloatArray
    """(brands, PREFERENCE_TOPICS)"""
    environment: FloatArray
    """(brands, dimensions) the centred mean profile of each brand's regions."""
    brand_category_adjacency: sparse.csr_array
    category_adjacency: FloatArray
    """(brands or categories, categories) the summed proximity of each category to the sites."""
    brand_adjacency: sparse.csr_array
    site_km: FloatArray
    site_offsets: IntArray
    """(sites, 2) positions ordered by brand, context included, and each brand's first index."""
    large_brands: IntArray = field(default_factory=lambda: np.zeros(0, np.int64))
    large_brand_distances: FloatArray = field(default_factory=lambda: np.zeros(0, np.float32))
    """Brand rows, and `compute_site_distances` of each for all regions, where precomputed."""

    def get_site_km(self, brand: int) -> FloatArray:
        return self.site_km[self.site_offsets[brand] : self.site_offsets[brand + 1]]

    @cached_property
    def shares(self) -> sparse.csr_array:
        """(brands, regions) rows that sum to 1, uniform over the brand's regions."""
        return scale_rows(self.brand_regions.sign())

    @cached_property
    def region_shares(self) -> sparse.csr_array:
        return self.shares.T.tocsr()

    @cached_property
    def brand_region_counts(self) -> FloatArray:
        return np.diff(self.brand_regions.indptr).astype(np.float32)

    @cached_property
    def unit_mix(self) -> sparse.csr_array:
        return scale_rows(self.brand_mix, 2)

    @cached_property
    def adjacency_prior(self) -> FloatArray:
        """(categories,) each category's share of all adjacency in the city."""
        totals = self.category_adjacency.sum(axis=0) + 1
        return np.asarray(totals / totals.sum(), np.float32)

    @cached_property
    def region_table(self) -> FloatArray:
        """(region features, regions)"""
        return np.stack(list(self.region_features.values()))


def compute_aggregates(static: StaticFeatures, market: Market) -> PoiAggregates:
    brand_count, region_count, category_count = (
        market.brand_count,
        market.region_count,
        len(static.category_parent),
    )
    poi_indices = np.arange(len(market.rows))
    sites = market.select_pois(market.is_site)
    poi_km = static.poi_km[market.rows]
    narrow_counts = build_count_matrix(
        market.region, market.category, region_count, category_count
    ).toarray()
    parent_matrix = build_parent_matrix(static.category_parent)
    ancestor_matrix = parent_matrix + parent_matrix @ parent_matrix
    counts = narrow_counts + narrow_counts @ ancestor_matrix
    poi_proximity = static.poi_proximity[market.rows][:, market.rows]
    sums = [np.bincount(market.region, poi_km[:, axis], region_count) for axis in (0, 1)]
    poi_centroid = (np.column_stack(sums) + static.region_km) / (narrow_counts.sum(axis=1) + 1)[
        :, None
    ]
    visible_rows = np.concatenate([market.rows, static.context_rows])
    site_rows = visible_rows[static.poi_brand[visible_rows] >= 0]
    site_rows = site_rows[np.argsort(static.poi_brand[site_rows], kind="stable")]
    is_off_category = static.poi_category != static.brand_category[static.poi_brand]
    category_pois, all_brand_pois, off_category_pois = (
        build_count_matrix(keys[rows], rows, height, len(keys))
        for keys, rows, height in (
            (static.poi_category, visible_rows, category_count),
            (static.poi_brand, site_rows, brand_count),
            (static.poi_brand, site_rows[is_off_category[site_rows]], brand_count),
        )
    )
    narrow_nearby, brand_nearby, off_category_nearby = _count_nearby_pois(
        static, market, poi_centroid, [category_pois, all_brand_pois, off_category_pois]
    )
    nearby_counts = narrow_nearby.toarray()
    region_features = compute_region_features(
        static, market, poi_centroid, narrow_counts, poi_proximity, nearby_counts.sum(0)
    )

    # A small weight on the main category defines the mix of a brand with no visible site.
    category_prior = (
        build_count_matrix(
            np.arange(brand_count), static.brand_category, brand_count, category_count
        )
        * 0.01
    )
    mix = scale_rows(
        build_count_matrix(sites.brand, sites.category, brand_count, category_count)
        + category_prior
    )
    averager = SiteAverager(sites, mix)
    preference_features = np.stack(
        [region_features[f"{topic}/{name}"] for name, topic in PREFERENCE_TOPICS.items()], axis=1
    )
    site_features = preference_features[sites.region].T
    preference_mean = np.stack(
        [averager.compute_means(values, prior_weight=1.5)[0] for values in site_features], axis=1
    )
    deviations = (site_features - preference_mean[sites.brand].T) ** 2
    preference_std = (
        np.stack(
            [averager.compute_means(values, prior_weight=4)[0] for values in deviations], axis=1
        )
        ** 0.5
        + 0.05
    )
    brand_features = compute_brand_features(static, sites, averager, narrow_counts.sum(axis=0))
    brand_features["clumping_at_sites"] = averager.compute_means(
        compute_log(poi_proximity.sum(axis=1)[market.is_site], 0.1)
    )[0]
    brand_features |= {
        f"usual_{name}": preference_mean[:, index] for index, name in enumerate(PREFERENCE_TOPICS)
    }

    pairs = poi_proximity.tocoo()
    is_other_brand = (market.brand[pairs.row] != market.brand[pairs.col]) | ~market.is_site[
        pairs.row
    ]
    adjacency = build_count_matrix(
        pairs.row[is_other_brand],
        pairs.col[is_other_brand],
        len(poi_indices),
        len(poi_indices),
        pairs.data[is_other_brand],
    )
    poi_category = build_count_matrix(
        poi_indices, market.category, len(poi_indices), category_count
    )
    brand_pois = build_count_matrix(
        sites.brand, poi_indices[market.is_site], brand_count, len(poi_indices)
    )
    presence = market.brand_regions.sign()
    region_brand_counts = presence.sum(axis=0)

    brand_category_adjacency = brand_pois @ adjacency @ poi_category
    category_adjacency = (poi_category.T @ adjacency @ poi_category).toarray()
    brand_features |= compute_competition_features(
        static, sites, averager, narrow_counts, (adjacency @ poi_category)[market.is_site]
    )

    weights = 0.15 / (preference_features.std(axis=0) + 1e-3)
    region_profiles = np.column_stack(
        [
            compute_root_shares(narrow_counts)[:, narrow_counts.any(axis=0)],
            preference_features * weights,
        ]
    )
    environment = scale_rows(presence) @ region_profiles
    sizes = market.brand_sizes.astype(np.float32)
    environment -= (sizes >= 3) @ environment / max(1, (sizes >= 3).sum())
    environment *= (sizes / (sizes + 2) / (np.linalg.norm(environment, axis=1) + 1e-6))[:, None]
    walk_weights = 1 / (region_brand_counts @ static.transitions + 1)
    walks = scale_rows(presence) @ static.transitions
    return PoiAggregates(
        region_features=region_features,
        poi_centroid=poi_centroid,
        region_categories=np.ascontiguousarray(counts.T),
        nearby_categories=nearby_counts + ancestor_matrix.T @ nearby_counts,
        brand_features={
            name: np.asarray(values, np.float32) for name, values in brand_features.items()
        },
        brand_sizes=sizes,
        brand_mix=mix,
        brand_regions=market.brand_regions,
        brand_nearby=brand_nearby,
        off_category_regions=sites.select_pois(is_off_category[sites.rows]).brand_regions,
        off_category_nearby=off_category_nearby,
        edge_proximity=all_brand_pois @ static.edge_proximity,
        wide_edge_proximity=all_brand_pois @ static.wide_edge_proximity,
        footprint=scale_rows(presence @ sparse.diags_array((region_brand_counts + 1) ** -0.5), 2),
        walk_weights=walk_weights.astype(np.float32),
        walk_norms=np.sqrt(walks.power(2) @ walk_weights + 1e-12).astype(np.float32),
        preference_mean=preference_mean,
        preference_std=preference_std.astype(np.float32),
        environment=environment.astype(np.float32),
        brand_category_adjacency=brand_category_adjacency,
        category_adjacency=category_adjacency,
        brand_adjacency=brand_pois @ adjacency @ brand_pois.T,
        site_km=static.poi_km[site_rows].astype(np.float32),
        site_offsets=np.searchsorted(static.poi_brand[site_rows], np.arange(brand_count + 1)),
    )


def _count_nearby_pois(
    static: StaticFeatures,
    market: Market,
    poi_centroid: FloatArray,
    groups: list[sparse.csr_array],
) -> list[sparse.csr_array]:
    """For each (groups, POIs) indicator, count the POIs near each region and not in it."""
    poi_count = len(static.poi_km)
    poi_region = np.full(poi_count, -1)
    poi_region[market.rows] = market.region
    tree = KDTree(static.poi_km)
    blocks = []
    for start in range(0, len(poi_centroid), _REGIONS_PER_BATCH):
        centroids = poi_centroid[start : start + _REGIONS_PER_BATCH]
        pairs = tree.sparse_distance_matrix(KDTree(centroids), NEARBY_KM, output_type="ndarray")
        is_outside = poi_region[pairs["i"]] != pairs["j"] + start
        poi_regions = build_count_matrix(
            pairs["i"][is_outside], pairs["j"][is_outside], poi_count, len(centroids)
        )
        blocks.append([group_pois @ poi_regions for group_pois in groups])
    return [sparse.hstack(parts, format="csr") for parts in zip(*blocks, strict=True)]
