"""The REST route of sales forecasts. It is a POST, so that no cache or access log holds its figures."""

from typing import Annotated, Any

import anyio
import polars as pl
from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException

from kg_api.dependencies import City, ServedStore, reject_as_of
from kg_core.errors import InputError
from kg_services.forecasting.forecast import Forecast, forecast
from kg_services.ranking.site_input import MAX_SITES

MAX_BODY_BYTES = 1 << 20
MAX_COLUMN_COUNT = 100
MAX_CONCURRENT_FORECASTS = 2

_FORECAST_LIMITER = anyio.CapacityLimiter(MAX_CONCURRENT_FORECASTS)

router = APIRouter(
    prefix="/v1/cities/{city}", tags=["Brands"], dependencies=[Depends(reject_as_of)]
)


class ForecastBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sites: list[dict[str, str | int | float | None]] = Field(
        default=[],
        max_length=MAX_SITES,
        description="Each has `lat` and `lon` or an `address`, and may have `name` and any store column.",
        examples=[[{"name": "Corner", "lat": 41.88, "lon": -87.63, "size": 120}]],
    )


_REQUEST_BODY: dict[str, Any] = {
    "content": {"application/json": {"schema": ForecastBody.model_json_schema()}}
}


@router.post("/forecast", name="forecast", openapi_extra={"requestBody": _REQUEST_BODY})
async def post_forecast(
    request: Request,
    store: ServedStore,
    city: City,
    brand: Annotated[str, Query(description="A brand with an added store list.")],
    target: Annotated[str, Query(description="The store list's column of figures.")],
    decimal: Annotated[str | None, Query(description="`.` or `,`, where that is unclear.")] = None,
) -> Forecast:
    """Forecast `target` at each candidate site. With no sites, only assess the brand's stores."""
    sites = await _read_sites(request)
    return await anyio.to_thread.run_sync(
        lambda: forecast(store, city, brand, sites, target, decimal=decimal),
        limiter=_FORECAST_LIMITER,
    )


async def _read_sites(request: Request) -> pl.DataFrame | None:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"A request's body can have at most {MAX_BODY_BYTES:,} bytes.")
    try:
        sites = ForecastBody.model_validate_json(body or b"{}").sites
    except ValidationError as error:
        first = error.errors()[0]
        location = ".".join(map(str, ("body", *first["loc"])))
        raise InputError(f"`{location[:200]}`: {first['msg']}.") from None
    headers = list(dict.fromkeys(header for site in sites for header in site))
    if len(headers) > MAX_COLUMN_COUNT:
        raise InputError(f"`sites` can have at most {MAX_COLUMN_COUNT} keys, got {len(headers):,}.")
    columns = {
        header: [None if site.get(header) is None else str(site[header]) for site in sites]
        for header in headers
    }
    return pl.DataFrame(columns, dict.fromkeys(headers, pl.String)) if sites else None
