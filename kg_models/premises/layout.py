"""A point's position in the street pattern, inferred without street data."""

import numpy as np
import shapely

from kg_core.array_cache import ArrayGroup
from kg_core.array_types import BoolArray, FloatArray
from kg_core.city import City

_HARMONICS = ((1, 100), (2, 100), (4, 100), (2, 600), (4, 600), (8, 600))
"""Pairs of an order and a decay distance in metres."""

LAYOUT_NAMES = (
    *(f"bearing_{order}_{scale}" for order, scale in _HARMONICS),
    *("boundary_distance", "vertex_distance", "region_area"),
)

_MAX_BOUNDARY_METRES = 300
_SIMPLIFICATION_METRES = 30
_MIN_AREA_VARIATION = 0.05


def compute_bearing_harmonics(
    offsets: FloatArray, distances: FloatArray, is_neighbour: BoolArray
) -> FloatArray:
    """Return (points, harmonics) magnitudes of the bearings of (points, neighbours, 2) offsets.

    Order 1 is high at the edge of a cluster, 2 on a street of shops, and 4 also at a crossroads.
    """
    bearings = np.arctan2(offsets[..., 1], offsets[..., 0]).astype(np.float32)
    weights = {
        scale: np.exp(-np.minimum(distances / scale, 30)) * is_neighbour for scale in (100, 600)
    }
    waves = {
        order: (np.cos(order * bearings), np.sin(order * bearings)) for order in dict(_HARMONICS)
    }
    columns = [
        np.hypot(*((weights[scale] * wave).sum(axis=1) for wave in waves[order]))
        / (weights[scale].sum(axis=1) + 0.5)
        for order, scale in _HARMONICS
    ]
    return np.column_stack(columns)


def simplify_outlines(city: City) -> ArrayGroup:
    """Return each region's `log_areas`, and the `wkb` bytes of a collection of their outlines.

    Census outlines follow main streets and shrink with density. For a grid, the collection is empty.
    """
    outlines = shapely.transform(city.geometry.outlines_km, lambda km: km * 1000)
    log_areas = np.log(shapely.area(outlines) + 1)
    quartiles = np.quantile(log_areas, [0.25, 0.75])
    is_grid = quartiles[1] - quartiles[0] < _MIN_AREA_VARIATION
    simplified = [] if is_grid else list(shapely.simplify(outlines, _SIMPLIFICATION_METRES))
    wkb = shapely.GeometryCollection(simplified).wkb
    return {"log_areas": log_areas, "wkb": np.frombuffer(wkb, np.uint8)}


class BoundaryIndex:
    """An index of the result of `simplify_outlines`."""

    def __init__(self, arrays: ArrayGroup) -> None:
        self._log_areas = arrays["log_areas"]
        outlines = shapely.get_parts(shapely.from_wkb(arrays["wkb"].tobytes()))
        self._tree = shapely.STRtree(outlines)
        self._boundaries = shapely.boundary(outlines)
        self._vertices = shapely.extract_unique_points(outlines)

    def describe_points(self, xy: FloatArray) -> FloatArray:
        """Return (points, 3): the log distances to its region's outline and corners, and log area."""
        if not len(self._boundaries):
            return np.zeros((len(xy), 3), np.float32)
        points = shapely.points(xy)
        values = np.tile([np.log(30), np.log(150), np.median(self._log_areas)], (len(xy), 1))
        rows, regions = self._tree.query(points, "dwithin", _SIMPLIFICATION_METRES)
        metres = [
            np.minimum(shapely.distance(points[rows], shapes[regions]), _MAX_BOUNDARY_METRES)
            for shapes in (self._boundaries, self._vertices)
        ]
        matches = np.column_stack([np.log(np.add(metres, 20)).T, self._log_areas[regions]])
        values[rows] = np.inf
        np.minimum.at(values, rows, matches)
        return np.asarray(values, np.float32)
