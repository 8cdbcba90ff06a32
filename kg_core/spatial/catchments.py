"""The area within a travel cost of a point, as a polygon.

Along streets, each cell of a grid belongs to its nearest street, and is in the area if the trip to
it by that street is within the limit. So the far bank of a river is in it only by way of a bridge.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import numpy as np
import shapely
from scipy import ndimage

from kg_core.array_types import BoolArray, FloatArray
from kg_core.spatial.projection import WGS84
from kg_core.spatial.street_network import StreetNetwork, StreetPositions
from kg_core.spatial.travel_cost import TravelCost

FRONTAGE_METRES = {"walk": 75, "drive": 150}
"""How far from a street the area extends."""

_CIRCLE_VERTEX_COUNT = 256
_MIN_CELL_METRES = 5
_MAX_CELLS_PER_SIDE = {"walk": 128, "drive": 256}
_CELLS_PER_TILE_SIDE = 32
_MAX_CACHED_TILES = 1024
# Smaller holes are the interiors of blocks.
_MAX_FILLED_HOLE_SQUARE_METRES = 50_000

_TileReader = Callable[[int, int, int], StreetPositions]


def compute_catchments(
    travel_cost: TravelCost, lon_lat: FloatArray, limit: float, is_inbound: bool = False
) -> Iterator[shapely.Geometry]:
    """Yield the area within `limit` of each of the `(n, 2)` points, in degrees.

    Trips start at the point, or end there if `is_inbound`. An area is empty if the point cannot
    reach a street within `limit`.
    """
    if not (network := travel_cost.network) or not len(lon_lat):
        yield from (
            _build_circle(lon, lat, limit * travel_cost.metres_per_unit) for lon, lat in lon_lat
        )
        return
    graph, origins = (
        network.get_graph(travel_cost.unit, is_inbound),
        network.snap_trip_ends(lon_lat),
    )
    origin_xy = network.projection.to_metres(lon_lat)
    read_tile = lru_cache(_MAX_CACHED_TILES)(partial(_snap_tile, network))
    for rows, batch_costs in graph.search_nodes(origins, limit):
        for row, node_costs in enumerate(batch_costs, rows.start):
            origin = origins.select_rows(slice(row, row + 1))
            if np.isinf(origin.offset_metres[0]):
                yield shapely.Polygon()
                continue
            bounds = network.compute_reached_bounds(origin.segment[0], node_costs)
            cell_metres, corner, shape, cells = _snap_grid(network, bounds, read_tile)
            costs = graph.compute_position_costs(origin, node_costs[None], cells)
            is_reached = (costs <= limit).reshape(shape)
            area = _trace_cells(is_reached, cell_metres, (origin_xy[row] - corner) / cell_metres)
            yield shapely.transform(
                area, partial(_convert_cells_to_degrees, network, corner, cell_metres)
            )


def _build_circle(lon: float, lat: float, metres: float) -> shapely.Polygon:
    azimuths = np.linspace(360, 0, _CIRCLE_VERTEX_COUNT, endpoint=False)
    ones = np.ones(_CIRCLE_VERTEX_COUNT)
    lons, lats, _ = WGS84.fwd(lon * ones, lat * ones, azimuths, metres * ones)
    return shapely.Polygon(np.column_stack([lon + (lons - lon + 180) % 360 - 180, lats]))


def _convert_cells_to_degrees(
    network: StreetNetwork, corner: FloatArray, cell_metres: int, cell_xy: FloatArray
) -> FloatArray:
    return network.projection.to_degrees(corner + cell_xy * cell_metres).round(7)


def _snap_tile(network: StreetNetwork, cell_metres: int, column: int, row: int) -> StreetPositions:
    """Return the street position of each cell centre of a tile, in arrays indexed `[y, x]`."""
    steps = np.arange(_CELLS_PER_TILE_SIDE) + 0.5
    x, y = np.meshgrid(*(index * _CELLS_PER_TILE_SIDE + steps for index in (column, row)))
    xy = np.column_stack([x.ravel(), y.ravel()]) * cell_metres
    positions = network.snap_points(xy, max(FRONTAGE_METRES[network.mode], cell_metres))
    return StreetPositions._make(values.reshape(x.shape) for values in positions)


def _snap_grid(
    network: StreetNetwork, bounds: FloatArray, read_tile: _TileReader
) -> tuple[int, FloatArray, tuple[int, int], StreetPositions]:
    """Return the cell size, south-west corner, shape and cells of a grid around `(2, 2)` bounds."""
    bounds = bounds + np.array([[-1], [1]]) * FRONTAGE_METRES[network.mode]
    min_cell_metres = np.ptp(bounds, axis=0).max() / _MAX_CELLS_PER_SIDE[network.mode]
    # Few distinct sizes, so that nearby catchments share tiles.
    cell_metres = _MIN_CELL_METRES << max(
        0, int(np.ceil(np.log2(min_cell_metres / _MIN_CELL_METRES)))
    )
    tile_metres = cell_metres * _CELLS_PER_TILE_SIDE
    (west, south), (east, north) = (bounds // tile_metres).astype(int).tolist()
    tiles = [
        [read_tile(cell_metres, column, row) for column in range(west, east + 1)]
        for row in range(south, north + 1)
    ]
    segment, fraction, offsets = (
        np.vstack([np.hstack([tile[field] for tile in row]) for row in tiles]) for field in range(3)
    )
    cells = StreetPositions(segment.ravel(), fraction.ravel(), offsets.ravel())
    return cell_metres, np.array([west, south], float) * tile_metres, segment.shape, cells


def _trace_cells(is_reached: BoolArray, cell_metres: int, origin: FloatArray) -> shapely.Geometry:
    """Return the outline of the reached cells and of the cells around `origin`, in cell units."""
    if not is_reached.any():
        return shapely.Polygon()
    x, y = np.floor(origin).astype(int)
    is_reached[max(y - 1, 0) : max(y + 2, 0), max(x - 1, 0) : max(x + 2, 0)] = True
    labels, _ = ndimage.label(~np.pad(is_reached, 1))
    is_filled = np.bincount(labels.ravel()) * cell_metres**2 <= _MAX_FILLED_HOLE_SQUARE_METRES
    is_filled[[0, labels[0, 0]]] = True, False
    # One rectangle per horizontal run of cells.
    rows, columns = np.nonzero(np.diff(is_filled[labels]))
    runs = shapely.box(columns[::2], rows[::2] - 1, columns[1::2], rows[::2])
    return shapely.simplify(shapely.union_all(runs), 0.75)
