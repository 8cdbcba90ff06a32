"""Durable files, and the checksums that the manifest holds for them."""

import hashlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from kg_core.errors import StoreError

if TYPE_CHECKING:
    import polars as pl


def compute_file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_checked_files(directory: Path, contents: Mapping[str, bytes]) -> dict[str, str]:
    """Write each file by name, and return its SHA-256."""
    directory.mkdir(exist_ok=True)
    for name, data in contents.items():
        (directory / name).write_bytes(data)
    return {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}


def read_checked_file(path: Path, checksums: Mapping[str, str], remedy: str) -> bytes:
    """Return the file's content. A format 1 file has no entry in `checksums`."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise build_damage_error(path, error.strerror, remedy) from None
    if path.name in checksums and hashlib.sha256(data).hexdigest() != checksums[path.name]:
        raise build_damage_error(path, "its checksum does not match", remedy)
    return data


def build_damage_error(path: Path, cause: object, remedy: str) -> StoreError:
    return StoreError(
        f"{path} is missing or damaged ({cause}). Restore it from a backup, or {remedy}."
    )


def serialize_table(table: "pl.DataFrame") -> bytes:
    """Return Parquet bytes. Python writes them, so that a full disk raises `OSError`."""
    buffer = io.BytesIO()
    table.write_parquet(buffer, compression="lz4", statistics=False)
    return buffer.getvalue()
