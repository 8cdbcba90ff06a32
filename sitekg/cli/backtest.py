"""The command that measures a model on held-out sites or on real openings."""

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
    ModelOption,
    SheetOption,
    StoreOption,
    format_examples,
    parse_columns,
)
from sitekg.cli.output import print_line, print_message, show_records

app = typer.Typer()


@app.command(
    "backtest",
    epilog=format_examples(
        "sitekg backtest --city chicago --brand Starbucks",
        "sitekg backtest --city chicago --openings openings.csv",
    ),
)
def run_backtest(
    city: CityOption,
    brand: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --openings, the default is all brands.")
    ] = None,
    openings: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Real openings: brand, coordinates and a date `opened`."),
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="A hit is in the top N.")] = 20,
    model: ModelOption = None,
    seed: Annotated[int, typer.Option(metavar="N")] = 0,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    crs: CrsOption = None,
    encoding: EncodingOption = None,
    output_format: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Measure recall of a brand's held-out regions or of real openings, compared with popularity."""
    if brand is None and openings is None:
        raise typer.BadParameter("give --brand, --openings or both")
    results = sitekg.backtest(
        sitekg.Store(store),
        city,
        brand,
        top,
        model,
        seed,
        openings=openings,
        encoding=encoding,
        sheet=sheet,
        crs=crs,
        columns=parse_columns(column),
    )
    show_records(results.record_type, results, output_format, hidden=("city", "brand", "verdict"))
    print_message("`low` and `high` bound the share at 95% confidence.")
    print_verdict = print_line if output_format == Format.table else print_message
    for result in results:
        if result.verdict:
            print_verdict(f"Verdict on {result.test}: {result.verdict}")
