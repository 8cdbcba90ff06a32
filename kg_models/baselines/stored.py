"""A trained baseline as NumPy arrays, which is how it is served without torch."""

import hashlib
from collections import Counter
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kg_core.array_types import FloatArray, IntArray
from kg_core.city import City
from kg_core.errors import ModelError
from kg_models.base import Arrays, Ranker, Settings, find_key_indices
from kg_models.top_k import iter_batches

MAX_SCORE_COUNT = 250_000_000


class StoredRanker(Ranker):
    """Either `scores`, or the factors `brands` and `regions`, whose product is the scores.

    `brand_ids` and `region_keys` label their rows, which are mapped to the rows of the city.
    """

    def __init__(self, city: City, arrays: Arrays) -> None:
        self._arrays = arrays
        self._brand_table = arrays["scores" if "scores" in arrays else "brands"]
        self._region_factors = None if "scores" in arrays else arrays["regions"]
        self._brand_names = city.brands["name"]
        self._brand_rows = find_key_indices(city.brands["id"], arrays["brand_ids"].tolist())
        self._region_columns = find_key_indices(
            _compute_region_keys(city.regions).tolist(), arrays["region_keys"].tolist()
        )

    @classmethod
    def fit(cls, city: City, seed: int = 0, settings: Settings | None = None) -> Self:
        raise NotImplementedError("A StoredRanker is restored from a baseline's arrays.")

    def has_brand(self, brand: int) -> bool:
        return bool(self._brand_rows[brand] >= 0)

    def score(self, brands: IntArray) -> FloatArray:
        """A region that the model was not trained on scores below all the others."""
        rows = self._brand_rows[brands]
        if (rows < 0).any():
            brand_name = self._brand_names[int(brands[rows.argmin()])]
            raise ModelError(
                f"The brand {brand_name!r} is newer than this model. Retrain it with `sitekg train`."
            )
        scores = self._brand_table[rows]
        if self._region_factors is not None:
            scores = scores @ self._region_factors.T
        minimum = scores.min(axis=1, keepdims=True)
        unknown_score = minimum - np.abs(minimum).clip(1)
        return np.where(self._region_columns >= 0, scores[:, self._region_columns], unknown_score)

    def transfer_to(self, city: City) -> Self:
        return type(self)(city, self._arrays)

    @classmethod
    def restore(cls, city: City, arrays: Arrays) -> Self:
        return cls(city, arrays)


def all_scores(ranker: Ranker, brand_count: int, region_count: int) -> Arrays:
    """Return the arrays of a model that has no factors: a (brand_count, region_count) table."""
    if brand_count * region_count > MAX_SCORE_COUNT:
        raise ModelError(
            f"This model is saved as a table of scores, and {brand_count:,} brands by "
            f"{region_count:,} regions exceed the limit of {MAX_SCORE_COUNT:,} cells. "
            "Use boosted, or a model with factors such as lightgcn."
        )
    scores = np.empty((brand_count, region_count), np.float32)
    for batch in iter_batches(np.arange(brand_count), region_count):
        scores[batch] = ranker.score(batch)
    return {"scores": scores}


def add_row_keys(arrays: Arrays, brands: pl.DataFrame, regions: pl.DataFrame) -> Arrays:
    """Label a baseline's rows from the `brands` and `regions` tables that it was trained on."""
    return {
        **arrays,
        "brand_ids": np.array(brands["id"].to_list(), np.str_),
        "region_keys": _compute_region_keys(regions),
    }


def drop_unknown_brands(arrays: Arrays, brands: pl.DataFrame) -> Arrays:
    """Remove the id and the weights of each brand that is not in the table `brands`."""
    is_known = find_key_indices(arrays["brand_ids"].tolist(), brands["id"]) >= 0
    brand_keys = arrays.keys() & {"scores", "brands", "brand_vectors"}
    return {
        **arrays,
        "brand_ids": np.array(arrays["brand_ids"][is_known].tolist(), np.str_),
        **{key: arrays[key][is_known] for key in brand_keys},
    }


def get_entity_vectors(arrays: Arrays) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """Return the (brands, d) and (regions, d) embeddings or factors, if the model has any."""
    for brand_key, region_key in (("brand_vectors", "region_vectors"), ("brands", "regions")):
        if brand_key in arrays:
            return arrays[brand_key], arrays[region_key]
    return None


def _compute_region_keys(regions: pl.DataFrame) -> NDArray[Any]:
    """Return a digest of each outline. Regions with equal outlines are numbered in row order."""
    occurrences: Counter[str] = Counter()
    keys = []
    for outline in regions["outline"]:
        occurrences[outline] += 1
        keys.append(hashlib.sha256(f"{occurrences[outline]} {outline}".encode()).hexdigest()[:32])
    return np.array(keys, np.bytes_)
