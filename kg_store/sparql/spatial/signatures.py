"""The parameters of each supported GeoSPARQL function, by its local name."""

INTERSECTION_TESTS = (
    *("sfContains", "sfCrosses", "sfEquals", "sfIntersects", "sfOverlaps", "sfTouches", "sfWithin"),
    *("ehContains", "ehCoveredBy", "ehCovers", "ehEquals", "ehInside", "ehMeet", "ehOverlap"),
    *("rcc8ec", "rcc8eq", "rcc8ntpp", "rcc8ntppi", "rcc8po", "rcc8tpp", "rcc8tppi"),
)
"""The relations that hold only between geometries that intersect."""

_NAMES_BY_PARAMETERS = {
    ("geometry",): (
        *("asGeoJSON", "asWKT", "boundary", "centroid", "convexHull", "coordinateDimension"),
        *("dimension", "envelope", "getSRID", "isEmpty", "isSimple", "spatialDimension"),
        *("metricArea", "metricLength", "metricPerimeter"),
    ),
    ("geometry", "geometry"): (
        *("difference", "intersection", "symDifference", "union", "metricDistance"),
        *("sfDisjoint", "ehDisjoint", "rcc8dc", *INTERSECTION_TESTS),
    ),
    ("geometry", "unit"): ("area", "length", "perimeter"),
    ("geometry", "geometry", "unit"): ("distance",),
    ("geometry", "geometry", "pattern"): ("relate",),
    ("geometry", "radius"): ("metricBuffer",),
    ("geometry", "radius", "unit"): ("buffer",),
}
SIGNATURES = {
    name: parameters for parameters, names in _NAMES_BY_PARAMETERS.items() for name in names
}
