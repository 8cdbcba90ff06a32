"""The table in which a build keeps its basemap, and the rules of `ontology/basemap.toml`."""

import tomllib
from functools import cache
from typing import Any

import polars as pl

from kg_core.taxonomy import read_ontology_file

BASEMAP = pl.Schema({"kind": pl.String(), "name": pl.String(), "geometry": pl.Binary()})
"""One row per feature other than a street. `geometry` is WKB, in degrees.

`kind` is a key of the rules' `areas`, `lines` or `places`, or `EXTENT_KIND`.
"""

EXTENT_KIND = "extent"
"""The kind of the one rectangle that the basemap covers. Every feature is clipped to it."""


@cache
def load_basemap_rules() -> dict[str, Any]:
    return tomllib.loads(read_ontology_file("basemap.toml"))


def build_kind_expression(column: str, section: str) -> pl.Expr:
    """Return the kind under which the rules' `section` lists the value of `column`, or null."""
    rules = load_basemap_rules()[section]
    kinds = {value: kind for kind, values in rules.items() for value in values}
    return pl.col(column).replace_strict(kinds, default=None, return_dtype=pl.String)
