"""Aggregation of runs: means, standard deviations, a paired interval and published metrics."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from kg_core.city import City
from kg_models.evaluation.run_cache import Run

_RESAMPLE_COUNT = 2000


@dataclass(frozen=True)
class BenchmarkResult:
    """Means over seeds, with their standard deviations. `seconds` is the time to fit and score once.

    `recall_gain` is over the model `against`, and its 95% interval is from resampling brands.
    """

    city: str
    protocol: str
    model: str
    recall_at_20: float
    ndcg_at_20: float
    seconds: float
    brands: int
    seeds: int
    recall_sd: float | None
    ndcg_sd: float | None
    published_recall: float | None
    published_ndcg: float | None
    against: str | None
    recall_gain: float | None
    recall_gain_low: float | None
    recall_gain_high: float | None
    settings: list[dict[str, Any]]


def summarize_runs(
    city: City,
    protocol: str,
    model: str,
    runs: Sequence[Run],
    against: str | None,
    reference_runs: Sequence[Run],
) -> BenchmarkResult:
    means = np.array([(np.mean(run.recall), np.mean(run.ndcg)) for run in runs])
    deviations = means.std(axis=0, ddof=1).tolist() if len(runs) > 1 else [None, None]
    is_published = protocol == "paper" and city.sources["id"].to_list() == ["opensiterec"]
    published = _load_published_metrics().get(
        (city.id, model) if is_published else None, [None, None]
    )
    is_compared = against is not None and against != model
    gain, low, high = (
        compute_paired_interval(runs, reference_runs) if is_compared else (None, None, None)
    )
    return BenchmarkResult(
        city=city.id,
        protocol=protocol,
        model=model,
        recall_at_20=float(means[:, 0].mean()),
        ndcg_at_20=float(means[:, 1].mean()),
        seconds=round(float(np.mean([run.seconds for run in runs])), 2),
        brands=round(np.mean([len(run.recall) for run in runs])),
        seeds=len(runs),
        recall_sd=deviations[0],
        ndcg_sd=deviations[1],
        published_recall=published[0],
        published_ndcg=published[1],
        against=against if is_compared else None,
        recall_gain=gain,
        recall_gain_low=low,
        recall_gain_high=high,
        settings=[run.settings for run in runs],
    )


def compute_paired_interval(
    runs: Sequence[Run], reference_runs: Sequence[Run]
) -> tuple[float, float, float]:
    """Return the mean gain in recall over `reference_runs`, and a 95% bootstrap interval.

    Seeds share brands and so are not independent: a brand is resampled with all its seeds.
    """
    brands = np.concatenate([run.brands for run in runs])
    gains = np.concatenate(
        [
            np.subtract(run.recall, reference_run.recall)
            for run, reference_run in zip(runs, reference_runs, strict=True)
        ]
    )
    _, group = np.unique(brands, return_inverse=True)
    totals, counts = np.bincount(group, gains), np.bincount(group)
    sample_indices = np.random.default_rng(0).integers(
        len(totals), size=(_RESAMPLE_COUNT, len(totals))
    )
    low, high = np.quantile(
        totals[sample_indices].sum(axis=1) / counts[sample_indices].sum(axis=1), [0.025, 0.975]
    )
    return float(gains.mean()), float(low), float(high)


@cache
def _load_published_metrics() -> dict[tuple[str, str] | None, list[Any]]:
    table = tomllib.loads(files(__package__).joinpath("published.toml").read_text(encoding="utf-8"))
    return {
        (city, model): metrics
        for model, row in table["models"].items()
        for city, metrics in zip(table["cities"], row, strict=True)
    }
