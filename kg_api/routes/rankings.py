"""REST routes about one brand. A route's `name` determines its OpenAPI operation id and summary."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query

from kg_api.dependencies import (
    GEOJSON_MEDIA_TYPE,
    MAX_PAGE_SIZE,
    Constraints,
    IncludeExisting,
    ServedStore,
)
from kg_api.result_formats import format_result
from kg_api.target_parameters import TargetRequest
from kg_api.travel_parameters import Demand, Huff, IncludeOutside, Spacing
from kg_services.ranking.brand_map import BrandMap, build_brand_map
from kg_services.ranking.expansion_plan import MAX_STORES, Plan, PlanOptions, compute_plan
from kg_services.ranking.explanation import Explanation, build_explanation
from kg_services.ranking.recommendation import Ranking, build_ranking
from kg_services.ranking.scoring_context import resolve_scoring_context

OutputFormat = Annotated[Literal["json", "csv", "geojson"], Query(alias="format")]

_DOWNLOAD_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/csv": {}, GEOJSON_MEDIA_TYPE: {}}}
}

router = APIRouter(prefix="/v1/cities/{city}", tags=["Brands"])


@router.get(
    "/recommendations",
    name="recommendations",
    response_model=Ranking,
    responses=_DOWNLOAD_RESPONSES,
)
def get_recommendations(
    store: ServedStore,
    target: TargetRequest,
    limits: Constraints,
    top: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 20,
    include_existing: IncludeExisting = False,
    output_format: OutputFormat = "json",
    best_spot: Annotated[bool, Query(description="Also find each region's best location.")] = False,
) -> object:
    """The regions where a brand or a new concept should open next, best first."""
    request = replace(target, limits=limits, top=top, include_existing=include_existing)
    ranking = build_ranking(resolve_scoring_context(store, request), request, best_spot)
    return format_result(ranking, output_format, "regions")


@router.get("/plan", name="plan", response_model=Plan, responses=_DOWNLOAD_RESPONSES)
def get_plan(
    store: ServedStore,
    target: TargetRequest,
    limits: Constraints,
    huff: Huff,
    stores: Annotated[int, Query(ge=1, le=MAX_STORES)] = 5,
    spacing: Spacing = None,
    demand: Demand = None,
    output_format: OutputFormat = "json",
    include_outside: IncludeOutside = False,
    include_existing: IncludeExisting = False,
) -> object:
    """Several new stores together, with each one's cannibalisation of existing stores."""
    request = replace(target, limits=limits, include_existing=include_existing)
    options = PlanOptions(stores, spacing, demand, include_outside, huff)
    plan = compute_plan(store, request, options)
    return format_result(plan, output_format, "regions")


@router.get("/explanation", name="explanation")
def get_explanation(
    store: ServedStore,
    target: TargetRequest,
    region: Annotated[
        str, Query(description="A region's id, or else its name. `name:` selects the name.")
    ],
) -> Explanation:
    """Every factor of one region's score."""
    return build_explanation(resolve_scoring_context(store, target), region)


@router.get("/map", name="brand_map")
def get_brand_map(
    store: ServedStore,
    target: TargetRequest,
    limits: Constraints,
    include_existing: IncludeExisting = False,
) -> BrandMap:
    """Every region's rank, with the brand's stores and its competitors'."""
    request = replace(target, limits=limits, include_existing=include_existing)
    return build_brand_map(resolve_scoring_context(store, request), request)
