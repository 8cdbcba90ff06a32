"""Rankers side by side on held-out sites."""

import hashlib
import json
import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from kg_core.errors import InputError
from kg_core.executor import run_jobs
from kg_core.io.downloads import get_cache_directory
from kg_core.progress import track_step
from kg_core.tabular import RecordList
from kg_models.base import Ranker, Settings
from kg_models.evaluation.code_identity import compute_code_digest
from kg_models.evaluation.reports import write_reports
from kg_models.evaluation.results import BenchmarkResult, summarize_runs
from kg_models.evaluation.run_cache import Run, RunCache
from kg_models.evaluation.runner import BenchmarkJob, BenchmarkRunner
from kg_models.evaluation.splits import PROTOCOLS, find_protocol, group_protocols_by_holdout
from kg_models.premises.protocol import PREMISES_PROTOCOL
from kg_models.registry import (
    BASELINES,
    DEFAULT_MODEL,
    EMBEDDINGS,
    FALLBACK_MODEL,
    RANKERS,
    find_model,
    get_ranker_class,
)
from kg_services.premises_benchmark import PremisesRunner, run_premises_benchmark
from kg_services.store import Store

RUN_CACHE_FILE = "runs.jsonl"

_GROUPS = {"all": RANKERS, "baselines": BASELINES, "embeddings": EMBEDDINGS}

log = logging.getLogger("sitekg")


def benchmark(
    store: Store,
    city: str | Sequence[str],
    protocol: str | Sequence[str] = PROTOCOLS[0],
    models: str | Sequence[str | type[Ranker]] = (),
    seeds: int = 1,
    *,
    tune: bool = False,
    against: str | None = None,
    settings: Settings | None = None,
    device: str = "cpu",
    out: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
) -> RecordList[BenchmarkResult]:
    """Fit each model without the test sites, and measure how many of them it retrieves.

    A model is a name, a group (all, baselines or embeddings) or a `Ranker` class of your own.
    `out` is a directory for the results and the run cache. A later call reuses a shipped model's
    run if its code, settings and data are unchanged; your own class is always refitted.
    With `scheduler`, each fit runs on a worker of that Dask cluster.
    The `protocol` premises ranks points instead of regions, and so cannot be given with another.
    """
    if seeds < 1:
        raise InputError(f"`seeds` must be at least 1, got {seeds}.")
    snapshot = store.get_snapshot()
    city_ids = list(dict.fromkeys(map(snapshot.find_city, _to_sequence(city))))
    names = _to_sequence(protocol)
    region_protocols = [name for name in names if name.lower() != PREMISES_PROTOCOL]
    if 0 < len(region_protocols) < len(names):
        raise InputError(f"`protocol` premises has its own metrics. Give it alone, got {names!r}.")
    protocols = list(
        dict.fromkeys(
            resolved_name
            for name in region_protocols
            for resolved_name in (PROTOCOLS if name == "all" else [find_protocol(name)])
        )
    )
    custom_classes = _resolve_models(
        [models] if isinstance(models, str) else models or (FALLBACK_MODEL, DEFAULT_MODEL)
    )
    if against is not None and against not in custom_classes:
        against = find_model(against)
        custom_classes = _resolve_models(
            [*(custom_class or name for name, custom_class in custom_classes.items()), against]
        )

    cities = {city_id: snapshot.read_city(city_id) for city_id in city_ids}
    if names and not region_protocols:
        premises_runner = PremisesRunner(cities, tune, settings or {}, device)
        return run_premises_benchmark(
            premises_runner, custom_classes, seeds, against, scheduler, out
        )
    arguments = json.dumps([str(store.path), city_ids, protocols, list(custom_classes), seeds])
    temporary_name = f"benchmark-{hashlib.sha256(arguments.encode()).hexdigest()[:16]}.jsonl"
    cache = RunCache(Path(out, RUN_CACHE_FILE) if out else get_cache_directory() / temporary_name)
    runner = BenchmarkRunner(cities, tune, settings or {}, device)
    jobs = [
        BenchmarkJob(
            city_id, snapshot.get_build(city_id).digest, tuple(group), seed, name, custom_class
        )
        for city_id in city_ids
        for seed in range(seeds)
        for group in group_protocols_by_holdout(protocols)
        for name, custom_class in custom_classes.items()
    ]
    runs_by_job = _collect_runs(runner, jobs, cache, scheduler)
    runs = defaultdict(list)
    for job in jobs:
        for protocol_name, run in zip(job.protocols, runs_by_job[job], strict=True):
            runs[job.city_id, protocol_name, job.model_name].append(run)
    results = RecordList(
        BenchmarkResult,
        (
            summarize_runs(
                cities[city_id],
                protocol_name,
                name,
                runs[city_id, protocol_name, name],
                against,
                runs[city_id, protocol_name, against or ""],
            )
            for city_id, protocol_name, name in product(city_ids, protocols, custom_classes)
        ),
    )
    if out:
        write_reports(results, Path(out))
    else:
        cache.path.unlink(missing_ok=True)
    return results


def _collect_runs(
    runner: BenchmarkRunner, jobs: list[BenchmarkJob], cache: RunCache, scheduler: str | None
) -> dict[BenchmarkJob, list[Run]]:
    """Return each job's runs. Cache misses are computed, and cached as they complete."""
    code_digest = compute_code_digest()
    runs_by_job = {}
    for job in jobs:
        keys = runner.build_cache_keys(job, code_digest)
        cached_runs = [run for key in keys if (run := cache.get(key))]
        if len(cached_runs) == len(job.protocols):
            runs_by_job[job] = cached_runs
    pending_jobs = [job for job in jobs if job not in runs_by_job]
    with track_step("Benchmark", len(pending_jobs)) as advance:
        for job, (worker_digest, runs) in run_jobs(runner.run_job, pending_jobs, scheduler):
            runs_by_job[job] = runs
            for key, run in zip(runner.build_cache_keys(job, worker_digest), runs, strict=False):
                cache.add_run(key, run)
            log_values = job.city_id, job.protocols[0], job.seed, job.model_name, runs[0].seconds
            log.info("%s, %s, seed %d: %s took %.1f s", *log_values)
            advance(1)
    return runs_by_job


def _to_sequence(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _resolve_models(models: Sequence[str | type[Ranker]]) -> dict[str, type[Ranker] | None]:
    """Map each model's name to its custom class, or to None for a shipped model."""
    custom_classes: dict[str, type[Ranker] | None] = {}
    for model in models:
        if isinstance(model, str):
            custom_class, names = None, list(_GROUPS.get(model.lower()) or [find_model(model)])
            for name in names:
                get_ranker_class(name)  # Report a missing extra before any model is fitted.
        else:
            custom_class, names = model, [model.__name__]
        for name in names:
            if custom_classes.setdefault(name, custom_class) is not custom_class:
                raise InputError(
                    f"`models` has two different rankers named {name!r}. "
                    "Rename your class, since results are identified by its name."
                )
    return custom_classes
