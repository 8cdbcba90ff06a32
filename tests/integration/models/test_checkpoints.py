"""Saved weights, applied to the build that they were trained on and to other builds."""

import gc
import json
import shutil
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import sitekg
from kg_core.schemas import MEASURES, build_table
from kg_models.baselines.stored import StoredRanker
from kg_models.boosted.ranker import Boosted
from kg_models.checkpoint import Checkpoint, rewrite_checkpoint, save_model
from kg_models.features.city_features import FEATURE_CACHE_FILE
from kg_services import model_manager
from kg_services.city_context import get_city_context
from kg_services.model_manager import apply_model_to_city, open_model, prepare_store
from tests.support.cities import make_city

STORES = Path(__file__).parents[2] / "compatibility" / "stores"
SITES = [(brand, (index * step) % 6) for step, brand in enumerate("ABC", 1) for index in range(4)]
SETTINGS = {"least_chain_sites": 1, "members": 2, "rounds": 5, "rule": {"data0/rank": 1}}
BRANDS = np.arange(3)


class ArrayRanker(sitekg.Ranker):
    """A baseline whose arrays are given."""

    fit = score = None

    def __init__(self, **arrays):
        self._arrays = arrays

    def arrays(self):
        return self._arrays


def add_measures(city, **measures):
    rows = [
        {"id": f"{name}-{region}", "name": name, "region": str(region), "value": float(value)}
        for name, values in measures.items()
        for region, value in enumerate(values)
    ]
    return replace(city, measures=build_table(MEASURES, pl.DataFrame(rows)))


def read_all_arrays(directory):
    return dict(np.load(directory / "arrays.npz"))


@pytest.fixture(scope="module")
def city():
    return add_measures(make_city(SITES, 6), rent=[5, 1, 4, 2, 6, 3])


@pytest.fixture(scope="module")
def boosted(city):
    return Boosted.fit(city, 0, SETTINGS)


def test_boosted_weights_in_another_order_give_equal_scores(city, boosted):
    arrays = dict(boosted.arrays())
    order = np.random.default_rng(0).permutation(len(arrays["feature_names"]))
    for key in ("feature_names", "linear_weights"):
        arrays[key] = arrays[key][order]
    arrays["layer_1_weights"] = arrays["layer_1_weights"][:, order]
    np.testing.assert_allclose(
        Boosted.restore(city, arrays).score(BRANDS), boosted.score(BRANDS), 1e-4
    )


def test_boosted_new_measure_that_sorts_first_changes_no_score(city, boosted):
    extended = add_measures(city, age=[6, 5, 4, 3, 2, 1], rent=[5, 1, 4, 2, 6, 3])
    np.testing.assert_allclose(
        boosted.transfer_to(extended).score(BRANDS), boosted.score(BRANDS), 1e-4
    )


@pytest.mark.parametrize("setting_name", ["data0/rank", "brand/family_0", "companions/broad_0"])
def test_boosted_rule_with_a_numbered_name_weights_one_feature(city, setting_name):
    arrays = Boosted.fit(city, 0, {"rule": {setting_name: 2}}).arrays()
    assert arrays["linear_weights"].sum() == 2


def test_rewrite_checkpoint_removed_measure_leaves_no_name(city, boosted, tmp_path_factory):
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("target")
    public_city = make_city(SITES, 6)
    save_model("boosted", 0, SETTINGS, boosted, city, source)
    rewrite_checkpoint(source, target, public_city)
    assert "data/rank/rent" in read_all_arrays(source)["feature_names"]
    assert not any("rent" in name for name in read_all_arrays(target)["feature_names"])
    np.testing.assert_allclose(
        Checkpoint(target, city.id).load_ranker(public_city).score(BRANDS),
        boosted.transfer_to(public_city).score(BRANDS),
    )


def test_rewrite_checkpoint_removed_brand_leaves_no_id_or_row(city, tmp_path_factory):
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("target")
    scores = np.arange(18.0).reshape(3, 6)
    save_model("lr", 0, {}, ArrayRanker(scores=scores), city, source)
    rewrite_checkpoint(source, target, make_city([("A", 0), ("C", 1)], 6))
    arrays = read_all_arrays(target)
    assert arrays["brand_ids"].tolist() == ["A", "C"]
    np.testing.assert_array_equal(arrays["scores"], scores[[0, 2]])


def test_stored_ranker_renumbered_and_new_rows_follow_ids_and_outlines(tmp_path):
    factors = ArrayRanker(brands=np.array([[2.0]]), regions=np.array([[1.0], [-2.0], [3.0]]))
    save_model("mf-bpr", 0, {}, factors, make_city([("B", 0)], 3), tmp_path)
    rebuilt = make_city([("A", 0), ("B", 0)], 4)
    rebuilt = replace(rebuilt, regions=rebuilt.regions.with_columns(pl.col("outline").reverse()))
    ranker = Checkpoint(tmp_path, rebuilt.id).load_ranker(rebuilt)
    assert isinstance(ranker, StoredRanker)
    assert (ranker.has_brand(0), ranker.has_brand(1)) == (False, True)
    new_score, *known_scores = ranker.score(np.array([1]))[0]
    assert known_scores == [6, -4, 2]
    assert -np.inf < new_score < -4
    with pytest.raises(sitekg.ModelError, match="'A' is newer"):
        ranker.score(np.array([0]))


def test_save_model_nan_weight_raises(city, tmp_path):
    with pytest.raises(sitekg.ModelError, match="lr diverged"):
        save_model("lr", 0, {}, ArrayRanker(scores=np.array([[np.nan]])), city, tmp_path)


def test_checkpoint_missing_array_or_card_key_raises(city, tmp_path):
    save_model("mf-bpr", 0, {}, ArrayRanker(brands=np.ones((3, 1))), city, tmp_path)
    with pytest.raises(sitekg.ModelError, match="has no array 'regions'"):
        Checkpoint(tmp_path, city.id).load_ranker(city)
    card = json.loads((tmp_path / "model.json").read_text())
    del card["seed"]
    (tmp_path / "model.json").write_text(json.dumps(card))
    with pytest.raises(sitekg.ModelError, match=r"model\.json is missing or damaged"):
        Checkpoint(tmp_path, city.id)


@pytest.mark.parametrize("mode", ["read-only", "rewritten", "writable"])
def test_open_model_version_1_ranks_and_keeps_baseline_scores_and_seed(tmp_path, mode):
    path = shutil.copytree(STORES / "format-1-trained", tmp_path / "store")
    if mode == "rewritten":
        tables = sitekg.Store(path, read_only=True).get_snapshot().read_city("testville")
        for directory in list(path.glob("models/*")):
            source = directory.rename(tmp_path / directory.name)
            directory.mkdir()
            rewrite_checkpoint(source, directory, tables)
        assert not list(path.glob("models/*/*.parquet"))
    store = sitekg.Store(path, read_only=mode != "writable")
    recorded = json.loads((STORES / "format-1-trained.json").read_text())
    for name in ("boosted", "mf-bpr", "lr"):
        ranking = sitekg.recommend(
            store, "testville", "Ours", top=99, model=name, include_existing=True
        )
        scores = {region.region_id: region.score for region in ranking.regions}
        if name == "boosted":
            assert scores.keys() == recorded["boosted Ours"].keys()
        else:
            assert scores == pytest.approx(recorded[f"{name} Ours"], rel=1e-3)
    assert (
        open_model(store, "testville", None).ranker is open_model(store, "testville", None).ranker
    )
    saved = store.get_snapshot().manifest.cities["testville"].models["boosted"]
    checkpoint = Checkpoint(path / saved.directory, "testville")
    assert (checkpoint.seed, checkpoint.needs_refit) == (3, True)
    if mode == "writable":
        assert sitekg.train(store, "testville").seed == 3


def test_open_model_read_only_after_rebuild_uses_current_graph_and_releases_old_ranker(store):
    store.put_city(make_city(SITES, 6))
    sitekg.train(store, "testville")
    reader = sitekg.Store(store.path, read_only=True)
    old_ranker = weakref.ref(open_model(reader, "testville", None).ranker)
    store.put_city(make_city([*SITES, ("D", 6)], 7))
    model = open_model(reader, "testville", None)
    assert model.stale
    assert model.context is get_city_context(reader.get_snapshot(), "testville")
    assert model.ranker.score(np.arange(4)).shape == (4, 7)
    gc.collect()
    assert old_ranker() is None


def test_open_model_after_training_reads_cached_features(store, monkeypatch):
    store.put_city(make_city(SITES, 6))
    sitekg.train(store, "testville")
    monkeypatch.delattr(model_manager, "compute_city_features")
    model = open_model(sitekg.Store(store.path), "testville", None)
    np.testing.assert_allclose(
        model.ranker.score(BRANDS), Boosted.fit(model.context.city).score(BRANDS), 1e-5
    )


def test_apply_model_to_city_popularity_counts_the_given_sites(store):
    store.put_city(make_city(SITES, 6))
    model = open_model(store, "testville", "popularity")
    applied = apply_model_to_city(store, model, make_city([("A", 1), ("A", 1)], 6))
    assert applied.ranker.score(np.array([0])).tolist() == [[0, 2, 0, 0, 0, 0]]


def test_prepare_store_one_unreadable_city_caches_features_of_the_other(store, monkeypatch, caplog):
    for name in ("Alpha", "Beta"):
        store.put_city(make_city(SITES, 6, name))
    snapshot_class = type(store.get_snapshot())
    read_build = snapshot_class.read_build

    def read_build_or_fail(snapshot, city_id, build):
        if city_id == "alpha":
            raise sitekg.StoreError("graph.nq.gz is damaged")
        return read_build(snapshot, city_id, build)

    monkeypatch.setattr(snapshot_class, "read_build", read_build_or_fail)
    prepare_store(store)
    assert "Skipping alpha" in caplog.text
    snapshot = store.get_snapshot()
    assert snapshot.read_cached_file(snapshot.get_build("beta"), FEATURE_CACHE_FILE)
