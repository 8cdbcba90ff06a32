"""A request's limits, applied to points instead of regions."""

from dataclasses import replace

import numpy as np
import shapely

from kg_core.array_types import BoolArray, FloatArray, IntArray
from kg_core.names import NameIndex
from kg_services.ranking.constraints import compute_allowed_mask
from kg_services.ranking.request import Limits, RankingRequest
from kg_services.ranking.scoring_context import ScoringContext


def check_point_limits(
    scoring: ScoringContext,
    request: RankingRequest,
    lon_lat: FloatArray,
    region_rows: IntArray,
    own_metres: FloatArray,
) -> dict[str, BoolArray]:
    """Map the description of each limit's violation to the mask of the points that satisfy it.

    `area`, `polygon` and `min_distance` test the point itself, and `where` its region's data.
    """
    context, limits, checks = scoring.context, request.limits, {}
    if limits.area:
        names = context.area_names
        name = names[NameIndex("business area", names).find_index(limits.area)]
        outlines = context.geometry.areas[(context.city.areas["name"] == name).to_numpy()]
        is_district = (context.city.regions["district"] == name).fill_null(False).to_numpy()
        checks[f"outside {name}"] = (
            shapely.intersects_xy(outlines[:, None], *lon_lat.T).any(axis=0)
            if len(outlines)
            else is_district[region_rows]
        )
    if request.polygon is not None:
        checks["outside the polygon"] = shapely.intersects_xy(request.polygon, *lon_lat.T)
    if limits.min_distance:
        description = f"under {limits.min_distance:,.10g} m from an own store"
        checks[description] = own_metres >= limits.min_distance
    for condition in request.conditions:
        values = context.find_measure(condition.measure)[region_rows]
        single = replace(request, limits=Limits(where=[condition.text]), include_existing=True)
        is_satisfied = compute_allowed_mask(scoring, single)[region_rows]
        checks[f"fails {condition.text.strip()}"] = is_satisfied | np.isnan(values)
        checks[f"no data for {condition.measure.strip()}"] = ~np.isnan(values)
    return checks
