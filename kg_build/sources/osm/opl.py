"""Parsing OPL, osmium's format of one element per line, into columns.

This is several times faster than visiting each element's tags from Python.
"""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl
import shapely

from kg_core.array_types import GeometryArray

WRITER_FORMAT = "opl,add_metadata=version+timestamp,locations_on_ways=true"
HAS_GAP = pl.col("body").str.contains("xy", literal=True).fill_null(True)
"""Whether the file lacks a way, or one of its nodes."""

_TYPES = {"n": "node", "w": "way", "r": "relation"}
_FIELDS = ("id", "version", "visible", "timestamp", "tags", "body")
_NODES = pl.Schema({"node": pl.Int64(), "lon": pl.Float64(), "lat": pl.Float64()})
_TO_CSV = bytes.maketrans(b"xy,", b",,\n"), b"Nn "
_BODIES_PER_BATCH = 20_000


def parse_elements(text: bytes) -> pl.DataFrame:
    """Parse lines such as `w2 v1 dV t2026-03-09T10:00:00Z Tshop=mall Nn1x0y0,n2x0y1`.

    `tags` and `body` stay as OPL text. `body` is a node's position, a way's nodes or a relation's
    members.
    """
    lines = pl.read_csv(
        text,
        has_header=False,
        separator="\t",
        quote_char=None,
        schema={"line": pl.String},
        raise_if_empty=False,
    )
    fields = pl.col("line").str.splitn(" ", len(_FIELDS)).struct.rename_fields(_FIELDS)
    return (
        lines.lazy()
        .select(fields)
        .unnest("line")
        .select(
            type=pl.col("id").str.head(1).cast(pl.Enum(list(_TYPES))),
            number=pl.col("id").str.slice(1).cast(pl.Int64),
            version=pl.col("version").str.slice(1).cast(pl.Int64),
            date=pl.col("timestamp").str.slice(1, 10),
            tags=pl.col("tags").str.slice(1),
            body=pl.col("body").str.strip_prefix("M"),
        )
        .collect()
    )


def concat_elements(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return the highest version of each element, with an `id` such as `way/2`, in id order."""
    is_last = (pl.col("number") != pl.col("number").shift(-1)) | (
        pl.col("type") != pl.col("type").shift(-1)
    )
    return (
        pl.concat([parse_elements(b""), *batches])
        .sort("type", "number", "version", maintain_order=True)
        .filter(is_last.fill_null(True))  # Merged extracts repeat elements.
        .with_columns(id=pl.format("{}/{}", pl.col("type").replace_strict(_TYPES), "number"))
    )


def has_tag(key_pattern: str, value_pattern: str = "[^,]*") -> pl.Expr:
    """Return an expression that tests an element's `tags` against two regular expressions."""
    return pl.col("tags").str.contains(f"(?:^|,)(?:{key_pattern})=(?:{value_pattern})(?:,|$)")


def parse_tags(elements: pl.DataFrame, key_pattern: str) -> pl.DataFrame:
    """Return the `row`, `key` and `value` of each tag whose whole key matches `key_pattern`."""
    tags = (
        elements.lazy()
        .select(tag=pl.col("tags").str.split(","))
        .with_row_index("row")
        .explode("tag")
        .filter(pl.col("tag").str.contains(f"^(?:{key_pattern})=."))
        .select("row", pl.col("tag").str.splitn("=", 2).struct.rename_fields(["key", "value"]))
        .unnest("tag")
        .collect()
    )
    tags = tags.with_columns(_unescape_values(tags["value"]).str.strip_chars())
    return tags.filter(pl.col("value") != "")


def parse_tag_columns(elements: pl.DataFrame, keys: Mapping[str, str]) -> pl.DataFrame:
    """Return one row per element. `keys` maps each column to the key whose value it holds."""
    columns = elements.select(
        pl.col("tags").str.extract(f"(?:^|,){key}=([^,]*)").alias(column)
        for column, key in keys.items()
    )
    return pl.DataFrame(
        _unescape_values(column).str.strip_chars().replace("", None) for column in columns
    )


def parse_nodes(bodies: pl.Series) -> pl.DataFrame:
    """Return the `row`, `node` id, `lon` and `lat` of each node of each node's or way's body.

    A missing value is null. Nodes such as `n1x7.4y43.7,` are read as the records of a CSV file,
    which is several times faster than splitting strings.
    """
    bodies = bodies.fill_null("xy").replace("N", "xy")
    tables = [
        pl.read_csv(
            bodies.slice(start, _BODIES_PER_BATCH)
            .str.join(",")
            .item()
            .encode()
            .translate(*_TO_CSV),
            has_header=False,
            quote_char=None,
            schema=_NODES,
        )
        for start in range(0, len(bodies), _BODIES_PER_BATCH)
    ]
    counts = bodies.str.count_matches(",", literal=True).to_numpy() + 1
    rows = pl.Series("row", np.repeat(np.arange(len(bodies), dtype=np.uint32), counts))
    return pl.concat([_NODES.to_frame(), *tables]).insert_column(0, rows)


def parse_vertices(bodies: pl.Series) -> pl.DataFrame:
    """Return the `row`, `lon` and `lat` of each node of each body, if it has a valid location."""
    vertices = parse_nodes(bodies).drop("node")
    return vertices.filter(pl.col("lon").abs() <= 180, pl.col("lat").abs() <= 90)


def parse_lines(bodies: pl.Series) -> GeometryArray:
    """Return each way as a line string, or None if fewer than two of its nodes are located."""
    vertices = parse_vertices(bodies).filter(pl.len().over("row") > 1)
    lines = np.full(len(bodies), None, object)
    if vertices.height:
        coordinates = vertices.select("lon", "lat").to_numpy()
        shapely.linestrings(coordinates, indices=vertices["row"].to_numpy(), out=lines)
    return lines


def escape_text(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_:.-]", lambda match: f"%{ord(match[0]):x}%", text)


def _unescape_values(values: pl.Series) -> pl.Series:
    """Decode OPL's escapes, which are hexadecimal code points between percent signs."""
    escapes = values.str.extract_all("%[0-9a-f]+%").explode().drop_nulls().unique().to_list()
    if not escapes:
        return values
    return values.str.replace_many(escapes, [chr(int(escape[1:-1], 16)) for escape in escapes])
