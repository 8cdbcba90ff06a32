"""A build's basemap and streets as geometries, with a spatial index."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
import shapely

from kg_core.array_types import FloatArray, GeometryArray
from kg_core.city import City
from kg_core.spatial.basemap_schema import BASEMAP, build_kind_expression
from kg_core.spatial.street_schema import UNITS_PER_DEGREE

_Features = tuple[pl.DataFrame, GeometryArray]


class MapFeatures:
    """`table` has the `kind` and `name` of each of `geometries`. Both are empty without a basemap.

    Tunnels and unnamed paths are left out, and a bridge appears again with the kind `bridge`.
    `project` converts `(n, 2)` degrees to the coordinates of `geometries`.
    """

    def __init__(self, city: City, project: Callable[[FloatArray], FloatArray]) -> None:
        basemap, streets = city.read_side_table("basemap"), city.read_side_table("streets")
        basemap = pl.DataFrame(schema=BASEMAP) if basemap is None else basemap
        shapes = shapely.from_wkb(basemap["geometry"].to_numpy())
        layers = [(basemap["kind", "name"], shapely.transform(shapes, project))]
        if streets is not None:
            streets = streets.with_columns(kind=build_kind_expression("highway", "streets")).filter(
                ~pl.col("is_tunnel"),
                pl.col("kind").is_not_null(),
                (pl.col("kind") != "path") | pl.col("name").is_not_null(),
            )
            bridges = streets.filter("is_bridge").with_columns(kind=pl.lit("bridge"))
            layers += [
                _build_street_lines(rows, project) for rows in (streets, bridges) if rows.height
            ]
        self.table = pl.concat(table for table, _ in layers)
        self.geometries: GeometryArray = np.concatenate([shapes for _, shapes in layers])
        self._tree = shapely.STRtree(self.geometries)

    def select_rows(self, bounds: Sequence[float] | FloatArray) -> pl.DataFrame:
        """Return the `row`, `kind` and `name` of the features whose bounding boxes touch `bounds`."""
        rows = np.sort(self._tree.query(shapely.box(*bounds)))
        return self.table[rows].with_columns(row=rows)


def _build_street_lines(
    streets: pl.DataFrame, project: Callable[[FloatArray], FloatArray]
) -> _Features:
    """Return one line per unbroken run of a way."""
    is_new_line = (pl.col("way") != pl.col("way").shift()) | (
        pl.col("source") != pl.col("target").shift()
    )
    segments = streets.with_columns(is_first=is_new_line.fill_null(True))
    table = segments.select("kind", "name").filter(segments["is_first"])
    vertices = segments.select("lon", "lat", line=pl.col("is_first").cum_sum() - 1).explode(
        "lon", "lat"
    )
    xy = project(vertices["lon", "lat"].to_numpy() / UNITS_PER_DEGREE)
    return table, np.asarray(shapely.linestrings(xy, indices=vertices["line"].to_numpy()))
