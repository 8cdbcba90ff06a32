"""Splitting a score into one factor for each reason topic."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kg_core.array_types import FloatArray, IntArray
from kg_models.base import Reason, RegionScores
from kg_models.boosted.mlp import Ensemble
from kg_models.explanation.reason_text import ReasonFormatter
from kg_models.features.target_features import VOLUME_FEATURES


@dataclass(frozen=True, eq=False)
class AttributedScores(RegionScores):
    """Scores with reasons. Nothing is attributed or worded until `get_reasons` asks for it."""

    ensemble: Ensemble
    create_formatter: Callable[[], ReasonFormatter]

    @cached_property
    def _formatter(self) -> ReasonFormatter:
        return self.create_formatter()

    def get_reasons(self, regions: IntArray, every: bool = False) -> list[list[Reason]]:
        target = self._formatter.target
        features = target.get_features(regions)
        slopes = compute_slopes(self.ensemble, features, target.reference)
        differences = features - target.reference
        # The part of a feature that a volume explains is credited to that volume. The sum is equal.
        indices = [target.extractor.name_indices[name] for name in VOLUME_FEATURES]
        slopes[:, indices] += slopes @ target.volume_slopes.T
        differences -= differences[:, indices] @ target.volume_slopes
        return self._formatter.build_reasons(regions, differences, slopes * differences, every)


def compute_slopes(ensemble: Ensemble, features: FloatArray, reference: FloatArray) -> FloatArray:
    """Return (rows, features) slopes. Times `features - reference`, they sum to the logit's change.

    This is DeepLIFT's rescale rule (Shrikumar et al., 2017): each unit propagates the slope
    between its value for the row and its value for the reference.
    """
    layer_1_weights, layer_2_weights = ensemble.layer_1_weights, ensemble.layer_2_weights
    inputs_1 = np.vstack([reference, features]) @ layer_1_weights + ensemble.layer_1_bias[:, None]
    inputs_2 = np.maximum(inputs_1, 0) @ layer_2_weights + ensemble.layer_2_bias[:, None]
    slopes_2 = ensemble.output_weights[:, None] * _compute_relu_slopes(inputs_2)
    slopes_1 = (slopes_2 @ layer_2_weights.mT) * _compute_relu_slopes(inputs_1)
    slopes = (slopes_1 @ layer_1_weights.mT).sum(axis=0) / max(1, len(layer_1_weights))
    return np.asarray(slopes + ensemble.linear_weights)


def _compute_relu_slopes(inputs: FloatArray) -> FloatArray:
    """Return the secant slope of ReLU from each member's first row to each of its other rows."""
    outputs = np.maximum(inputs, 0)
    input_change = inputs[:, 1:] - inputs[:, :1]
    derivative = (inputs[:, 1:] > 0).astype(input_change.dtype)
    output_change = outputs[:, 1:] - outputs[:, :1]
    return np.asarray(
        np.divide(output_change, input_change, out=derivative, where=input_change != 0)
    )
