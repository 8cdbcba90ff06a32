"""An OSM file's elements as tables. osmium filters the file and locates the ways, in C++."""

import tempfile
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import osmium
import polars as pl
import shapely
from osmium.filter import IdFilter, KeyFilter
from osmium.osm import NODE, NOTHING, RELATION, WAY

from kg_build.readers.archives import check_compressed_stream
from kg_build.sources.osm import normalization, opl
from kg_core.array_types import BoolArray, GeometryArray
from kg_core.errors import InputError

MAX_BYTES = 4 << 30

_FORMATS = {
    ".pbf": "pbf",
    ".osm": "osm",
    ".xml": "osm",
    ".gz": "osm.gz",
    ".bz2": "osm.bz2",
    ".json": "json",
}
_HISTORY_SUFFIXES = {".osh", ".osc"}
_BYTES_PER_BATCH = 16 << 20
# An IdFilter zeroes 4 MB for each range of ids, which on a smaller file costs more than it saves.
_ID_FILTER_MIN_BYTES = 4 << 20
_PARSE_ERRORS = (
    *(RuntimeError, ValueError, LookupError, TypeError, AttributeError, OverflowError),
    *(EOFError, zlib.error, ParseError, osmium.InvalidLocationError),
)


class Extract:
    """One OSM file. `tagged` must be called first, since it indexes the node locations.

    Tables of elements have the columns of `opl.concat_elements`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._format = _get_format(path)
        self._file = osmium.io.File(str(path.absolute()), self._format)
        self._locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
        self._locations.ignore_errors()
        self._needs_second_pass = True
        self._cached_numbers: set[int] = set()
        self._cached_ways = pl.DataFrame(schema={"number": pl.Int64, "body": pl.String})
        self.metadata = normalization.FileMetadata()
        with self._translate_errors():
            is_xml = self._format.startswith("osm")
            if is_xml:
                self.metadata.date = normalization.read_overpass_date(path)
            if self._format == "json" or (is_xml and normalization.has_xml_extensions(path)):
                self._normalize_file()
            else:
                self._read_header()

    def tagged(
        self, keys: Sequence[str], node_keys: Sequence[str] = (), relation_keys: Sequence[str] = ()
    ) -> pl.DataFrame:
        """Return each element that has one of `keys`, or one of the further keys for its type."""
        filters = []
        for entity, further_keys in ((WAY, ()), (RELATION, relation_keys), (NODE, node_keys)):
            filters.append(KeyFilter(*keys, *further_keys))
            filters[-1].enable_for(entity)
        elements = self._read_elements(
            NODE | WAY | RELATION, *filters[:2], self._locations, filters[2]
        )
        is_outdated = self._normalize_negative_ids(elements)
        return self.tagged(keys, node_keys, relation_keys) if is_outdated else elements

    def read_tagged_ways(self, keys: Sequence[str]) -> pl.DataFrame:
        """Return each way that has one of `keys`."""
        ways = self._read_elements(WAY, KeyFilter(*keys), self._locations)
        return self.read_tagged_ways(keys) if self._normalize_negative_ids(ways) else ways

    def read_outline_ways(self, relations: pl.DataFrame) -> pl.DataFrame:
        """Return the `relation` number and the `body` of each outer or inner way of `relations`.

        `body` is null for a way that the file lacks.
        """
        members = (
            relations.select(
                relation="number",
                member=pl.col("body").str.extract_all(r"\bw-?\d+@(outer|inner|,|$)"),
            )
            .explode("member")
            .select("relation", number=pl.col("member").str.extract(r"(-?\d+)").cast(pl.Int64))
            .drop_nulls()
            .unique(maintain_order=True)
        )
        ways = self._read_ways(set(members["number"]))
        return members.join(ways, on="number", how="left", maintain_order="left").drop("number")

    def complete_ways(self, ways: pl.DataFrame) -> pl.DataFrame:
        """Locate the nodes that come after their way in an unsorted file."""
        numbers = set(ways.filter(opl.HAS_GAP)["number"]) if self._needs_second_pass else set()
        return ways.update(self._read_ways(numbers), on="number") if numbers else ways

    def build_geometries(self, elements: pl.DataFrame) -> tuple[GeometryArray, BoolArray]:
        """Return each element's geometry or None, and whether the file lacks a part of it.

        Closed ways and relations are polygons, which may be invalid.
        """
        elements = elements.select("type", "number", "body").with_row_index()
        shapes = np.full(elements.height, None, object)
        nodes = elements.filter(type="n")
        points = opl.parse_vertices(nodes["body"])
        shapes[nodes["index"][points["row"]]] = shapely.points(points["lon", "lat"].to_numpy())

        ways = self.complete_ways(elements.filter(type="w"))
        shapes[ways["index"]] = _convert_rings_to_polygons(opl.parse_lines(ways["body"]))

        relations = elements.filter(type="r")
        members = self.read_outline_ways(relations).join(
            relations.select("index", relation="number"), on="relation", maintain_order="left"
        )
        lines = opl.parse_lines(members["body"])
        for index, rows in members.with_row_index("row").group_by("index").agg("row").iter_rows():
            area = shapely.build_area(shapely.union_all(lines[rows]))
            shapes[index] = None if area.is_empty else area
        is_partial = np.zeros(elements.height, bool)
        for parts in (ways, members):
            is_partial[parts.filter(opl.HAS_GAP)["index"]] = True
        return shapes, is_partial

    def _read_header(self) -> None:
        with osmium.io.Reader(self._file, NOTHING) as reader:
            header = reader.header()
        if header.has_multiple_object_versions:
            raise normalization.build_history_error(self.path)
        self.metadata.date = header.get("osmosis_replication_timestamp") or self.metadata.date
        features = {header.get(f"pbf_optional_feature_{index}") for index in range(8)}
        self._locations.apply_nodes_to_ways = "LocationsOnWays" not in features
        self._needs_second_pass = not features & {"LocationsOnWays", "Sort.Type_then_ID"}

    def _normalize_negative_ids(self, elements: pl.DataFrame) -> bool:
        """Return whether `elements` must be read again, since osmium cannot locate negative ids."""
        has_negative_ids = elements["body"].str.contains_any(["n-", "w-"]).any()
        if needs_copy := has_negative_ids and self._locations.apply_nodes_to_ways:
            with self._translate_errors():
                self._normalize_file()
        return needs_copy

    def _normalize_file(self) -> None:
        """Replace the file by a temporary copy that has locations on its ways."""
        directory = tempfile.mkdtemp(prefix="sitekg-")
        weakref.finalize(self, rmtree, directory, ignore_errors=True)
        copy_path = Path(directory, "normalized.opl")
        normalization.normalize_file(self.path, self._format, copy_path, self.metadata)
        self._file = osmium.io.File(str(copy_path), "opl")
        self._locations.apply_nodes_to_ways = self._needs_second_pass = False

    def _read_ways(self, numbers: set[int]) -> pl.DataFrame:
        """Return the `number` and `body` of the ways whose id is in `numbers`.

        The last result is cached, so that a subset of it needs no pass over the file.
        """
        if numbers <= self._cached_numbers:
            return self._cached_ways.filter(pl.col("number").is_in(numbers))
        if self.path.stat().st_size > _ID_FILTER_MIN_BYTES and min(numbers) > 0:
            id_filter: Any = IdFilter(numbers)
        else:
            id_filter = _WayFilter(numbers)
        self._cached_ways = self._read_elements(WAY, id_filter, self._locations)["number", "body"]
        self._cached_numbers = numbers
        return self._cached_ways

    def _read_elements(self, entities: osmium.osm.osm_entity_bits, *handlers: Any) -> pl.DataFrame:
        """Return the elements of the types `entities` that pass all `handlers`."""
        with tempfile.TemporaryDirectory(prefix="sitekg-") as directory:
            opl_path = Path(directory, "elements.opl")
            with (
                self._translate_errors(),
                osmium.SimpleWriter(osmium.io.File(str(opl_path), opl.WRITER_FORMAT)) as writer,
                osmium.io.Reader(self._file, entities) as reader,
            ):
                osmium.apply(reader, *handlers, writer)
            with opl_path.open("rb") as file:
                batches = iter(lambda: file.read(_BYTES_PER_BATCH) + file.readline(), b"")
                return opl.concat_elements(map(opl.parse_elements, batches))

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno:
                raise InputError(f"Cannot read {self.path}: {error.strerror}.") from None
            raise _build_format_error(self.path, str(error)) from None
        except _PARSE_ERRORS as error:
            raise _build_format_error(self.path, str(error)) from None


class _WayFilter:
    """An osmium filter, whose callback returns True to drop a way."""

    def __init__(self, numbers: set[int]) -> None:
        self._numbers = numbers

    def way(self, way: osmium.osm.Way) -> bool:
        return way.id not in self._numbers


def _get_format(path: Path) -> str:
    """Return the format of an existing file that is within the size limits."""
    if not path.is_file():
        raise InputError(f"There is no file at {path}.")
    suffix = path.suffix.lower()
    if _HISTORY_SUFFIXES & {part.lower() for part in path.suffixes[-2:]}:
        raise normalization.build_history_error(path)
    if suffix not in _FORMATS:
        hint = "; Overture Places go with --overture" if "parquet" in suffix else ""
        raise _build_format_error(path, f"unknown file extension {suffix!r}{hint}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is larger than {MAX_BYTES >> 30} GB. Extract one city with `osmium extract`."
        )
    if suffix in (".gz", ".bz2"):
        check_compressed_stream(path)
    return _FORMATS[suffix]


def _build_format_error(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} is truncated or is not an OpenStreetMap extract ({cause[:200]}). "
        "Download it again, as .osm.pbf, .osm, .osm.gz, .osm.bz2 or Overpass .json."
    )


def _convert_rings_to_polygons(lines: GeometryArray) -> GeometryArray:
    is_ring = shapely.is_closed(lines) & (shapely.get_num_points(lines) > 3)
    if is_ring.any():
        coordinates, ring_indices = shapely.get_coordinates(lines[is_ring], return_index=True)
        lines[is_ring] = shapely.polygons(shapely.linearrings(coordinates, indices=ring_indices))
    return lines
