"""Ranking a city's regions for a brand or a new concept."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any

from kg_core.array_types import IntArray
from kg_core.cancellation import raise_if_cancelled
from kg_core.progress import track_step
from kg_core.tabular import LazyAttachment, SpatialResult, list_field_names
from kg_models.base import Reason
from kg_services.city_context import get_city_context
from kg_services.model_manager import open_model
from kg_services.ranking.constraints import compute_allowed_mask
from kg_services.ranking.request import Limits, RankingRequest
from kg_services.ranking.scoring_context import (
    RankingMetadata,
    ScoringContext,
    add_competitors,
    resolve_brand_row,
    resolve_scoring_context,
)
from kg_services.store import Store

if TYPE_CHECKING:
    from shapely import Geometry

MIN_SITE_COUNT = 3
"""The smallest brand that `recommend_all` includes."""

RANKING_COLUMNS = (
    *("brand", "rank", "region_id", "region", "score"),
    *("district", "existing_sites", "reasons_for", "reason_against"),
)


@dataclass(frozen=True)
class Spot:
    """The commercial location with the highest site score in a region. `occupant` is there now."""

    lon: float
    lat: float
    site_score: float
    occupant: str


SPOT_COLUMNS = {f"spot_{name}": name for name in list_field_names(Spot)}


@dataclass(frozen=True)
class RankedRegion(LazyAttachment):
    rank: int
    region_id: str
    region: str
    score: float
    district: str | None
    existing_sites: int
    reasons: list[Reason]
    mostly_outside: bool
    spot: Spot | None = field(default=None, kw_only=True)

    def to_row(self) -> dict[str, Any]:
        """Return the fields, with nested values flattened to text."""
        return vars(self) | {
            **{column: getattr(self.spot, name, None) for column, name in SPOT_COLUMNS.items()},
            "reasons_for": "; ".join(reason.text for reason in self.reasons if reason.factor > 1),
            "reason_against": "; ".join(
                reason.text for reason in self.reasons if reason.factor < 1
            ),
        }


@dataclass(frozen=True)
class Ranking(RankingMetadata, SpatialResult):
    regions: Sequence[RankedRegion]

    def list_columns(self) -> Sequence[str]:
        has_spots = any(region.spot for region in self.regions)
        return *RANKING_COLUMNS, "mostly_outside", *(SPOT_COLUMNS if has_spots else ())

    def to_rows(self) -> list[dict[str, Any]]:
        rows = (region.to_row() | {"brand": self.brand} for region in self.regions)
        return [{column: row[column] for column in self.list_columns()} for row in rows]

    def list_geometries(self) -> list["Geometry"]:
        return [region._get_attachment() for region in self.regions]

    def _get_geojson_members(self) -> dict[str, Any]:
        return {"credit": self.credit}


class RankingList(list[Ranking], SpatialResult):
    """Rankings of one type, which convert to a single table."""

    def list_columns(self) -> Sequence[str]:
        return max((ranking.list_columns() for ranking in self), key=len, default=RANKING_COLUMNS)

    def to_rows(self) -> list[dict[str, Any]]:
        null_row = dict.fromkeys(self.list_columns())
        return [null_row | row for ranking in self for row in ranking.to_rows()]

    def list_geometries(self) -> list["Geometry"]:
        return [outline for ranking in self for outline in ranking.list_geometries()]

    def _get_geojson_members(self) -> dict[str, Any]:
        return {"credit": "; ".join(sorted({ranking.credit for ranking in self}))}


def recommend(
    store: Store,
    city: str,
    brand: str | None = None,
    top: int = 20,
    model: str | None = None,
    include_existing: bool = False,
    as_of: date | None = None,
    *,
    category: str | None = None,
    like: str | None = None,
    limits: Limits | None = None,
    competitors: Sequence[str] = (),
    best_spot: bool = False,
) -> Ranking:
    """Return the `top` regions for a brand, without its own regions unless `include_existing`.

    For a new concept, give its `category` or a brand that it is `like`. With `best_spot`, each
    region that has a commercial location gets a `spot`.
    """
    request = RankingRequest(
        city,
        brand,
        category,
        like,
        model,
        as_of,
        limits or Limits(),
        top,
        include_existing,
        competitors=competitors,
    )
    return build_ranking(resolve_scoring_context(store, request), request, best_spot)


def recommend_all(
    store: Store,
    city: str,
    top: int = 20,
    model: str | None = None,
    include_existing: bool = False,
    as_of: date | None = None,
    *,
    limits: Limits | None = None,
    competitors: Sequence[str] = (),
) -> RankingList:
    """Return a ranking for every brand with at least 3 sites, largest brand first."""
    request = RankingRequest(
        city,
        model=model,
        as_of=as_of,
        limits=limits or Limits(),
        top=top,
        include_existing=include_existing,
        all_brands=True,
        competitors=competitors,
    )
    return build_rankings(store, request)


def to_geojson(
    store: Store, rankings: Sequence[Ranking], as_of: date | None = None
) -> dict[str, Any]:
    """Return a FeatureCollection of the ranked regions, with outlines from the build at `as_of`."""
    from kg_core.io.geojson import build_feature_collection

    outlines: list[Geometry] = []
    for ranking in rankings:
        context = get_city_context(store.get_snapshot(), ranking.city, as_of)
        rows = (context.find_region(f"id:{region.region_id}") for region in ranking.regions)
        outlines += map(context.get_outline, rows)
    table = RankingList(rankings)
    return build_feature_collection(outlines, table.to_rows(), **table._get_geojson_members())


def build_rankings(store: Store, request: RankingRequest, best_spot: bool = False) -> RankingList:
    """Return the ranking of the request's target, or one per brand with `all_brands`."""
    if not request.all_brands:
        return RankingList(
            [build_ranking(resolve_scoring_context(store, request), request, best_spot)]
        )
    model = open_model(store, request.city, request.model, request.as_of)
    context = model.context
    rows = [
        row for row in context.brand_rows_by_size if context.brands[row].sites >= MIN_SITE_COUNT
    ]
    rankings = RankingList()
    with track_step("Ranking", len(rows)) as advance:
        for row in rows:
            raise_if_cancelled()
            scoring = add_competitors(resolve_brand_row(store, model, row, request.as_of), request)
            rankings.append(build_ranking(scoring, request, best_spot))
            advance(1)
    return rankings


def build_ranking(
    scoring: ScoringContext, request: RankingRequest, best_spot: bool = False
) -> Ranking:
    rows = scoring.select_top_regions(compute_allowed_mask(scoring, request), request.top)
    regions = build_ranked_regions(scoring, rows)
    if best_spot:
        from kg_services.ranking.best_spots import add_best_spots

        regions = add_best_spots(scoring, request, regions)
    return Ranking(**vars(scoring.metadata), regions=regions)


def build_ranked_regions(scoring: ScoringContext, rows: IntArray) -> list[RankedRegion]:
    """Return the regions at `rows` with their scores and reasons, ranked in that order."""
    context = scoring.context
    return [
        RankedRegion(
            rank=rank,
            region_id=context.regions[row].region_id,
            region=context.regions[row].region,
            score=scoring.get_score(row),
            district=context.regions[row].district,
            existing_sites=int(scoring.own_site_counts[row]),
            reasons=reasons,
            mostly_outside=context.regions[row].mostly_outside,
        )._attach_factory(partial(context.get_outline, row))
        for rank, (row, reasons) in enumerate(
            zip(rows, scoring.region_scores.get_reasons(rows), strict=True), 1
        )
    ]
