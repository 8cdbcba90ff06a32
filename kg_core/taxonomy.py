"""The category taxonomy, and the data files of `ontology/`."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import NamedTuple


class Category(NamedTuple):
    id: str
    name: str
    parent: str | None
    osm_rules: tuple[str, ...] = ()


def read_ontology_file(name: str) -> str:
    return files("kg_core").joinpath("ontology", name).read_text(encoding="utf-8")


def to_category_id(label: str) -> str:
    return re.sub(r"\W+", "_", label.strip().lower())


@cache
def load_taxonomy() -> tuple[Category, ...]:
    """Return all categories, parents before children."""
    categories = []
    for broad, mediums in tomllib.loads(read_ontology_file("taxonomy.toml")).items():
        categories.append(Category(to_category_id(broad), broad, None))
        for medium, narrows in mediums.items():
            categories.append(Category(to_category_id(medium), medium, to_category_id(broad)))
            categories += [
                Category(to_category_id(narrow), narrow, to_category_id(medium), tuple(rules))
                for narrow, rules in narrows.items()
            ]
    return tuple(categories)


def list_narrow_categories() -> list[Category]:
    parents = {category.parent for category in load_taxonomy()}
    return [category for category in load_taxonomy() if category.id not in parents]
