"""An extract's streets, junctions, neighbourhoods and administrative boundaries."""

import numpy as np
import polars as pl
import shapely

from kg_build.build_report import BuildReport
from kg_build.readers.boundaries import extract_polygons
from kg_build.sources.base import JUNCTIONS, NEIGHBOURHOODS, STREETS, Geography, describe_rows
from kg_build.sources.osm.extract import Extract
from kg_build.sources.osm.opl import has_tag, parse_tag_columns, parse_vertices
from kg_build.sources.osm.tag_rules import load_tag_settings
from kg_core.errors import InputError
from kg_core.spatial.projection import to_wkt

KEYS = ("name", "admin_level")
"""The keys to pass to `Extract.tagged`."""

MIN_JUNCTION_DEGREES = 30

_SAMPLE_METRES = 60
_MAX_SAMPLES_PER_EDGE = 50
_METRES_PER_DEGREE = 111_000
_MAX_EDGES_PER_JUNCTION = 24


def extract_geography(extract: Extract, elements: pl.DataFrame) -> Geography:
    ways = elements.filter(
        pl.col("type") == "w", has_tag("highway", "|".join(load_tag_settings().streets))
    )
    edges = _split_into_edges(extract.complete_ways(ways))
    nodes = elements.filter(pl.col("type") == "n", has_tag("place"))
    neighbourhoods = (
        parse_tag_columns(nodes, {"name": "name", "kind": "place"})
        .with_row_index("row")
        .join(parse_vertices(nodes["body"]), on="row", maintain_order="left")
    )
    return Geography(
        _sample_streets(edges),
        _find_junctions(edges),
        neighbourhoods.drop_nulls().select(NEIGHBOURHOODS.names()),
    )


def extract_admin_outlines(
    extract: Extract, elements: pl.DataFrame, level: int, report: BuildReport
) -> pl.DataFrame:
    """Return the `id`, `name` and `outline` of each complete boundary with `admin_level=level`."""
    elements = elements.filter(pl.col("type") != "n", has_tag("boundary", "administrative"))
    tags = parse_tag_columns(elements, {"name": "name", "ref": "ref", "level": "admin_level"})
    # A boundary's member ways often repeat its tags, and are not areas themselves.
    elements = elements.hstack(tags).filter((pl.col("type") == "r") | pl.col("name").is_not_null())
    boundaries = elements.filter(level=str(level)).with_columns(
        name=pl.coalesce("name", "ref", "id")
    )
    shapes, is_partial = extract.build_geometries(boundaries)
    is_invalid = ~shapely.is_valid(shapes)
    shapes = extract_polygons(shapes)
    is_complete = ~is_partial & ~shapely.is_missing(shapes)
    incomplete = boundaries.filter(~is_complete, type="r")
    report.add_issue(
        "skipped", "boundary that is not whole in the extract", describe_rows(incomplete)
    )
    report.add_issue(
        "repaired", "invalid outline", describe_rows(boundaries.filter(is_complete & is_invalid))
    )
    if not is_complete.any():
        levels = ", ".join(
            sorted(elements["level"].drop_nulls().unique(), key=lambda value: value.zfill(2))
        )
        raise InputError(
            f"{extract.path} has no complete administrative boundary at level {level}. "
            + (f"It has all or part of levels {levels}. " if levels else "")
            + "Try another level, give a boundary file, or omit the option to use a grid."
        )
    outlines = boundaries.filter(is_complete).select(
        "id", "name", "type", outline=pl.Series(to_wkt(shapes[is_complete]))
    )
    # A relation and its one closed way are the same area.
    is_duplicate = (pl.col("type") == "w") & pl.col("name").is_in(
        outlines.filter(type="r")["name"].implode()
    )
    return outlines.filter(~is_duplicate).drop("type")


def _split_into_edges(ways: pl.DataFrame) -> pl.DataFrame:
    """Return one row per segment of each named way, with its ends, `metres` and `bearing`."""
    tags = parse_tag_columns(ways, {"name": "name", "kind": "highway"}).with_row_index("row")
    east = (pl.col("end_lon") - pl.col("lon")) * pl.col("lat").radians().cos()
    north = pl.col("end_lat") - pl.col("lat")
    return (
        parse_vertices(ways["body"])
        .with_columns(pl.col("lon", "lat").shift(-1).name.prefix("end_"))
        .filter(pl.col("row") == pl.col("row").shift(-1))
        .with_columns(
            metres=(east**2 + north**2).sqrt() * _METRES_PER_DEGREE,
            bearing=pl.arctan2(east, north),
        )
        .join(tags.drop_nulls(), on="row", maintain_order="left")
    )


def _sample_streets(edges: pl.DataFrame) -> pl.DataFrame:
    """Return points about `_SAMPLE_METRES` apart, each with the length that it represents."""
    counts = np.ceil(edges["metres"].to_numpy() / _SAMPLE_METRES)
    counts = counts.clip(1, _MAX_SAMPLES_PER_EDGE).astype(int)
    edge_rows = np.repeat(np.arange(edges.height), counts)
    offsets = np.arange(len(edge_rows)) - np.repeat(counts.cumsum() - counts, counts)
    fractions = pl.Series((offsets + 0.5) / counts[edge_rows])
    samples = edges[edge_rows].with_columns(
        lon=pl.col("lon") + (pl.col("end_lon") - pl.col("lon")) * fractions,
        lat=pl.col("lat") + (pl.col("end_lat") - pl.col("lat")) * fractions,
        metres=pl.col("metres") / pl.Series(counts[edge_rows]),
    )
    # A curved street has many short edges, and one point per interval is enough.
    interval = (pl.col("metres").cum_sum().over("row") // _SAMPLE_METRES).alias("interval")
    return (
        samples.group_by("row", interval, maintain_order=True)
        .agg(pl.col("name", "kind", "lon", "lat").first(), pl.col("metres").sum())
        .select(STREETS.names())
    )


def _find_junctions(edges: pl.DataFrame) -> pl.DataFrame:
    """Return the vertices where two streets meet at `MIN_JUNCTION_DEGREES` or more."""
    ends = pl.concat(
        edges.lazy()
        .filter(pl.col("metres") > 0)
        .select("name", "bearing", lon=f"{prefix}lon", lat=f"{prefix}lat")
        for prefix in ("", "end_")
    )
    ends = ends.filter(pl.len().over("lon", "lat").is_between(2, _MAX_EDGES_PER_JUNCTION))
    sine = (pl.col("bearing") - pl.col("bearing_right")).sin().abs()
    return (
        ends.join(ends, on=["lon", "lat"])
        .filter(pl.col("name") != pl.col("name_right"))
        .filter(sine >= np.sin(np.radians(MIN_JUNCTION_DEGREES)))
        .rename({"name": "a", "name_right": "b"})
        .select(JUNCTIONS.names())
        .unique()
        .collect()
    )
