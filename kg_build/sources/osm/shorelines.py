"""Water polygons from shorelines that end at the edge of an extract.

Each open end is joined to another, or to the edge of the map's extent. The shorelines then divide
the extent into faces, each of which is water or land.
"""

from itertools import combinations

import numpy as np
import shapely

from kg_core.array_types import FloatArray, GeometryArray

MAX_OPEN_ENDS = 200
"""Shorelines with more open ends are too fragmented to close, and only their rings are used."""

_DIRECTIONS = np.array([[-1, 0], [0, -1], [1, 0], [0, 1]])
_HEADING_DEGREES = 0.02
"""The length of shoreline over which the heading of an end is measured."""
_OFFSET_DEGREES = 1e-7
_MIN_WATER_VOTE_SHARE = 0.9
_MAX_LAND_SAMPLES = 5000
_MAX_FLOODED_SHARE = 0.02


def build_sea(coastlines: GeometryArray, extent: shapely.Polygon) -> shapely.Geometry:
    """Return the part of `extent` to the right of `coastlines`, which is the sea in OSM."""
    chains = _merge_lines(coastlines, extent, is_directed=True)
    faces = _split_extent(_close_chains(chains, extent, is_directed=True), extent)
    coordinates, chain_indices = shapely.get_coordinates(chains, return_index=True)
    edges = np.flatnonzero((np.diff(chain_indices) == 0) & np.diff(coordinates, axis=0).any(axis=1))
    steps = coordinates[edges + 1] - coordinates[edges]
    midpoints, lengths = coordinates[edges] + steps / 2, np.hypot(*steps.T)
    right_offsets = _OFFSET_DEGREES * steps[:, ::-1] * [1, -1] / lengths[:, None]
    water_votes, land_votes = (
        _sum_by_face(faces, midpoints + sign * right_offsets, lengths) for sign in (1, -1)
    )
    # A face on both sides of a coastline has a gap in its outline, and stays land.
    return shapely.union_all(
        faces[water_votes > _MIN_WATER_VOTE_SHARE * (water_votes + land_votes)]
    )


def build_partial_water(
    shorelines: GeometryArray, extent: shapely.Polygon, land_lon_lat: FloatArray
) -> shapely.Geometry:
    """Return the water of a relation whose members `shorelines` are incomplete.

    They have no direction, so the face with most of the `(n, 2)` points `land_lon_lat` is land, and
    each crossing of a shoreline alternates between land and water.
    """
    chains = _merge_lines(shorelines, extent, is_directed=False)
    closed = _close_chains(chains, extent, is_directed=False)
    faces, outline = _split_extent(closed, extent), shapely.multilinestrings(closed)
    samples = land_lon_lat[:: 1 + len(land_lon_lat) // _MAX_LAND_SAMPLES]
    counts = _sum_by_face(faces, samples, np.ones(len(samples)))
    points = shapely.point_on_surface(faces)
    crossings = shapely.intersection(
        shapely.shortest_line(points, points[counts.argmax()]), outline
    )
    is_water = shapely.get_num_coordinates(crossings) % 2 == 1
    return shapely.union_all(faces[is_water & (counts <= _MAX_FLOODED_SHARE * len(samples))])


def _merge_lines(lines: GeometryArray, extent: shapely.Polygon, is_directed: bool) -> GeometryArray:
    """Return the longest chains of `lines`, clipped slightly outside `extent` so that they cross it."""
    lines = lines[shapely.intersects(extent, lines)]
    merged = shapely.line_merge(shapely.multilinestrings(lines), directed=is_directed)
    clipped = shapely.clip_by_rect(merged, *extent.buffer(_OFFSET_DEGREES).bounds)
    return np.asarray(shapely.get_parts(clipped))


def _close_chains(
    chains: GeometryArray, extent: shapely.Polygon, is_directed: bool
) -> GeometryArray:
    """Return `chains` and a connector for each open end inside `extent`.

    Connectors are taken in order of cost, unless they cross a chain or an earlier connector. If
    `is_directed`, one chain's last vertex can join only a first vertex.
    """
    ends = [
        (line, is_last)
        for chain in chains[~shapely.is_closed(chains)]
        for line, is_last in ((chain, False), (chain.reverse(), True))
        if shapely.contains_xy(extent, *line.coords[0])
    ]
    if len(ends) > MAX_OPEN_ENDS:
        return np.asarray(chains[shapely.is_closed(chains)])
    points = np.array([line.coords[0] for line, _ in ends])
    candidates = [
        (
            float(np.hypot(*(points[first] - points[second]))),
            {first, second},
            points[[first, second]],
        )
        for first, second in combinations(range(len(ends)), 2)
        if not is_directed or ends[first][1] != ends[second][1]
    ]
    for index, ((line, _), point) in enumerate(zip(ends, points, strict=True)):
        heading = point - line.interpolate(_HEADING_DEGREES).coords[0]
        # Twice the length, since this closes only one end, and up to six times against the heading.
        penalties = 4 - 2 * _DIRECTIONS @ heading / max(np.hypot(*heading), _OFFSET_DEGREES)
        distances = np.abs(np.tile(point, 2) - extent.bounds) + _OFFSET_DEGREES
        candidates += [
            (penalty * distance, {index}, np.array([point, point + distance * direction]))
            for direction, distance, penalty in zip(_DIRECTIONS, distances, penalties, strict=True)
        ]
    lines, closed_ends = list(chains), set[int]()
    for _, indices, vertices in sorted(candidates, key=lambda candidate: candidate[0]):
        if closed_ends.isdisjoint(indices):
            connector = shapely.LineString(vertices)
            if not shapely.crosses(connector, lines).any():
                lines.append(connector)
                closed_ends |= indices
    return np.array(lines, object)


def _split_extent(lines: GeometryArray, extent: shapely.Polygon) -> GeometryArray:
    faces = shapely.get_parts(shapely.polygonize([shapely.union_all([*lines, extent.exterior])]))
    return np.asarray(faces[shapely.intersects(extent, shapely.point_on_surface(faces))])


def _sum_by_face(faces: GeometryArray, lon_lat: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the `(face_count,)` sums of the `weights` of the points in each face."""
    face_rows, point_rows = shapely.STRtree(shapely.points(lon_lat)).query(faces, "contains")
    return np.bincount(face_rows, weights[point_rows], len(faces)).astype(float)
