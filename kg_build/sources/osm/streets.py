"""OSM ways as street segments, under the access rules and speeds of `ontology/streets.toml`."""

import tomllib
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from kg_build.sources.osm import opl
from kg_core.spatial.planar_projection import compute_step_metres
from kg_core.spatial.street_schema import BARRIER_BITS, STREETS, UNITS_PER_DEGREE
from kg_core.taxonomy import read_ontology_file

_ACCESS_KEYS = ("access", "foot", "vehicle", "motor_vehicle", "motorcar")
_WAY_KEYS = (
    *("highway", "name", "oneway", "junction", "maxspeed", "maxspeed:forward"),
    *("maxspeed:backward", "bridge", "tunnel", "area", "service", "motorroad", *_ACCESS_KEYS),
)
_KM_PER_MILE = 1.609344
_SPEED_RANGE_KMH = (3, 150)


def extract_streets(elements: pl.DataFrame) -> pl.DataFrame:
    """Return `STREETS`: each usable way, split at junctions, barriers and nodes without a location."""
    ways = elements.filter(type="w").filter(opl.has_tag("highway"))
    barriers = elements.filter(type="n").filter(opl.has_tag("barrier"))
    attributes = (
        _classify_ways(_parse_tags(ways, _WAY_KEYS))
        .with_columns(way=ways["number"], body=ways["body"])
        .filter(pl.max_horizontal("walk_kmh", "forward_kmh", "backward_kmh") > 0)
    )
    vertices = _parse_vertices(attributes["body"], _classify_barriers(barriers))
    # A way of which the file has only the centre is a loop of a few centimetres.
    segments = _split_ways(vertices).filter(
        (pl.col("source") != pl.col("target")) | (pl.col("metres") > 1)
    )
    return (
        attributes.drop("body")[segments["row"]]
        .hstack(segments)
        .select(STREETS.names())
        .cast(STREETS)
    )


@cache
def _load_rules() -> dict[str, Any]:
    return tomllib.loads(read_ontology_file("streets.toml"))


def _parse_tags(elements: pl.DataFrame, keys: tuple[str, ...]) -> pl.DataFrame:
    return opl.parse_tag_columns(elements, {key: key for key in keys})


def _build_access_expression(keys: list[str]) -> pl.Expr:
    """Return true or false from the first of `keys` that decides access, and else null."""
    rules = _load_rules()
    return pl.coalesce(
        pl.when(pl.col(key).is_in(rules["allowed"]))
        .then(True)
        .when(pl.col(key).is_in(rules["denied"]))
        .then(False)
        for key in keys
    )


def _build_speed_expression(mode: str, is_closed_by_default: pl.Expr) -> pl.Expr:
    """Return the speed of the way's class in km/h, or null where `mode` has no access."""
    rules, highway = _load_rules()[mode], pl.col("highway")
    is_default = highway.is_in(rules["default_classes"])
    is_open = (
        pl.when(is_default & ~is_closed_by_default.fill_null(False))
        .then(_build_access_expression(rules["access_keys"]).fill_null(True))
        .when(is_default | highway.is_in(rules["permitted_classes"]))
        .then(_build_access_expression(rules["access_keys"][:-1]))
    )
    speed = highway.replace_strict(
        rules["speeds"], default=rules["default_speed"], return_dtype=pl.Float64
    )
    return pl.when(is_open).then(speed)


def _parse_maxspeed(key: str) -> pl.Expr:
    """Return km/h, or null for a value such as `signals` or `DE:urban`."""
    number = pl.col(key).str.extract(r"^(\d+(?:\.\d+)?)").cast(pl.Float64)
    kmh = number * pl.when(pl.col(key).str.contains("mph")).then(_KM_PER_MILE).otherwise(1)
    return pl.when(kmh.is_between(*_SPEED_RANGE_KMH)).then(kmh)


def _classify_ways(tags: pl.DataFrame) -> pl.DataFrame:
    oneway = pl.col("oneway").fill_null(
        pl.when(
            pl.col("junction").is_in(["roundabout", "circular"]) | (pl.col("highway") == "motorway")
        )
        .then(pl.lit("yes"))
        .otherwise(pl.lit("no"))
    )
    is_not_a_road = (pl.col("area") == "yes") | (pl.col("service") == "emergency_access")

    def build_drive_speed(direction: str, closing_values: list[str]) -> pl.Expr:
        is_open = pl.col("class_kmh").is_not_null() & ~oneway.is_in([*closing_values, "reversible"])
        limits = map(_parse_maxspeed, (f"maxspeed:{direction}", "maxspeed"))
        return pl.when(is_open).then(pl.coalesce(*limits, "class_kmh")).otherwise(0)

    return tags.with_columns(class_kmh=_build_speed_expression("drive", is_not_a_road)).select(
        "name",
        "highway",
        is_bridge=pl.col("bridge").fill_null("no") != "no",
        is_tunnel=pl.col("tunnel").fill_null("no") != "no",
        walk_kmh=_build_speed_expression("walk", pl.col("motorroad") == "yes").fill_null(0),
        forward_kmh=build_drive_speed("forward", ["-1", "reverse"]),
        backward_kmh=build_drive_speed("backward", ["yes", "true", "1"]),
    )


def _classify_barriers(barriers: pl.DataFrame) -> pl.DataFrame:
    """Return the `node` and `barrier` bits of each node that blocks a mode."""
    bits = []
    for mode, bit in BARRIER_BITS.items():
        rules = _load_rules()[mode]
        is_passable = _build_access_expression(rules["access_keys"]).fill_null(
            ~pl.col("barrier").is_in(rules["barriers"])
        )
        bits.append(pl.when(~is_passable).then(bit).otherwise(0))
    return (
        _parse_tags(barriers, ("barrier", *_ACCESS_KEYS))
        .select(node=barriers["number"], barrier=pl.sum_horizontal(bits))
        .filter(pl.col("barrier") > 0)
    )


def _parse_vertices(bodies: pl.Series, barriers: pl.DataFrame) -> pl.DataFrame:
    """Return the `row`, `node`, `lon`, `lat` and `barrier` of each located node of each way.

    `part` changes with the way, and after a node that the extract lacks.
    """
    lon_lat = pl.col("lon", "lat").mul(UNITS_PER_DEGREE).round().cast(pl.Int64)
    is_located = pl.col("lon").is_not_null() & pl.col("lat").is_not_null()
    # Where an Overpass response has no node ids, the location identifies a node.
    location_key = pl.col("lon") * (1 << 31) + pl.col("lat")
    return (
        opl.parse_nodes(bodies)
        .lazy()
        .with_columns(lon_lat)
        .with_columns(part=pl.col("row").cast(pl.Int64) + (~is_located).cum_sum())
        .filter(is_located)
        .join(barriers.lazy(), on="node", how="left", maintain_order="left")
        .with_columns(
            pl.col("barrier").fill_null(0),
            node=pl.when(pl.col("node") == 0).then(location_key).otherwise("node"),
        )
        .collect()
    )


def _split_ways(vertices: pl.DataFrame) -> pl.DataFrame:
    """Return one row per run of vertices from one junction to the next."""
    part, barrier = vertices["part"].to_numpy(), vertices["barrier"].to_numpy()
    is_end = (np.diff(part, prepend=-1) != 0) | (np.diff(part, append=-1) != 0)
    junctions = np.flatnonzero(is_end | (barrier > 0) | vertices["node"].is_duplicated().to_numpy())
    is_same_part = part[junctions[:-1]] == part[junctions[1:]]
    starts, ends = junctions[:-1][is_same_part], junctions[1:][is_same_part]
    lon_lat = vertices.select("lon", "lat").to_numpy() / UNITS_PER_DEGREE
    distances = np.concatenate([[0], compute_step_metres(lon_lat).cumsum()])
    segments = pl.DataFrame(
        {
            "row": vertices["row"].gather(starts),
            "source": vertices["node"].gather(starts),
            "target": vertices["node"].gather(ends),
            "source_barrier": barrier[starts],
            "target_barrier": barrier[ends],
            "metres": distances[ends] - distances[starts],
        }
    )
    coordinates = (
        pl.DataFrame({"start": starts, "end": ends})
        .select(vertex=pl.int_ranges("start", pl.col("end") + 1))
        .with_row_index("segment")
        .explode("vertex")
        .drop_nulls()
    )
    coordinates = coordinates.hstack(vertices.select("lon", "lat")[coordinates["vertex"]])
    lines = coordinates.set_sorted("segment").group_by("segment", maintain_order=True)
    return segments.hstack(lines.agg("lon", "lat").drop("segment"))
