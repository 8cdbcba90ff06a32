"""The stage that divides a city into regions and business areas, and locates each POI in them."""

from typing import NamedTuple

import polars as pl
import shapely

from kg_build.build_report import BuildReport
from kg_build.regions import h3_grid
from kg_build.regions.labels import label_outlines
from kg_build.regions.outlines import Outlines
from kg_build.sources.base import Geography, describe_rows
from kg_core.array_types import BoolArray
from kg_core.errors import InputError
from kg_core.spatial.projection import LocalProjection
from kg_core.spatial.spatial_join import build_points

CONTEXT_METRES = 5000

_SIMPLIFY_METRES = 5


class Partition(NamedTuple):
    """`pois` has a `region` and an `area`. Both are null for context POIs, outside all regions."""

    pois: pl.DataFrame
    regions: pl.DataFrame
    areas: pl.DataFrame


def partition_city(
    pois: pl.DataFrame,
    regions: Outlines | None,
    areas: Outlines | None,
    geography: Geography,
    h3_resolution: int | None,
    report: BuildReport,
) -> Partition:
    """Locate the POIs, drop those beyond `CONTEXT_METRES` of the regions, and name the outlines.

    `regions` and `areas` default to H3 cells, the regions at `h3_resolution`.
    """
    if regions is None:
        resolution = h3_resolution or h3_grid.REGION_RESOLUTION
        pois = pois.with_columns(region=h3_grid.locate_cells(pois, resolution))
        cells = h3_grid.find_inhabited_cells(pois["region"], geography.streets, resolution)
        regions = h3_grid.build_cell_outlines(cells)
    else:
        pois = _clip_to_context(pois, regions, report)

    is_inside = pois["region"].is_not_null()
    city_pois = pois.filter(is_inside)
    if areas is None:
        area_ids = h3_grid.locate_cells(city_pois, h3_grid.AREA_RESOLUTION)
        areas = h3_grid.build_cell_outlines(area_ids.unique())
    else:
        area_ids = _locate_pois(city_pois, areas, "business area")
        unlocated = city_pois.filter(area_ids.is_null())
        report.add_issue("unplaced", "POI in no business area", describe_rows(unlocated))
    no_areas = pl.repeat(None, pois.height, dtype=pl.String, eager=True)
    pois = pois.with_columns(area=no_areas.scatter(is_inside.arg_true(), area_ids))

    area_table = label_outlines(areas, geography, city_pois, area_ids, by_street=False)
    districts = areas.locate_points(shapely.point_on_surface(regions.shapes)).replace_strict(
        area_table["id"], area_table["name"], default=None, return_dtype=pl.String
    )
    region_table = label_outlines(regions, geography, city_pois, city_pois["region"])
    return Partition(pois, region_table.with_columns(district=districts), area_table)


def _clip_to_context(pois: pl.DataFrame, regions: Outlines, report: BuildReport) -> pl.DataFrame:
    """Return the POIs in or within `CONTEXT_METRES` of a region, with their `region`."""
    pois = pois.with_columns(region=_locate_pois(pois, regions, "region"))
    is_outside = pois["region"].is_null().to_numpy()
    is_distant = is_outside.copy()
    if is_outside.any():
        is_distant[is_outside] = ~_is_within_context(pois.filter(is_outside), regions)
    for reason, mask in (
        ("POI outside every region, kept as context", is_outside & ~is_distant),
        (f"POI over {CONTEXT_METRES / 1000:g} km from every region, left out", is_distant),
    ):
        report.add_issue("unplaced", reason, describe_rows(pois.filter(mask)))
    return pois.filter(~is_distant)


def _is_within_context(pois: pl.DataFrame, regions: Outlines) -> BoolArray:
    projection = LocalProjection.from_geometries(regions.shapes)
    shapes = shapely.simplify(projection.project_geometries(regions.shapes), _SIMPLIFY_METRES)
    extent = shapely.union_all(shapely.buffer(shapes, CONTEXT_METRES, quad_segs=32))
    shapely.prepare(extent)
    return shapely.intersects_xy(extent, projection.to_metres(pois["lon", "lat"].to_numpy()))


def _locate_pois(pois: pl.DataFrame, outlines: Outlines, outline_kind: str) -> pl.Series:
    points = build_points(pois)
    outline_ids = outlines.locate_points(points)
    if outline_ids.count():
        return outline_ids
    poi_extent, outline_extent = (
        "longitude {0:.3f} to {2:.3f}, latitude {1:.3f} to {3:.3f}".format(
            *shapely.total_bounds(shapes)
        )
        for shapes in (points, outlines.shapes)
    )
    raise InputError(
        f"No shop or other POI falls in any {outline_kind}. The POIs cover {poi_extent}, and the "
        f"boundaries cover {outline_extent}. Check that both are for one city, and that the "
        "boundaries do not have latitude first."
    )
