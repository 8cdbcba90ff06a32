"""Commands that add the user's own data to a city."""

from pathlib import Path
from typing import Annotated

import typer

import sitekg
from sitekg.cli.options import (
    CityOption,
    ColumnOption,
    CrsOption,
    EncodingOption,
    Format,
    FormatOption,
    SheetOption,
    StoreOption,
    format_examples,
    parse_columns,
)
from sitekg.cli.output import print_line, print_message, show_json, show_records

NameOption = Annotated[
    str | None,
    typer.Option(metavar="DATASET", help="Identify the dataset by this name, and not by its path."),
]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Report, and change nothing.")]

app = typer.Typer()
add_app = typer.Typer(
    no_args_is_help=True,
    help="Add your own stores, or numbers for each region.",
    epilog=format_examples(
        "sitekg add stores ours.xlsx --city chicago --brand Ours --category Supermarket"
    ),
)
app.add_typer(add_app, name="add")


@add_app.command(
    "stores",
    epilog=format_examples(
        "sitekg add stores ours.xlsx --city chicago --brand Ours --category Supermarket",
        "sitekg add stores ours.xlsx --city chicago --brand Aldi --dry-run --matches review.csv",
        "sitekg remove --city chicago --added ours.xlsx",
    ),
)
def add_stores(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table or a spatial file.")],
    city: CityOption,
    brand: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: a brand or name column.")
    ] = None,
    category: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Such as 'Coffee and Tea Shop'.")
    ] = None,
    name: NameOption = None,
    complete: Annotated[
        bool,
        typer.Option(
            "--complete", help="The list is the whole chain: other mapped stores are closed."
        ),
    ] = False,
    dry_run: DryRunOption = False,
    matches: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write each row's outcome to this CSV file.")
    ] = None,
    match_radius: Annotated[
        float, typer.Option(metavar="METRES", help="How near a mapped store is the same store.")
    ] = 150,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    crs: CrsOption = None,
    encoding: EncodingOption = None,
    output_format: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Add a list of stores with their coordinates."""
    summary = sitekg.add_stores(
        sitekg.Store(store),
        city,
        file,
        brand,
        category,
        encoding,
        name=name,
        complete=complete,
        dry_run=dry_run,
        matches=matches,
        match_radius=match_radius,
        columns=parse_columns(column),
        sheet=sheet,
        crs=crs,
    )
    _show_summary(summary, output_format)


@add_app.command(
    "region-data",
    epilog=format_examples(
        "sitekg add region-data tracts.gpkg --city chicago --count population --mean income",
        "sitekg add region-data income.csv --city chicago --geometry tracts.gpkg",
        "sitekg add region-data grid.tif --city chicago --count population",
    ),
)
def add_region_data(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A table, polygons, points or a GeoTIFF.")
    ],
    city: CityOption,
    geometry: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The outlines of the table's rows.")
    ] = None,
    count: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="A column to sum by overlap, such as people. Repeatable."
        ),
    ] = None,
    mean: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column to average, such as income. Repeatable."),
    ] = None,
    name: NameOption = None,
    dry_run: DryRunOption = False,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    crs: CrsOption = None,
    decimal: Annotated[
        str | None, typer.Option(metavar="MARK", help=". or , where the file leaves it unclear.")
    ] = None,
    encoding: EncodingOption = None,
    output_format: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Add numbers such as population or rent, by region or with their own geometry."""
    summary = sitekg.add_region_data(
        sitekg.Store(store),
        city,
        file,
        decimal,
        encoding,
        name=name,
        dry_run=dry_run,
        columns=parse_columns(column),
        sheet=sheet,
        crs=crs,
        geometry=geometry,
        count=count or (),
        mean=mean or (),
    )
    _show_summary(summary, output_format)


def _show_summary(summary: "sitekg.DatasetSummary", output_format: Format) -> None:
    if output_format == Format.json:
        show_json(summary)
    elif output_format != Format.table:
        show_records(type(summary), [summary], output_format)
    else:
        omitted = (
            summary.outside
            + summary.swapped
            + summary.unreadable
            + summary.closed
            + summary.repeated
        )
        print_line(
            f"{summary.name}: {summary.added:,} rows added, {summary.matched:,} matched, "
            f"{len(omitted):,} left out."
        )
    for note in summary.notes:
        print_message(note)
    if summary.dry_run:
        print_message("This was a dry run: the store is unchanged.")
