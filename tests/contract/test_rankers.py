"""The contract of every registered ranker."""

import numpy as np
import polars as pl
import pytest

from kg_core.relations import replace_pois
from kg_models.checkpoint import Checkpoint, save_model
from kg_models.evaluation.splits import split_for_test
from kg_models.registry import RANKERS, fit_ranker, get_ranker_class
from tests.support.cities import BOOKS, COFFEE, make_city

pytestmark = pytest.mark.parametrize("name", RANKERS)


def get_fast_settings(name):
    """Few steps are enough for this city."""
    return (
        {"steps": 40, "check_every": 20, "batch": 256, "learning_rate": 0.02}
        if get_ranker_class(name).uses_device
        else {}
    )


def make_two_cluster_city():
    """Coffee chains are in regions 0 to 19, and book chains in 20 to 39. The last ten are empty."""
    random = np.random.default_rng(0)
    sites = [
        (f"{category} {index:02}", int(region) + start, category)
        for category, start in ((BOOKS, 20), (COFFEE, 0))
        for index in range(30)
        for region in random.choice(20, 10, replace=False)
    ]
    return make_city(sites, regions=50)


@pytest.fixture(scope="module")
def city():
    return make_two_cluster_city()


@pytest.fixture(scope="module")
def get_fitted_ranker(city):
    rankers = {}

    def get_ranker(name):
        if name not in rankers:
            rankers[name] = fit_ranker(name, city, 1, get_fast_settings(name))
        return rankers[name]

    return get_ranker


ALL_BRANDS = np.arange(60)


def test_score_all_brands_is_finite(get_fitted_ranker, name):
    scores = get_fitted_ranker(name).score(ALL_BRANDS)
    assert scores.shape == (60, 50)
    assert np.isfinite(scores).all()


def test_score_in_another_batch_is_equal(get_fitted_ranker, name):
    all_scores = get_fitted_ranker(name).score(ALL_BRANDS)
    np.testing.assert_allclose(
        get_fitted_ranker(name).score(np.array([41, 3])), all_scores[[41, 3]], 1e-3, 1e-5
    )


def test_fit_same_seed_gives_equal_scores(get_fitted_ranker, city, name):
    refitted = fit_ranker(name, city, 1, get_fast_settings(name))
    np.testing.assert_array_equal(
        refitted.score(ALL_BRANDS), get_fitted_ranker(name).score(ALL_BRANDS)
    )


def test_checkpoint_round_trip_keeps_scores_without_tables(get_fitted_ranker, city, name, tmp_path):
    save_model(name, 1, {}, get_fitted_ranker(name), city, tmp_path)
    loaded = Checkpoint(tmp_path, city.id).load_ranker(city)
    np.testing.assert_allclose(
        loaded.score(ALL_BRANDS), get_fitted_ranker(name).score(ALL_BRANDS), 1e-3, 1e-5
    )
    assert {file.suffix for file in tmp_path.iterdir()} == {".json", ".npz"}


def test_fit_moved_holdout_sites_change_no_score(city, name):
    visible = split_for_test(city, "paper").visible
    moved = city.pois.with_columns(
        pl.when(pl.col("id").is_in(visible.pois["id"].implode()))
        .then(column)
        .otherwise(pl.lit(value))
        for column, value in {
            "region": "49",
            "lon": 0.095,
            "lat": 0.045,
            "category": "bank",
        }.items()
    )
    other = split_for_test(replace_pois(city, moved), "paper").visible
    np.testing.assert_array_equal(
        *(
            fit_ranker(name, visible_city, 1, get_fast_settings(name)).score(ALL_BRANDS)
            for visible_city in (visible, other)
        )
    )


def test_fit_planted_pattern_is_recovered(get_fitted_ranker, name):
    scores = get_fitted_ranker(name).score(ALL_BRANDS)
    books, coffee = scores[:30], scores[30:]
    if name == "popularity":
        assert scores[:, :40].min() > scores[:, 40:].max()
    else:
        assert (books[:, 20:40].mean(axis=1) > books[:, :20].mean(axis=1)).mean() > 0.9
        assert (coffee[:, :20].mean(axis=1) > coffee[:, 20:40].mean(axis=1)).mean() > 0.9


@pytest.mark.parametrize(
    "sites",
    [[("A", 0), ("A", 1), ("A", 2), ("B", 1)], [("A", 0)], [("A", 0)] * 9 + [(None, 1)]],
    ids=["one brand everywhere", "one site", "one region"],
)
def test_fit_tiny_city_gives_finite_scores(name, sites):
    tiny = make_city(sites)
    scores = fit_ranker(name, tiny, 0, get_fast_settings(name)).score(np.arange(tiny.brands.height))
    assert scores.shape == (tiny.brands.height, 3)
    assert np.isfinite(scores).all()
