"""The routing graph of one travel mode, and the snapping of points to it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from kg_core.array_types import BoolArray, FloatArray, IntArray
from kg_core.cancellation import raise_if_cancelled
from kg_core.spatial.planar_projection import PlanarProjection
from kg_core.spatial.street_schema import BARRIER_BITS, UNITS_PER_DEGREE

StreetMode = Literal["walk", "drive"]
CostUnit = Literal["minutes", "metres"]

MAX_SNAP_METRES = 500
"""A point that is further than this from every street is unreachable."""

# The speed between a point and its street.
_OFF_STREET_KMH = {"walk": 4.8, "drive": 15.0}
_MAX_PIECE_METRES = 25
# A component is a mapping fragment if it is shorter than both of these.
_MIN_COMPONENT_METRES = 1500
_MIN_COMPONENT_SHARE = 0.1
# How much further a trip's end is moved to avoid a one-way street with no route back.
_MAX_CORE_DETOUR_METRES = 150
# A point this near a junction can use it against the direction of a one-way street.
_CORNER_METRES = 15
_MAX_COSTS_PER_BATCH = 2_000_000
_NO_FRONTAGE_CLASSES = ["motorway", "motorway_link"]


class StreetPositions(NamedTuple):
    """Points on segments. `fraction` is 0 at the source, and `offset_metres` is inf if unsnapped."""

    segment: IntArray
    fraction: FloatArray
    offset_metres: FloatArray

    def select_rows(self, rows: IntArray | BoolArray | slice) -> "StreetPositions":
        return StreetPositions(self.segment[rows], self.fraction[rows], self.offset_metres[rows])


class _Pieces(NamedTuple):
    """Short straight parts of segments: the midpoint, and half of the extent, of each."""

    segment: IntArray
    xy: FloatArray
    half_xy: FloatArray
    fraction: FloatArray
    half_fraction: FloatArray


class StreetNetwork:
    """The segments that are open to `mode`. Coordinates named `xy` are metres in `projection`."""

    def __init__(self, streets: pl.DataFrame, mode: StreetMode) -> None:
        """`streets` has the schema `STREETS`, and at least one row that is open to `mode`."""
        self.mode = mode
        self._metres = streets["metres"].to_numpy().astype(float).clip(1e-3)
        self._speeds_kmh = streets.select(_get_speed_columns(mode)).to_numpy().astype(float).T
        self._ends = _assign_node_indices(streets, mode)
        self._graphs: dict[tuple[CostUnit, bool], RoutingGraph] = {}

        vertices = streets.select("lon", "lat").explode("lon", "lat").to_numpy() / UNITS_PER_DEGREE
        self.projection = PlanarProjection(vertices)
        xy = self.projection.to_metres(vertices)
        vertex_counts = streets["lon"].list.len().to_numpy().astype(np.int64)
        first_vertices = vertex_counts.cumsum() - vertex_counts
        self._segment_bounds = np.stack(
            [function.reduceat(xy, first_vertices) for function in (np.minimum, np.maximum)]
        )

        # A trip cannot start or end on a bridge, in a tunnel or on a motorway.
        has_frontage = streets.select(
            ~(
                pl.col("is_bridge")
                | pl.col("is_tunnel")
                | pl.col("highway").is_in(_NO_FRONTAGE_CLASSES)
            )
        ).to_series()
        is_connected = self._find_connected_segments("weak")
        is_snappable = has_frontage.to_numpy() & is_connected
        self._is_snappable = is_snappable if is_snappable.any() else is_connected
        self._pieces = _split_segments(xy, vertex_counts, self._is_snappable)
        self._piece_tree = _build_tree(self._pieces.xy)

    @classmethod
    def from_streets(cls, streets: pl.DataFrame, mode: StreetMode) -> "StreetNetwork | None":
        """Return None if no street is open to `mode`."""
        is_open = pl.max_horizontal(_get_speed_columns(mode)) > 0
        streets = streets.filter(is_open)
        return cls(streets, mode) if (streets["metres"] > 0).any() else None

    def get_graph(self, unit: CostUnit, is_inbound: bool = False) -> "RoutingGraph":
        """Return the graph for trips from its origins, or with `is_inbound` to them."""
        key = unit, is_inbound and self.mode == "drive"
        if key not in self._graphs:
            with np.errstate(divide="ignore"):
                minutes = self._metres * 0.06 / self._speeds_kmh
            costs = (
                minutes if unit == "minutes" else np.where(minutes < np.inf, self._metres, np.inf)
            )
            offset_cost = 0.06 / _OFF_STREET_KMH[self.mode] if unit == "minutes" else 1.0
            self._graphs[key] = RoutingGraph(
                self._ends, costs[::-1] if key[1] else costs, self._metres, offset_cost
            )
        return self._graphs[key]

    def snap_points(self, xy: FloatArray, max_metres: float) -> StreetPositions:
        """Return the nearest position on a street, for each point within `max_metres` of one."""
        return self._snap_to_pieces(xy, max_metres, self._pieces, self._piece_tree)

    def snap_trip_ends(self, lon_lat: FloatArray) -> StreetPositions:
        """Like `snap_points`, but prefer a street that can be both entered and left."""
        xy = self.projection.to_metres(lon_lat)
        nearest = self.snap_points(xy, MAX_SNAP_METRES)
        if self.mode == "walk" or self._core is None:
            return nearest
        core = self._snap_to_pieces(xy, MAX_SNAP_METRES, *self._core)
        is_close = core.offset_metres <= nearest.offset_metres + _MAX_CORE_DETOUR_METRES
        return StreetPositions(
            *(np.where(is_close, *pair) for pair in zip(core, nearest, strict=True))
        )

    def compute_reached_bounds(self, origin_segment: int, node_costs: FloatArray) -> FloatArray:
        """Return the `(2, 2)` corners of the segments that one origin's search has entered."""
        is_reached = node_costs < np.inf
        is_entered = (is_reached[self._ends[0]] | is_reached[self._ends[1]]) & self._is_snappable
        is_entered[origin_segment] = True
        lower, upper = self._segment_bounds[:, np.flatnonzero(is_entered)]
        return np.array([lower.min(axis=0), upper.max(axis=0)])

    @cached_property
    def _core(self) -> tuple[_Pieces, KDTree] | None:
        is_core = self._find_connected_segments("strong")[self._pieces.segment]
        pieces = _Pieces._make(column[is_core] for column in self._pieces)
        return (pieces, _build_tree(pieces.xy)) if is_core.any() else None

    def _find_connected_segments(self, connection: Literal["weak", "strong"]) -> BoolArray:
        _, labels = connected_components(self.get_graph("minutes").matrix, connection=connection)
        source, target = labels[self._ends]
        lengths = np.bincount(source, self._metres * (source == target))
        min_length = min(_MIN_COMPONENT_METRES, _MIN_COMPONENT_SHARE * lengths.max())
        return (source == target) & (lengths[source] >= min_length)

    @staticmethod
    def _snap_to_pieces(
        xy: FloatArray, max_metres: float, pieces: _Pieces, tree: KDTree
    ) -> StreetPositions:
        distances, rows = tree.query(xy, distance_upper_bound=max_metres + _MAX_PIECE_METRES)
        rows[np.isinf(distances)] = 0
        relative_xy, half_xy = xy - pieces.xy[rows], pieces.half_xy[rows]
        along = ((relative_xy * half_xy).sum(axis=1) / (half_xy**2).sum(axis=1)).clip(-1, 1)
        offsets = np.hypot(*(relative_xy - along[:, None] * half_xy).T)
        fractions = (pieces.fraction[rows] + along * pieces.half_fraction[rows]).clip(0, 1)
        offsets[np.isinf(distances) | (offsets > max_metres)] = np.inf
        return StreetPositions(pieces.segment[rows], fractions, offsets)


class RoutingGraph:
    """Shortest paths between positions on segments.

    `ends` and `costs` have shape `(2, segment_count)`: each segment's source and target node, and
    its cost forward and backward, which is inf where it is closed. `offset_cost` is per metre.
    """

    def __init__(
        self, ends: IntArray, costs: FloatArray, metres: FloatArray, offset_cost: float
    ) -> None:
        self._ends, self._costs, self._metres, self._offset_cost = ends, costs, metres, offset_cost
        node_count = int(ends.max()) + 1
        is_open = np.isfinite(costs)
        tails, heads = ends[is_open], ends[::-1][is_open]
        # SciPy would add up the costs of parallel segments, so only the cheapest is kept.
        keys = tails * node_count + heads
        order = np.argsort(keys)
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        self.matrix = sparse.csr_array(
            (
                np.minimum.reduceat(costs[is_open][order], firsts),
                (tails[order[firsts]].astype(np.int32), heads[order[firsts]].astype(np.int32)),
            ),
            shape=(node_count, node_count),
        )

    def search_nodes(
        self, origins: StreetPositions, limit: float
    ) -> Iterator[tuple[slice, FloatArray]]:
        """Yield batches: rows of `origins`, and their costs to each node, inf beyond `limit`."""
        matrix, origin_count = self.matrix, len(origins.segment)
        node_count = matrix.shape[0]
        # Each origin is an extra node, with an edge to each end of its segment.
        costs = self._compute_part_costs(origins.segment, 1 - origins.fraction)
        costs += origins.offset_metres * self._offset_cost
        heads = self._ends[::-1, origins.segment]
        starts = matrix.nnz + 2 * np.arange(1, origin_count + 1)
        extended = sparse.csr_array(
            (
                np.concatenate([matrix.data, costs.T.ravel()]),
                np.concatenate([matrix.indices, heads.T.ravel()], dtype=np.int32),
                np.concatenate([matrix.indptr, starts], dtype=np.int32),
            ),
            shape=(node_count + origin_count,) * 2,
        )
        batch_size = max(1, _MAX_COSTS_PER_BATCH // extended.shape[0])
        for start in range(0, origin_count, batch_size):
            raise_if_cancelled()
            rows = slice(start, min(start + batch_size, origin_count))
            indices = node_count + np.arange(rows.start, rows.stop)
            yield rows, dijkstra(extended, indices=indices, limit=limit)[:, :node_count]

    def compute_position_costs(
        self, origins: StreetPositions, node_costs: FloatArray, destinations: StreetPositions
    ) -> FloatArray:
        """Return `(origin_count, destination_count)` costs, from one batch of `search_nodes`."""
        source, target = self._ends[:, destinations.segment]
        from_source, from_target = self._compute_part_costs(
            destinations.segment, destinations.fraction
        )
        costs = np.minimum(node_costs[:, source] + from_source, node_costs[:, target] + from_target)
        rows, columns = np.nonzero(origins.segment[:, None] == destinations.segment)
        shares = destinations.fraction[columns] - origins.fraction[rows]
        segment_costs = self._costs[(shares < 0).astype(int), origins.segment[rows]]
        direct = np.abs(shares) * np.where(shares == 0, 0, segment_costs)
        direct += origins.offset_metres[rows] * self._offset_cost
        costs[rows, columns] = np.minimum(costs[rows, columns], direct)
        return costs + destinations.offset_metres * self._offset_cost

    def _compute_part_costs(self, segments: IntArray, forward_shares: FloatArray) -> FloatArray:
        """Return the `(2, n)` costs of a share of each segment forward, and of the rest backward."""
        shares, costs = np.stack([forward_shares, 1 - forward_shares]), self._costs[:, segments]
        is_corner = shares * self._metres[segments] <= _CORNER_METRES
        return shares * np.where(is_corner, np.minimum(*costs), costs)


def _get_speed_columns(mode: StreetMode) -> list[pl.Expr]:
    names = ("walk_kmh", "walk_kmh") if mode == "walk" else ("forward_kmh", "backward_kmh")
    return [pl.col(name).alias(str(index)) for index, name in enumerate(names)]


def _assign_node_indices(streets: pl.DataFrame, mode: StreetMode) -> IntArray:
    """Return `(2, segment_count)` node indices. An end at a barrier is a node of its own."""
    nodes = (
        pl.concat([streets["source"], streets["target"]]).rank("dense").to_numpy().astype(np.int64)
        - 1
    )
    barriers = pl.concat([streets["source_barrier"], streets["target_barrier"]]).to_numpy()
    is_blocked = barriers & BARRIER_BITS[mode] > 0
    nodes[is_blocked] = nodes.max() + 1 + np.arange(is_blocked.sum())
    return nodes.reshape(2, -1)


def _split_segments(xy: FloatArray, vertex_counts: IntArray, is_included: BoolArray) -> _Pieces:
    """Cut the included segments, whose vertices are consecutive in `xy`, into short pieces."""
    vertex_segments = np.repeat(np.arange(len(vertex_counts)), vertex_counts)
    steps = np.diff(xy, axis=0)
    lengths = np.hypot(*steps.T) * (np.diff(vertex_segments) == 0)
    distances = np.concatenate([[0], lengths.cumsum()])
    last_vertices = vertex_counts.cumsum() - 1
    start_distances = distances[last_vertices - vertex_counts + 1]
    segment_lengths = distances[last_vertices] - start_distances

    counts = (
        np.ceil(lengths / _MAX_PIECE_METRES).astype(np.int64) * is_included[vertex_segments[:-1]]
    )
    rows = np.repeat(np.arange(len(counts)), counts)
    half_shares = 0.5 / counts[rows]
    shares = (2 * (np.arange(len(rows)) - (counts.cumsum() - counts)[rows]) + 1) * half_shares
    segments = vertex_segments[rows]
    midpoint_distances = distances[rows] + shares * lengths[rows] - start_distances[segments]
    return _Pieces(
        segments,
        xy[rows] + shares[:, None] * steps[rows],
        half_shares[:, None] * steps[rows],
        midpoint_distances / segment_lengths[segments],
        half_shares * lengths[rows] / segment_lengths[segments],
    )


def _build_tree(xy: FloatArray) -> KDTree:
    return KDTree(xy, balanced_tree=False, compact_nodes=False)
