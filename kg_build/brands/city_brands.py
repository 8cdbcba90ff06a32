"""A city's brands, indexed for the names and coordinates in a store list."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from kg_build.brands.branch_suffixes import MAX_WORDS
from kg_build.brands.locations import locate_pois
from kg_build.brands.name_keys import list_deletions, make_key, split_bilingual_name
from kg_build.brands.nsi_index import BrandIndex
from kg_build.brands.trade_names import (
    Words,
    get_specific_words,
    is_category_descriptor,
    join_words,
    split_trade_name,
    strip_store_identifiers,
)
from kg_core.array_types import Float64Array
from kg_core.city import City
from kg_core.spatial.projection import LocalProjection

MIN_CHAIN_SITES = 3

_TYPO_KEY_LENGTHS = range(5, 30)


@dataclass(eq=False)
class CityBrand:
    """`xy` has the projected coordinates of the sites, with shape `(site_count, 2)`."""

    id: str
    name: str
    category: str
    wikidata: str | None
    xy: Float64Array

    @property
    def is_chain(self) -> bool:
        return bool(self.wikidata) or len(self.xy) >= MIN_CHAIN_SITES

    @cached_property
    def site_tree(self) -> KDTree:
        return KDTree(self.xy)


class CityBrandIndex:
    """Looks up a city's brands by name. `index_directory`, if given, supplies more aliases."""

    def __init__(self, city: City, projection: LocalProjection, index_directory: Path | None):
        sites = city.pois.drop_nulls("brand")
        xy = projection.to_metres(sites.select("lon", "lat").to_numpy())
        site_rows = dict(sites.with_row_index().group_by("brand").agg("index").iter_rows())
        brands = [
            CityBrand(key, name, category or "", item, xy[np.array(site_rows.get(key, []), int)])
            for key, name, category, item in city.brands[
                "id", "name", "category", "wikidata"
            ].rows()
        ]
        self._by_id = {brand.id: brand for brand in brands}
        self._by_exact_key: dict[str, list[CityBrand]] = defaultdict(list)
        self._by_key: dict[str, list[CityBrand]] = defaultdict(list)
        self._by_specific_key: dict[str, set[CityBrand]] = defaultdict(set)
        self._by_site_key: dict[str, set[CityBrand]] = defaultdict(set)
        self._by_specific_prefix: dict[str, set[CityBrand]] = defaultdict(set)
        self._by_short_key: dict[str, list[CityBrand]] = defaultdict(list)
        self._by_deletion: dict[str, set[CityBrand]] = defaultdict(set)

        # A name precedes an alias, and a larger brand precedes a smaller one.
        brands.sort(key=lambda brand: -len(brand.xy))
        aliases = dict(city.brands.select("id", "aliases").iter_rows())
        names = [(brand, brand.name) for brand in brands]
        names += [
            (brand, alias)
            for brand in brands
            for alias in (*aliases[brand.id], *split_bilingual_name(brand.name))
        ]
        if index_directory:
            index = BrandIndex(index_directory, locate_pois(city.pois.head(1)))
            names += [(b, alias) for b in brands for alias in _iter_index_aliases(b, index)]
        for brand, name in names:
            self._add_name(brand, name)
        for brand_id, name in sites.select("brand", "name").drop_nulls().unique().iter_rows():
            words = split_trade_name(strip_store_identifiers(name))
            self._by_site_key[join_words(words)].add(self._by_id[brand_id])
            self._by_specific_key[join_words(get_specific_words(words))].add(self._by_id[brand_id])

    def find_by_name(self, name: str) -> list[CityBrand]:
        """Return the brands that have `name` as their id, name or alias, best first."""
        brands = self._by_exact_key.get(make_key(name), [])
        exact_brands = [brand for brand in brands if brand.name == name]
        return exact_brands + brands or ([self._by_id[name]] if name in self._by_id else [])

    def find_by_words(self, words: Words) -> list[CityBrand]:
        """Return the brands whose name or alias has these `split_trade_name` words, best first."""
        return self._by_key.get(join_words(words), [])

    def find_by_site_name(self, words: Words) -> set[CityBrand]:
        """Return the brands that have a site whose name has these `split_trade_name` words."""
        return self._by_site_key.get(join_words(words), set())

    def find_by_short_name(self, words: Words) -> list[CityBrand]:
        """Return the brands whose name is `words` and then their trade, as "CVS Pharmacy" is."""
        return self._by_short_key.get(join_words(words), [])

    def find_similar(self, words: Words, allows_suffix: bool) -> set[CityBrand]:
        """Return the brands whose specific words equal, extend or misspell those of `words`.

        With `allows_suffix`, `words` may also have further specific words after the brand's.
        """
        specific_words = get_specific_words(words)[:MAX_WORDS]
        brands = set(self._by_specific_prefix.get(join_words(specific_words), ()))
        for end in range(1, len(specific_words) + 1):
            if allows_suffix or end == len(specific_words):
                brands.update(self._by_specific_key.get(join_words(specific_words[:end]), ()))
        for deletion in _list_typo_keys(specific_words):
            brands.update(self._by_deletion.get(deletion, ()))
        return brands

    def _add_name(self, brand: CityBrand, name: str) -> None:
        words = split_trade_name(strip_store_identifiers(name))
        specific_words = get_specific_words(words)
        self._by_exact_key[make_key(name)].append(brand)
        self._by_key[join_words(words)].append(brand)
        self._by_specific_key[join_words(specific_words)].add(brand)
        for end in range(1, len(specific_words)):
            self._by_specific_prefix[join_words(specific_words[:end])].add(brand)
        for deletion in _list_typo_keys(specific_words):
            self._by_deletion[deletion].add(brand)
        while (
            specific_words and len(words) > 1 and is_category_descriptor(words[-1], brand.category)
        ):
            words = words[:-1]
            self._by_short_key[join_words(words)].append(brand)


def _list_typo_keys(words: Words) -> list[str]:
    """Return no key for a name with a digit, since "Subway2" is not a misspelling of "Subway"."""
    name_key = join_words(words)
    is_eligible = len(name_key) in _TYPO_KEY_LENGTHS and not any(map(str.isdigit, name_key))
    return list_deletions(name_key) if is_eligible else []


def _iter_index_aliases(brand: CityBrand, index: BrandIndex) -> Iterator[str]:
    """Yield the index's names for `brand`. An item alone is no evidence: it can be an operator's."""
    for entry in index.entries.get(brand.wikidata or "", ()):
        names = (entry.name, *entry.names, *entry.aliases, *entry.match_names)
        if brand.id == brand.wikidata or make_key(brand.name) in map(make_key, names):
            yield from names
