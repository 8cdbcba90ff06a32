"""Which regions lie mostly outside their city, whose extent is the union of its business areas."""

import numpy as np
import shapely

from kg_core.array_types import BoolArray
from kg_core.city import City

MAX_OUTSIDE_SHARE = 0.05
"""If more regions than this lie outside the business areas, those do not delimit the city."""

_AREA_CELL_PATTERN = "^87[0-9a-f]{7}f{6}$"  # An H3 index of resolution 7.


def has_grid_areas(city: City) -> bool:
    """Whether the business areas are the default H3 cells, which say nothing of the city's edge."""
    return bool(city.areas["id"].str.contains(_AREA_CELL_PATTERN).all())


def find_mostly_outside_regions(city: City) -> BoolArray:
    """Return a `(region_count,)` mask of the regions that lie mostly outside the city.

    Business areas often end at the shore, so a region also needs most of its POIs outside them.
    """
    if has_grid_areas(city):
        return np.zeros(city.regions.height, bool)
    regions, areas = city.geometry.outlines, shapely.make_valid(city.geometry.areas)
    inside_shares = np.zeros(len(regions))
    tree = shapely.STRtree(regions)
    inside_shares[tree.query(areas, "contains")[1]] = 1
    area_rows, region_rows = tree.query(areas, "intersects")
    is_partial = inside_shares[region_rows] == 0
    area_rows, region_rows = area_rows[is_partial], region_rows[is_partial]
    partial_regions = shapely.make_valid(regions[region_rows])
    overlaps = shapely.area(shapely.intersection(partial_regions, areas[area_rows]))
    np.add.at(inside_shares, region_rows, overlaps / shapely.area(partial_regions).clip(1e-18))
    market = city.market
    is_poi_inside = city.pois["area"].is_not_null().to_numpy()[market.rows]
    poi_balance = np.bincount(market.region, np.where(is_poi_inside, 1, -1), len(regions))
    is_outside = (inside_shares < 0.5) & (poi_balance <= 0)
    return is_outside & (is_outside.mean() <= MAX_OUTSIDE_SHARE)
