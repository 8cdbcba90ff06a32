"""The command that opens, closes and relocates stores."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sitekg
from sitekg.cli.options import (
    AsOfOption,
    BrandOption,
    CategoryOption,
    CityOption,
    ColumnOption,
    CompetitorOption,
    CrsOption,
    EncodingOption,
    LikeOption,
    MapFormat,
    MapFormatOption,
    SheetOption,
    StoreOption,
    format_examples,
    parse_columns,
)
from sitekg.cli.output import print_line, print_message, show_rows, show_spatial_result
from sitekg.cli.travel_options import (
    DecayOption,
    DemandOption,
    MetresOption,
    MinutesOption,
    ModeOption,
    SalesOption,
    SizeOption,
    build_huff_options,
)

if TYPE_CHECKING:
    from kg_services.ranking.scenario import Scenario

_MIN_LISTED_CHANGE_SHARE = 0.005

app = typer.Typer()


@app.command(
    "scenario",
    epilog=format_examples(
        "sitekg scenario --city chicago --brand Aldi --open offers.csv --close 1042",
        "sitekg scenario --city chicago --brand Aldi --relocate 1042=41.88,-87.63",
    ),
)
def show_scenario(
    city: CityOption,
    brand: BrandOption = None,
    open_file: Annotated[
        Path | None,
        typer.Option("--open", metavar="FILE", help="New stores, with coordinates or addresses."),
    ] = None,
    close: Annotated[
        list[str] | None, typer.Option(metavar="STORE_ID", help="Your id, or a POI's. Repeat it.")
    ] = None,
    relocate: Annotated[
        list[str] | None, typer.Option(metavar="STORE_ID=LAT,LON", help="Move a store. Repeat it.")
    ] = None,
    category: CategoryOption = None,
    like: LikeOption = None,
    competitor: CompetitorOption = None,
    demand: DemandOption = None,
    mode: ModeOption = None,
    minutes: MinutesOption = None,
    metres: MetresOption = None,
    decay: DecayOption = None,
    size: SizeOption = None,
    sales: SalesOption = None,
    as_of: AsOfOption = None,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    crs: CrsOption = None,
    encoding: EncodingOption = None,
    output_format: MapFormatOption = MapFormat.table,
    store: StoreOption = None,
) -> None:
    """Open, close or relocate stores, and estimate each store's gain or loss."""
    from kg_services.point_parameters import parse_relocations

    result = sitekg.scenario(
        *(sitekg.Store(store), city, brand, open_file or (), close or ()),
        parse_relocations(relocate or ()),
        category=category,
        like=like,
        competitors=competitor or (),
        demand=demand,
        huff=build_huff_options(mode, minutes, metres, decay, size, sales),
        as_of=as_of,
        encoding=encoding,
        sheet=sheet,
        crs=crs,
        columns=parse_columns(column),
    )
    if output_format == MapFormat.table:
        print_line(_format_summary(result))
        _show_changed_stores(result)
    else:
        show_spatial_result(result, output_format)
    assumptions = (f"- {text}" for text in result.assumptions)
    for line in (*result.notes, "The Huff model assumes:", *assumptions, f"{result.credit}."):
        print_message(line)


def _format_summary(result: "Scenario") -> str:
    share = f" ({result.net_change / result.demand_before:+z.1%})" if result.demand_before else ""
    sales = (
        ""
        if result.net_sales_change is None
        else f", or about {result.net_sales_change:+z,.0f} in sales"
    )
    return (
        f"{result.brand} in {result.city}: a net change of {result.net_change:+z,.1f} "
        f"in demand{share}{sales}. Demand counts {result.demand_unit}.\n"
        f"The stores that stay: {result.existing_change:+z,.1f}. "
        f"Competitors: {result.competitor_change:+z,.1f}."
    )


def _show_changed_stores(result: "Scenario") -> None:
    rows = [
        row
        | {"change_share": None if row["change_share"] is None else f"{row['change_share']:+z.1%}"}
        for row in result.to_rows()
        if row["status"] != "existing" or abs(row["change_share"] or 0) >= _MIN_LISTED_CHANGE_SHARE
    ]
    hidden = ["store_id", "lon", "lat", *["sales_change"] * (result.net_sales_change is None)]
    show_rows([name for name in result.list_columns() if name not in hidden], rows, MapFormat.table)
    if omitted_count := len(result.stores) - len(rows):
        print_line(
            f"Other stores ({omitted_count:,}) change by less than {_MIN_LISTED_CHANGE_SHARE:.1%}."
        )
