"""A city's basemap in kilometres, for the report's maps and street names."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import shapely

from kg_core.array_types import FloatArray, GeometryArray
from kg_core.spatial.basemap_schema import load_basemap_rules
from kg_services.basemap.features import MapFeatures
from kg_services.city_context import CityContext

_MAX_STREET_KM = 0.15


class ReportBasemap:
    """Holds no feature if the city was not built from OpenStreetMap."""

    def __init__(self, context: CityContext) -> None:
        self._features = MapFeatures(context.city, context.geometry.to_km)

    def select_features(
        self, kinds: Sequence[str], bounds_km: FloatArray
    ) -> tuple[list[str], GeometryArray]:
        """Return the names and geometries of the features near `bounds_km`, in the order of `kinds`."""
        rows = self._features.select_rows(bounds_km).filter(pl.col("kind").is_in(kinds))
        rows = rows.sort(pl.col("kind").cast(pl.Enum(kinds)), maintain_order=True)
        return rows["name"].to_list(), self._features.geometries[rows["row"].to_numpy()]

    def find_street_name(self, km: FloatArray) -> str | None:
        """Return the name of the nearest named street within 150 m."""
        bounds_km = np.concatenate([km - _MAX_STREET_KM, km + _MAX_STREET_KM])
        names, lines = self.select_features(list(load_basemap_rules()["streets"]), bounds_km)
        distances = shapely.distance(shapely.Point(km), lines)
        nearest = (names[row] for row in np.argsort(distances) if distances[row] <= _MAX_STREET_KM)
        return next(filter(None, nearest), None)
