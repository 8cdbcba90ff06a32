"""One fit of one model and its metrics: the unit of a benchmark that a worker runs."""

import json
import time
from dataclasses import dataclass, field
from typing import Any

from kg_core.city import City
from kg_models.base import Ranker, Settings
from kg_models.evaluation.code_identity import compute_code_digest
from kg_models.evaluation.metrics import measure_splits
from kg_models.evaluation.run_cache import Run
from kg_models.evaluation.splits import Split, split_for_test
from kg_models.evaluation.tuning import tune_settings
from kg_models.registry import fit_ranker, get_default_settings, get_ranker_class


@dataclass(frozen=True)
class BenchmarkJob:
    """All `protocols` hold out the same sites. `custom_class` is None for a shipped model."""

    city_id: str
    build_digest: str
    protocols: tuple[str, ...]
    seed: int
    model_name: str
    custom_class: type[Ranker] | None


@dataclass
class BenchmarkRunner:
    cities: dict[str, City]
    tune: bool
    settings: Settings
    device: str
    _cached_splits: dict[object, list[Split]] = field(default_factory=dict)

    def build_cache_keys(self, job: BenchmarkJob, code_digest: str) -> list[str]:
        """Return one key per protocol, which holds every input of that run.

        A custom class has no keys, and so is never cached: no digest covers all that it may read.
        """
        if job.custom_class:
            return []
        inputs = [
            code_digest,
            job.city_id,
            job.build_digest,
            job.model_name,
            job.seed,
            dict(self.settings),
            self.tune,
            self.device,
        ]
        return [json.dumps([protocol, *inputs], sort_keys=True) for protocol in job.protocols]

    def run_job(self, job: BenchmarkJob) -> tuple[str, list[Run]]:
        """Return the code digest of this process, which may be a worker, and one run per protocol."""
        code_digest = compute_code_digest()
        settings = self._resolve_settings(job)
        splits = self._get_splits(job)
        training_city = splits[0].visible
        if not job.custom_class:
            get_ranker_class(job.model_name)  # Exclude the import from the timing.
        start_time = time.perf_counter()
        ranker = (
            job.custom_class.fit(training_city, job.seed, settings)
            if job.custom_class
            else fit_ranker(job.model_name, training_city, job.seed, settings, self.device)
        )
        metrics = measure_splits(ranker.score, splits)
        seconds = time.perf_counter() - start_time
        return code_digest, [
            Run(split.brands.tolist(), recall.tolist(), ndcg.tolist(), seconds, settings)
            for split, (recall, ndcg) in zip(splits, metrics, strict=True)
        ]

    def _resolve_settings(self, job: BenchmarkJob) -> dict[str, Any]:
        if job.custom_class:
            return dict(self.settings)
        city = self.cities[job.city_id]
        settings = get_default_settings(job.model_name, city)
        if self.tune:
            settings |= tune_settings(job.model_name, city, job.protocols[0], job.seed, self.device)
        return settings | dict(self.settings)

    def _get_splits(self, job: BenchmarkJob) -> list[Split]:
        """Only the latest splits are cached, since consecutive jobs share them."""
        key = job.city_id, job.protocols, job.seed
        if key not in self._cached_splits:
            city = self.cities[job.city_id]
            self._cached_splits = {
                key: [split_for_test(city, protocol, job.seed) for protocol in job.protocols]
            }
        return self._cached_splits[key]
