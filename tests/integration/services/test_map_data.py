"""The outlines, labels and names that the map shows."""

import json
from dataclasses import replace

import polars as pl
import pytest
import shapely

import sitekg
from kg_core.category_search import search_categories
from kg_core.schemas import AREAS, build_table
from kg_core.spatial.spatial_join import find_districts
from kg_services.analyses.statistics import get_districts_geojson, get_outlines_geojson
from tests.support.cities import CELL, make_city


def replace_regions(city, **columns):
    return replace(city, regions=city.regions.with_columns(**columns))


def test_area_filter_agrees_with_the_district_label(store):
    # The triangle's centroid is at a third of its height, and its label point at half of it.
    triangle = shapely.Polygon([(0, 0), (CELL, 0), (0, CELL)]).wkt
    city = make_city([("A", 1)], 2)
    city = replace_regions(city, outline=pl.Series([triangle, city.regions["outline"][1]]))
    outlines = [shapely.box(0, 0, 1, 0.4 * CELL).wkt, shapely.box(0, 0.4 * CELL, 1, 1).wkt]
    areas = build_table(AREAS, {"id": ["0", "1"], "name": ["South", "North"], "outline": outlines})
    city = replace_regions(replace(city, areas=areas), district=find_districts(city.regions, areas))
    store.put_city(city)
    for area, expected in {"North": ["North"], "South": []}.items():
        ranking = sitekg.recommend(store, "testville", "A", limits=sitekg.Limits(area=area))
        assert [region.district for region in ranking.regions] == expected


def test_outlines_give_a_point_inside_a_concave_region(store):
    ring = shapely.box(0, 0, CELL, CELL) - shapely.box(0.003, 0.003, 0.007, CELL)
    store.put_city(replace_regions(make_city([("A", 0)], 1), outline=pl.lit(ring.wkt)))
    (feature,) = json.loads(get_outlines_geojson(store, "testville"))["features"]
    assert not ring.contains(ring.centroid)
    assert ring.contains(shapely.Point(feature["properties"]["point"]))


def test_districts_without_business_areas_are_unions_of_regions(store):
    store.put_city(replace_regions(make_city([("A", 0)]), district=pl.Series(["W", "W", "E"])))
    features = json.loads(get_districts_geojson(store, "testville"))["features"]
    cell_counts = {
        feature["properties"]["name"]: shapely.geometry.shape(feature["geometry"]).area / CELL**2
        for feature in features
    }
    assert cell_counts == pytest.approx({"W": 2, "E": 1}, rel=0.02)


def test_centres_in_regions_of_one_name_get_distinct_names(store):
    sites = [(None, region) for region in [*range(30), *[0] * 20, *[9] * 20, *[25] * 20]]
    store.put_city(replace_regions(make_city([("A", 0), *sites], 30), name=pl.lit("Main Street")))
    names = [centre.name for centre in sitekg.centres(store, "testville").centres]
    assert len(set(names)) == len(names) > 1


@pytest.mark.parametrize("text", ["cafe", "Café", "coffee"])
def test_search_categories_matches_tag_values_and_names(text):
    assert search_categories(text)[0] == "Coffee and Tea Shop"
