"""One build of a city with its arrays, geometry and name indexes."""

import threading
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl
from cachetools import LRUCache, cached

from kg_core.array_cache import NO_CACHE, ArrayCache
from kg_core.array_types import BoolArray, FloatArray, IntArray
from kg_core.category_search import create_unknown_category_error
from kg_core.city import City
from kg_core.errors import InputError, NotFoundError
from kg_core.market import get_region_measures
from kg_core.names import MAX_NAME_LENGTH, NameIndex, normalize_name
from kg_core.schemas import get_row_indices
from kg_store.file_cache import read_cached_file
from kg_store.manifest import Build
from kg_store.snapshot import Snapshot

if TYPE_CHECKING:
    from shapely import Geometry, STRtree

    from kg_core.spatial.city_geometry import CityGeometry

MOSTLY_OUTSIDE_NOTE = "mostly outside the city"

_MOSTLY_OUTSIDE_FILE = "mostly-outside-1"
_MAX_CACHED_VALUES = 24

T = TypeVar("T")


@dataclass(frozen=True)
class BrandSummary:
    brand: str
    category: str
    sites: int
    regions: int
    wikidata: str | None


@dataclass(frozen=True)
class RegionSummary:
    """`mostly_outside` marks a region that lies mostly beyond the city's business areas."""

    region_id: str
    region: str
    district: str | None
    pois: int
    sites: int
    mostly_outside: bool


class CityContext:
    """A city's tables with the arrays, geometry and name indexes that use cases share."""

    def __init__(
        self,
        city: City,
        is_mostly_outside: BoolArray | None = None,
        array_cache: ArrayCache = NO_CACHE,
    ) -> None:
        self.city, self.array_cache = city, array_cache
        self.market = city.market
        self.is_mostly_outside: BoolArray = (
            np.zeros(city.regions.height, bool) if is_mostly_outside is None else is_mostly_outside
        )
        cache: LRUCache[Hashable, Any] = LRUCache(_MAX_CACHED_VALUES)
        self._compute_once = cached(cache, key=lambda key, _: key, condition=threading.Condition())(
            lambda _, factory: factory()
        )

    def get_or_compute(self, key: Hashable, factory: Callable[[], T]) -> T:
        """Return the value recently cached under `key`; call `factory()` on a miss."""
        value: T = self._compute_once(key, factory)
        return value

    @cached_property
    def poi_brand_rows(self) -> IntArray:
        """The brand row of every POI, or -1. Unlike `market`, it covers the context outside the regions."""
        return get_row_indices(self.city.pois["brand"], self.city.brands).to_numpy()

    @cached_property
    def poi_category_rows(self) -> IntArray:
        return get_row_indices(self.city.pois["category"], self.city.categories).to_numpy()

    @property
    def poi_km(self) -> FloatArray:
        """The `(poi_count, 2)` projected coordinates of every POI."""
        return self.geometry.all_poi_km

    @cached_property
    def poi_lon_lat(self) -> FloatArray:
        return self.city.pois.select("lon", "lat").to_numpy()

    @cached_property
    def poi_tree(self) -> "STRtree":
        """An index of every POI, in degrees."""
        import shapely

        return shapely.STRtree(shapely.points(self.poi_lon_lat))

    @cached_property
    def region_tree(self) -> "STRtree":
        """An index of the regions' outlines, in degrees."""
        import shapely

        return shapely.STRtree(self.geometry.outlines)

    @cached_property
    def store_ids(self) -> dict[str, str]:
        """The user's own id for each POI that has one."""
        return dict(self.city.own_stores.select("poi", "store_id").drop_nulls().iter_rows())

    @cached_property
    def poi_labels(self) -> pl.Series:
        """Each POI's name, followed by the user's id for it."""
        pois = self.city.pois
        if not self.store_ids:
            return pois["name"]
        store_id = pl.col("id").replace_strict(self.store_ids, default=None)
        label = pl.coalesce(pl.format("{} (store {})", "name", store_id), "name")
        return pois.select(name=label)["name"]

    @cached_property
    def category_names(self) -> dict[str, str]:
        return dict(self.city.categories.select("id", "name").iter_rows())

    @cached_property
    def brands(self) -> list[BrandSummary]:
        sites = self.market.brand_sizes.tolist()
        regions = self.market.brand_regions.count_nonzero(axis=1).tolist()
        rows = self.city.brands.select("name", "category", "wikidata").iter_rows()
        return [
            BrandSummary(name, self.category_names[category], site_count, region_count, wikidata)
            for (name, category, wikidata), site_count, region_count in zip(
                rows, sites, regions, strict=True
            )
        ]

    @cached_property
    def brand_rows_by_size(self) -> list[int]:
        """Brand rows in descending order of site count."""
        return list(np.argsort(-self.market.brand_sizes, kind="stable").tolist())

    @cached_property
    def brand_names(self) -> NameIndex:
        brands = self.city.brands
        alternative_names = pl.concat_list(
            "aliases", "former_wikidata", "wikidata"
        ).list.drop_nulls()
        aliases = dict(enumerate(brands.select(alternative_names).to_series().to_list()))
        return NameIndex("brand", brands["name"].to_list(), aliases, self.brand_rows_by_size)

    @cached_property
    def brand_categories(self) -> list[int]:
        """The row of each brand's main category."""
        return get_row_indices(self.city.brands["category"], self.city.categories).to_list()

    def find_category(self, label: str) -> int:
        """Return the row of the narrow category with this label or id."""
        categories = self.city.categories.with_row_index()
        row = NameIndex("category", categories["name"].to_list()).get(label)
        if row is None:
            raise create_unknown_category_error(label)
        if children := categories.filter(parent=categories["id"][row])["name"].to_list():
            raise NotFoundError(
                f"`category` {label!r} is a group of categories. Choose one in it.", children
            )
        return row

    @cached_property
    def regions(self) -> list[RegionSummary]:
        pois = np.bincount(self.market.region, minlength=self.market.region_count)
        rows = self.city.regions.select(
            "id",
            "name",
            "district",
            pois=pois,
            sites=self.market.region_sites,
            mostly_outside=self.is_mostly_outside,
        )
        return [RegionSummary(*row) for row in rows.iter_rows()]

    @cached_property
    def region_rows(self) -> dict[str, int]:
        """The row of each region id."""
        return {key: row for row, key in enumerate(self.city.regions["id"])}

    @cached_property
    def _region_rows_by_name(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(self.city.regions["name"]):
            rows.setdefault(name.casefold(), []).append(row)
        return rows

    def find_region(self, region: str, prefer_id: bool = False) -> int:
        """Return the row of the only region with this id or name; `id:` or `name:` selects which.

        Text that is one region's id and another's name is refused, unless `prefer_id`.
        """
        kind, _, text = (
            region.partition(":") if region.startswith(("id:", "name:")) else ("", "", region)
        )
        id_row = self.region_rows.get(text) if kind != "name" else None
        name_rows = (
            self._region_rows_by_name.get(text.strip().casefold(), []) if kind != "id" else []
        )
        if id_row is not None:
            if prefer_id or not name_rows or id_row in name_rows:
                return id_row
            raise InputError(
                f"{text!r} is the name of one region, and the id of the region "
                f"{self.regions[id_row].region!r}. Give name:{text} or id:{text}."
            )
        if len(name_rows) == 1:
            return name_rows[0]
        names = self.city.regions["name"].to_list()
        similar_rows = NameIndex("region", names).search_names(text[:MAX_NAME_LENGTH])
        suggestions = [f"{self.regions[row].region_id} ({names[row]})" for row in similar_rows[:5]]
        raise NotFoundError(f"No single region has the id or name {text[:80]!r}.", suggestions)

    @cached_property
    def measures(self) -> dict[str, FloatArray]:
        return get_region_measures(self.city)

    def find_measure(self, name: str) -> FloatArray:
        """Return the `(region_count,)` values of the region data `name`, NaN where missing."""
        return self.measures[self.find_measure_name(name)]

    def find_measure_name(self, name: str) -> str:
        """Return the stored spelling of the region data `name`."""
        if (name := name.strip()) in self.measures:
            return name
        for normalize in (str.casefold, normalize_name):
            matches = [key for key in self.measures if normalize(key) == normalize(name)]
            if len(matches) == 1:
                return matches[0]
            if matches:
                raise InputError(
                    f"{name!r} fits several measures: {', '.join(matches)}. Give one exactly."
                )
        raise NotFoundError(
            f"There is no region data named {name.strip()!r}. Add it with `sitekg add region-data`.",
            list(self.measures),
        )

    @cached_property
    def area_names(self) -> list[str]:
        """The sorted names of business areas and districts."""
        return sorted({*self.city.areas["name"], *self.city.regions["district"].drop_nulls()})

    @property
    def geometry(self) -> "CityGeometry":
        return self.city.geometry

    def get_outline(self, region_row: int) -> "Geometry":
        return self.geometry.outlines[region_row]


def get_city_context(snapshot: Snapshot, city: str, as_of: date | None = None) -> CityContext:
    city = snapshot.find_city(city)
    build = snapshot.get_build(city, as_of)

    def build_context() -> CityContext:
        tables = snapshot.read_build(city, build)
        is_mostly_outside = _load_mostly_outside_mask(snapshot, build.public_build, tables)
        return CityContext(tables, is_mostly_outside, _open_array_cache(snapshot, build))

    return snapshot.get_or_compute(build.directory, CityContext, build_context)


def _open_array_cache(snapshot: Snapshot, build: Build) -> ArrayCache:
    """The cache is written only while `snapshot` is alive, and so leases the build's directory.

    Later snapshots inherit a context, so a strong reference would keep removed data on disk.
    """
    snapshot_reference = weakref.ref(snapshot)

    def write_file(name: str, data: bytes) -> None:
        if live_snapshot := snapshot_reference():
            live_snapshot.write_cached_file(build, name, data)

    return ArrayCache(partial(read_cached_file, snapshot.root / build.directory), write_file)


def _load_mostly_outside_mask(snapshot: Snapshot, build: Build, city: City) -> BoolArray | None:
    """The mask is cached with the build, so that a ranking need not parse any outline."""
    if city.areas.is_empty():
        return None
    if data := snapshot.read_cached_file(build, _MOSTLY_OUTSIDE_FILE):
        return np.frombuffer(data, bool)
    from kg_core.spatial.city_extent import find_mostly_outside_regions

    mask = find_mostly_outside_regions(city)
    snapshot.write_cached_file(build, _MOSTLY_OUTSIDE_FILE, mask.tobytes())
    return mask
