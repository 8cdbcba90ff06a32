"""The regions that satisfy a request's constraints, on the current graph."""

import operator
from typing import TYPE_CHECKING

import numpy as np

from kg_core.array_types import BoolArray
from kg_core.names import NameIndex
from kg_services.city_context import CityContext
from kg_services.ranking.request import RankingRequest
from kg_services.ranking.scoring_context import ScoringContext

if TYPE_CHECKING:
    from shapely import Geometry

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "==": operator.eq,
}


def compute_allowed_mask(scoring: ScoringContext, request: RankingRequest) -> BoolArray:
    """Return a `(region_count,)` mask of the regions that may be ranked."""
    context, limits = scoring.context, request.limits
    is_allowed = (scoring.own_site_counts == 0) | request.include_existing
    if limits.area:
        is_allowed &= _compute_area_mask(context, limits.area)
    if request.polygon is not None:
        is_allowed &= _compute_polygon_mask(context, request.polygon)
    if limits.min_distance:
        is_allowed &= _compute_distance_mask(scoring, limits.min_distance)
    for condition in request.conditions:
        values = context.find_measure(condition.measure)
        is_allowed &= _COMPARISONS[condition.operator](values, condition.threshold)
    return is_allowed


def _compute_area_mask(context: CityContext, name: str) -> BoolArray:
    """Test the same point of each region that its `district` label comes from."""
    import shapely

    name = context.area_names[NameIndex("business area", context.area_names).find_index(name)]
    is_inside = (context.city.regions["district"] == name).fill_null(False).to_numpy().copy()
    label_points = shapely.point_on_surface(context.geometry.outlines)
    for outline in context.geometry.areas[(context.city.areas["name"] == name).to_numpy()]:
        is_inside |= shapely.intersects(outline, label_points)
    return is_inside


def _compute_polygon_mask(context: CityContext, polygon: "Geometry") -> BoolArray:
    import shapely

    return np.asarray(shapely.intersects_xy(polygon, context.geometry.centre_lon_lat))


def _compute_distance_mask(scoring: ScoringContext, min_metres: float) -> BoolArray:
    import shapely

    geometry = scoring.context.geometry
    store_tree = shapely.STRtree(shapely.points(scoring.context.poi_km[scoring.is_own]))
    is_distant = np.ones(len(geometry.outlines), bool)
    is_distant[store_tree.query_nearest(geometry.outlines_km, min_metres / 1000)[0]] = False
    return is_distant
