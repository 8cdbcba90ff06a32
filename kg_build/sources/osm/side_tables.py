"""The tables that a build from OpenStreetMap keeps beside its graph."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from kg_build.sources.osm import addresses, basemap
from kg_build.sources.osm.extract import Extract
from kg_build.sources.osm.opl import has_tag
from kg_build.sources.osm.streets import extract_streets
from kg_core.array_types import BoolArray, FloatArray
from kg_core.spatial.planar_projection import PlanarProjection
from kg_core.spatial.street_schema import UNITS_PER_DEGREE

NODE_KEYS = ("barrier", addresses.NUMBER_KEY)
"""The `node_keys` to pass to `Extract.tagged`."""

MARGIN_METRES = 20_000


@dataclass(frozen=True)
class SideElements:
    """`outline_ways` is the result of `Extract.read_outline_ways` for the relations of `elements`."""

    elements: pl.DataFrame
    outline_ways: pl.DataFrame


def list_area_keys() -> list[str]:
    """Return the `relation_keys` to pass to `Extract.tagged`."""
    return [addresses.NUMBER_KEY, *basemap.list_element_keys()]


def build_relation_filter() -> pl.Expr:
    """Return an expression that tests whether a side table needs a relation's outline."""
    return has_tag(addresses.NUMBER_KEY) | basemap.build_tag_kind_expression("areas").is_not_null()


def read_side_elements(
    extract: Extract, elements: pl.DataFrame, outline_ways: pl.DataFrame
) -> SideElements:
    """Replace the ways of `elements`, the result of `Extract.tagged`, by those of the side tables."""
    ways = extract.read_tagged_ways(["highway", *list_area_keys()])
    return SideElements(pl.concat([elements.filter(pl.col("type") != "w"), ways]), outline_ways)


def build_side_tables(source: SideElements, poi_lon_lat: FloatArray) -> dict[str, pl.DataFrame]:
    """Return each non-empty side table by name, for the surroundings of the `(n, 2)` POIs."""
    streets = extract_streets(source.elements)
    starts = streets.select(pl.col("lon", "lat").list.first()).to_numpy() / UNITS_PER_DEGREE
    is_near = _compute_near_mask(starts, poi_lon_lat)
    is_on_land = is_near & ~(streets["is_bridge"] | streets["is_tunnel"]).to_numpy()
    points = addresses.extract_addresses(source.elements, source.outline_ways)
    tables = {
        "streets": streets.filter(is_near),
        "addresses": points.filter(
            _compute_near_mask(points["lon", "lat"].to_numpy(), poi_lon_lat)
        ),
        "basemap": basemap.extract_basemap(
            source.elements, source.outline_ways, np.vstack([poi_lon_lat, starts[is_on_land]])
        ),
    }
    return {name: table for name, table in tables.items() if table.height}


def _compute_near_mask(lon_lat: FloatArray, poi_lon_lat: FloatArray) -> BoolArray:
    """Return which of `lon_lat` are within `MARGIN_METRES` of the bounding box of `poi_lon_lat`."""
    projection = PlanarProjection(poi_lon_lat)
    xy, poi_xy = projection.to_metres(lon_lat), projection.to_metres(poi_lon_lat)
    distances = np.maximum(poi_xy.min(axis=0) - xy, xy - poi_xy.max(axis=0))
    return np.asarray(distances.max(axis=1) <= MARGIN_METRES)
