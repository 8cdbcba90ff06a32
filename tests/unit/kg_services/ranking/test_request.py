import pytest
import shapely

from kg_core.errors import InputError
from kg_services.ranking.request import Limits, RankingRequest

CURVE = "CURVEPOLYGON(CIRCULARSTRING(0 0, 4 0, 4 4, 0 4, 0 0))"
INVALID_POLYGONS = {
    "curve": CURVE,
    "linear curve": "CURVEPOLYGON((0 0, 4 0, 4 4, 0 0))",
    "multisurface": f"MULTISURFACE({CURVE})",
    "curve in collection": f"GEOMETRYCOLLECTION({CURVE})",
    "curve in nested collection": f"GEOMETRYCOLLECTION(GEOMETRYCOLLECTION({CURVE}))",
    "compound curve": "COMPOUNDCURVE(CIRCULARSTRING(0 0, 1 1, 2 0), (2 0, 0 0))",
    "circular string": "CIRCULARSTRING(0 0, 1 1, 2 0)",
    "triangle": "TRIANGLE((0 0, 4 0, 4 4, 0 0))",
    "empty": "POLYGON EMPTY",
    "empty curve": "CURVEPOLYGON EMPTY",
    "empty in collection": "GEOMETRYCOLLECTION(POLYGON EMPTY, POINT(0 0))",
    "empty geojson": '{"type": "Polygon", "coordinates": []}',
    "empty ring": '{"type": "Polygon", "coordinates": [[]]}',
    "empty shapely": shapely.Polygon(),
    "null feature": '{"type": "Feature", "geometry": null, "properties": {}}',
    "overflow": "POLYGON((0 0, 1e999 0, 1 1, 0 0))",
    "overflow geojson": '{"type": "Polygon", "coordinates": [[[0,0],[1e999,0],[1,1],[0,0]]]}',
    "huge": "POLYGON((0 0, 1e308 0, 1e308 1e308, 0 0))",
    "nan": "POLYGON((0 0, nan 0, 1 1, 0 1, 0 0))",
    "point": "POINT(0 0)",
    "shapely line": shapely.LineString([(0, 0), (1, 1)]),
    "surrogate": "POLYGON((\ud800",
    "deep collection": "GEOMETRYCOLLECTION(" * 99_999,
    "deep curve": "COMPOUNDCURVE(" * 99_999,
    "deep json": '{"a":' + '["]",' * 99_999,
    "number": 5,
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("polygon", INVALID_POLYGONS.values(), ids=INVALID_POLYGONS)
def test_request_with_invalid_polygon_raises_without_warning(polygon):
    with pytest.raises(InputError, match=r"`polygon`.*WKT or GeoJSON"):
        RankingRequest("city", "A", limits=Limits(polygon=polygon))


def test_request_with_self_intersecting_polygon_repairs_it():
    limits = Limits(polygon="POLYGON((0 0, 2 2, 2 0, 0 2, 0 0))")
    assert RankingRequest("city", "A", limits=limits).polygon.area == 2


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({}, "brand=None"),
        ({"category": "Hotel", "like": "A"}, "category='Hotel', like='A'"),
        ({"brand": "A", "top": 0}, "`top`.*got 0"),
        ({"brand": "A", "limits": Limits(min_distance=float("nan"))}, "`min_distance`.*got nan"),
        ({"brand": "A", "limits": Limits(where=["rich"])}, "`where`.*income > 50000.*'rich'"),
    ],
)
def test_request_with_invalid_parameter_names_it_and_its_value(parameters, message):
    with pytest.raises(InputError, match=message):
        RankingRequest("city", **parameters)


def test_request_with_string_where_parses_one_condition():
    (condition,) = RankingRequest("city", "A", limits=Limits(where="rent>=1e3")).conditions
    assert (condition.measure, condition.operator, condition.threshold) == ("rent", ">=", 1000)
