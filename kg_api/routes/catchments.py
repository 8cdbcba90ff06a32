"""The REST routes for catchments and scenarios."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query

from kg_api.dependencies import (
    GEOJSON_MEDIA_TYPE,
    AsOf,
    Brand,
    Category,
    City,
    Competitors,
    Like,
    ServedStore,
)
from kg_api.result_formats import format_result
from kg_api.travel_parameters import Demand, Huff, Metres, Minutes
from kg_core.spatial.travel_mode import TravelMode
from kg_services.catchment import Catchment, catchments
from kg_services.point_parameters import parse_point, parse_relocations
from kg_services.ranking.scenario import Scenario, scenario
from kg_services.ranking.site_input import Site, is_address

OutputFormat = Annotated[Literal["json", "geojson"], Query(alias="format")]

_RESPONSES: dict[int | str, dict[str, Any]] = {200: {"content": {GEOJSON_MEDIA_TYPE: {}}}}

router = APIRouter(prefix="/v1/cities/{city}", tags=["Brands"])


@router.get("/catchment", name="catchment", response_model=Catchment, responses=_RESPONSES)
def get_catchment(
    store: ServedStore,
    city: City,
    at: Annotated[
        str,
        Query(description="`latitude, longitude`, or a street address.", examples=["41.88,-87.63"]),
    ],
    mode: TravelMode = "walk",
    minutes: Minutes = None,
    metres: Metres = None,
    inbound: Annotated[bool, Query(description="Trips to the point, and not from it.")] = False,
    brand: Brand = None,
    category: Category = None,
    competitor: Competitors = None,
    as_of: AsOf = None,
    output_format: OutputFormat = "json",
) -> object:
    """The area within a walk, a drive or a radius, with its region data and stores."""
    (result,) = catchments(
        *(store, city, [_parse_location(at, "at")], mode, minutes, metres),
        brand=brand,
        category=category,
        competitors=competitor or (),
        inbound=inbound,
        as_of=as_of,
    )
    return format_result(result, output_format, "catchment")


@router.get("/scenario", name="scenario", response_model=Scenario, responses=_RESPONSES)
def get_scenario(
    store: ServedStore,
    city: City,
    huff: Huff,
    brand: Brand = None,
    openings: Annotated[
        list[str] | None,
        Query(
            alias="open",
            description="`latitude, longitude`, then any name; or a street address. Repeat it.",
        ),
    ] = None,
    close: Annotated[
        list[str] | None, Query(description="A store id or POI id. Repeat it.")
    ] = None,
    relocate: Annotated[
        list[str] | None, Query(description="`store id=latitude, longitude`. Repeat it.")
    ] = None,
    category: Category = None,
    like: Like = None,
    competitor: Competitors = None,
    demand: Demand = None,
    as_of: AsOf = None,
    output_format: OutputFormat = "json",
) -> object:
    """Each store's gain or loss, and the chain's, when stores open, close or relocate."""
    result = scenario(
        *(
            store,
            city,
            brand,
            [_parse_location(text, "open") for text in openings or ()],
            close or (),
        ),
        parse_relocations(relocate or ()),
        category=category,
        like=like,
        competitors=competitor or (),
        demand=demand,
        huff=huff,
        as_of=as_of,
    )
    return format_result(result, output_format, "scenario")


def _parse_location(text: str, parameter: str) -> Site | str:
    return text if is_address(text) else parse_point(text, parameter)
