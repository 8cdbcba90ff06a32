"""Each brand's openings and closures between two builds of a city."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import product
from typing import Any, Literal

import numpy as np
import polars as pl
import shapely

from kg_core.array_types import BoolArray
from kg_core.cancellation import raise_if_cancelled
from kg_core.city import City
from kg_core.errors import InputError
from kg_core.names import NameIndex, normalize_name
from kg_core.spatial.point_matching import match_points
from kg_core.spatial.projection import LocalProjection
from kg_core.tabular import RecordList, SpatialResult
from kg_services.store import Store

SAME_ELEMENT_RADIUS_METRES = 250
"""The largest displacement of one source element that is not a relocation."""

REPLACED_ELEMENT_RADIUS_METRES = 75
"""The largest displacement that is not a relocation when a new element replaces the old one."""

ChangeType = Literal["opened", "closed"]


@dataclass(frozen=True)
class Change:
    brand: str
    change: ChangeType
    poi: str
    name: str
    region_id: str | None
    region: str | None
    lon: float
    lat: float


class ChangeList(RecordList[Change], SpatialResult):
    """The openings and closures between two builds, as a list and as a table of points."""

    def list_geometries(self) -> list[shapely.Geometry]:
        return [shapely.Point(change.lon, change.lat) for change in self]


def changes(
    store: Store,
    city: str,
    since: date | None = None,
    until: date | None = None,
    brand: str | None = None,
) -> ChangeList:
    """Return the sites in only one of the builds at `since` and `until`, by default the last two."""
    snapshot = store.get_snapshot()
    city = snapshot.find_city(city)
    builds = snapshot.manifest.cities[city].builds
    later_index = builds.index(snapshot.get_build(city, until))
    earlier_index = builds.index(snapshot.get_build(city, since)) if since else later_index - 1
    if not 0 <= earlier_index < later_index:
        raise InputError(
            f"`since` ({since or 'default'}) must select an earlier build than `until` "
            f"({until or 'default'}), and {city} has {', '.join(build.date for build in builds)}. "
            "Add one with `sitekg build --as-of DATE`."
        )
    before, after = (
        snapshot.read_build(city, builds[index].public_build)
        for index in (earlier_index, later_index)
    )
    all_changes = compute_changes(before, after)
    if brand is None:
        return ChangeList(Change, all_changes)
    brands = pl.concat([after.brands, before.brands]).unique(
        "id", keep="first", maintain_order=True
    )
    names = brands["name"].to_list()
    name_index = NameIndex("brand", names, dict(enumerate(brands["aliases"].to_list())))
    brand_name = names[name_index.find_index(brand)]
    return ChangeList(Change, (change for change in all_changes if change.brand == brand_name))


def compute_changes(before: City, after: City) -> list[Change]:
    """Return the unmatched sites. A redrawn, slightly moved or newly tagged shop is no change."""
    is_removed, is_added = _find_unmatched_pois(before, after)
    brand_names = dict(pl.concat([before.brands, after.brands]).select("id", "name").iter_rows())

    def iter_changes(city: City, poi_mask: BoolArray, change_type: ChangeType) -> Iterator[Change]:
        region_names = dict(city.regions.select("id", "name").iter_rows())
        sites = (
            city.pois.filter(poi_mask)
            .drop_nulls("region")
            .select("brand", "id", "name", "region", "lon", "lat")
        )
        for brand, poi, name, region, lon, lat in sites.drop_nulls("brand").iter_rows():
            yield Change(
                brand_names[brand],
                change_type,
                poi,
                name,
                region,
                region_names.get(region),
                lon,
                lat,
            )

    return sorted(
        [*iter_changes(before, is_removed, "closed"), *iter_changes(after, is_added, "opened")],
        key=lambda change: (change.brand.casefold(), change.change),
    )


def _find_unmatched_pois(before: City, after: City) -> tuple[BoolArray, BoolArray]:
    """Return a POI mask per build. POIs that share a name match by element first, then by distance."""
    projection = LocalProjection(after.pois.select("lon", "lat").to_numpy())
    old_xy, new_xy = (
        projection.to_metres(city.pois.select("lon", "lat").to_numpy()) for city in (before, after)
    )
    old_names, new_names = _list_name_keys(before), _list_name_keys(after)
    is_removed, is_added = np.ones(len(old_xy), bool), np.ones(len(new_xy), bool)
    passes: list[tuple[float, list[Any], list[Any]]] = [
        (
            SAME_ELEMENT_RADIUS_METRES,
            _list_element_keys(before, old_names),
            _list_element_keys(after, new_names),
        ),
        (REPLACED_ELEMENT_RADIUS_METRES, old_names, new_names),
    ]
    for radius, old_keys, new_keys in passes:
        raise_if_cancelled()
        old_rows, new_rows = np.flatnonzero(is_removed), np.flatnonzero(is_added)
        matches = match_points(
            old_xy[old_rows],
            new_xy[new_rows],
            radius,
            [old_keys[row] for row in old_rows],
            [new_keys[row] for row in new_rows],
        )
        is_removed[old_rows[matches.left]] = False
        is_added[new_rows[matches.right]] = False
    return is_removed, is_added


def _list_name_keys(city: City) -> list[list[str]]:
    """Return, for each POI, its normalised name and its brand's ids and normalised names."""
    brands = city.brands.select("id", "name", "aliases", "former_wikidata")
    brand_keys = {
        brand_id: {brand_id, *former_ids, *map(normalize_name, (name, *aliases))}
        for brand_id, name, aliases, former_ids in brands.iter_rows()
    }
    return [
        sorted({normalize_name(name), *brand_keys.get(brand_id, ())})
        for name, brand_id in city.pois.select("name", "brand").iter_rows()
    ]


def _list_element_keys(city: City, name_keys: list[list[str]]) -> list[list[tuple[str, str]]]:
    """Return, for each POI, every pair of one of its source elements and one of its name keys."""
    rows = city.pois.select("id", "origins").iter_rows()
    return [
        list(product(sorted({poi_id, *origins}), names))
        for (poi_id, origins), names in zip(rows, name_keys, strict=True)
    ]
