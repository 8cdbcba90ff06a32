"""Commands that list and remove the content of the store."""

import sys
from datetime import date
from typing import Annotated

import typer

import sitekg
from sitekg.cli.options import (
    CityOption,
    Format,
    FormatOption,
    MapFormat,
    MapFormatOption,
    StoreOption,
    format_examples,
    parse_date,
)
from sitekg.cli.output import print_message, show_records, show_spatial_result

app = typer.Typer()


@app.command("cities", epilog=format_examples("sitekg cities --format json"))
def list_cities(output_format: FormatOption = Format.table, store: StoreOption = None) -> None:
    """List the cities in the store."""
    from kg_services.listing import CitySummary

    opened_store = sitekg.Store(store)
    summaries = sitekg.cities(opened_store)
    show_records(CitySummary, summaries, output_format, hidden=("name", "graph", "credit"))
    if not summaries:
        print_message(
            f"The store at {opened_store.path} is empty. Add a city with `sitekg import`."
        )


@app.command("brands", epilog=format_examples("sitekg brands --city chicago --search coffee"))
def list_brands(
    city: CityOption,
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="Part of a name.")] = None,
    top: Annotated[int | None, typer.Option(min=1, metavar="N", help="At most N.")] = None,
    output_format: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """List a city's brands, largest first."""
    from kg_services.city_context import BrandSummary

    page = sitekg.brands(sitekg.Store(store), city, search, limit=top)
    show_records(BrandSummary, page.items, output_format)


@app.command("regions", epilog=format_examples("sitekg regions --city chicago --format csv"))
def list_regions(
    city: CityOption, output_format: FormatOption = Format.table, store: StoreOption = None
) -> None:
    """List a city's regions."""
    from kg_services.city_context import RegionSummary

    show_records(RegionSummary, sitekg.regions(sitekg.Store(store), city).items, output_format)


@app.command(
    "changes",
    epilog=format_examples(
        "sitekg changes --city monaco",
        "sitekg changes --city monaco --from 2021-04-21 --to 2026-03-10 --brand Carrefour",
    ),
)
def list_changes(
    city: CityOption,
    since: Annotated[
        date | None,
        typer.Option(
            "--from", parser=parse_date, metavar="DATE", help="Default: the build before --to."
        ),
    ] = None,
    until: Annotated[
        date | None,
        typer.Option("--to", parser=parse_date, metavar="DATE", help="Default: the newest build."),
    ] = None,
    brand: Annotated[str | None, typer.Option(metavar="NAME", help="Only this brand.")] = None,
    output_format: MapFormatOption = MapFormat.table,
    store: StoreOption = None,
) -> None:
    """List each brand's openings and closures between two dated builds."""
    from kg_services.analyses.changes import Change

    changes = sitekg.changes(sitekg.Store(store), city, since, until, brand)
    if output_format != MapFormat.table:
        return show_spatial_result(changes, output_format)
    show_records(Change, changes, output_format, hidden=("region_id", "lon", "lat"))


@app.command(
    "remove",
    epilog=format_examples(
        "sitekg remove --city chicago", "sitekg remove --city chicago --added ours.xlsx"
    ),
)
def remove_data(
    city: Annotated[str, typer.Option(metavar="NAME", help="The city, spelt exactly.")],
    as_of: Annotated[
        date | None,
        typer.Option(
            parser=parse_date, metavar="DATE", help="Remove only the build with this date."
        ),
    ] = None,
    undated: Annotated[
        bool, typer.Option("--undated", help="Remove only the build that was given no date.")
    ] = False,
    added: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Remove only this dataset.")
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Do not ask before removing your own data.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Remove a city with its models and datasets, or just one build or dataset."""
    from kg_services.store import list_remaining_builds

    if (added is not None) + (as_of is not None) + undated > 1:
        raise typer.BadParameter("give only one of --added, --as-of and --undated")
    opened_store = sitekg.Store(store)
    city = opened_store.get_snapshot().find_city(city, exact=True)
    if added is not None:
        return print_message(f"Removed {opened_store.remove_addition(city, added)} from {city}.")
    entry = opened_store.get_snapshot().manifest.cities[city]
    keeps_city = bool(list_remaining_builds(entry, as_of, undated))
    if entry.additions and not keeps_city and not yes and sys.stdin.isatty():
        print_message(f"{city} holds your own data: {', '.join(entry.additions)}.")
        typer.confirm("Remove the city and that data?", abort=True, err=True)
    opened_store.remove(city, as_of, undated=undated)
    print_message(
        f"Removed the {as_of or 'undated'} build of {city}." if keeps_city else f"Removed {city}."
    )


@app.command("reindex", epilog=format_examples("sitekg reindex"))
def rebuild_index(store: StoreOption = None) -> None:
    """Rebuild the SPARQL index from the store's N-Quads."""
    sitekg.Store(store).reindex()
    print_message("The index is rebuilt.")
