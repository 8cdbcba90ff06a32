import random
from collections import Counter
from functools import partial

import pyoxigraph
import pytest

from kg_core.errors import QueryError
from kg_store.rdf.namespaces import PREFIXES
from kg_store.sparql.spatial.execution import run_spatial_query
from kg_store.sparql.spatial.filter_rewrite import build_store_index
from kg_store.sparql.spatial.functions import bind_functions
from kg_store.sparql.spatial.signatures import SIGNATURES
from kg_store.sparql.tokens import tokenize_query

EPSG = "http://www.opengis.net/def/crs/EPSG/0/"
# On the equator, 0.01 degrees are 1,113.19 m of longitude and 1,105.74 m of latitude.
SQUARE_WKT = "POLYGON((0.01 -0.01, 0.02 -0.01, 0.02 0.01, 0.01 0.01, 0.01 -0.01))"


def format_wkt(text):
    return f'"{text}"^^geo:wktLiteral'


ORIGIN, EAST, SQUARE = map(format_wkt, ("POINT(0 0)", "POINT(0.01 0)", SQUARE_WKT))
GEOJSON = """'{"type": "Point", "coordinates": [0.01, 0]}'^^geo:geoJSONLiteral"""


@pytest.fixture(scope="module")
def graph():
    """Points around the origin, across the antimeridian and near the pole, and one polygon."""
    generator = random.Random(0)
    texts = [SQUARE_WKT]
    for lon, lat in [(0, 0), (180, 60), (0, 89.98)] * 25:
        lon = (lon + generator.uniform(-0.02, 0.02) + 180) % 360 - 180
        texts.append(f"POINT ({lon:.6f} {lat + generator.uniform(-0.02, 0.02):.6f})")
    statements = " ".join(
        f"<a:{index}> <a:kind> {index % 4} ; geo:hasGeometry <a:g{index}> . "
        f"<a:g{index}> geo:asWKT {format_wkt(text)} ."
        for index, text in enumerate(texts)
    )
    store = pyoxigraph.Store()
    store.update(f"INSERT DATA {{ GRAPH <a:graph> {{ {statements} }} }}", prefixes=PREFIXES)
    return store


def run_query(graph, query):
    """Return the solutions, and whether the query that ran had been rewritten."""
    executed_queries, errors = [], []

    def run_recorded(text, **options):
        executed_queries.append(text)
        return graph.query(text, prefixes=PREFIXES, use_default_graph_as_union=True, **options)

    tree = tokenize_query(query)
    rows = list(run_spatial_query(tree, run_recorded, partial(build_store_index, graph), errors))
    if errors:
        raise errors[0]
    return rows, executed_queries[-1].count("VALUES") > query.count("VALUES")


def evaluate_expression(graph, expression):
    term = run_query(graph, f"SELECT ({expression} AS ?x) {{}}")[0][0][0]
    return term and term.value


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (f"geof:distance({ORIGIN}, {SQUARE}, uom:metre)", 1113.19),
        (f"geof:distance({ORIGIN}, {EAST}, unit:KiloM)", 1.11319),
        (f"geof:distance({ORIGIN}, {EAST}, '{PREFIXES['unit']}MI'^^xsd:anyURI)", 0.691707),
        (f"geof:metricDistance({ORIGIN}, {GEOJSON})", 1113.19),
        (f"geof:metricDistance({ORIGIN}, {format_wkt(f'<{EPSG}4326> POINT(0.01 0)')})", 1105.74),
        (f"geof:metricDistance({ORIGIN}, {format_wkt(f'<{EPSG}3857> POINT(500 0)')})", 500),
        (f"geof:metricArea({SQUARE})", 1113.19 * 2 * 1105.74),
        (f"geof:area({SQUARE}, unit:KiloM2)", 1.11319 * 2 * 1.10574),
        (f"geof:metricPerimeter({SQUARE})", 2 * 1113.19 + 4 * 1105.74),
        (f"geof:metricLength({format_wkt('LINESTRING(0 0, 0.01 0)')})", 1113.19),
        (f"geof:metricDistance(geof:metricBuffer({GEOJSON}, 100), {ORIGIN})", 1013.19),
    ],
)
def test_measurement_is_on_ellipsoid(graph, expression, expected):
    assert float(evaluate_expression(graph, expression)) == pytest.approx(expected, rel=2e-5)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (f"geof:sfIntersects(geof:buffer({ORIGIN}, 1120, uom:metre), {SQUARE})", "true"),
        (f"geof:sfIntersects(geof:buffer({ORIGIN}, 1.1, unit:KiloM), {SQUARE})", "false"),
        (f"geof:sfTouches(geof:boundary({SQUARE}), {SQUARE})", "true"),
        (f"geof:sfWithin({format_wkt(f'<{EPSG}4326> POINT(0 0.015)')}, {SQUARE})", "true"),
        (f"geof:sfWithin('POINT(0.015 0)', {SQUARE})", "true"),
        (f"geof:sfEquals(geof:intersection({GEOJSON}, {SQUARE}), {EAST})", "true"),
        (f"geof:getSRID({format_wkt(f'<{EPSG}4326> POINT(0 0)')})", f"{EPSG}4326"),
        (f"geof:isEmpty({format_wkt('')})", "true"),
        (f"geof:distance({format_wkt('POINT EMPTY')}, {EAST}, uom:metre)", None),
        (f"geof:metricDistance({EAST}, {format_wkt('')})", None),
        (f"geof:distance({ORIGIN}, 'nonsense', uom:metre)", None),
    ],
)
def test_function_returns_expected_value(graph, expression, expected):
    assert evaluate_expression(graph, expression) == expected


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        (f"geof:distance({ORIGIN}, {EAST})", "column 9.*uom:metre, or call geof:metricDistance"),
        (f"geof:distance({ORIGIN}, {EAST}, uom:degree)", "uom:degree is not a supported unit"),
        (f"geof:distance({ORIGIN}, {EAST}, IRI('a:unit'))", "a:unit is not a supported unit"),
        (f"geof:area({SQUARE}, uom:metre)", "unit of area"),
        (f"geof:distanse({ORIGIN}, {EAST}, uom:metre)", "Did you mean geof:distance"),
        (f"geof:centroid({format_wkt('POINT(1, 2)')})", "not a valid geo:wktLiteral"),
        (f"geof:centroid({format_wkt('POINT(35.6 139.7)')})", "Longitude comes first"),
        (f"geof:centroid({format_wkt('<file:///crs> POINT(0 0)')})", "not a supported CRS"),
        ("geof:centroid('<gml/>'^^geo:gmlLiteral)", "geo:gmlLiteral is not supported"),
    ],
)
def test_unsupported_call_raises_with_cause(graph, expression, cause):
    with pytest.raises(QueryError, match=cause):
        evaluate_expression(graph, expression)


@pytest.mark.parametrize("name", SIGNATURES)
def test_advertised_function_returns_value(graph, name):
    unit = "unit:M2" if name == "area" else "uom:metre"
    values = {"geometry": SQUARE, "unit": unit, "radius": "5", "pattern": "'T********'"}
    arguments = ", ".join(values[parameter] for parameter in SIGNATURES[name])
    assert evaluate_expression(graph, f"geof:{name}({arguments})") is not None


WKT = "?p geo:hasGeometry/geo:asWKT ?w"
NEAR = f"geof:distance(?w, {ORIGIN}, uom:metre) < 1500"
ANCHORS = "?q <a:kind> 1 ; geo:hasGeometry/geo:asWKT ?h"
PAIR = "geof:metricDistance(?h, ?w)"
INDEXED_PATTERNS = [
    f"{WKT} FILTER ({NEAR})",
    f"FILTER (?k<2&&({NEAR})&&?k>0) {WKT} ; <a:kind> ?k .",
    f"?p geo:hasGeometry [ geo:asWKT ?w ] FILTER (1.5 >= geof:distance({GEOJSON}, $w, unit:KiloM))",
    f"GRAPH ?g {{ {WKT} }} FILTER ({NEAR})",
    f"GRAPH ?g {{ {ANCHORS} . {WKT} FILTER ({PAIR} < 900) }}",
    f"{WKT} FILTER geof:sfWithin(?w, geof:buffer({ORIGIN}, 1500, uom:metre))",
    f"{WKT} FILTER (geof:sfContains({SQUARE}, ?w))",
    f"{WKT} FILTER (geof:metricDistance(?w, {format_wkt(f'<{EPSG}4326> POINT(60 180)')}) < 1500)",
    f"{WKT} FILTER (geof:metricDistance(?w, {format_wkt('POINT(170 89.99)')}) < 3000)",
    f"{WKT} BIND ({ORIGIN} AS ?h) BIND (FLOOR({PAIR}) AS ?d) FILTER (?d <= 1113)",
    f"VALUES (?h ?r) {{ ({ORIGIN} 1200) ({EAST} 2000) }} {WKT} FILTER ({PAIR} < ?r)",
    f"{WKT} . <a:1> geo:hasGeometry/geo:asWKT ?h FILTER ({PAIR} < 1500)",
    f"{ANCHORS} . ?q <a:kind> ?k . ?p <a:kind> ?k . {WKT} FILTER ({PAIR} < 1500)",
    f"{{ SELECT ?h {{ {ANCHORS} }} }} {{ SELECT ?w {{ {WKT} }} }} FILTER ({PAIR} < 900)",
    f"?p <a:kind> ?k OPTIONAL {{ {WKT} FILTER ({NEAR}) }}",
    f"?p <a:kind> ?k FILTER NOT EXISTS {{ {WKT} FILTER ({NEAR}) }}",
    f"{WKT} MINUS {{ ?p <a:kind> 1 }} OPTIONAL {{ ?p <a:kind> ?k }} FILTER ({NEAR})",
]
OTHER_PATTERNS = [
    f"{WKT} FILTER ({NEAR} || ?p = <a:2>)",
    f"{WKT} FILTER (!({NEAR}))",
    f"{WKT} FILTER (geof:distance(?w, {ORIGIN}, uom:metre) > 1500)",
    f"{WKT} FILTER (geof:sfDisjoint(?w, {SQUARE}))",
    f"VALUES ?w {{ {EAST} }} FILTER ({NEAR})",
    f"{{ {WKT} }} UNION {{ BIND ({EAST} AS ?w) }} FILTER ({NEAR})",
    f"?p <a:kind> ?k OPTIONAL {{ ?p <a:kind> 1 . {WKT} }} FILTER ({NEAR})",
    f"{ANCHORS} OPTIONAL {{ {WKT} FILTER ({PAIR} < 900) }}",
    f"{WKT} FILTER (geof:metricDistance(?w, {ORIGIN}) < STRLEN(STR(?p)) * 400)",
]


@pytest.mark.parametrize("pattern", INDEXED_PATTERNS + OTHER_PATTERNS)
def test_rewritten_query_returns_same_solutions_as_scan(graph, pattern):
    query = f"SELECT * {{ {pattern} }}"
    functions = bind_functions([])
    expected = graph.query(
        query, prefixes=PREFIXES, use_default_graph_as_union=True, custom_functions=functions
    )
    actual, is_rewritten = run_query(graph, query)
    assert actual
    assert Counter(map(tuple, actual)) == Counter(map(tuple, expected))
    assert is_rewritten or pattern not in INDEXED_PATTERNS
