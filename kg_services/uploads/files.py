"""Uploaded files that await confirmation. A file's own name is only ever used as text."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from kg_core.errors import InputError, NotFoundError, StoreError

MAX_UPLOAD_COUNT = 100
MAX_TOTAL_BYTES = 10 << 30

_UPLOAD_ID = re.compile(r"[0-9a-f]{32}")
_METADATA_FILE = "files.json"
_MATCHES_FILE = "matches.csv"
_TEXT_SUFFIX = ".txt"
# The companions of a Shapefile and of MapInfo's formats, which GDAL finds by their common stem.
_SIDECAR_SUFFIXES = (
    *(".shp.xml", ".aux.xml", ".dbf", ".shx", ".prj", ".cpg", ".qix", ".qmd", ".qpj", ".sbn"),
    *(".sbx", ".map", ".dat", ".id", ".ind", ".mid", ".tfw", ".ovr"),
)


class FileTooLargeError(InputError):
    """An upload exceeds a size limit."""


@dataclass(frozen=True)
class DeclaredFile:
    """`size` is in bytes."""

    name: str
    size: int


@dataclass(frozen=True)
class Upload:
    """One file with its sidecar files. On disk, each is named by the id and a known suffix."""

    directory: Path
    files: list[DeclaredFile]

    @property
    def id(self) -> str:
        return self.directory.name

    @property
    def name(self) -> str:
        return _select_main_file(self.files).name

    def get_main_path(self) -> Path:
        """Return the path to read, once every file has arrived."""
        for file in self.files:
            if not self._get_path(file).exists():
                raise InputError(f"{file.name} has not been uploaded completely. Upload it again.")
        return self._get_path(_select_main_file(self.files))

    def replace_paths(self, text: str) -> str:
        """Return `text` with the user's file names instead of the paths on disk."""
        names = {_get_suffix(file.name): file.name for file in self.files}
        stem = self.name.rpartition(".")[0]
        return re.sub(
            rf"(?:{re.escape(str(self.directory))}/)?{self.id}(\.\w+)?",
            lambda match: names.get(match[1], stem + (match[1] or "")),
            text,
        )

    @contextmanager
    def open_file(self, index: int) -> Iterator[Callable[[bytes], None]]:
        """Yield a function that appends to file `index`, which is kept only at its declared size."""
        if not 0 <= index < len(self.files):
            raise NotFoundError(f"`index` must be from 0 to {len(self.files) - 1}, got {index}.")
        declared = self.files[index]
        path = self._get_path(declared)
        partial_path = self.directory / f"{secrets.token_hex(8)}.part"
        try:
            partial_path.touch(mode=0o600)
            with partial_path.open("wb") as file:

                def write_chunk(chunk: bytes) -> None:
                    if file.tell() + len(chunk) > declared.size:
                        raise FileTooLargeError(
                            f"{declared.name} has more than its declared {declared.size:,} bytes."
                        )
                    file.write(chunk)

                yield write_chunk
                if file.tell() != declared.size:
                    raise InputError(
                        f"{declared.name} has {file.tell():,} of its declared {declared.size:,} bytes."
                    )
            # Unlike a rename, a link fails if the path exists, so a reviewed file cannot change.
            path.hardlink_to(partial_path)
        except FileExistsError:
            raise InputError(f"{declared.name} is already uploaded. Start a new upload.") from None
        except OSError as error:
            raise StoreError(f"Cannot save {declared.name}: {error.strerror}.") from None
        finally:
            partial_path.unlink(missing_ok=True)

    def write_matches(self, text: str) -> None:
        """Keep a dry run's matches for as long as the upload exists."""
        partial_path = self.directory / f"{secrets.token_hex(8)}.part"
        # `open_atomic_write` would create the directory of a cancelled upload again.
        with suppress(FileNotFoundError):
            partial_path.write_bytes(text.encode())
            partial_path.replace(self.directory / _MATCHES_FILE)

    def read_matches(self) -> str | None:
        with suppress(FileNotFoundError):
            return (self.directory / _MATCHES_FILE).read_bytes().decode()
        return None

    def _get_path(self, file: DeclaredFile) -> Path:
        return self.directory / f"{self.id}{_get_suffix(file.name)}"


class UploadDirectory:
    """A private directory of uploads, which every server process shares."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def create_upload(self, files: Sequence[DeclaredFile]) -> Upload:
        """Check the files' names and sizes, before any content is sent."""
        for file in files:
            _check_size(file)
        _select_main_file(files)
        pending_uploads = self._list_uploads()
        pending_bytes = sum(file.size for upload in pending_uploads for file in upload.files)
        size = sum(file.size for file in files)
        if len(pending_uploads) >= MAX_UPLOAD_COUNT or pending_bytes + size > MAX_TOTAL_BYTES:
            raise StoreError(
                f"At most {MAX_UPLOAD_COUNT} uploads and {MAX_TOTAL_BYTES >> 30} GB can await "
                "confirmation. Confirm or cancel some, or wait until they expire."
            )
        upload = Upload(self._path / secrets.token_hex(16), list(files))
        try:
            self._path.mkdir(mode=0o700, exist_ok=True)
            if size > shutil.disk_usage(self._path).free:
                raise StoreError(f"The store's disk has less than {size:,} bytes free.")
            upload.directory.mkdir(mode=0o700)
            (upload.directory / _METADATA_FILE).write_bytes(msgspec.json.encode(upload.files))
        except OSError as error:
            raise StoreError(f"Cannot save the upload in the store: {error.strerror}.") from None
        return upload

    def get_upload(self, upload_id: str) -> Upload:
        """Return the upload, and restart its time to expiry."""
        if _UPLOAD_ID.fullmatch(upload_id) and (upload := _read_upload(self._path / upload_id)):
            with suppress(FileNotFoundError):
                os.utime(upload.directory)
            return upload
        raise NotFoundError("The upload has expired or was cancelled. Choose the file again.")

    def delete_upload(self, upload_id: str) -> None:
        if _UPLOAD_ID.fullmatch(upload_id):
            shutil.rmtree(self._path / upload_id, ignore_errors=True)

    def list_expired_ids(self, max_age_seconds: float) -> list[str]:
        expired_ids = []
        for directory in self._list_directories():
            with suppress(FileNotFoundError):
                paths = (directory, *directory.iterdir())
                if time.time() - max(path.stat().st_mtime for path in paths) > max_age_seconds:
                    expired_ids.append(directory.name)
        return expired_ids

    def _list_directories(self) -> list[Path]:
        return [path for path in self._path.glob("*") if _UPLOAD_ID.fullmatch(path.name)]

    def _list_uploads(self) -> list[Upload]:
        return list(filter(None, map(_read_upload, self._list_directories())))


def _read_upload(directory: Path) -> Upload | None:
    try:
        content = (directory / _METADATA_FILE).read_bytes()
        return Upload(directory, msgspec.json.decode(content, type=list[DeclaredFile]))
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _get_suffix(name: str) -> str:
    """Return the suffix by which the readers select a format. Any other file is delimited text."""
    return next(
        (suffix for suffix in _get_size_limits() if name.lower().endswith(suffix)), _TEXT_SUFFIX
    )


def _get_size_limits() -> dict[str, int]:
    """Return the readers' limit in bytes for each suffix, with sidecar suffixes first."""
    from kg_build.readers import gdal_datasets, geoparquet, rasters, records

    spatial_suffixes = (
        *_SIDECAR_SUFFIXES,
        *gdal_datasets.SPATIAL_SUFFIXES,
        *rasters.RASTER_SUFFIXES,
    )
    table_suffixes = (*records.WORKBOOK_SUFFIXES, *geoparquet.PARQUET_SUFFIXES, _TEXT_SUFFIX)
    return dict.fromkeys(spatial_suffixes, gdal_datasets.MAX_BYTES) | dict.fromkeys(
        table_suffixes, records.MAX_BYTES
    )


def _check_size(file: DeclaredFile) -> None:
    if file.size > (limit := _get_size_limits()[_get_suffix(file.name)]):
        raise FileTooLargeError(
            f"{file.name} has {file.size / (1 << 20):,.1f} MB, and the limit for its format is "
            f"{limit >> 20:,} MB. Split it, or clip it to one city."
        )


def _select_main_file(files: Sequence[DeclaredFile]) -> DeclaredFile:
    suffixes = [_get_suffix(file.name) for file in files]
    if suffixes == [".dat"]:  # Delimited text shares this suffix with MapInfo.
        return files[0]
    main_files = [file for file in files if _get_suffix(file.name) not in _SIDECAR_SUFFIXES]
    if len(main_files) == 1 and len(set(suffixes)) == len(files):
        if suffixes == [".shp"]:
            raise InputError(
                f"{files[0].name} is one part of a Shapefile. Choose it together with its .shx, "
                ".dbf and .prj files, or choose a zip of them."
            )
        return main_files[0]
    raise InputError(
        "Choose one file, or all the files of one Shapefile or MapInfo table, got "
        f"{', '.join(file.name for file in files) or 'none'}."
    )
