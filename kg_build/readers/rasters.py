"""The cells of a GeoTIFF, as WGS 84 polygons with one value for each band."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely

from kg_build.readers.coordinates import resolve_crs, transform_to_wgs84
from kg_build.readers.features import MAX_FEATURES
from kg_core.array_types import Float64Array, GeometryArray
from kg_core.errors import InputError

RASTER_SUFFIXES = (".tif", ".tiff", ".geotiff")
MAX_WINDOW_VALUES = 25_000_000

Bounds = tuple[float, float, float, float]


@dataclass(frozen=True)
class RasterCells:
    shapes: GeometryArray
    bands: dict[str, Float64Array]
    """`(cell_count,)` values, NaN where missing, by the band's description or "band N"."""
    notes: list[str]


def read_raster_cells(path: Path, bounds: Bounds, crs: str | None = None) -> RasterCells:
    """Read the cells that have a value. Of a raster above `MAX_FEATURES` cells, those in `bounds`.

    `bounds` are west, south, east and north in degrees. `crs` applies if the file declares none.
    """
    try:
        import rasterio
    except ImportError:
        raise InputError(
            f"Reading {path} requires rasterio. Run `pip install 'sitekg[raster]'`."
        ) from None
    if not path.is_file():
        raise InputError(f"There is no file at {path}.")
    try:
        # One driver and no sidecar files, since other formats can refer to files or servers.
        with warnings.catch_warnings(), rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            with rasterio.open(path.absolute(), driver="GTiff") as raster:
                return _read_cells(path, raster, bounds, crs)
    except rasterio.errors.RasterioError as error:
        raise InputError(f"{path} is cut short or is not a GeoTIFF: {str(error)[:200]}") from None


def _read_cells(path: Path, raster: Any, bounds: Bounds, crs: str | None) -> RasterCells:
    if raster.transform.is_identity:
        raise InputError(f"{path} is not georeferenced. Export it as a GeoTIFF with its position.")
    source_crs = resolve_crs(
        str(path),
        raster.crs.to_wkt() if raster.crs else None,
        crs,
        np.abs(raster.bounds).max() < 361,
    )
    row_range, column_range, notes = (0, raster.height), (0, raster.width), []
    if raster.height * raster.width > MAX_FEATURES:
        row_range, column_range = _compute_window(raster, source_crs, bounds)
        notes.append("Only the cells around the city were read.")
    value_count = int(np.ptp(row_range)) * int(np.ptp(column_range)) * raster.count
    if value_count > MAX_WINDOW_VALUES:
        raise InputError(
            f"{path} has {value_count:,} values around the city, and the limit is "
            f"{MAX_WINDOW_VALUES:,}. Resample it to larger cells."
        )
    values = raster.read(window=(row_range, column_range), masked=True).astype(float).filled(np.nan)
    values[np.isinf(values)] = np.nan
    rows, columns = np.nonzero(~np.isnan(values).all(axis=0))
    if not 0 < len(rows) <= MAX_FEATURES:
        remedy = "Resample it to larger cells." if len(rows) else "Check the city."
        raise InputError(
            f"{path} has {len(rows):,} cells with a value around the city. Give from 1 to "
            f"{MAX_FEATURES:,}. {remedy}"
        )
    corner_columns = columns[:, None] + column_range[0] + np.array([0, 1, 1, 0])
    corner_rows = rows[:, None] + row_range[0] + np.array([0, 0, 1, 1])
    corners = _apply_affine(raster.transform, corner_columns, corner_rows)
    shapes = transform_to_wgs84(str(path), np.asarray(shapely.polygons(corners)), source_crs)
    # A cell across 180 degrees, or beyond the projection's domain, has no valid polygon.
    west, _, east, _ = shapely.bounds(shapes).T
    is_usable = east - west < 180
    if not is_usable.all():
        notes.append(f"{(~is_usable).sum():,} cells at the edge of the map were left out.")
    has_names = all(raster.descriptions) and len(set(raster.descriptions)) == raster.count
    names = raster.descriptions if has_names else [f"band {index}" for index in raster.indexes]
    bands = {
        name: band[rows, columns][is_usable] * scale + offset
        for name, band, scale, offset in zip(
            names, values, raster.scales, raster.offsets, strict=True
        )
    }
    return RasterCells(shapes[is_usable], bands, notes)


def _compute_window(
    raster: Any, crs: pyproj.CRS, bounds: Bounds
) -> tuple[tuple[int, int], tuple[int, int]]:
    """Return the ranges of rows and of columns that cover `bounds`."""
    transformer = pyproj.Transformer.from_crs("OGC:CRS84", crs, always_xy=True)
    west, south, east, north = transformer.transform_bounds(*bounds)
    corners = _apply_affine(
        ~raster.transform, np.array([west, west, east, east]), np.array([south, north] * 2)
    )
    corners = np.clip(np.nan_to_num(corners), 0, (raster.width, raster.height))
    first, last = np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0))
    return (int(first[1]), int(last[1])), (int(first[0]), int(last[0]))


def _apply_affine(transform: Any, x: Any, y: Any) -> Float64Array:
    a, b, c, d, e, f = transform[:6]
    return np.stack([a * x + b * y + c, d * x + e * y + f], axis=-1)
