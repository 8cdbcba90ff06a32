"""An R-tree over geometry literals."""

from collections.abc import Sequence

import numpy as np
import shapely

from kg_core.array_types import Float64Array, GeometryArray, IntArray
from kg_core.spatial.projection import WGS84

# Lower bounds on the ellipsoid. The second applies at the equator.
_METRES_PER_LATITUDE_DEGREE = 110_000
_METRES_PER_LONGITUDE_DEGREE = 111_000
_TOLERANCE_METRES = 0.01


class GeometryIndex:
    """`terms` are the literals in SPARQL syntax, one for each of `geometries`."""

    def __init__(self, terms: Sequence[str], geometries: GeometryArray) -> None:
        self.terms = terms
        self._tree = shapely.STRtree(geometries)

    def find_candidates(self, anchor: shapely.Geometry, metres: float) -> IntArray:
        """Return the index of every geometry within `metres` of `anchor`, and of a few others."""
        if anchor.is_empty or not metres >= 0:
            return np.empty(0, np.int64)
        metres += _TOLERANCE_METRES
        indices = np.unique(self._tree.query(_build_search_boxes(anchor, metres))[1])
        if not isinstance(anchor, shapely.Point):
            return indices
        geometries = self._tree.geometries[indices]
        lon, lat = shapely.get_x(geometries), shapely.get_y(geometries)
        origin: Float64Array = np.tile([[anchor.x], [anchor.y]], len(indices))
        # The distance is NaN where the geometry is not a point, which keeps it.
        return indices[~(np.asarray(WGS84.inv(origin[0], origin[1], lon, lat)[2]) > metres)]


def _build_search_boxes(anchor: shapely.Geometry, metres: float) -> GeometryArray:
    """Return the anchor's bounds, grown by `metres`, and their copies across the antimeridian."""
    west, south, east, north = anchor.bounds
    lat_margin = min(metres / _METRES_PER_LATITUDE_DEGREE, 180)
    max_lat = min(max(abs(south), abs(north)) + lat_margin, 90)
    lon_margin = min(metres / _METRES_PER_LONGITUDE_DEGREE / np.cos(np.radians(max_lat)), 360)
    shifts = np.array([-360, 0, 360])
    return shapely.box(
        west - lon_margin + shifts,
        south - lat_margin,
        east + lon_margin + shifts,
        north + lat_margin,
    )
