"""Narrow categories by name, or by the OpenStreetMap tag values that they cover."""

import re
from functools import cache

from kg_core.errors import NotFoundError
from kg_core.names import MAX_NAME_LENGTH, NameIndex
from kg_core.taxonomy import list_narrow_categories

_TAG_VALUES = re.compile(r"=([^&]+)")


def search_categories(text: str) -> list[str]:
    """Return the names of the categories that match `text`, best first, or all if it is blank."""
    names, name_index = _index_categories()
    if not text.strip():
        return sorted(names)
    return [names[index] for index in name_index.search_names(text[:MAX_NAME_LENGTH])]


def create_unknown_category_error(label: str) -> NotFoundError:
    return NotFoundError(f"There is no category named {label!r}.", search_categories(label)[:5])


@cache
def _index_categories() -> tuple[list[str], NameIndex]:
    categories = list_narrow_categories()
    # A rule's last condition is its most specific: `amenity=cafe&cuisine=juice` is about juice.
    keywords = {
        index: [
            value
            for rule in category.osm_rules
            for values in _TAG_VALUES.findall(rule)[-1:]
            for value in values.split("|")
        ]
        for index, category in enumerate(categories)
    }
    names = [category.name for category in categories]
    return names, NameIndex("category", names, keywords)
