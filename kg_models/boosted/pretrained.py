"""The weights that ship with sitekg, and the choice of a file that has never seen a city."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Self

import numpy as np

from kg_core.array_types import FloatArray
from kg_core.city import City
from kg_models.base import Arrays, find_key_indices
from kg_models.boosted.mlp import Ensemble
from kg_models.boosted.weights import BoostedWeights

WEIGHTS_DIRECTORY = "pretrained_weights"
CARD_FILE = "card.json"


@dataclass(frozen=True, eq=False)
class PretrainedWeights:
    """`standardized` takes `(features - mean) * scale`, where both have shape (features,)."""

    standardized: BoostedWeights
    mean: FloatArray
    scale: FloatArray

    def select_features(self, feature_names: Sequence[str]) -> Self:
        """Return weights for exactly `feature_names`. A missing feature counts as its mean."""
        indices = find_key_indices(feature_names, self.standardized.feature_names)
        return type(self)(
            self.standardized.select_features(feature_names),
            np.where(indices >= 0, self.mean[indices], 0),
            np.where(indices >= 0, self.scale[indices], 1),
        )

    def fold_scaling(self, ensemble: Ensemble | None = None) -> BoostedWeights:
        """Return weights for raw features: these, or an `ensemble` with the same inputs."""
        ensemble = ensemble or self.standardized.ensemble
        return BoostedWeights(
            self.standardized.feature_names, ensemble.fold_scaling(self.mean, self.scale)
        )

    def to_arrays(self) -> Arrays:
        return {**self.standardized.to_arrays(), "mean": self.mean, "scale": self.scale}


def load_pretrained_weights(city: City) -> PretrainedWeights:
    """Return the weights of the largest pool that holds no location where `city` has a POI."""
    file_name = select_weights_file(city)
    if file_name is None:
        # A city that reaches into every pool starts from its regions' POI counts.
        ones = np.ones(1, np.float32)
        weights = BoostedWeights(["activity/pois"], Ensemble.from_linear_weights(ones))
        return PretrainedWeights(weights, ones * 0, ones)
    return _read_weights_file(file_name)


def select_weights_file(city: City) -> str | None:
    card = load_card()
    lon, lat = city.pois["lon"].to_numpy(), city.pois["lat"].to_numpy()
    covered = {
        name
        for name, location in card["locations"].items()
        for west, south, east, north in [location["bounds"]]
        if ((lon >= west) & (lon <= east) & (lat >= south) & (lat <= north)).any()
    }
    pools: dict[str, list[str]] = card["pools"]
    return next((name for name, pool in pools.items() if covered.isdisjoint(pool)), None)


@cache
def load_card() -> dict[str, Any]:
    """Return the model card. Its `pools` map each file to its locations, in order of preference."""
    return dict(json.loads(_read_bytes(CARD_FILE)))


@cache
def _read_weights_file(file_name: str) -> PretrainedWeights:
    arrays = dict(np.load(io.BytesIO(_read_bytes(file_name)), allow_pickle=False))
    return PretrainedWeights(BoostedWeights.from_arrays(arrays), arrays["mean"], arrays["scale"])


def _read_bytes(file_name: str) -> bytes:
    return files("kg_models.boosted").joinpath(WEIGHTS_DIRECTORY, file_name).read_bytes()
