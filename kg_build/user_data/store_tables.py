"""From a list of points to the tables that are stored for a store list."""

import math
import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from kg_build.readers.messages import format_values
from kg_build.readers.points import PointTable
from kg_core.category_search import create_unknown_category_error
from kg_core.errors import InputError
from kg_core.names import MAX_NAME_LENGTH, NameIndex, normalize_name
from kg_core.spatial.projection import WGS84
from kg_core.taxonomy import list_narrow_categories

DEFAULT_MATCH_METRES = 150
MAX_MATCH_METRES = 2000
COARSE_METRES = 30
"""Coordinates that are rounded by more than this widen a row's match radius."""

STORE_ROWS = pl.Schema(
    {
        "line": pl.Int64(),
        "store_id": pl.String(),
        "name": pl.String(),
        "brand": pl.String(),
        "category": pl.String(),
        "lon": pl.Float64(),
        "lat": pl.Float64(),
        "match_metres": pl.Float64(),
        "is_closed": pl.Boolean(),
        "repeats_line": pl.Int64(),
        "is_complete": pl.Boolean(),
    }
)
"""`repeats_line` is the line of the same store's other row. `is_complete` is `--complete`."""

_STORE_ROW_DEFAULTS = {
    "match_metres": DEFAULT_MATCH_METRES,
    "is_closed": False,
    "is_complete": False,
}
# One store has many licences over the years.
_LICENCE_HEADER = re.compile("licen|permit|许可|許可", re.IGNORECASE)


@dataclass(frozen=True)
class StoreTables:
    """`tables` has `rows`, and `attributes`: the file's other columns as text, by `line`."""

    tables: dict[str, pl.DataFrame]
    notes: list[str]


def to_store_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Return `rows` as `STORE_ROWS`, with defaults for absent columns."""
    absent = [name for name in STORE_ROWS if name not in rows.columns]
    defaults = (pl.lit(_STORE_ROW_DEFAULTS.get(name)).alias(name) for name in absent)
    return rows.with_columns(defaults).select(STORE_ROWS.names()).cast(STORE_ROWS)


def build_store_tables(
    points: PointTable, brand: str | None, category: str | None, match_radius: float, complete: bool
) -> StoreTables:
    if not (math.isfinite(match_radius) and 0 < match_radius <= MAX_MATCH_METRES):
        raise InputError(
            f"--match-radius must be above 0 and at most {MAX_MATCH_METRES} metres, got {match_radius}."
        )
    rows, notes = _assign_categories(_assign_brand(points, brand), category)
    precision = pl.col("precision_metres")
    # Rounded up, so that a list has few distinct radii.
    margin = pl.when(precision > COARSE_METRES).then((precision / 50).ceil() * 50).otherwise(0)
    has_licence_ids = bool(_LICENCE_HEADER.search(points.headers.get("store_id", "")))
    rows = rows.with_columns(
        match_metres=(match_radius + margin).clip(upper_bound=MAX_MATCH_METRES),
        is_complete=pl.lit(complete),
        repeats_line=_find_repeats(rows, has_licence_ids),
    )
    attributes = rows.select("line", "address").with_columns(
        column.alias(f"column:{column.name}") for column in points.attributes
    )
    used = ", ".join(f"{role} is {header!r}" for role, header in points.headers.items())
    if used:
        notes.append(f"Columns: {used}.")
    if points.attributes.width:
        notes.append(f"Kept privately: {format_values(points.attributes.columns, 30)}.")
    return StoreTables(
        {"rows": to_store_rows(rows), "attributes": attributes}, [*points.notes, *notes]
    )


def _assign_brand(points: PointTable, brand: str | None) -> pl.DataFrame:
    rows = points.rows
    if brand is not None:
        if not 0 < len(brand.strip()) <= MAX_NAME_LENGTH:
            raise InputError(
                f"--brand must have 1 to {MAX_NAME_LENGTH} characters, got {len(brand.strip())}."
            )
        if len({normalize_name(name) for name in rows["brand"].drop_nulls().unique()}) > 1:
            raise InputError(
                f"{points.source_name} names several brands in {points.headers['brand']!r}. "
                "Leave --brand out, or ignore that column with --column brand=."
            )
        rows = rows.with_columns(brand=pl.lit(" ".join(brand.split())))
    label_length = pl.max_horizontal(pl.col("name", "brand").str.len_chars())
    for is_invalid, rule in (
        (
            label_length.is_null(),
            "a brand or a name must be given. Give --brand, or --column name=HEADER",
        ),
        (label_length > MAX_NAME_LENGTH, f"a name must have at most {MAX_NAME_LENGTH} characters"),
    ):
        if (invalid_rows := rows.filter(is_invalid)).height:
            raise InputError(f"{points.source_name}, line {invalid_rows['line'][0]}: {rule}.")
    return rows


def _assign_categories(rows: pl.DataFrame, category: str | None) -> tuple[pl.DataFrame, list[str]]:
    categories = list_narrow_categories()
    labels = NameIndex("category", [item.name for item in categories])
    if category is not None:
        if (index := labels.get(category)) is None:
            raise create_unknown_category_error(category)
        return rows.with_columns(category=pl.lit(categories[index].id)), []
    indices = {
        label: labels.get(label[:MAX_NAME_LENGTH])
        for label in rows["category"].drop_nulls().unique(maintain_order=True)
    }
    ids = {label: categories[index].id for label, index in indices.items() if index is not None}
    unknown = [label for label in indices if label not in ids]
    notes = (
        [f"These categories are not in the taxonomy: {format_values(unknown)}."] if unknown else []
    )
    return rows.with_columns(
        category=pl.Series([ids.get(c) for c in rows["category"]], dtype=pl.String)
    ), notes


def _find_repeats(rows: pl.DataFrame, has_licence_ids: bool) -> pl.Series:
    """Return, for each row of a store that has several, the line of its first open row.

    Rows are one store if they have one id and lie close together, or one name and one point.
    """
    labels = (
        normalize_name(f"{brand or ''} {name or ''}")
        for brand, name in rows.select("brand", "name").iter_rows()
    )
    rows = rows.with_columns(label=pl.Series(labels, dtype=pl.String)).with_row_index()
    rows = rows.sort("is_closed", "line")
    by_id = pl.col("line", "lon", "lat").first().over("store_id", "brand").name.prefix("first_")
    rows = rows.with_columns(by_id)
    lon, lat, first_lon, first_lat = (
        rows.select("lon", "lat", "first_lon", "first_lat").to_numpy().T
    )
    distances = np.asarray(WGS84.inv(lon, lat, first_lon, first_lat)[2])
    has_same_id = pl.col("store_id").is_not_null() & pl.Series(distances <= DEFAULT_MATCH_METRES)
    point_key = ["label", "lon", "lat", *([] if has_licence_ids else ["store_id"])]
    # Rounding puts different stores at one point, so only their names can tell.
    is_identifiable = pl.col("name").is_not_null() | (
        pl.col("precision_metres") <= DEFAULT_MATCH_METRES
    )
    first_at_point = pl.col("line").first().over(point_key)
    repeated_line = (
        pl.when(has_same_id & (pl.col("first_line") != pl.col("line")))
        .then("first_line")
        .when(is_identifiable & (first_at_point != pl.col("line")))
        .then(first_at_point)
    )
    return rows.with_columns(repeats_line=repeated_line).sort("index")["repeats_line"]
