"""Merging the records of one source that describe the same POI."""

from collections.abc import Callable

import numpy as np
import polars as pl
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from kg_build.build_report import BuildReport
from kg_core.array_types import BoolArray, GeometryArray, IntArray
from kg_core.names import normalize_name
from kg_core.spatial.point_matching import find_close_pairs
from kg_core.spatial.projection import LocalProjection
from kg_core.taxonomy import load_taxonomy

# Any other category overrides this one when records are merged.
_UNSPECIFIED = "unspecified_shop"
# Two records that have different values in one of these columns are different POIs.
_DISTINGUISHING_COLUMNS = ("ref", "branch", "wikidata")


def merge_duplicates(
    pois: pl.DataFrame, radius: float, report: BuildReport, shapes: GeometryArray | None = None
) -> pl.DataFrame:
    """Merge POIs of one name and category that are at most `radius` metres apart.

    `pois` has the columns of `SOURCE_POIS`, `level` and `ref`. Distances are between `shapes`, if
    they are given, and otherwise between points.
    """
    shapes = np.full(pois.height, None, object) if shapes is None else shapes
    name_keys = map_distinct(pois["name"], normalize_name)
    left, right = _find_candidate_pairs(pois, name_keys, shapes, radius)
    is_duplicate = _compare_attributes(pois, shapely.get_dimensions(shapes) <= 0, left, right)
    return merge_pairs(
        pois, left[is_duplicate], right[is_duplicate], "place mapped more than once", report
    )


def merge_pairs(
    pois: pl.DataFrame, left: IntArray, right: IntArray, reason: str, report: BuildReport
) -> pl.DataFrame:
    """Merge each connected component of the row pairs into its first row.

    The other rows fill its nulls and extend its lists, so `origins` keeps every source record.
    """
    adjacency = sparse.coo_array((np.ones(len(left)), (left, right)), (pois.height,) * 2)
    components = connected_components(adjacency, directed=False)[1]
    is_merged = np.bincount(components)[components] > 1
    list_columns = [name for name, dtype in pois.schema.items() if dtype == pl.List]
    pois = pois.with_row_index("row")
    merged = (
        pois.with_columns(component=components, ids="id")
        .filter(is_merged)
        .group_by("component", maintain_order=True)
        .agg(
            pl.exclude(*list_columns, "ids", "category").drop_nulls().first(),
            pl.col("category")
            .sort_by(pl.col("category") == _UNSPECIFIED, maintain_order=True)
            .first(),
            pl.col(list_columns).explode().drop_nulls().unique(maintain_order=True),
            "ids",
        )
    )
    subjects = merged.select(pl.format("{} ({})", pl.col("ids").list.join(" = "), "name"))
    report.add_issue("merged", reason, subjects.to_series())
    return pl.concat([pois.filter(~is_merged), merged.select(pois.columns)]).sort("row").drop("row")


def map_distinct(strings: pl.Series, function: Callable[[str], str]) -> pl.Series:
    """Apply `function` to each string, with one call per distinct value."""
    distinct = strings.drop_nulls().unique()
    results = pl.Series([function(value) for value in distinct.to_list()], dtype=pl.String)
    return strings.replace(distinct, results)


def _find_candidate_pairs(
    pois: pl.DataFrame, name_keys: pl.Series, shapes: GeometryArray, radius: float
) -> tuple[IntArray, IntArray]:
    """Return the row pairs within `radius` metres that share a name or a Wikidata item."""
    keys = (
        pl.concat(
            column.to_frame("key").with_row_index("row") for column in (name_keys, pois["wikidata"])
        )
        .drop_nulls()
        .filter(pl.col("key").is_duplicated())
        .sort("row")
    )
    rows = keys["row"].to_numpy().astype(np.int64)
    if not len(rows):
        return rows, rows
    lon_lat = pois.select("lon", "lat").to_numpy()
    projection = LocalProjection(lon_lat)
    xy = projection.to_metres(lon_lat[rows])
    has_extent = shapely.get_dimensions(shapes[rows]) > 0
    bounds = shapely.bounds(shapely.transform(shapes[rows[has_extent]], projection.to_metres))
    corner_offsets = np.abs(bounds.reshape(-1, 2, 2) - xy[has_extent, None]).max(axis=1)
    extents = np.zeros(len(rows))
    extents[has_extent] = np.hypot(*corner_offsets.T)
    key_indices = keys["key"].rank("dense").to_numpy().astype(np.int64)
    pairs = np.column_stack(find_close_pairs(xy, key_indices, radius, extents))
    is_close = ~has_extent[pairs].any(axis=1)
    projected = shapely.transform(shapes[rows[pairs[~is_close]]], projection.to_metres)
    is_close[~is_close] = shapely.dwithin(*projected.T, radius)
    return rows[pairs[is_close, 0]], rows[pairs[is_close, 1]]


def _compare_attributes(
    pois: pl.DataFrame, is_point: BoolArray, left: IntArray, right: IntArray
) -> BoolArray:
    """Return whether each pair's categories, levels and references allow it to be one POI."""
    parents = {category.id: category.parent for category in load_taxonomy()}
    attributes = pois.select(
        "category",
        "level",
        *_DISTINGUISHING_COLUMNS,
        parent=pl.col("category").replace_strict(parents),
        is_point=is_point,
    )
    pairs = attributes[left].hstack(attributes[right].select(pl.all().name.suffix("_right")))

    def is_equal(column: str) -> pl.Expr:
        return pl.col(column) == pl.col(f"{column}_right")

    both_points = pl.col("is_point") & pl.col("is_point_right")
    is_same_category = (
        is_equal("category")
        | pl.any_horizontal(pl.col("category", "category_right") == _UNSPECIFIED)
        # A building and its point often differ in detail, but an ATM is not its bank.
        | (is_equal("parent") & ~both_points & (pl.col("parent") != "financial_service"))
    )
    is_duplicate = pl.all_horizontal(
        is_same_category,
        *(is_equal(column).fill_null(True) for column in _DISTINGUISHING_COLUMNS),
        is_equal("level").fill_null(True) | ~both_points,
    )
    return pairs.select(is_duplicate).to_series().to_numpy()
