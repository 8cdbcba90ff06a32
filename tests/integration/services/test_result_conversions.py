import copy
import json
import pickle
from dataclasses import asdict, fields, is_dataclass, replace

import pytest
import shapely

import sitekg
from tests.support.cities import CELL, make_city

BRAND = "Blue Heron Coffee"
TARGET = "sampleton", BRAND
# The function, its arguments, a column, that column's first value, and the first geometry's type.
CASES = [
    ("recommend", (*TARGET, 3), "brand", BRAND, "Polygon"),
    ("recommend_all", ("sampleton", 1, "popularity"), "rank", 1, "Polygon"),
    ("plan", (*TARGET, 2), "rank", 1, "Polygon"),
    ("explain", (*TARGET, "180"), "topic", None, None),
    ("score_sites", (*TARGET, [("B", 0, 0), ("A", -29.982, 10.046)]), "region_id", "180", "Point"),
    ("brand_map", TARGET, "name", "Block A1", "Polygon"),
    ("brands", ("sampleton", BRAND), "brand", BRAND, None),
    ("regions", ("sampleton",), "region", "Block A1", None),
    ("backtest", (*TARGET, 20, "popularity"), "model", "popularity", None),
    ("brand_shares", (), "city", "sampleton", None),
    ("centres", ("sampleton",), "rank", 1, "Polygon"),
    ("region", ("sampleton", "180"), "part", "brands", "Polygon"),
    ("statistics", ("sampleton",), "category", "Food and Beverage", None),
]


@pytest.mark.parametrize(("function", "arguments", "column", "expected", "geometry_type"), CASES)
def test_result_converts_to_dataframes_html_and_geojson(
    sample_store, function, arguments, column, expected, geometry_type
):
    result = getattr(sitekg, function)(sample_store, *arguments)
    polars_frame, pandas_frame = result.to_polars(), result.to_pandas()
    expected = expected or result.reasons[0].topic
    assert polars_frame[column][0] == pandas_frame[column][0] == expected
    assert polars_frame.shape == pandas_frame.shape
    assert not any(dtype.is_object() for dtype in polars_frame.dtypes)
    assert f"<td>{expected}</td>" in result._repr_html_()
    assert hasattr(result, "__geo_interface__") == bool(geometry_type)
    if is_dataclass(result):
        assert list(vars(result)) == [field.name for field in fields(result)]
        assert json.dumps(result, default=vars) == json.dumps(asdict(result))
    for clone in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert clone == result
        assert clone.to_polars().equals(polars_frame)
        if geometry_type:
            geojson = json.loads(json.dumps(clone.__geo_interface__, allow_nan=False))
            assert geojson == result.__geo_interface__
            assert geojson["features"][0]["geometry"]["type"] == geometry_type


def test_ranking_geometry_follows_each_region_after_replace(store):
    store.put_city(make_city([("<b>A", 0), ("B", 2)]))
    ranking = sitekg.recommend(store, "testville", "<b>A", model="popularity")
    assert ranking.__geo_interface__ == sitekg.to_geojson(store, [ranking])
    (feature,) = replace(ranking, regions=ranking.regions[1:]).__geo_interface__["features"]
    assert feature["properties"]["region_id"] == "1"
    assert shapely.geometry.shape(feature["geometry"]).equals(shapely.box(CELL, 0, 2 * CELL, CELL))
    assert "<b>" not in ranking._repr_html_()


def test_empty_result_keeps_its_columns(sample_store):
    limits = sitekg.Limits(polygon=shapely.box(0, 0, 1, 1))
    plan = sitekg.plan(sample_store, *TARGET, 2, limits=limits)
    columns = sitekg.plan(sample_store, *TARGET, 2).to_polars().columns
    assert (plan.to_polars().columns, plan.__geo_interface__["features"]) == (columns, [])
    assert sitekg.regions(sample_store, "sampleton", offset=999).to_pandas().shape == (0, 6)
