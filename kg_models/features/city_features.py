"""The features of one build that depend on no model, and their serialization for a cache."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kg_core.array_cache import deserialize_arrays, serialize_arrays
from kg_core.array_types import BoolArray
from kg_core.city import City
from kg_core.market import Market
from kg_models.features.aggregates import PoiAggregates, compute_aggregates
from kg_models.features.site_distances import compute_site_distances
from kg_models.features.static_features import StaticFeatures, compute_static_features

FEATURE_VERSION = 3
"""Increment it when a cached array changes its key, shape or meaning."""

FEATURE_CACHE_FILE = f"features-{FEATURE_VERSION}.npz"

# Each maps a key in the cache file to the field that it stores.
_STATIC_FIELDS = {
    "poi_km": "poi_km",
    "poi_brand": "poi_brand",
    "poi_category": "poi_category",
    "context_rows": "context_rows",
    "poi_has_brand_name": "poi_has_brand_name",
    "poi_proximity": "poi_proximity",
    "poi_edge_proximity": "edge_proximity",
    "poi_wide_edge_proximity": "wide_edge_proximity",
    "region_km": "region_km",
    "region_area": "region_area",
    "region_perimeter": "region_perimeter",
    "measure_names": "measure_names",
    "measure_ranks": "measure_ranks",
    "region_neighbours": "neighbours",
    "region_transitions": "transitions",
    "ring_regions": "ring_regions",
    "category_ids": "category_ids",
    "category_parent": "category_parent",
    "brand_category": "brand_category",
    "brand_in_wikidata": "brand_in_wikidata",
    "brand_in_latin": "brand_in_latin",
    "brand_name_similarity": "name_similarity",
}
_AGGREGATE_FIELDS = {
    "region_features": "region_features",
    "region_poi_centroid": "poi_centroid",
    "region_categories": "region_categories",
    "nearby_categories": "nearby_categories",
    "brand_features": "brand_features",
    "brand_sizes": "brand_sizes",
    "brand_mix": "brand_mix",
    "brand_regions": "brand_regions",
    "brand_edge_proximity": "edge_proximity",
    "brand_wide_edge_proximity": "wide_edge_proximity",
    "brand_footprint": "footprint",
    "brand_nearby": "brand_nearby",
    "off_category_regions": "off_category_regions",
    "off_category_nearby": "off_category_nearby",
    "region_walk_weights": "walk_weights",
    "brand_walk_norms": "walk_norms",
    "preference_mean": "preference_mean",
    "preference_std": "preference_std",
    "brand_environment": "environment",
    "brand_category_adjacency": "brand_category_adjacency",
    "category_adjacency": "category_adjacency",
    "brand_adjacency": "brand_adjacency",
    "site_km": "site_km",
    "site_offsets": "site_offsets",
    "large_brands": "large_brands",
    "large_brand_distances": "large_brand_distances",
}
_LARGE_BRAND_COUNT = 48


@dataclass(frozen=True, eq=False)
class CityFeatures:
    static: StaticFeatures
    aggregates: PoiAggregates


def compute_city_features(city: City) -> CityFeatures:
    static = compute_static_features(city)
    aggregates = compute_aggregates(static, add_concept_rows(city.market, static))
    # The largest brands' distances would take as long as the rest of a ranking.
    brands = np.argsort(-aggregates.brand_sizes, kind="stable")[:_LARGE_BRAND_COUNT]
    distances = [
        compute_site_distances(aggregates.get_site_km(brand), aggregates.poi_centroid)
        for brand in brands
    ]
    return CityFeatures(
        static, replace(aggregates, large_brands=brands, large_brand_distances=np.stack(distances))
    )


def drop_sites(features: CityFeatures, market: Market, is_hidden: BoolArray) -> CityFeatures:
    """Return the features without the POIs of `market` where `is_hidden`."""
    visible = add_concept_rows(market.select_pois(~is_hidden), features.static)
    return CityFeatures(features.static, compute_aggregates(features.static, visible))


def add_concept_rows(market: Market, static: StaticFeatures) -> Market:
    """Return `market` with one more brand row, without sites, for each category."""
    return replace(market, brand_count=static.brand_count)


def serialize_features(features: CityFeatures) -> bytes:
    arrays: dict[str, Any] = {}
    for instance, field_names in (
        (features.static, _STATIC_FIELDS),
        (features.aggregates, _AGGREGATE_FIELDS),
    ):
        for key, field_name in field_names.items():
            value = getattr(instance, field_name)
            if isinstance(value, dict):
                arrays[f"{key}.names"] = np.array(list(value), np.str_)
                arrays[f"{key}.columns"] = np.stack(list(value.values()))
            else:
                arrays[key] = value
    return serialize_arrays(arrays)


def deserialize_features(data: bytes) -> CityFeatures:
    """Invert `serialize_features`. Raises `KeyError` if an array is missing."""
    arrays = deserialize_arrays(data)

    def read_value(key: str) -> Any:
        if f"{key}.names" in arrays:
            return dict(zip(arrays[f"{key}.names"].tolist(), arrays[f"{key}.columns"], strict=True))
        return arrays[key]

    return CityFeatures(
        StaticFeatures(**{name: read_value(key) for key, name in _STATIC_FIELDS.items()}),
        PoiAggregates(**{name: read_value(key) for key, name in _AGGREGATE_FIELDS.items()}),
    )
