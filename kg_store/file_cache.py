"""Derived files inside a build's directory. Each starts with the CRC-32 of its content."""

import zlib
from contextlib import suppress
from pathlib import Path

from kg_core.io.atomic_write import open_atomic_write

CACHE_DIRECTORY = "cache"


def read_cached_file(build_directory: Path, name: str) -> bytes | None:
    """Return the content, or None if the file is missing or damaged."""
    try:
        with _get_path(build_directory, name).open("rb", buffering=0) as file:
            checksum, data = file.read(4), file.read()
    except OSError:
        return None
    return data if checksum == _compute_checksum(data) else None


def write_cached_file(build_directory: Path, name: str, data: bytes) -> None:
    """Write the file if the store is writable and has room. It can always be derived again."""
    with suppress(OSError), open_atomic_write(_get_path(build_directory, name)) as file:
        file.write(_compute_checksum(data))
        file.write(data)


def _compute_checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


def _get_path(build_directory: Path, name: str) -> Path:
    return build_directory / CACHE_DIRECTORY / f"{name}.cache"
