"""A city's outlines and POIs as geometry, in degrees and in kilometres."""

from functools import cached_property

import numpy as np
import shapely

from kg_core.array_types import FloatArray, GeometryArray
from kg_core.city import City
from kg_core.market import Market
from kg_core.spatial.projection import LocalProjection, compute_interior_points


class CityGeometry:
    """Arrays named `poi_*` have one row for each POI of `market`, in its order."""

    def __init__(self, city: City, market: Market) -> None:
        self.outlines: GeometryArray = shapely.from_wkt(city.regions["outline"].to_numpy())
        self.areas: GeometryArray = shapely.from_wkt(city.areas["outline"].to_numpy())
        self._all_poi_lon_lat = city.pois.select("lon", "lat").to_numpy()
        self.poi_lon_lat: FloatArray = self._all_poi_lon_lat[market.rows]
        self._projection = LocalProjection.from_geometries(self.outlines)

    def to_km(self, lon_lat: FloatArray) -> FloatArray:
        return self._projection.to_metres(lon_lat.astype(np.float64)) / 1000

    @cached_property
    def poi_km(self) -> FloatArray:
        return self.to_km(self.poi_lon_lat)

    @cached_property
    def all_poi_km(self) -> FloatArray:
        """(POIs, 2) with one row for each POI of the city, including those in no region."""
        return self.to_km(self._all_poi_lon_lat)

    @cached_property
    def outlines_km(self) -> GeometryArray:
        return np.asarray(
            shapely.transform(
                self._projection.project_geometries(self.outlines), lambda xy: xy / 1000
            )
        )

    @cached_property
    def centre_lon_lat(self) -> FloatArray:
        """(regions, 2) each centroid, or a point in the region where the centroid is not."""
        return np.asarray(shapely.get_coordinates(compute_interior_points(self.outlines)))

    @cached_property
    def centre_km(self) -> FloatArray:
        return self.to_km(self.centre_lon_lat)
