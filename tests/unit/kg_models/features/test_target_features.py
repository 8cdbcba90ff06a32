"""Feature values on a row of three regions, each about 1.1 km wide."""

import numpy as np
import polars as pl
import pytest

from kg_core.relations import replace_pois
from kg_models.base import RankingTarget
from kg_models.boosted.ranker import Pretrained
from kg_models.features.city_features import compute_city_features
from kg_models.features.extractor import FeatureExtractor
from kg_models.features.target_features import TargetFeatures
from tests.support.cities import BOOKS, CELL, COFFEE, make_city

SITES = [("A", 0), ("A", 0, BOOKS), ("A", 0), ("B", 0), ("C", 2, BOOKS), ("A", 2), ("B", 2)]
KM_PER_CELL = 1.1132


@pytest.fixture(scope="module")
def city():
    """POIs lie at their regions' centres, but the last two lie 0.6 cells east of region 2's."""
    city = make_city(SITES)
    pois = city.pois.with_columns(
        lon=pl.Series([0.5] * 4 + [2.5, 3.1, 3.1]) * CELL,
        lat=CELL / 2,
        region=pl.Series(["0"] * 4 + ["2", None, None]),
    )
    return replace_pois(city, pois)


def create_target(city, **options):
    return RankingTarget(0, city.categories["id"].index_of(COFFEE), **options)


def compute_values(city, name, offset, **options):
    features = compute_city_features(city)
    extractor = FeatureExtractor(features.static, features.aggregates)
    table = TargetFeatures(extractor, create_target(city, **options)).get_features(np.arange(3))
    return pytest.approx(np.exp(table[:, extractor.name_indices[name]]) - offset, abs=0.005)


def test_target_features_context_pois_count_as_nearby_and_not_as_inside(city):
    assert compute_values(city, "own/to_site_0", 0.05) == np.array([0, 1, 0.6]) * KM_PER_CELL
    assert compute_values(city, "own/sites", 1) == [3, 0, 0]
    assert compute_values(city, "own/nearby", 1) == [0, 0, 1]
    assert compute_values(city, "rivals/narrow_around", 0.3) == [0, 0, 1]
    assert compute_values(city, "surroundings/ring_pois", 1) == [0, 0, 2]
    assert compute_values(city, "activity/pois", 0.5) == [4, 0, 1]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, 0, 0]),
        ({"is_lookalike": True}, [3, 0, 0]),
        ({"competitors": (2,)}, [0, 0, 1]),
        ({"competitors": (0, 1, 2)}, [1, 0, 1]),
    ],
)
def test_target_features_competitor_count_follows_the_target(city, options, expected):
    assert compute_values(city, "rivals/narrow_here", 0.3, **options) == expected


def test_get_reasons_named_competitors_replace_the_category(city):
    scores = Pretrained.fit(city).score_target(create_target(city, competitors=(2,)))
    (reasons,) = scores.get_reasons(np.array([2]), every=True)
    assert next(reason.text for reason in reasons if reason.topic == "rivals").startswith(
        "1 site of your named competitors in the region (C), against none in a typical region"
    )
