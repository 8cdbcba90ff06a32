"""The brand table, with Wikidata's names and owners, and the `related` links between brands."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import polars as pl

from kg_build.brands.matcher import Match, PoiRecord
from kg_build.brands.name_clusters import NAME_GROUP, select_modal_name
from kg_build.brands.name_keys import is_wikidata_id, split_bilingual_name
from kg_build.brands.nsi_index import BrandIndex
from kg_build.brands.resolver import CORRECTION, TAG, Resolution
from kg_build.brands.wikidata_client import Item, WikidataClient
from kg_build.build_report import BuildReport
from kg_core.schemas import BRANDS, LINKS

MAX_OWNER_DEPTH = 3


def fetch_brand_items(
    resolution: Resolution, offline: bool, report: BuildReport
) -> dict[str, Item]:
    """Return the items of the brands and their owners. Brands that redirect to one are merged."""
    client = WikidataClient(offline)
    requested_ids = set(filter(is_wikidata_id, {m.brand for m in resolution.matches.values()}))
    items = client.fetch_items(requested_ids)
    resolution.merge_brands({item_id: item.id for item_id, item in items.items()})
    report.add_issue(
        "missing",
        "item that Wikidata does not have, so the brand keeps its name from OSM",
        sorted(item_id for item_id, item in items.items() if item.missing),
    )
    for _ in range(MAX_OWNER_DEPTH):
        owner_ids = {owner for item in items.values() for owner in item.owners} - requested_ids
        items |= client.fetch_items(owner_ids)
        requested_ids |= owner_ids
    report.add_issue(
        "missing",
        "Wikidata item not on disk with --offline, so no canonical name, aliases, owners or "
        "related brands",
        sorted(requested_ids - items.keys()),
    )
    report.add_issue(
        "repaired",
        "Wikidata request failed, so an expired cache entry was used",
        client.expired_ids,
    )
    return {item.id: item for item in items.values()} | items


def build_brand_table(
    resolution: Resolution,
    pois: Sequence[PoiRecord],
    index: BrandIndex,
    items: Mapping[str, Item],
    language: str,
    report: BuildReport,
) -> pl.DataFrame:
    matches: dict[str, list[Match]] = defaultdict(list)
    tag_names: dict[str, set[str]] = defaultdict(set)
    for poi in pois:
        if match := resolution.matches.get(poi.id):
            matches[match.brand].append(match)
            if match.method == TAG:
                tag_names[match.brand].update(poi.brand_names)
    former_items = defaultdict(list)
    for old, new in sorted(resolution.merged_brands.items()):
        if is_wikidata_id(old):
            former_items[new].append(old)
            report.add_issue("merged", "two Wikidata items for one brand", [f"{old} into {new}"])
    owners, languages = _collect_owners(items), (language, "mul", "en")
    name_counts: Counter[str] = Counter()
    rows = []
    for brand in sorted(matches, key=lambda brand: (-len(matches[brand]), brand)):
        item = items.get(brand) or Item(brand)
        labels = [item.labels[code] for code in languages if code in item.labels]
        name = select_modal_name(
            [match.name for match in matches[brand] if match.method == CORRECTION]
            or labels[:1]
            or [match.name for match in matches[brand] if match.method == TAG]
            or [match.name for match in matches[brand] if match.method != NAME_GROUP]
            or [match.name for match in matches[brand]]
        )
        aliases = {
            name,
            *labels,
            *(alias for code in languages for alias in item.aliases.get(code, ())),
            *(match.name for match in matches[brand]),
            *tag_names[brand],
            *(text for entry in index.entries.get(brand, ()) for text in entry.names),
            *split_bilingual_name(name),
        }
        # Names must be unique, so the smaller of two namesakes gets a qualifier.
        name_counts[name] += 1
        wikidata = brand if is_wikidata_id(brand) else None
        label = name if name_counts[name] == 1 else f"{name} ({wikidata or name_counts[name]})"
        rows.append(
            {
                "id": brand,
                "name": label,
                "wikidata": wikidata,
                "former_wikidata": former_items[brand],
                "aliases": sorted(aliases - {label}),
                "owners": sorted(owners.get(brand, ())),
            }
        )
    return pl.DataFrame(rows, schema=BRANDS)


def compute_related_links(brands: Iterable[str], items: Mapping[str, Item]) -> pl.DataFrame:
    """Return the pairs of `brands` in which one owns the other or both share an owner."""
    owners = _collect_owners(items)
    groups = defaultdict(set)
    for brand in set(brands) & items.keys():
        companies = {brand}
        for _ in range(MAX_OWNER_DEPTH + 1):
            for company in companies:
                groups[company].add(brand)
            companies = {owner for company in companies for owner in owners.get(company, ())}
    pairs = {pair for group in groups.values() for pair in combinations(sorted(group), 2)}
    return pl.DataFrame(sorted(pairs), schema=LINKS, orient="row")


def _collect_owners(items: Mapping[str, Item]) -> dict[str, set[str]]:
    """Return each item's owners, whether the item or the owner states the link."""

    def resolve_redirect(item_id: str) -> str:
        return items[item_id].id if item_id in items else item_id

    owners: dict[str, set[str]] = defaultdict(set)
    for item in items.values():
        owners[item.id].update(map(resolve_redirect, item.owners))
        for subsidiary in item.subsidiaries:
            owners[resolve_redirect(subsidiary)].add(item.id)
    return {item_id: owner_ids - {item_id} for item_id, owner_ids in owners.items()}
