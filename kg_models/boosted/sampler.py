"""Training data: hold out sites, and list each brand's held-out regions with sampled negatives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kg_core.array_types import BoolArray, FloatArray, IntArray
from kg_core.market import Market
from kg_core.progress import track_step
from kg_core.thread_pool import map_in_threads
from kg_models.features.aggregates import compute_aggregates
from kg_models.features.extractor import FeatureExtractor
from kg_models.features.measure_features import compute_measure_means
from kg_models.features.static_features import StaticFeatures, compute_step_probabilities
from kg_models.top_k import iter_batches

MIN_SITE_COUNT = 3
"""A brand with fewer sites contributes to features, but has no training lists."""

POSITIVE_SLOTS = 4
SAMPLED_SLOTS = 60
MAX_LIST_COUNT = 40_000

_COLD_START_SHARE = 0.06
_COLD_START_SIZES = range(4, 150)
_LOCAL_SHARE = 0.3
_MASKED_LOGIT = -30.0
_CELLS_PER_BATCH = 200_000


@dataclass(frozen=True)
class TrainingBatch:
    """Each list is one brand's candidate regions, with the positives in its first slots.

    Adding `offsets` to the scores makes the softmax over a list estimate the one over the city.
    """

    features: FloatArray
    """(lists, slots, pair and region features)"""
    brand_features: FloatArray
    """(lists, brand features)"""
    offsets: FloatArray
    targets: FloatArray
    regions: IntArray
    """(lists, slots)"""
    weights: FloatArray
    brands: IntArray
    """(lists,)"""
    measure_means: FloatArray
    """(lists, measures) the mean rank of each measure at the brand's visible sites."""

    def select_lists(self, indices: IntArray | BoolArray) -> "TrainingBatch":
        return TrainingBatch(**{name: array[indices] for name, array in vars(self).items()})

    def select_positives(self, mask: BoolArray) -> "TrainingBatch":
        """Keep only the positives in the (lists, slots) `mask`. A list with none gets weight 0."""
        targets = self.targets * mask
        shares = targets.sum(axis=1)
        return replace(
            self,
            offsets=np.where((self.targets > 0) & ~mask, np.float32(_MASKED_LOGIT), self.offsets),
            targets=targets / np.maximum(shares, 1e-9)[:, None],
            weights=self.weights * shares,
        )


def concatenate_batches(batches: Sequence[TrainingBatch]) -> TrainingBatch:
    return TrainingBatch(
        *(np.concatenate([vars(batch)[name] for batch in batches]) for name in vars(batches[0]))
    )


def sample_training_lists(
    static: StaticFeatures,
    market: Market,
    fold_count: int,
    round_count: int,
    random: np.random.Generator,
) -> TrainingBatch:
    parts: list[TrainingBatch] = []
    with track_step("Sampling training lists", round_count) as advance:
        for _, (holdout_mask, cold_start_mask) in zip(
            range(round_count), _iter_holdouts(market, fold_count, random), strict=False
        ):
            aggregates = compute_aggregates(static, market.select_pois(~holdout_mask))
            extractor = FeatureExtractor(static, aggregates, measure_names=())
            parts += map_in_threads(
                partial(_add_features, extractor),
                _iter_fold_lists(
                    extractor, market, holdout_mask, cold_start_mask, fold_count, random
                ),
            )
            advance(1)
            if sum(len(part.weights) for part in parts) >= MAX_LIST_COUNT:
                break
    return concatenate_batches(parts)


def _iter_holdouts(
    market: Market, fold_count: int, random: np.random.Generator
) -> Iterator[tuple[BoolArray, BoolArray]]:
    """Yield `(holdout_mask, cold_start_mask)` indefinitely, with shapes (POIs,) and (brands,).

    A cold-start brand keeps at most two sites.
    """
    sizes, brand = market.brand_sizes, market.brand
    while True:
        order = np.lexsort((random.random(len(brand)), brand))
        site_rank = np.empty(len(order), int)
        site_rank[order] = np.arange(len(order)) - np.searchsorted(brand[order], brand[order])
        fold = (site_rank + random.integers(fold_count, size=len(sizes))[brand]) % fold_count
        for holdout_fold in range(fold_count):
            cold_start_mask = (random.random(len(sizes)) < _COLD_START_SHARE) & np.isin(
                sizes, _COLD_START_SIZES
            )
            visible_counts = random.integers(3, size=len(sizes))
            holdout_mask = np.where(
                cold_start_mask[brand], site_rank >= visible_counts[brand], fold == holdout_fold
            )
            yield holdout_mask & market.is_site & (sizes[brand] >= MIN_SITE_COUNT), cold_start_mask


def _add_features(extractor: FeatureExtractor, lists: TrainingBatch) -> TrainingBatch:
    table = extractor.compute_candidate_table(lists.brands, lists.regions)
    return replace(lists, features=table.astype(np.float16, order="C"))


def _iter_fold_lists(
    extractor: FeatureExtractor,
    market: Market,
    holdout_mask: BoolArray,
    cold_start_mask: BoolArray,
    fold_count: int,
    random: np.random.Generator,
) -> Iterator[TrainingBatch]:
    """Yield lists with empty `features`, which `_add_features` computes."""
    holdout_regions, sizes = (
        market.select_pois(holdout_mask).brand_regions,
        market.brand_sizes.clip(1),
    )
    positive_counts = holdout_regions.count_nonzero(axis=1)
    repeats = np.where(
        cold_start_mask, 1, np.ceil(np.sqrt(positive_counts / POSITIVE_SLOTS))
    ).astype(int) * (positive_counts > 0)
    # Brands get about equal total weight, as in the metrics, whatever their number of lists.
    frequency_weights = (
        fold_count / sizes.clip(max=fold_count) * np.where(sizes > MIN_SITE_COUNT, 1, 0.4)
    )
    weights = (
        np.where(cold_start_mask, 0.5, frequency_weights)
        / repeats.clip(1)
        * positive_counts.clip(max=16) ** 0.25
    )
    list_brands = np.repeat(np.arange(len(sizes)), repeats)
    for brands in iter_batches(
        list_brands, max(market.region_count, market.brand_count), _CELLS_PER_BATCH
    ):
        positives = np.zeros((len(brands), POSITIVE_SLOTS), int)
        targets = np.zeros((len(brands), POSITIVE_SLOTS + SAMPLED_SLOTS), np.float32)
        for row, brand in enumerate(brands):
            regions = holdout_regions.indices[
                holdout_regions.indptr[brand] : holdout_regions.indptr[brand + 1]
            ]
            regions = random.permutation(regions)[:POSITIVE_SLOTS]
            positives[row, : len(regions)], targets[row, : len(regions)] = regions, 1 / len(regions)
        is_filled = targets[:, :POSITIVE_SLOTS] > 0
        sampled, probabilities = _sample_negatives(extractor, brands, random)
        is_positive = ((sampled[:, :, None] == positives[:, None]) & is_filled[:, None]).any(axis=2)
        corrections = np.where(is_positive, _MASKED_LOGIT, -np.log(probabilities * SAMPLED_SLOTS))
        candidates = np.hstack([positives, sampled])
        yield TrainingBatch(
            np.empty((*candidates.shape, 0), np.float16),
            extractor.brand_table[brands],
            np.hstack([np.where(is_filled, 0, _MASKED_LOGIT), corrections], dtype=np.float32),
            targets,
            candidates.astype(np.int32),
            weights[brands].astype(np.float32),
            brands,
            compute_measure_means(extractor.aggregates, brands, extractor.static.measure_ranks),
        )


def _sample_negatives(
    extractor: FeatureExtractor, brands: IntArray, random: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """Return regions sampled by POI count or near the brand's sites, and their probabilities."""
    static, aggregates = extractor.static, extractor.aggregates
    shape = len(brands), SAMPLED_SLOTS
    popularity = (extractor.region_pois.astype(float) + 0.15) ** 0.9
    popularity /= popularity.sum()
    shares = aggregates.shares[brands]
    region_counts = np.diff(shares.indptr)[:, None]
    starts = np.append(shares.indices, 0)[
        shares.indptr[:-1, None] + (random.random(shape) * region_counts).astype(int)
    ]
    count = static.neighbours.shape[1]
    nearby = static.neighbours[
        starts, random.choice(count, shape, p=compute_step_probabilities(count))
    ]
    local_share = _LOCAL_SHARE * (region_counts > 0)
    regions = np.where(
        random.random(shape) < local_share,
        nearby,
        random.choice(len(popularity), shape, p=popularity),
    )
    walk_probabilities = np.take_along_axis(
        (shares @ static.transitions).toarray(), regions, axis=1
    )
    return regions, (1 - local_share) * popularity[regions] + local_share * walk_probabilities
