"""Limits on the decompressed size of archives and compressed streams."""

import bz2
import gzip
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from kg_core.errors import InputError

MAX_RATIO = 100
MIN_SIZE_LIMIT = 64 << 20


def check_zip_size(path: Path, archive: zipfile.ZipFile) -> int:
    """Return the archive's declared decompressed size in bytes, if it is within the limit."""
    size = sum(item.file_size for item in archive.infolist())
    _check_ratio(path, size)
    return size


def check_compressed_stream(path: Path) -> None:
    """Decompress a .gz or .bz2 file up to the limit, since it does not declare its size."""
    opener = gzip.open if path.suffix.lower() == ".gz" else bz2.open
    size = 0
    # The caller's parser reports a corrupt file.
    with suppress(OSError, EOFError, zlib.error), opener(path) as stream:
        while block := stream.read(1 << 20):
            size += len(block)
            _check_ratio(path, size)


def _check_ratio(path: Path, size: int) -> None:
    if size > max(MIN_SIZE_LIMIT, MAX_RATIO * path.stat().st_size):
        raise InputError(
            f"{path} unpacks to more than {MAX_RATIO} times its size. "
            "If you trust it, unpack it yourself, or save it in another format."
        )
