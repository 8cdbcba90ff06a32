"""Exported splits and embeddings, and `evaluate`."""

import csv
import json

import numpy as np
import polars as pl
import pytest

import sitekg
from kg_models.evaluation.splits import PROTOCOLS, split_for_test
from kg_models.evaluation.triple_split import build_triple_split
from kg_models.registry import fit_ranker

FAST_SETTINGS = {"steps": 3, "patience": 0, "dimensions": 4, "batch": 16}


def read_rows(path):
    return [tuple(line.split("\t")) for line in path.read_text(encoding="utf-8").splitlines()]


def write_predictions(path, rows, **options):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, **options).writerows([("brand", "region_id", "score"), *rows])
    return path


def read_town(store):
    return store.get_snapshot().read_city("sampleton")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_export_split_has_no_triple_that_training_implies(sample_store, tmp_path, protocol):
    sitekg.export(sample_store, "sampleton", "split", tmp_path, protocol=protocol)
    train, valid, test, repeats = (
        set(read_rows(tmp_path / f"{name}.tsv"))
        for name in ("train", "valid", "test", "test_repeats")
    )
    poi_regions = {head: tail for head, relation, tail in train if relation == "locateAt"}
    implied = {
        (head, "hasSiteIn", poi_regions.get(tail))
        for head, relation, tail in train
        if relation == "brandOf"
    }
    assert valid
    assert test
    assert not (valid | test) & (train | implied)
    assert not valid & test
    assert repeats <= train | valid
    assert len(test | repeats) == split_for_test(read_town(sample_store), protocol).answers.nnz
    assert json.loads((tmp_path / "split.json").read_text())["triples"]["test"] == len(test)
    header, *interactions = read_rows(tmp_path / "recbole/sampleton/sampleton.test.inter")
    assert header == ("user_id:token", "item_id:token")
    assert set(interactions) == {(head, tail) for head, _, tail in test}


def test_pykeen_dataset_keeps_every_triple(sample_store):
    pytest.importorskip("pykeen")
    dataset = sitekg.load_pykeen_dataset(sample_store, "sampleton", "cold-start")
    split = build_triple_split(read_town(sample_store), "cold-start", 0)
    for factory, expected in (
        (dataset.training, split.train),
        (dataset.validation, split.valid),
        (dataset.testing, split.test),
    ):
        assert set(map(tuple, factory.triples.tolist())) == set(expected.rows())


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_evaluate_of_model_scores_equals_benchmark(sample_store, tmp_path, protocol):
    town = read_town(sample_store)
    ranker = fit_ranker("category-popularity", split_for_test(town, protocol).visible)
    scores = ranker.score(np.arange(town.brands.height))
    rows = [
        (brand, region, score)
        for brand, brand_scores in zip(town.brands["name"], scores, strict=True)
        for region, score in zip(town.regions["id"], brand_scores, strict=True)
    ]
    path = write_predictions(tmp_path / "scores.csv", reversed(rows))
    (actual,) = sitekg.evaluate(sample_store, path, "sampleton", protocol)
    (expected,) = sitekg.benchmark(sample_store, "sampleton", protocol, ["category-popularity"])
    assert (actual.recall_at_20, actual.ndcg_at_20, actual.brands) == (
        expected.recall_at_20,
        expected.ndcg_at_20,
        expected.brands,
    )


@pytest.mark.parametrize(("part", "validation"), [("test", False), ("valid", True)])
def test_evaluate_credits_only_listed_pairs(sample_store, tmp_path, part, validation):
    split = build_triple_split(read_town(sample_store), "expansion", 3)
    answers = getattr(split, part)
    brand = answers.group_by("head").len().sort("len", "head")["head"][0]
    rows = [(head, tail, "-1,5e-3") for head, _, tail in answers.filter(head=brand).rows()]
    path = write_predictions(tmp_path / "one.csv", rows, delimiter=";")
    (result,) = sitekg.evaluate(
        sample_store, path, "sampleton", "expansion", 3, validation=validation
    )
    assert result.recall_at_20 == pytest.approx(1 / answers["head"].n_unique())


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (("Nobody", "1", 1), "line 3: `brand`.*'Nobody'"),
        (("", "1", 1), "line 3: `brand`.*empty"),
        (("Blue Heron Coffee", "9999", 1), "line 3: `region_id`.*'9999'"),
        (("Blue Heron Coffee", "region:0", 1), "line 3: .*repeat"),
        (("Blue Heron Coffee", "1", "nan"), "line 3: `score`"),
        (("Blue Heron Coffee", "1", "high"), "line 3: `score`"),
    ],
)
def test_evaluate_invalid_row_names_line(sample_store, tmp_path, row, cause):
    path = write_predictions(tmp_path / "bad.csv", [("Blue Heron Coffee", "0", 2), row])
    with pytest.raises(sitekg.InputError, match=cause):
        sitekg.evaluate(sample_store, path, "sampleton", "paper")


def test_export_embeddings_reproduce_saved_scores(store, tmp_path):
    pytest.importorskip("pykeen")
    sitekg.import_sample(store)
    sitekg.train(store, "sampleton", "kge:distmult", 2, settings=FAST_SETTINGS)
    sitekg.export(store, "sampleton", "embeddings", tmp_path / "out", model="kge:distmult")
    brands, regions, relations = (
        pl.read_csv(tmp_path / f"out/{name}.tsv", separator="\t", has_header=False)
        for name in ("brands", "regions", "relations")
    )
    assert (brands[0, 0][:6], regions[0, 0], relations[0, 0]) == ("brand:", "region:0", "hasSiteIn")
    heads, tails, vectors = (table[:, 1:].to_numpy() for table in (brands, regions, relations))
    expected = fit_ranker("kge:distmult", read_town(store), 2, FAST_SETTINGS).score(np.arange(5))
    np.testing.assert_allclose(heads[:5] * vectors[0] @ tails.T, expected, atol=1e-6)


@pytest.mark.parametrize("form", ["split", "embeddings"])
def test_export_by_default_is_unchanged_by_user_data(store, tmp_path, form):
    pytest.importorskip("torch")

    def export_files(name, **options):
        model = {"model": "mf-bpr"} if form == "embeddings" else {}
        sitekg.train(store, "sampleton", "mf-bpr", settings=FAST_SETTINGS)
        directory = sitekg.export(store, "sampleton", form, tmp_path / name, **model, **options)
        return "".join(path.read_text() for path in sorted(directory.rglob("*.*")))

    sitekg.import_sample(store)
    expected = export_files("before")
    lat, lon = read_town(store).pois.select("lat", "lon").row(0)
    (tmp_path / "ours.csv").write_text(f"brand,category,lat,lon\nZyzzyva,book_shop,{lat},{lon}\n")
    sitekg.add_stores(store, "sampleton", tmp_path / "ours.csv")
    assert export_files("public") == expected
    assert "zyzzyva" in export_files("private", include_private=True).lower()


@pytest.mark.parametrize(
    ("form", "options", "cause"),
    [
        ("embeddings", {"model": "boosted"}, "boosted has no vector"),
        ("triples", {"protocol": "paper"}, "--protocol applies to --as split"),
        ("split", {"seed": -1}, "seed"),
    ],
)
def test_export_invalid_option_writes_nothing(sample_store, tmp_path, form, options, cause):
    with pytest.raises(sitekg.InputError, match=cause):
        sitekg.export(sample_store, "sampleton", form, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
