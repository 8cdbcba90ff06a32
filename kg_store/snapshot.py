"""A store at one moment. Later writes do not change what it answers."""

import io
import json
import threading
import unicodedata
import weakref
from collections.abc import Callable, Hashable
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from cachetools import cached

from kg_core.errors import NotFoundError
from kg_core.names import NameIndex, normalize_name
from kg_core.progress import track_step
from kg_store.checked_files import build_damage_error, read_checked_file
from kg_store.file_cache import read_cached_file, write_cached_file
from kg_store.garbage_collection import release_lease
from kg_store.graph_files import (
    GRAPH_FILE,
    OWN_STORES_FILE,
    REBUILD_REMEDY,
    REPORT_FILE,
    SIDE_TABLE_FILES,
    verify_graph,
)
from kg_store.layout import acquire_lease
from kg_store.manifest import Build, UserDataset

if TYPE_CHECKING:
    import polars as pl
    import pyoxigraph

    from kg_core.city import City

T = TypeVar("T")

_FORMAT_1_DATASET_FILE = "rows.json"
_DATASET_REMEDY = "drop it with `sitekg remove --added`"


class Snapshot:
    """Keeps its files on disk for as long as it lives. It inherits the cache of `previous`."""

    def __init__(
        self, root: Path, previous: "Snapshot | None" = None, writable: bool = False
    ) -> None:
        self.root, self._writable = root, writable
        self.name, self.manifest, lease = acquire_lease(root)
        if lease:
            weakref.finalize(self, release_lease, root, lease)
        directories = self.manifest.list_directories()
        self._cache: dict[tuple[str, Hashable], Any] = {
            key: value
            for key, value in (previous._cache.copy() if previous else {}).items()
            if key[0] in directories
        }
        self._compute_once = cached(
            self._cache, key=lambda key, _: key, condition=threading.Condition()
        )(lambda _, factory: factory())

    def get_or_compute(self, directory: str, key: Hashable, factory: Callable[[], T]) -> T:
        """Return the value cached under `(directory, key)`; call `factory()` on a miss."""
        value: T = self._compute_once((directory, key), factory)
        return value

    def read_cached_file(self, build: Build, name: str) -> bytes | None:
        """Return derived data of `build`, or None if it is missing or damaged."""
        return read_cached_file(self.root / build.directory, name)

    def write_cached_file(self, build: Build, name: str, data: bytes) -> None:
        """Cache derived data until `build` is deleted, if the store is writable and has room."""
        if self._writable:
            write_cached_file(self.root / build.directory, name, data)

    def find_city(self, name: str, exact: bool = False) -> str:
        """Return the id of the city. Accents and punctuation may differ, unless `exact`."""
        cities = list(self.manifest.cities)
        if not cities:
            raise NotFoundError(
                f"There is no city named {name!r}: the store is empty. "
                "Add one with `sitekg import` or `sitekg build`, or check --store."
            )
        if (city_id := unicodedata.normalize("NFC", name).strip().lower()) in cities:
            return city_id
        similar = [cities[row] for row in NameIndex("city", cities).search_names(name[:200])]
        equivalent = [city for city in similar if normalize_name(city) == normalize_name(name)]
        if len(equivalent) == 1 and not exact:
            return equivalent[0]
        raise NotFoundError(f"There is no city named {name!r}.", similar[:5] or cities[:10])

    def get_build(self, city: str, as_of: date | None = None) -> Build:
        """Return the city's newest build, or the newest that is not after `as_of`."""
        builds = self.manifest.cities[city].builds
        earlier = [build for build in builds if not as_of or build.date <= as_of.isoformat()]
        if not earlier:
            dates = [build.date for build in builds]
            raise NotFoundError(f"{city} has no build from {as_of} or before.", dates)
        return earlier[-1]

    def get_graph_path(self, build: Build) -> Path:
        """Return the path of the build's N-Quads, after verifying its checksum."""
        verify_graph(path := self.root / build.directory / GRAPH_FILE, build)
        return path

    def verify_build(self, build: Build) -> None:
        """Raise `StoreError` unless each file of `build` and of its public build is intact."""
        for item in filter(None, (build, build.base)):
            for name in item.checksums:
                read_checked_file(self.root / item.directory / name, item.checksums, REBUILD_REMEDY)

    def read_report(self, build: Build) -> dict[str, Any]:
        path = self.root / build.public_build.directory / REPORT_FILE
        data = read_checked_file(path, build.public_build.checksums, REBUILD_REMEDY)
        return dict(_parse_json(path, data, REBUILD_REMEDY))

    def read_dataset(self, dataset: UserDataset) -> "dict[str, pl.DataFrame]":
        """Return the dataset's tables by name. A format 1 dataset has only `rows`."""
        import polars as pl

        directory = self.root / dataset.directory
        if not dataset.checksums:
            path = directory / _FORMAT_1_DATASET_FILE
            rows = _parse_json(path, read_checked_file(path, {}, _DATASET_REMEDY), _DATASET_REMEDY)
            return {"rows": pl.DataFrame(rows, infer_schema_length=None)}
        return {
            name.removesuffix(".parquet"): _read_table_file(
                directory / name, dataset.checksums, _DATASET_REMEDY
            )
            for name in dataset.checksums
        }

    def list_unindexed_cities(self) -> list[str]:
        """Return the cities that the index lacks because their files were damaged."""
        return self.manifest.unindexed_cities

    def get_index_directory(
        self, thorough: bool = False, any_ontology: bool = False
    ) -> Path | None:
        """Return the Oxigraph directory, or None if it must be rebuilt.

        `thorough` verifies the checksum of every file, and not only its size. `any_ontology` accepts
        an earlier release's index, whose cities are whole.
        """
        from kg_store.oxigraph_index import has_current_ontology, has_valid_checksums, is_complete

        if not (index := self.manifest.index):
            return None
        directory = self.root / index
        is_usable = (
            self.get_or_compute(index, "is_complete", lambda: is_complete(directory))
            and (
                any_ontology
                or self.get_or_compute(index, "ontology", lambda: has_current_ontology(directory))
            )
            and (not thorough or has_valid_checksums(directory))
        )
        return directory if is_usable else None

    def open_index(self, city: str, build: Build) -> "pyoxigraph.Store | None":
        """Return the verified index, if it holds the build."""
        import pyoxigraph

        entry = self.manifest.cities.get(city)
        is_newest = entry and build.digest == entry.newest.digest
        is_indexed = is_newest and city not in self.list_unindexed_cities()
        directory = is_indexed and self.get_index_directory(thorough=True, any_ontology=True)
        return pyoxigraph.Store.read_only(str(directory)) if directory else None

    def read_city(self, city: str, as_of: date | None = None) -> "City":
        return self.read_build(city, self.get_build(city, as_of))

    def read_build(self, city: str, build: Build) -> "City":
        """Return the build's tables: from the table cache, or else from its graph."""
        from kg_store.table_cache import read_cached_city, write_cached_tables

        def read_tables() -> "City":
            entry, directory = self.manifest.cities.get(city), self.root / build.directory
            if tables := read_cached_city(directory, city, entry.name if entry else city):
                return tables
            from kg_store.oxigraph_index import load_in_memory
            from kg_store.rdf.deserializer import deserialize_city

            with track_step("Reading the graph"):
                graph = self.open_index(city, build)
                if graph is None:
                    graph = load_in_memory([self.get_graph_path(build)])
                tables = deserialize_city(graph, city)
            if self._writable:
                write_cached_tables(directory, tables)
            return tables

        def attach_own_stores(tables: "City") -> "City":
            if OWN_STORES_FILE not in build.checksums:
                return tables
            path = self.root / build.directory / OWN_STORES_FILE
            return replace(
                tables, own_stores=_read_table_file(path, build.checksums, REBUILD_REMEDY)
            )

        def attach_side_tables(tables: "City") -> "City":
            checksums = build.public_build.checksums
            directory = self.root / build.public_build.directory
            readers: dict[str, Any] = {
                name: partial(_read_table_file, directory / file_name, checksums, REBUILD_REMEDY)
                for name, file_name in SIDE_TABLE_FILES.items()
                if file_name in checksums
            }
            return replace(tables, **readers)

        return self.get_or_compute(
            build.directory, "tables", lambda: attach_side_tables(attach_own_stores(read_tables()))
        )

    def read_table(self, city: str, build: Build, name: str) -> "pl.DataFrame":
        """Return one of the build's tables, without reading the others where they are cached."""
        from kg_store.table_cache import read_cached_table

        table = read_cached_table(self.root / build.directory, name)
        return getattr(self.read_build(city, build), name) if table is None else table


def _parse_json(path: Path, data: bytes, remedy: str) -> Any:
    try:
        return json.loads(data)
    except ValueError as error:
        raise build_damage_error(path, error, remedy) from None


def _read_table_file(path: Path, checksums: dict[str, str], remedy: str) -> "pl.DataFrame":
    import polars as pl

    return pl.read_parquet(io.BytesIO(read_checked_file(path, checksums, remedy)))
