"""An equirectangular projection, for many points over short distances.

It is linear, and so many times faster than `LocalProjection`. Its east-west scale error is about
0.5% at 30 km north or south of the centre, in the middle latitudes.
"""

import numpy as np

from kg_core.array_types import FloatArray

_EQUATORIAL_RADIUS_METRES = 6_378_137
_ECCENTRICITY_SQUARED = 0.00669437999014


class PlanarProjection:
    """Metres east and north of the mean of the `(n, 2)` degrees `lon_lat`."""

    def __init__(self, lon_lat: FloatArray) -> None:
        self._centre = lon_lat[0] + _subtract_degrees(lon_lat, lon_lat[0]).mean(axis=0)
        self._scale = _compute_metres_per_degree(self._centre[1:])[0]

    def to_metres(self, lon_lat: FloatArray) -> FloatArray:
        return _subtract_degrees(lon_lat, self._centre) * self._scale

    def to_degrees(self, xy: FloatArray) -> FloatArray:
        """Longitudes are continuous, so they pass 180 in a city on the antimeridian."""
        return xy / self._scale + self._centre


def compute_step_metres(lon_lat: FloatArray) -> FloatArray:
    """Return the `(n - 1,)` distances between consecutive, nearby points."""
    steps = _subtract_degrees(lon_lat[1:], lon_lat[:-1])
    return np.hypot(*(steps * _compute_metres_per_degree(lon_lat[1:, 1] - steps[:, 1] / 2)).T)


def _subtract_degrees(lon_lat: FloatArray, origin: FloatArray) -> FloatArray:
    difference = lon_lat - origin
    difference[:, 0] -= 360 * np.round(difference[:, 0] / 360)
    return difference


def _compute_metres_per_degree(lat: FloatArray) -> FloatArray:
    """Return the `(n, 2)` lengths of a degree of longitude and of latitude on WGS 84."""
    cosine = np.cos(np.radians(lat))
    factor = 1 - _ECCENTRICITY_SQUARED * (1 - cosine**2)
    normal = np.radians(_EQUATORIAL_RADIUS_METRES) / np.sqrt(factor)
    return np.column_stack([normal * cosine, normal * (1 - _ECCENTRICITY_SQUARED) / factor])
