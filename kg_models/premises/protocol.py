"""The `premises` protocol: a fifth of all sites are vacated, and each chain ranks those points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from kg_core.array_types import BoolArray, FloatArray, IntArray
from kg_core.city import City
from kg_core.errors import InputError
from kg_core.schemas import get_row_indices
from kg_models.base import RankingTarget
from kg_models.evaluation.metrics import TOP_K
from kg_models.evaluation.splits import MIN_BRAND_SIZE, TEST_SHARE, drop_pois, split_for_test

PREMISES_PROTOCOL = "premises"
NEAR_METRES = 500

_SIDES: tuple[Literal["left"], Literal["right"]] = ("left", "right")


@dataclass(frozen=True, eq=False)
class PremisesSplit:
    """A city without its vacated sites, and the location, brand row and region row of each."""

    visible: City
    lon_lat: FloatArray
    brands: IntArray
    regions: IntArray
    targets: list[RankingTarget]
    """The brands that rank the vacated points."""


class PremisesMetrics(NamedTuple):
    """One value per target. `near_auc` is NaN where no other brand's point is within 500 m."""

    recall: FloatArray
    ndcg: FloatArray
    auc: FloatArray
    near_auc: FloatArray


def split_premises(city: City, seed: int = 0) -> PremisesSplit:
    """Vacate the test sites of `paper`, and a fifth of the smaller brands' sites, drawn by `seed`."""
    market = city.market
    is_chain = market.brand_sizes >= MIN_BRAND_SIZE
    if is_chain.sum() < 2:
        raise InputError(
            f"{city.id} is too small for the premises protocol, which needs two brands with at "
            f"least {MIN_BRAND_SIZE} sites."
        )
    training_pois = split_for_test(city, "paper").visible.pois
    is_test = get_row_indices(city.pois["id"], training_pois).to_numpy()[market.rows] < 0
    is_drawn = np.random.default_rng(seed).random(len(is_test)) < TEST_SHARE
    return vacate_sites(city, is_test | (is_drawn & market.is_site & ~is_chain[market.brand]))


def vacate_sites(
    city: City, is_vacated: BoolArray, min_brand_size: int = MIN_BRAND_SIZE
) -> PremisesSplit:
    """Remove the sites where `is_vacated`, a mask over `city.market`."""
    vacated = city.market.select_pois(is_vacated)
    visible = drop_pois(city, vacated.rows)
    categories = get_row_indices(visible.brands["category"], visible.categories).to_list()
    brands = np.flatnonzero((vacated.brand_sizes > 0) & (city.market.brand_sizes >= min_brand_size))
    targets = [RankingTarget(brand, categories[brand]) for brand in brands.tolist()]
    lon_lat = city.geometry.poi_lon_lat[is_vacated]
    return PremisesSplit(visible, lon_lat, vacated.brand, vacated.region, targets)


def measure_premises(
    score_points: Callable[[RankingTarget], FloatArray], split: PremisesSplit
) -> PremisesMetrics:
    """Evaluate `score_points`, which scores every vacated point for one target.

    Tied points count as their expectation under a random order.
    """
    xy = split.visible.geometry.to_km(split.lon_lat) * 1000
    tree, rows = KDTree(xy), []
    discounts = 1 / np.log2(np.arange(TOP_K) + 2)
    cumulative_gains = np.r_[0, discounts.cumsum()]
    for target in split.targets:
        scores, is_own = score_points(target), split.brands == target.brand
        own_scores, other_scores = scores[is_own], np.sort(scores[~is_own])
        descending = np.sort(-scores)
        first, last = (np.searchsorted(descending, -own_scores, side) for side in _SIDES)
        top_first, top_last = np.minimum(first, TOP_K), np.minimum(last, TOP_K)
        gain = ((cumulative_gains[top_last] - cumulative_gains[top_first]) / (last - first)).sum()
        wins = np.mean([np.searchsorted(other_scores, own_scores, side) for side in _SIDES])
        near_points = tree.query_ball_point(xy[is_own], NEAR_METRES)
        others = np.concatenate(near_points)
        margins = np.repeat(own_scores, list(map(len, near_points))) - scores[others]
        margins = margins[~is_own[others]]
        rows.append(
            (
                ((top_last - top_first) / (last - first)).mean(),
                gain / cumulative_gains[min(len(own_scores), TOP_K)],
                wins / len(other_scores),
                (np.sign(margins).mean() + 1) / 2 if len(margins) else np.nan,
            )
        )
    return PremisesMetrics(*np.array(rows).T)
