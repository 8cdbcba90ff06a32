"""Commands about a region, a city or several cities."""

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
    TopOption,
    format_examples,
)
from sitekg.cli.output import (
    print_line,
    print_message,
    show_json,
    show_records,
    show_rows,
    show_spatial_result,
)

app = typer.Typer()


@app.command("profile", epilog=format_examples("sitekg profile --city chicago --region 165"))
def show_profile(
    city: CityOption,
    region: Annotated[str, typer.Option(metavar="ID", help="A region's id or name.")],
    output_format: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Show a region's categories, brands and twins, and what it lacks."""
    profile = sitekg.region(sitekg.Store(store), city, region)
    if output_format == Format.json:
        return show_json(profile)
    if output_format == Format.table:
        print_line(profile._format_caption())
    show_rows(profile.list_columns(), profile.to_rows(), output_format)


@app.command("statistics", epilog=format_examples("sitekg statistics --city tokyo --format json"))
def show_statistics(
    city: CityOption, output_format: FormatOption = Format.table, store: StoreOption = None
) -> None:
    """Count a city's sites by category. The JSON also counts them by brand and by region."""
    statistics = sitekg.statistics(sitekg.Store(store), city)
    if output_format == Format.json:
        return show_json(statistics)
    show_rows(statistics.list_columns(), statistics.to_rows(), output_format)


@app.command(
    "shares",
    epilog=format_examples("sitekg shares", "sitekg shares --category Supermarket --top 5"),
)
def show_shares(
    category: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Repeat for several. Default: Food and Beverage."),
    ] = None,
    top: TopOption = 8,
    output_format: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Compare brands' shares of a category across the store's cities."""
    from kg_services.analyses.brand_shares import DEFAULT_CATEGORIES, BrandShare

    show_records(
        BrandShare,
        sitekg.brand_shares(sitekg.Store(store), category or DEFAULT_CATEGORIES, top),
        output_format,
    )


@app.command("entrants", epilog=format_examples("sitekg entrants --city singapore"))
def show_entrants(
    city: CityOption,
    top: TopOption = 20,
    output_format: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Rank the brands of other cities that are most likely to enter this one."""
    from kg_services.analyses.brand_entry import RECALL_CUTOFF, Entrant

    forecast = sitekg.entrants(sitekg.Store(store), city, top)
    if output_format == Format.json:
        return show_json(forecast)
    show_records(Entrant, forecast.entrants, output_format, hidden=("region_ids",))
    if forecast.recall is not None:
        print_message(
            f"With {forecast.hidden_brands} brands that did enter hidden, {forecast.recall:.0%} "
            f"come back in the top {RECALL_CUTOFF}. Ranking the most widespread first finds "
            f"{forecast.most_widespread_recall:.0%}. This list is by {forecast.method}."
        )


@app.command("centres", epilog=format_examples("sitekg centres --city tokyo --format geojson"))
def show_centres(
    city: CityOption,
    top: TopOption = 15,
    output_format: MapFormatOption = MapFormat.table,
    store: StoreOption = None,
) -> None:
    """Propose contiguous commercial centres."""
    from kg_services.analyses.centres import Centre, CentreQuality

    result = sitekg.centres(sitekg.Store(store), city, top)
    if output_format != MapFormat.table:
        show_spatial_result(result, output_format)
    else:
        hidden = ["geometry", "region_ids"]
        if all(centre.hubs is None for centre in result.centres):
            hidden.append("hubs")
        show_records(Centre, result.centres, output_format, hidden=hidden)
        print_line("")
        show_records(CentreQuality, result.quality, output_format)
