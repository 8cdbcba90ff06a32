"""The features of a sales forecast that come from the POIs around a site."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from kg_core.array_types import BoolArray, Float64Array, IntArray

BANDWIDTHS_KM = (0.1, 0.3, 1.0)
"""The standard deviations of the Gaussian kernels that weight POIs by distance."""
DISTRICT_RADII_KM = (3.0, 8.0)
BASELINE_RADIUS_KM = 0.5

_KERNEL_REACH = 2.5
_BATCH_SIZE = 100


class Feature(NamedTuple):
    """`values` is `(site_count,)`. `driver` and `group` are described in `SiteFeatures`."""

    driver: str
    group: str
    values: Float64Array


def compute_poi_features(
    site_km: Float64Array,
    poi_km: Float64Array,
    poi_categories: IntArray,
    category_names: list[str],
    is_competitor: BoolArray,
) -> list[Feature]:
    """Return the densities of POIs and competitors, and each category's lift over its city share."""
    poi_tree = KDTree(poi_km)
    indicators = np.column_stack([np.eye(len(category_names))[poi_categories], is_competitor])
    counts = np.zeros((len(BANDWIDTHS_KM), len(site_km), indicators.shape[1]))
    for start in range(0, len(site_km), _BATCH_SIZE):
        batch = site_km[start : start + _BATCH_SIZE]
        pairs = KDTree(batch).sparse_distance_matrix(
            poi_tree, _KERNEL_REACH * max(BANDWIDTHS_KM), output_type="ndarray"
        )
        for index, bandwidth in enumerate(BANDWIDTHS_KM):
            near = pairs[pairs["v"] <= _KERNEL_REACH * bandwidth]
            weights = np.exp(-0.5 * (near["v"] / bandwidth) ** 2)
            kernel = sparse.coo_array((weights, (near["i"], near["j"])), (len(batch), len(poi_km)))
            counts[index, start : start + _BATCH_SIZE] = kernel @ indicators

    features, shares = [], indicators.sum(axis=0) / max(len(poi_km), 1)
    for bandwidth, columns in zip(BANDWIDTHS_KM, counts, strict=True):
        totals = columns[:, :-1].sum(axis=1)
        driver = "POIs in the neighbourhood" if bandwidth == max(BANDWIDTHS_KM) else "POIs close by"
        features.append(Feature(driver, "density", np.log1p(totals)))
        lifts = (np.log1p(columns) - np.log1p(np.outer(totals, shares))).T
        features += [
            Feature(f"share of {name} nearby", "categories", lift)
            for name, lift in zip(category_names, lifts[:-1], strict=True)
        ]
        if is_competitor.any():
            features.append(Feature("competitors nearby", "competitors", lifts[-1]))
    for radius in DISTRICT_RADII_KM:
        district_counts = count_points(poi_tree, site_km, radius)
        features.append(
            Feature("POIs in the wider district", "district", np.log1p(district_counts))
        )
    return features


def compute_spacing_features(
    site_km: Float64Array, own_km: Float64Array, is_own_store: BoolArray
) -> list[Feature]:
    """Return the distances to the nearest and the third nearest of the brand's other stores."""
    distances = KDTree(own_km).query(site_km, 4)[0]
    distances = np.where(is_own_store[:, None], distances[:, [1, 3]], distances[:, [0, 2]])
    return [
        Feature("distance to your other stores", "spacing", np.log(column + 0.1))
        for column in distances.T
    ]


def count_points(tree: KDTree, site_km: Float64Array, radius_km: float) -> Float64Array:
    return tree.query_ball_point(site_km, radius_km, return_length=True).astype(float)
