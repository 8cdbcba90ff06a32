"""REST routes for the web page: category search, district outlines, the basemap and the report."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import HTMLResponse

from kg_api.dependencies import (
    GEOJSON_MEDIA_TYPE,
    AsOf,
    City,
    Constraints,
    IncludeExisting,
    ServedStore,
    reject_as_of,
)
from kg_api.target_parameters import TargetRequest
from kg_api.travel_parameters import Demand, Huff, IncludeOutside, Spacing
from kg_core.category_search import search_categories
from kg_services.analyses.statistics import get_districts_geojson
from kg_services.basemap.tiles import (
    BasemapSummary,
    describe_basemap,
    get_basemap_version,
    render_tile,
)
from kg_services.ranking.expansion_plan import MAX_STORES

MAX_REPORT_REGIONS = 100
TILE_MEDIA_TYPE = "application/vnd.mapbox-vector-tile"

router = APIRouter(prefix="/v1")


@router.get("/categories", name="categories", tags=["Cities"], dependencies=[Depends(reject_as_of)])
def list_categories(
    q: Annotated[str, Query(description="Part of a name, or a keyword such as `cafe`.")] = "",
) -> list[str]:
    """The categories that a new concept can have, best match first."""
    return search_categories(q)


@router.get(
    "/cities/{city}/districts",
    name="districts",
    tags=["Cities"],
    response_class=Response,
    responses={200: {"content": {GEOJSON_MEDIA_TYPE: {}}}},
)
def get_districts(store: ServedStore, city: City, as_of: AsOf = None) -> Response:
    """Simplified outlines of the business areas, or of the districts if the city has none."""
    return Response(get_districts_geojson(store, city, as_of), media_type=GEOJSON_MEDIA_TYPE)


@router.get("/cities/{city}/basemap", name="basemap", tags=["Cities"])
def get_basemap(store: ServedStore, city: City, as_of: AsOf = None) -> BasemapSummary:
    """Whether the build has a basemap, and the `version` of its tiles."""
    return describe_basemap(store, city, as_of)


@router.get(
    "/cities/{city}/basemap/{zoom}/{x}/{y}",
    name="basemap_tile",
    tags=["Cities"],
    response_class=Response,
    responses={200: {"content": {TILE_MEDIA_TYPE: {}}}},
)
def get_basemap_tile(
    store: ServedStore,
    city: City,
    zoom: int,
    x: int,
    y: int,
    version: Annotated[str | None, Query(description="The basemap's, to allow caching.")] = None,
    as_of: AsOf = None,
) -> Response:
    """A vector tile of streets, water, railways, parks and names. © OpenStreetMap contributors."""
    is_current = version and version == get_basemap_version(store, city, as_of)
    return Response(
        render_tile(store, city, zoom, x, y, as_of),
        headers={
            "Cache-Control": "private, max-age=31536000, immutable" if is_current else "no-store"
        },
        media_type=TILE_MEDIA_TYPE,
    )


@router.get(
    "/cities/{city}/report",
    name="report",
    tags=["Brands"],
    response_class=HTMLResponse,
)
def get_report(
    store: ServedStore,
    target_request: TargetRequest,
    limits: Constraints,
    huff: Huff,
    top: Annotated[int, Query(ge=1, le=MAX_REPORT_REGIONS)] = 10,
    stores: Annotated[int | None, Query(ge=1, le=MAX_STORES)] = None,
    include_existing: IncludeExisting = False,
    spacing: Spacing = None,
    demand: Demand = None,
    include_outside: IncludeOutside = False,
    target: Annotated[str | None, Query(description="A store list's column to forecast.")] = None,
) -> Response:
    """The printable report. It leaves out user data about other brands."""
    from kg_services.report.html_report import build_plan_options, render_report

    request = replace(target_request, limits=limits, top=top, include_existing=include_existing)
    options = build_plan_options(stores, spacing, demand, include_outside, huff)
    return HTMLResponse(render_report(store, request, options, target=target))
