"""One write to a store: it commits a new snapshot, or changes nothing."""

import copy
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kg_store.checked_files import compute_file_checksum, serialize_table, write_checked_files
from kg_store.graph_files import (
    GRAPH_FILE,
    OWN_STORES_FILE,
    REPORT_FILE,
    SIDE_TABLE_FILES,
    write_graph,
)
from kg_store.layout import allocate_directory
from kg_store.manifest import Build, Manifest
from kg_store.snapshot import Snapshot

if TYPE_CHECKING:
    import polars as pl

    from kg_core.city import City


@dataclass
class Transaction:
    """`manifest` starts as a copy of that of `previous`, and is what will be committed."""

    previous: Snapshot
    manifest: Manifest

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> "Transaction":
        return cls(snapshot, copy.deepcopy(snapshot.manifest))

    def create_directory(self, kind: str) -> str:
        """Create an empty directory under `kind`, and return its relative path."""
        directory = allocate_directory(self.previous.root, kind)
        (self.previous.root / directory).mkdir()
        return directory

    def write_build(
        self,
        city: "City",
        report: Mapping[str, Any],
        date: str,
        is_dated: bool,
        *,
        with_side_tables: bool = False,
    ) -> Build:
        """Write a city's graph, report and table cache. `with_side_tables` adds its side tables."""
        from kg_store.table_cache import write_cached_tables

        directory = self.create_directory("graphs")
        path = self.previous.root / directory
        contents = {REPORT_FILE: json.dumps(report, indent=1).encode()}
        if city.own_stores.height:
            contents[OWN_STORES_FILE] = serialize_table(city.own_stores)
        for name, file_name in SIDE_TABLE_FILES.items():
            if with_side_tables and (table := city.read_side_table(name)) is not None:
                contents[file_name] = serialize_table(table)
        checksums = write_checked_files(path, contents)
        digest = write_graph(path / GRAPH_FILE, city)
        checksums[GRAPH_FILE] = compute_file_checksum(path / GRAPH_FILE)
        write_cached_tables(path, city)
        return Build(
            date, is_dated, directory, digest, checksums, city.count_entities(), city.credit
        )

    def write_dataset(self, tables: "Mapping[str, pl.DataFrame]") -> tuple[str, dict[str, str]]:
        """Write a dataset's tables, and return its directory and its files' checksums."""
        directory = self.create_directory("additions")
        contents = {f"{name}.parquet": serialize_table(table) for name, table in tables.items()}
        return directory, write_checked_files(self.previous.root / directory, contents)
