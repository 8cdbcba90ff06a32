"""Region data in a city. A figure belongs to an outline, so it survives renumbered regions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import shapely

from kg_build.user_data.measure_kinds import infer_measure_kind
from kg_core.array_types import Float64Array, GeometryArray
from kg_core.city import City
from kg_core.schemas import MEASURES, build_table
from kg_core.spatial.interpolation import SourceLayer

MEASURE_ROWS = pl.Schema({"line": pl.Int64(), "measure": pl.String(), "value": pl.Float64()})
MEASURE_KINDS = pl.Schema({"measure": pl.String(), "kind": pl.String()})
OUTLINE_ROWS = pl.Schema({"line": pl.Int64(), "region_id": pl.String(), "outline": pl.String()})
"""The `outlines` of keyed data: the WKT of each row's region."""
SHAPE_ROWS = pl.Schema({"line": pl.Int64(), "wkb": pl.Binary()})
"""The `outlines` of data with its own points or polygons, in WGS 84 degrees."""

MIN_OVERLAP = 0.9
"""The intersection over union at which two outlines are the same area."""


@dataclass(frozen=True)
class MeasureLayer:
    """A dataset's geometry, and each measure's `(feature_count,)` values, NaN where missing."""

    source: SourceLayer
    values: dict[str, Float64Array]
    count_names: set[str]


def build_outline_rows(city: City, lines: pl.Series, region_ids: pl.Series) -> pl.DataFrame:
    """Return `OUTLINE_ROWS` for the lines whose region id is not null."""
    rows = pl.DataFrame({"line": lines, "region_id": region_ids})
    outlines = city.regions.select("outline", region_id="id")
    return rows.join(outlines, on="region_id", maintain_order="left").cast(OUTLINE_ROWS)


def build_shape_rows(lines: pl.Series, shapes: GeometryArray) -> pl.DataFrame:
    """Return `SHAPE_ROWS` for the lines whose shape is not None."""
    rows = {"line": lines, "wkb": shapely.to_wkb(shapes).tolist()}
    return pl.DataFrame(rows, SHAPE_ROWS).drop_nulls()


def has_own_geometry(tables: Mapping[str, pl.DataFrame]) -> bool:
    return tables["outlines"].schema == SHAPE_ROWS


def build_measure_layer(tables: Mapping[str, pl.DataFrame]) -> MeasureLayer:
    """Index a stored dataset. A measure whose kind is neither stored nor evident is a mean."""
    outlines = tables["outlines"]
    if has_own_geometry(tables):
        shapes = shapely.from_wkb(outlines["wkb"].to_numpy())
    else:
        shapes = shapely.from_wkt(outlines["outline"].to_numpy())
    stored_kinds = dict(tables["attributes"].iter_rows()) if "attributes" in tables else {}
    values, count_names = {}, set()
    for name in tables["rows"]["measure"].unique(maintain_order=True):
        rows = tables["rows"].filter(pl.col("measure") == name).unique("line", keep="last")
        column = outlines.select("line").join(rows, "line", "left", maintain_order="left")["value"]
        values[name] = column.to_numpy()
        if stored_kinds.get(name, infer_measure_kind(name, column)) == "count":
            count_names.add(name)
    return MeasureLayer(SourceLayer(shapes), values, count_names)


def apply_region_data(city: City, tables: Mapping[str, pl.DataFrame]) -> tuple[City, pl.DataFrame]:
    """Return the city with the measures, and the `outcome` of each `line`: new or outside.

    Features beyond the regions still serve catchments, so they are listed only if all lie there.
    """
    locate_values = _interpolate_values if has_own_geometry(tables) else _join_values
    values, outcomes = locate_values(city, tables)
    measures = values.drop_nulls(["region", "value"]).select(
        "region", "value", name="measure", id=pl.format("{} {}", "measure", "region")
    )
    merged = pl.concat([city.measures, build_table(MEASURES, measures)]).unique("id", keep="last")
    return replace(city, measures=build_table(MEASURES, merged)), outcomes


def _join_values(
    city: City, tables: Mapping[str, pl.DataFrame]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    regions = _match_outlines(city, tables["outlines"])
    located = tables["rows"].join(regions, on="line", how="left", maintain_order="left")
    outcome = pl.when(pl.col("region").is_null()).then(pl.lit("outside")).otherwise(pl.lit("new"))
    return located, located.select("line", outcome=outcome).unique(maintain_order=True)


def _interpolate_values(
    city: City, tables: Mapping[str, pl.DataFrame]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    layer = build_measure_layer(tables)
    overlaps = layer.source.compute_overlaps(city.geometry.outlines, is_partition=True)
    frames = []
    for name, values in layer.values.items():
        aggregate = overlaps.sum_counts if name in layer.count_names else overlaps.average_values
        column = pl.Series(aggregate(values), nan_to_null=True)
        frames.append(city.regions.select(region="id", measure=pl.lit(name), value=column))
    lines = tables["outlines"].select("line")
    if not len(overlaps.source_rows):
        return pl.concat(frames).clear(), lines.with_columns(outcome=pl.lit("outside"))
    located_lines = lines[np.unique(overlaps.source_rows)]
    return pl.concat(frames), located_lines.with_columns(outcome=pl.lit("new"))


def _match_outlines(city: City, outlines: pl.DataFrame) -> pl.DataFrame:
    """Return `line` and `region`, one to one. Where overlaps tie, the unchanged id wins."""
    regions = city.regions.select("outline", region="id")
    pairs = outlines.join(regions, on="outline").select("line", "region_id", "region", overlap=1.0)
    redrawn = outlines.join(pairs, on="line", how="anti")
    if redrawn.height:
        old_shapes = shapely.make_valid(shapely.from_wkt(redrawn["outline"].to_numpy()))
        new_shapes = shapely.make_valid(city.geometry.outlines)
        old_rows, new_rows = shapely.STRtree(new_shapes).query(old_shapes)
        old_areas, new_areas = (
            shapely.area(old_shapes)[old_rows],
            shapely.area(new_shapes)[new_rows],
        )
        is_comparable = np.minimum(old_areas, new_areas) > MIN_OVERLAP * np.maximum(
            old_areas, new_areas
        )
        old_rows, new_rows = old_rows[is_comparable], new_rows[is_comparable]
        shared = shapely.area(shapely.intersection(old_shapes[old_rows], new_shapes[new_rows]))
        similar = redrawn.select("line", "region_id")[old_rows].with_columns(
            region=regions["region"][new_rows],
            overlap=shared / ((old_areas + new_areas)[is_comparable] - shared),
        )
        pairs = pl.concat([pairs, similar.filter(pl.col("overlap") >= MIN_OVERLAP)])
    pairs = pairs.sort(
        "overlap", pl.col("region") == pl.col("region_id"), "region", descending=True
    )
    return (
        pairs.unique("line", keep="first", maintain_order=True)
        .unique("region", keep="first")
        .select("line", "region")
    )
