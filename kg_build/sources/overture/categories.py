"""Overture's categories as OpenStreetMap tags and as categories of the taxonomy."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import polars as pl

from kg_build.sources.osm.tag_rules import assign_categories
from kg_core.taxonomy import read_ontology_file

_UNKNOWN_TAG = "amenity=yes"


class CategoryRules(NamedTuple):
    """The content of `overture.toml`. `tags` is by category, and None excludes a category."""

    tags: dict[str, str | None]
    patterns: dict[str, str]


@cache
def load_category_rules() -> CategoryRules:
    document = tomllib.loads(read_ontology_file("overture.toml"))
    tags = {name: tag for tag, names in document["tags"].items() for name in names.split()}
    return CategoryRules(tags | dict.fromkeys(document["excluded"].split()), document["patterns"])


def map_categories(lineages: pl.Series) -> pl.DataFrame:
    """Return the `category` and `kinds` of each lineage, or nulls if it is excluded.

    A lineage is a place's Overture categories, most specific first, separated by spaces.
    """
    distinct = lineages.unique().to_frame("lineage").with_row_index("row")
    tags = [_find_tags(lineage.split()) for lineage in distinct["lineage"]]
    values = pl.DataFrame(
        [(row, *tag.split("=")) for row, row_tags in enumerate(tags) for tag in row_tags],
        schema={"row": pl.UInt32, "key": pl.String, "value": pl.String},
        orient="row",
    )
    kinds = pl.Series([row_tags[0].replace("=", "/") if row_tags else None for row_tags in tags])
    mapping = distinct.with_columns(kinds=kinds.cast(pl.String)).join(
        assign_categories(values), on="row"
    )
    return (
        lineages.to_frame("lineage")
        .join(mapping, on="lineage", how="left", maintain_order="left")
        .select("category", pl.concat_list("kinds"))
    )


def _find_tags(lineage: Sequence[str]) -> list[str]:
    rules = load_category_rules()
    for name in lineage:
        if name in rules.tags:
            tag = rules.tags[name]
            return tag.split("&") if tag else []
    for pattern, tag in rules.patterns.items():
        if lineage and re.fullmatch(pattern, lineage[0]):
            return tag.split("&")
    return [_UNKNOWN_TAG]
