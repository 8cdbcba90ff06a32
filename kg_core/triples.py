"""A city as labelled triples, the form in which embedding models take a graph."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from kg_core.city import City

TARGET_RELATION = "hasSiteIn"
"""From a brand to a region where it has a site. It follows from `brandOf` and `locateAt`."""

CATEGORY_RELATION = "brandCategory"
"""From a brand to its main category. It summarises `brandOf` and `categoryOf`."""

# Table, head column and kind, tail column and kind.
_RELATIONS = {
    "brandOf": ("pois", "brand", "brand", "id", "poi"),
    "locateAt": ("pois", "id", "poi", "region", "region"),
    "belongTo": ("pois", "id", "poi", "area", "area"),
    "categoryOf": ("pois", "id", "poi", "category", "category"),
    "subCategoryOf": ("categories", "id", "category", "parent", "category"),
    "competitive": ("competitive", "a", "brand", "b", "brand"),
    "related": ("related", "a", "brand", "b", "brand"),
    "nearBy": ("near_by", "a", "region", "b", "region"),
    "similar": ("similar", "a", "region", "b", "region"),
    TARGET_RELATION: ("pois", "brand", "brand", "region", "region"),
    CATEGORY_RELATION: ("brands", "id", "brand", "category", "category"),
}
RELATIONS = tuple(name for name in _RELATIONS if name != CATEGORY_RELATION)
"""The nine relations of OpenSiteRec, and `TARGET_RELATION`."""

_ESCAPES = {"%": "%25", "\t": "%09", "\n": "%0A", "\r": "%0D", '"': "%22"}


def build_labelled_triples(city: City, relations: Sequence[str] = RELATIONS) -> pl.DataFrame:
    """Return the distinct triples of `relations`, as the columns `head`, `relation` and `tail`."""
    return pl.concat(
        getattr(city, table)
        .select(
            head=build_entity_label(head_kind, head),
            relation=pl.lit(name),
            tail=build_entity_label(tail_kind, tail),
        )
        .drop_nulls()
        .unique(maintain_order=True)
        for name, (table, head, head_kind, tail, tail_kind) in _RELATIONS.items()
        if name in relations
    )


def format_tsv(table: pl.DataFrame, include_header: bool = False) -> str:
    """Return unquoted TSV. Entity labels already have their metacharacters percent-encoded."""
    return table.write_csv(separator="\t", include_header=include_header, quote_style="never")


def list_entity_labels(city: City, kind: Literal["brand", "region"]) -> pl.Series:
    """Return the label of each row of the city's brands or regions."""
    table = city.brands if kind == "brand" else city.regions
    return table.select(label=build_entity_label(kind, "id")).to_series()


def build_entity_label(kind: str, column: str) -> pl.Expr:
    """Return labels such as `brand:Starbucks`, with TSV metacharacters percent-encoded."""
    return f"{kind}:" + pl.col(column).str.replace_many(_ESCAPES)
