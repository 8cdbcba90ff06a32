"""Features of a region that are the same for every brand."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from kg_core.array_types import BoolArray, FloatArray, IntArray
from kg_core.market import Market
from kg_models.features.static_features import StaticFeatures
from kg_models.features.tenants import compute_tenant_mask
from kg_models.features.transforms import compute_log


def compute_region_features(
    static: StaticFeatures,
    market: Market,
    poi_centroid: FloatArray,
    narrow_counts: FloatArray,
    poi_proximity: sparse.csr_array,
    nearby_counts: FloatArray,
) -> dict[str, FloatArray]:
    """Return (regions,) columns by feature name. `nearby_counts` is (regions,) POIs."""

    def sum_by_region(weights: FloatArray | IntArray | BoolArray) -> FloatArray:
        return np.bincount(market.region, weights, market.region_count).astype(np.float32)

    poi_km, site, total = static.poi_km[market.rows], market.is_site, narrow_counts.sum(axis=1)
    chain_size = np.where(site, market.brand_sizes[market.brand], 0)
    clumping = poi_proximity.sum(axis=1)
    visible_rows = np.concatenate([market.rows, static.context_rows])
    tree = KDTree(static.poi_km[visible_rows])
    kth_distances = tree.query(poi_centroid, [1, 4, 16, 64])[0].clip(0, 50)
    density = total / static.region_area.clip(0.02)
    centre = np.median(poi_km, axis=0) if len(poi_km) else np.zeros(2)
    parents, is_tenant = static.category_parent, compute_tenant_mask(static)
    return {
        "activity/pois": compute_log(total, 0.5),
        "activity/large_chain_sites": compute_log(sum_by_region(chain_size >= 40)),
        "activity/medium_chain_sites": compute_log(
            sum_by_region((chain_size >= 8) & (chain_size < 40))
        ),
        "activity/small_chain_sites": compute_log(
            sum_by_region((chain_size >= 3) & (chain_size < 8))
        ),
        "activity/one_off_sites": compute_log(sum_by_region(site & (chain_size < 3))),
        "activity/unbranded": compute_log(sum_by_region(~site)),
        "activity/brands": compute_log(market.brand_regions.count_nonzero(axis=0), 0.5),
        "activity/categories": compute_log((narrow_counts > 0).sum(axis=1)),
        "activity/known_brand_sites": compute_log(
            sum_by_region(site & static.brand_in_wikidata[market.brand])
        ),
        "activity/non_latin_sites": compute_log(
            sum_by_region(site & ~static.brand_in_latin[market.brand])
        ),
        "activity/clumping": compute_log(sum_by_region(clumping)),
        "activity/isolated": compute_log(sum_by_region(clumping < 0.1)),
        "activity/scatter": compute_log(
            np.sqrt(
                sum_by_region(((poi_km - poi_centroid[market.region]) ** 2).sum(axis=1))
                / (total + 1)
            ),
            0.02,
        ),
        "activity/to_first_poi": compute_log(kth_distances[:, 0], 0.02),
        "activity/to_fourth_poi": compute_log(kth_distances[:, 1], 0.02),
        "size/area": compute_log(static.region_area, 0.002),
        "size/perimeter": compute_log(static.region_perimeter, 0.05),
        "surroundings/to_16th_poi": compute_log(kth_distances[:, 2], 0.02),
        "surroundings/to_64th_poi": compute_log(kth_distances[:, 3], 0.02),
        "surroundings/ring_pois": compute_log(nearby_counts),
        "surroundings/ring_regions": compute_log(static.ring_regions),
        "surroundings/edge_sites": compute_log(
            (static.wide_edge_proximity[visible_rows].sum(axis=0) - market.region_sites).clip(0),
            0.2,
        ),
        "surroundings/wide_density": compute_log(
            static.transitions @ (static.transitions @ density)
        ),
        "surroundings/from_centre": compute_log(np.hypot(*(static.region_km - centre).T), 0.5),
    } | {
        f"companions/broad/{static.category_ids[broad]}": compute_log(
            narrow_counts[:, is_tenant & (parents[parents] == broad)].sum(axis=1)
        )
        for broad in np.flatnonzero(static.category_parent < 0)
    }
