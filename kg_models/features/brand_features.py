"""Features of a brand that are the same for every region."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from kg_core.array_types import FloatArray
from kg_core.market import Market
from kg_models.features.static_features import StaticFeatures
from kg_models.features.transforms import compute_log

_BRAND_PLANE_OFFSET_KM = 1e5
"""One KD-tree holds all sites: each brand's lie on a plane this far from the next brand's."""

_SINGLE_SITE_SPACING_KM = 5.0


class SiteAverager:
    """Means over each brand's sites, shrunk towards the other brands of its category."""

    def __init__(self, sites: Market, mix: sparse.csr_array) -> None:
        self.sites, self.mix = sites, mix
        self.purity = mix.power(2).sum(axis=1)

    def compute_means(
        self, values: FloatArray, weights: FloatArray | None = None, prior_weight: float = 2
    ) -> tuple[FloatArray, FloatArray]:
        """Return the (brands,) shrunk means and category means. `prior_weight` is in sites."""
        sites = self.sites
        weights = np.ones(len(values)) if weights is None else weights
        # Damping stops a large chain from dominating its category's mean.
        damping = sites.brand_sizes.clip(1) ** -0.5
        brand_sums, category_sums, totals = [], [], []
        for terms in (values * weights, weights):
            damped = terms * damping[sites.brand]
            brand_sums.append(np.bincount(sites.brand, terms, sites.brand_count))
            by_category = np.bincount(sites.category, damped, self.mix.shape[1])
            category_sums.append(self.mix @ by_category - self.purity * brand_sums[-1] * damping)
            totals.append(damped.sum())
        category = (category_sums[0] + 3 * totals[0] / max(totals[1], 1e-9)) / (
            category_sums[1].clip(0) + 3
        )
        brand = (brand_sums[0] + prior_weight * category) / (brand_sums[1] + prior_weight)
        return brand.astype(np.float32).clip(min=values.min(initial=0)), category


def compute_brand_features(
    static: StaticFeatures,
    sites: Market,
    averager: SiteAverager,
    category_sizes: FloatArray,
) -> dict[str, np.ndarray]:
    """Return (brands,) columns by feature name, without the prefix `brand/`."""
    sizes, mix = sites.brand_sizes, averager.mix
    points = np.column_stack([static.poi_km[sites.rows], sites.brand * _BRAND_PLANE_OFFSET_KM])
    distances, _ = KDTree(points).query(
        points, [2], distance_upper_bound=_BRAND_PLANE_OFFSET_KM / 2
    )
    spacing = distances[:, 0]
    has_other_site = np.isfinite(spacing) * 1.0
    spacing = np.where(has_other_site, spacing, _SINGLE_SITE_SPACING_KM)
    closest = np.full(sites.brand_count, _SINGLE_SITE_SPACING_KM)
    np.minimum.at(closest, sites.brand, spacing)
    _, pair, repeats = np.unique(sites.brand * sites.region_count + sites.region, False, True, True)
    means = [
        np.bincount(sites.brand, points[:, axis], len(sizes)) / sizes.clip(1) for axis in (0, 1)
    ]
    squared_offsets = ((points[:, :2] - np.column_stack(means)[sites.brand]) ** 2).sum(axis=1)
    features = {
        "sites": compute_log(sizes, 0.5),
        "no_sites": sizes == 0,
        "one_site": sizes == 1,
        "in_wikidata": static.brand_in_wikidata,
        "in_latin": static.brand_in_latin,
        "purity": averager.purity,
        "category_size": compute_log(mix @ category_sizes),
        "category_share": compute_log(sizes / (mix @ category_sizes + 1), 0.01),
        "closest_pair": compute_log(closest, 0.02),
        "regions_per_site": (sites.brand_regions.count_nonzero(axis=1) + 0.5) / (sizes + 0.5),
        "spread": compute_log(
            np.bincount(sites.brand, squared_offsets, len(sizes)) / sizes.clip(1), 0.01
        ),
        "named_alike": averager.compute_means(
            static.poi_has_brand_name[sites.rows] * 1.0, prior_weight=0.5
        )[0],
    }
    for name, values in {
        "spacing": compute_log(spacing, 0.02),
        "doubles_up": repeats[pair] > 1,
        "within_60m": spacing < 0.06,
        "within_300m": spacing < 0.3,
        "within_1200m": spacing < 1.2,
    }.items():
        features[name], features[f"category_{name}"] = averager.compute_means(
            np.asarray(values, float), has_other_site, prior_weight=0.5
        )
    return features


def compute_competition_features(
    static: StaticFeatures,
    sites: Market,
    averager: SiteAverager,
    narrow_counts: FloatArray,
    site_adjacency: sparse.csr_array,
) -> dict[str, FloatArray]:
    """Return (brands,) columns on whether a brand's sites seek or avoid competitors and each other.

    `narrow_counts` is (regions, categories). `site_adjacency` is (sites, categories): the summed
    proximity of other brands' POIs. Each lift is the log of a count over its expected value.
    """
    region_pois, category_sizes = narrow_counts.sum(axis=1), narrow_counts.sum(axis=0)
    poi_count = region_pois.sum() + 1
    _, pair, repeats = np.unique(sites.brand * sites.region_count + sites.region, False, True, True)
    own_counts, sizes = repeats[pair], sites.brand_sizes[sites.brand]
    competitor_share = (category_sizes[sites.category] - sizes).clip(1) / poi_count
    adjacent = (site_adjacency * (sites.category[:, None] == np.arange(len(category_sizes)))).sum(1)
    features = {
        "city_share": compute_log(sites.brand_sizes / poi_count, 1e-4),
        "category_city_share": compute_log(category_sizes[static.brand_category] / poi_count, 1e-4),
    }
    for name, (counts, expected) in {
        "competitor_lift": (
            (narrow_counts[sites.region, sites.category] - own_counts).clip(0),
            (region_pois[sites.region] - own_counts) * competitor_share,
        ),
        "adjacent_competitor_lift": (adjacent, site_adjacency.sum(axis=1) * competitor_share),
        "repeat_lift": (own_counts - 1, (region_pois[sites.region] - 1) * (sizes - 1) / poi_count),
    }.items():
        means, expected_means = (
            averager.compute_means(np.asarray(values, float)) for values in (counts, expected)
        )
        for prefix, mean, expected_mean in zip(
            ("", "category_"), means, expected_means, strict=True
        ):
            features[prefix + name] = compute_log(mean.clip(0), 0.02) - compute_log(
                expected_mean.clip(0), 0.02
            )
    return features
