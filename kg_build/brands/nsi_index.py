"""The name-suggestion-index: known brands, with their aliases, POI kinds and countries."""

import copy
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from kg_build.brands.locations import Location, LocationSets
from kg_build.brands.name_keys import is_wikidata_id, make_key
from kg_core.errors import InputError
from kg_core.io.downloads import download_file, get_cache_directory, is_cached

VERSION = "9.0.20261121"
BLOB_IDS = {
    "json/nsi.min.json": "f1e0ecb963f20a9205e6b656f050ef8ded8a9780",
    "json/featureCollection.min.json": "5def7e5596ba02563689cfe6d148d29edd03c800",
    "json/genericWords.min.json": "ce2382a685532e6af08d94ff6c564257648389e4",
    "json/matchGroups.min.json": "e27d9469f1efd17b735f12c83e5719e65d3ce549",
    "json/replacements.min.json": "4f9f14542f301fc3ee759f759252a70369d7dea0",
}

_BASE_URL = f"https://cdn.jsdelivr.net/npm/name-suggestion-index@{VERSION}/dist"
_NAME_TAGS = ("name", "official_name", "short_name", "alt_name")
_NAME_TAG_PATTERN = re.compile(r"(\w+)(:short)?(:[a-z]{2,3}([-_]\w+)?)?")
# The index lists postal services under operators, although they trade under those names.
_OPERATOR_KINDS = {"amenity/post_office", "amenity/post_box"}
_ALL_KINDS = ""


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    """One brand in one format. `brand` is its Wikidata item, or else its name key.

    `kinds[0]` is the format. `names` are primary, and `aliases` are alternative names.
    `match_names` are aliases to which the exclude lists do not apply.
    """

    brand: str
    name: str
    kinds: tuple[str, ...]
    names: tuple[str, ...]
    aliases: tuple[str, ...]
    location_set: Mapping[str, Any]
    match_names: tuple[str, ...] = ()


class BrandIndex:
    """The entries that may apply at `locations`. It is empty if `directory` is None."""

    def __init__(self, directory: Path | None, locations: Iterable[Location]) -> None:
        self.version: str | None = None
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        self.replacements: dict[str, str] = {}
        self._match_groups: dict[str, set[str]] = defaultdict(set)
        self._exclude_lists: dict[str, list[str]] = defaultdict(list)
        self._exclude_patterns: dict[str, re.Pattern[str]] = {}
        self._entries_by_key: dict[str, list[tuple[Entry, bool]]] = defaultdict(list)
        self._excluded_keys: dict[Entry, set[str]] = {}
        self._location_sets = LocationSets([])
        if directory:
            samples = {(location.country, location.zone): location for location in locations}
            try:
                self._load_directory(directory, samples.values())
            except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(
                    f"{directory} is not a copy of the name-suggestion-index's dist/ directory, "
                    f"with {', '.join(BLOB_IDS)} ({error})."
                ) from None

    def add_entry(self, entry: Entry) -> None:
        self.entries[entry.brand].append(entry)
        keys = dict.fromkeys(map(make_key, (*entry.match_names, *entry.aliases)), False)
        keys |= dict.fromkeys(map(make_key, entry.names), True)
        for name_key, is_primary in keys.items():
            self._entries_by_key[name_key].append((entry, is_primary))

    def copy_without_entries(self) -> "BrandIndex":
        index = copy.copy(self)
        index.entries, index._entries_by_key = defaultdict(list), defaultdict(list)
        return index

    def has_any_key(self, name_keys: Iterable[str]) -> bool:
        return not self._entries_by_key.keys().isdisjoint(name_keys)

    def has_brand_at(self, brand: str, location: Location) -> bool:
        return any(
            self._location_sets.score_location(entry.location_set, location)
            for entry in self.entries.get(brand, ())
        )

    def expand_kinds(self, kinds: Iterable[str]) -> set[str]:
        """Return `kinds` and the kinds that share a match group with one of them."""
        return {other for kind in kinds for other in (kind, *self._match_groups.get(kind, ()))}

    def is_generic(self, name: str, kinds: Iterable[str]) -> bool:
        """Return whether `name` is in the global generic words or the exclude list of a kind."""
        return any(self._is_excluded(name, kind) for kind in (_ALL_KINDS, *kinds))

    def find_entry(
        self,
        name: str,
        kinds: Collection[str],
        location: Location,
        not_wikidata: Collection[str] = (),
        any_kind: bool = False,
    ) -> Entry | None:
        """Return the best entry for `name`, or None if there is none or two brands tie."""
        name_key = make_key(name)
        if name_key not in self._entries_by_key:
            return None
        related_kinds = self.expand_kinds(kinds)
        wildcards = tuple(kind.removesuffix("yes") for kind in kinds if kind.endswith("/yes"))
        scores = {}
        for entry, is_primary in self._entries_by_key[name_key]:
            kind_score = (entry.kinds[0] in kinds) + (not related_kinds.isdisjoint(entry.kinds))
            if wildcards and not kind_score:
                # As in the index's own matcher, shop=yes matches every kind of shop.
                entry_kinds = self.expand_kinds(entry.kinds[:1])
                kind_score = any(kind.startswith(wildcards) for kind in entry_kinds)
            if (
                not (kind_score or (any_kind and is_primary))
                or entry.brand in not_wikidata
                or name_key in self._get_excluded_keys(entry)
            ):
                continue
            if locality := self._location_sets.score_location(entry.location_set, location):
                has_item = is_wikidata_id(entry.brand)
                scores[entry] = (
                    kind_score > 0,
                    locality > 1,
                    is_primary,
                    kind_score,
                    locality,
                    has_item,
                )
        best_score = max(scores.values(), default=None)
        best_entries = [entry for entry, score in scores.items() if score == best_score]
        return best_entries[0] if len({entry.brand for entry in best_entries}) == 1 else None

    def _is_excluded(self, name: str, kind: str) -> bool:
        if not self._exclude_lists.get(kind):
            return False
        if kind not in self._exclude_patterns:
            pattern = "|".join(self._exclude_lists[kind])
            self._exclude_patterns[kind] = re.compile(pattern, re.IGNORECASE)
        return bool(self._exclude_patterns[kind].search(name))

    def _get_excluded_keys(self, entry: Entry) -> set[str]:
        """Return the keys that `entry` has only through names in its kind's exclude list."""
        if entry not in self._excluded_keys:
            names = (*entry.names, *entry.aliases)
            allowed = [name for name in names if not self._is_excluded(name, entry.kinds[0])]
            allowed_keys = map(make_key, (*allowed, *entry.match_names))
            self._excluded_keys[entry] = set(map(make_key, names)).difference(allowed_keys)
        return self._excluded_keys[entry]

    def _load_directory(self, directory: Path, samples: Collection[Location]) -> None:
        def read_json(name: str, schema: Any = Any) -> Any:
            content = (directory / "json" / f"{name}.min.json").read_bytes()
            return msgspec.json.decode(content, type=schema)

        self._location_sets = LocationSets(read_json("featureCollection")["features"])
        self._exclude_lists[_ALL_KINDS] = read_json("genericWords")["genericWords"]
        for old_item, replacement in read_json("replacements")["replacements"].items():
            if replacement.get("wikidata"):
                self.replacements[old_item] = replacement["wikidata"]
        for group in (*read_json("matchGroups")["matchGroups"].values(), _OPERATOR_KINDS):
            for kind in group:
                self._match_groups[kind].update(group)
        # Most of the file is operators and transit networks, which stay unparsed.
        index = read_json("nsi", dict[str, dict[str, msgspec.Raw]])
        self.version = msgspec.json.decode(index["_meta"]["version"])
        for path, raw_category in index["nsi"].items():
            tree, kind = path.split("/", 1)
            if tree == "brands" or kind in _OPERATOR_KINDS:
                category = msgspec.json.decode(raw_category)
                exclude = category["properties"].get("exclude", {})
                self._exclude_lists[kind] += exclude.get("generic", []) + exclude.get("named", [])
                for item in category["items"]:
                    if self._location_sets.can_contain(item["locationSet"], samples):
                        self.add_entry(_parse_entry(item, kind, tree.removesuffix("s")))


def locate_index_directory(offline: bool) -> Path | None:
    """Return the cached index, downloading it first. If `offline`, None unless it is complete."""
    directory = get_cache_directory() / "name-suggestion-index" / VERSION
    if offline:
        is_complete = all(is_cached(directory / name, blob) for name, blob in BLOB_IDS.items())
        return directory if is_complete else None
    base_url = os.environ.get("SITEKG_BRAND_INDEX_URL", _BASE_URL)
    hint = "Retry, give a copy with --brand-index, or build without it with --offline."
    for name, blob_id in BLOB_IDS.items():
        download_file(f"{base_url}/{name}", directory / name, blob_id, hint)
    return directory


def _parse_entry(item: Mapping[str, Any], kind: str, role: str) -> Entry:
    """`role` is the tag that names the business: `brand` or `operator`."""
    tags = item["tags"]
    primary_tag = "name" if "name" in tags else role
    names: list[str] = []
    aliases: list[str] = []
    for tag, value in tags.items():
        base_tag, is_short = _parse_name_tag(tag)
        if base_tag == role or base_tag in _NAME_TAGS:
            is_primary = base_tag == primary_tag and not is_short
            (names if is_primary else aliases).extend(value.split(";"))
    name = tags.get(role) or tags.get("name") or item["displayName"]
    return Entry(
        tags.get(f"{role}:wikidata") or make_key(name),
        name,
        (kind, *item.get("matchTags", ())),
        tuple(names),
        tuple(aliases),
        item["locationSet"],
        tuple(item.get("matchNames", ())),
    )


@cache
def _parse_name_tag(tag: str) -> tuple[str, bool]:
    """Return `tag` without its language and `:short` suffixes, and whether it had `:short`."""
    match = _NAME_TAG_PATTERN.fullmatch(tag)
    return (match[1], bool(match[2])) if match else ("", False)
