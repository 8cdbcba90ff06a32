"""The command that trains a model."""

import json
from typing import Annotated, Any

import typer

import sitekg
from sitekg.cli.options import (
    AsOfOption,
    CityOption,
    Format,
    FormatOption,
    ModelOption,
    StoreOption,
    format_examples,
)
from sitekg.cli.output import print_message, show_records

app = typer.Typer()

SettingsOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Override a model's setting."),
]
DeviceOption = Annotated[str, typer.Option(metavar="NAME", help="For torch models: cpu, cuda, ...")]


@app.command(
    "train",
    epilog=format_examples(
        "sitekg train --city chicago",
        "sitekg train --city tokyo --model lightgcn --seed 7 --set layers=4",
    ),
)
def train_model(
    city: CityOption,
    model: ModelOption = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The same seed gives the same model.")
    ] = None,
    settings: SettingsOption = None,
    device: DeviceOption = "cpu",
    as_of: AsOfOption = None,
    output_format: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Tune the default ranker on a city's graph, or train another, and save it in the store."""
    summary = sitekg.train(
        sitekg.Store(store), city, model, seed, as_of, parse_settings(settings), device
    )
    hidden = [name for name in vars(summary) if name not in ("city", "model", "seed", "seconds")]
    show_records(type(summary), [summary], output_format, hidden)
    if summary.tuned_loss is not None:
        losses = f"{summary.pretrained_loss:.3f} to {summary.tuned_loss:.3f}"
        print_message(
            f"Tuning lowered the validation loss from {losses}, so the tuned weights are kept."
            if summary.tuned
            else f"Tuning took the validation loss from {losses}, so it is discarded."
        )
    if summary.caveat:
        print_message(summary.caveat)
    if summary.used_measures:
        print_message(f"Used, since it helps on validation: {', '.join(summary.used_measures)}.")
    if summary.unused_measures:
        print_message(
            f"Not used, since it is not shown to help: {', '.join(summary.unused_measures)}."
        )


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    parsed = {}
    for setting in settings or ():
        name, _, value = setting.partition("=")
        if name.strip() in parsed:
            raise typer.BadParameter(f"--set gives {name.strip()!r} two values")
        try:
            parsed[name.strip()] = json.loads(value)
        except ValueError:
            parsed[name.strip()] = value
    return parsed
