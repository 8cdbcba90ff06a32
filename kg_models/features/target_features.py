"""One ranking target's features in every region, and the reference that its factors compare with."""

from functools import cached_property

import numpy as np

from kg_core.array_types import FloatArray, IntArray
from kg_models.base import RankingTarget
from kg_models.features.aggregates import PREFERENCE_TOPICS
from kg_models.features.extractor import FeatureExtractor

VOLUME_FEATURES = ("activity/pois", "surroundings/wide_density")


class TargetFeatures:
    """`brand` is the target's row in the extractor's tables, which is a concept's if it is new."""

    def __init__(self, extractor: FeatureExtractor, target: RankingTarget) -> None:
        static = extractor.static
        concept_row = static.brand_count - len(static.category_ids) + target.category
        self.extractor = extractor
        self.brand = concept_row if target.brand is None else target.brand
        self.is_new = target.is_lookalike or target.brand is None
        self.competitors = tuple(
            sorted({row for row in target.competitors if self.is_new or row != self.brand})
        )
        self.batch = extractor.create_batch(np.array([self.brand]))
        self.batch.competitors, self.batch.is_lookalike = self.competitors, target.is_lookalike
        self.pair_table = self.batch.compute_table()[:, 0]
        """(pair features, regions)"""
        self.brand_features = extractor.brand_table[self.brand]
        if target.is_lookalike:
            rows = np.flatnonzero(np.char.startswith(extractor.pair_names, "own/"))
            self.pair_table[rows] = self.reference[rows, None]

    def get_features(self, regions: IntArray) -> FloatArray:
        """Return (regions, features), in the order of the extractor's `names`."""
        return np.hstack(
            [
                self.pair_table[:, regions].T,
                self.extractor.aggregates.region_table[:, regions].T,
                np.broadcast_to(self.brand_features, (len(regions), len(self.brand_features))),
            ]
        )

    @cached_property
    def reference(self) -> FloatArray:
        """(features,) the typical region: each median over `extractor.reference_regions`.

        A feature that derives from a region feature or a measure is evaluated at that one's
        median, so a region that equals the stated reference has no contribution from it.
        """
        extractor = self.extractor
        regions, indices = extractor.reference_regions, extractor.name_indices
        pair_medians = np.sort(self.pair_table.take(regions, axis=1))[:, len(regions) // 2]
        reference = np.concatenate([pair_medians, extractor.region_medians, self.brand_features])
        preference_features = reference[
            [indices[f"{topic}/{name}"] for name, topic in PREFERENCE_TOPICS.items()]
        ]
        median_ranks = [np.zeros((1, 1), np.float32)] * len(extractor.measure_ranks)
        for name, value in self.batch.iter_preference_features(
            preference_features[:, None, None], median_ranks
        ):
            reference[indices[name]] = value[0, 0]
        return reference

    @cached_property
    def volume_slopes(self) -> FloatArray:
        """(VOLUME_FEATURES, features) least-squares slopes over the reference regions.

        A busy region has more of every brand and category. These slopes give that part of the
        `peers` and `companions` pair features; the second volume applies only to `_around` ones.
        """
        extractor, reference = self.extractor, self.reference
        regions, pair_count = extractor.reference_regions, len(self.pair_table)
        indices = np.array([extractor.name_indices[name] for name in VOLUME_FEATURES])
        volumes = extractor.aggregates.region_table[indices[:, None] - pair_count, regions]
        volumes -= reference[indices, None]
        gram = volumes @ volumes.T + np.eye(len(indices), dtype=np.float32)
        products = volumes @ (self.pair_table.take(regions, axis=1).T - reference[:pair_count])
        is_adjusted, is_around = extractor.volume_masks
        slopes = np.zeros((len(indices), len(reference)), np.float32)
        slopes[:, :pair_count] = np.linalg.solve(gram, products) * is_around
        slopes[0, :pair_count] += products[0] / gram[0, 0] * (is_adjusted & ~is_around)
        return slopes
