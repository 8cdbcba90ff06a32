"""The spatial files that GDAL may open.

GDAL selects a driver by content, and some drivers open other files or URLs that the content names.
A file must therefore have an allowed suffix, that format's signature, and no external reference.
"""

import codecs
import json
import re
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from threading import RLock
from typing import IO

from kg_build.readers.archives import check_zip_size
from kg_build.readers.messages import format_list
from kg_core.errors import InputError

MAX_BYTES = 2 << 30
FORMAT_NAMES = (
    "GeoJSON, TopoJSON, Shapefile, GeoPackage, KML, FlatGeobuf, GML, MapInfo, File Geodatabase "
    "or GeoParquet"
)

_JSON = rb"\x1e?\s*\{"
_SQLITE = rb"SQLite format 3\0"
_SIGNATURES = {
    **dict.fromkeys((".geojson", ".json", ".topojson", ".esrijson", ".jsonfg"), _JSON),
    **dict.fromkeys((".geojsonl", ".geojsons", ".geojsonseq", ".ndjson", ".jsonl"), _JSON),
    **dict.fromkeys((".kml", ".gml", ".xml", ".gpx", ".jml", ".mapml", ".georss"), rb"<"),
    **dict.fromkeys((".gpkg", ".sqlite", ".db", ".mbtiles"), _SQLITE),
    ".shp": rb"\0\0\x27\x0a",
    ".fgb": rb"fgb\x03",
    ".tab": rb"(?i)!table",
    ".mif": rb"(?i)version",
    ".dxf": rb"0\s+SECTION|999\s",
    ".gmt": rb"#",
    ".pmtiles": rb"PMTiles",
    ".e00": rb"EXP ",
    ".dgn": rb"[\x08\xc8]\x09\xfe\x02",
}
_ARCHIVE_SUFFIXES = (".zip", ".kmz", ".shz")
SPATIAL_SUFFIXES = (*_SIGNATURES, *_ARCHIVE_SUFFIXES, ".gdb")

# Given a path, the GML driver follows schema files and writes a .gfs file beside the data.
_IN_MEMORY_SUFFIXES = (".gml", ".xml", ".gpx", ".jml", ".mapml", ".georss")
_HEAD_BYTES = 1 << 20
_DRIVER_MARKERS = re.compile(
    rb"(?i)<OGRVRT|<OGRWFS|WFS_Capabilities|gdal_streamed_alg|<Product_\w+|PDS_VERSION_ID"
    rb"|ODL_VERSION_ID|LBLSIZE"
)
# A MapInfo view or seamless table is a list of other files.
_MAPINFO_REFERENCES = re.compile(rb"(?i)open\s+table|create\s+view|IsSeamless|file\s+\"[^\"]*[/\\]")
_LINKED_CRS = re.compile(rb'(?i)"crs"\s*:\s*\{[^\[\]]{0,2000}?"type"\s*:\s*"(?:link|url)')
_TRANSFER_LIMIT = re.compile(rb'"exceededTransferLimit"\s*:\s*true')
_CONFIG_LOCK = RLock()
_OFFLINE_CONFIG = {
    # libcurl rejects this malformed proxy before it opens a connection.
    "GDAL_HTTP_PROXY": "disabled://",
    "GDAL_HTTPS_PROXY": "disabled://",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "disabled",
    "GML_DOWNLOAD_SCHEMA": "NO",
    "GML_DOWNLOAD_WFS_SCHEMA": "NO",
    "GML_FIELDTYPES": "ALWAYS_STRING",  # Keeps the leading zeros of codes.
    "GML_SKIP_RESOLVE_ELEMS": "ALL",
    "LIBKML_RESOLVE_STYLE": "NO",
    "LIBKML_EXTERNAL_STYLE": "NO",
}


@dataclass(frozen=True)
class Dataset:
    source: str | bytes
    """A GDAL path, or the content of a file that must be read without its directory."""
    suffix: str
    layer: str | None
    """The requested layer, unless it has already selected an archive member."""
    declares_encoding: bool = False
    skipped_members: tuple[str, ...] = ()

    @property
    def is_kml(self) -> bool:
        return self.suffix == ".kml"


@contextmanager
def disable_gdal_network() -> Iterator[None]:
    """Make GDAL's HTTP requests fail, and restore its process-wide configuration afterwards."""
    import pyogrio

    with _CONFIG_LOCK:
        previous = {name: pyogrio.get_gdal_config_option(name) for name in _OFFLINE_CONFIG}
        pyogrio.set_gdal_config_options(_OFFLINE_CONFIG)
        try:
            yield
        finally:
            pyogrio.set_gdal_config_options(previous)


def resolve_dataset(path: Path, layer: str | None, layer_option: str) -> Dataset:
    """Validate a file, archive or File Geodatabase, and return what GDAL should open."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".gdb" and path.is_dir():
            return Dataset(_format_gdal_path(path), suffix, layer)
        if not path.is_file():
            raise InputError(f"There is no file at {path}.")
        if suffix in _ARCHIVE_SUFFIXES:
            with zipfile.ZipFile(path) as archive:
                return _resolve_archive_member(path, archive, layer, layer_option)
        with path.open("rb") as file:
            _check_content(path, suffix, path.stat().st_size, file)
        if _SIGNATURES[suffix] == _SQLITE:
            _check_virtual_tables(
                path, sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)
            )
        if suffix in _IN_MEMORY_SUFFIXES:
            return Dataset(path.read_bytes(), suffix, layer)
        sidecars = {
            extension.lower(): path.with_suffix(extension)
            for extension in (".dbf", ".DBF", ".cpg", ".CPG")
            if path.with_suffix(extension).is_file()
        }
        declares_encoding = ".cpg" in sidecars
        if ".dbf" in sidecars:
            with sidecars[".dbf"].open("rb") as file:
                declares_encoding |= _has_code_page(file)
        return Dataset(_format_gdal_path(path), suffix, layer, declares_encoding)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        sqlite3.Error,
        RuntimeError,
        ValueError,
    ) as error:
        raise InputError(f"{path} is cut short or is not {FORMAT_NAMES}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def select_layer(path: Path, layers: list[str], name: str | None, layer_option: str) -> str:
    """Return the layer called `name`, ignoring case, or raise an error that lists `layers`."""
    for layer in layers:
        if name is not None and layer.casefold() == name.casefold():
            return layer
    raise InputError(
        f"{path} has the layers {format_list(layers, limit=40)}. Select one with {layer_option}."
    )


def _resolve_archive_member(
    path: Path, archive: zipfile.ZipFile, layer: str | None, layer_option: str
) -> Dataset:
    size = check_zip_size(path, archive)
    names = {name.lower(): name for name in archive.namelist() if "__MACOSX" not in name}
    members = [PurePosixPath(name) for name in names.values()]
    datasets = {member for member in members if member.suffix.lower() in _SIGNATURES}
    datasets |= {member.parent for member in members if member.parent.suffix.lower() == ".gdb"}
    # JSON and XML files beside another format are metadata.
    datasets = {
        item for item in datasets if item.suffix.lower() not in (".json", ".xml")
    } or datasets
    shapefiles = {member for member in datasets if member.suffix.lower() == ".shp"}
    candidates = sorted(shapefiles or datasets)
    if not candidates:
        raise InputError(f"{path} contains no {FORMAT_NAMES} file. Unpack it, and give one file.")
    if path.suffix.lower() == ".kmz" and len(candidates) > 1:
        # The root document links to the other members, which the LIBKML driver reads as layers.
        with path.open("rb") as raw_file:
            if _DRIVER_MARKERS.search(raw_file.read(_HEAD_BYTES)):
                raise _create_reference_error(path)
        return Dataset(_format_gdal_path(path), ".kml", layer)
    member = candidates[0]
    if len(candidates) > 1:
        has_unique_stems = len({item.stem for item in candidates}) == len(candidates)
        by_name = {item.stem if has_unique_stems else str(item): item for item in candidates}
        member, layer = by_name[select_layer(path, list(by_name), layer, layer_option)], None
    suffix = member.suffix.lower()
    if str(member).lower() in names:
        with archive.open(names[str(member).lower()]) as file:
            _check_content(path, suffix, size, file)
        if _SIGNATURES[suffix] == _SQLITE:
            content = bytearray(archive.read(names[str(member).lower()]))
            content[18:20] = b"\1\1"  # An in-memory database cannot be in WAL mode.
            connection = sqlite3.connect(":memory:")
            connection.deserialize(content)
            _check_virtual_tables(path, connection)
    elif suffix != ".gdb":
        raise InputError(f"{path} has a member with an irregular path: {member}. Unpack it.")
    stem = str(member.with_suffix("")).lower()
    declares_encoding = f"{stem}.cpg" in names
    if f"{stem}.dbf" in names:
        with archive.open(names[f"{stem}.dbf"]) as file:
            declares_encoding |= _has_code_page(file)
    skipped = tuple(str(item) for item in sorted(datasets) if item not in candidates)
    if suffix in _IN_MEMORY_SUFFIXES:
        return Dataset(archive.read(names[str(member).lower()]), suffix, layer, False, skipped)
    uri = f"/vsizip/{{{path.absolute()}}}/{member}"
    return Dataset(uri, suffix, layer, declares_encoding, skipped)


def _format_gdal_path(path: Path) -> str:
    """Return a path that pyogrio does not parse as a URL, in which "!" and "#" are delimiters."""
    from pyogrio.util import vsi_path

    text = str(path.absolute())
    if vsi_path(text) == text:
        return text
    if path.is_dir():
        raise InputError(
            f"GDAL cannot open the directory {text}. Remove '!', '#' and '?' from its path."
        )
    return f"/vsisubfile/0,{text}"


def _has_code_page(dbf_file: IO[bytes]) -> bool:
    """Byte 29 of a .dbf file is its code page. 0x57 means the unspecified system default."""
    return dbf_file.read(32)[29:30] not in (b"", b"\x00", b"\x57")


def _check_content(path: Path, suffix: str, size: int, file: IO[bytes]) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 30} GB. Clip it to one city.")
    block = file.read(_HEAD_BYTES)
    if not block:
        raise InputError(f"{path} is empty.")
    signature = _SIGNATURES.get(suffix)
    if not signature or not re.match(signature, block.removeprefix(codecs.BOM_UTF8).lstrip()):
        raise InputError(
            f"{path} is not a boundary file or point file in UTF-8. Give CSV, {FORMAT_NAMES}."
        )
    if _DRIVER_MARKERS.search(block) or (suffix == ".tab" and _MAPINFO_REFERENCES.search(block)):
        raise _create_reference_error(path)
    if signature == _JSON:
        _check_json(path, file)


def _check_json(path: Path, file: IO[bytes]) -> None:
    """Refuse a linked CRS, a partial export, and features that GDAL would skip silently."""
    file.seek(0)
    block = file.read(_HEAD_BYTES)
    untyped_count = 0
    is_collection = False
    while block:
        untyped_count += block.count(b'"geometry"') - block.count(b'"Feature"')
        is_collection |= b'"FeatureCollection"' in block
        if _LINKED_CRS.search(block):
            raise InputError(
                f"{path} gives its `crs` as a link, which is not fetched. Delete that member, "
                "and name the CRS with --crs."
            )
        if _TRANSFER_LIMIT.search(block):
            raise InputError(
                f"{path} is a partial export: it has `exceededTransferLimit`. Download the whole "
                "layer, or every page of the query."
            )
        next_block = file.read(_HEAD_BYTES)
        block = next_block and block[-4096:] + next_block
    if is_collection and untyped_count > 0:
        file.seek(0)
        # GDAL reports a document that is malformed in any other way.
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            for number, feature in enumerate(json.load(file)["features"], 1):
                if (actual := feature.get("type")) != "Feature":
                    raise InputError(
                        f"{path}: `type` of feature {number} must be 'Feature', got {actual!r}."
                    )


def _check_virtual_tables(path: Path, connection: sqlite3.Connection) -> None:
    """Refuse SQLite modules that read other files, such as VirtualShape and VirtualOGR."""
    with closing(connection):
        statements = connection.execute("SELECT CAST(sql AS BLOB) FROM sqlite_master").fetchall()
    for (statement,) in statements:
        if re.search(rb"(?i)Virtual(OGR|Shape|Text|Dbf|XL|GeoJSON)", statement or b""):
            raise _create_reference_error(path)


def _create_reference_error(path: Path) -> InputError:
    return InputError(
        f"{path} refers to other files or to a server, which are not opened. "
        "Export the data itself, as GeoPackage or GeoJSON."
    )
