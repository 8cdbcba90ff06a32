"""The commercial chains of a store's other cities, and which of them a given city has."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from kg_core.cancellation import raise_if_cancelled
from kg_core.city import City
from kg_core.errors import StoreError
from kg_core.names import normalize_name, split_words
from kg_core.taxonomy import load_taxonomy
from kg_services.city_context import CityContext, get_city_context
from kg_store.snapshot import Snapshot

NON_COMMERCIAL_CATEGORIES = frozenset(
    [
        *("formal_education", "informal_education", "government_service", "religion_service"),
        *("postal_service", "social_facility", "medical_facility", "transportation_service"),
        *("atm", "miscellaneous_financial_service_machine", "vending_machine", "information_point"),
        *("cemetery", "fountain", "park", "prison", "shelter", "toilet", "waste_and_recycling"),
        *("worship_service", "other_place", "museum", "office"),
    ]
)
"""Medium and narrow categories of institutions, infrastructure and machines."""

# Values of the `brand` tag that state the absence of a brand.
_PLACEHOLDER_NAMES = ("independent", "independant", "unbranded", "none", "no", "unknown", "various")
_MIN_EMBEDDED_NAME_LENGTH = 4
_MAX_NAME_WORDS = 4
_OVERLAP_KM = 0.3
_MIN_OVERLAP_SITES = 25


def collect_foreign_chains(snapshot: Snapshot, city: str) -> pl.DataFrame:
    """Return a row per chain and other city, with `is_present`: whether `city` has it under any name.

    `key` is the chain's Wikidata item, or else its normalised name. Of cities that overlap, only the
    one with most of a chain's sites counts.
    """
    target = get_city_context(snapshot, city)
    others = []
    for other in sorted(snapshot.manifest.cities.keys() - {city}):
        with suppress(StoreError):  # A damaged city must not block answers about the others.
            others.append(get_city_context(snapshot, other))
    tables = []
    for context in others:
        raise_if_cancelled()
        group = next(
            other for other in others if _have_overlapping_extents(other.city, context.city)
        )
        tables.append(_list_chains(context, target).with_columns(group=pl.lit(group.city.id)))
    if not tables:
        raise StoreError(f"Every city other than {city} is damaged. Import or build one again.")
    rows = pl.concat(tables).sort("sites", "name", "city", descending=[True, False, False])

    local_keys, local_phrases = _index_local_names(target.city)
    broad_categories = _map_broad_categories()
    is_present = [
        not local_keys.isdisjoint(keys) or (broad_categories[category], keys[0]) in local_phrases
        for keys, category in rows.select("keys", "category").iter_rows()
    ]
    # Cities' tags often disagree, so equal names share the item of the largest brand that has one.
    item = pl.col("wikidata").drop_nulls().first().over("name_key")
    rows = rows.with_columns(
        pl.col("is_present") | pl.Series(is_present, dtype=pl.Boolean), item=item
    )
    return (
        rows.group_by("city", key=pl.coalesce("item", "name_key"), maintain_order=True)
        .agg(
            pl.col("name", "category", "group").first(),
            pl.col("sites").sum(),
            pl.col("is_present").any(),
            has_item=pl.col("item").first().is_not_null(),
        )
        .with_columns(pl.col("is_present").any().over("key"))
        .unique(["group", "key"], keep="first", maintain_order=True)
    )


def _list_chains(context: CityContext, target: CityContext) -> pl.DataFrame:
    """`keys` are the normalised name, then the aliases and items. `is_present` marks a site in `target`."""
    brands = context.city.brands
    parents = {category.id: category.parent for category in load_taxonomy()}
    is_commercial = [
        NON_COMMERCIAL_CATEGORIES.isdisjoint((category, parents[category]))
        for category in brands["category"]
    ]
    keys = pl.Series(list(_iter_brand_keys(brands)), dtype=pl.List(pl.String))
    return brands.select(
        "name",
        "category",
        "wikidata",
        keys=keys,
        name_key=keys.list.first(),
        city=pl.lit(context.city.id),
        sites=context.market.brand_sizes,
        is_present=np.isin(np.arange(brands.height), _find_brands_inside(context, target)),
    ).filter(
        pl.Series(is_commercial, dtype=pl.Boolean),
        pl.col("sites") > 0,
        ~pl.col("name_key").is_in(_PLACEHOLDER_NAMES),
    )


def _iter_brand_keys(brands: pl.DataFrame) -> Iterator[list[str]]:
    columns = ("name", "aliases", "wikidata", "former_wikidata")
    for name, aliases, item, former_items in brands.select(columns).iter_rows():
        yield [*map(normalize_name, (name, *aliases)), *filter(None, (item, *former_items))]


def _index_local_names(city: City) -> tuple[set[str], set[tuple[str, str]]]:
    """Return the keys of the city's brands, and each run of words in a POI's name with its broad category.

    A dealer or a franchisee often has the chain's name inside its own, as "Wessex Nissan" does.
    """
    keys = {key for brand_keys in _iter_brand_keys(city.brands) for key in brand_keys}
    broad_categories, phrases = _map_broad_categories(), set()
    named = pl.concat(
        table.select("name", "category") for table in (city.pois.drop_nulls("region"), city.brands)
    )
    for name, category in named.drop_nulls().unique().iter_rows():
        words = split_words(name)
        for start in range(len(words)):
            for end in range(start + 1, min(start + _MAX_NAME_WORDS, len(words)) + 1):
                phrase = "".join(words[start:end])
                if len(phrase) >= _MIN_EMBEDDED_NAME_LENGTH or end - start == len(words):
                    phrases.add((broad_categories[category], phrase))
    return keys, phrases


def _map_broad_categories() -> dict[str, str]:
    broad_categories: dict[str, str] = {}
    for category in load_taxonomy():  # Each comes after its parent.
        broad_categories[category.id] = broad_categories.get(category.parent or "", category.id)
    return broad_categories


def _have_overlapping_extents(first: City, second: City) -> bool:
    lows, highs = (
        np.array(
            [reduce(city.pois.select("lon", "lat").to_numpy(), axis=0) for city in (first, second)]
        )
        for reduce in (np.min, np.max)
    )
    return bool((lows.max(axis=0) <= highs.min(axis=0)).all())


def _find_brands_inside(context: CityContext, target: CityContext) -> list[int]:
    """Return the rows of the brands in `context` that have a site in the area that `target` covers."""
    if not _have_overlapping_extents(context.city, target.city):
        return []
    site_rows = np.flatnonzero(context.poi_brand_rows >= 0)
    site_km = target.geometry.to_km(context.city.pois.select("lon", "lat").to_numpy()[site_rows])
    distances, _ = KDTree(target.geometry.poi_km).query(site_km, distance_upper_bound=_OVERLAP_KM)
    inside_rows = site_rows[np.isfinite(distances)]
    # A few such sites are neighbours at a shared border, and not one place in two cities.
    return (
        context.poi_brand_rows[inside_rows].tolist()
        if len(inside_rows) >= _MIN_OVERLAP_SITES
        else []
    )
