"""Areal interpolation: values of source polygons or points, estimated for other polygons."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from kg_core.array_types import BoolArray, Float64Array, GeometryArray, IntArray

SLIVER_SHARE = 0.01
"""An overlap below this share of both polygons is a digitising error, and gives no mean by itself."""

# Below this share of both polygons, an overlap is rounding error along a shared edge.
_ROUNDING_SHARE = 1e-9


@dataclass(frozen=True)
class Overlaps:
    """Pairs of a target polygon and a source feature. Every array but the last is `(pair_count,)`."""

    target_rows: IntArray
    source_rows: IntArray
    shares: Float64Array
    """The share of the source feature that lies in the target."""
    weights: Float64Array
    """The area of the overlap, or 1 for a point."""
    is_substantial: BoolArray
    is_in_point_extent: BoolArray
    """`(target_count,)`: whether the absence of a point means a count of zero."""

    def sum_counts(self, values: Float64Array) -> Float64Array:
        """Return each target's share of the `(source_count,)` values, NaN where it overlaps none."""
        pair_values = values[self.source_rows]
        is_known = ~np.isnan(pair_values)
        has_value = (self._sum_pairs(is_known) > 0) | self.is_in_point_extent
        return np.where(
            has_value, self._sum_pairs(np.nan_to_num(pair_values) * self.shares), np.nan
        )

    def average_values(self, values: Float64Array) -> Float64Array:
        """Return each target's area-weighted mean of the known `(source_count,)` values, or NaN."""
        pair_values = values[self.source_rows]
        is_known = ~np.isnan(pair_values)
        return np.divide(
            self._sum_pairs(np.nan_to_num(pair_values) * self.weights),
            self._sum_pairs(is_known * self.weights),
            out=np.full(len(self.is_in_point_extent), np.nan),
            where=self._sum_pairs(is_known & self.is_substantial) > 0,
        )

    def _sum_pairs(self, pair_values: Float64Array | BoolArray) -> Float64Array:
        return np.bincount(self.target_rows, pair_values, len(self.is_in_point_extent)).astype(
            float
        )


class SourceLayer:
    """A spatial index of points and polygons in WGS 84 degrees."""

    def __init__(self, shapes: GeometryArray) -> None:
        self.shapes = shapes
        self.is_point: BoolArray = shapely.get_dimensions(shapes) == 0
        self._projected = _project_equal_area(shapes)
        self._areas = shapely.area(self._projected)
        self._tree = shapely.STRtree(self._projected)

    @cached_property
    def point_extent(self) -> shapely.Geometry:
        """The convex hull of the points, which may be empty."""
        return shapely.convex_hull(shapely.geometrycollections(self.shapes[self.is_point]))

    def compute_overlaps(self, polygons: GeometryArray, is_partition: bool = False) -> Overlaps:
        """Overlay `polygons`. With `is_partition`, a point on a shared edge is in only the first."""
        targets = _project_equal_area(polygons)
        shapely.prepare(targets)
        target_rows, source_rows = self._tree.query(targets, "intersects")
        if is_partition:
            is_retained = ~self.is_point[source_rows]
            is_retained[np.unique(source_rows, return_index=True)[1]] = True
            target_rows, source_rows = target_rows[is_retained], source_rows[is_retained]
        is_point, source_areas = self.is_point[source_rows], self._areas[source_rows]
        pair_targets, pair_sources = targets[target_rows], self._projected[source_rows]
        is_split = ~is_point & ~shapely.contains_properly(pair_targets, pair_sources)
        areas = source_areas.copy()
        areas[is_split] = shapely.area(
            shapely.intersection(pair_targets[is_split], pair_sources[is_split])
        )
        smaller_areas = np.minimum(source_areas, shapely.area(targets)[target_rows])
        is_pair = is_point | (areas > _ROUNDING_SHARE * smaller_areas)
        shares = np.divide(areas, source_areas, out=np.ones(len(areas)), where=source_areas > 0)
        return Overlaps(
            target_rows[is_pair],
            source_rows[is_pair],
            shares[is_pair],
            np.where(is_point, 1.0, areas)[is_pair],
            (areas >= SLIVER_SHARE * smaller_areas)[is_pair],
            shapely.intersects(polygons, self.point_extent),
        )

    def compute_footprint(self) -> shapely.Geometry:
        """Return the area that the layer describes, in degrees."""
        return shapely.union_all(
            [self.point_extent, *shapely.make_valid(self.shapes[~self.is_point])]
        )


def _project_equal_area(shapes: GeometryArray) -> GeometryArray:
    """Return valid shapes in Lambert's cylindrical equal-area projection."""
    projected = shapely.transform(
        shapes, lambda lon, lat: (lon, np.degrees(np.sin(np.radians(lat)))), interleaved=False
    )
    is_invalid = ~shapely.is_valid(projected)
    projected[is_invalid] = shapely.make_valid(
        projected[is_invalid], method="structure", keep_collapsed=False
    )
    return np.asarray(projected)
