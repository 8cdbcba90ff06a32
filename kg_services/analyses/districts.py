"""The named districts that orient the reader of a map."""

import polars as pl
import shapely

from kg_core.array_types import GeometryArray
from kg_services.city_context import CityContext

_GAP_DEGREES = 2e-3
"""Regions can be hulls that do not touch. Gaps up to twice this width are closed."""


def compute_district_outlines(context: CityContext) -> tuple[list[str], GeometryArray]:
    """Return the names and outlines of the business areas, or else of the regions' districts."""
    city, geometry = context.city, context.geometry
    if not city.areas.is_empty():
        return city.areas["name"].to_list(), geometry.areas
    groups = (
        city.regions.with_row_index()
        .drop_nulls("district")
        .group_by("district", maintain_order=True)
        .agg(pl.col("index"))
    )
    dilated = shapely.buffer(
        shapely.simplify(geometry.outlines, _GAP_DEGREES / 20), _GAP_DEGREES, quad_segs=2
    )
    unions = [shapely.union_all(dilated[rows]) for rows in groups["index"].to_list()]
    return groups["district"].to_list(), shapely.buffer(unions, -_GAP_DEGREES, quad_segs=2)
