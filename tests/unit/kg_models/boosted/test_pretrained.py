from dataclasses import replace
from importlib.resources import files
from itertools import combinations

import numpy as np
import polars as pl
import pytest
import shapely

from kg_models.boosted.pretrained import (
    WEIGHTS_DIRECTORY,
    load_card,
    load_pretrained_weights,
    select_weights_file,
)
from kg_models.boosted.ranker import Boosted, Pretrained
from kg_models.features.city_features import compute_city_features
from tests.support.cities import make_city

CITY = make_city([("A", 0), ("A", 1), ("B", 1), ("B", 1), ("B", 2), ("C", 1)])
POINTS = {
    "chicago": (-87.63, 41.88),
    "nyc": (-73.98, 40.75),
    "singapore": (103.85, 1.29),
    "tokyo": (139.77, 35.68),
    "macau": (113.54, 22.19),
    "newport": (-3.0, 51.59),
}


def move_pois(points, name="testville"):
    lon, lat = np.resize(points, (CITY.pois.height, 2)).T
    return replace(
        CITY, id=name, pois=CITY.pois.with_columns(lon=pl.Series(lon), lat=pl.Series(lat))
    )


@pytest.mark.parametrize("locations", [*combinations(POINTS, 1), ("chicago", "nyc")])
def test_select_weights_file_covered_location_is_left_out_whatever_the_name(locations):
    file_name = select_weights_file(move_pois([POINTS[location] for location in locations]))
    pool = load_card()["pools"][file_name]
    assert pool
    assert not set(locations) & set(pool)


def test_select_weights_file_pooled_name_elsewhere_gets_the_whole_pool():
    file_name = select_weights_file(move_pois([(13.4, 52.5)], name="chicago"))
    assert load_card()["pools"][file_name] == list(load_card()["locations"])


def test_load_pretrained_weights_city_in_every_pool_ranks_by_poi_count():
    weights = load_pretrained_weights(move_pois(list(POINTS.values()))).fold_scaling()
    scores = Boosted(CITY, compute_city_features(CITY), weights).score(np.array([0]))[0]
    np.testing.assert_allclose(scores, np.array([1.5, 4.5, 1.5]) / 7.5, rtol=1e-5)


def test_card_locations_do_not_overlap():
    boxes = [shapely.box(*location["bounds"]) for location in load_card()["locations"].values()]
    assert not any(first.intersects(second) for first, second in combinations(boxes, 2))


def test_weights_files_are_small_and_name_the_current_features():
    directory = files("kg_models.boosted") / WEIGHTS_DIRECTORY
    sizes = [len(path.read_bytes()) for path in directory.iterdir()]
    assert max(sizes) < 500_000
    assert sum(sizes) < 5_000_000
    names = set(Pretrained.fit(CITY).feature_names)
    assert set(load_card()["feature_names"]) == names
    for file_name in load_card()["pools"]:
        assert set(np.load(directory / file_name)["feature_names"]) == names
