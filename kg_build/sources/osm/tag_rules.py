"""The tag rules in `ontology/`, and the category that they assign to each element."""

import tomllib
from dataclasses import dataclass
from functools import cache
from itertools import product

import polars as pl

from kg_core.taxonomy import load_taxonomy, read_ontology_file

ANY = "*"


@dataclass(frozen=True)
class TagSettings:
    """The content of `osm.toml`, which explains each field."""

    place_keys: list[str]
    transport_keys: list[str]
    major: list[str]
    minor: list[str]
    closed_values: list[str]
    lifecycle: list[str]
    never_chains: list[str]
    named_by_place: list[str]
    streets: dict[str, float]
    neighbourhoods: dict[str, float]

    @property
    def kind_keys(self) -> list[str]:
        return self.place_keys + self.transport_keys


@cache
def load_tag_settings() -> TagSettings:
    return TagSettings(**tomllib.loads(read_ontology_file("osm.toml")))


@cache
def load_tag_rules() -> pl.DataFrame:
    """Return one row per tag, or pair of tags, that has a category. A lower `rank` wins."""
    keys = load_tag_settings().kind_keys
    rows = []
    for category in load_taxonomy():
        for rule in category.osm_rules:
            (key, values), (key2, values2) = (
                part.partition("=")[::2] for part in rule.partition("&")[::2]
            )
            weight = (category.id in load_tag_settings().minor) - (
                category.id in load_tag_settings().major
            )
            rank = (3 if values == ANY else 1 + weight) * len(keys) + keys.index(key)
            rows += [
                (key, value, key2, value2, category.id, rank)
                for value, value2 in product(values.split("|"), values2.split("|"))
            ]
    return pl.DataFrame(rows, ["key", "value", "key2", "value2", "category", "rank"], orient="row")


def assign_categories(values: pl.DataFrame) -> pl.DataFrame:
    """Return the `category` of each `row` that matches a rule.

    `values` has a `row`, `key` and `value` for each value of each tag, in the order written.
    """
    indexed = values.lazy().with_row_index("position")
    single_tag_rules = (
        load_tag_rules().lazy().filter(key2="").select("key", "value", "category", "rank")
    )
    exact_matches = indexed.join(single_tag_rules, on=["key", "value"])
    wildcard_matches = indexed.join(single_tag_rules.filter(value=ANY).drop("value"), on="key")
    second_tags = indexed.select("row", key2="key", value2="value", position2="position")
    pair_matches = indexed.join(load_tag_rules().lazy(), on=["key", "value"]).join(
        second_tags, on=["row", "key2", "value2"]
    )
    return (
        pl.concat([exact_matches, wildcard_matches, pair_matches], how="diagonal")
        .sort("rank", "position", "position2", nulls_last=True)
        .unique("row", keep="first")
        .select("row", "category")
        .collect()
    )
