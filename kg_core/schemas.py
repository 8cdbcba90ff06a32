"""A city as a few typed tables. Coordinates are WGS 84 degrees and outlines are WKT."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from kg_core.names import get_id_sort_key
from kg_core.taxonomy import load_taxonomy

_TEXT = pl.String()
_TEXT_LIST = pl.List(pl.String())

POIS = pl.Schema(
    {
        "id": _TEXT,
        "name": _TEXT,
        "brand": _TEXT,
        "matched_by": _TEXT,
        "category": _TEXT,
        "lon": pl.Float64(),
        "lat": pl.Float64(),
        "region": _TEXT,
        "area": _TEXT,
        "order": pl.Int64(),
        "origins": _TEXT_LIST,
    }
)
BRANDS = pl.Schema(
    {
        "id": _TEXT,
        "name": _TEXT,
        "category": _TEXT,
        "wikidata": _TEXT,
        "former_wikidata": _TEXT_LIST,
        "aliases": _TEXT_LIST,
        "owners": _TEXT_LIST,
    }
)
REGIONS = pl.Schema({"id": _TEXT, "name": _TEXT, "district": _TEXT, "outline": _TEXT})
AREAS = pl.Schema({"id": _TEXT, "name": _TEXT, "outline": _TEXT})
CATEGORIES = pl.Schema({"id": _TEXT, "name": _TEXT, "parent": _TEXT})
SOURCES = pl.Schema(
    {
        "id": _TEXT,
        "name": _TEXT,
        "url": _TEXT,
        "licence": _TEXT,
        "credit": _TEXT,
        "date": _TEXT,
        "supplies": _TEXT_LIST,
    }
)
MEASURES = pl.Schema({"id": _TEXT, "name": _TEXT, "region": _TEXT, "value": pl.Float64()})
LINKS = pl.Schema({"a": _TEXT, "b": _TEXT})
OWN_STORES = pl.Schema(
    {"poi": pl.String(), "dataset": pl.String(), "line": pl.Int64(), "store_id": pl.String()}
)
"""The row of a user's dataset behind each of its open stores. It never becomes triples."""

SCHEMAS = {
    "pois": POIS,
    "brands": BRANDS,
    "regions": REGIONS,
    "areas": AREAS,
    "categories": CATEGORIES,
    "sources": SOURCES,
    "measures": MEASURES,
    "near_by": LINKS,
    "similar": LINKS,
    "competitive": LINKS,
    "related": LINKS,
}


def build_table(
    schema: pl.Schema, data: pl.DataFrame | Mapping[str, Any] | None = None
) -> pl.DataFrame:
    """Return `data` with exactly the columns of `schema`, in canonical row order.

    Absent columns are null and lists are sorted sets. POIs are in source order, links in
    text order, and other tables in id order, so that a row index also breaks ties by id.
    """
    if not isinstance(data, pl.DataFrame):
        data = pl.DataFrame(dict(data or {}), schema={name: schema[name] for name in data or {}})
    if data.is_empty():
        return pl.DataFrame(schema=schema)
    missing_columns = [pl.lit(None).alias(name) for name in schema if name not in data.columns]
    frame = data.with_columns(missing_columns).select(list(schema)).cast(schema)
    frame = frame.with_columns(pl.col(_TEXT_LIST).fill_null([]).list.unique().list.sort())
    if schema is LINKS:
        return frame.sort("a", "b")
    if schema is POIS:
        return frame.sort("order")
    keys = [get_id_sort_key(identifier) for identifier in frame["id"]]
    return frame[sorted(range(len(keys)), key=keys.__getitem__)]


def make_symmetric(pairs: pl.DataFrame) -> pl.DataFrame:
    """Return the distinct links in directed_pairs directions, without self-loops."""
    pairs = pairs.select("a", "b").cast(LINKS)
    directed_pairs = pl.concat([pairs, pairs.select(a="b", b="a")])
    return build_table(LINKS, directed_pairs.filter(pl.col("a") != pl.col("b")).unique())


def get_row_indices(ids: pl.Series, table: pl.DataFrame) -> pl.Series:
    """Return the row index in `table` of each id, or -1 for an unknown id."""
    rows = pl.int_range(table.height, eager=True)
    return ids.replace_strict(table["id"], rows, default=-1, return_dtype=pl.Int64)


def compute_group_modes(frame: pl.DataFrame, by: str, column: str) -> pl.DataFrame:
    """Return, for each value of `by`, the most frequent value of `column`. Ties go to the smallest."""
    return (
        frame.drop_nulls([by, column])
        .group_by(by, column)
        .len()
        .sort("len", column, descending=[True, False])
        .unique(by, keep="first", maintain_order=True)
        .select(by, column)
    )


def build_category_table() -> pl.DataFrame:
    """Return the taxonomy as a city's `categories` table."""
    rows = [category[:3] for category in load_taxonomy()]
    return build_table(CATEGORIES, pl.DataFrame(rows, schema=CATEGORIES, orient="row"))
