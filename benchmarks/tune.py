"""The search behind `kg_models/settings.toml`. It prints the best settings, for pasting there.

    python -m benchmarks.tune STORE CITY[,CITY...] SECONDS MODEL... [--device D] [--workers N]

For each model and city, a trial changes a few settings of one of the best trials so far, starting
from the shipped values. The released test rows are removed before any split is sampled.
"""

import argparse
import json
import multiprocessing
import random
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

import sitekg
from kg_core.city import City
from kg_core.errors import ModelError
from kg_models.base import parse_settings
from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.loop import find_best_step_count
from kg_models.baselines.neural.model import NeuralConfig
from kg_models.baselines.neural.ranker import Neural, build_validation_metric
from kg_models.evaluation.metrics import measure
from kg_models.evaluation.splits import Split, split_for_stopping, split_for_test
from kg_models.registry import fit_ranker, get_default_settings, get_ranker_class

SEARCH_SPACE: dict[str, list[Any]] = {
    "l2": [
        1e-7,
        3e-7,
        1e-6,
        3e-6,
        1e-5,
        2e-5,
        3e-5,
        5e-5,
        1e-4,
        2e-4,
        3e-4,
        5e-4,
        1e-3,
        2e-3,
        3e-3,
    ],
    "learning_rate": [0.001, 0.003, 0.01, 0.02, 0.03, 0.1],
    "layer_factor": [0.003, 0.02, 0.1, 0.3, 1.0],
    "small_brands": [0.05, 0.2, 1.0],
    "support": [0.003, 0.01, 0.03, 0.1, 0.3],
    "smoothing": [0.0, 0.15, 0.3, 0.45, 0.6, 0.75],
    "steps": [100, 150, 200, 300, 400],
    "dropout": [0.0, 0.1, 0.3, 0.5, 0.7],
    "holdout": [0.0, 0.15, 0.3, 0.5, 0.7],
    "exponent": [0.0, 0.25, 0.5, 0.75, 1.0],
    "layers": [1, 2, 3, 4],
    "dimensions": [8, 16, 32, 64, 100, 128],
    "balance": [0.0, 0.5, 1.0],
    "loss": ["bce", "bpr", "softmax"],
}
_MESSAGE_PASSING = ("gc-mc", "ngcf", "graphrec", "kge:compgcn", "kge:rgcn")
MODEL_PREFIXES = {
    "support": ("kge:",),
    "smoothing": ("kge:",),
    "steps": ("kge:", "graphrec"),
    "exponent": ("fism", "nais"),
    "layers": ("lightgcn", "ngcf", "kge:compgcn", "kge:rgcn"),
    "dropout": (*_MESSAGE_PASSING, "dnn", "kge:tucker"),
    "layer_factor": ("gc-mc", "ngcf", "graphrec"),
    "holdout": _MESSAGE_PASSING,
    "loss": ("gc-mc", "ngcf", "graphrec", "kge:"),
}
# Between single splits, recall varies by more than it does between good settings.
SPLIT_COUNT = 3

_worker_splits: dict[str, list[Split]] = {}


@dataclass(frozen=True)
class Trial:
    """`objective` is validation recall plus nDCG, and is 0 if the training diverged."""

    model: str
    city: str
    settings: dict[str, Any]
    objective: float = 0.0
    steps: int = 0
    seconds: float = 0.0


def build_splits(city: City) -> list[Split]:
    training_city = split_for_test(city, "paper").visible
    seeds = range(SPLIT_COUNT)
    return [split for seed in seeds if (split := split_for_stopping(training_city, seed))]


def run_trial(trial: Trial, device: str) -> Trial:
    start_time = time.monotonic()
    ranker_class, results = get_ranker_class(trial.model), []
    for seed, split in enumerate(_worker_splits[trial.city]):
        try:
            if issubclass(ranker_class, Neural) and trial.settings.get("patience") != 0:
                config = parse_settings(NeuralConfig, trial.settings | {"device": device})
                data, metric = Interactions.from_city(split.visible), build_validation_metric(split)
                results.append(
                    find_best_step_count(ranker_class.model_class, data, config, seed, metric)
                )
            else:
                ranker = fit_ranker(trial.model, split.visible, seed, trial.settings, device)
                objective = float(np.sum(measure(ranker.score, split), axis=0).mean())
                results.append((trial.settings.get("steps", 0), objective))
        except ModelError:
            results.append((0, 0.0))
    steps, objective = np.mean(results, axis=0).tolist()
    seconds = round(time.monotonic() - start_time, 1)
    return replace(trial, objective=objective, steps=round(steps), seconds=seconds)


def propose_settings(model: str, city: str, trials: Sequence[Trial]) -> dict[str, Any]:
    """Return a neighbour of a best trial, or at times another city's best settings."""
    own_trials = [trial for trial in trials if (trial.model, trial.city) == (model, city)]
    best_by_city = {
        trial.city: trial
        for trial in sorted(trials, key=lambda trial: trial.objective)
        if trial.model == model
    }
    best_trials = sorted(own_trials, key=lambda trial: -trial.objective)[:2]
    names = [name for name in SEARCH_SPACE if model.startswith(MODEL_PREFIXES.get(name, ("",)))]
    settings = random.choice(list(best_by_city.values())).settings
    if random.random() < 0.7:
        settings = best_trials[0].settings
    while any(trial.settings == settings for trial in own_trials):
        settings = dict(random.choice([best_trials[0], *best_trials]).settings)
        for name in {*random.sample(names, 2), *random.sample(["l2"], random.randint(0, 1))}:
            values = SEARCH_SPACE[name]
            current = settings.get(name, getattr(NeuralConfig, name))
            index = values.index(current) if current in values else len(values) // 2
            index += random.choice([-3, -2, -1, 1, 2, 3] if name == "l2" else [-1, 1])
            settings[name] = values[min(max(index, 0), len(values) - 1)]
    return settings


def iter_trials(
    splits: dict[str, list[Split]],
    initial_trials: Sequence[Trial],
    seconds: float,
    device: str,
    worker_count: int,
) -> Iterator[Trial]:
    """Yield the results of `initial_trials`, then of new trials until `seconds` have passed."""
    deadline = time.monotonic() + seconds
    trials: list[Trial] = []
    context = multiprocessing.get_context("spawn")  # CUDA cannot be used after a fork.
    with ProcessPoolExecutor(worker_count, context, _initialize_worker, (splits,)) as pool:
        pending: set[Future[Trial]] = {
            pool.submit(run_trial, trial, device) for trial in initial_trials
        }
        while pending:
            completed, pending = wait(pending, return_when=FIRST_COMPLETED)
            for future in completed:
                trials.append(future.result())
                yield trials[-1]
            searches = sorted({(trial.model, trial.city) for trial in trials})
            while searches and len(pending) < worker_count and time.monotonic() < deadline:
                model, city = random.choice(searches)
                trial = Trial(model, city, propose_settings(model, city, trials))
                pending.add(pool.submit(run_trial, trial, device))


def _initialize_worker(splits: dict[str, list[Split]]) -> None:
    _worker_splits.update(splits)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("store")
    parser.add_argument("cities")
    parser.add_argument("seconds", type=float)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    snapshot = sitekg.Store(arguments.store).get_snapshot()
    cities = {name: snapshot.read_city(name) for name in arguments.cities.split(",")}
    initial_trials = [
        Trial(model, name, get_default_settings(model, cities[name]))
        for model, name in product(arguments.models, cities)
    ]
    splits = {name: build_splits(city) for name, city in cities.items()}
    trials = iter_trials(
        splits, initial_trials, arguments.seconds, arguments.device, arguments.workers
    )
    best_trials = {
        (trial.model, trial.city): trial
        for trial in sorted(trials, key=lambda trial: trial.objective)
    }
    for key in sorted(best_trials):
        print(json.dumps(vars(best_trials[key])))


if __name__ == "__main__":
    main()
