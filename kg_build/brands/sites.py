"""Which of a brand's POIs are its sites, and in which category."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate, product
from math import dist

import numpy as np

from kg_build.brands.matcher import Match, PoiRecord
from kg_build.brands.name_clusters import NAME_GROUP
from kg_build.brands.name_keys import make_key, split_key_words
from kg_build.brands.nsi_index import BrandIndex
from kg_build.brands.resolver import CORRECTION
from kg_build.brands.rules import expand_categories, load_brand_rules, load_kind_categories
from kg_core.spatial.projection import LocalProjection

ANCHOR_RADIUS_METRES = 250
SERVICE_RADIUS_METRES = 100
SAME_SITE_RADIUS_METRES = 20

_ATM = "atm"
_FUEL = "vehicle_fuel_station"
_CONVENIENCE = "convenience_store"
_POST_OFFICE = "post_office"

_Points = dict[str, tuple[float, float]]
"""Projected coordinates in metres, by POI id."""


def infer_categories(
    pois: Sequence[PoiRecord], matches: Mapping[str, Match], index: BrandIndex
) -> dict[str, str]:
    """Return a new category by POI id, where the POI's own does not reflect its brand's format.

    `pois` are those in `matches`. A POI with several kinds takes the one that `index` lists for
    its brand, and an unspecific category becomes the brand's commonest, or else its format.
    """
    rules, kind_categories = load_brand_rules(), load_kind_categories()
    categories = {}
    for brand, members in _group_by_brand(pois, matches).items():
        if all(
            len(poi.kinds) < 2 and poi.category not in rules.unspecific_categories
            for poi in members
        ):
            continue
        formats = _get_formats(brand, index)
        counts = Counter(
            poi.category for poi in members if poi.category not in rules.unspecific_categories
        )
        main_category = min(counts, key=lambda name: (-counts[name], name), default=None)
        main_category = main_category or (min(formats) if len(formats) == 1 else None)
        for poi in members:
            own_formats = [kind_categories[k] for k in poi.kinds if k in kind_categories]
            # A brand that is not in the index is more likely the shop than the counter inside it.
            brand_formats = [
                name
                for name in own_formats
                if name in formats
                or (not formats and poi.category == _POST_OFFICE and name == _CONVENIENCE)
            ]
            if brand_formats and poi.category in own_formats and poi.category not in formats:
                categories[poi.id] = brand_formats[0]
            elif main_category and poi.category in rules.unspecific_categories:
                categories[poi.id] = main_category
    return categories


def find_ancillary_pois(
    pois: Sequence[PoiRecord], matches: Mapping[str, Match], index: BrandIndex
) -> set[str]:
    """Return the ids of the POIs that are services of a brand or parts of another of its sites.

    `pois` are those in `matches`. A POI that a correction assigned is always a site.
    """
    if not pois:
        return set()
    rules = load_brand_rules()
    # Overture lists many ATMs under their bank's category.
    pois = [poi._replace(category=_ATM) if _is_named_atm(poi.name) else poi for poi in pois]
    lon_lat = np.array([(poi.location.lon, poi.location.lat) for poi in pois])
    coordinates = LocalProjection(lon_lat).to_metres(lon_lat).tolist()
    points = {poi.id: (x, y) for poi, (x, y) in zip(pois, coordinates, strict=True)}
    machines = frozenset(rules.machine_categories)
    anchors = frozenset(rules.anchor_categories)
    services = expand_categories(rules.anchor_services) - anchors
    pois_by_brand = _group_by_brand(pois, matches)

    # The forecourt of a "Tesco Extra" is tagged "Tesco", so a host's name may extend the brand's.
    hosts_by_prefix = defaultdict(list)
    for poi in pois:
        if poi.category not in machines:
            for prefix in accumulate(split_key_words(matches[poi.id].name)):
                hosts_by_prefix[prefix].append(poi)
    host_keys = {make_key(poi.name) for poi in pois if poi.category not in machines}

    ancillary_ids: set[str] = set()
    for brand, members in pois_by_brand.items():
        staffed = [poi for poi in members if poi.category not in machines]
        name_keys = {make_key(matches[poi.id].name) for poi in members}
        if len(staffed) < len(members) and (
            staffed or name_keys & host_keys or _get_formats(brand, index) - machines
        ):
            ancillary_ids.update(
                poi.id for poi in members if poi.category in rules.branch_machine_categories
            )
        hosts = staffed + [poi for key in name_keys for poi in hosts_by_prefix.get(key, ())]
        for guest_categories, host_pois, radius in (
            (machines, hosts, SERVICE_RADIUS_METRES),
            (services, [poi for poi in hosts if poi.category in anchors], ANCHOR_RADIUS_METRES),
        ):
            guests = [poi for poi in members if poi.category in guest_categories]
            ancillary_ids.update(_find_near(guests, host_pois, radius, points))
        sites = [poi for poi in members if poi.id not in ancillary_ids]
        if len(sites) > 1:
            ancillary_ids.update(_find_forecourt_services(sites, points))
            sites = [poi for poi in sites if poi.id not in ancillary_ids]
            ancillary_ids.update(_find_coincident(sites, _get_formats(brand, index), points))
    return {poi_id for poi_id in ancillary_ids if matches[poi_id].method != CORRECTION}


def drop_single_site_groups(matches: Mapping[str, Match]) -> dict[str, Match]:
    """Return `matches` without the name groups that have one site left."""
    counts = Counter(match.brand for match in matches.values())
    return {
        poi_id: match
        for poi_id, match in matches.items()
        if match.method != NAME_GROUP or counts[match.brand] > 1
    }


def _is_named_atm(name: str) -> bool:
    return name.endswith(" ATM") and not name.endswith(("& ATM", "and ATM"))


def _group_by_brand(
    pois: Sequence[PoiRecord], matches: Mapping[str, Match]
) -> dict[str, list[PoiRecord]]:
    groups = defaultdict(list)
    for poi in pois:
        groups[matches[poi.id].brand].append(poi)
    return groups


def _get_formats(brand: str, index: BrandIndex) -> set[str]:
    """Return the categories that `index` lists for `brand`, without machines if it has others."""
    rules, kind_categories = load_brand_rules(), load_kind_categories()
    kinds = [entry.kinds[0] for entry in index.entries.get(brand, ())]
    formats = {kind_categories[kind] for kind in kinds if kind in kind_categories}
    return formats.difference(rules.machine_categories) or formats


def _find_near(
    guests: Sequence[PoiRecord], hosts: Sequence[PoiRecord], radius: float, points: _Points
) -> list[str]:
    """Return the ids of the `guests` that are within `radius` metres of one of `hosts`."""
    if not guests or not hosts:
        return []
    from scipy.spatial import KDTree

    tree = KDTree(list({points[poi.id] for poi in hosts}))
    distances = np.atleast_1d(tree.query([points[poi.id] for poi in guests])[0])
    return [poi.id for poi, distance in zip(guests, distances, strict=True) if distance <= radius]


def _find_forecourt_services(sites: Sequence[PoiRecord], points: _Points) -> list[str]:
    """Return the shops and washes of fuel stations, or the pumps of a convenience chain."""
    stations = [poi for poi in sites if poi.category == _FUEL]
    shops = [poi for poi in sites if poi.category == _CONVENIENCE]
    if len(shops) > len(stations):
        return _find_near(stations, shops, SERVICE_RADIUS_METRES, points)
    categories = expand_categories(load_brand_rules().forecourt_services) if stations else ()
    services = [poi for poi in sites if poi.category in categories]
    return _find_near(services, stations, SERVICE_RADIUS_METRES, points)


def _find_coincident(
    sites: Sequence[PoiRecord], formats: Collection[str], points: _Points
) -> Iterator[str]:
    """Yield each POI that lies at a site of another category or name, keeping the main format.

    Neighbours of one name and category are separate sites, since deduplication kept them.
    """
    if len({(poi.category, poi.name) for poi in sites}) == 1:
        return
    counts = Counter(poi.category for poi in sites)
    cells: dict[tuple[int, int], PoiRecord] = {}
    for poi in sorted(sites, key=lambda poi: (-counts[poi.category], poi.category not in formats)):
        column, row = (int(value // SAME_SITE_RADIUS_METRES) for value in points[poi.id])
        cell_keys = product(range(column - 1, column + 2), range(row - 1, row + 2))
        if any(
            dist(points[poi.id], points[other.id]) <= SAME_SITE_RADIUS_METRES
            and (poi.category, make_key(poi.name)) != (other.category, make_key(other.name))
            for other in map(cells.get, cell_keys)
            if other
        ):
            yield poi.id
        else:
            cells.setdefault((column, row), poi)
