"""The Mapbox Vector Tile 2.1 writer. It encodes all the vertices of a feature at once, in NumPy."""

from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from kg_core.array_types import GeometryArray, IntArray

TILE_EXTENT = 4096

TileFeature = tuple[GeometryArray, Mapping[str, str | int]]
"""Geometries of one dimension in tile units with y down, and their properties, none negative."""

_MOVE_TO, _LINE_TO, _CLOSE_PATH = 1, 2, 7
_VARINT_SHIFTS = np.arange(0, 35, 7)


def encode_tile(layers: Mapping[str, Sequence[TileFeature]]) -> bytes:
    """Return the tile with these features by layer name. Parts that round to nothing are left out."""
    return b"".join(
        _encode_field(3, _encode_layer(name, features))
        for name, features in layers.items()
        if features
    )


def _encode_layer(name: str, features: Sequence[TileFeature]) -> bytes:
    keys: dict[str, int] = {}
    values: dict[str | int, int] = {}
    fields = [_encode_field(15, 2), _encode_field(1, name), _encode_field(5, TILE_EXTENT)]
    for geometries, properties in features:
        dimension = int(shapely.get_dimensions(geometries).max())
        if not len(commands := _build_commands(geometries, dimension)):
            continue
        tags = b"".join(
            _encode_varint(keys.setdefault(key, len(keys)))
            + _encode_varint(values.setdefault(value, len(values)))
            for key, value in properties.items()
        )
        feature = (_encode_field(2, tags) if tags else b"") + _encode_field(3, dimension + 1)
        fields.append(_encode_field(2, feature + _encode_field(4, _encode_varints(commands))))
    fields += [_encode_field(3, key) for key in keys]
    fields += [
        _encode_field(4, _encode_field(1 if isinstance(value, str) else 5, value))
        for value in values
    ]
    return b"".join(fields)


def _build_commands(geometries: GeometryArray, dimension: int) -> IntArray:
    """Return the command and parameter integers of the parts that have `dimension`."""
    if dimension == 0:
        xy = np.rint(shapely.get_coordinates(geometries)).astype(np.int64)
        return np.concatenate([[_MOVE_TO | len(xy) << 3], _compute_parameters(xy).ravel()])
    parts = shapely.transform(shapely.get_parts(geometries), np.rint)
    is_polygon = dimension == 2
    if is_polygon:
        parts = shapely.get_rings(shapely.orient_polygons(parts[shapely.area(parts) > 0]))
        parts = parts[shapely.area(shapely.polygons(parts)) > 0]
    else:
        parts = parts[shapely.length(parts) > 0]
    if not len(parts):
        return np.zeros(0, np.int64)
    xy, part_indices = shapely.get_coordinates(parts, return_index=True)
    is_first = np.diff(part_indices, prepend=-1) != 0
    is_kept = is_first | np.diff(xy, axis=0, prepend=xy[:1]).any(axis=1)
    xy, is_first = xy[is_kept], is_first[is_kept]
    if is_polygon:  # `ClosePath` replaces the last vertex of a ring.
        is_kept = ~np.roll(is_first, -1)
        xy, is_first = xy[is_kept], is_first[is_kept]
    # Each vertex has a command before it and after it, or -1 for none.
    rows = np.full((len(xy), 4), -1)
    rows[:, 1:3] = _compute_parameters(xy.astype(np.int64))
    starts = np.flatnonzero(is_first)
    rows[starts, 0] = _MOVE_TO | 1 << 3
    rows[starts, 3] = _LINE_TO | (np.diff(starts, append=len(xy)) - 1) << 3
    if is_polygon:
        rows[starts - 1, 3] = _CLOSE_PATH | 1 << 3
    return rows[rows >= 0]


def _compute_parameters(xy: IntArray) -> IntArray:
    """Return the zigzag-encoded `(n, 2)` steps from the origin through `xy`."""
    steps = np.diff(xy, axis=0, prepend=[[0, 0]])
    return np.asarray((steps << 1) ^ (steps >> 63))


def _encode_field(number: int, value: int | str | bytes) -> bytes:
    """Return a Protocol Buffers field: a varint for an integer, and else length-delimited."""
    if isinstance(value, int):
        return _encode_varint(number << 3) + _encode_varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _encode_varint(number << 3 | 2) + _encode_varint(len(data)) + data


def _encode_varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else _encode_varints(np.array([value]))


def _encode_varints(values: IntArray) -> bytes:
    shifted = values[:, None] >> _VARINT_SHIFTS
    octets = shifted & 0x7F | (shifted > 0x7F) << 7
    return bytes(octets[(shifted > 0) | (_VARINT_SHIFTS == 0)].astype(np.uint8).tobytes())
