"""Parsing and validation of the `polygon` constraint."""

import re
from itertools import accumulate

import numpy as np
import shapely
from shapely.errors import ShapelyError

from kg_core.errors import InputError

MAX_NESTING_DEPTH = 32

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|([][(){}])', re.DOTALL)


def parse_polygon(polygon: str | shapely.Geometry) -> shapely.Geometry:
    """Return a valid geometry with a positive area, from WKT, GeoJSON or a Shapely geometry."""
    try:
        # GEOS sets floating-point flags on overflow and NaN, which NumPy reports as warnings.
        with np.errstate(all="ignore"):
            geometry = _parse_text(polygon) if isinstance(polygon, str) else polygon
            if isinstance(geometry, shapely.Geometry) and _is_within_degree_range(geometry):
                geometry = shapely.make_valid(geometry)
                if geometry.area > 0:
                    return geometry
    except (ShapelyError, NotImplementedError, UnicodeError):  # Curved types are not implemented.
        pass
    raise InputError(
        "`polygon` must be a non-empty area with straight edges, in WKT or GeoJSON, with longitude "
        f"before latitude in degrees, got {str(polygon)[:80]!r}."
    )


def _parse_text(text: str) -> shapely.Geometry | None:
    # The GEOS parsers are recursive, so deep nesting would overflow the stack.
    brackets = "".join(_STRING_OR_BRACKET.findall(text))
    depths = accumulate(1 if bracket in "([{" else -1 for bracket in brackets)
    if max(depths, default=0) > MAX_NESTING_DEPTH:
        return None
    return shapely.from_geojson(text) if text.lstrip().startswith("{") else shapely.from_wkt(text)


def _is_within_degree_range(geometry: shapely.Geometry) -> bool:
    return bool((np.abs(shapely.get_coordinates(geometry)) <= (180, 90)).all())
