"""Resolving a request's target (a brand, another city's brand or a new concept) and its model."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np

from kg_core.array_types import BoolArray, IntArray
from kg_core.errors import ModelError
from kg_core.tabular import TabularResult
from kg_models.base import RankingTarget, RegionScores
from kg_models.top_k import select_top_k
from kg_services.brand_search import find_stored_brand
from kg_services.city_context import CityContext
from kg_services.model_manager import LoadedModel, load_fallback_model, open_model
from kg_services.ranking.request import RankingRequest
from kg_services.store import Store


@dataclass(frozen=True)
class RankingMetadata(TabularResult):
    """`stale` is true when the model was trained before the graph's last change."""

    city: str
    brand: str
    model: str
    stale: bool
    score_meaning: str
    note: str | None
    credit: str

    def _format_caption(self) -> str:
        note = f" {self.note}" if self.note else ""
        return f"{self.brand} in {self.city}, ranked by {self.model}.{note} {self.credit}."


@dataclass(frozen=True)
class ScoringContext:
    """A target with the model that scores it. POI masks cover every POI, context included."""

    model: LoadedModel
    target: RankingTarget
    name: str
    note: str | None = None

    @property
    def context(self) -> CityContext:
        return self.model.context

    @cached_property
    def region_scores(self) -> RegionScores:
        region_scores = self.model.ranker.score_target(self.target)
        if not np.isfinite(region_scores.scores).all():
            raise ModelError(
                f"Model {self.model.name!r} returned scores that are not finite. Train it again."
            )
        return region_scores

    @property
    def own_brand(self) -> int | None:
        """The brand row whose sites belong to the target, or None for a new concept."""
        return None if self.target.is_lookalike else self.target.brand

    @cached_property
    def is_own(self) -> BoolArray:
        return (self.context.poi_brand_rows == self.own_brand) & (self.own_brand is not None)

    @cached_property
    def is_competitor(self) -> BoolArray:
        """The mask of the named competitors' sites, or else of other POIs in the narrow category."""
        if self.target.competitors:
            return np.isin(self.context.poi_brand_rows, self.target.competitors) & ~self.is_own
        return (self.context.poi_category_rows == self.target.category) & ~self.is_own

    @cached_property
    def own_site_counts(self) -> IntArray:
        """The target's site count per region, with shape `(region_count,)`."""
        market = self.context.market
        own_regions = market.region[(market.brand == self.own_brand) & (self.own_brand is not None)]
        return np.bincount(own_regions, minlength=market.region_count)

    @property
    def metadata(self) -> RankingMetadata:
        return RankingMetadata(
            city=self.context.city.id,
            brand=self.name,
            model=self.model.name,
            stale=self.model.stale,
            score_meaning=self.model.ranker.score_meaning,
            note=" ".join(filter(None, (self.note, self.model.note))) or None,
            credit=self.context.city.credit,
        )

    def get_score(self, region_row: int) -> float:
        """Return the region's score, rounded to 5 significant digits."""
        return float(f"{self.region_scores.scores[region_row]:.5g}")

    def select_top_regions(self, is_allowed: BoolArray, top: int | None = None) -> IntArray:
        """Return the rows of the `top` allowed regions, or of all of them, best first."""
        scores = np.where(is_allowed, self.region_scores.scores, -np.inf)
        rows = select_top_k(scores[None], top or len(scores))[0]
        return np.asarray(rows[is_allowed[rows]])

    def compute_ranks(self, is_allowed: BoolArray | None = None) -> IntArray:
        """Return `(region_count,)` ranks from 1, with 0 where `is_allowed` is false."""
        ranks = np.zeros(self.context.market.region_count, np.int64)
        rows = self.select_top_regions(ranks == 0 if is_allowed is None else is_allowed)
        ranks[rows] = np.arange(1, len(rows) + 1)
        return ranks


def resolve_scoring_context(
    store: Store, request: RankingRequest, model: LoadedModel | None = None
) -> ScoringContext:
    """Resolve the request's target under `model`, which defaults to the one that it names."""
    model = model or open_model(store, request.city, request.model, request.as_of)
    return add_competitors(_resolve_target(store, request, model), request)


def add_competitors(scoring: ScoringContext, request: RankingRequest) -> ScoringContext:
    """Return `scoring` with the request's competitor set, if it names one."""
    if not request.competitors:
        return scoring
    rows = {scoring.context.brand_names.find_index(name) for name in request.competitors}
    return replace(scoring, target=replace(scoring.target, competitors=tuple(sorted(rows))))


def _resolve_target(store: Store, request: RankingRequest, model: LoadedModel) -> ScoringContext:
    if request.category is not None:
        row = model.context.find_category(request.category)
        label = model.context.city.categories["name"][row]
        return ScoringContext(model, RankingTarget(None, row), request.brand or f"A new {label}")
    if request.like is None:
        return _resolve_brand_name(store, model, str(request.brand), request.as_of)
    scoring = _resolve_brand_name(store, model, request.like, request.as_of)
    return replace(
        scoring,
        target=replace(scoring.target, is_lookalike=scoring.target.brand is not None),
        name=request.brand or f"A newcomer like {scoring.name}",
    )


def resolve_brand_row(
    store: Store, model: LoadedModel, row: int, as_of: date | None
) -> ScoringContext:
    """Score the brand with `model`, or with the fallback model if `model` lacks the brand."""
    context = model.context
    name = context.brands[row].brand
    if not model.ranker.has_brand(row):
        note = f"The brand is newer than the {model.name} model. {model.note or ''}".strip()
        model = load_fallback_model(store.get_snapshot(), context.city.id, as_of, note)
        if model.context is not context:  # A concurrent write has renumbered the rows.
            row = model.context.brand_names.find_index(name)
    return ScoringContext(model, RankingTarget(row, model.context.brand_categories[row]), name)


def _resolve_brand_name(
    store: Store, model: LoadedModel, name: str, as_of: date | None
) -> ScoringContext:
    context = model.context
    is_local = context.brand_names.get(name) is not None
    foreign_brand = None if is_local else find_stored_brand(store.get_snapshot(), name)
    if foreign_brand is None:
        return resolve_brand_row(store, model, context.brand_names.find_index(name), as_of)
    categories = context.city.categories
    category_row = context.find_category(foreign_brand.category)
    row = context.brand_names.get(foreign_brand.wikidata) if foreign_brand.wikidata else None
    # An imported Wikidata item can denote an operator, so the parent categories must also match.
    parents = categories["parent"]
    if row is not None and parents[context.brand_categories[row]] == parents[category_row]:
        note = f"Wikidata's item for {foreign_brand.name} is this brand's."
        return replace(resolve_brand_row(store, model, row, as_of), note=note)
    note = (
        f"{foreign_brand.name} has no site here, so it is ranked as a newcomer in the category "
        f"that it has elsewhere: {categories['name'][category_row]}."
    )
    return ScoringContext(model, RankingTarget(None, category_row), foreign_brand.name, note)
