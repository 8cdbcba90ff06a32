"""Dependencies and parameter declarations that the routes share."""

from datetime import date
from typing import Annotated, get_args, get_origin

from fastapi import Depends, Path, Query, Request

from kg_core.errors import InputError
from kg_services.ranking.request import Limits
from kg_services.store import Store

MAX_PAGE_SIZE = 1000
GEOJSON_MEDIA_TYPE = "application/geo+json"


async def _get_store(request: Request) -> Store:
    store: Store = getattr(request.state, "store", request.app.state.store)
    return store


async def _build_limits(
    area: Annotated[
        str | None, Query(description="Only in this business area or district.")
    ] = None,
    polygon: Annotated[
        str | None, Query(description="Only in this WKT or GeoJSON polygon.")
    ] = None,
    min_distance: Annotated[
        float | None, Query(ge=0, description="Metres from the brand's stores.")
    ] = None,
    where: Annotated[
        list[str] | None, Query(max_length=30, description="Such as `income > 50000`.")
    ] = None,
) -> Limits:
    return Limits(area, polygon, min_distance, where or ())


async def reject_ignored_values(request: Request) -> None:
    """Raise `InputError` for a value of the route's parameters that FastAPI would drop silently.

    That is the first of two values for a single-valued parameter, or one spelled with hyphens.
    """
    parameters = request.query_params
    if len(parameters.multi_items()) == len(parameters) and "-" not in "".join(parameters):
        return
    dependants = [request.scope["route"].dependant]
    for dependant in dependants:
        dependants += dependant.dependencies
        for field in dependant.query_params:
            name, annotation = field.alias, field.field_info.annotation
            if "_" in name and (hyphenated := name.replace("_", "-")) in parameters:
                raise InputError(f"REST routes spell this parameter `{name}`, got `{hyphenated}`.")
            is_list = any(get_origin(item) is list for item in (annotation, *get_args(annotation)))
            if (value_count := len(set(parameters.getlist(name)))) > 1 and not is_list:
                raise InputError(f"`{name}` takes one value, got {value_count}.")


async def reject_as_of(request: Request) -> None:
    """Raise `InputError` if `as_of` is sent to a route that reads only the newest builds."""
    parameters = request.query_params
    if (value := parameters.get("as_of", parameters.get("as-of"))) is not None:
        raise InputError(
            f"This route uses the newest builds and does not accept `as_of`, got {value[:80]!r}."
        )


ServedStore = Annotated[Store, Depends(_get_store)]
"""The served store, opened read-only. Under `/v1` it is pinned to one snapshot."""

Constraints = Annotated[Limits, Depends(_build_limits)]
City = Annotated[str, Path(description="The city's name, in any case.", examples=["chicago"])]
Brand = Annotated[
    str | None, Query(description="Case and accents are forgiven.", examples=["Starbucks"])
]
Category = Annotated[str | None, Query(description="Instead of `brand`: a new concept's category.")]
Like = Annotated[
    str | None, Query(description="Instead of `brand`: a brand that a concept is like.")
]
Competitors = Annotated[
    list[str] | None,
    Query(description="A competing brand; repeat it. Default: the narrow category."),
]
Model = Annotated[str | None, Query(description="A trained model. Default: boosted.")]
IncludeExisting = Annotated[bool, Query(description="Also rank the brand's own regions.")]
AsOf = Annotated[date | None, Query(description="Use the build that stood then.")]
Offset = Annotated[int, Query(ge=0, description="How many items to skip.")]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE, description="How many items to return.")]
