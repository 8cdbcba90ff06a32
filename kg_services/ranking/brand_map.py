"""The data of one brand's map: region ranks, own stores and competitors."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

from kg_core.array_types import BoolArray
from kg_core.tabular import LazyAttachment, SpatialResult
from kg_services.city_context import CityContext
from kg_services.ranking.constraints import compute_allowed_mask
from kg_services.ranking.request import Limits, RankingRequest
from kg_services.ranking.scoring_context import (
    RankingMetadata,
    ScoringContext,
    resolve_scoring_context,
)
from kg_services.store import Store

if TYPE_CHECKING:
    from shapely import Geometry


@dataclass(frozen=True)
class BrandMap(RankingMetadata, SpatialResult, LazyAttachment):
    """`ranks` follows the city's regions, with null for an excluded region.

    Stores are (name, longitude, latitude). `rivals` are competitors in the same narrow category.
    """

    ranks: list[int | None]
    own: list[tuple[str, float, float]]
    rivals: list[tuple[str, float, float]]

    def list_columns(self) -> Sequence[str]:
        return "layer", "name", "region_id", "rank", "lon", "lat"

    def to_rows(self) -> list[dict[str, Any]]:
        """Return a row per region, then per store. `layer` is `region`, `own` or `competitor`."""
        summaries, _ = self._get_attachment()
        rows: list[tuple[Any, ...]] = [
            ("region", summary.region, summary.region_id, rank, None, None)
            for summary, rank in zip(summaries, self.ranks, strict=True)
        ]
        for layer, stores in (("own", self.own), ("competitor", self.rivals)):
            rows += [(layer, name, None, None, lon, lat) for name, lon, lat in stores]
        return [dict(zip(self.list_columns(), row, strict=True)) for row in rows]

    def list_geometries(self) -> list["Geometry"]:
        from shapely import Point

        _, outlines = self._get_attachment()
        return [*outlines, *(Point(lon, lat) for _, lon, lat in self.own + self.rivals)]


def brand_map(
    store: Store,
    city: str,
    brand: str | None,
    model: str | None = None,
    include_existing: bool = False,
    *,
    category: str | None = None,
    like: str | None = None,
    limits: Limits | None = None,
    as_of: date | None = None,
    competitors: Sequence[str] = (),
) -> BrandMap:
    """Return every region's rank for a brand, with its stores and its competitors'."""
    request = RankingRequest(
        city,
        brand,
        category,
        like,
        model,
        as_of,
        limits or Limits(),
        include_existing=include_existing,
        competitors=competitors,
    )
    return build_brand_map(resolve_scoring_context(store, request), request)


def build_brand_map(scoring: ScoringContext, request: RankingRequest) -> BrandMap:
    context = scoring.context
    ranks = scoring.compute_ranks(compute_allowed_mask(scoring, request))
    return BrandMap(
        **vars(scoring.metadata),
        ranks=[rank or None for rank in ranks.tolist()],
        own=_list_stores(context, scoring.is_own),
        rivals=_list_stores(context, scoring.is_competitor),
    )._attach_factory(lambda: (context.regions, context.geometry.outlines))


def _list_stores(context: CityContext, poi_mask: BoolArray) -> list[tuple[str, float, float]]:
    return context.city.pois.select(context.poi_labels, "lon", "lat").filter(poi_mask).rows()
