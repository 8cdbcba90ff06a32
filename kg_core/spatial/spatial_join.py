"""Point-in-polygon joins."""

import numpy as np
import polars as pl
import shapely

from kg_core.array_types import GeometryArray
from kg_core.spatial.projection import WGS84

_MAX_GAP_DEGREES = 0.003


def locate_points(
    points: GeometryArray, outlines: pl.DataFrame, shapes: GeometryArray | None = None
) -> pl.Series:
    """Return, for each point, the id of the outline that covers it, or null.

    Ties go to the smallest area, then the westernmost and southernmost, so the result does not
    depend on row order. `shapes` are the parsed `outlines`, if available.
    """
    if shapes is None:
        shapes = shapely.from_wkt(outlines["outline"].to_numpy())
    outline, point = shapely.STRtree(points).query(shapes, predicate="intersects")
    matched_rows, match_indices = np.unique(outline, return_inverse=True)
    west, south, _, _ = shapely.bounds(shapes[matched_rows]).T
    keys = np.array([south, west, shapely.area(shapes[matched_rows])])
    ascending_priority = np.lexsort(keys[:, match_indices])[::-1]
    matches = pl.DataFrame(
        {"point": point[ascending_priority], "id": outlines["id"][outline[ascending_priority]]}
    )
    matches = matches.unique("point", keep="last")
    return pl.repeat(None, len(points), dtype=pl.String, eager=True).scatter(
        matches["point"], matches["id"]
    )


def locate_points_across_gaps(
    points: GeometryArray, outlines: pl.DataFrame, shapes: GeometryArray
) -> pl.Series:
    """Like `locate_points`, but assign a point enclosed by nearby outlines to the nearest one.

    Regions that are drawn as hulls, like OpenSiteRec's for Tokyo, leave much of their city uncovered.
    """
    outline_ids = locate_points(points, outlines, shapes)
    if not outline_ids.has_nulls():
        return outline_ids
    unmatched_rows = outline_ids.is_null().arg_true().to_numpy()
    point, outline = shapely.STRtree(shapes).query(
        points[unmatched_rows], "dwithin", _MAX_GAP_DEGREES
    )
    if not len(point):
        return outline_ids
    point = unmatched_rows[point]
    endpoints = shapely.get_coordinates(shapely.shortest_line(points[point], shapes[outline]))
    point_lon_lat, outline_lon_lat = endpoints[::2], endpoints[1::2]
    _, group = np.unique(point, return_inverse=True)
    hulls = shapely.convex_hull(shapely.multipoints(outline_lon_lat, indices=group))
    nearest = (
        pl.DataFrame({"point": point, "id": outlines["id"][outline]})
        .with_columns(metres=WGS84.inv(*point_lon_lat.T, *outline_lon_lat.T)[2])
        .filter(shapely.contains(hulls[group], points[point]))
        .sort("metres", "id")
        .unique("point", keep="first")
    )
    return outline_ids.scatter(nearest["point"], nearest["id"])


def build_points(pois: pl.DataFrame) -> GeometryArray:
    return np.asarray(shapely.points(pois.select("lon", "lat").to_numpy()))


def find_districts(regions: pl.DataFrame, areas: pl.DataFrame) -> pl.Series:
    """Return, for each region, the name of the business area that covers its interior point, or null."""
    interior_points = shapely.point_on_surface(shapely.from_wkt(regions["outline"].to_numpy()))
    return locate_points(interior_points, areas).replace_strict(
        areas["id"], areas["name"], default=None, return_dtype=pl.String
    )
