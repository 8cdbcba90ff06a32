"""Adding one dataset: it is named and merged under the write lock, reviewed, and then committed."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from kg_build.user_data.merge import DatasetTables, list_subjects
from kg_core.city import City
from kg_services.dataset_identity import choose_dataset_name, resolve_path
from kg_services.dataset_merge import MergedCity, merge_datasets, write_merged_build
from kg_services.store import Store
from kg_store.manifest import DatasetKind, UserDataset
from kg_store.transaction import Transaction


@dataclass(frozen=True)
class StagedDataset:
    """`replaced` is the dataset of the same identity that it supersedes."""

    name: str
    dataset: UserDataset
    replaced: UserDataset | None
    public_city: City
    merged: MergedCity
    is_dry_run: bool

    @property
    def outcomes(self) -> pl.DataFrame:
        return self.merged.outcomes[self.name]

    @property
    def notes(self) -> list[str]:
        if not self.replaced:
            return []
        return [
            f"This replaces the dataset {self.name}: {self.replaced.row_count:,} rows before, "
            f"{self.dataset.row_count:,} now."
        ]

    def list_lines(self, outcome: str) -> list[int]:
        return self.outcomes.filter(outcome=outcome)["line"].drop_nulls().to_list()


@contextmanager
def stage_dataset(
    store: Store,
    city: str,
    kind: DatasetKind,
    tables: DatasetTables,
    path: Path | None,
    name: str | None,
    sheet: str | None = None,
    dry_run: bool = False,
) -> Iterator[StagedDataset]:
    """Yield the merge for review, and commit it unless the body raises or `dry_run`."""
    store.get_snapshot().find_city(city)  # Fails before a missing store is created.
    dataset = UserDataset(
        kind=kind,
        directory="",
        checksums={},
        row_count=tables["rows"]["line"].n_unique(),
        subjects=list_subjects(kind, tables),
        path=resolve_path(path) if path else None,
        sheet=sheet,
        is_named=name is not None,
    )
    with (
        nullcontext(Transaction.from_snapshot(store.get_snapshot()))
        if dry_run
        else store.open_transaction()
    ) as transaction:
        city = transaction.previous.find_city(city)
        entry = transaction.manifest.cities[city]
        name = choose_dataset_name(entry.additions, dataset, name)
        replaced, entry.additions[name] = entry.additions.get(name), dataset
        merged = merge_datasets(transaction.previous, city, entry, {name: tables})
        public_city = transaction.previous.read_build(city, entry.newest.public_build)
        yield StagedDataset(name, dataset, replaced, public_city, merged, dry_run)
        if not dry_run:
            directory, checksums = transaction.write_dataset(tables)
            is_named = dataset.is_named or bool(replaced and replaced.is_named)
            entry.additions[name] = replace(
                dataset, directory=directory, checksums=checksums, is_named=is_named
            )
            write_merged_build(transaction, entry, merged)
