"""Deleting what no current or leased manifest references, and only files that sitekg writes."""

import re
from contextlib import suppress
from pathlib import Path
from typing import IO

from kg_core.errors import StoreError
from kg_store.file_cache import CACHE_DIRECTORY
from kg_store.graph_files import GRAPH_FILE, OWN_STORES_FILE, REPORT_FILE, SIDE_TABLE_FILES
from kg_store.layout import (
    ID_PATTERN,
    LOCK_FILE,
    SNAPSHOTS_DIRECTORY,
    list_manifests,
    read_manifest,
    read_pointer,
)
from kg_store.locks import try_exclusive_lock

_FORMAT_1_TABLES = (
    "pois|brands|regions|areas|categories|sources|measures|near_by|similar|competitive|related"
)
_BUILD_FILES = (GRAPH_FILE, REPORT_FILE, OWN_STORES_FILE, *SIDE_TABLE_FILES.values())
_OWN_FILES = {
    "graphs": "|".join([*map(re.escape, _BUILD_FILES), rf"{CACHE_DIRECTORY}/[^/]+\.(cache|part)"]),
    "additions": r"rows\.json|(rows|outlines|attributes)\.parquet",
    "models": rf"model\.json|arrays\.npz|({_FORMAT_1_TABLES})\.parquet",
    "indexes": (
        r"\d+\.(sst|log|dbtmp)|bulk-\w+\.sst|(MANIFEST|OPTIONS)-\d+(\.dbtmp)?|LOG(\.old\.\d+)?"
        r"|CURRENT|IDENTITY|LOCK|sitekg-index\.json"
    ),
}


def collect_garbage(root: Path) -> None:
    """Requires the write lock. A damaged current manifest stops it before anything is deleted."""
    if not (current_name := read_pointer(root)):
        return
    try:
        referenced = read_manifest(root / SNAPSHOTS_DIRECTORY / current_name).list_directories()
        superseded = []
        for path in list_manifests(root):
            with path.open("rb") as lease:
                if path.name != current_name and try_exclusive_lock(lease):
                    superseded.append(path)
                else:
                    referenced |= read_manifest(path).list_directories()
    except (ValueError, FileNotFoundError):
        return
    for kind, pattern in _OWN_FILES.items():
        for directory in (root / kind).glob(ID_PATTERN):
            if f"{kind}/{directory.name}" not in referenced and not directory.is_symlink():
                _delete_own_files(directory, pattern)
    # Last, so that an interrupted collection is repeated.
    for path in superseded:
        path.unlink()


def release_lease(root: Path, lease: IO[bytes]) -> None:
    """Close a lease, and collect garbage unless a writer is active, which will do so itself."""
    lease.close()
    with suppress(OSError, StoreError):
        if len(list_manifests(root)) > 1:
            with (root / LOCK_FILE).open("r+") as lock:
                if try_exclusive_lock(lock):
                    collect_garbage(root)


def _delete_own_files(directory: Path, pattern: str) -> None:
    for path in list(directory.rglob("*")):
        if re.fullmatch(pattern, path.relative_to(directory).as_posix()):
            with suppress(OSError):
                path.unlink()
    for path in (directory / CACHE_DIRECTORY, directory):
        with suppress(OSError):
            path.rmdir()
