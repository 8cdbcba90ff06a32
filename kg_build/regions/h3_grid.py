"""H3 cells over the inhabited area."""

from collections import Counter
from collections.abc import Iterable

import h3
import numpy as np
import polars as pl
import shapely

from kg_build.regions.outlines import Outlines
from kg_core.errors import InputError
from kg_core.spatial.projection import to_wkt

REGION_RESOLUTION = 9
AREA_RESOLUTION = 7
RESOLUTIONS = range(4, 12)

_RESIDENTIAL_KINDS = ("residential", "living_street")
_MIN_INHABITED_NEIGHBOURS = 4


def check_resolution(resolution: int) -> None:
    if resolution not in RESOLUTIONS:
        raise InputError(
            f"The H3 resolution must be from {RESOLUTIONS[0]} to {RESOLUTIONS[-1]}, got "
            f"{resolution}. Cells are 350 m across at {REGION_RESOLUTION}, and 900 m at "
            f"{REGION_RESOLUTION - 1}."
        )


def locate_cells(points: pl.DataFrame, resolution: int) -> pl.Series:
    """Return the cell that contains each row's `lon` and `lat`."""
    rows = points.select("lat", "lon").iter_rows()
    return pl.Series([h3.latlng_to_cell(*row, resolution) for row in rows], dtype=pl.String)


def find_inhabited_cells(poi_cells: pl.Series, streets: pl.DataFrame, resolution: int) -> set[str]:
    """Return the cells with a POI or a residential street, and the gaps that they nearly enclose."""
    residential_streets = streets.filter(pl.col("kind").is_in(_RESIDENTIAL_KINDS))
    cells = {*poi_cells.unique(), *locate_cells(residential_streets, resolution).unique()}
    counts = Counter(neighbour for cell in cells for neighbour in h3.grid_ring(cell, 1))
    return cells | {cell for cell, count in counts.items() if count >= _MIN_INHABITED_NEIGHBOURS}


def build_cell_outlines(cells: Iterable[str]) -> Outlines:
    """Return the cells' outlines, whose `name` is null."""
    ids = sorted(set(cells))
    boundaries = [h3.cell_to_boundary(cell) for cell in ids]
    ring_indices = np.repeat(np.arange(len(ids)), [len(boundary) for boundary in boundaries])
    lon_lat = np.concatenate(boundaries)[:, ::-1].round(8)
    shapes = np.asarray(shapely.polygons(shapely.linearrings(lon_lat, indices=ring_indices)))
    west, _, east, _ = shapely.bounds(shapes).T
    for row in np.flatnonzero(east - west > 180):
        shapes[row] = _split_at_antimeridian(shapes[row])
    table = pl.DataFrame({"id": ids, "outline": to_wkt(shapes)})
    return Outlines(table.with_columns(name=pl.lit(None, pl.String)), shapes)


def _split_at_antimeridian(cell: shapely.Polygon) -> shapely.Geometry:
    lon, lat = shapely.get_coordinates(cell).T
    sides = [shapely.Polygon(zip(lon % 360 - shift, lat, strict=True)) for shift in (0, 360)]
    return shapely.union_all(shapely.intersection(sides, shapely.box(-180, -90, 180, 90)))
