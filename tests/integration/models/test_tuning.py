"""When the default model trains, and what it keeps."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import sitekg
from kg_core.schemas import MEASURES, build_table
from kg_models.base import RankingTarget
from kg_models.boosted import ranker
from kg_models.boosted.ranker import Boosted, Pretrained
from tests.support.cities import make_city

FAST_SETTINGS = {"members": 1, "rounds": 5}
BRANDS = np.arange(3)


def make_measured_city():
    """Each region has 12 POIs. Chains hold a larger share of them where `footfall` is higher."""
    random = np.random.default_rng(0)
    footfall, *noise = random.random((6, 100))
    sites = [
        (f"Chain {random.integers(20)}" if random.random() < value**3 / 2 else None, region)
        for region, value in enumerate(footfall)
        for _ in range(12)
    ]
    measures = {"footfall": footfall} | {f"noise {index}": row for index, row in enumerate(noise)}
    rows = [
        {"id": f"{name}-{region}", "name": name, "region": str(region), "value": value}
        for name, values in measures.items()
        for region, value in enumerate(values)
    ]
    return replace(make_city(sites, 100), measures=build_table(MEASURES, pl.DataFrame(rows)))


@pytest.mark.parametrize("read_only", [False, True])
def test_recommend_new_or_changed_city_never_trains(store, monkeypatch, tmp_path, read_only):
    monkeypatch.delattr(ranker, "tune_weights")
    reader = sitekg.Store(store.path, read_only=read_only)
    for region_count in (3, 4):
        store.put_city(make_city([("A", 0), ("A", 1), ("B", 2)], region_count))
        ranking = sitekg.recommend(reader, "testville", "B")
        assert (ranking.model, ranking.stale, len(ranking.regions)) == (
            "boosted",
            False,
            region_count - 1,
        )
        sitekg.report(reader, "testville", "A", tmp_path / "report.html")
    assert not store.get_snapshot().manifest.cities["testville"].models


def test_train_uses_only_the_measure_that_predicts_sites(store, monkeypatch):
    store.put_city(make_measured_city())
    assert "sitekg train" in sitekg.recommend(store, "testville", "Chain 1").note
    summary = sitekg.train(store, "testville", settings=FAST_SETTINGS)
    assert summary.used_measures == ["footfall"]
    assert summary.unused_measures == [f"noise {index}" for index in range(5)]
    ranking = sitekg.recommend(store, "testville", "Chain 1", top=100)
    reasons = [
        r for region in ranking.regions for r in region.reasons if r.topic.startswith("data")
    ]
    assert {reason.topic for reason in reasons} == {"data0"}
    for reason in reasons:
        words = reason.text.replace(",", "").split()
        assert (float(words[2]) > float(words[-1])) == (reason.factor > 1)

    monkeypatch.delattr(ranker, "tune_weights")
    store.put_city(make_city([("A", 0), ("B", 1)]))
    assert sitekg.recommend(store, "testville", "A").stale


def test_fit_tuning_that_validates_worse_keeps_the_pretrained_scores(sample):
    # Random weights that never move rank no better than chance.
    fitted = Boosted.fit(sample, 0, FAST_SETTINGS | {"hidden": [2, 2], "learning_rate": 0})
    assert fitted.tuning.tuned_loss > fitted.tuning.pretrained_loss
    np.testing.assert_array_equal(fitted.score(BRANDS), Pretrained.fit(sample).score(BRANDS))


def test_fit_other_hidden_widths_train_from_random_weights(sample):
    fitted = Boosted.fit(sample, 0, {"members": 1, "hidden": [16, 8], "rounds": 10, "epochs": 10})
    assert fitted.tuning.tuned_loss < fitted.tuning.pretrained_loss
    assert fitted.arrays()["layer_2_weights"].shape == (1, 16, 8)


def test_fit_without_a_topic_gives_it_no_factor(sample):
    fitted = Boosted.fit(sample, 0, FAST_SETTINGS | {"without": ["size/", "own/"]})
    scores = fitted.score_target(RankingTarget(0, 0))
    for reasons in scores.get_reasons(np.arange(20), every=True):
        assert {reason.factor for reason in reasons if reason.topic in ("size", "own")} == {1}
