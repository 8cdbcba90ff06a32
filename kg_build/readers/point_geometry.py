"""WGS 84 positions and their precision, from coordinate columns or geometries."""

import numpy as np
import polars as pl
import shapely

from kg_build.readers.coordinates import (
    parse_coordinates,
    parse_geometries,
    resolve_crs,
    split_coordinate_pairs,
    transform_to_wgs84,
)
from kg_build.readers.numbers import clean_numbers, convert_numbers
from kg_core.array_types import GeometryArray
from kg_core.spatial.projection import compute_interior_points

_METRES_PER_DEGREE = 111_320
_GROUPED_NUMBER = r"\d[.,]\d{3}[.,]\d|\d[\s'’]\d{3}"


def parse_axis_columns(x_text: pl.Series, y_text: pl.Series) -> pl.DataFrame:
    """Return `x`, `y` and `resolution`, in the units of the text."""
    x, y = parse_coordinates(x_text, "EW"), parse_coordinates(y_text, "NS")
    # Trailing zeros are often dropped, so the axis with more digits gives the row's resolution.
    axes = {"x": x["value"], "y": y["value"], "dx": x["resolution"], "dy": y["resolution"]}
    return pl.DataFrame(axes).select("x", "y", resolution=pl.min_horizontal("dx", "dy"))


def remove_thousands_separators(text: pl.Series) -> pl.Series:
    """Rewrite projected coordinates such as 1,172,473.5. Other cells are unchanged."""
    cleaned = clean_numbers(text)
    values = convert_numbers(cleaned, ".").fill_null(convert_numbers(cleaned, ","))
    is_grouped = (text.str.contains(_GROUPED_NUMBER) & values.is_not_null()).fill_null(False)
    return values.cast(pl.String).zip_with(is_grouped, text)


def parse_point_column(
    source_name: str, text: pl.Series, is_lon_first: bool
) -> tuple[pl.DataFrame, str | None, list[str]]:
    """Parse geometries or coordinate pairs. Return the positions, any declared CRS, and notes."""
    shapes, declared_crs = parse_geometries(source_name, text)
    if not shapely.is_missing(shapes).all():
        return extract_positions(shapes), declared_crs, []
    first, second = split_coordinate_pairs(text)
    lat_first, lon_first = parse_axis_columns(second, first), parse_axis_columns(first, second)

    def count_valid(positions: pl.DataFrame) -> int:
        return int(((positions["x"].abs() <= 180) & (positions["y"].abs() <= 90)).sum())

    # Projected pairs, which are valid degrees in neither order, have the easting first.
    if (
        is_lon_first
        or not count_valid(lat_first)
        or count_valid(lon_first) > 2 * count_valid(lat_first)
    ):
        notes = (
            [] if is_lon_first else [f"Column {text.name!r} was read with x, or longitude, first."]
        )
        return lon_first, None, notes
    return lat_first, None, []


def extract_positions(shapes: GeometryArray) -> pl.DataFrame:
    """Return `x`, `y` and `resolution` of each point, or of a point inside each other geometry."""
    points = np.full(len(shapes), None, dtype=object)
    is_finite = np.isfinite(shapely.bounds(shapes)).all(axis=1)
    points[is_finite] = compute_interior_points(shapes[is_finite])
    # A multipoint is usable only if it has one member.
    is_multipoint = shapely.get_type_id(points) == shapely.GeometryType.MULTIPOINT
    is_single = is_multipoint & (shapely.get_num_geometries(points) == 1)
    points[is_single] = shapely.get_geometry(points[is_single], 0)
    x, y = (
        pl.Series(axis(points), nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
        for axis in (shapely.get_x, shapely.get_y)
    )
    return parse_axis_columns(x, y)


def convert_positions(
    source_name: str, positions: pl.DataFrame, declared_crs: str | None, requested_crs: str | None
) -> pl.DataFrame:
    """Return `lon`, `lat`, `precision_metres`, and `reason`, which is null for a usable row."""
    x, y, resolution = (positions[name].to_numpy() for name in ("x", "y", "resolution"))
    is_numeric = np.isfinite(x) & np.isfinite(y)
    is_placeholder = (x == 0) & (y == 0)
    magnitudes = np.maximum(np.abs(x), np.abs(y))[is_numeric & ~is_placeholder]
    is_in_degree_range = (magnitudes > 360).sum() * 2 <= len(magnitudes)
    crs = resolve_crs(source_name, declared_crs, requested_crs, bool(is_in_degree_range))
    points = np.full(len(x), None, dtype=object)
    points[is_numeric] = shapely.points(x[is_numeric], y[is_numeric])
    points = transform_to_wgs84(source_name, points, crs)
    lon, lat = shapely.get_x(points), shapely.get_y(points)
    with np.errstate(invalid="ignore", over="ignore"):
        if crs.is_geographic:
            metres_per_unit = _METRES_PER_DEGREE * np.hypot(1, np.cos(np.radians(lat)))
        else:
            metres_per_unit = crs.axis_info[0].unit_conversion_factor * np.sqrt(2)
        precision = resolution / 2 * metres_per_unit
    is_in_range = (np.abs(lon) <= 180) & (np.abs(lat) <= 90)
    is_swapped = ~is_in_range & (np.abs(lat) <= 180) & (np.abs(lon) <= 90)
    reasons = np.select(
        [~is_numeric, is_placeholder, is_swapped, ~is_in_range],
        [
            "the coordinates are missing or not numbers",
            "0, 0 is a placeholder for missing coordinates",
            "latitude and longitude look swapped",
            "the coordinates are out of range",
        ],
        "",
    )
    frame = pl.DataFrame({"lon": lon, "lat": lat, "precision_metres": precision, "reason": reasons})
    return frame.with_columns(pl.col("reason").replace("", None))
