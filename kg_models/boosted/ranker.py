"""The default ranker: networks that were pretrained on other cities, and may be tuned on this one."""

from functools import cache, cached_property
from typing import Self

import numpy as np
from threadpoolctl import ThreadpoolController

from kg_core.array_types import FloatArray, IntArray
from kg_core.city import City
from kg_core.errors import InputError
from kg_models.base import Arrays, Ranker, RankingTarget, RegionScores, Settings, parse_settings
from kg_models.boosted.attribution import AttributedScores
from kg_models.boosted.config import BoostedConfig
from kg_models.boosted.mlp import RegionScorer
from kg_models.boosted.pretrained import load_pretrained_weights
from kg_models.boosted.tuning import TuningResult, tune_weights
from kg_models.boosted.weights import PRETRAINED_ARRAYS, BoostedWeights
from kg_models.explanation.reason_text import ReasonFormatter, ReasonIndex
from kg_models.features.city_features import CityFeatures, compute_city_features
from kg_models.features.extractor import FeatureExtractor
from kg_models.features.target_features import TargetFeatures
from kg_models.top_k import iter_batches

_PAIRS_PER_BATCH = 50_000


class Boosted(Ranker):
    """Without `weights`, it has the pretrained weights that leave out the city's location."""

    score_meaning = (
        "The region's share of the brand's fit with the city, learned from where chains already "
        "are. A brand's scores add up to 1. It is not the chance of an opening or of success."
    )

    tuning: TuningResult | None = None
    """The outcome of `fit`."""

    def __init__(
        self, city: City, city_features: CityFeatures, weights: BoostedWeights | None = None
    ) -> None:
        self._city, self.city_features, self.weights = city, city_features, weights
        weights = weights or load_pretrained_weights(city).fold_scaling()
        self._extractor = extractor = FeatureExtractor(
            city_features.static, city_features.aggregates, weights.list_measure_names()
        )
        self.feature_names = extractor.names
        self.measure_names = list(extractor.measure_ranks)
        """The city's measures that the scores use."""
        self._ensemble = weights.select_features(self.feature_names).ensemble
        self._scorer = RegionScorer(
            self._ensemble, len(extractor.pair_names), city_features.aggregates.region_table
        )

    @classmethod
    def fit(cls, city: City, seed: int = 0, settings: Settings | None = None) -> Self:
        config = parse_settings(BoostedConfig, settings)
        with _get_thread_controller().limit(limits=1):
            city_features = compute_city_features(city)
            tuning = tune_weights(city, city_features, config, seed)
            ranker = cls(city, city_features, tuning.weights)
        ranker.tuning = tuning
        if tuning.tuned_loss is None:
            ranker.caveat = (
                "This city has too few chains to tune on, so nothing was learned from it."
            )
        return ranker

    def score(self, brands: IntArray) -> FloatArray:
        scores: list[FloatArray] = []
        with _get_thread_controller().limit(limits=1):
            for batch in iter_batches(brands, self._city.regions.height, _PAIRS_PER_BATCH):
                pair_tables = self._extractor.create_batch(batch).compute_table().swapaxes(0, 1)
                scores += map(self._compute_scores, pair_tables, self._extractor.brand_table[batch])
        return np.reshape(scores, (len(brands), self._city.regions.height))

    def score_target(self, target: RankingTarget) -> RegionScores:
        with _get_thread_controller().limit(limits=1):
            features = TargetFeatures(self._extractor, target)
            scores = self._compute_scores(features.pair_table, features.brand_features)
        return AttributedScores(
            scores, self._ensemble, lambda: ReasonFormatter(self._reason_index, features)
        )

    def transfer_to(self, city: City) -> Self:
        return type(self)(city, compute_city_features(city), self.weights)

    def arrays(self) -> Arrays:
        return self.weights.to_arrays() if self.weights else PRETRAINED_ARRAYS

    @classmethod
    def restore(cls, city: City, arrays: Arrays) -> Self:
        weights = BoostedWeights.from_checkpoint(arrays)
        return cls(city, compute_city_features(city), weights)

    def _compute_scores(self, pair_table: FloatArray, brand_features: FloatArray) -> FloatArray:
        logits = self._scorer.compute_logits(pair_table, brand_features).astype(np.float64)
        scores = np.exp(logits - logits.max())
        return np.asarray(scores / scores.sum())

    @cached_property
    def _reason_index(self) -> ReasonIndex:
        return ReasonIndex(self._city, self._extractor)


class Pretrained(Boosted):
    """`Boosted` without tuning."""

    @classmethod
    def fit(cls, city: City, seed: int = 0, settings: Settings | None = None) -> Self:
        if settings:
            raise InputError(f"There is no setting {next(iter(settings))!r}: pretrained has none.")
        return cls(city, compute_city_features(city))


@cache
def _get_thread_controller() -> ThreadpoolController:
    """The matrices are small, and BLAS threads that wait for each other stall on a busy machine."""
    return ThreadpoolController().select(user_api="blas")
