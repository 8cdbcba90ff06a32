"""Where a city's demand is: a measure in its regions, or its commercial POIs."""

from typing import NamedTuple

import numpy as np
import shapely

from kg_core.array_types import FloatArray, GeometryArray
from kg_core.errors import InputError
from kg_core.spatial.planar_projection import PlanarProjection
from kg_services.city_context import CityContext
from kg_services.demand.settings import list_commercial_categories
from kg_store.snapshot import Snapshot

POI_DEMAND = "pois"

# Population is the default demand only if the regions that have it hold this share of the POIs.
_MIN_POPULATION_COVERAGE = 0.9
_MAX_GRID_POINTS = 250_000


class DemandPoints(NamedTuple):
    """`unit` is what `amounts` count, and `description` is a sentence for a list of assumptions."""

    lon_lat: FloatArray
    amounts: FloatArray
    unit: str
    description: str


def build_demand_points(
    context: CityContext, snapshot: Snapshot | None, measure: str | None, cell_metres: float
) -> DemandPoints:
    """Return about one point per grid cell. `measure` defaults to population, or else to POIs.

    `snapshot` supplies the source geometry of a count.
    """
    remark = ""
    if not measure and (population := _find_population(context)):
        coverage = np.isfinite(context.measures[population])[context.market.region].mean()
        if coverage >= _MIN_POPULATION_COVERAGE:
            measure = population
        else:
            remark = f" {population} is not used, since it covers only {coverage:.0%} of the POIs."
    if not measure or (measure.casefold() == POI_DEMAND and measure not in context.measures):
        is_commercial = context.city.pois["category"].is_in(list_commercial_categories())
        pois = context.city.pois.filter(is_commercial) if is_commercial.any() else context.city.pois
        lon_lat = pois.select("lon", "lat").to_numpy()
        return DemandPoints(
            *_merge_points(lon_lat, np.ones(len(lon_lat)), cell_metres),
            "commercial POIs",
            "Demand is the number of shops, restaurants and other commercial POIs, which stands in "
            f"for footfall. It misses residents where there are no shops.{remark}",
        )
    measure = context.find_measure_name(measure)
    values = np.nan_to_num(context.measures[measure]).clip(0)
    if not values.any():
        raise InputError(f"`demand` {measure!r} is not above 0 in any region.")
    geometry, source = context.geometry, None
    if snapshot:
        from kg_services.demographics import get_demographics

        source = get_demographics(snapshot, context.city.id).get_count_features(measure)
    if source:
        lon_lat, amounts = _distribute_by_source(context, values, *source, cell_metres)
    else:
        lon_lat, amounts = _distribute_evenly(
            geometry.outlines, geometry.centre_lon_lat, values, cell_metres
        )
    placement = (
        "located as in its source file"
        if source
        else "read as a total for each region and spread evenly in it"
    )
    return DemandPoints(
        *_merge_points(lon_lat, amounts, cell_metres),
        measure,
        f"Demand is {measure}, {placement}. There is none outside the regions.",
    )


def _find_population(context: CityContext) -> str | None:
    if not context.measures:
        return None
    from kg_build.user_data.measure_kinds import is_population_name

    names = filter(is_population_name, context.measures)
    return max(names, key=lambda name: float(np.nansum(context.measures[name])), default=None)


def _distribute_by_source(
    context: CityContext,
    region_values: FloatArray,
    source_shapes: GeometryArray,
    source_values: FloatArray,
    cell_metres: float,
) -> tuple[FloatArray, FloatArray]:
    """Divide each region's value in proportion to the source's counts at sample points in it.

    A region that contains no sample point has its value spread evenly.
    """
    geometry, totals = context.geometry, np.zeros(len(region_values))
    parts = []
    source_rows = np.unique(context.region_tree.query(source_shapes)[0])
    if len(shapes := source_shapes[source_rows]):
        centres = shapely.get_coordinates(shapely.point_on_surface(shapes))
        lon_lat, weights = _distribute_evenly(
            shapes, centres, source_values[source_rows], cell_metres
        )
        point_tree = shapely.STRtree(shapely.points(lon_lat))
        region_rows, point_rows = point_tree.query(geometry.outlines, "intersects")
        totals += np.bincount(region_rows, weights[point_rows], len(totals))
        shares = weights[point_rows] / totals[region_rows]
        parts.append((lon_lat[point_rows], shares * region_values[region_rows]))
    if len(rows := np.flatnonzero((totals == 0) & (region_values > 0))):
        outlines, centres = geometry.outlines[rows], geometry.centre_lon_lat[rows]
        parts.append(_distribute_evenly(outlines, centres, region_values[rows], cell_metres))
    lon_lat, amounts = map(np.concatenate, zip(*parts, strict=True))
    return lon_lat, amounts


def _distribute_evenly(
    shapes: GeometryArray, centre_lon_lat: FloatArray, values: FloatArray, cell_metres: float
) -> tuple[FloatArray, FloatArray]:
    """Divide each shape's value equally among its centre and the grid points in it."""
    projection = PlanarProjection(centre_lon_lat)
    lower, upper = (
        projection.to_metres(corners) for corners in np.hsplit(shapely.bounds(shapes), 2)
    )
    # Shapes across the antimeridian have no usable bounds, and keep only their centre.
    extents = (upper - lower).clip(0)
    step = max(cell_metres / 2, np.sqrt(extents.prod(axis=1).sum() / _MAX_GRID_POINTS))
    column_counts, row_counts = np.ceil(extents / step).astype(np.int64).T
    counts = column_counts * row_counts
    rows = np.repeat(np.arange(len(counts)), counts)
    indices = np.arange(counts.sum()) - (counts.cumsum() - counts)[rows]
    offsets = np.column_stack(np.divmod(indices, row_counts[rows])) + 0.5
    grid_shapes = np.column_stack([column_counts, row_counts])[rows]
    lon_lat = projection.to_degrees(lower[rows] + offsets / grid_shapes * extents[rows])
    is_inside = shapely.intersects_xy(shapes[rows], lon_lat)
    rows = np.concatenate([rows[is_inside], np.arange(len(counts))])
    lon_lat = np.concatenate([lon_lat[is_inside], centre_lon_lat])
    return lon_lat, (values / np.bincount(rows))[rows]


def _merge_points(
    lon_lat: FloatArray, amounts: FloatArray, cell_metres: float
) -> tuple[FloatArray, FloatArray]:
    """Move each cell's amounts to its point nearest their centroid, which may lie in a river."""
    lon_lat, amounts = lon_lat[amounts > 0], amounts[amounts > 0]
    xy = PlanarProjection(lon_lat).to_metres(lon_lat)
    _, cells = np.unique((xy // cell_metres) @ [1, 1j], return_inverse=True)
    totals = np.bincount(cells, amounts).astype(float)
    centroids = np.column_stack([np.bincount(cells, amounts * axis) / totals for axis in xy.T])
    order = np.lexsort((np.hypot(*(xy - centroids[cells]).T), cells))
    return lon_lat[order[np.searchsorted(cells[order], np.arange(len(totals)))]], totals
