"""Applying a stored dataset of the user's to a city."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import polars as pl

from kg_build.user_data.region_data import (
    MEASURE_ROWS,
    OUTLINE_ROWS,
    apply_region_data,
    build_outline_rows,
)
from kg_build.user_data.region_keys import match_region_keys
from kg_build.user_data.region_tables import is_label_header
from kg_build.user_data.store_lists import apply_store_list
from kg_build.user_data.store_tables import to_store_rows
from kg_core.city import City
from kg_core.names import normalize_name
from kg_core.schemas import SOURCES, build_table

DatasetTables = Mapping[str, pl.DataFrame]
"""A store list has `rows` and `attributes`. Region data has `rows` and `outlines`, and the kind
of each measure in `attributes`, which a format 1 dataset lacks."""


def apply_dataset(
    city: City, name: str, kind: str, tables: DatasetTables
) -> tuple[City, pl.DataFrame]:
    """Return the city with the dataset, and a table with the `outcome` of each `line`."""
    source = build_table(
        SOURCES, {"id": [f"~{name}"], "name": [name], "credit": [f"own data from {name}"]}
    )
    city = replace(city, sources=build_table(SOURCES, pl.concat([city.sources, source])))
    if kind == "stores":
        return apply_store_list(city, name, to_store_rows(tables["rows"]))
    return apply_region_data(city, tables)


def list_subjects(kind: str, tables: DatasetTables) -> list[str]:
    """Return the brands that a store list states, or the measures of region data."""
    if kind == "stores":
        return sorted({normalize_name(brand) for brand in tables["rows"]["brand"].drop_nulls()})
    return sorted(name for name in set(tables["rows"]["measure"]) if not is_label_header(name))


def upgrade_format_1_tables(kind: str, rows: pl.DataFrame, cities: Iterable[City]) -> DatasetTables:
    """Convert a format 1 dataset, whose region data has keys and no outlines.

    `cities` are the stored builds, newest first. The first in which any key fits gives the outlines.
    """
    if kind == "stores":
        return {"rows": to_store_rows(rows)}
    by_id = rows["region_id"].count() > 0
    keys = rows.select("line", key="region_id" if by_id else "region").unique(maintain_order=True)
    outlines = pl.DataFrame(schema=OUTLINE_ROWS)
    for city in cities:
        outlines = build_outline_rows(
            city, keys["line"], match_region_keys(city, keys["key"], by_id)
        )
        if outlines.height:
            break
    return {"rows": rows.select(MEASURE_ROWS.names()).cast(MEASURE_ROWS), "outlines": outlines}
