"""Keeping the user's datasets in a city's newest build, and nowhere else."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from kg_build.user_data.merge import DatasetTables, apply_dataset, upgrade_format_1_tables
from kg_core.city import City
from kg_core.errors import ModelError, StoreError
from kg_store.manifest import CityEntry, SavedModel, UserDataset
from kg_store.snapshot import Snapshot
from kg_store.transaction import Transaction

log = logging.getLogger("sitekg")


class MergedCity(NamedTuple):
    """A city with datasets applied, and for each one by name the `outcome` of each `line`."""

    city: City
    outcomes: dict[str, pl.DataFrame]


def read_dataset(snapshot: Snapshot, city: str, dataset: UserDataset) -> DatasetTables:
    """Return a dataset's tables in the current format."""
    tables = snapshot.read_dataset(dataset)
    if dataset.checksums:
        return tables
    builds = reversed(snapshot.manifest.cities[city].builds)
    cities = (snapshot.read_build(city, build.public_build) for build in builds)
    return upgrade_format_1_tables(dataset.kind, tables["rows"], cities)


def merge_datasets(
    snapshot: Snapshot, city: str, entry: CityEntry, pending: Mapping[str, DatasetTables]
) -> MergedCity:
    """Apply the entry's datasets, in order, to its newest public build.

    `pending` has the tables of datasets that are not on disk yet. A damaged dataset is left out
    with a warning, so that it can still be removed or replaced.
    """
    merged, outcomes = snapshot.read_build(city, entry.newest.public_build), {}
    for name, dataset in entry.additions.items():
        try:
            tables = pending.get(name) or read_dataset(snapshot, city, dataset)
        except StoreError as error:
            log.warning("The dataset %s is left out of %s: %s", name, city, error)
            continue
        merged, outcomes[name] = apply_dataset(merged, name, dataset.kind, tables)
    return MergedCity(merged, outcomes)


def write_merged_build(transaction: Transaction, entry: CityEntry, merged: MergedCity) -> None:
    base = entry.newest.public_build
    build = transaction.write_build(merged.city, {}, base.date, base.is_dated)
    applied = tuple(entry.additions[name].directory for name in merged.outcomes)
    entry.builds[-1] = replace(build, applied=applied, base=base)


def synchronize_datasets(transaction: Transaction, city: str, before: CityEntry) -> None:
    """Update the builds and models of a city whose builds or datasets differ from `before`."""
    entry = transaction.manifest.cities[city]
    entry.builds[:-1] = [build.public_build for build in entry.builds[:-1]]
    directories = tuple(dataset.directory for dataset in entry.additions.values())
    if not directories:
        entry.builds[-1] = entry.newest.public_build
    elif entry.newest.applied != directories:
        merged = merge_datasets(transaction.previous, city, entry, {})
        write_merged_build(transaction, entry, merged)
        for name, outcomes in merged.outcomes.items():
            _warn_about_unplaced_rows(name, entry.additions[name], outcomes)
    if any(dataset.directory not in directories for dataset in before.additions.values()):
        prune_models(transaction, city)


def prune_models(transaction: Transaction, city: str) -> None:
    """Remove from the city's outdated models the brands and measures that it no longer has."""
    from kg_models.checkpoint import rewrite_checkpoint

    entry, root = transaction.manifest.cities[city], transaction.previous.root
    digests = {item.digest for build in entry.builds for item in (build, build.public_build)}
    for key, model in list(entry.models.items()):
        if model.graph not in digests:
            directory = transaction.create_directory("models")
            try:
                tables = transaction.previous.read_build(city, entry.newest)
                rewrite_checkpoint(root / model.directory, root / directory, tables)
                # It no longer fits the graph that it was trained on, should that return.
                entry.models[key] = SavedModel(directory, graph="")
            except (ModelError, StoreError) as error:
                log.warning("The model %s of %s is removed: %s", key, city, error)
                del entry.models[key]


def _warn_about_unplaced_rows(name: str, dataset: UserDataset, outcomes: pl.DataFrame) -> None:
    if dataset.kind == "region-data":
        if unplaced_count := (outcomes["outcome"] != "new").sum():
            log.warning(
                "%s: %d of %d rows are set aside, since this build has no region with their outline. "
                "They apply again to a build that has one.",
                *(name, unplaced_count, outcomes.height),
            )
    elif not outcomes["outcome"].is_in(["new", "matched"]).any():
        log.warning("%s is kept, but none of its stores lies in this build's regions.", name)
