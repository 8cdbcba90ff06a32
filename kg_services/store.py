"""A store of cities and models. Every write commits a new snapshot, or changes nothing."""

import copy
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kg_core.errors import StoreError
from kg_services.dataset_identity import find_dataset
from kg_store.manifest import Build, CityEntry, SavedModel
from kg_store.manifest_json import FORMAT
from kg_store.repository import Repository
from kg_store.snapshot import Snapshot
from kg_store.transaction import Transaction

if TYPE_CHECKING:
    from kg_core.city import City

log = logging.getLogger("sitekg")


class Store(Repository):
    """A directory of cities and trained models. The first write creates it.

    `path` defaults to `SITEKG_STORE`, and then to `sitekg-store`. With `read_only`, nothing is
    trained or repaired on demand. A writer waits `wait` seconds for another to finish.
    """

    @contextmanager
    def open_transaction(self, rebuild_index: bool = False) -> Iterator[Transaction]:
        """Also migrate an older format, and keep the user's datasets in each newest build."""
        with super().open_transaction(rebuild_index) as transaction:
            if is_migrating := transaction.manifest.format < FORMAT:
                from kg_services.migration import migrate_store

                migrate_store(transaction)
            initial_entries = copy.deepcopy(transaction.manifest.cities)
            yield transaction
            for city, entry in transaction.manifest.cities.items():
                before = initial_entries.get(city, CityEntry(city))
                has_datasets = entry.additions or before.additions
                if has_datasets and (entry.builds, entry.additions) != (
                    before.builds,
                    before.additions,
                ):
                    from kg_services.dataset_merge import synchronize_datasets

                    synchronize_datasets(transaction, city, before)
                if is_migrating or (entry.builds, entry.derived) != (before.builds, before.derived):
                    from kg_services.derived_graphs import synchronize_derived_graphs

                    synchronize_derived_graphs(transaction, city)

    def get_indexed_snapshot(self, thorough: bool = False) -> tuple[Snapshot, Path]:
        """Return a snapshot and its index, which a writable store first rebuilds if it must.

        `thorough` verifies every byte of the index.
        """
        snapshot = self.get_snapshot()
        directory = snapshot.get_index_directory(thorough, any_ontology=not self.writable)
        # A deferred index completes an earlier write, so a read-only store builds it too.
        is_deferred = bool(snapshot.name) and not snapshot.manifest.index
        writer = (
            Store(self.path, wait=self._lock_timeout) if is_deferred and self._read_only else self
        )
        if not directory and writer.writable:
            if snapshot.manifest.index:
                log.warning("The index is damaged or outdated, so it is being rebuilt.")
            writer._rebuild_index()
            snapshot = self._refresh_snapshot()
            directory = snapshot.get_index_directory()
        if not directory:
            raise StoreError(
                "The store's index is missing, damaged or outdated. Run `sitekg reindex`."
            )
        return snapshot, directory

    def put_city(
        self, city: "City", report: Mapping[str, Any] | None = None, as_of: date | None = None
    ) -> Build:
        """Add a build. It replaces one of the same date, or if undated, the last undated one."""
        with self.open_transaction() as transaction:
            build_date = (as_of or date.today()).isoformat()
            build = transaction.write_build(
                city, report or {}, build_date, as_of is not None, with_side_tables=True
            )
            entry = transaction.manifest.cities.setdefault(city.id, CityEntry(city.name))
            entry.name = city.name
            entry.set_builds([*_exclude_build(entry, as_of), build])
        return build

    def put_model(
        self,
        city: str,
        key: str,
        graph: str,
        save: Callable[[Path], None],
        recommendations: bytes = b"",
    ) -> None:
        """Store what `save` writes as the city's model `key`, trained on the digest `graph`.

        `recommendations` are its N-Quads, which stay for as long as that graph is the city's newest.
        """
        from kg_store.derived_files import write_derived_graph

        with self.open_transaction() as transaction:
            if not (entry := transaction.manifest.cities.get(city)):
                raise StoreError(f"{city} was removed from the store while its model trained.")
            directory = transaction.create_directory("models")
            save(self.path / directory)
            entry.models[key] = SavedModel(directory, graph)
            entry.derived.pop(derived_key := f"recommendations {key}", None)
            if recommendations:
                entry.derived[derived_key] = write_derived_graph(
                    transaction, "recommendations", graph, recommendations
                )
            if graph not in {build.digest for build in entry.builds}:
                from kg_services.dataset_merge import prune_models

                prune_models(transaction, city)  # A dataset may have been removed meanwhile.

    def remove_addition(self, city: str, name: str | os.PathLike[str]) -> str:
        """Remove a store list or region data by its exact name or path. Returns its name."""
        self.get_snapshot().find_city(city, exact=True)  # Fails before a missing store is created.
        with self.open_transaction() as transaction:
            city = transaction.previous.find_city(city, exact=True)
            datasets = transaction.manifest.cities[city].additions
            del datasets[name := find_dataset(datasets, os.fspath(name), city)]
        return name

    def remove(self, city: str, as_of: date | None = None, *, undated: bool = False) -> str:
        """Remove a city with its models and datasets, and return its id.

        With `as_of`, remove only the build that was given that date, and with `undated`, only the
        build that was given none. The city goes with its last build.
        """
        self.get_snapshot().find_city(city, exact=True)  # Fails before a missing store is created.
        with self.open_transaction() as transaction:
            city = transaction.previous.find_city(city, exact=True)
            entry = transaction.manifest.cities[city]
            entry.set_builds(list_remaining_builds(entry, as_of, undated))
            if not entry.builds:
                del transaction.manifest.cities[city]
        return city

    def reindex(self) -> None:
        """Rebuild the Oxigraph index from the N-Quads, then raise if any of them is damaged.

        A damaged city stays in the index for as long as its table cache or the old index is intact.
        """
        self._rebuild_index()
        snapshot, errors = self.get_snapshot(), []
        for city, entry in snapshot.manifest.cities.items():
            try:
                snapshot.get_graph_path(entry.newest)
            except StoreError as error:
                errors.append(f"{city}: {error}")
        if errors:
            raise StoreError(
                "\n".join(["The index is rebuilt, but a graph needs repair.", *errors])
            )

    def _rebuild_index(self) -> None:
        with self.open_transaction(rebuild_index=True):
            pass


def list_remaining_builds(entry: CityEntry, as_of: date | None, undated: bool) -> list[Build]:
    """Return the builds that `Store.remove` leaves for these arguments."""
    if not as_of and not undated:
        return []
    remaining = _exclude_build(entry, as_of)
    if remaining == entry.builds or (as_of and undated):
        dates = ", ".join(
            build.date if build.is_dated else "an undated one (--undated)" for build in entry.builds
        )
        raise StoreError(
            f"{entry.name} has no {'undated ' * undated}build{f' dated {as_of}' if as_of else ''}. "
            f"It has {dates}."
        )
    return remaining


def _exclude_build(entry: CityEntry, as_of: date | None) -> list[Build]:
    """Return the builds other than the one dated `as_of`, or for None the undated one."""
    excluded_date = as_of and as_of.isoformat()
    return [
        build for build in entry.builds if (build.date if build.is_dated else None) != excluded_date
    ]
