"""A torch model as a ranker: early stopping on a validation split, then a refit on all sites."""

from collections.abc import Callable
from typing import ClassVar, Self

import numpy as np
import torch

from kg_core.array_types import FloatArray, IntArray
from kg_core.city import City
from kg_core.errors import InputError
from kg_models.base import Arrays, Ranker, Settings, parse_settings
from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.loop import build_scorer, find_best_step_count, train_model
from kg_models.baselines.neural.model import FactorModel, Model, NeuralConfig
from kg_models.baselines.stored import all_scores
from kg_models.evaluation.metrics import measure
from kg_models.evaluation.splits import Split, split_for_stopping

_STEPS_WITHOUT_VALIDATION = 100


class Neural(Ranker):
    model_class: ClassVar[type[Model]]
    has_vectors: ClassVar[bool]
    uses_device = True

    def __init__(self, model: Model) -> None:
        self.model = model
        self._score = build_scorer(model)

    @classmethod
    def of(cls, model_class: type[Model]) -> "type[Neural]":
        attributes = {"model_class": model_class, "has_vectors": model_class.has_vectors}
        return type(model_class.__name__, (cls,), attributes)

    @classmethod
    def fit(cls, city: City, seed: int = 0, settings: Settings | None = None) -> Self:
        config = parse_settings(NeuralConfig, settings)
        check_device(config.device)
        steps = config.steps
        with torch.random.fork_rng(devices=[]):
            if config.patience and (split := split_for_stopping(city, seed)):
                steps, _ = find_best_step_count(
                    cls.model_class,
                    Interactions.from_city(split.visible),
                    config,
                    seed,
                    build_validation_metric(split),
                )
            elif config.patience:
                steps = min(steps, _STEPS_WITHOUT_VALIDATION)
            return cls(
                train_model(cls.model_class, Interactions.from_city(city), config, seed, steps)
            )

    def score(self, brands: IntArray) -> FloatArray:
        return self._score(brands)

    def arrays(self) -> Arrays:
        if isinstance(self.model, FactorModel):
            brands, regions = (factors.detach().cpu().numpy() for factors in self.model.encode())
            return {"brands": brands, "regions": regions}
        scores = all_scores(self, self.model.data.brand_count, self.model.data.region_count)
        return {**scores, **self.model.get_vectors()}


def build_validation_metric(split: Split) -> Callable[[Model], float]:
    """Recall plus nDCG: on a few hundred sites, either alone is too noisy for early stopping."""
    return lambda model: float(np.sum(measure(build_scorer(model), split), axis=0).mean())


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(
            f"torch cannot use the device {device!r} here. Use cpu, or install a build of torch for it."
        ) from None
