"""A saved model: a JSON card, and its weights in a NumPy archive.

A checkpoint holds no city table. Its weights are keyed by feature name, brand id or region
outline, and are applied to the `City` that the caller provides.
"""

import hashlib
import io
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

# The validator behind pydantic, which imports in a fraction of the time that `pydantic` takes.
from pydantic_core import SchemaValidator, core_schema

from kg_core.city import City
from kg_core.errors import ModelError
from kg_models.base import Arrays, Ranker, Settings
from kg_models.baselines.stored import add_row_keys, drop_unknown_brands
from kg_models.boosted.ranker import Boosted
from kg_models.boosted.weights import PRETRAINED_ARRAYS, BoostedWeights
from kg_models.features.city_features import CityFeatures, compute_city_features
from kg_models.registry import DEFAULT_MODEL, SERVING_CLASSES, get_serving_class

CHECKPOINT_VERSION = 2
CARD_FILE = "model.json"
WEIGHTS_FILE = "arrays.npz"

_CARD_VALIDATOR = SchemaValidator(
    core_schema.typed_dict_schema(
        {
            "version": core_schema.typed_dict_field(core_schema.int_schema(strict=True)),
            "model": core_schema.typed_dict_field(core_schema.str_schema()),
            "seed": core_schema.typed_dict_field(core_schema.int_schema(ge=0, strict=True)),
            "settings": core_schema.typed_dict_field(core_schema.dict_schema()),
            "sha256": core_schema.typed_dict_field(
                core_schema.dict_schema(core_schema.str_schema(), core_schema.str_schema())
            ),
        }
    )
)


class Checkpoint:
    """Reads a checkpoint of version 1 or 2, and verifies each file against the card's checksum.

    `city_id` and `model_name` appear in the remedy of a `ModelError`.
    """

    def __init__(self, directory: Path, city_id: str, model_name: str | None = None) -> None:
        self._directory, self._city_id, self._model_name = directory, city_id, model_name
        try:
            document = json.loads((directory / CARD_FILE).read_bytes())
            if (version := document["version"]) not in (1, CHECKPOINT_VERSION):
                problem = f"has version {version}, and this sitekg reads 1 and {CHECKPOINT_VERSION}"
                raise self._build_error(CARD_FILE, problem)
            if version == 1:  # Its earliest cards have no settings.
                document.setdefault("settings", {})
            card = _CARD_VALIDATOR.validate_python(document)
        except (OSError, ValueError, KeyError, TypeError):
            raise self._build_error(CARD_FILE) from None
        self.version: int = card["version"]
        self.model_name: str = card["model"]
        self.seed: int = card["seed"]
        self.settings: Settings = card["settings"]
        self._checksums: dict[str, str] = card["sha256"]
        self._model_name = model_name or self.model_name

    @property
    def needs_refit(self) -> bool:
        """True if only the seed and settings are usable: version 1 did not name its features.

        Such a checkpoint ranks with the pretrained weights.
        """
        return self.model_name == DEFAULT_MODEL and (self.version == 1 or not self._checksums)

    def load_ranker(
        self, city: City, get_features: Callable[[City], CityFeatures] = compute_city_features
    ) -> Ranker:
        """Apply the weights to `city`. `get_features` is called only for a model that needs them."""
        arrays = self.read_arrays()
        try:
            if self.model_name == DEFAULT_MODEL:
                weights = BoostedWeights.from_checkpoint(arrays)
                return Boosted(city, get_features(city), weights)
            return get_serving_class(self.model_name).restore(city, arrays)
        except KeyError as error:
            raise self._build_error(WEIGHTS_FILE, f"has no array {error}") from None

    def read_arrays(self, city: City | None = None) -> Arrays:
        """Return the weights with version 2 keys, limited to the brands and measures of `city`."""
        if self.needs_refit:
            return PRETRAINED_ARRAYS
        if self.version == 1 and self.model_name in SERVING_CLASSES:
            return {}
        arrays: Arrays = dict(np.load(self._read_verified_file(WEIGHTS_FILE), allow_pickle=False))
        if self.version == 1:
            brands, regions = (
                pl.read_parquet(self._read_verified_file(file_name))
                for file_name in ("brands.parquet", "regions.parquet")
            )
            arrays = add_row_keys(arrays, brands, regions)
        try:
            is_default = self.model_name == DEFAULT_MODEL
            if city and is_default and (weights := BoostedWeights.from_checkpoint(arrays)):
                return weights.select_measures(set(city.measures["name"])).to_arrays()
            if city and self.model_name not in SERVING_CLASSES:
                return drop_unknown_brands(arrays, city.brands)
        except KeyError as error:
            raise self._build_error(WEIGHTS_FILE, f"has no array {error}") from None
        return arrays

    def _read_verified_file(self, file_name: str) -> io.BytesIO:
        try:
            data = (self._directory / file_name).read_bytes()
        except OSError:
            raise self._build_error(file_name) from None
        if _compute_checksum(data) != self._checksums.get(file_name):
            raise self._build_error(file_name)
        return io.BytesIO(data)

    def _build_error(self, file_name: str, problem: str = "is missing or damaged") -> ModelError:
        model_option = f" --model {self._model_name}" if self._model_name else ""
        return ModelError(
            f"{self._directory / file_name} {problem}. "
            f"Retrain it with `sitekg train --city {self._city_id}{model_option}`."
        )


def save_model(
    name: str, seed: int, settings: Settings, ranker: Ranker, city: City, directory: Path
) -> None:
    """Write `ranker`, which was fitted on `city`, into the existing empty `directory`."""
    arrays = ranker.arrays()
    if not all(np.isfinite(array).all() for array in arrays.values() if array.dtype.kind == "f"):
        raise ModelError(f"{name} diverged: its weights are not all finite, so it is not saved.")
    if name not in SERVING_CLASSES:
        arrays = add_row_keys(arrays, city.brands, city.regions)
    _write_checkpoint(directory, name, seed, settings, arrays)


def rewrite_checkpoint(source_directory: Path, target_directory: Path, city: City) -> None:
    """Copy a checkpoint as version 2, with only the brand ids and measure names that `city` has.

    `target_directory` must exist and be empty. Nothing is trained: a checkpoint that
    `needs_refit` becomes a card without weights. Raises `ModelError` if the source is damaged.
    """
    source = Checkpoint(source_directory, city.id)
    arrays = None if source.needs_refit else source.read_arrays(city)
    _write_checkpoint(target_directory, source.model_name, source.seed, source.settings, arrays)


def read_training_options(directory: Path) -> tuple[int, Settings]:
    """Return the saved seed and settings for retraining, or the defaults if the card is damaged."""
    try:
        checkpoint = Checkpoint(directory, city_id="")
    except ModelError:
        return 0, {}
    return checkpoint.seed, checkpoint.settings


def _write_checkpoint(
    directory: Path, name: str, seed: int, settings: Settings, arrays: Arrays | None
) -> None:
    checksums = {}
    if arrays is not None:
        np.savez(directory / WEIGHTS_FILE, allow_pickle=False, **arrays)
        checksums[WEIGHTS_FILE] = _compute_checksum((directory / WEIGHTS_FILE).read_bytes())
    card = {
        "version": CHECKPOINT_VERSION,
        "model": name,
        "seed": seed,
        "settings": dict(settings),
        "sha256": checksums,
    }
    (directory / CARD_FILE).write_text(json.dumps(card, indent=1))


def _compute_checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
