"""The positions of the names in one tile.

MapLibre hides overlapping names by their bounding boxes, which for a diagonal street are mostly
empty. So street names are laid out here, inside the tile, and all other names by the client.
"""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from kg_core.array_types import FloatArray, GeometryArray
from kg_core.spatial.basemap_schema import load_basemap_rules

MAX_NAME_LENGTH = 60

_CHARACTER_WIDTH_PX, _LINE_HEIGHT_PX = 6, 14
_MAX_LINE_WIDTH_PX = 110
_MIN_AREA_PX = 2500
_MAX_BEND_PX = 3
_STEP_PX = 24
_STREET_SPACING_PX = 22
_MIN_RUN_SHARE = 0.75
"""The share of a name's width along which its street must be straight."""


class Label(NamedTuple):
    """`angle` is in degrees clockwise, from 0 to 359. A lower `priority` is placed first."""

    x: float
    y: float
    kind: str
    name: str
    angle: int
    priority: int


def iter_labels(
    features: pl.DataFrame, geometries_px: GeometryArray, zoom: int, tile_size_px: int
) -> Iterator[Label]:
    """Yield the tile's labels. `features` has the `kind` and `name` of each of `geometries_px`."""
    rules = load_basemap_rules()
    kinds = [kind for kind, min_zoom in rules["min_label_zoom"].items() if min_zoom <= zoom]
    groups = (
        features.with_row_index("index")
        .filter(pl.col("kind").is_in(kinds), pl.col("name").str.len_chars() <= MAX_NAME_LENGTH)
        .with_columns(is_street=pl.col("kind").is_in(list(rules["streets"])))
        # One street often has several classes.
        .group_by("name", "is_street", group=pl.when(~pl.col("is_street")).then("kind"))
        .agg("index", priority=pl.col("kind").cast(pl.Enum(kinds)).to_physical().min())
        .sort("is_street", "priority", "name")
        .drop("group")
    )
    occupied: list[shapely.Geometry] = []
    for name, is_street, rows, priority in groups.iter_rows():
        shapes, width_px = geometries_px[rows], _estimate_width_px(name)
        anchors = (
            _iter_street_anchors(shapes, width_px, tile_size_px, occupied)
            if is_street
            else _iter_point_anchors(shapes, width_px, occupied)
        )
        for x, y, angle in anchors:
            if 0 <= x < tile_size_px and 0 <= y < tile_size_px:
                yield Label(x, y, kinds[priority], name, angle, priority)


def _estimate_width_px(name: str) -> int:
    wide_count = sum(unicodedata.east_asian_width(character) == "W" for character in name)
    return _CHARACTER_WIDTH_PX * (len(name) + wide_count)


def _iter_point_anchors(
    shapes: GeometryArray, width_px: int, occupied: list[shapely.Geometry]
) -> Iterator[tuple[float, float, int]]:
    """Yield a position for each point and large area, and add its wrapped name to `occupied`."""
    is_shown = (shapely.get_dimensions(shapes) == 0) | (shapely.area(shapes) > _MIN_AREA_PX)
    line_count = 1 + width_px // _MAX_LINE_WIDTH_PX
    half_size = (
        np.array([min(1.2 * width_px, _MAX_LINE_WIDTH_PX), line_count * _LINE_HEIGHT_PX]) / 2
    )
    for xy in shapely.get_coordinates(shapely.point_on_surface(shapes[is_shown])):
        occupied.append(shapely.box(*xy - half_size, *xy + half_size))
        yield xy[0], xy[1], 0


def _iter_street_anchors(
    lines: GeometryArray, width_px: int, tile_size_px: int, occupied: list[shapely.Geometry]
) -> Iterator[tuple[float, float, int]]:
    """Yield the first position, if any, that is clear of `occupied`, and add its name to that."""
    for centres, direction in _iter_straight_runs(lines, _MIN_RUN_SHARE * width_px):
        baselines = centres[:, None] + np.outer([-0.5, 0.5], direction) * width_px
        is_inside = np.abs(baselines - tile_size_px / 2) < (tile_size_px - _LINE_HEIGHT_PX) / 2
        for baseline in baselines[is_inside.all(axis=(1, 2))]:
            line = shapely.LineString(baseline)
            if not shapely.dwithin(line, occupied, _STREET_SPACING_PX).any():
                occupied.append(line)
                angle = (round(np.degrees(np.arctan2(direction[1], direction[0]))) + 90) % 180 - 90
                x, y = baseline.mean(axis=0)
                yield x, y, angle % 360
                return


def _iter_straight_runs(
    lines: GeometryArray, min_length_px: float
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield each run's `(n, 2)` positions from its middle outwards and its direction, longest first."""
    if shapely.length(lines).sum() < min_length_px:
        return
    merged = shapely.line_merge(shapely.multilinestrings(shapely.get_parts(lines)))
    parts = shapely.get_parts(shapely.simplify(merged, _MAX_BEND_PX, preserve_topology=False))
    xy, part_indices = shapely.get_coordinates(parts, return_index=True)
    steps = np.diff(xy, axis=0)
    lengths = np.where(np.diff(part_indices) == 0, np.hypot(*steps.T), 0)
    for index in np.argsort(-lengths)[: np.count_nonzero(lengths >= min_length_px)]:
        count = int((lengths[index] - min_length_px) / 2 // _STEP_PX)
        offsets = _STEP_PX * np.array(sorted(range(-count, count + 1), key=abs))
        direction = steps[index] / lengths[index]
        yield xy[index] + steps[index] / 2 + np.outer(offsets, direction), direction
