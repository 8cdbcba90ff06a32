"""Counts, distances and lists in plain English."""

import re
from collections.abc import Sequence
from functools import cache

# A label that ends in another word, such as "Chinese Cuisine", needs the noun "place" appended.
_POI_NOUN_PATTERN = re.compile(
    r"\b(shop|store|restaurant|bank|hotel|hostel|motel|house|pharmacy|station|centre|venue|facility|"
    r"practice|school|university|supermarket|office|library|park|ATM|hospital|museum|mall|florist|"
    r"laundromat|box|locker|agent|agency|nightclub|toilet|fountain|machine|lender|changer|service|site)$"
)
_ACRONYMS = {"atm", "b2b"}
_PROPER_ADJECTIVES = {
    "chinese",
    "japanese",
    "indian",
    "asian",
    "american",
    "italian",
    "spanish",
    "mexican",
    "western",
}


def format_count(number: int, label: str = "place", other: bool = False) -> str:
    """Return text such as "no banks", "1 other pharmacy" or "3 Chinese cuisine places"."""
    return f"{number or 'no':{',' if number else ''}} {'other ' * other}{inflect_label(label)[number != 1]}"


def format_amount(value: float, digits: int = 4) -> str:
    """Return `value` to `digits` significant digits, without rounding its integer part."""
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:,.{digits}g}"


def format_distance(km: float) -> str:
    return f"{max(10, round(km * 100) * 10)} m" if km < 0.995 else f"{km:.1f} km"


def format_region_name(region: str, district: str | None) -> str:
    """Append `district`, unless `region` names it or already ends in a neighbourhood."""
    has_locality = not district or district in region or ", " in region
    return region if has_locality else f"{region}, {district}"


def join_phrases(items: Sequence[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


@cache
def inflect_label(label: str) -> tuple[str, str]:
    """Return the singular and plural noun phrases for a category label."""
    words = label.lower().split()
    singular = " ".join(
        word.upper() if word in _ACRONYMS else word.title() if word in _PROPER_ADJECTIVES else word
        for word in words
    )
    if not _POI_NOUN_PATTERN.search(singular) and not singular.endswith("place"):
        singular += " place"
    return singular, re.sub(r"(?<=x)$", "e", re.sub("y$", "ie", singular)) + "s"
