"""The brand of each row of a user's store list: a brand of the city, a new one, or none."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from kg_build.brands.branch_suffixes import (
    MAX_WORDS,
    iter_inferred_stems,
    list_delimited_stems,
    list_trailing_segments,
)
from kg_build.brands.city_brands import MIN_CHAIN_SITES, CityBrand, CityBrandIndex
from kg_build.brands.generic_names import is_common_name, is_descriptive
from kg_build.brands.locations import Location
from kg_build.brands.matcher import PoiRecord, is_distinctive
from kg_build.brands.name_clusters import cluster_by_name, select_modal_name
from kg_build.brands.name_keys import has_non_latin_script, split_bilingual_name
from kg_build.brands.nsi_index import BrandIndex, locate_index_directory
from kg_build.brands.rules import get_lineage, load_brand_rules, load_chain_categories
from kg_build.brands.trade_names import (
    Words,
    get_specific_words,
    is_category_descriptor,
    is_neutral_word,
    is_trade_descriptor,
    join_words,
    load_descriptor_categories,
    split_trade_name,
    strip_store_identifiers,
    strip_store_words,
)
from kg_core.array_types import Float64Array
from kg_core.city import City
from kg_core.names import normalize_name
from kg_core.spatial.projection import LocalProjection

STORE_BRANDS = pl.Schema(
    {"brand": pl.String(), "brand_name": pl.String(), "is_new": pl.Boolean(), "method": pl.String()}
)

# A row this near a site is at it. A large store's address can be 200 m from its centroid.
_SITE_RADIUS_METRES = 100
_LARGE_SITE_RADIUS_METRES = 250
_COVERAGE_RADIUS_METRES = 500
_MIN_CONFIRMED_BRANCHES = 2
_DEFAULT_CATEGORY = "supermarket"


class _Label(NamedTuple):
    """What a row states: its brand, or else its name, and its category."""

    text: str
    is_brand: bool
    category: str | None


class _Assignment(NamedTuple):
    brand: str | None
    brand_name: str | None
    is_new: bool
    method: str | None


def resolve_store_brands(
    city: City, rows: pl.DataFrame, index_directory: Path | None = None
) -> pl.DataFrame:
    """Return a `STORE_BRANDS` row for each of `rows`, in order.

    `rows` has `lon`, `lat`, and any of `name`, `brand` and `category`. `brand` in the result is a
    brand id of `city`, or `~key` if `is_new`, or null for an independent. `method` is `name`,
    `branch name` or `name and position` for a brand of the city, and `stated` or `name group` for
    a new one. `index_directory` defaults to the cached brand index; nothing is downloaded.
    """
    if rows.is_empty():
        return pl.DataFrame(schema=STORE_BRANDS)
    names, brands, categories = (
        rows[column].cast(pl.String).str.strip_chars().replace("", None).to_list()
        if column in rows.columns
        else [None] * rows.height
        for column in ("name", "brand", "category")
    )
    unspecific_categories = load_brand_rules().unspecific_categories
    row_indices: dict[_Label, list[int]] = defaultdict(list)
    for row_index, (name, brand, category) in enumerate(
        zip(names, brands, categories, strict=True)
    ):
        if text := brand or name:
            known_category = None if category in unspecific_categories else category
            row_indices[_Label(text, bool(brand), known_category)].append(row_index)

    lon_lat = rows.select("lon", "lat").to_numpy()
    matcher = _StoreMatcher(city, lon_lat, index_directory or locate_index_directory(offline=True))
    assignments = matcher.match_labels(row_indices)
    unmatched = {label: rows for label, rows in row_indices.items() if label not in assignments}
    assignments |= _assign_new_brands(unmatched, lon_lat, matcher.local_words, city)

    results = [_Assignment(None, None, False, None)] * rows.height
    for label, assignment in assignments.items():
        for row_index in row_indices[label]:
            results[row_index] = assignment
    return pl.DataFrame(results, schema=STORE_BRANDS, orient="row")


class _StoreMatcher:
    """Matches labels to the city's brands by name, and by position where names are only similar."""

    def __init__(self, city: City, lon_lat: Float64Array, index_directory: Path | None) -> None:
        poi_lon_lat = city.pois.select("lon", "lat").to_numpy()
        projection = LocalProjection(poi_lon_lat if len(poi_lon_lat) else lon_lat)
        self._brands = CityBrandIndex(city, projection, index_directory)
        self._xy = np.nan_to_num(projection.to_metres(lon_lat), nan=1e9, posinf=1e9, neginf=1e9)
        distances, _ = KDTree(projection.to_metres(poi_lon_lat)).query(
            self._xy, distance_upper_bound=_COVERAGE_RADIUS_METRES
        )
        self._is_covered = np.isfinite(distances)
        area_names = pl.concat([city.regions["name"], city.regions["district"], city.areas["name"]])
        self.local_words = frozenset(
            word for name in area_names.drop_nulls().unique() for word in split_trade_name(name)
        )

    def match_labels(self, row_indices: Mapping[_Label, list[int]]) -> dict[_Label, _Assignment]:
        matches: dict[_Label, tuple[CityBrand, str]] = {}
        # Position is evaluated over all rows of one name, whatever their store numbers.
        groups: dict[tuple[Words, str | None], list[_Label]] = defaultdict(list)
        for label in row_indices:
            stem = strip_store_identifiers(label.text)
            words = split_trade_name(stem)
            if match := self._match_name(label, stem, words):
                matches[label] = match
            else:
                groups[strip_store_words(words), label.category].append(label)

        branch_groups: dict[CityBrand, list[list[_Label]]] = defaultdict(list)
        for (words, category), labels in groups.items():
            rows = [row for label in labels for row in row_indices[label]]
            is_stated = any(label.is_brand for label in labels)
            if brand := self._match_position(words, category, is_stated, rows):
                matches |= dict.fromkeys(labels, (brand, "name and position"))
            for brand, suffix in () if is_stated else self._iter_prefix_brands(words, category):
                if not any(map(is_trade_descriptor, _list_unexplained_words(suffix, brand))):
                    branch_groups[brand].append(labels)
                    break
        # Confirmed names such as "Aldi Pulaski" show that the file names its branches this way.
        for brand, label_groups in branch_groups.items():
            confirmed = [g for g in label_groups if g[0] in matches and matches[g[0]][0] is brand]
            if len(confirmed) >= _MIN_CONFIRMED_BRANCHES:
                for label in chain.from_iterable(label_groups):
                    matches.setdefault(label, (brand, "branch name"))
        return {
            label: _Assignment(brand.id, brand.name, False, method)
            for label, (brand, method) in matches.items()
        }

    def _match_name(self, label: _Label, stem: str, words: Words) -> tuple[CityBrand, str] | None:
        brands = self._brands.find_by_name(label.text) or self._brands.find_by_words(words)
        for part in split_bilingual_name(stem):
            brands = brands or self._brands.find_by_words(split_trade_name(part))
        compatible_brands = [brand for brand in brands if _is_compatible(brand, label.category)]
        if label.is_brand and brands:
            return (compatible_brands or brands)[0], "name"
        for brand in compatible_brands:
            if brand.is_chain or _is_name_sufficient(brand, words, label.category):
                return brand, "name"
        for brand in self._brands.find_by_short_name(words):
            if (brand.wikidata or label.is_brand) and _is_branch_candidate(brand, label.category):
                return brand, "name"

        segments = [*list_delimited_stems(stem), *list_trailing_segments(stem)]
        if has_non_latin_script(stem):
            segments += iter_inferred_stems(stem, ())
        for segment in segments:
            for brand in self._brands.find_by_words(split_trade_name(segment)):
                if _is_branch_candidate(brand, label.category) and not is_descriptive(segment):
                    return brand, "branch name"
        for brand, suffix in self._iter_prefix_brands(words, label.category):
            if self._is_branch_suffix(suffix, brand, label):
                return brand, "branch name"
        return None

    def _iter_prefix_brands(
        self, words: Words, category: str | None
    ) -> Iterator[tuple[CityBrand, Words]]:
        """Yield each chain whose name is a prefix of `words`, longest first, with the suffix."""
        for end in range(min(len(words) - 1, MAX_WORDS), 0, -1):
            for brand in self._brands.find_by_words(words[:end]):
                if _is_branch_candidate(brand, category) and get_specific_words(words[:end]):
                    yield brand, words[end:]

    def _is_branch_suffix(self, suffix: Words, brand: CityBrand, label: _Label) -> bool:
        """Return whether `suffix` is the trade of `brand`, a store number or a branch name."""
        other_words = _list_unexplained_words(suffix, brand)
        if not other_words or (label.category == brand.category and not label.is_brand):
            return True
        if any(map(is_trade_descriptor, other_words)):
            return False
        if label.is_brand:
            return brand.is_chain and is_category_descriptor(suffix[0], brand.category)
        return (
            is_distinctive(brand.name)
            or is_neutral_word(suffix[-1])
            or all(word in self.local_words for word in other_words)
        )

    def _match_position(
        self, words: Words, category: str | None, is_stated: bool, rows: Sequence[int]
    ) -> CityBrand | None:
        """Return the brand with a similar name and trade whose sites most of `rows` are at.

        If `is_stated`, `words` are a brand and not a store's name, so they contain no branch name.
        """
        trade_words = [word for word in words if is_trade_descriptor(word)]
        namesakes = {*self._brands.find_by_words(words), *self._brands.find_by_site_name(words)}
        candidates = [
            brand
            for brand in self._brands.find_similar(words, allows_suffix=not is_stated)
            if len(brand.xy)
            and brand.category in load_chain_categories()
            and (brand in namesakes or _has_broad_category(brand, category))
            and (
                brand in namesakes
                or split_trade_name(brand.name)[: len(words)] == words
                or _has_same_trade(brand, trade_words, category, is_stated)
            )
        ]
        covered_rows = [row for row in rows if self._is_covered[row]] if candidates else []
        scores = {}
        for brand in candidates if covered_rows else ():
            distances, sites = brand.site_tree.query(self._xy[covered_rows])
            is_large = brand.category in load_brand_rules().anchor_categories
            radius = _LARGE_SITE_RADIUS_METRES if is_large else _SITE_RADIUS_METRES
            hits = np.asarray(sites)[np.asarray(distances) <= radius]
            # The map can lack many of a chain's stores, so covering most of its sites counts too.
            covers_sites = len(set(hits)) >= max(MIN_CHAIN_SITES, len(brand.xy) / 2)
            if 2 * len(hits) >= len(covered_rows) or covers_sites:
                scores[brand] = len(hits), len(brand.xy), brand.id
        return max(scores, key=scores.__getitem__, default=None)


def _list_unexplained_words(suffix: Words, brand: CityBrand) -> list[str]:
    return [
        word
        for word in suffix
        if not (is_neutral_word(word) or is_category_descriptor(word, brand.category))
    ]


def _has_same_trade(
    brand: CityBrand, trade_words: Sequence[str], category: str | None, is_stated: bool
) -> bool:
    return _is_compatible(brand, category) and (
        not trade_words
        or (brand.category == category and not is_stated)
        or any(is_category_descriptor(word, brand.category) for word in trade_words)
    )


def _is_name_sufficient(brand: CityBrand, words: Words, category: str | None) -> bool:
    """Return whether the name of a brand with few sites suffices. "Stanley's" alone does not."""
    return not is_common_name(brand.name) and (
        category == brand.category
        or is_distinctive(brand.name)
        or any(is_category_descriptor(word, brand.category) for word in words)
    )


def _is_compatible(brand: CityBrand, category: str | None) -> bool:
    """Return whether a store of `category`, None if it is unknown, can belong to `brand`."""
    if category is None:
        return brand.is_chain or brand.category in load_chain_categories()
    return bool(brand.wikidata) or _has_broad_category(brand, category)


def _has_broad_category(brand: CityBrand, category: str | None) -> bool:
    """Return whether `brand` is in the broad category of `category`, or either is unknown."""
    return (
        category is None
        or brand.category in load_brand_rules().unspecific_categories
        or get_lineage(category)[2] == get_lineage(brand.category)[2]
    )


def _is_branch_candidate(brand: CityBrand, category: str | None) -> bool:
    if category == brand.category:
        return True
    is_business = brand.is_chain and brand.category in load_chain_categories()
    return is_business and (
        category is None or get_lineage(category)[2] == get_lineage(brand.category)[2]
    )


def _assign_new_brands(
    row_indices: Mapping[_Label, list[int]],
    lon_lat: Float64Array,
    local_words: Collection[str],
    city: City,
) -> dict[_Label, _Assignment]:
    """Cluster the labels that match no brand of `city`. A stated brand needs no second row."""
    labels = list(row_indices)
    stems = {label: strip_store_identifiers(label.text) for label in labels}
    records = []
    for label_index, label in enumerate(labels):
        name = " ".join(split_trade_name(_strip_branch_name(stems[label], local_words)))
        for row in row_indices[label]:
            location = Location("", "", *lon_lat[row].tolist())
            records.append(
                PoiRecord(
                    f"{label_index} {row}",
                    name,
                    [],
                    _DEFAULT_CATEGORY,
                    [],
                    [],
                    None,
                    [],
                    None,
                    location,
                )
            )
    suffix_words = {*local_words, *load_descriptor_categories()}
    matches = cluster_by_name(records, BrandIndex(None, ()), suffix_words)
    cluster_ids = {int(key.partition(" ")[0]): match.brand for key, match in matches.items()}
    clusters: dict[str, list[_Label]] = defaultdict(list)
    for label_index, label in enumerate(labels):
        if label_index in cluster_ids or label.is_brand:
            key = cluster_ids.get(label_index) or join_words(split_trade_name(stems[label]))
            clusters[key].append(label)

    assignments = {}
    existing_ids = set(city.brands["id"])
    for members in clusters.values():
        spellings = [
            _strip_branch_name(stems[label], local_words)
            for label in [label for label in members if label.is_brand] or members
            for _ in row_indices[label]
        ]
        name = _select_display_name(spellings)
        brand_id = f"~{normalize_name(name)}"
        for label in members:
            method = "stated" if label.is_brand else "name group"
            assignments[label] = _Assignment(brand_id, name, brand_id not in existing_ids, method)
    return assignments


def _strip_branch_name(stem: str, local_words: Collection[str]) -> str:
    """Return `stem` up to its first separator, if that part is specific enough to be a brand."""
    brand_part = [stem, *list_delimited_stems(stem)][-1]
    return stem if is_common_name(brand_part, local_words) else brand_part


def _select_display_name(spellings: Sequence[str]) -> str:
    """Return the commonest spelling of the commonest name. In a tie, the shortest name wins."""
    words = {spelling: split_trade_name(spelling) for spelling in spellings}
    counts = Counter(words[spelling] for spelling in spellings)
    best_words = min(counts, key=lambda name: (-counts[name], len(name), name))
    return select_modal_name([text for text in spellings if words[text] == best_words])
