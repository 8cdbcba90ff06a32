"""Options that several commands share."""

from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    xlsx = "xlsx"


class MapFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    xlsx = "xlsx"
    geojson = "geojson"
    gpkg = "gpkg"


def format_examples(*commands: str) -> str:
    """Return an epilog whose lines are not rewrapped."""
    return "\b\nExamples:\n" + "\n".join(f"  {command}" for command in commands)


def parse_date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"write a date as 2026-03-09, not {text!r}") from None


StoreOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The store. Default: $SITEKG_STORE, or ./sitekg-store."),
]
CityOption = Annotated[str, typer.Option(metavar="NAME", help="The city, in any letter case.")]
BrandOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A brand here or in another of the store's cities."),
]
CategoryOption = Annotated[
    str | None, typer.Option(metavar="LABEL", help="A new concept's category, such as 'Book Shop'.")
]
LikeOption = Annotated[
    str | None, typer.Option(metavar="BRAND", help="A new concept with this brand's preferences.")
]
ModelOption = Annotated[str | None, typer.Option(metavar="NAME", help="Default: boosted.")]
FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False)]
MapFormatOption = Annotated[MapFormat, typer.Option("--format", case_sensitive=False)]
EncodingOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The files' text encoding, if not UTF-8.")
]
AsOfOption = Annotated[
    date | None,
    typer.Option(
        parser=parse_date, metavar="DATE", help="Use the build that was current on this date."
    ),
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the work on this Dask scheduler.")
]
TopOption = Annotated[int, typer.Option(min=1, metavar="N", help="How many to list.")]
AreaOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Only in this business area or district.")
]
PolygonOption = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Only in this boundary file's polygons, or this WKT."),
]
MinDistanceOption = Annotated[
    float | None,
    typer.Option(min=0, metavar="METRES", help="Only this far from the brand's stores."),
]
WhereOption = Annotated[
    list[str] | None, typer.Option(metavar="TEST", help="On region data, such as 'income > 50000'.")
]
CompetitorOption = Annotated[
    list[str] | None,
    typer.Option(metavar="BRAND", help="Repeat for each competitor. Default: the narrow category."),
]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(metavar="ROLE=HEADER", help="Name a column that is not recognised, as in lat=Y."),
]
SheetOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The sheet or layer, if there are several.")
]
CrsOption = Annotated[
    str | None, typer.Option(metavar="CODE", help="For projected coordinates, such as EPSG:3435.")
]
IncludePrivateOption = Annotated[
    bool, typer.Option("--include-private", help="Include your own stores and region data.")
]


def parse_columns(assignments: list[str] | None) -> dict[str, str]:
    """Return the header of each role, from `--column ROLE=HEADER` options."""
    columns: dict[str, str] = {}
    for assignment in assignments or ():
        role, separator, header = (part.strip() for part in assignment.partition("="))
        if not separator:
            raise typer.BadParameter(f"write --column as ROLE=HEADER, not {assignment!r}")
        if columns.setdefault(role.lower(), header) != header:
            raise typer.BadParameter(f"--column gives the role {role!r} two headers")
    return columns
