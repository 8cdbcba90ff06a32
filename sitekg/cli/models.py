"""Commands that measure models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

import sitekg
from sitekg.cli.options import (
    AsOfOption,
    CityOption,
    Format,
    FormatOption,
    SchedulerOption,
    StoreOption,
    format_examples,
)
from sitekg.cli.output import show_records
from sitekg.cli.training import DeviceOption, SettingsOption, parse_settings

app = typer.Typer()


@app.command(
    "benchmark",
    epilog=format_examples(
        "sitekg benchmark --city chicago",
        "sitekg benchmark --city nyc --protocol paper --model lightgcn --seeds 3 --against popularity",
        "sitekg benchmark --city chicago --protocol all --model all --out results",
    ),
)
def run_benchmark(
    city: Annotated[list[str], typer.Option(metavar="NAME", help="Repeat for several.")],
    protocol: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="expansion (default), paper, long-tail, cold-start, all or premises.",
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A model, or baselines, embeddings or all. Default: popularity and boosted.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Average over N seeds.")] = 1,
    tune: Annotated[
        bool, typer.Option("--tune", help="Search each model's grid on validation.")
    ] = False,
    against: Annotated[
        str | None, typer.Option(metavar="NAME", help="Give a paired interval against this model.")
    ] = None,
    settings: SettingsOption = None,
    device: DeviceOption = "cpu",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write JSON, CSV, Markdown and a chart here.")
    ] = None,
    scheduler: SchedulerOption = None,
    output_format: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Measure rankers on held-out sites. Run it again to resume after an interruption."""
    results = sitekg.benchmark(
        sitekg.Store(store),
        city,
        protocol or "expansion",
        model or (),
        seeds,
        tune=tune,
        against=against,
        settings=parse_settings(settings),
        device=device,
        out=out,
        scheduler=scheduler,
    )
    _show_results(results, output_format)


@app.command(
    "evaluate",
    epilog=format_examples(
        "sitekg export --city chicago --as split --protocol paper --out split",
        "sitekg evaluate predictions.csv --city chicago --protocol paper",
    ),
)
def evaluate_predictions(
    predictions: Annotated[
        Path, typer.Argument(metavar="PREDICTIONS", help="CSV with brand, region_id and score.")
    ],
    city: CityOption,
    protocol: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="The split's: expansion, paper, long-tail or cold-start."
        ),
    ],
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The split's seed.")] = 0,
    validation: Annotated[
        bool, typer.Option("--validation", help="Measure on the validation sites.")
    ] = False,
    include_private: Annotated[
        bool, typer.Option("--include-private", help="The split was exported with this option.")
    ] = False,
    as_of: AsOfOption = None,
    output_format: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Measure another tool's predictions on a split from `export --as split`."""
    results = sitekg.evaluate(
        sitekg.Store(store),
        predictions,
        city,
        protocol,
        seed,
        as_of,
        validation=validation,
        include_private=include_private,
    )
    _show_results(results, output_format)


def _show_results(results: "Sequence[sitekg.BenchmarkResult]", output_format: Format) -> None:
    empty_fields = [
        name for name in vars(results[0]) if all(vars(result)[name] is None for result in results)
    ]
    show_records(type(results[0]), results, output_format, hidden=("settings", *empty_fields))
