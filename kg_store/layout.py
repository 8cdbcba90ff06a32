"""The store's directory: its pointer, its manifests and their leases.

`store.json` names the current manifest in `snapshots/`. A manifest names directories in `graphs/`,
`additions/`, `models/` and `indexes/`, whose content does not change once it is named. A reader
holds a shared lock on its manifest, which keeps those directories on disk.
"""

import fcntl
import hashlib
import json
import os
import secrets
from pathlib import Path
from typing import IO

from kg_core.errors import StoreError
from kg_store.manifest import Manifest
from kg_store.manifest_json import FORMAT, READABLE_FORMATS, parse_manifest, serialize_manifest

POINTER_FILE = "store.json"
NEXT_POINTER_FILE = "store.json.next"
LOCK_FILE = "store.lock"
SNAPSHOTS_DIRECTORY = "snapshots"
ID_PATTERN = "[0-9a-f]" * 16


def read_pointer(root: Path) -> str | None:
    """Return the name of the current manifest, or None if nothing is stored."""
    try:
        pointer = json.loads((root / POINTER_FILE).read_bytes())
        if pointer["format"] not in READABLE_FORMATS:
            raise StoreError(
                f"The store at {root} has format {pointer['format']}, and this sitekg reads "
                f"formats up to {FORMAT}. Upgrade sitekg to open it."
            )
        if pointer["snapshot"]:
            return str(pointer["snapshot"])
        orphans = [path.name for path in list_manifests(root) if b'"builds"' in path.read_bytes()]
        if orphans and json.loads((root / POINTER_FILE).read_bytes()) == pointer:
            raise StoreError(
                f"{root / POINTER_FILE} names no snapshot, but the store holds cities. "
                f'Restore it from a backup, or set its "snapshot" to "{orphans[-1]}".'
            )
        return None
    except FileNotFoundError:
        return None
    except NotADirectoryError:
        raise StoreError(f"{root} is a file. Give a directory as the store.") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _build_read_error(root / POINTER_FILE, error) from None


def list_manifests(root: Path) -> list[Path]:
    """Return the manifest files, oldest first."""
    return sorted((root / SNAPSHOTS_DIRECTORY).glob(f"{ID_PATTERN}.json"), key=os.path.getmtime)


def acquire_lease(root: Path) -> tuple[str | None, Manifest, IO[bytes] | None]:
    """Return the current manifest's name and content, and a file that pins it until closed."""
    while name := read_pointer(root):
        path = root / SNAPSHOTS_DIRECTORY / name
        try:
            lease = path.open("rb")
            fcntl.flock(lease, fcntl.LOCK_SH)
            if read_pointer(root) == name:
                return name, read_manifest(path), lease
            lease.close()
        except (OSError, ValueError) as error:
            if read_pointer(root) == name:
                raise _build_read_error(path, error) from None
    return None, Manifest(FORMAT), None


def read_manifest(path: Path) -> Manifest:
    """From format 2, a manifest's name is its checksum. Raises `ValueError` if it is damaged."""
    manifest = parse_manifest(data := path.read_bytes())
    if manifest.format > 1 and path.name != _compute_manifest_name(data):
        raise ValueError("its checksum does not match")
    return manifest


def initialize_store(root: Path) -> None:
    """Make an empty directory a store that only its owner can read."""
    if root.stat().st_uid == os.geteuid():
        root.chmod(0o700)
    _write_pointer(root, None)


def check_store_directory(root: Path) -> None:
    """Refuse a directory that holds other files, or a store that cannot be read."""
    read_pointer(root)
    names = {path.name for path in root.iterdir()} if root.exists() else set()
    visible_names = {name for name in names if not name.startswith(".")}
    if POINTER_FILE not in names and visible_names - {LOCK_FILE, NEXT_POINTER_FILE, "lost+found"}:
        raise StoreError(
            f"{root} holds other files and no {POINTER_FILE}, so it is not a sitekg store. "
            "Give a new or empty directory."
        )


def allocate_directory(root: Path, kind: str) -> str:
    """Return an unused relative path under the content directory `kind`."""
    (root / kind).mkdir(exist_ok=True)
    return f"{kind}/{secrets.token_hex(8)}"


def commit_manifest(root: Path, manifest: Manifest, previous: Manifest) -> None:
    """Flush the manifest's new directories to disk, then make it current in one rename."""
    for directory in manifest.list_directories() - previous.list_directories():
        _sync_paths(*(root / directory).rglob("*"), root / directory, (root / directory).parent)
    data = serialize_manifest(manifest, secrets.token_hex(8))
    path = root / SNAPSHOTS_DIRECTORY / _compute_manifest_name(data)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    _sync_paths(path, path.parent)
    _write_pointer(root, path.name)


def _compute_manifest_name(data: bytes) -> str:
    return f"{hashlib.sha256(data).hexdigest()[:16]}.json"


def _write_pointer(root: Path, snapshot: str | None) -> None:
    next_pointer = root / NEXT_POINTER_FILE
    next_pointer.write_text(json.dumps({"format": FORMAT, "snapshot": snapshot}))
    _sync_paths(next_pointer)
    next_pointer.replace(root / POINTER_FILE)
    _sync_paths(root)


def _sync_paths(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _build_read_error(path: Path, error: Exception) -> StoreError:
    cause = " ".join(str(error).split())[:200]
    return StoreError(
        f"Cannot read {path} ({cause}). Check its permissions, or restore it from a backup."
    )
