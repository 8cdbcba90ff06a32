"""The GeoSPARQL functions that Oxigraph lacks, or has only for some geometries, units or CRSs.

Measurements are on the WGS 84 ellipsoid, and resulting geometries are in CRS84.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import shapely
from pyoxigraph import Literal, NamedNode

from kg_core.errors import QueryError
from kg_core.spatial.projection import WGS84, LocalProjection
from kg_store.rdf.namespaces import expand_curie
from kg_store.sparql.spatial.literals import (
    format_geometry,
    get_crs_iri,
    parse_geometry,
    parse_point,
)
from kg_store.sparql.spatial.units import get_unit_factor

Function = Callable[..., Literal | None]

_METRE = NamedNode(expand_curie("uom:metre"))
_SQUARE_METRE = NamedNode(expand_curie("unit:M2"))
_BUFFER_QUARTER_SEGMENTS = 32


def compute_distance(first: Literal, second: Literal, unit: NamedNode = _METRE) -> Literal | None:
    """Return the shortest distance, or None if a geometry is empty."""
    metres_per_unit = get_unit_factor(unit.value)
    start, end = parse_point(first), parse_point(second)
    if not (start and end):
        geometries = np.array([parse_geometry(first), parse_geometry(second)])
        if shapely.is_empty(geometries).any():
            return None
        projection = _get_projection(*shapely.get_coordinates(geometries)[0].round(1))
        shortest_line = shapely.shortest_line(*projection.project_geometries(geometries))
        start, end = map(tuple, projection.to_degrees(shapely.get_coordinates(shortest_line)))
    return Literal(float(WGS84.inv(start[0], start[1], end[0], end[1])[2]) / metres_per_unit)


@lru_cache(maxsize=4096)
def compute_buffer(literal: Literal, radius: Literal, unit: NamedNode = _METRE) -> Literal:
    metres = float(radius.value) * get_unit_factor(unit.value)
    geometries = np.array([parse_geometry(literal)])
    if shapely.is_empty(geometries[0]):
        return format_geometry(shapely.Polygon(), literal.datatype)
    projection = LocalProjection.from_geometries(geometries)
    projected = projection.project_geometries(geometries)[0]
    buffered = shapely.buffer(projected, metres, quad_segs=_BUFFER_QUARTER_SEGMENTS)
    return format_geometry(shapely.transform(buffered, projection.to_degrees), literal.datatype)


def compute_area(literal: Literal, unit: NamedNode = _SQUARE_METRE) -> Literal:
    square_metres_per_unit = get_unit_factor(unit.value, "area")
    polygons = shapely.orient_polygons(_list_parts(literal, min_dimension=2))
    area = sum(WGS84.geometry_area_perimeter(polygon)[0] for polygon in polygons)
    return Literal(area / square_metres_per_unit)


def compute_length(literal: Literal, unit: NamedNode = _METRE) -> Literal:
    """Return the total length of the lines and of the polygons' rings."""
    metres_per_unit = get_unit_factor(unit.value)
    lines = [
        line
        for part in _list_parts(literal, min_dimension=1)
        for line in (shapely.get_rings(part) if isinstance(part, shapely.Polygon) else [part])
    ]
    return Literal(sum(map(WGS84.geometry_length, lines)) / metres_per_unit)


@lru_cache(maxsize=64)
def _get_projection(lon: float, lat: float) -> LocalProjection:
    return LocalProjection(np.array([[lon, lat]]))


def _list_parts(literal: Literal, min_dimension: int) -> list[shapely.Geometry]:
    parts, pending = [], [parse_geometry(literal)]
    while pending:
        if hasattr(geometry := pending.pop(), "geoms"):
            pending += geometry.geoms
        elif shapely.get_dimensions(geometry) >= min_dimension and not geometry.is_empty:
            parts.append(geometry)
    return parts


def _apply_operation(operation: Callable[..., shapely.Geometry], *literals: Literal) -> Literal:
    return format_geometry(operation(*map(parse_geometry, literals)), literals[0].datatype)


def _get_srid(literal: Literal) -> Literal:
    parse_geometry(literal)
    return Literal(get_crs_iri(literal), datatype=NamedNode(expand_curie("xsd:anyURI")))


FUNCTIONS: dict[str, Function] = {
    "distance": compute_distance,
    "metricDistance": compute_distance,
    "buffer": compute_buffer,
    "metricBuffer": compute_buffer,
    "area": compute_area,
    "metricArea": compute_area,
    **dict.fromkeys(("length", "metricLength", "perimeter", "metricPerimeter"), compute_length),
    "boundary": partial(_apply_operation, shapely.boundary),
    "difference": partial(_apply_operation, shapely.difference),
    "intersection": partial(_apply_operation, shapely.intersection),
    "symDifference": partial(_apply_operation, shapely.symmetric_difference),
    "union": partial(_apply_operation, shapely.union),
    "asWKT": lambda literal: format_geometry(parse_geometry(literal)),
    "getSRID": _get_srid,
}


def bind_functions(errors: list[QueryError]) -> dict[NamedNode, Function]:
    """Return the functions for one query. The first `QueryError` is appended to `errors`.

    Oxigraph turns every exception into an unbound value, as SPARQL specifies for a type error.
    """

    def call_function(function: Function, *arguments: object) -> Literal | None:
        try:
            return None if errors else function(*arguments)
        except QueryError as error:
            errors.append(error)
            return None

    return {
        NamedNode(expand_curie(f"geof:{name}")): partial(call_function, function)
        for name, function in FUNCTIONS.items()
    }
