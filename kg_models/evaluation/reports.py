"""A benchmark's results as JSON, CSV, Markdown and a chart."""

import json
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path

import jinja2

from kg_core.errors import InputError
from kg_core.io.atomic_write import open_atomic_write
from kg_core.io.csv_writer import format_csv
from kg_models.evaluation.results import BenchmarkResult

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("kg_models.evaluation", "."), autoescape=True
)


def write_reports(results: Sequence[BenchmarkResult], output_directory: Path) -> None:
    """The chart is written when the results have both `paper` and `long-tail`."""
    columns = [
        field.name
        for field in fields(results[0] if results else BenchmarkResult)
        if field.name != "settings"
    ]
    files = {
        "results.json": json.dumps([asdict(result) for result in results], indent=1),
        "results.csv": format_csv(
            columns, ([getattr(result, column) for column in columns] for result in results)
        ),
        "results.md": format_markdown(results),
    }
    if {"paper", "long-tail"} <= {result.protocol for result in results}:
        files["long-tail.svg"] = render_chart(results)
    for name, text in files.items():
        path = output_directory / name
        try:
            with open_atomic_write(path) as file:
                file.write(text.encode())
        except OSError as error:
            raise InputError(
                f"Cannot write {path}: {error.strerror}. Give another --out."
            ) from None


def format_markdown(results: Sequence[BenchmarkResult]) -> str:
    """Return one table per protocol, of models by cities."""
    cities, protocols, models = (
        _list_distinct(results, name) for name in ("city", "protocol", "model")
    )
    cells = {
        (result.city, result.protocol, result.model): _format_cell(result) for result in results
    }
    lines = ["Recall@20 / nDCG@20, with any published figures in brackets."]
    for protocol in protocols:
        lines += [
            "",
            f"### {protocol}",
            "",
            _format_row(["Model", *cities]),
            "|---" * (len(cities) + 1) + "|",
        ]
        lines += [
            _format_row([model, *(cells[city, protocol, model] for city in cities)])
            for model in models
        ]
    return "\n".join(lines) + "\n"


def render_chart(results: Sequence[BenchmarkResult]) -> str:
    """Return an SVG of each model's recall on all regions and on the long tail, one panel per city."""
    recall = {
        (result.city, result.protocol, result.model): result.recall_at_20 for result in results
    }
    return _templates.get_template("chart.svg").render(
        cities=_list_distinct(results, "city"),
        models=_list_distinct(results, "model"),
        recall=recall,
        tenths=int(max(recall.values()) * 10) + 1,
    )


def _list_distinct(results: Sequence[BenchmarkResult], field: str) -> list[str]:
    return list(dict.fromkeys(getattr(result, field) for result in results))


def _format_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _format_cell(result: BenchmarkResult) -> str:
    def format_metric(mean: float | None, deviation: float | None = None) -> str:
        return f"{mean:.4f}" + (f" ±{deviation:.3f}" if deviation else "")

    recall = format_metric(result.recall_at_20, result.recall_sd)
    text = f"{recall} / {format_metric(result.ndcg_at_20, result.ndcg_sd)}"
    if result.published_recall:
        text += (
            f" ({format_metric(result.published_recall)} / {format_metric(result.published_ndcg)})"
        )
    if result.against:
        text += (
            f"; recall {result.recall_gain:+.3f} [{result.recall_gain_low:+.3f}, "
            f"{result.recall_gain_high:+.3f}] on {result.against}"
        )
    return text.replace("0.", ".")
