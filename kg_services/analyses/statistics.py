"""A city's summary statistics (the paper's Figures 2 to 4), and its outlines for a map."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl
import shapely

from kg_core.array_types import GeometryArray
from kg_core.io.geojson import build_feature_collection
from kg_core.tabular import TabularResult
from kg_services.analyses.districts import compute_district_outlines
from kg_services.city_context import CityContext, get_city_context
from kg_services.store import Store

_SIMPLIFY_TOLERANCE_DEGREES = 4e-5


@dataclass(frozen=True)
class Statistics(TabularResult):
    """Counts are in descending order. The last three fields list the names that a request may use."""

    sites_by_category: dict[str, int]
    sites_by_brand: list[int]
    sites_by_region: list[int]
    categories: list[str]
    areas: list[str]
    measures: list[str]

    def list_columns(self) -> Sequence[str]:
        return "category", "sites"

    def to_rows(self) -> list[dict[str, Any]]:
        return [
            {"category": name, "sites": count} for name, count in self.sites_by_category.items()
        ]


def statistics(store: Store, city: str, *, as_of: date | None = None) -> Statistics:
    """Return site counts by broad category, by brand and by region."""
    context = get_city_context(store.get_snapshot(), city, as_of)
    pois, market = context.city.pois.drop_nulls("region"), context.market
    parents = dict(context.city.categories.select("id", "parent").iter_rows())
    broad_category = (
        pl.col("category")
        .replace_strict(parents)
        .replace_strict(parents)
        .replace_strict(context.category_names)
    )
    counts = pois.drop_nulls("brand").group_by(name=broad_category).len()
    return Statistics(
        sites_by_category=dict(counts.sort("len", "name", descending=[True, False]).iter_rows()),
        sites_by_brand=sorted(market.brand_sizes.tolist(), reverse=True),
        sites_by_region=sorted(market.region_sites.tolist(), reverse=True),
        categories=sorted(context.category_names[key] for key in pois["category"].unique()),
        areas=list(context.area_names),
        measures=list(context.measures),
    )


def get_outlines_geojson(
    store: Store, city: str, business_areas: bool = False, as_of: date | None = None
) -> bytes:
    """Return simplified outlines of the regions or business areas. A feature's `id` is its row."""
    snapshot = store.get_snapshot()
    context = get_city_context(snapshot, city, as_of)
    return snapshot.get_or_compute(
        snapshot.get_build(context.city.id, as_of).directory,
        ("outlines", business_areas),
        lambda: _serialize_outlines(context, business_areas),
    )


def get_districts_geojson(store: Store, city: str, as_of: date | None = None) -> bytes:
    """Return simplified outlines of the business areas, or else of the districts."""
    snapshot = store.get_snapshot()
    context = get_city_context(snapshot, city, as_of)

    def serialize_districts() -> bytes:
        names, outlines = compute_district_outlines(context)
        return _serialize_features(context, outlines, [{"name": name} for name in names])

    directory = snapshot.get_build(context.city.id, as_of).directory
    return snapshot.get_or_compute(directory, "districts", serialize_districts)


def _serialize_outlines(context: CityContext, business_areas: bool) -> bytes:
    if business_areas:
        areas = context.city.areas.select("id", "name").to_dicts()
        return _serialize_features(context, context.geometry.areas, areas)
    regions = context.city.regions.select(
        "id", "name", mostly_outside=context.is_mostly_outside
    ).to_dicts()
    return _serialize_features(context, context.geometry.outlines, regions)


def _serialize_features(
    context: CityContext, outlines: GeometryArray, properties: list[dict[str, Any]]
) -> bytes:
    """Each feature gains `point`, the longitude and latitude of a point inside its outline."""
    from kg_core.spatial.projection import compute_interior_points

    points = [
        None if point is None else [round(point.x, 6), round(point.y, 6)]
        for point in compute_interior_points(outlines)
    ]
    simplified = shapely.simplify(outlines, _SIMPLIFY_TOLERANCE_DEGREES)
    collection = build_feature_collection(
        shapely.transform(simplified, lambda lon_lat: lon_lat.round(5)),
        [values | {"point": point} for values, point in zip(properties, points, strict=True)],
        with_ids=True,
        bbox=shapely.total_bounds(context.geometry.outlines).tolist(),
    )
    return json.dumps(collection, separators=(",", ":")).encode()
