"""The point model's network, and the choice of a weights file that has never seen a city."""

import io
import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Self

import numpy as np

from kg_core.array_types import FloatArray
from kg_core.city import City
from kg_core.errors import ModelError
from kg_models.base import Arrays
from kg_models.features.point_features import FEATURE_NAMES

WEIGHTS_DIRECTORY = "pretrained_weights"
CARD_FILE = "card.json"
MAX_STANDARD_SCORE = 6
"""Standardised features are clipped to this, so that an unusual city cannot dominate a score."""

_INTEGRATION_STEPS = 8


@dataclass(frozen=True, eq=False)
class PointNetwork:
    """A perceptron with two hidden ReLU layers, over standardised `FEATURE_NAMES`."""

    mean: FloatArray
    scale: FloatArray
    layer_1_weights: FloatArray
    layer_1_bias: FloatArray
    layer_2_weights: FloatArray
    layer_2_bias: FloatArray
    output_weights: FloatArray

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(**{name: array.astype(np.float32) for name, array in arrays.items()})

    def compute_logits(self, table: FloatArray) -> FloatArray:
        """Map (points, features) to (points,) logits, up to a constant for each target."""
        return self._compute_hidden(self._standardize_features(table))[1] @ self.output_weights

    def compute_attributions(self, table: FloatArray, baseline: FloatArray) -> FloatArray:
        """Return each feature's share of `logit - logit(baseline)`, by integrated gradients."""
        start = self._standardize_features(baseline)
        differences = self._standardize_features(table) - start
        gradients = np.zeros((len(table), len(self.layer_1_bias)), np.float32)
        for step in range(_INTEGRATION_STEPS):
            first, second = self._compute_hidden(
                start + differences * ((step + 0.5) / _INTEGRATION_STEPS)
            )
            gradients += ((second > 0) * self.output_weights) @ self.layer_2_weights.T * (first > 0)
        return differences * (gradients @ self.layer_1_weights.T) / _INTEGRATION_STEPS

    def _standardize_features(self, table: FloatArray) -> FloatArray:
        return np.clip((table - self.mean) * self.scale, -MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)

    def _compute_hidden(self, inputs: FloatArray) -> tuple[FloatArray, FloatArray]:
        first = np.maximum(inputs @ self.layer_1_weights + self.layer_1_bias, 0)
        return first, np.maximum(first @ self.layer_2_weights + self.layer_2_bias, 0)


def load_network(city: City) -> PointNetwork:
    return _read_network(select_weights_file(city))


def select_weights_file(city: City) -> str:
    """Return the file whose pool holds the fewest of the city's POIs, by location.

    That is none of them, unless the city reaches into several pooled locations.
    """
    card = load_card()
    lon, lat = city.pois["lon"].to_numpy(), city.pois["lat"].to_numpy()
    poi_counts = {
        name: ((lon >= west) & (lon <= east) & (lat >= south) & (lat <= north)).sum()
        for name, location in card["locations"].items()
        for west, south, east, north in [location["bounds"]]
    }
    pools: dict[str, list[str]] = card["pools"]
    return min(pools, key=lambda file_name: sum(poi_counts[name] for name in pools[file_name]))


@cache
def load_card() -> dict[str, Any]:
    """Return the model card. Its `pools` map each file to its locations, largest pool first."""
    return dict(json.loads(_read_bytes(CARD_FILE)))


@cache
def _read_network(file_name: str) -> PointNetwork:
    if tuple(load_card()["features"]) != FEATURE_NAMES:
        raise ModelError(
            "The point model's weights are for other features than `FEATURE_NAMES`. "
            "Run benchmarks/pretrain_premises.py."
        )
    return PointNetwork.from_arrays(np.load(io.BytesIO(_read_bytes(file_name)), allow_pickle=False))


def _read_bytes(file_name: str) -> bytes:
    return files("kg_models.premises").joinpath(WEIGHTS_DIRECTORY, file_name).read_bytes()
