"""Rankers without weights, which count a region's sites in all categories or in the brand's."""

from typing import Self

import numpy as np

from kg_core.array_types import FloatArray, IntArray
from kg_core.city import City
from kg_core.market import build_count_matrix
from kg_core.schemas import get_row_indices
from kg_models.base import Arrays, Ranker, RankingTarget, RegionScores, Settings


class Popularity(Ranker):
    score_meaning = "The number of sites, of all brands, in the region."

    def __init__(self, region_sites: IntArray) -> None:
        self._region_sites = region_sites

    @classmethod
    def fit(cls, city: City, seed: int = 0, settings: Settings | None = None) -> Self:
        return cls(city.market.region_sites)

    def score(self, brands: IntArray) -> FloatArray:
        return np.tile(self._region_sites.astype(np.float64), (len(brands), 1))

    def score_target(self, target: RankingTarget) -> RegionScores:
        return RegionScores(self._region_sites.astype(np.float64))

    def transfer_to(self, city: City) -> Self:
        return self.fit(city)

    def arrays(self) -> Arrays:
        return {}

    @classmethod
    def restore(cls, city: City, arrays: Arrays) -> Self:
        return cls.fit(city)


class CountRanker(Ranker):
    """Counts sites in the current graph, and has no weights. `_tie_break` is below 1."""

    def __init__(self, city: City) -> None:
        market = city.market
        self._tie_break = market.region_sites / (market.region_sites.max() + 1)

    @classmethod
    def fit(cls, city: City, seed: int = 0, settings: Settings | None = None) -> Self:
        return cls(city)

    def transfer_to(self, city: City) -> Self:
        return self.fit(city)

    def arrays(self) -> Arrays:
        return {}

    @classmethod
    def restore(cls, city: City, arrays: Arrays) -> Self:
        return cls(city)


class CategoryPopularity(CountRanker):
    score_meaning = (
        "The number of sites of the brand's category in the region. "
        "The fraction breaks ties by sites of any category."
    )

    def __init__(self, city: City) -> None:
        super().__init__(city)
        market = city.market
        sites = market.select_pois(market.is_site)
        self._categories = get_row_indices(city.brands["category"], city.categories).to_numpy()
        self._counts = build_count_matrix(
            sites.category, sites.region, city.categories.height, market.region_count
        )

    def score(self, brands: IntArray) -> FloatArray:
        return np.asarray(self._counts[self._categories[brands]].toarray() + self._tie_break)

    def score_target(self, target: RankingTarget) -> RegionScores:
        return RegionScores(self._counts[[target.category]].toarray()[0] + self._tie_break)
