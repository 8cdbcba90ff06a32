"""Tuning the pretrained weights on one city, and validating the result on held-out sites."""

from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np

from kg_core.array_types import BoolArray, FloatArray
from kg_core.city import City
from kg_core.errors import InputError
from kg_core.progress import track_step
from kg_models.boosted.config import BoostedConfig
from kg_models.boosted.measure_selection import fit_measure_weights, screen_measures
from kg_models.boosted.mlp import Ensemble, Member
from kg_models.boosted.pretrained import PretrainedWeights, load_pretrained_weights
from kg_models.boosted.sampler import MIN_SITE_COUNT, TrainingBatch, sample_training_lists
from kg_models.boosted.trainer import (
    compute_list_logits,
    compute_list_losses,
    initialize_member,
    standardize_lists,
    train_member,
    train_members,
)
from kg_models.boosted.weights import BoostedWeights
from kg_models.features.city_features import CityFeatures, add_concept_rows
from kg_models.features.extractor import FeatureExtractor
from kg_models.features.feature_schema import format_measure_topic, list_setting_names

_VALIDATION_FOLD_COUNT = 5


@dataclass(frozen=True)
class TuningResult:
    """`weights` is None where the pretrained weights are to be used as they are.

    The losses are the mean cross-entropy of one network on the validation sites, before and
    after tuning. They are None for a city with too few chains.
    """

    weights: BoostedWeights | None
    is_tuned: bool = False
    pretrained_loss: float | None = None
    tuned_loss: float | None = None


def tune_weights(
    city: City, city_features: CityFeatures, config: BoostedConfig, seed: int
) -> TuningResult:
    static, random = city_features.static, np.random.default_rng(seed)
    names = FeatureExtractor(static, city_features.aggregates, measure_names=()).names
    start = _get_initial_weights(city, names, config)
    rule = _build_rule(city_features, config)
    is_customized = bool(config.rule or config.without)
    sizes = city.market.brand_sizes
    chain_sizes = sizes[sizes >= MIN_SITE_COUNT]
    if chain_sizes.sum() < config.least_chain_sites or len(chain_sizes) < 2:
        return TuningResult(
            start.fold_scaling().add_linear_weights(rule) if is_customized else None
        )

    market = add_concept_rows(city.market, static)
    lists = sample_training_lists(static, market, config.folds, config.rounds, random)
    is_new_region = lists.features[..., names.index("own/any")] == 0
    if rule:
        rule_weights = np.array([rule.get(name, 0) for name in names], np.float32)
        rule_logits = lists.features @ rule_weights[: lists.features.shape[2]]
        lists = replace(lists, offsets=lists.offsets + rule_logits)
    standardize_lists(lists, start.mean, start.scale)
    is_validation = _select_validation_pairs(lists, random)
    ensemble, result = _tune_networks(
        start.standardized.ensemble, lists, is_validation, config, random
    )

    measure_weights = {}
    if len(ranks := static.measure_ranks):
        start_logits = _compute_ensemble_logits(start.standardized.ensemble, lists)
        measure_names = {
            row: str(static.measure_names[row])
            for row in screen_measures(lists, start_logits, is_new_region, ranks)
            if not f"{format_measure_topic(row)}/rank".startswith(config.without)
        }
        logits = _compute_ensemble_logits(ensemble, lists)
        measure_weights = fit_measure_weights(lists, logits, is_validation, ranks, measure_names)
    if not (result.is_tuned or measure_weights or is_customized):
        return result
    weights = start.fold_scaling(ensemble).add_linear_weights(rule)
    return replace(result, weights=weights.add_linear_weights(measure_weights))


def _get_initial_weights(city: City, names: list[str], config: BoostedConfig) -> PretrainedWeights:
    """Return the pretrained weights without the excluded features, or zeros under a `rule`."""
    pretrained = load_pretrained_weights(city).select_features(names)
    is_used = [not name.startswith(config.without) for name in list_setting_names(names)]
    pretrained = replace(pretrained, scale=pretrained.scale * is_used)
    if not config.rule:
        return pretrained
    zeros = Ensemble.from_linear_weights(np.zeros(len(names), np.float32))
    return replace(pretrained, standardized=BoostedWeights(names, zeros))


def _build_rule(city_features: CityFeatures, config: BoostedConfig) -> dict[str, float]:
    """Return the weights of `config.rule` by feature name."""
    if not config.rule:
        return {}
    names = FeatureExtractor(city_features.static, city_features.aggregates).names
    feature_names = dict(zip(list_setting_names(names), names, strict=True))
    if unknown_names := [name for name in config.rule if name not in feature_names]:
        raise InputError(
            f"The setting rule names {unknown_names[0]!r}, which is not a feature of this city."
        )
    return {
        feature_names[name]: weight
        for name, weight in config.rule.items()
        if not name.startswith(config.without)
    }


def _select_validation_pairs(lists: TrainingBatch, random: np.random.Generator) -> BoolArray:
    """Return a (lists, slots) mask of a fifth of the (brand, region) pairs, alike in every list."""
    brand_keys, region_keys = (
        random.integers(_VALIDATION_FOLD_COUNT, size=rows.max() + 1)[rows]
        for rows in (lists.brands[:, None], lists.regions)
    )
    return np.asarray(brand_keys == region_keys)


def _tune_networks(
    start: Ensemble,
    lists: TrainingBatch,
    is_validation: BoolArray,
    config: BoostedConfig,
    random: np.random.Generator,
) -> tuple[Ensemble, TuningResult]:
    """Tune one network without the validation pairs. If that lowers their loss, tune all on all."""
    if len(set(is_validation[lists.targets > 0].tolist())) < 2:
        return start, TuningResult(None)
    members: list[Member] = list(islice(cycle(start.iter_members()), config.members))
    # One network is compared with one, since a mean of several has a lower loss in any case.
    baseline = Ensemble.from_members(members[:1]) if members else start
    if start.layer_2_weights.shape[1:] != config.hidden:
        feature_count = len(start.linear_weights)
        members = [
            initialize_member(feature_count, config.hidden, random) for _ in range(config.members)
        ]
    with track_step("Tuning", config.members + 1) as advance:
        training_lists = lists.select_positives(~is_validation)
        indices = np.flatnonzero(training_lists.weights)
        trial = train_member(members[0], training_lists, config, random, indices)
        advance(1)
        validation_lists = lists.select_positives(is_validation)
        validation_lists = validation_lists.select_lists(validation_lists.weights > 0)
        pretrained_loss, tuned_loss = (
            float(
                compute_list_losses(
                    _compute_ensemble_logits(ensemble, validation_lists), validation_lists
                ).sum()
                / validation_lists.weights.sum()
            )
            for ensemble in (baseline, Ensemble.from_members([trial]))
        )
        result = TuningResult(None, tuned_loss < pretrained_loss, pretrained_loss, tuned_loss)
        if not result.is_tuned:
            return start, result
        tuned_members = []
        for member in train_members(members, lists, config, random):
            tuned_members.append(member)
            advance(1)
    return Ensemble.from_members(tuned_members), result


def _compute_ensemble_logits(ensemble: Ensemble, lists: TrainingBatch) -> FloatArray:
    logits = [compute_list_logits(member, lists) for member in ensemble.iter_members()]
    if not logits:
        return np.asarray(lists.features @ ensemble.linear_weights[: lists.features.shape[2]])
    return np.asarray(np.mean(logits, axis=0))
