"""Conversion between geometry literals and shapely geometries in CRS84 (longitude, latitude)."""

import re
from functools import lru_cache

import numpy as np
import pyproj
import shapely
from pyoxigraph import Literal, NamedNode

from kg_core.errors import QueryError
from kg_store.rdf.namespaces import PREFIXES, abbreviate_iri, expand_curie

CRS84 = "http://www.opengis.net/def/crs/OGC/1.3/CRS84"
WKT_LITERAL = NamedNode(expand_curie("geo:wktLiteral"))
GEOJSON_LITERAL = NamedNode(expand_curie("geo:geoJSONLiteral"))

_CRS_PREFIX = re.compile(r"\s*<([^>]*)>")
_EPSG_IRI = re.compile(r"http://www\.opengis\.net/def/crs/EPSG/[0-9.]+/([0-9]{1,6})")
_STORED_POINT = re.compile(r"POINT \((-?[0-9]+\.[0-9]+) (-?[0-8]?[0-9]\.[0-9]+)\)")

# A datum transformation could otherwise download a grid.
pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]


def get_crs_iri(literal: Literal) -> str:
    match = _CRS_PREFIX.match(literal.value)
    return match[1] if match else CRS84


@lru_cache(maxsize=4096)
def parse_geometry(literal: Literal) -> shapely.Geometry:
    """Raise `QueryError` for an invalid geometry literal, and `ValueError` for any other term."""
    text, datatype = literal.value, literal.datatype
    is_geometry_literal = datatype.value.startswith(PREFIXES["geo"])
    if is_geometry_literal and datatype not in (WKT_LITERAL, GEOJSON_LITERAL):
        raise QueryError(
            f"{abbreviate_iri(datatype.value[:200])} is not supported. "
            "Use geo:wktLiteral or geo:geoJSONLiteral."
        )
    if match := _CRS_PREFIX.match(text):
        text = text[match.end() :]
    if is_geometry_literal and not text.strip():
        return shapely.GeometryCollection()
    try:
        geometry = (shapely.from_geojson if datatype == GEOJSON_LITERAL else shapely.from_wkt)(text)
    except (shapely.errors.ShapelyError, NotImplementedError) as error:
        if not is_geometry_literal:
            raise ValueError(text) from None
        raise QueryError(
            f"{text[:80]!r} is not a valid {abbreviate_iri(datatype.value)}: {str(error)[:120]}."
        ) from None
    if (crs := get_crs_iri(literal)) != CRS84:
        geometry = shapely.transform(geometry, _build_transformer(crs).transform, interleaved=False)
    if not (np.abs(shapely.get_coordinates(geometry)) <= (360, 90)).all():
        raise QueryError(
            f"{literal.value[:120]!r} has a coordinate out of range. Longitude comes first, "
            "except in EPSG:4326, where latitude does."
        )
    return geometry


def parse_point(literal: Literal) -> tuple[float, float] | None:
    """Return `(lon, lat)`, or None unless `literal` is a point. A POI's point bypasses shapely."""
    if match := _STORED_POINT.fullmatch(literal.value):
        return float(match[1]), float(match[2])
    return _parse_other_point(literal)


@lru_cache(maxsize=4096)
def _parse_other_point(literal: Literal) -> tuple[float, float] | None:
    geometry = parse_geometry(literal)
    is_point = isinstance(geometry, shapely.Point) and not geometry.is_empty
    return (geometry.x, geometry.y) if is_point else None


def format_geometry(geometry: shapely.Geometry, datatype: NamedNode = WKT_LITERAL) -> Literal:
    if datatype == GEOJSON_LITERAL:
        return Literal(shapely.to_geojson(geometry), datatype=GEOJSON_LITERAL)
    return Literal(shapely.to_wkt(geometry, rounding_precision=-1), datatype=WKT_LITERAL)


@lru_cache(maxsize=16)
def _build_transformer(crs: str) -> pyproj.Transformer:
    """Coordinates are in the axis order that the CRS defines."""
    try:
        if match := _EPSG_IRI.fullmatch(crs):
            source = pyproj.CRS.from_epsg(match[1])
            if source.is_geographic or source.is_projected:
                return pyproj.Transformer.from_crs(source, "OGC:CRS84")
    except pyproj.exceptions.ProjError:
        pass
    raise QueryError(
        f"<{crs[:200]}> is not a supported CRS. Omit it for longitude and latitude, or give an "
        "EPSG code, as in <http://www.opengis.net/def/crs/EPSG/0/4326>."
    )
