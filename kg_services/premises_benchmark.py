"""The point model beside each ranker's region score, under the `premises` protocol."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kg_core.array_types import FloatArray
from kg_core.executor import run_jobs
from kg_core.progress import track_step
from kg_core.tabular import RecordList
from kg_models.base import Ranker, RankingTarget
from kg_models.evaluation.reports import write_reports
from kg_models.evaluation.results import BenchmarkResult, summarize_runs
from kg_models.evaluation.run_cache import Run
from kg_models.evaluation.runner import BenchmarkJob, BenchmarkRunner
from kg_models.premises.protocol import (
    PREMISES_PROTOCOL,
    PremisesMetrics,
    PremisesSplit,
    measure_premises,
    split_premises,
)
from kg_models.premises.scorer import PointModel, PointScorer
from kg_models.registry import fit_ranker
from kg_services.ranking.point_context import find_commercial_rows

POINT_MODEL = "site-score"


@dataclass(frozen=True)
class PremisesResult(BenchmarkResult):
    """`auc` is how often a brand's own point beats another brand's; `near_auc`, one within 500 m."""

    auc: float
    near_auc: float | None


class PremisesRunner(BenchmarkRunner):
    def measure_job(self, job: BenchmarkJob) -> tuple[Run, PremisesMetrics]:
        split = split_premises(self.cities[job.city_id], job.seed)
        settings = {} if job.model_name == POINT_MODEL else self._resolve_settings(job)
        start_time = time.perf_counter()
        if job.custom_class:
            ranker = job.custom_class.fit(split.visible, job.seed, settings)
            score_points = _create_region_scorer(ranker, split)
        elif job.model_name == POINT_MODEL:
            score_points = _create_point_scorer(split)
        else:
            ranker = fit_ranker(job.model_name, split.visible, job.seed, settings, self.device)
            score_points = _create_region_scorer(ranker, split)
        metrics = measure_premises(score_points, split)
        brands = np.array([target.brand for target in split.targets]).tolist()
        seconds = time.perf_counter() - start_time
        return Run(
            brands, metrics.recall.tolist(), metrics.ndcg.tolist(), seconds, settings
        ), metrics


def run_premises_benchmark(
    runner: PremisesRunner,
    custom_classes: Mapping[str, type[Ranker] | None],
    seed_count: int,
    against: str | None,
    scheduler: str | None,
    output_directory: str | os.PathLike[str] | None,
) -> RecordList[BenchmarkResult]:
    """Return a result for each city and ranker, and one for the point model."""
    models = {**custom_classes, POINT_MODEL: None}
    # The vacated sites are the test sites of `paper`, so tuning uses its validation sites.
    jobs = {
        (city_id, name): [
            BenchmarkJob(city_id, "", ("paper",), seed, name, custom_class)
            for seed in range(seed_count)
        ]
        for city_id in runner.cities
        for name, custom_class in models.items()
    }
    outcomes = {}
    with track_step("Benchmark", len(jobs) * seed_count) as advance:
        all_jobs = [job for group in jobs.values() for job in group]
        for job, outcome in run_jobs(runner.measure_job, all_jobs, scheduler):
            outcomes[job] = outcome
            advance(1)
    results = RecordList[BenchmarkResult](PremisesResult)
    for (city_id, name), group in jobs.items():
        runs, metrics = zip(*(outcomes[job] for job in group), strict=True)
        reference_runs = [outcomes[job][0] for job in jobs.get((city_id, against or ""), ())]
        summary = summarize_runs(
            runner.cities[city_id], PREMISES_PROTOCOL, name, runs, against, reference_runs
        )
        auc = float(np.mean([seed_metrics.auc.mean() for seed_metrics in metrics]))
        results.append(
            PremisesResult(**vars(summary), auc=auc, near_auc=_compute_mean_near_auc(metrics))
        )
    if output_directory:
        write_reports(results, Path(output_directory))
    return results


def _compute_mean_near_auc(metrics: Sequence[PremisesMetrics]) -> float | None:
    values = np.concatenate([seed_metrics.near_auc for seed_metrics in metrics])
    return None if np.isnan(values).all() else float(np.nanmean(values))


def _create_region_scorer(
    ranker: Ranker, split: PremisesSplit
) -> Callable[[RankingTarget], FloatArray]:
    return lambda target: ranker.score(np.array([target.brand]))[0][split.regions]


def _create_point_scorer(split: PremisesSplit) -> Callable[[RankingTarget], FloatArray]:
    model = PointModel(split.visible, find_commercial_rows(split.visible))
    xy = split.visible.geometry.to_km(split.lon_lat) * 1000
    surroundings = model.statistics.index.find_surroundings(xy)
    return lambda target: PointScorer(model, target).score_points(surroundings)
