"""The Oxigraph directory: an index over the durable N-Quads, immutable once written."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyoxigraph
from pyoxigraph import NamedNode, RdfFormat

from kg_core.progress import track_step
from kg_store.graph_files import read_graph
from kg_store.rdf.ontology_graph import compute_ontology_digest, iter_ontology_quads

_METADATA_FILE = "sitekg-index.json"
_THREAD_COUNT = 2
_COMPACTION_GROWTH = 1.25


def write_index(
    directory: Path,
    added_quads: Iterable[bytes],
    base_directory: Path | None = None,
    dropped_graphs: Iterable[str] = (),
    amended_graphs: Iterable[tuple[Path, Path]] = (),
) -> None:
    """Write an index: `base_directory` or the ontology, less some graphs, plus chunks of N-Quads.

    `amended_graphs` pairs the file of a graph in the base with that of a similar one to replace it.
    """
    if base_directory:
        shutil.copytree(base_directory, directory, copy_function=_link_or_copy)
    index = pyoxigraph.Store(directory)
    if not base_directory:
        index.bulk_extend(iter_ontology_quads())
    for graph in dropped_graphs:
        index.remove_graph(NamedNode(graph))
    with track_step("Indexing the graph"):
        initial_size = _measure_table_files(directory)
        for old_path, new_path in amended_graphs:
            _apply_difference(index, old_path, new_path)
        _load_quads(index, added_quads)
        index.flush()
        # Compaction makes reads faster, and rewrites the whole index.
        if (
            not base_directory
            or _measure_table_files(directory) > _COMPACTION_GROWTH * initial_size
        ):
            index.optimize()
    del index  # Closes the database, after which its files no longer change.
    # The checksums of linked files carry over, so that a small change reads little.
    inherited = _read_metadata(base_directory)["checksums"] if base_directory else {}
    metadata = _compute_fingerprint(directory) | {"ontology": compute_ontology_digest()}
    metadata["checksums"] = {
        name: (name.endswith(".sst") and inherited.get(name)) or _compute_checksum(directory / name)
        for name in metadata["sizes"]
    }
    (directory / _METADATA_FILE).write_text(json.dumps(metadata))


def load_in_memory(paths: Iterable[Path]) -> pyoxigraph.Store:
    """Load the ontology and some graphs' files, for builds that the index does not hold."""
    store = pyoxigraph.Store()
    store.bulk_extend(iter_ontology_quads())
    _load_quads(store, chain.from_iterable(map(read_graph, paths)))
    return store


def is_complete(directory: Path) -> bool:
    """Whether the index has all its files, for this Oxigraph release. It reads none of them."""
    try:
        metadata = _read_metadata(directory)
        fingerprint = _compute_fingerprint(directory)
        return bool(metadata["checksums"]) and all(
            metadata[key] == fingerprint[key] for key in fingerprint
        )
    except (OSError, ValueError, KeyError, AttributeError, TypeError):
        return False


def has_current_ontology(directory: Path) -> bool:
    """Whether a complete index holds this release's ontology."""
    return bool(_read_metadata(directory).get("ontology") == compute_ontology_digest())


def has_valid_checksums(directory: Path) -> bool:
    """Whether every byte of the index is as it was written."""
    try:
        expected = _read_metadata(directory)["checksums"]
        with ThreadPoolExecutor(_THREAD_COUNT) as threads:
            actual = threads.map(_compute_checksum, (directory / name for name in expected))
            return list(actual) == list(expected.values())
    except (OSError, ValueError, KeyError, AttributeError, TypeError):
        return False


def _load_quads(store: pyoxigraph.Store, chunks: Iterable[bytes]) -> None:
    load_chunk = partial(store.bulk_load, format=RdfFormat.N_QUADS, lenient=True)
    remaining_chunks = iter(chunks)
    with ThreadPoolExecutor(_THREAD_COUNT) as threads:
        while batch := list(islice(remaining_chunks, _THREAD_COUNT)):
            list(threads.map(load_chunk, batch))


def _apply_difference(index: pyoxigraph.Store, old_path: Path, new_path: Path) -> None:
    old_lines, new_lines = (
        {line for chunk in read_graph(path) for line in chunk.splitlines()}
        for path in (old_path, new_path)
    )
    for quad in pyoxigraph.parse(
        b"\n".join(old_lines - new_lines), RdfFormat.N_QUADS, lenient=True
    ):
        index.remove(quad)
    index.bulk_load(b"\n".join(new_lines - old_lines), RdfFormat.N_QUADS, lenient=True)


def _measure_table_files(directory: Path) -> int:
    byte_count = 0
    for path in directory.glob("*.sst"):
        with suppress(FileNotFoundError):  # RocksDB also compacts in the background.
            byte_count += path.stat().st_size
    return byte_count


def _read_metadata(directory: Path) -> dict[str, Any]:
    return json.loads((directory / _METADATA_FILE).read_bytes())


def _compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


def _compute_fingerprint(directory: Path) -> dict[str, Any]:
    return {
        "oxigraph": pyoxigraph.__version__.split(".")[:2],
        "sizes": {
            path.name: path.stat().st_size
            for path in directory.iterdir()
            if path.name != _METADATA_FILE and not path.name.startswith(("LOG", "."))
        },
    }


def _link_or_copy(source: str, target: str) -> None:
    """RocksDB never rewrites a table file, so two indexes can share one."""
    if source.endswith(".sst"):
        with suppress(OSError):  # The file system may have no hard links.
            return os.link(source, target)
    if not os.path.basename(source).startswith("LOG"):
        shutil.copyfile(source, target)
