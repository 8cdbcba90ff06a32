"""Selecting the user's measures that predict held-out sites, and fitting their linear terms."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri, softmax

from kg_core.array_types import BoolArray, FloatArray
from kg_models.boosted.sampler import TrainingBatch
from kg_models.boosted.trainer import compute_list_losses
from kg_models.features.measure_features import compute_measure_features

FALSE_POSITIVE_RATE = 0.004
"""The chance that any of a city's measures passes the score test, if all are random numbers."""

_NEWTON_STEP_COUNT = 4
_L2_PENALTY = 10.0


def screen_measures(
    lists: TrainingBatch, logits: FloatArray, is_new_region: BoolArray, ranks: FloatArray
) -> list[int]:
    """Return the rows of `ranks` that pass a score test on the residuals, most significant first.

    `ranks` is (measures, regions). `logits` and `is_new_region` are (lists, slots). The logits
    must come from weights that were not trained on `lists`, or else they hide a measure's effect.

    Each measure has two two-sided tests: of a common slope, and of a slope for each brand. The
    second omits a brand's own regions, whose values are part of the brand's mean.
    """
    residuals = (lists.targets - softmax(logits + lists.offsets, axis=1)) * lists.weights[:, None]
    z_scores = np.zeros(len(ranks))
    for row, values in enumerate(ranks):
        means = lists.measure_means[:, [row]]
        deviations = values - values[lists.regions].mean()
        for terms in (residuals, residuals * (means - means.mean()) * is_new_region):
            # All lists share a region's one value, so regions are the independent observations.
            scores = np.bincount(lists.regions.ravel(), terms.ravel(), len(values)) * deviations
            z_scores[row] = max(z_scores[row], abs(scores.sum()) / (np.linalg.norm(scores) + 1e-12))
    threshold = -ndtri(FALSE_POSITIVE_RATE / (4 * len(ranks)))
    return [row for row in np.argsort(-z_scores).tolist() if z_scores[row] > threshold]


def fit_measure_weights(
    lists: TrainingBatch,
    logits: FloatArray,
    is_validation: BoolArray,
    ranks: FloatArray,
    names: Mapping[int, str],
) -> dict[str, float]:
    """Return the feature weights of each measure that lowers the loss of the validation pairs.

    `names` is keyed by row in `ranks`. Each measure is fitted to the residuals of those before it.
    """
    feature_weights: dict[str, float] = {}
    training_lists, validation_lists = map(lists.select_positives, (~is_validation, is_validation))
    for row, name in names.items():
        columns = compute_measure_features(
            name, ranks[row][lists.regions], lists.measure_means[:, [row]]
        )
        features = np.stack(list(columns.values()), axis=-1)
        terms = features @ _fit_weights(training_lists, logits, features)
        before, after = (
            compute_list_losses(values, validation_lists).sum()
            for values in (logits, logits + terms)
        )
        if after < before:
            weights = _fit_weights(lists, logits, features)
            logits = logits + features @ weights
            feature_weights.update(zip(columns, weights.tolist(), strict=True))
    return feature_weights


def _fit_weights(lists: TrainingBatch, logits: FloatArray, features: FloatArray) -> FloatArray:
    """Fit a conditional logit to (lists, slots, terms) `features`, by Newton's method."""
    weights = np.zeros(features.shape[-1], np.float32)
    for _ in range(_NEWTON_STEP_COUNT):
        probabilities = softmax(logits + lists.offsets + features @ weights, axis=1)
        centred = (features - probabilities[:, None] @ features).reshape(-1, len(weights))
        gradient = (lists.targets * lists.weights[:, None]).ravel() @ centred
        hessian = (centred.T * (probabilities * lists.weights[:, None]).ravel()) @ centred
        weights += np.linalg.solve(
            hessian + _L2_PENALTY * np.eye(len(weights)), gradient - _L2_PENALTY * weights
        )
    return weights
