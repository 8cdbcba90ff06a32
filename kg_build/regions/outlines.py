"""A table of regions or business areas, with its parsed geometries."""

from dataclasses import dataclass

import polars as pl
import shapely

from kg_core.array_types import GeometryArray
from kg_core.spatial.spatial_join import locate_points


@dataclass(frozen=True)
class Outlines:
    """`table` has `id`, `name` and `outline`, in id order. `shapes` has one geometry per row."""

    table: pl.DataFrame
    shapes: GeometryArray

    @classmethod
    def from_table(cls, table: pl.DataFrame) -> "Outlines":
        table = table.sort("id")
        return cls(table, shapely.from_wkt(table["outline"].to_numpy()))

    def select_rows(self, rows: list[int]) -> "Outlines":
        return Outlines(self.table[rows], self.shapes[rows])

    def locate_points(self, points: GeometryArray) -> pl.Series:
        """Return the id of the outline that covers each point, or null."""
        return locate_points(points, self.table, self.shapes)
