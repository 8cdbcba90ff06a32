"""Projection between WGS 84 degrees and local metres."""

import numpy as np
import pyproj
import shapely

from kg_core.array_types import Float64Array, GeometryArray

WGS84 = pyproj.Geod(ellps="WGS84")

# An edge is straight in degrees, so a long edge is segmentised before projection.
_MAX_EDGE_DEGREES = 0.01


class LocalProjection:
    """An azimuthal equidistant projection centred on the mean of `lon_lat`, in metres."""

    def __init__(self, lon_lat: Float64Array) -> None:
        # The circular mean keeps a city on the antimeridian contiguous.
        lon = np.degrees(np.angle(np.exp(1j * np.radians(lon_lat[:, 0])).mean()))
        self._projection = pyproj.Proj(
            proj="aeqd", ellps="WGS84", lon_0=round(lon, 3), lat_0=round(lon_lat[:, 1].mean(), 3)
        )

    @classmethod
    def from_geometries(cls, geometries: GeometryArray) -> "LocalProjection":
        return cls(shapely.get_coordinates(shapely.centroid(geometries)))

    def to_metres(self, lon_lat: Float64Array) -> Float64Array:
        """Convert `(n, 2)` degrees to `(n, 2)` metres east and north."""
        return np.column_stack(self._projection(lon_lat[:, 0], lon_lat[:, 1]))

    def to_degrees(self, xy: Float64Array) -> Float64Array:
        return np.column_stack(self._projection(xy[:, 0], xy[:, 1], inverse=True))

    def project_geometries(self, geometries: GeometryArray) -> GeometryArray:
        segmentized = shapely.segmentize(geometries, _MAX_EDGE_DEGREES)
        return np.asarray(shapely.transform(segmentized, self.to_metres))


def to_wkt(geometries: GeometryArray) -> list[str]:
    """Return WKT at full precision, so that a POI on an outline stays on it."""
    return list(shapely.to_wkt(geometries, rounding_precision=-1))


def compute_interior_points(geometries: GeometryArray) -> GeometryArray:
    """Return each geometry's centroid, or an interior point if the centroid is outside it."""
    points = geometries.copy()
    non_point_rows = np.flatnonzero(shapely.get_dimensions(geometries) > 0)
    centroids = shapely.centroid(geometries[non_point_rows])
    outside = ~shapely.intersects(geometries[non_point_rows], centroids)
    centroids[outside] = shapely.point_on_surface(geometries[non_point_rows[outside]])
    points[non_point_rows] = np.where(shapely.is_empty(centroids), None, centroids)
    return points
