"""Matching one POI against an index of known brands."""

from collections.abc import Collection, Iterator
from itertools import accumulate, dropwhile
from typing import NamedTuple

from kg_build.brands.branch_suffixes import (
    MAX_WORDS,
    iter_inferred_stems,
    iter_word_prefixes,
    list_delimited_stems,
    list_trailing_segments,
    strip_generic_prefix,
)
from kg_build.brands.generic_names import is_descriptive, load_generic_words
from kg_build.brands.locations import Location
from kg_build.brands.name_keys import (
    has_non_latin_script,
    make_key,
    split_bilingual_name,
    split_key_words,
)
from kg_build.brands.nsi_index import BrandIndex, Entry
from kg_build.brands.rules import load_brand_rules, load_location_name_categories

MIN_DISTINCTIVE_LENGTH = 9
"""Unrelated businesses rarely share a name with this many UTF-8 bytes of non-generic words."""

_COMMERCIAL_KEYS = ("shop/", "office/", "amenity/", "healthcare/", "craft/")


class PoiRecord(NamedTuple):
    """The attributes of a POI that brand resolution reads."""

    id: str
    name: str
    names: list[str]
    category: str
    kinds: list[str]
    brand_names: list[str]
    wikidata: str | None
    not_wikidata: list[str]
    branch: str | None
    location: Location


class Match(NamedTuple):
    """`brand` is the brand's id: its Wikidata item, or else a key made from its name."""

    brand: str
    name: str
    method: str


def match_poi(
    index: BrandIndex, poi: PoiRecord, names: list[str], local_words: Collection[str]
) -> tuple[Entry, bool] | None:
    """Return the entry that one of `names` matches, and whether a branch name was removed."""
    has_location_name = poi.category in load_location_name_categories()
    if not (poi.branch or _can_match(index, names, has_location_name)):
        return None
    parts = (part for name in names for part in split_bilingual_name(name))
    spellings = list(dict.fromkeys([*names, *parts]))

    def find_entry(text: str, any_kind: bool = False) -> Entry | None:
        return index.find_entry(text, poi.kinds, poi.location, poi.not_wikidata, any_kind)

    for name in spellings:
        if entry := find_entry(name):
            return entry, False
    for name in spellings:
        for stem, allows_alias in _iter_stems(name, poi.branch, has_location_name, local_words):
            entry = find_entry(stem)
            if (
                entry
                and _is_specific(stem, index, poi)
                and (allows_alias or _is_primary_name(stem, entry, poi))
            ):
                return entry, True
    if poi.category in load_brand_rules().dealer_categories:
        words = split_key_words(poi.name)[:MAX_WORDS]
        for start in range(1, len(words)):
            for part in iter_word_prefixes(" ".join(words[start:])):
                entry = find_entry(part)
                if entry and _is_specific(part, index, poi) and _is_primary_name(part, entry, poi):
                    return entry, True
    for name in spellings:
        # Mappers and the index often list one chain under different kinds.
        entry = find_entry(name, any_kind=True) if is_distinctive(name) else None
        if entry and _is_specific(name, index, poi) and _are_commercial(entry, poi):
            return entry, False
    return None


def count_specific_bytes(name: str) -> int:
    """Return the UTF-8 length of the words of `name` that are not generic."""
    generic_words = load_generic_words()
    return sum(len(word.encode()) for word in split_key_words(name) if word not in generic_words)


def is_distinctive(name: str) -> bool:
    return count_specific_bytes(name) >= MIN_DISTINCTIVE_LENGTH


def _can_match(index: BrandIndex, names: list[str], has_location_name: bool) -> bool:
    """Return False only if no stem of `names` is in `index`. This rejects most POIs cheaply."""
    generic_words = load_generic_words()
    for name in names:
        words = split_key_words(name)
        if not words or index.has_any_key(accumulate(words)):
            return True
        if not name.isascii() and has_non_latin_script(name):
            return True
        if has_location_name:
            if any(index.has_any_key(accumulate(words[i:])) for i in range(1, len(words))):
                return True
        elif words[0] in generic_words:
            specific_words = dropwhile(generic_words.__contains__, words)
            if index.has_any_key(["".join(specific_words)]):
                return True
    return False


def _iter_stems(
    name: str, branch: str | None, has_location_name: bool, local_words: Collection[str]
) -> Iterator[tuple[str, bool]]:
    """Yield each part of `name` that may be its brand, and whether it may match an alias."""
    for stem in list_delimited_stems(name, branch):
        yield stem, True
    for stem in iter_inferred_stems(name, local_words):
        yield stem, has_location_name or is_distinctive(stem)
    for prefix in iter_word_prefixes(name):
        if has_location_name or (" " in prefix and is_distinctive(prefix)):
            yield prefix, has_location_name
    if has_location_name:
        for segment in (strip_generic_prefix(name), *list_trailing_segments(name)):
            yield from ((prefix, True) for prefix in iter_word_prefixes(segment))
    else:
        yield strip_generic_prefix(name), False


def _is_specific(text: str, index: BrandIndex, poi: PoiRecord) -> bool:
    return (
        len(make_key(text)) > 1
        and not is_descriptive(text)
        and not index.is_generic(text, poi.kinds)
    )


def _is_primary_name(text: str, entry: Entry, poi: PoiRecord) -> bool:
    """Return whether `text` is a primary name of `entry`. A short one needs the same kind too."""
    is_kind_valid = entry.kinds[0] in poi.kinds or is_distinctive(text)
    return is_kind_valid and make_key(text) in map(make_key, (entry.name, *entry.names))


def _are_commercial(entry: Entry, poi: PoiRecord) -> bool:
    """Return whether both are shops, offices or amenities. A park may share a name by chance."""
    return all(
        kinds and kinds[0].startswith(_COMMERCIAL_KEYS) for kinds in (entry.kinds, poi.kinds)
    )
