"""Commands that build or import a city."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sitekg
from sitekg.cli.options import (
    AsOfOption,
    CityOption,
    EncodingOption,
    Format,
    FormatOption,
    SchedulerOption,
    StoreOption,
    format_examples,
    parse_date,
)
from sitekg.cli.output import print_message, show_json, show_rows

if TYPE_CHECKING:
    from kg_build.build_report import BuildReport

app = typer.Typer()
import_app = typer.Typer(
    no_args_is_help=True,
    help="Import a ready-made city.",
    epilog=format_examples("sitekg import opensiterec --city chicago", "sitekg import sample"),
)
app.add_typer(import_app, name="import")


@import_app.command(
    "opensiterec",
    epilog=format_examples(
        "sitekg import opensiterec --city chicago",
        "sitekg import opensiterec ~/OpenSiteRec --city tokyo",
    ),
)
def import_opensiterec(
    city: Annotated[str, typer.Option(metavar="NAME", help="chicago, nyc, singapore or tokyo.")],
    directory: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="Holds Chicago/, NYC/, ... Without it, download."),
    ] = None,
    encoding: EncodingOption = None,
    output_format: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Import one of the four cities of the OpenSiteRec data set."""
    show_report(
        sitekg.import_opensiterec(sitekg.Store(store), city, directory, encoding), output_format
    )


@import_app.command("sample", epilog=format_examples("sitekg import sample"))
def import_sample(output_format: FormatOption = Format.table, store: StoreOption = None) -> None:
    """Generate Sampleton, a small synthetic town. It needs no network."""
    show_report(sitekg.import_sample(sitekg.Store(store)), output_format)


def _declare_option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


@app.command(
    "build",
    epilog=format_examples(
        "sitekg build --city monaco --osm monaco-latest.osm.pbf",
        "sitekg build --city baku --osm azerbaijan.osm.pbf --overture places.parquet",
        "sitekg build --city leeds --osm england.osm.pbf --regions wards.zip --as-of 2026-03-09",
        "sitekg build --manifest cities.toml --scheduler tcp://127.0.0.1:8786",
    ),
)
def build_city(
    context: typer.Context,
    city: Annotated[str | None, _declare_option("NAME", "What to call the city.")] = None,
    osm: Annotated[
        Path | None, _declare_option("FILE", ".osm.pbf, .osm, .osm.gz, .osm.bz2 or Overpass .json.")
    ] = None,
    overture: Annotated[
        Path | None, _declare_option("FILE", "Overture Places as GeoParquet, alone or with --osm.")
    ] = None,
    min_confidence: Annotated[
        float, _declare_option("0..1", "Skip Overture places below it. Default: 0.5.")
    ] = 0.5,
    regions: Annotated[
        Path | None,
        _declare_option("FILE", "Boundaries to rank. POIs up to 5 km outside are context."),
    ] = None,
    region_id: Annotated[str | None, _declare_option("FIELD", "The regions' id field.")] = None,
    region_name: Annotated[str | None, _declare_option("FIELD", "The regions' name field.")] = None,
    layer: Annotated[
        str | None, _declare_option("NAME", "The regions' layer, if the file has several.")
    ] = None,
    admin_level: Annotated[
        int | None, _declare_option("N", "Use OSM's boundaries of this level as regions.")
    ] = None,
    h3: Annotated[
        int | None, _declare_option("RES", "Use H3 cells as regions. Default: resolution 9.")
    ] = None,
    business_areas: Annotated[
        Path | None, _declare_option("FILE", "Larger districts. Default: a coarse grid.")
    ] = None,
    area_id: Annotated[
        str | None, _declare_option("FIELD", "The business areas' id field.")
    ] = None,
    area_name: Annotated[
        str | None, _declare_option("FIELD", "The business areas' name field.")
    ] = None,
    area_layer: Annotated[str | None, _declare_option("NAME", "The business areas' layer.")] = None,
    area_level: Annotated[
        int | None, _declare_option("N", "Use OSM's boundaries of this level as business areas.")
    ] = None,
    crs: Annotated[
        str | None, _declare_option("EPSG:N", "For boundary files that declare no projection.")
    ] = None,
    encoding: EncodingOption = None,
    brand_index: Annotated[
        Path | None, _declare_option("DIR", "The name-suggestion-index's dist/. Default: download.")
    ] = None,
    corrections: Annotated[
        Path | None, _declare_option("FILE", "A CSV of brands that win over all else.")
    ] = None,
    matcher: Annotated[
        str, _declare_option("NAME", "default, or paper for the paper's rule alone.")
    ] = "default",
    country: Annotated[
        str | None, _declare_option("CC", "Default: looked up from the coordinates.")
    ] = None,
    language: Annotated[
        str, _declare_option("CODE", "Of brand names from Wikidata. Default: en.")
    ] = "en",
    offline: Annotated[bool, typer.Option("--offline", help="Use only what is on disk.")] = False,
    as_of: Annotated[
        date | None,
        typer.Option(
            parser=parse_date, metavar="DATE", help="Keep it beside the city's other dates."
        ),
    ] = None,
    manifest: Annotated[
        Path | None, _declare_option("FILE", "TOML that lists many cities, instead of --city.")
    ] = None,
    scheduler: SchedulerOption = None,
    output_format: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Build any city's graph from OpenStreetMap, Overture Places or both."""
    command_parameters = ("city", "osm", "manifest", "scheduler", "output_format", "store")
    options = {
        name: value for name, value in context.params.items() if name not in command_parameters
    }
    has_source = bool(osm or overture)
    if city is not None and has_source and not manifest and scheduler is None:
        return show_report(sitekg.build(sitekg.Store(store), city, osm, **options), output_format)
    if not manifest or city is not None or has_source:
        raise typer.BadParameter(
            "give --city and --osm or --overture, or --manifest; --scheduler needs --manifest"
        )
    reports = sitekg.build_all(sitekg.Store(store), manifest, scheduler, **options)
    if output_format == Format.json:
        return show_json(reports)
    show_rows(reports.list_columns(), reports.to_rows(), output_format)
    for report in reports:
        for issue in report.notes:
            if issue.action == "missing":
                print_message(f"{report.city}: {issue.describe_subjects()}")
    print_message("`sitekg build-report` lists what each build skipped or repaired.")


@app.command(
    "build-report", epilog=format_examples("sitekg build-report --city monaco --format csv")
)
def show_build_report(
    city: CityOption,
    as_of: AsOfOption = None,
    output_format: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """List all that a build skipped, repaired, merged or left unplaced."""
    report = sitekg.build_report(sitekg.Store(store), city, as_of)
    if output_format == Format.json:
        return show_json(report)
    rows = [note | {"subject": subject} for note in report["notes"] for subject in note["subjects"]]
    show_rows(["action", "reason", "subject"], rows, output_format)
    _print_data_dates(report.get("data_dates", {}))


def show_report(report: "BuildReport", output_format: Format) -> None:
    from kg_build.build_report import MAX_LISTED_SUBJECTS

    if output_format == Format.json:
        show_json(report)
    else:
        show_rows(report.list_columns(), report.to_rows(), output_format)
    for issue in report.notes:
        print_message(issue.describe_subjects())
    if any(len(issue.subjects) > MAX_LISTED_SUBJECTS for issue in report.notes):
        print_message("`sitekg build-report` lists them all.")
    _print_data_dates(report.data_dates)
    print_message(f"Stored {report.city}. {report.credit}.")


def _print_data_dates(data_dates: dict[str, str]) -> None:
    if data_dates:
        dates = ", ".join(f"{name} {iso_date}" for name, iso_date in data_dates.items())
        print_message(f"Date of the data: {dates}.")
