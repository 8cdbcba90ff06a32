"""An extract's water, parks, railways and place names, under the rules of `ontology/basemap.toml`."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import shapely

from kg_build.readers.boundaries import extract_polygons
from kg_build.sources.osm import opl
from kg_build.sources.osm.shorelines import build_partial_water, build_sea
from kg_core.array_types import FloatArray, GeometryArray
from kg_core.spatial.basemap_schema import (
    BASEMAP,
    EXTENT_KIND,
    build_kind_expression,
    load_basemap_rules,
)

_OUTLIER_SHARE = 0.002
_MAX_OUTLIER_DEGREES = 0.005
_MARGIN_DEGREES = 0.002

_Layer = tuple[pl.DataFrame, GeometryArray]
"""The `kind` and `name` of some features, and their geometries."""


def list_element_keys() -> list[str]:
    """Return the keys of the ways and relations that `extract_basemap` draws."""
    rules = load_basemap_rules()
    tag_lists = [*rules["areas"].values(), *rules["lines"].values()]
    return list(dict.fromkeys(tag.partition("=")[0] for tags in tag_lists for tag in tags))


def build_tag_kind_expression(section: str) -> pl.Expr:
    """Return an element's kind among the rules' `areas` or `lines`, or null."""
    rules = load_basemap_rules()
    kind = pl.coalesce(
        pl.when(_has_any_tag(tags)).then(pl.lit(name)) for name, tags in rules[section].items()
    )
    return pl.when(~_has_any_tag(rules["hidden"])).then(kind)


def extract_basemap(
    elements: pl.DataFrame, outline_ways: pl.DataFrame, land_lon_lat: FloatArray
) -> pl.DataFrame:
    """Return the table `BASEMAP` around `land_lon_lat`, which are `(n, 2)` points on land.

    It is empty for a city on the antimeridian, which no rectangle of longitudes covers.
    """
    extent = _compute_extent(land_lon_lat)
    if extent.bounds[2] - extent.bounds[0] > 180:
        return pl.DataFrame(schema=BASEMAP)
    nodes = elements.filter(type="n").filter(opl.has_tag("place"))
    elements = elements.filter(pl.col("type") != "n").filter(
        opl.has_tag("|".join(list_element_keys()))
    )
    ways, relations = elements.filter(type="w"), elements.filter(type="r")
    coastlines = opl.parse_lines(ways.filter(opl.has_tag("natural", "coastline"))["body"])
    layers = [
        (
            pl.DataFrame({"kind": [EXTENT_KIND, "water"]}),
            np.array([extent, build_sea(coastlines, extent)]),
        ),
        _build_way_areas(ways),
        _build_relation_areas(relations, outline_ways, extent, land_lon_lat),
        _build_lines(ways),
        _build_places(nodes),
    ]
    features = pl.concat([table for table, _ in layers], how="diagonal")
    shapes = np.concatenate([shapes for _, shapes in layers])
    shapely.prepare(extent)
    is_visible = shapely.intersects(extent, shapes) & ~shapely.touches(extent, shapes)
    features, shapes = features.filter(is_visible), shapes[is_visible]
    is_cut = ~shapely.covers(extent, shapes)
    shapes[is_cut] = shapely.intersection(shapes[is_cut], extent)
    geometry = pl.Series("geometry", shapely.to_wkb(shapes).tolist(), pl.Binary)
    return features.select("kind", "name", geometry).cast(BASEMAP)


def _has_any_tag(tags: list[str]) -> pl.Expr:
    return pl.any_horizontal(opl.has_tag(*tag.split("=")) for tag in tags)


def _compute_extent(lon_lat: FloatArray) -> shapely.Polygon:
    """Return the bounding box of `lon_lat` with a margin. An extract often has distant outliers."""
    low, high = np.quantile(lon_lat, [_OUTLIER_SHARE, 1 - _OUTLIER_SHARE], axis=0, method="nearest")
    distances = np.maximum(low - lon_lat, lon_lat - high)
    inliers = lon_lat[(distances <= _MAX_OUTLIER_DEGREES + (high - low) / 30).all(axis=1)]
    margin = _MARGIN_DEGREES + (high - low).max() / 25
    return shapely.box(*inliers.min(axis=0) - margin, *inliers.max(axis=0) + margin)


def _select_features(elements: pl.DataFrame, section: str) -> pl.DataFrame:
    features = elements.with_columns(kind=build_tag_kind_expression(section)).drop_nulls("kind")
    return features.hstack(opl.parse_tag_columns(features, {"name": "name"}))


def _build_way_areas(ways: pl.DataFrame) -> _Layer:
    """A closed way whose nodes the extract lacks in part is closed by a straight line."""
    nodes = pl.col("body").str.extract_all(r"n-?\d+x[^,]*")
    features = _select_features(ways, "areas").filter(nodes.list.first() == nodes.list.last())
    lines = opl.parse_lines(features["body"])
    is_ring = shapely.get_num_points(lines) > 2
    coordinates, indices = shapely.get_coordinates(lines[is_ring], return_index=True)
    rings = shapely.linearrings(coordinates, indices=indices) if is_ring.any() else lines[:0]
    return features.filter(is_ring)["kind", "name"], extract_polygons(shapely.polygons(rings))


def _build_relation_areas(
    relations: pl.DataFrame,
    outline_ways: pl.DataFrame,
    extent: shapely.Polygon,
    land_lon_lat: FloatArray,
) -> _Layer:
    features = _select_features(
        relations.filter(opl.has_tag("type", "multipolygon|boundary")), "areas"
    )
    members = outline_ways.join(
        features.select("kind", "name", relation="number"), on="relation", maintain_order="left"
    )
    groups = (
        members.with_row_index("row")
        .group_by("relation", maintain_order=True)
        .agg(pl.col("kind", "name").first(), "row", is_partial=opl.HAS_GAP.any())
    )
    lines = opl.parse_lines(members["body"])

    def iter_areas() -> Iterator[shapely.Geometry]:
        for kind, rows, is_partial in groups["kind", "row", "is_partial"].iter_rows():
            if is_partial and kind == "water":
                yield build_partial_water(lines[rows], extent, land_lon_lat)
            else:
                yield shapely.build_area(shapely.union_all(lines[rows]))

    return groups["kind", "name"], extract_polygons(np.fromiter(iter_areas(), object))


def _build_lines(ways: pl.DataFrame) -> _Layer:
    features = _select_features(ways.filter(~opl.has_tag("service")), "lines")
    return features["kind", "name"], opl.parse_lines(features["body"])


def _build_places(nodes: pl.DataFrame) -> _Layer:
    places = (
        opl.parse_tag_columns(nodes, {"name": "name", "place": "place"})
        .select("name", kind=build_kind_expression("place", "places"))
        .with_row_index("row")
        .join(opl.parse_vertices(nodes["body"]), on="row", maintain_order="left")
        .drop_nulls()
    )
    return places["kind", "name"], shapely.points(places["lon", "lat"].to_numpy())
