"""Recall@20 and nDCG@20 for each brand."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kg_core.array_types import FloatArray, IntArray
from kg_core.errors import ModelError
from kg_models.evaluation.splits import Split
from kg_models.top_k import iter_batches, select_top_k

TOP_K = 20


class BrandMetrics(NamedTuple):
    """Arrays of shape `(len(split.brands),)`."""

    recall: FloatArray
    ndcg: FloatArray


def measure(score: Callable[[IntArray], FloatArray], split: Split) -> BrandMetrics:
    """Evaluate `score`, which maps brand indices to `(brands, regions)` scores, on `split`."""
    return measure_splits(score, [split])[0]


def measure_splits(
    score: Callable[[IntArray], FloatArray], splits: Sequence[Split]
) -> list[BrandMetrics]:
    """Evaluate `score` on splits that share one training city, scoring each brand once."""
    region_count = len(splits[0].ranked)
    batch_metrics: list[list[BrandMetrics]] = [[] for _ in splits]
    for brands in iter_batches(
        np.unique(np.concatenate([split.brands for split in splits])), region_count
    ):
        scores = np.asarray(score(brands))
        if scores.shape != (shape := (len(brands), region_count)):
            raise ModelError(
                f"`score` must return shape {shape}, (brands, regions), got {scores.shape}."
            )
        if not np.isfinite(scores).all():
            raise ModelError("`score` must return finite scores, got NaN or infinity.")
        for split, split_metrics in zip(splits, batch_metrics, strict=True):
            in_split = np.isin(brands, split.brands)
            split_metrics.append(_measure_batch(scores[in_split], brands[in_split], split))
    return [
        BrandMetrics(*map(np.concatenate, zip(*split_metrics, strict=True)))
        for split_metrics in batch_metrics
    ]


def measure_predictions(scores: sparse.csr_array, split: Split) -> BrandMetrics:
    """Evaluate positive (brands, regions) `scores`. A pair without one is never retrieved."""
    batch_metrics = []
    for brands in iter_batches(split.brands, len(split.ranked)):
        batch = scores[brands].toarray()
        batch_metrics.append(_measure_batch(np.where(batch > 0, batch, -np.inf), brands, split))
    return BrandMetrics(*map(np.concatenate, zip(*batch_metrics, strict=True)))


def _measure_batch(scores: FloatArray, brands: IntArray, split: Split) -> BrandMetrics:
    is_candidate = (
        split.ranked if split.known is None else split.ranked & (split.known[brands].toarray() == 0)
    )
    top_regions = select_top_k(np.where(is_candidate, scores, -np.inf), TOP_K)
    answers = split.answers[brands].toarray()
    hits = np.take_along_axis((answers > 0) & (scores > -np.inf), top_regions, axis=1)
    relevant_count = answers.sum(axis=1).astype(int)
    discounts = 1 / np.log2(np.arange(TOP_K) + 2)
    ideal_dcg = discounts.cumsum()[np.minimum(relevant_count, TOP_K) - 1]
    return BrandMetrics(
        hits.sum(axis=1) / relevant_count, hits @ discounts[: top_regions.shape[1]] / ideal_dcg
    )
