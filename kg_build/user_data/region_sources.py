"""Region data from any source: a keyed table, polygons, points, a raster, or a table with outlines."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from kg_build.build_report import BuildReport
from kg_build.readers.boundaries import extract_polygons, read_boundaries
from kg_build.readers.closures import CLOSURE_ROLES
from kg_build.readers.coordinates import parse_geometries, resolve_crs, transform_to_wgs84
from kg_build.readers.features import read_features
from kg_build.readers.gdal_datasets import SPATIAL_SUFFIXES
from kg_build.readers.geoparquet import PARQUET_SUFFIXES, read_geometry_metadata
from kg_build.readers.headers import find_role_headers
from kg_build.readers.measures import MeasureTable, read_measure_table
from kg_build.readers.messages import format_lines, format_list
from kg_build.readers.points import TEXT_ROLES, read_points
from kg_build.readers.rasters import RASTER_SUFFIXES, Bounds, read_raster_cells
from kg_build.readers.records import clean_text
from kg_build.readers.tables import TableSource
from kg_build.regions.partition import CONTEXT_METRES
from kg_build.user_data.geometry_join import join_geometry
from kg_build.user_data.measure_kinds import infer_measure_kind, resolve_stated_kinds
from kg_build.user_data.region_data import build_shape_rows
from kg_build.user_data.region_keys import MAX_DISAGREEMENT, RegionKey, select_region_key
from kg_build.user_data.region_keys import ROLES as KEY_ROLES
from kg_build.user_data.region_tables import (
    MeasureOptions,
    Measures,
    RegionTables,
    build_region_tables,
    create_kind_question,
    parse_measures,
)
from kg_core.array_types import GeometryArray
from kg_core.city import City
from kg_core.errors import InputError
from kg_core.spatial.spatial_join import build_points, locate_points

_METRES_PER_DEGREE = 111_320


@dataclass(frozen=True)
class ReadOptions:
    """`sheet` is a workbook's sheet or a spatial file's layer. `columns` maps roles to headers."""

    encoding: str | None = None
    sheet: str | None = None
    crs: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Layer:
    """`shapes` has a point, a polygon or None for each row of `table`."""

    table: MeasureTable
    shapes: GeometryArray


def read_region_data(
    city: City,
    source: TableSource,
    geometry: Path | None,
    reading: ReadOptions,
    options: MeasureOptions,
) -> RegionTables:
    """Return the tables to store. `geometry` is the file with the outlines of a table's rows."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path and (is_raster(path) or is_vector_file(path)):
        if geometry:
            raise InputError(f"{path} has its own geometry. Leave --geometry out.")
        if is_raster(path):
            return _build_raster_tables(city, path, reading, options)
        return _build_layer_tables(_read_vector_layer(path, reading), (), options)

    table = read_measure_table(source, encoding=reading.encoding, sheet=reading.sheet)
    if geometry:
        outlines = read_geometry_file(geometry, ReadOptions(crs=reading.crs))
        join = join_geometry(table, outlines.table, outlines.shapes, reading.columns)
        layer = _Layer(replace(table, notes=[*table.notes, join.note]), join.shapes)
        return _build_layer_tables(layer, join.headers, options)

    if not has_geometry_columns(table, reading.columns):
        key = select_region_key(city, table, reading.columns)
        return build_region_tables(city, table, key, options)
    if not reading.columns and (usable_key := _find_usable_key(city, table, source, reading)):
        return build_region_tables(city, table, usable_key, options)
    return _build_layer_tables(_read_table_layer(table, source, reading), (), options)


def is_raster(path: Path) -> bool:
    return path.suffix.lower() in RASTER_SUFFIXES


def is_vector_file(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in PARQUET_SUFFIXES:
        return read_geometry_metadata(path) is not None
    if suffix == ".tab":  # Tab-separated text shares its suffix with MapInfo.
        return any(path.with_suffix(name).exists() for name in (".map", ".MAP"))
    return suffix in SPATIAL_SUFFIXES


def has_geometry_columns(table: MeasureTable, columns: Mapping[str, str]) -> bool:
    if columns:
        return not any(role in KEY_ROLES for role in columns)
    return any(
        all(find_role_headers(table.headers, role) for role in roles)
        for roles in (("lon", "lat"), ("x", "y"), ("lon_lat",), ("location",), ("geometry",))
    )


def _find_usable_key(
    city: City, table: MeasureTable, source: TableSource, reading: ReadOptions
) -> RegionKey | None:
    """Return the key of a table that also has geometry, if its rows are the city's own regions."""
    try:
        key = select_region_key(city, table, {})
    except InputError:
        return None
    # A header such as "location" may hold names, and no geometry.
    with suppress(InputError):
        shapes = _read_table_layer(table, source, reading).shapes
        regions = locate_points(
            shapely.point_on_surface(shapes), city.regions, city.geometry.outlines
        )
        conflicts = regions.is_not_null() & regions.ne_missing(key.region_ids)
        # Tracts of another census year share most codes, and a join would drop the others.
        drops_tracts = (
            key.meaning == "census tract codes" and (conflicts & key.region_ids.is_null()).any()
        )
        has_repeats = key.region_ids.drop_nulls().is_duplicated().any()
        if drops_tracts or has_repeats or conflicts.sum() > MAX_DISAGREEMENT * regions.count():
            return None
    return key


def read_geometry_file(path: Path, reading: ReadOptions) -> _Layer:
    """Return the features that have a geometry."""
    if is_raster(path):
        raise InputError(f"--geometry must be a file of polygons or points, got the raster {path}.")
    if is_vector_file(path):
        layer = _read_vector_layer(path, reading)
    else:
        layer = _read_table_layer(read_measure_table(path), path, reading)
    has_shape = ~shapely.is_missing(layer.shapes)
    table = replace(layer.table, rows=layer.table.rows.filter(has_shape))
    return _Layer(table, layer.shapes[has_shape])


def _read_vector_layer(path: Path, reading: ReadOptions) -> _Layer:
    features = read_features(path, "Polygon", reading.encoding, reading.sheet, "--sheet")
    dimensions = shapely.get_dimensions(features.shapes)
    if not np.isin(dimensions, (0, 2)).any():
        raise InputError(f"{path} has no polygons or points. Lines cannot carry region data.")
    lines = pl.int_range(1, len(dimensions) + 1, eager=True).alias("line")
    cells = (
        clean_text(pl.Series("line (2)" if name == "line" else name, values, pl.String))
        for name, values in features.fields.items()
    )
    table = MeasureTable(str(path), pl.DataFrame([lines, *cells]), {}, ",", features.notes)
    if (dimensions == 0).sum() > (dimensions == 2).sum():
        return _read_point_layer(table, path, reading)
    boundaries = read_boundaries(path, BuildReport(), reading.crs, reading.encoding, reading.sheet)
    shapes = np.full(len(dimensions), None, dtype=object)
    shapes[boundaries.positions] = boundaries.shapes
    return _Layer(table, shapes)


def _read_table_layer(table: MeasureTable, source: TableSource, reading: ReadOptions) -> _Layer:
    for header in [] if reading.columns else find_role_headers(table.headers, "geometry"):
        shapes, declared_crs = parse_geometries(table.source_name, table.rows[header])
        if (shapely.get_dimensions(shapes) == 2).any():
            if frame_crs := getattr(source, "crs", None) if hasattr(source, "set_crs") else None:
                declared_crs = frame_crs.to_wkt()
            is_in_degree_range = bool(np.abs(shapely.total_bounds(shapes)).max() <= 360)
            crs = resolve_crs(table.source_name, declared_crs, reading.crs, is_in_degree_range)
            shapes = transform_to_wgs84(table.source_name, shapely.force_2d(shapes), crs)
            return _Layer(replace(table, rows=table.rows.drop(header)), extract_polygons(shapes))
    return _read_point_layer(table, source, reading)


def _read_point_layer(table: MeasureTable, source: TableSource, reading: ReadOptions) -> _Layer:
    points = read_points(
        source,
        encoding=reading.encoding,
        sheet=reading.sheet,
        crs=reading.crs,
        columns=dict.fromkeys((*TEXT_ROLES, *CLOSURE_ROLES), "") | dict(reading.columns),
    )
    shapes_by_line = dict(zip(points.rows["line"], build_points(points.rows), strict=True))
    shapes = np.array([shapes_by_line.get(line) for line in table.rows["line"]], dtype=object)
    notes = list(dict.fromkeys([*table.notes, *points.notes]))
    if points.rejected:
        notes.append(f"No usable coordinates: {format_list(points.rejected)}.")
    rows = table.rows.drop(points.headers.values(), strict=False)
    return _Layer(replace(table, rows=rows, notes=notes), shapes)


def _build_layer_tables(
    layer: _Layer, key_headers: Sequence[str], options: MeasureOptions
) -> RegionTables:
    has_shape = pl.Series(~shapely.is_missing(layer.shapes))
    measures = parse_measures(layer.table, key_headers, options, has_geometry=True)
    lines = layer.table.rows["line"]
    notes = [*layer.table.notes, *measures.notes, *measures.describe_kinds()]
    if unmatched_lines := lines.filter(~has_shape).to_list():
        notes.append(f"No geometry, and left out: {format_lines(unmatched_lines)}.")
    outlines = build_shape_rows(lines, layer.shapes)
    tables = measures.build_tables(lines, has_shape) | {"outlines": outlines}
    return RegionTables(tables, unmatched_lines, notes)


def _build_raster_tables(
    city: City, path: Path, reading: ReadOptions, options: MeasureOptions
) -> RegionTables:
    cells = read_raster_cells(path, _compute_context_bounds(city), reading.crs)
    bands = {name: pl.Series(values, nan_to_null=True) for name, values in cells.bands.items()}
    names = [" ".join(name.split()) for name in (*options.counts, *options.means)]
    if len(bands) == 1 and names:
        if len(names) > 1 or not names[0]:
            raise InputError(f"{path} has one band. Give one name, with --count or --mean.")
        bands = dict(zip(names, bands.values(), strict=True))
    stated = resolve_stated_kinds(str(path), list(bands), options.counts, options.means)
    kinds = {name: stated.get(name) or infer_measure_kind(name, bands[name]) for name in bands}
    if not stated and (unclear := [name for name in kinds if not kinds[name]]):
        if len(bands) > 1:
            raise create_kind_question(str(path), unclear)
        raise InputError(
            f"Is each cell of {path} a count, such as people, or a mean, such as a density? "
            "Name the measure with --count NAME or --mean NAME, as in --count population."
        )
    kinds = {name: kind for name, kind in (stated if options.only_named else kinds).items() if kind}
    for name, kind in kinds.items():
        if kind == "count" and (bands[name] < 0).any():
            raise InputError(
                f"{path} has the count {bands[name].min()!r} in a cell. If that marks missing "
                "data, declare it as the file's NoData value."
            )
    measures = Measures({name: bands[name] for name in kinds}, kinds, [])
    lines = pl.int_range(1, len(cells.shapes) + 1, eager=True)
    tables = measures.build_tables(lines, lines > 0)
    tables["outlines"] = build_shape_rows(lines, cells.shapes)
    notes = [f"Each of the {len(lines):,} cells with a value is a row.", *cells.notes]
    return RegionTables(tables, [], [*notes, *measures.describe_kinds()])


def _compute_context_bounds(city: City) -> Bounds:
    west, south, east, north = shapely.total_bounds(city.geometry.outlines).tolist()
    lat_margin = CONTEXT_METRES / _METRES_PER_DEGREE
    lon_margin = lat_margin / np.cos(np.radians((south + north) / 2))
    return (
        max(west - lon_margin, -180),
        max(south - lat_margin, -90),
        min(east + lon_margin, 180),
        min(north + lat_margin, 90),
    )
