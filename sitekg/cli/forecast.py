"""The command that forecasts a store list's figures at candidate sites."""

from pathlib import Path
from typing import Annotated

import typer

import sitekg
from sitekg.cli.options import (
    CityOption,
    ColumnOption,
    CrsOption,
    EncodingOption,
    MapFormat,
    MapFormatOption,
    SheetOption,
    StoreOption,
    format_examples,
    parse_columns,
)
from sitekg.cli.output import (
    print_line,
    print_message,
    show_records,
    show_rows,
    show_spatial_result,
)

MAX_NAMED_STORES = 5

_TABLE_COLUMNS = ("name", "forecast", "low", "high", "drivers", "analogues", "note")

app = typer.Typer()


@app.command(
    "forecast",
    epilog=format_examples(
        "sitekg forecast candidates.csv --city chicago --brand Ours --target sales",
        "sitekg forecast --city chicago --brand Ours --target sales",
    ),
)
def run_forecast(
    city: CityOption,
    brand: Annotated[str, typer.Option(metavar="NAME", help="A brand with an added store list.")],
    target: Annotated[
        str,
        typer.Option(metavar="COLUMN", help="The store list's column of figures, such as sales."),
    ],
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="Candidate sites. Without it, assess each store."),
    ] = None,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    crs: CrsOption = None,
    decimal: Annotated[
        str | None, typer.Option(metavar="MARK", help=". or , where the figures leave it unclear.")
    ] = None,
    encoding: EncodingOption = None,
    output_format: MapFormatOption = MapFormat.table,
    store: StoreOption = None,
) -> None:
    """Forecast sales at candidate sites, with an 80% interval, from your stores' figures."""
    if file is None and output_format in (MapFormat.geojson, MapFormat.gpkg):
        raise typer.BadParameter(f"--format {output_format} requires a FILE of candidate sites")
    result = sitekg.forecast(
        sitekg.Store(store),
        city,
        brand,
        file,
        target,
        decimal=decimal,
        encoding=encoding,
        columns=parse_columns(column),
        sheet=sheet,
        crs=crs,
    )
    if file is None and output_format != MapFormat.json:
        show_records(sitekg.StorePerformance, result.stores, output_format, hidden=("lon", "lat"))
    elif output_format == MapFormat.table:
        _show_forecast_table(result)
    else:
        show_spatial_result(result, output_format)
    for note in (*result.notes, result.credit):
        print_message(note)


def _show_forecast_table(result: "sitekg.Forecast") -> None:
    rows = [
        row | {name: round(row[name]) for name in _TABLE_COLUMNS[1:4] if (row[name] or 0) >= 1000}
        for row in result.to_rows()
    ]
    show_rows(_TABLE_COLUMNS, rows, "table")
    print_line(
        f"\n`forecast` is the median of {result.target}, and `low` to `high` its 80% interval. "
        f"Drivers multiply a typical store's {result.typical:,.10g}."
    )
    for performance, stores in (("under", result.stores), ("over", result.stores[::-1])):
        if outliers := [store for store in stores if store.performance == performance]:
            names = ", ".join(f"{s.name} {s.ratio - 1:+.0%}" for s in outliers[:MAX_NAMED_STORES])
            print_line(f"{performance.capitalize()}-performing stores ({len(outliers)}): {names}.")
