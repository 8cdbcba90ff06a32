"""From store format 1 to format 2, inside the transaction of the first write.

Nothing of format 1 is changed or deleted before that transaction commits. A damaged item stays as
it is, so that it blocks nothing and can still be restored.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from kg_build.user_data.merge import list_subjects
from kg_core.errors import ModelError, StoreError
from kg_core.progress import track_step
from kg_models.checkpoint import rewrite_checkpoint
from kg_services.dataset_merge import read_dataset
from kg_store.checked_files import compute_file_checksum
from kg_store.graph_files import GRAPH_FILE, REPORT_FILE
from kg_store.manifest import Build, CityEntry, SavedModel
from kg_store.manifest_json import FORMAT
from kg_store.snapshot import Snapshot
from kg_store.transaction import Transaction

log = logging.getLogger("sitekg")


def migrate_store(transaction: Transaction) -> None:
    with track_step(f"Migrating the store to format {FORMAT}"):
        for city, entry in transaction.manifest.cities.items():
            directories = _migrate_datasets(transaction, city, entry)
            _migrate_models(transaction, city, entry)
            entry.builds = [
                _migrate_build(transaction.previous, city, build, directories)
                for build in entry.builds
            ]
    transaction.manifest.format = FORMAT


def _migrate_datasets(transaction: Transaction, city: str, entry: CityEntry) -> dict[str, str]:
    """Return the new directory of each dataset by its old one."""
    directories = {}
    for name, dataset in entry.additions.items():
        with _warn_if_damaged():
            tables = read_dataset(transaction.previous, city, dataset)
            directory, checksums = transaction.write_dataset(tables)
            subjects = list_subjects(dataset.kind, tables)
            entry.additions[name] = replace(
                dataset, directory=directory, checksums=checksums, subjects=subjects
            )
            directories[dataset.directory] = directory
    return directories


def _migrate_models(transaction: Transaction, city: str, entry: CityEntry) -> None:
    root = transaction.previous.root
    for key, model in entry.models.items():
        with _warn_if_damaged():
            build = next((b for b in entry.builds if b.digest == model.graph), entry.newest)
            tables = transaction.previous.read_build(city, build)
            directory = transaction.create_directory("models")
            rewrite_checkpoint(root / model.directory, root / directory, tables)
            graph = model.graph if model.graph == build.digest else ""
            entry.models[key] = SavedModel(directory, graph)


def _migrate_build(
    snapshot: Snapshot, city: str, build: Build, directories: dict[str, str]
) -> Build:
    checksums = {}
    with _warn_if_damaged():
        snapshot.read_build(city, build)  # Fills the table cache.
        graph_path = snapshot.get_graph_path(build)
        snapshot.read_report(replace(build, base=None))
        checksums = {
            name: compute_file_checksum(graph_path.with_name(name))
            for name in (GRAPH_FILE, REPORT_FILE)
        }
    return replace(
        build,
        checksums=checksums,
        applied=tuple(directories.get(directory, directory) for directory in build.applied),
        base=build.base and _migrate_build(snapshot, city, build.base, directories),
    )


@contextmanager
def _warn_if_damaged() -> Iterator[None]:
    try:
        yield
    except (StoreError, ModelError) as error:
        log.warning("%s", error)
