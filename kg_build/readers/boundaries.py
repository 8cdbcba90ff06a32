"""Valid WGS 84 polygons from boundary files."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import SupportsIndex

import numpy as np
import shapely

from kg_build.build_report import BuildReport
from kg_build.readers.coordinates import parse_geometries, resolve_crs, transform_to_wgs84
from kg_build.readers.features import Features, check_feature_count, read_features
from kg_build.readers.headers import find_role_headers
from kg_build.readers.tables import read_text_table
from kg_core.array_types import GeometryArray
from kg_core.errors import InputError

_TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}
# A region on the antimeridian may be written with longitudes slightly beyond 180.
_MAX_LONGITUDE = 190
_LONGITUDE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Boundaries:
    """Valid polygons, with each one's 0-based position in its file and its fields as text."""

    shapes: GeometryArray
    positions: list[int]
    fields: dict[str, list[str | None]]


def read_boundaries(
    path: Path,
    report: BuildReport,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
) -> Boundaries:
    """Read, reproject and repair a file's polygons. `crs` applies if the file declares none."""
    if path.suffix.lower() in _TABLE_SUFFIXES:
        features = _read_geometry_table(path, encoding)
    else:
        features = read_features(path, "Polygon", encoding, layer)
    report.add_issue("skipped", f"part of {path.name}", features.notes)

    def describe_feature(index: SupportsIndex) -> str:
        label = next((values[index] for values in features.fields.values() if values[index]), None)
        return f"{path.name} feature {int(index) + 1}" + (f" ({label[:60]})" if label else "")

    shapes = _reproject_features(path, features, crs, describe_feature)
    shapes = _split_at_antimeridian(shapes, report, describe_feature)
    invalid = np.flatnonzero(~shapely.is_valid(shapes) & ~shapely.is_missing(shapes))
    shapes = extract_polygons(shapes)
    is_usable = ~shapely.is_missing(shapes)
    report.add_issue(
        "repaired", "invalid outline", map(describe_feature, invalid[is_usable[invalid]])
    )
    report.add_issue(
        "skipped", "feature with no polygon", map(describe_feature, np.flatnonzero(~is_usable))
    )
    if not is_usable.any():
        raise InputError(f"{path} has no polygons. Boundaries must be areas, not points or lines.")
    positions = np.flatnonzero(is_usable).tolist()
    fields = {
        name: [values[index] for index in positions] for name, values in features.fields.items()
    }
    return Boundaries(shapes[is_usable], positions, fields)


def extract_polygons(shapes: GeometryArray) -> GeometryArray:
    """Return each shape as a valid polygon or multipolygon, or None if it has no area."""
    shapes = shapes.copy()
    is_invalid = ~shapely.is_valid(shapes)
    shapes[is_invalid] = shapely.make_valid(
        shapes[is_invalid], method="structure", keep_collapsed=False
    )
    is_collection = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    for index in np.flatnonzero(is_collection):
        parts = shapely.get_parts(shapes[index])
        shapes[index] = shapely.union_all(parts[shapely.area(parts) > 0])
    shapes[~(shapely.area(shapes) > 0)] = None
    return shapes


def _read_geometry_table(path: Path, encoding: str | None) -> Features:
    """Read the first column of WKT, hex WKB or GeoJSON polygons. A known header takes precedence."""
    table = read_text_table(
        path, lambda row: bool(find_role_headers(row, "geometry")), encoding=encoding
    )
    check_feature_count(path, len(table.lines))
    known_headers = find_role_headers(table.cells.columns, "geometry")
    for header in dict.fromkeys([*known_headers, *table.cells.columns]):
        cells = table.cells[header]
        sample, _ = parse_geometries(str(path), cells.drop_nulls().head(20))
        if (shapely.get_dimensions(sample) == 2).any():
            break
    else:
        if not known_headers:
            raise InputError(
                f"{path} has no column of polygons, such as wkt or geometry. "
                f"Its headers are {table.format_headers()}."
            )
        header = known_headers[0]
    shapes, crs = parse_geometries(str(path), table.cells[header])
    fields = {
        column.name: column.str.strip_chars().to_list()
        for column in table.cells
        if column.name != header
    }
    return Features(shapes, fields, crs, table.notes)


def _reproject_features(
    path: Path, features: Features, crs: str | None, describe_feature: Callable[[int], str]
) -> GeometryArray:
    def find_non_degree_features(shapes: GeometryArray) -> list[int]:
        coordinates, indices = shapely.get_coordinates(shapes, return_index=True)
        is_in_range = (np.abs(coordinates) <= (_MAX_LONGITUDE, 90)).all(axis=1)
        return np.unique(indices[~is_in_range]).tolist()

    shapes = features.shapes.copy()
    coordinates, indices = shapely.get_coordinates(shapes, return_index=True)
    shapes[indices[~np.isfinite(coordinates).all(axis=1)]] = None
    shapes = shapely.force_2d(shapes)
    is_in_degree_range = (
        len(find_non_degree_features(shapes)) * 2 <= (~shapely.is_missing(shapes)).sum()
    )
    source_crs = resolve_crs(str(path), features.crs, crs, bool(is_in_degree_range))
    shapes = transform_to_wgs84(str(path), shapes, source_crs)
    if out_of_range := find_non_degree_features(shapes):
        raise InputError(
            f"{describe_feature(out_of_range[0])} has coordinates outside the range of "
            f"{source_crs.name}. Correct them, or name the right CRS with --crs."
        )
    return shapes


def _split_at_antimeridian(
    shapes: GeometryArray, report: BuildReport, describe_feature: Callable[[int], str]
) -> GeometryArray:
    """Split each polygon that crosses 180 degrees into a part on either side, as RFC 7946 advises."""
    shapes = shapes.copy()
    west, _, east, _ = shapely.bounds(shapes).T
    overflows = np.maximum(-west, east) > 180 + _LONGITUDE_TOLERANCE
    for index in np.flatnonzero(overflows | (east - west > 180)).tolist():
        parts = shapely.get_parts(shapely.get_parts(shapes[index]))
        has_jump = np.array([_has_longitude_jump(part) for part in parts])
        if not overflows[index] and not has_jump.any():
            continue
        parts[has_jump] = shapely.transform(
            parts[has_jump], lambda lon, lat: (lon % 360, lat), interleaved=False
        )
        if any(map(_has_longitude_jump, parts)):
            raise InputError(
                f"{describe_feature(index)} crosses both 180 and 0 degrees of longitude. "
                "Split it at 180 degrees."
            )
        copies = [
            shapely.transform(
                extract_polygons(parts), lambda xy, shift=shift: xy + np.array([shift, 0])
            )
            for shift in (-360, 0, 360)
        ]
        sides = shapely.intersection(np.concatenate(copies), shapely.box(-180, -90, 180, 90))
        shapes[index] = shapely.union_all(extract_polygons(sides))
        report.add_issue("repaired", "outline across 180 degrees", [describe_feature(index)])
    return shapes


def _has_longitude_jump(shape: shapely.Geometry) -> bool:
    """Return whether an edge spans over 180 degrees. An edge from -180 to 180 spans the globe."""
    for ring in shapely.get_rings(shape):
        steps = np.abs(np.diff(shapely.get_coordinates(ring)[:, 0]))
        if ((steps > 180) & (steps < 360 - _LONGITUDE_TOLERANCE)).any():
            return True
    return False
