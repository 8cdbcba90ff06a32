"""Brand entry forecasting (the paper's section 5.1): the likely entrants to a city."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kg_core.cancellation import raise_if_cancelled
from kg_core.errors import InputError
from kg_core.tabular import TabularResult, list_field_names
from kg_models.base import RankingTarget
from kg_models.explanation.phrases import format_region_name
from kg_services.analyses.foreign_chains import collect_foreign_chains
from kg_services.model_manager import open_model
from kg_services.ranking.request import RankingRequest, validate_top
from kg_services.ranking.scoring_context import ScoringContext, resolve_scoring_context
from kg_services.store import Store
from kg_store.snapshot import Snapshot

RECALL_CUTOFF = 50

_TRIAL_COUNT = 10
_HOLDOUT_SHARE = 0.2
_PRIOR_WEIGHT = 5


@dataclass(frozen=True)
class Entrant:
    """`score` is how often brands like it are in the city already. `regions` are where it would open."""

    rank: int
    brand: str
    category: str
    score: float
    sites_elsewhere: dict[str, int]
    regions: list[str]
    region_ids: list[str]


@dataclass(frozen=True)
class EntryForecast(TabularResult):
    """The recalls are of hidden brands that did enter, in the top 50, as a mean of 10 trials.

    `method` is the ranking with the higher recall: `similar brands` or `most widespread`.
    """

    city: str
    entrants: list[Entrant]
    hidden_brands: int
    recall: float | None
    most_widespread_recall: float | None
    method: str

    def list_columns(self) -> Sequence[str]:
        return list_field_names(Entrant)

    def to_rows(self) -> list[dict[str, Any]]:
        return [dict(vars(entrant)) for entrant in self.entrants]


class EntryEvaluation(NamedTuple):
    hidden_brands: int
    recall: float | None
    most_widespread_recall: float | None

    @property
    def prefers_baseline(self) -> bool:
        return (self.most_widespread_recall or 0) > (self.recall or 0)


def entrants(store: Store, city: str, top: int = 20) -> EntryForecast:
    """Return the commercial chains of the store's other cities that are most likely to enter `city`."""
    validate_top(top)
    store = store.pin_snapshot()
    snapshot = store.get_snapshot()
    city = snapshot.find_city(city)
    if len(snapshot.manifest.cities) < 2:
        raise InputError(
            f"An entry forecast needs at least two cities in the store, which has only {city}. "
            "Add one with `sitekg import` or `sitekg build`."
        )
    model = open_model(store, city, None)
    context, snapshot = model.context, store.get_snapshot()
    candidates, evaluation = snapshot.get_or_compute(
        snapshot.name or "", ("entry", city), lambda: forecast_entry(snapshot, city)
    )
    ranked_entrants: list[Entrant] = []
    scorings: dict[RankingTarget, ScoringContext] = {}
    for name, score, cities, site_counts in candidates.select(
        "name", "score", "city", "sites"
    ).iter_rows():
        raise_if_cancelled()
        # The lookup of `recommend`, so that both give the same regions.
        scoring = resolve_scoring_context(store, RankingRequest(city, name), model)
        if scoring.target.brand is not None:
            continue
        scoring = scorings.setdefault(scoring.target, scoring)
        regions = [
            context.regions[row]
            for row in scoring.select_top_regions(scoring.own_site_counts == 0, 3)
        ]
        entrant = Entrant(
            rank=len(ranked_entrants) + 1,
            brand=name,
            category=context.city.categories["name"][scoring.target.category],
            score=round(score, 3),
            sites_elsewhere=dict(zip(cities, site_counts, strict=True)),
            regions=[format_region_name(region.region, region.district) for region in regions],
            region_ids=[region.region_id for region in regions],
        )
        ranked_entrants.append(entrant)
        if len(ranked_entrants) == top:
            break
    method = "most widespread" if evaluation.prefers_baseline else "similar brands"
    return EntryForecast(city, ranked_entrants, *evaluation, method)


def forecast_entry(snapshot: Snapshot, city: str) -> tuple[pl.DataFrame, EntryEvaluation]:
    """Return the ranked brands that `city` lacks, and the recall of held-out brands that it has."""
    foreign_brands = collect_foreign_chains(snapshot, city)
    present_keys = sorted(set(foreign_brands.filter("is_present")["key"]))
    rng, recalls = np.random.default_rng(0), []
    holdout_count = round(_HOLDOUT_SHARE * len(present_keys))
    for _ in range(_TRIAL_COUNT if holdout_count else 0):
        raise_if_cancelled()
        holdout_keys = set(rng.permutation(present_keys)[:holdout_count].tolist())
        model_ranking = _rank_absent_brands(foreign_brands, set(present_keys) - holdout_keys)
        baseline_ranking = _sort_by_spread(model_ranking)
        recalls.append(
            [
                len(holdout_keys & set(ranking["key"].head(RECALL_CUTOFF))) / holdout_count
                for ranking in (model_ranking, baseline_ranking)
            ]
        )
    recall, baseline_recall = (
        np.mean(recalls, axis=0).round(3).tolist() if recalls else (None, None)
    )
    evaluation = EntryEvaluation(holdout_count, recall, baseline_recall)
    ranking = _rank_absent_brands(foreign_brands, set(present_keys))
    return _sort_by_spread(ranking) if evaluation.prefers_baseline else ranking, evaluation


def _sort_by_spread(ranking: pl.DataFrame) -> pl.DataFrame:
    """The baseline: the brands in most cities first, then those with most sites."""
    spread = pl.col("city").list.len(), pl.col("sites").list.sum()
    return ranking.sort(*spread, "key", descending=[True, True, False])


def _rank_absent_brands(foreign_brands: pl.DataFrame, present_keys: set[str]) -> pl.DataFrame:
    """Rank by the presence rate of brands with the same city, size, city count and category."""
    is_present, probability = (
        pl.col("key").is_in(present_keys).cast(pl.Float64),
        pl.col("probability"),
    )

    def estimate_rate(prior: pl.Expr, *groups: str) -> pl.Expr:
        successes = is_present.sum().over(*groups) + _PRIOR_WEIGHT * prior
        return successes / (pl.len().over(*groups) + _PRIOR_WEIGHT)

    rows = (
        foreign_brands.with_columns(
            size=pl.col("sites").log(3).floor(), city_count=pl.len().over("key")
        )
        .with_columns(probability=estimate_rate(is_present.mean(), "city", "has_item"))
        .with_columns(probability=estimate_rate(probability, "city", "has_item", "city_count"))
        .with_columns(
            probability=estimate_rate(probability, "city", "has_item", "city_count", "size")
        )
    )
    category_lift = (is_present.sum().over("category") + 2) / (
        probability.sum().over("category") + 2
    )
    odds = probability / (1.001 - probability) * category_lift
    return (
        rows.with_columns(score=odds / (1 + odds))
        .filter(is_present == 0)
        .group_by("key", maintain_order=True)
        .agg(pl.col("name", "category").first(), pl.col("score").mean(), "city", "sites")
        .sort("score", pl.col("sites").list.sum(), "key", descending=[True, True, False])
    )
