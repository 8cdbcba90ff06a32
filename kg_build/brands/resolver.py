"""Brand resolution in order of precedence: corrections, tags, the index, then shared names."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

import polars as pl

from kg_build.brands.corrections import Correction
from kg_build.brands.generic_names import is_descriptive, load_generic_words
from kg_build.brands.locations import Location
from kg_build.brands.matcher import Match, PoiRecord, match_poi
from kg_build.brands.name_clusters import cluster_by_name, select_modal_name
from kg_build.brands.name_keys import (
    has_non_latin_script,
    make_key,
    split_bilingual_name,
    split_key_words,
)
from kg_build.brands.nsi_index import BrandIndex, Entry
from kg_build.brands.paper_matcher import cluster_by_paper_rule
from kg_build.brands.rules import (
    get_lineage,
    load_brand_rules,
    load_chain_categories,
    load_kind_categories,
    load_location_name_categories,
)
from kg_build.brands.trade_names import join_words, split_trade_name

MATCHERS = ("default", "paper")
CORRECTION = "correction"
TAG = "tag"


@dataclass
class Resolution:
    """`matches` is by POI id, and `merged_brands` maps each replaced id to its replacement.

    `ignored_tags` are the POIs whose brand tag contradicts their name and kind.
    """

    matches: dict[str, Match] = field(default_factory=dict)
    merged_brands: dict[str, str] = field(default_factory=dict)
    ignored_tags: list[PoiRecord] = field(default_factory=list)

    def merge_brands(self, replacements: Mapping[str, str]) -> None:
        """Merge each brand among the keys of `replacements` into the brand that it maps to."""
        brands = {match.brand for match in self.matches.values()}
        merges = {old: new for old, new in replacements.items() if old in brands and old != new}
        earlier_merges = {old: merges.get(new, new) for old, new in self.merged_brands.items()}
        self.merged_brands = earlier_merges | merges
        for poi_id, match in self.matches.items():
            if match.brand in merges:
                self.matches[poi_id] = match._replace(brand=merges[match.brand])


def build_poi_records(pois: pl.DataFrame, locations: Sequence[Location]) -> list[PoiRecord]:
    columns = [pois[name].to_list() for name in PoiRecord._fields[:-1]]
    return list(map(PoiRecord._make, zip(*columns, locations, strict=True)))


def resolve_brands(
    pois: Sequence[PoiRecord],
    index: BrandIndex,
    local_words: Collection[str] = (),
    corrections: Mapping[str, Correction] | None = None,
    matcher: str = MATCHERS[0],
) -> Resolution:
    """Resolve the brand of each POI that has one. `corrections` is by POI id."""
    corrections = corrections or {}
    uncorrected_pois = [poi for poi in pois if poi.id not in corrections]
    if matcher == "paper":
        resolution = Resolution(cluster_by_paper_rule(uncorrected_pois, index))
    else:
        resolution = _resolve_by_default_rules(uncorrected_pois, index, local_words)
    if corrections:
        _apply_corrections(resolution.matches, pois, corrections, index)
    return resolution


def _apply_corrections(
    matches: dict[str, Match],
    pois: Sequence[PoiRecord],
    corrections: Mapping[str, Correction],
    index: BrandIndex,
) -> None:
    brand_ids = {make_key(match.name): match.brand for match in matches.values()}
    brand_ids |= {
        make_key(row.brand): row.wikidata
        for row in corrections.values()
        if row.brand and row.wikidata
    }
    for poi in pois:
        if (correction := corrections.get(poi.id)) and (name := correction.brand):
            name_key = make_key(name)
            if name_key not in brand_ids:
                entry = index.find_entry(
                    name, poi.kinds, poi.location, poi.not_wikidata, any_kind=True
                )
                brand_ids[name_key] = entry.brand if entry else name_key
            matches[poi.id] = Match(correction.wikidata or brand_ids[name_key], name, CORRECTION)


def _resolve_by_default_rules(
    pois: Sequence[PoiRecord], index: BrandIndex, local_words: Collection[str]
) -> Resolution:
    tagged_pois = [poi for poi in pois if poi.wikidata or poi.brand_names]
    resolution = _resolve_tags(tagged_pois, index, local_words)
    matches = resolution.matches
    for poi in pois:
        if poi.id not in matches and (result := match_poi(index, poi, poi.names, local_words)):
            entry, is_branch = result
            matches[poi.id] = Match(
                entry.brand, entry.name, "index branch" if is_branch else "index"
            )
    tagged_pois = [p for p in tagged_pois if p.id in matches and matches[p.id].method == TAG]
    resolution.merge_brands(_find_outdated_items(tagged_pois, matches, index))

    chain_categories = load_chain_categories()
    tagged_brands = _index_tagged_brands(tagged_pois, matches, index)
    for poi in pois:
        is_candidate = poi.id not in matches and poi.category in chain_categories
        if is_candidate and (result := match_poi(tagged_brands, poi, poi.names, local_words)):
            matches[poi.id] = Match(result[0].brand, result[0].name, "tagged namesake")

    matches |= cluster_by_name([poi for poi in pois if poi.id not in matches], index, local_words)
    resolution.merge_brands(_find_duplicate_brands(pois, matches, index))
    return resolution


def _resolve_tags(
    pois: Sequence[PoiRecord], index: BrandIndex, local_words: Collection[str]
) -> Resolution:
    """Resolve POIs that have a `brand:wikidata` or `brand` tag, unless the tag is implausible."""
    resolution = Resolution()
    matches = resolution.matches
    pois_with_item = []
    for poi in pois:
        if poi.wikidata:
            matches[poi.id] = Match(poi.wikidata, [*poi.brand_names, poi.name][0], TAG)
            pois_with_item.append(poi)
    resolution.merge_brands(index.replacements)

    tagged_brands = _index_tagged_brands(pois_with_item, matches, index)
    items_by_name_pair = {
        pair: matches[poi.id].brand for poi in pois_with_item for pair in _list_name_pairs(poi)
    }
    for poi in pois:
        if not poi.wikidata:
            name = poi.brand_names[0]
            # A tag that repeats one of the POI's names is also known by the other names.
            names = [*poi.brand_names, *(poi.names if name in _list_names(poi) else ())]
            result = match_poi(tagged_brands, poi, names, ()) or match_poi(index, poi, names, ())
            # Equal names in two scripts are no coincidence, so they override `not:brand:wikidata`.
            items = filter(None, map(items_by_name_pair.get, _list_name_pairs(poi)))
            brand = result[0].brand if result else next(items, make_key(name))
            # A tag such as "Ferrari, Porsche" matches by its stem, which is then the brand's name.
            matches[poi.id] = Match(brand, result[0].name if result and result[1] else name, TAG)

    for poi in pois:
        if _is_tag_implausible(poi, matches[poi.id], index, local_words):
            resolution.ignored_tags.append(poi)
            del matches[poi.id]
    return resolution


def _is_tag_implausible(
    poi: PoiRecord, match: Match, index: BrandIndex, local_words: Collection[str]
) -> bool:
    """Return whether the brand tag names a manufacturer, a former tenant, or nothing."""
    entries = index.entries.get(match.brand, [])
    if not entries and poi.kinds and set(poi.kinds) <= set(load_brand_rules().fixture_kinds):
        return True
    if poi.name.startswith(tuple(poi.brand_names)):
        return False
    brand_names = [*poi.brand_names, *(n for e in entries for n in (*e.names, *e.aliases))]
    if not brand_names or _has_name_part(poi, _list_name_parts(brand_names)):
        return False
    # A hotel or a fuel station can bear one brand's name while it belongs to another.
    if poi.category not in load_location_name_categories():
        result = match_poi(index, poi, poi.names, local_words)
        if result and result[0].brand != match.brand and result[0].kinds[0] in poi.kinds:
            return True
    if not entries and not poi.wikidata:
        if not any(map(str.isalpha, match.name)):
            return True
        entry = index.find_entry(match.name, poi.kinds, poi.location, any_kind=True)
        entries = [entry] if entry else []
    kinds = [kind for entry in entries for kind in entry.kinds]
    categories = {load_kind_categories().get(kind) for kind in kinds}
    families = {get_lineage(category)[2] for category in categories if category}
    return (
        bool(families)
        and get_lineage(poi.category)[2] not in families
        and index.expand_kinds(poi.kinds).isdisjoint(kinds)
        and not is_descriptive(poi.name)
    )


def _list_names(poi: PoiRecord) -> list[str]:
    return [poi.name, *poi.names, *split_bilingual_name(poi.name)]


def _list_name_pairs(poi: PoiRecord) -> list[tuple[str, str]]:
    """Return the keys of each specific Latin name paired with each name in another script."""
    if all(map(str.isascii, poi.names)):
        return []
    names = [name for name in poi.names if not is_descriptive(name)]
    return [
        (make_key(latin_name), make_key(other_name))
        for latin_name, other_name in product(names, names)
        if has_non_latin_script(other_name) and not has_non_latin_script(latin_name)
    ]


def _list_name_parts(brand_names: Collection[str]) -> set[str]:
    """Return the keys of `brand_names`, and their specific words."""
    generic_words = load_generic_words()
    return set(map(make_key, brand_names)).union(
        word
        for name in brand_names
        for word in split_key_words(name)
        if len(word.encode()) > 2 and word not in generic_words
    )


def _has_name_part(poi: PoiRecord, parts: Collection[str]) -> bool:
    return any(part in make_key(name) for name in (poi.name, *poi.names) for part in parts)


def _index_tagged_brands(
    tagged_pois: Iterable[PoiRecord], matches: Mapping[str, Match], index: BrandIndex
) -> BrandIndex:
    """Return an index of the brands of `tagged_pois`, to match their untagged namesakes."""
    sites = defaultdict(list)
    for poi in tagged_pois:
        sites[matches[poi.id].brand].append(poi)
    tagged_brands, chain_categories = index.copy_without_entries(), load_chain_categories()
    for brand, pois in sites.items():
        kind_counts = Counter([kind for poi in pois for kind in poi.kinds])
        kinds = tuple(sorted(kind_counts, key=kind_counts.__getitem__, reverse=True))
        name = select_modal_name([matches[poi.id].name for poi in pois])
        names = {name}.union(*(poi.brand_names for poi in pois))
        # A single POI's unrelated name is a dealer's or a later tenant's, so it is no alias.
        other_pois = [
            poi for poi in pois if poi.name not in names and poi.category in chain_categories
        ]
        name_counts = Counter([poi.name for poi in other_pois])
        parts = _list_name_parts(names) if other_pois else set()
        aliases = {
            poi.name
            for poi in other_pois
            if name_counts[poi.name] > 1
            or has_non_latin_script(poi.name) != has_non_latin_script(name)
            or _has_name_part(poi, parts)
        }
        # The exclude list of `kinds[0]` applies at lookup, so most lists are never compiled.
        specific_names, specific_aliases = (
            tuple(
                t
                for t in sorted(texts)
                if not (is_descriptive(t) or index.is_generic(t, kinds[1:]))
            )
            for texts in (names, aliases)
        )
        tagged_brands.add_entry(
            Entry(brand, name, kinds or ("",), specific_names, specific_aliases, {})
        )
    return tagged_brands


def _find_outdated_items(
    tagged_pois: Sequence[PoiRecord], matches: Mapping[str, Match], index: BrandIndex
) -> dict[str, str]:
    """Map the items of a chain that has several, as after a Wikidata split, to one of them.

    A tagged item is outdated if `index` does not have it at the location, but has its name under
    another item that occurs in the city. The item with more tagged POIs is kept.
    """
    brands = {match.brand for match in matches.values()}
    tag_counts = Counter(matches[poi.id].brand for poi in tagged_pois)
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    indexed_brands = set()
    for poi in tagged_pois:
        match = matches[poi.id]
        if not poi.wikidata or match.brand in indexed_brands:
            continue
        if index.has_brand_at(match.brand, poi.location):
            indexed_brands.add(match.brand)
        else:
            entry = index.find_entry(match.name, poi.kinds, poi.location, poi.not_wikidata)
            if entry and entry.brand in brands:
                votes[match.brand][entry.brand] += 1
    outdated_items = defaultdict(list)
    for item, counts in votes.items():
        ((indexed_item, count),) = counts.most_common(1)
        if count * 2 > tag_counts[item]:
            outdated_items[indexed_item].append(item)
    return {
        item: max([indexed_item, *items], key=tag_counts.__getitem__)
        for indexed_item, items in outdated_items.items()
        for item in (indexed_item, *items)
    }


def _find_duplicate_brands(
    pois: Sequence[PoiRecord], matches: Mapping[str, Match], index: BrandIndex
) -> dict[str, str]:
    """Map the brands that share a name and a category to the largest that `index` has.

    Two items that only `index` assigned stay separate, since it lists them as distinct.
    """
    sites = defaultdict(list)
    for poi in pois:
        if poi.id in matches:
            sites[matches[poi.id].brand].append(poi)
    namesakes = defaultdict(list)
    for brand, members in sites.items():
        name = select_modal_name([matches[poi.id].name for poi in members])
        category = select_modal_name([poi.category for poi in members])
        namesakes[join_words(split_trade_name(name)), category].append(brand)
    duplicates = {}
    for brands in (brands for brands in namesakes.values() if len(brands) > 1):
        indexed_brands = [b for b in brands if index.has_brand_at(b, sites[b][0].location)]
        target = max(indexed_brands, key=lambda brand: len(sites[brand]), default=None)
        for brand in brands:
            is_tagged = any(poi.wikidata for poi in sites[brand])
            is_rejected = any(target in poi.not_wikidata for poi in sites[brand])
            if target and not is_rejected and (is_tagged or brand not in indexed_brands):
                duplicates[brand] = target
    return duplicates
