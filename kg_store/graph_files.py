"""The N-Quads file of one build."""

import gzip
import hashlib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from kg_core.progress import track_step
from kg_store.checked_files import build_damage_error, compute_file_checksum
from kg_store.manifest import Build

if TYPE_CHECKING:
    from kg_core.city import City

GRAPH_FILE = "graph.nq.gz"
REPORT_FILE = "report.json"
OWN_STORES_FILE = "stores.parquet"
SIDE_TABLE_FILES = {
    "streets": "streets.parquet",
    "basemap": "basemap.parquet",
    "addresses": "addresses.parquet",
}
"""The file of each side table of a `City`. Only a public build has them."""
REBUILD_REMEDY = "import or build that city again"

# Oxigraph's loader holds all of its input in memory.
_BYTES_PER_CHUNK = 32 << 20


def write_graph(path: Path, city: "City") -> str:
    """Write the file, and return the SHA-256 of the uncompressed N-Quads."""
    from kg_store.rdf.serializer import serialize_city

    digest = hashlib.sha256()
    with track_step("Writing the graph"), gzip.open(path, "wb", compresslevel=1) as file:
        for chunk in serialize_city(city):
            digest.update(chunk)
            file.write(chunk)
    return digest.hexdigest()


def read_graph(path: Path) -> Iterator[bytes]:
    """Yield N-Quads in chunks of whole lines. `path` comes from `Snapshot.get_graph_path`."""
    try:
        with gzip.open(path) as file:
            while chunk := file.read(_BYTES_PER_CHUNK) + file.readline():
                yield chunk
    except (OSError, EOFError, zlib.error) as error:
        raise build_damage_error(path, error, REBUILD_REMEDY) from None


def verify_graph(path: Path, build: Build) -> None:
    """Raise `StoreError` unless the file is the one that was written for `build`."""
    if GRAPH_FILE in build.checksums:
        try:
            is_intact = compute_file_checksum(path) == build.checksums[GRAPH_FILE]
        except OSError as error:
            raise build_damage_error(path, error.strerror, REBUILD_REMEDY) from None
    else:
        digest = hashlib.sha256()
        for chunk in read_graph(path):
            digest.update(chunk)
        is_intact = digest.hexdigest() == build.digest
    if not is_intact:
        raise build_damage_error(path, "its checksum does not match", REBUILD_REMEDY)
