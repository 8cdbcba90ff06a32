"""The area within a travel time or distance of a point, and what it contains."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import shapely

from kg_core.array_types import BoolArray, FloatArray, IntArray
from kg_core.errors import InputError
from kg_core.io.geojson import to_geojson_geometry
from kg_core.spatial.catchments import compute_catchments
from kg_core.spatial.planar_projection import PlanarProjection
from kg_core.spatial.projection import WGS84
from kg_core.spatial.street_network import MAX_SNAP_METRES
from kg_core.spatial.travel_cost import TravelCost
from kg_core.spatial.travel_mode import TravelMode
from kg_core.tabular import SpatialResult
from kg_models.registry import FALLBACK_MODEL
from kg_services.city_context import CityContext, get_city_context
from kg_services.demand.settings import validate_travel_limit
from kg_services.ranking.request import RankingRequest
from kg_services.ranking.scoring_context import resolve_scoring_context
from kg_services.ranking.site_input import (
    MAX_SITES,
    Site,
    SiteSource,
    read_city_sites,
    validate_sites,
)
from kg_services.store import Store

MAX_CATCHMENTS = 20_000

_MAX_DEGREES_FROM_CITY = 0.1
_MIN_COVERED_SHARE = 0.9
_POLYGONS_PER_BATCH = 200
_MAX_LISTED_BRANDS = 10
_COLUMNS = ("name", "lon", "lat", "mode", "minutes", "metres", "uses_streets", "area_km2", "pois")


@dataclass(frozen=True)
class CatchmentStore:
    """`metres` is the straight-line distance from the catchment's point."""

    name: str
    brand: str | None
    store_id: str | None
    poi: str
    lon: float
    lat: float
    metres: int


@dataclass(frozen=True)
class Catchment(SpatialResult):
    """`geometry` is GeoJSON. In `measures`, counts are summed and other region data is averaged.

    `own_stores` and `competitors` are nearest first, and empty if no brand or category was given.
    """

    city: str
    brand: str | None
    name: str
    lon: float
    lat: float
    mode: TravelMode
    minutes: float | None
    metres: float | None
    uses_streets: bool
    area_km2: float
    pois: int
    measures: dict[str, float | None]
    own_stores: list[CatchmentStore]
    competitors: list[CatchmentStore]
    notes: list[str]
    credit: str
    geometry: dict[str, Any]

    def list_columns(self) -> Sequence[str]:
        return list(self.to_rows()[0])

    def to_rows(self) -> list[dict[str, Any]]:
        row = {column: getattr(self, column) for column in _COLUMNS}
        if self.brand:
            row |= {"own_stores": len(self.own_stores), "competitors": len(self.competitors)}
            brand_counts = Counter(store.brand for store in self.competitors if store.brand)
            row["competitor_brands"] = [
                f"{name} ({count})" for name, count in brand_counts.most_common(_MAX_LISTED_BRANDS)
            ]
        for name, value in self.measures.items():
            row[f"measure:{name}" if name in (*row, "notes") else name] = value
        return [row | {"notes": self.notes}]

    def list_geometries(self) -> list[shapely.Geometry]:
        return [shapely.geometry.shape(self.geometry)]

    def _get_geojson_members(self) -> dict[str, Any]:
        return {"credit": self.credit}


class CatchmentList(list[Catchment], SpatialResult):
    """Catchments of one request, which convert to a single table."""

    def list_columns(self) -> Sequence[str]:
        return self[0].list_columns() if self else _COLUMNS

    def to_rows(self) -> list[dict[str, Any]]:
        return [row for item in self for row in item.to_rows()]

    def list_geometries(self) -> list[shapely.Geometry]:
        return [geometry for item in self for geometry in item.list_geometries()]

    def _get_geojson_members(self) -> dict[str, Any]:
        return self[0]._get_geojson_members() if self else {}


def catchment(
    store: Store,
    city: str,
    lon: float,
    lat: float,
    mode: TravelMode = "walk",
    minutes: float | None = None,
    metres: float | None = None,
    *,
    brand: str | None = None,
    category: str | None = None,
    competitors: Sequence[str] = (),
    inbound: bool = False,
    as_of: date | None = None,
) -> Catchment:
    """Return the area within `minutes` or `metres` of a point, with its region data and stores.

    Trips start at the point, or end there if `inbound`. A city without streets uses straight lines.
    """
    return catchments(
        *(store, city, [(f"{lat}, {lon}", lon, lat)], mode, minutes, metres),
        brand=brand,
        category=category,
        competitors=competitors,
        inbound=inbound,
        as_of=as_of,
    )[0]


def catchments(
    store: Store,
    city: str,
    sites: SiteSource,
    mode: TravelMode = "walk",
    minutes: float | None = None,
    metres: float | None = None,
    *,
    brand: str | None = None,
    category: str | None = None,
    competitors: Sequence[str] = (),
    inbound: bool = False,
    as_of: date | None = None,
) -> CatchmentList:
    """Return the `catchment` of each (name, longitude, latitude) tuple, address or row of a table.

    Of several sites, one that is far from the city or from any street has an empty area and a note.
    """
    validate_travel_limit(mode, minutes, metres)
    if not (limit := minutes or metres):
        raise InputError("A catchment needs a limit. Give `minutes` or `metres`.")
    if competitors and brand is None and category is None:
        raise InputError("`competitors` needs a `brand` or a `category`.")
    store, scoring = store.pin_snapshot(), None
    context = get_city_context(store.get_snapshot(), city, as_of)
    sites = read_city_sites(context, sites)
    if not 0 < len(sites) <= MAX_CATCHMENTS:
        raise InputError(
            f"`sites` must have between 1 and {MAX_CATCHMENTS:,} rows, got {len(sites):,}."
        )
    batches = (sites[start : start + MAX_SITES] for start in range(0, len(sites), MAX_SITES))
    sites = [site for batch in batches for site in validate_sites(batch)]
    if brand is not None or category is not None:
        request = RankingRequest(
            city, brand, category, None, FALLBACK_MODEL, as_of, competitors=competitors
        )
        scoring = resolve_scoring_context(store, request)
    travel_cost = TravelCost.from_city(context.city, mode, "minutes" if minutes else "metres")
    areas, problems = _compute_areas(context, travel_cost, sites, limit, inbound)
    if all(problems):
        _, lon, lat = sites[0]
        raise InputError(f"The site at latitude {lat} and longitude {lon} {problems[0]}")
    notes = []
    if mode != "radius" and not travel_cost.network:
        notes.append(
            f"{context.city.id} has no streets, so this is measured {travel_cost.describe_trips()}. "
            "Build it from an OpenStreetMap extract for travel along streets."
        )
    elif mode == "drive" and minutes:
        notes.append("Driving is at the speed limit, without traffic or waits at junctions.")

    results = CatchmentList()
    for site, area, problem, measures in zip(
        sites, areas, problems, _compute_measures(store, context, areas), strict=True
    ):
        poi_rows = context.poi_tree.query(area, "intersects")
        own_stores, competitor_stores = (
            [
                _list_stores(context, site, poi_rows, mask)
                for mask in (scoring.is_own, scoring.is_competitor)
            ]
            if scoring
            else ([], [])
        )
        result = Catchment(
            context.city.id,
            scoring.name if scoring else None,
            *site,
            mode=mode,
            minutes=minutes,
            metres=metres,
            uses_streets=travel_cost.network is not None,
            area_km2=round(_compute_area_km2(area), 4),
            pois=len(poi_rows),
            measures=measures,
            own_stores=own_stores,
            competitors=competitor_stores,
            notes=[f"The site {problem}"] if problem else [*notes, *_check_coverage(context, area)],
            credit=context.city.credit,
            geometry=to_geojson_geometry(area),
        )
        results.append(result)
    return results


def _compute_areas(
    context: CityContext,
    travel_cost: TravelCost,
    sites: Sequence[Site],
    limit: float,
    inbound: bool,
) -> tuple[list[shapely.Geometry], list[str | None]]:
    """Return each site's area, and for an empty one the end of a sentence that gives the cause."""
    lon_lat = np.array([site[1:] for site in sites])
    is_near, is_near_if_swapped = (_is_near_city(context, xy) for xy in (lon_lat, lon_lat[:, ::-1]))
    near_areas = iter(compute_catchments(travel_cost, lon_lat[is_near], limit, inbound))
    areas = [next(near_areas) if flag else shapely.Polygon() for flag in is_near]
    problems: list[str | None] = [None] * len(sites)
    for row in np.flatnonzero(shapely.is_empty(areas)):
        if is_near[row]:
            problems[row] = (
                f"reaches no street within the limit, or within {MAX_SNAP_METRES} m. "
                "Move it, or use the mode radius."
            )
        else:
            hint = " Latitude and longitude look swapped." * bool(is_near_if_swapped[row])
            problems[row] = f"is far from {context.city.id}.{hint}"
    return areas, problems


def _is_near_city(context: CityContext, lon_lat: FloatArray) -> BoolArray:
    is_valid = (np.abs(lon_lat) <= [180, 90]).all(axis=1)
    is_near = np.zeros(len(lon_lat), bool)
    points = shapely.points(lon_lat.clip(-180, 180))
    is_near[context.region_tree.query_nearest(points, _MAX_DEGREES_FROM_CITY)[0]] = True
    return is_near & is_valid


def _compute_measures(
    store: Store, context: CityContext, areas: list[shapely.Geometry]
) -> list[dict[str, float | None]]:
    if context.city.measures.is_empty():
        return [{} for _ in areas]
    from kg_services.demographics import get_demographics

    demographics = get_demographics(store.get_snapshot(), context.city.id)
    measures: list[dict[str, float | None]] = []
    for start in range(0, len(areas), _POLYGONS_PER_BATCH):
        batch = areas[start : start + _POLYGONS_PER_BATCH]
        columns = demographics.compute_values(batch)
        measures += [
            {
                name: None if math.isnan(values[row]) else float(f"{values[row]:.7g}")
                for name, values in columns.items()
            }
            for row in range(len(batch))
        ]
    return measures


def _compute_area_km2(area: shapely.Geometry) -> float:
    if area.is_empty:
        return 0.0
    projection = PlanarProjection(np.reshape(area.bounds, (2, 2)))
    return float(shapely.transform(area, projection.to_metres).area) / 1e6


def _check_coverage(context: CityContext, area: shapely.Geometry) -> list[str]:
    """Return a note if much of `area` is outside the regions, judging by a grid of points."""
    west, south, east, north = area.bounds
    x, y = np.meshgrid(np.linspace(west, east, 16), np.linspace(south, north, 16))
    is_inside = shapely.intersects_xy(area, x, y)
    points = shapely.points(x[is_inside], y[is_inside])
    covered_count = len(np.unique(context.region_tree.query(points, "intersects")[0]))
    if covered_count >= _MIN_COVERED_SHARE * len(points):
        return []
    return [
        f"About {round(1 - covered_count / len(points), 1):.0%} of the area is outside the city's "
        "regions, where POIs and region data may be missing."
    ]


def _list_stores(
    context: CityContext, site: Site, poi_rows: IntArray, is_included: BoolArray
) -> list[CatchmentStore]:
    rows = np.sort(poi_rows[is_included[poi_rows]])
    lon_lat = context.poi_lon_lat[rows]
    origins = np.full(lon_lat.shape, site[1:])
    distances = WGS84.inv(origins[:, 0], origins[:, 1], lon_lat[:, 0], lon_lat[:, 1])[2]
    stores = [
        CatchmentStore(
            name,
            context.brands[brand_row].brand if brand_row >= 0 else None,
            context.store_ids.get(poi),
            poi,
            lon,
            lat,
            round(distance),
        )
        for name, poi, brand_row, (lon, lat), distance in zip(
            context.poi_labels[rows],
            context.city.pois["id"][rows],
            context.poi_brand_rows[rows],
            lon_lat.tolist(),
            distances.tolist(),
            strict=True,
        )
    ]
    return sorted(stores, key=lambda store: store.metres)
