"""The command that computes catchments."""

from collections.abc import Sequence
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
    MapFormat,
    MapFormatOption,
    SheetOption,
    StoreOption,
    format_examples,
    parse_columns,
)
from sitekg.cli.output import print_message, show_rows, show_spatial_result
from sitekg.cli.travel_options import MetresOption, MinutesOption, Mode

if TYPE_CHECKING:
    from kg_services.catchment import Catchment

app = typer.Typer()


@app.command(
    "catchment",
    epilog=format_examples(
        "sitekg catchment --city manhattan --at 40.758,-73.985 --mode walk --minutes 10",
        'sitekg catchment --city manhattan --at "350 5th Ave, New York" --minutes 10',
        "sitekg catchment --city manhattan --sites offers.csv --minutes 10 --format geojson",
    ),
)
def show_catchments(
    city: CityOption,
    at: Annotated[
        str | None, typer.Option(metavar="LAT,LON", help="The point, or its street address.")
    ] = None,
    sites: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Several points, in place of --at.")
    ] = None,
    mode: Annotated[Mode, typer.Option(case_sensitive=False)] = Mode.walk,
    minutes: MinutesOption = None,
    metres: MetresOption = None,
    inbound: Annotated[
        bool, typer.Option("--inbound", help="Trips to the point, and not from it.")
    ] = False,
    brand: BrandOption = None,
    category: CategoryOption = None,
    competitor: CompetitorOption = None,
    as_of: AsOfOption = None,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    crs: CrsOption = None,
    encoding: EncodingOption = None,
    output_format: MapFormatOption = MapFormat.table,
    store: StoreOption = None,
) -> None:
    """Find the area within a walk, a drive or a radius, with its people and stores."""
    from kg_services.city_context import get_city_context
    from kg_services.point_parameters import parse_point
    from kg_services.ranking.site_input import is_address, read_city_sites

    city_store = sitekg.Store(store)
    points: Sequence[tuple[str, float, float] | str]
    if at is not None and sites is None:
        points = [at if is_address(at) else parse_point(at, "at")]
    elif sites is not None and at is None:
        context = get_city_context(city_store.get_snapshot(), city, as_of)
        points = read_city_sites(
            context, sites, encoding=encoding, sheet=sheet, crs=crs, columns=parse_columns(column)
        )
    else:
        raise typer.BadParameter("give --at or --sites")
    results = sitekg.catchments(
        *(city_store, city, points, mode.value, minutes, metres),
        brand=brand,
        category=category,
        competitors=competitor or (),
        inbound=inbound,
        as_of=as_of,
    )
    if sites is None and output_format == MapFormat.table:
        _show_summary(results[0])
    else:
        show_spatial_result(results[0] if sites is None else results, output_format)
    if sites is None:
        for note in results[0].notes:
            print_message(note)
    print_message(f"{results[0].credit}.")


def _show_summary(result: "Catchment") -> None:
    (row,) = result.to_rows()
    items = [
        {"item": key, "value": f"{value:,.2f}" if isinstance(value, float) else value}
        for key, value in row.items()
        if key not in ("lon", "lat", "notes") and value is not None
    ]
    show_rows(("item", "value"), items, MapFormat.table)
    if result.own_stores:
        print_message(
            "Your stores in it: "
            + "; ".join(
                f"{store.name} [{store.poi}], {store.metres} m" for store in result.own_stores[:10]
            )
            + "; ..." * (len(result.own_stores) > 10)
        )
