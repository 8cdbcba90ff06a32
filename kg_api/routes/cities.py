"""REST routes about cities and regions. A route's `name` determines its OpenAPI operation id."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from kg_api.dependencies import (
    GEOJSON_MEDIA_TYPE,
    MAX_PAGE_SIZE,
    AsOf,
    City,
    Limit,
    Offset,
    ServedStore,
    reject_as_of,
)
from kg_services import catalogue, listing
from kg_services.analyses import brand_entry, brand_shares, centres, profiles, statistics
from kg_services.catalogue import Page, build_page
from kg_services.city_context import BrandSummary, RegionSummary, get_city_context

_NEWEST_BUILDS_ONLY = [Depends(reject_as_of)]

router = APIRouter(prefix="/v1", tags=["Cities"])


@router.get("/cities", name="cities", dependencies=_NEWEST_BUILDS_ONLY)
def list_cities(
    store: ServedStore, offset: Offset = 0, limit: Limit = 100
) -> Page[listing.CitySummary]:
    """The cities in the store."""
    return build_page(listing.CitySummary, listing.cities(store), offset, limit)


@router.get("/cities/{city}/brands", name="brands")
def list_brands(
    store: ServedStore,
    city: City,
    q: Annotated[str | None, Query(description="Part of a name, or a near spelling.")] = None,
    offset: Offset = 0,
    limit: Limit = 100,
    as_of: AsOf = None,
) -> Page[BrandSummary]:
    """A city's brands, largest first."""
    return catalogue.brands(store, city, q, offset, limit, as_of=as_of)


@router.get("/cities/{city}/regions", name="regions")
def list_regions(
    store: ServedStore, city: City, offset: Offset = 0, limit: Limit = 100, as_of: AsOf = None
) -> Page[RegionSummary]:
    """A city's regions, by id."""
    return catalogue.regions(store, city, offset, limit, as_of=as_of)


@router.get("/cities/{city}/regions/{region_id:path}", name="region")
def get_region(
    store: ServedStore, city: City, region_id: str, as_of: AsOf = None
) -> profiles.RegionProfile:
    """One region's profile: what it has, its twins, what it lacks, and its outline."""
    return profiles.build_profile(
        get_city_context(store.get_snapshot(), city, as_of), region_id, prefer_id=True
    )


@router.get(
    "/cities/{city}/outlines",
    name="outlines",
    response_class=Response,
    responses={200: {"content": {GEOJSON_MEDIA_TYPE: {}}}},
)
def get_outlines(
    store: ServedStore, city: City, business_areas: bool = False, as_of: AsOf = None
) -> Response:
    """Simplified outlines of the regions, in the order of `/regions`, or of the business areas."""
    geojson = statistics.get_outlines_geojson(store, city, business_areas, as_of)
    return Response(geojson, media_type=GEOJSON_MEDIA_TYPE)


@router.get("/cities/{city}/statistics", name="city_statistics")
def get_statistics(store: ServedStore, city: City, as_of: AsOf = None) -> statistics.Statistics:
    """Sites by category, by brand and by region."""
    return statistics.statistics(store, city, as_of=as_of)


@router.get("/cities/{city}/centres", name="city_centres")
def get_centres(
    store: ServedStore,
    city: City,
    top: Annotated[int, Query(ge=1, le=centres.MAX_CENTRES)] = 15,
    as_of: AsOf = None,
) -> centres.Centres:
    """Proposed commercial centres."""
    return centres.centres(store, city, top, as_of=as_of)


@router.get("/cities/{city}/entrants", name="entrants", dependencies=_NEWEST_BUILDS_ONLY)
def list_entrants(
    store: ServedStore, city: City, top: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 20
) -> brand_entry.EntryForecast:
    """The brands most likely to enter the city, and where they would open."""
    return brand_entry.entrants(store, city, top)


@router.get("/shares", name="shares", dependencies=_NEWEST_BUILDS_ONLY)
def list_shares(
    store: ServedStore,
    category: Annotated[
        list[str] | None, Query(max_length=50, description="Default: Food and Beverage.")
    ] = None,
    top: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 8,
) -> list[brand_shares.BrandShare]:
    """Each city's largest brands in some categories."""
    return brand_shares.brand_shares(store, category or brand_shares.DEFAULT_CATEGORIES, top)
