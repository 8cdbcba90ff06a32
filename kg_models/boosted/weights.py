"""The default ranker's weights, keyed by feature name so that they apply to any build of a city."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kg_models.base import Arrays, find_key_indices
from kg_models.boosted.mlp import Ensemble
from kg_models.features.feature_schema import parse_measure_name

PRETRAINED_ARRAYS: Arrays = {"is_pretrained": np.array(True)}
"""What a checkpoint holds in place of weights, where the pretrained ones are to be used."""


@dataclass(frozen=True, eq=False)
class BoostedWeights:
    """`feature_names` has one entry for each input of `ensemble`."""

    feature_names: Sequence[str]
    ensemble: Ensemble

    def select_features(self, feature_names: Sequence[str]) -> Self:
        """Return weights for exactly `feature_names`. A name that was not trained gets zeros."""
        indices = find_key_indices(feature_names, self.feature_names)
        return type(self)(feature_names, self.ensemble.select_inputs(indices))

    def select_measures(self, measure_names: Collection[str]) -> Self:
        """Drop the features of every measure that is not in `measure_names`."""
        allowed = {None, *measure_names}
        return self.select_features(
            [name for name in self.feature_names if parse_measure_name(name) in allowed]
        )

    def add_linear_weights(self, additions: Mapping[str, float]) -> Self:
        """Return weights with `additions`, by feature name, added to the linear term."""
        names = list(dict.fromkeys([*self.feature_names, *additions]))
        ensemble = self.select_features(names).ensemble
        terms = np.array([additions.get(name, 0) for name in names], np.float32)
        return type(self)(names, replace(ensemble, linear_weights=ensemble.linear_weights + terms))

    def list_measure_names(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(parse_measure_name, self.feature_names))))

    def to_arrays(self) -> Arrays:
        return {
            "feature_names": np.array(self.feature_names, np.str_),
            "linear_weights": self.ensemble.linear_weights,
            "layer_1_weights": self.ensemble.layer_1_weights,
            "layer_1_bias": self.ensemble.layer_1_bias,
            "layer_2_weights": self.ensemble.layer_2_weights,
            "layer_2_bias": self.ensemble.layer_2_bias,
            "output_weights": self.ensemble.output_weights,
        }

    @classmethod
    def from_checkpoint(cls, arrays: Arrays) -> Self | None:
        """Like `from_arrays`, but return None for `PRETRAINED_ARRAYS`."""
        return None if arrays.keys() == PRETRAINED_ARRAYS.keys() else cls.from_arrays(arrays)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Raises `KeyError` if an array is missing."""
        ensemble = Ensemble(
            arrays["linear_weights"],
            arrays["layer_1_weights"],
            arrays["layer_1_bias"],
            arrays["layer_2_weights"],
            arrays["layer_2_bias"],
            arrays["output_weights"],
        )
        return cls(arrays["feature_names"].tolist(), ensemble)
