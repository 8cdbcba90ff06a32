"""The Huff model's options, and its defaults by category from `ontology/demand.toml`."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

from kg_core.errors import InputError
from kg_core.spatial.travel_mode import TravelMode

MAX_MINUTES = 60
MAX_METRES = 50_000
MAX_DECAY = 6


@dataclass(frozen=True)
class HuffOptions:
    """Overrides of the Huff model's defaults. For a column, "" means that none is used."""

    mode: TravelMode | None = None
    """How customers travel. Default: the category's, or `radius` in a city without streets."""
    minutes: float | None = None
    """The reach in minutes of walking or driving. Default: the category's."""
    metres: float | None = None
    """The reach as a distance, in place of `minutes`."""
    decay: float | None = None
    """The power by which attraction falls with cost. Default: fitted to sales, or else 2."""
    size: str | None = None
    """The store lists' column of floor area. Default: one with a usual header."""
    sales: str | None = None
    """The store lists' column of sales. Default: one with a usual header."""

    def __post_init__(self) -> None:
        validate_travel_limit(self.mode, self.minutes, self.metres)
        if self.decay is not None and not 0 <= self.decay <= MAX_DECAY:
            raise InputError(f"`decay` must be between 0 and {MAX_DECAY}, got {self.decay}.")


def validate_travel_limit(mode: str | None, minutes: float | None, metres: float | None) -> None:
    if mode not in (None, "walk", "drive", "radius"):
        raise InputError(f"`mode` must be walk, drive or radius, got {mode!r:.80}.")
    if minutes is not None and metres is not None:
        raise InputError(f"Give `minutes` or `metres`, not both; got {minutes:g} and {metres:g}.")
    if minutes is not None and mode == "radius":
        raise InputError("`mode` radius has no speed. Give `metres`, or the mode walk or drive.")
    for name, value, maximum in (("minutes", minutes, MAX_MINUTES), ("metres", metres, MAX_METRES)):
        if value is not None and not (math.isfinite(value) and 0 < value <= maximum):
            raise InputError(f"`{name}` must be above 0 and at most {maximum:,}, got {value:g}.")


@cache
def load_demand_settings() -> dict[str, Any]:
    import tomllib

    from kg_core.taxonomy import read_ontology_file

    return tomllib.loads(read_ontology_file("demand.toml"))


def get_category_reach(category_id: str) -> dict[str, Any]:
    """Return the category's entry of `reaches`."""
    reaches = load_demand_settings()["reaches"]
    matches = (
        reach
        for ancestor in _list_ancestors(category_id)
        for reach in reaches.values()
        if ancestor in reach["categories"]
    )
    return next(matches, reaches["district"])


@cache
def list_commercial_categories() -> list[str]:
    commercial = set(load_demand_settings()["commercial"])
    return [key for key in _load_parents() if commercial & set(_list_ancestors(key))]


@cache
def _load_parents() -> dict[str, str | None]:
    from kg_core.taxonomy import load_taxonomy

    return {category.id: category.parent for category in load_taxonomy()}


def _list_ancestors(category_id: str) -> list[str]:
    """Return the category, its parent and its grandparent."""
    parent = _load_parents().get(category_id)
    return [category_id, *(_list_ancestors(parent) if parent else [])]
