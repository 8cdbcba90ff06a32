"""The baseline that shows how much of a protocol is answered by a brand's own regions."""

import numpy as np

from kg_core.array_types import FloatArray, IntArray
from kg_core.city import City
from kg_models.base import RankingTarget, RegionScores
from kg_models.popularity import CountRanker


class RepeatPopularity(CountRanker):
    score_meaning = (
        "The number of the brand's own sites in the region. "
        "The fraction breaks ties by sites of all brands."
    )

    def __init__(self, city: City) -> None:
        super().__init__(city)
        self._brand_regions = city.market.brand_regions

    def score(self, brands: IntArray) -> FloatArray:
        return np.asarray(self._brand_regions[brands].toarray() + self._tie_break)

    def score_target(self, target: RankingTarget) -> RegionScores:
        if target.brand is None or target.is_lookalike:
            return RegionScores(self._tie_break)
        return super().score_target(target)
