import csv
import json
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy as np
import pytest

import kg_models
import sitekg
from kg_models.evaluation import tuning
from kg_models.evaluation.results import compute_paired_interval
from kg_models.evaluation.run_cache import Run
from kg_models.evaluation.splits import split_for_test
from kg_models.registry import fit_ranker
from tests.support.processes import COMMAND

FAST_MODELS = ["popularity", "category-popularity"]


def test_benchmark_with_out_writes_json_csv_markdown_and_chart(sample_store, tmp_path):
    results = sitekg.benchmark(
        sample_store, "sampleton", "all", FAST_MODELS, 3, against="popularity", out=tmp_path
    )
    assert len(results) == len(json.loads((tmp_path / "results.json").read_text())) == 8
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert [float(row["recall_at_20"]) for row in rows] == [
        result.recall_at_20 for result in results
    ]
    assert "### cold-start" in (tmp_path / "results.md").read_text()
    assert len(ElementTree.parse(tmp_path / "long-tail.svg").findall(".//{*}g/{*}circle")) == 4
    popularity, by_category = results[:2]
    assert popularity.recall_sd > 0
    assert by_category.recall_gain == pytest.approx(
        by_category.recall_at_20 - popularity.recall_at_20
    )
    assert by_category.recall_gain_low < by_category.recall_gain < by_category.recall_gain_high


@pytest.mark.parametrize("has_output_directory", [True, False])
def test_benchmark_after_interruption_resumes(
    sample_store, tmp_path, monkeypatch, has_output_directory
):
    fitted, original_fit = [], fit_ranker

    def fit(name, *arguments):
        fitted.append(name)
        if len(fitted) == 3:
            raise KeyboardInterrupt
        return original_fit(name, *arguments)

    def run():
        results = sitekg.benchmark(
            sample_store,
            "sampleton",
            models=FAST_MODELS,
            seeds=2,
            out=tmp_path if has_output_directory else None,
        )
        return [result.recall_at_20 for result in results]

    monkeypatch.setattr("kg_models.evaluation.runner.fit_ranker", fit)
    with pytest.raises(KeyboardInterrupt):
        run()
    resumed = run()
    assert len(fitted) == 3 + 2
    assert run() == resumed
    assert len(fitted) == 5 + (0 if has_output_directory else 4)


def test_paired_interval_matches_normal_interval_for_any_seed_count():
    gains = np.random.default_rng(0).normal(0.1, 0.3, 400)
    run, reference_run = (
        Run(list(range(400)), list(recall), [], 0, {}) for recall in (gains, 0 * gains)
    )
    mean, low, high = compute_paired_interval([run], [reference_run])
    error = 1.96 * gains.std() / 20
    assert (low, high) == pytest.approx((mean - error, mean + error), abs=0.003)
    assert compute_paired_interval([run] * 3, [reference_run] * 3) == pytest.approx(
        (mean, low, high)
    )


def test_tuning_selects_grid_point_without_test_sites(sample_store, sample, monkeypatch):
    calls, original_fit = [], tuning.fit_ranker
    monkeypatch.setattr(
        tuning,
        "fit_ranker",
        lambda name, city, *rest: calls.append((city, rest[1])) or original_fit(name, city, *rest),
    )
    (result,) = sitekg.benchmark(sample_store, "sampleton", "paper", ["lr"], tune=True)
    assert len(calls) == 3
    assert {"C": result.settings[0]["C"]} in [point for _, point in calls]
    assert all(
        set(city.pois["id"]) < set(split_for_test(sample, "paper").visible.pois["id"])
        for city, _ in calls
    )


def make_ranker_class(name, sign):
    """Return a ranker that equals popularity if `sign` is 1, and reverses it if `sign` is -1."""

    def fit(cls, city, seed=0, settings=None):
        ranker = cls()
        ranker.region_scores = sign * city.market.region_sites.astype(float)
        return ranker

    def score(self, brands):
        return np.tile(self.region_scores, (len(brands), 1))

    return type(name, (sitekg.Ranker,), {"fit": classmethod(fit), "score": score})


@pytest.mark.parametrize("name", ["Custom", "popularity"])
def test_benchmark_with_changed_custom_class_ignores_cached_runs(sample_store, tmp_path, name):
    def get_recall(model):
        results = sitekg.benchmark(sample_store, "sampleton", "paper", [model], out=tmp_path)
        return results.to_polars()["recall_at_20"].item()

    expected = get_recall("popularity")
    assert get_recall(make_ranker_class(name, 1)) == expected
    assert get_recall(make_ranker_class(name, -1)) < expected / 2
    assert get_recall("popularity") == expected


@pytest.mark.parametrize("other_model", ["popularity", make_ranker_class("popularity", 1)])
def test_benchmark_with_duplicate_model_name_raises(sample_store, other_model):
    models = [make_ranker_class("popularity", -1), other_model]
    with pytest.raises(sitekg.InputError, match="two different rankers named 'popularity'"):
        sitekg.benchmark(sample_store, "sampleton", models=models)


def test_benchmark_after_shipped_ranker_edit_ignores_cached_runs(sample_store, tmp_path):
    checkout = tmp_path / "checkout"
    shutil.copytree(Path(kg_models.__file__).parent, checkout / "kg_models")
    command = [*COMMAND, "benchmark", "--city", "sampleton", "--model", "popularity"]
    command += ["--out", tmp_path / "out", "--store", sample_store.path, "--format", "json"]

    def get_result():
        # `python -m` imports from the working directory first.
        return json.loads(subprocess.check_output(command, cwd=checkout))[0]

    original_recall = get_result()["recall_at_20"]
    with (checkout / "kg_models/popularity.py").open("a") as file:
        file.write("original_score = Popularity.score\n")
        file.write("Popularity.score = lambda *arguments: -original_score(*arguments)\n")
    assert get_result()["recall_at_20"] < original_recall / 2


def test_benchmark_overwriting_reports_keeps_their_mode(sample_store, tmp_path):
    path = tmp_path / "results.csv"
    path.touch(0o600)
    sitekg.benchmark(sample_store, "sampleton", models="popularity", out=tmp_path)
    assert "popularity" in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600


def test_benchmark_after_adding_stores_ignores_cached_runs(store, tmp_path):
    def count_brands():
        return sitekg.benchmark(store, "sampleton", "paper", "popularity", out=tmp_path)[0].brands

    sitekg.import_sample(store)
    initial_count = count_brands()
    rows = "".join(f"Branch {index},10.04,{-29.98 + index / 200}\n" for index in range(5))
    (tmp_path / "stores.csv").write_text("name,lat,lon\n" + rows)
    sitekg.add_stores(store, "sampleton", tmp_path / "stores.csv", "New Brand", "Bank")
    assert count_brands() == initial_count + 1
