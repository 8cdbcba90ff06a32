"""A region's contents, its most similar regions (twins), and what it lacks compared with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import polars as pl
import shapely
from scipy import sparse

from kg_core.array_types import FloatArray, IntArray
from kg_core.io.geojson import build_feature_collection, to_geojson_geometry
from kg_core.market import build_count_matrix
from kg_core.tabular import TabularResult, list_field_names
from kg_services.city_context import (
    MOSTLY_OUTSIDE_NOTE,
    CityContext,
    RegionSummary,
    get_city_context,
)
from kg_services.store import Store

COMPARED_TWIN_COUNT = 20

_LISTED_TWIN_COUNT = 5
_MAX_MISSING_ITEMS = 8
_MIN_TWIN_SHARE = 0.2


@dataclass(frozen=True)
class Twin:
    region_id: str
    region: str
    cosine: float


@dataclass(frozen=True)
class RegionProfile(RegionSummary, TabularResult):
    """`brands` and `categories` count POIs. What it lacks comes with the share of twins that have it."""

    brands: dict[str, int]
    categories: dict[str, int]
    data: dict[str, float]
    twins: list[Twin]
    lacks_categories: dict[str, float]
    lacks_brands: dict[str, float]
    near_by: list[str]
    similar: list[str]
    geometry: dict[str, Any]

    def list_columns(self) -> Sequence[str]:
        return "part", "name", "value"

    def to_rows(self) -> list[dict[str, Any]]:
        parts: dict[str, dict[str, Any]] = {
            "brands": self.brands,
            "categories": self.categories,
            "data": self.data,
            "lacks_categories": self.lacks_categories,
            "lacks_brands": self.lacks_brands,
            "twins": {f"{twin.region} [id {twin.region_id}]": twin.cosine for twin in self.twins},
        }
        return [
            {"part": part, "name": name, "value": value}
            for part, values in parts.items()
            for name, value in values.items()
        ]

    def _format_caption(self) -> str:
        remark = f", and is {MOSTLY_OUTSIDE_NOTE}" if self.mostly_outside else ""
        return f"{self.region} [id {self.region_id}] has {self.pois} POIs{remark}."

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """A FeatureCollection of one feature: the outline, with the region's summary."""
        summary = {name: getattr(self, name) for name in list_field_names(RegionSummary)}
        return build_feature_collection([shapely.geometry.shape(self.geometry)], [summary])


def region(store: Store, city: str, region: str, *, as_of: date | None = None) -> RegionProfile:
    """Return the profile of `region`: an id or a name, or where those collide, `id:104` or `name:104`."""
    return build_profile(get_city_context(store.get_snapshot(), city, as_of), region)


def build_profile(context: CityContext, region: str, prefer_id: bool = False) -> RegionProfile:
    """Twins are the regions with the closest mix of narrow categories."""
    row = context.find_region(region, prefer_id)
    summary, tables, market = context.regions[row], context.city, context.market
    region_categories = build_count_matrix(
        market.region, market.category, market.region_count, tables.categories.height
    )
    region_brands = market.brand_regions.T.tocsr()
    category_counts = region_categories[[row]].toarray()[0]
    norms = np.sqrt(region_categories.power(2).sum(axis=1)) * np.linalg.norm(category_counts)
    cosines = region_categories @ category_counts / norms.clip(1e-9)
    cosines[row] = 0
    twin_rows = _select_largest_positive(cosines, COMPARED_TWIN_COUNT)

    def find_missing(counts: sparse.csr_array, table: pl.DataFrame) -> dict[str, float]:
        shares = counts[twin_rows].sign().sum(axis=0).astype(float) / max(1, len(twin_rows))
        is_missing = (counts[[row]].toarray()[0] == 0) & (shares >= _MIN_TWIN_SHARE)
        return _label_values(np.where(is_missing, shares, 0), table, _MAX_MISSING_ITEMS)

    return RegionProfile(
        **vars(summary),
        brands=_label_values(region_brands[[row]].toarray()[0].astype(int), tables.brands),
        categories=_label_values(category_counts.astype(int), tables.categories),
        data={
            name: float(values[row])
            for name, values in context.measures.items()
            if not np.isnan(values[row])
        },
        twins=[
            Twin(
                context.regions[twin_row].region_id,
                context.regions[twin_row].region,
                round(float(cosines[twin_row]), 3),
            )
            for twin_row in twin_rows[:_LISTED_TWIN_COUNT]
        ],
        lacks_categories=find_missing(region_categories, tables.categories),
        lacks_brands=find_missing(region_brands, tables.brands),
        near_by=tables.near_by.filter(a=summary.region_id)["b"].to_list(),
        similar=tables.similar.filter(a=summary.region_id)["b"].to_list(),
        geometry=to_geojson_geometry(context.get_outline(row)),
    )


def _label_values(
    values: FloatArray, table: pl.DataFrame, limit: int | None = None
) -> dict[str, Any]:
    """Map the `name` of each row of `table` to its positive value, largest first."""
    rows = _select_largest_positive(values, limit)
    return dict(zip(table["name"].gather(rows), values[rows].round(2).tolist(), strict=True))


def _select_largest_positive(values: FloatArray, limit: int | None) -> IntArray:
    return np.argsort(-values, kind="stable")[: (values > 0).sum()][:limit]
