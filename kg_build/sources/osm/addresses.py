"""The street addresses of an OpenStreetMap file."""

from pathlib import Path

import polars as pl

from kg_build.sources.osm import opl
from kg_build.sources.osm.extract import Extract
from kg_core.addresses import ADDRESSES

NUMBER_KEY = "addr:housenumber"

_KEYS = {"number": NUMBER_KEY} | {
    name: f"addr:{name}" for name in ("street", "place", "postcode", "city")
}


def read_addresses(path: Path) -> pl.DataFrame:
    """Return the table `ADDRESSES` of a file."""
    extract = Extract(path)
    elements = extract.tagged([NUMBER_KEY])
    ways, relations = extract.complete_ways(elements.filter(type="w")), elements.filter(type="r")
    elements = pl.concat([elements.filter(type="n"), ways, relations])
    return extract_addresses(elements, extract.read_outline_ways(relations))


def extract_addresses(elements: pl.DataFrame, outline_ways: pl.DataFrame) -> pl.DataFrame:
    """Return the table `ADDRESSES`. A building's position is the centre of its bounding box."""
    elements = elements.filter(opl.has_tag(NUMBER_KEY))
    outlines = (
        outline_ways.drop_nulls().group_by(number="relation").agg(pl.col("body").str.join(","))
    )
    relations = elements.filter(type="r").update(outlines, on="number", how="inner")
    elements = pl.concat([elements.filter(pl.col("type") != "r"), relations.sort("number")])
    if elements.is_empty():
        return pl.DataFrame(schema=ADDRESSES)
    coordinates = pl.col("lon", "lat")
    centres = (
        opl.parse_vertices(elements["body"])
        .set_sorted("row")
        .group_by("row", maintain_order=True)
        .agg(((coordinates.min() + coordinates.max()) / 2).round(7))
    )
    return (
        opl.parse_tag_columns(elements, _KEYS)[centres["row"]]
        .hstack(centres)
        .with_columns(street=pl.coalesce("street", "place"))
        .drop_nulls(["number", "street"])
        .select(ADDRESSES.names())
    )
