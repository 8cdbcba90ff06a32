"""Options for travel costs and the Huff model."""

from enum import StrEnum
from typing import Annotated, cast

import typer

from kg_core.spatial.travel_mode import TravelMode
from kg_services.demand.settings import HuffOptions


class Mode(StrEnum):
    walk = "walk"
    drive = "drive"
    radius = "radius"


ModeOption = Annotated[
    Mode | None,
    typer.Option(case_sensitive=False, help="How customers travel. Default: the category's."),
]
MinutesOption = Annotated[
    float | None, typer.Option(metavar="N", help="The longest trip, in minutes.")
]
MetresOption = Annotated[
    float | None, typer.Option(metavar="N", help="The longest trip, as a distance.")
]
DemandOption = Annotated[
    str | None,
    typer.Option(
        metavar="MEASURE", help="Region data, or pois. Default: population, or else pois."
    ),
]
DecayOption = Annotated[
    float | None, typer.Option(metavar="POWER", help="Default: fitted to sales, or else 2.")
]
SizeOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The store lists' floor area, or '' for none.")
]
SalesOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The store lists' sales, or '' for none.")
]


def build_huff_options(
    mode: Mode | None,
    minutes: float | None,
    metres: float | None,
    decay: float | None,
    size: str | None,
    sales: str | None,
) -> HuffOptions:
    return HuffOptions(
        cast(TravelMode | None, mode and mode.value), minutes, metres, decay, size, sales
    )
