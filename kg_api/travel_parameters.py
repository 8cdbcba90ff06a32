"""Parameter declarations for travel costs and the Huff model."""

from typing import Annotated

from fastapi import Depends, Query

from kg_core.spatial.travel_mode import TravelMode
from kg_services.demand.settings import MAX_DECAY, MAX_METRES, MAX_MINUTES, HuffOptions

Minutes = Annotated[
    float | None, Query(gt=0, le=MAX_MINUTES, description="The longest trip, in minutes.")
]
Metres = Annotated[
    float | None, Query(gt=0, le=MAX_METRES, description="The longest trip, as a distance.")
]
Demand = Annotated[
    str | None, Query(description="Region data, or `pois`. Default: population, or else `pois`.")
]


async def _build_huff_options(
    mode: Annotated[TravelMode | None, Query(description="Default: the category's.")] = None,
    minutes: Minutes = None,
    metres: Metres = None,
    decay: Annotated[
        float | None, Query(ge=0, le=MAX_DECAY, description="Default: fitted to sales, or else 2.")
    ] = None,
    size: Annotated[str | None, Query(description="The store lists' column of floor area.")] = None,
    sales: Annotated[str | None, Query(description="The store lists' column of sales.")] = None,
) -> HuffOptions:
    return HuffOptions(mode, minutes, metres, decay, size, sales)


Huff = Annotated[HuffOptions, Depends(_build_huff_options)]
Spacing = Annotated[float | None, Query(ge=0, description="Metres between new stores.")]
IncludeOutside = Annotated[
    bool, Query(description="Also pick regions that lie mostly outside the city.")
]
