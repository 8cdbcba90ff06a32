"""The GeoPackage writer."""

import io
from collections.abc import Sequence

import numpy as np
import pyogrio.raw
import shapely
from numpy.typing import NDArray

_LAYER = "sitekg"


def format_geopackage(
    header: Sequence[str], rows: Sequence[Sequence[object]], geometries: Sequence[shapely.Geometry]
) -> bytes:
    """Return a GeoPackage of one layer in WGS 84. Cells must be scalars."""
    columns = [[row[index] for row in rows] for index in range(len(header))]
    geometry_types = {geometry.geom_type for geometry in geometries}
    if geometry_types == {"Polygon", "MultiPolygon"}:
        geometry_types = {"MultiPolygon"}
    buffer = io.BytesIO()
    pyogrio.raw.write(
        buffer,
        shapely.to_wkb(np.array(geometries, object)),
        [_to_array(column) for column in columns],
        _deduplicate_names(header),
        field_mask=[np.array([cell is None for cell in column], bool) for column in columns],
        layer=_LAYER,
        driver="GPKG",
        geometry_type=geometry_types.pop() if len(geometry_types) == 1 else "Unknown",
        crs="EPSG:4326",
    )
    return buffer.getvalue()


def _to_array(column: Sequence[object]) -> NDArray[np.generic]:
    """Return the narrowest of bool, integer, float and text that holds the column."""
    for kinds, dtype in ((bool, np.bool_), (int, np.int64), (int | float, np.float64)):
        if any(cell is not None for cell in column) and all(
            isinstance(cell, kinds | None) for cell in column
        ):
            return np.array([cell or 0 for cell in column], dtype)
    return np.array(["" if cell is None else str(cell) for cell in column], object)


def _deduplicate_names(header: Sequence[str]) -> list[str]:
    """Column names ignore case, and two are reserved."""
    used, names = {"fid", "geom"}, []
    for name in header:
        while name.lower() in used:
            name += "_"
        used.add(name.lower())
        names.append(name)
    return names
