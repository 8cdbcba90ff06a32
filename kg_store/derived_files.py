"""The file of a derived graph."""

import gzip
import logging
from pathlib import Path

from kg_core.errors import StoreError
from kg_store.checked_files import read_checked_file, write_checked_files
from kg_store.graph_files import GRAPH_FILE
from kg_store.manifest import DerivedGraph
from kg_store.transaction import Transaction

log = logging.getLogger("sitekg")


def write_derived_graph(
    transaction: Transaction, kind: str, source: str, quads: bytes
) -> DerivedGraph:
    directory = transaction.create_directory("graphs")
    contents = {GRAPH_FILE: gzip.compress(quads, compresslevel=1)}
    return DerivedGraph(
        kind,
        directory,
        write_checked_files(transaction.previous.root / directory, contents),
        source,
    )


def read_derived_graph(root: Path, graph: DerivedGraph) -> bytes:
    """Return the N-Quads. A damaged file gives none, with a warning, so that it blocks nothing."""
    remedy = "train or build again"
    try:
        return gzip.decompress(
            read_checked_file(root / graph.directory / GRAPH_FILE, graph.checksums, remedy)
        )
    except StoreError as error:
        log.warning("%s", error)
        return b""
