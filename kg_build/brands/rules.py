"""The brand rules in `ontology/brands.toml`, and the taxonomy lookups that they need."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from kg_build.sources.osm.tag_rules import load_tag_settings
from kg_core.taxonomy import load_taxonomy, read_ontology_file


@dataclass(frozen=True)
class BrandRules:
    """The content of `brands.toml`, which documents each field."""

    unspecific_categories: list[str]
    machine_categories: list[str]
    branch_machine_categories: list[str]
    anchor_categories: list[str]
    anchor_services: list[str]
    forecourt_services: list[str]
    dealer_categories: list[str]
    fixture_kinds: list[str]
    non_chain_kinds: list[str]
    non_chain_categories: list[str]
    short_name_categories: list[str]
    branch_words: str
    common_words: str
    professional_titles: str
    legal_suffixes: str
    store_words: str
    number_words: str
    descriptors: dict[str, str]


@cache
def load_brand_rules() -> BrandRules:
    return BrandRules(**tomllib.loads(read_ontology_file("brands.toml")))


@cache
def get_lineage(category: str) -> tuple[str, str, str]:
    """Return the `(narrow, medium, broad)` ids of a narrow category. An unknown one repeats."""
    parents = {node.id: node.parent for node in load_taxonomy()}
    medium = parents.get(category) or category
    return category, medium, parents.get(medium) or medium


def expand_categories(categories: Iterable[str]) -> frozenset[str]:
    """Return the ids of `categories` and of their descendants."""
    roots = set(categories)
    return frozenset(node.id for node in load_taxonomy() if roots & set(get_lineage(node.id)))


@cache
def load_chain_categories() -> frozenset[str]:
    """Return the categories in which POIs with one name are likely to be one business."""
    all_categories = frozenset(node.id for node in load_taxonomy())
    return all_categories - expand_categories(load_tag_settings().never_chains)


@cache
def load_location_name_categories() -> frozenset[str]:
    """Return the categories in which a name is usually a brand and a location."""
    return frozenset(load_tag_settings().named_by_place)


@cache
def load_kind_categories() -> dict[str, str]:
    """Return the category of each kind, such as `amenity/cafe`, that a one-tag rule names."""
    return {
        f"{key}/{value}": node.id
        for node in load_taxonomy()
        for key, _, values in (rule.partition("=") for rule in node.osm_rules if "&" not in rule)
        for value in values.split("|")
    }
