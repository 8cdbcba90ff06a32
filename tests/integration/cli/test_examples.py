import json
import subprocess
import sys
from pathlib import Path

import pytest

import sitekg
from tests.support.processes import run_server

EXAMPLES = Path(__file__).parents[3] / "examples"
BRAND = "Blue Heron Coffee"
WITHOUT_EXTRA = (
    "import sys; sys.modules.update(torch=None, pykeen=None, sklearn=None);"
    "from sitekg.cli import main; main()"
)


def run_python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)


def run_example(name, *arguments):
    completed_process = run_python(EXAMPLES / name, *arguments)
    assert completed_process.returncode == 0, completed_process.stderr
    return completed_process.stdout


def test_sitekg_example_prints_metrics_and_ranking(store):
    sitekg.import_sample(store)
    output = run_example("train_with_sitekg.py", store.path, "sampleton", BRAND)
    assert "kge:distmult: Recall@20 0." in output
    assert output.count("Block") == 5


def test_pykeen_example_prints_five_regions(sample_store, tmp_path):
    path = sitekg.export(sample_store, "sampleton", "triples", tmp_path / "town.tsv")
    assert run_example("train_with_pykeen.py", path, f"brand:{BRAND}", 2).count("region:") == 5


def test_split_example_is_scored_by_evaluate(sample_store, tmp_path):
    options = ("--city", "sampleton", "--protocol", "paper", "--store", sample_store.path)
    run_python("-m", "sitekg", "export", "--as", "split", "--out", tmp_path, *options)
    run_example("train_on_split.py", tmp_path, tmp_path / "scores.csv")
    completed_process = run_python(
        "-c", WITHOUT_EXTRA, "evaluate", tmp_path / "scores.csv", "--format", "json", *options
    )
    (result,) = json.loads(completed_process.stdout)
    assert result["recall_at_20"] > 2 * 20 / 256  # Twice a random ranking's.


def test_custom_ranker_example_prints_both_models(sample_store):
    lines = run_example("own_ranker.py", sample_store.path, "sampleton").splitlines()
    assert [line.partition(":")[0] for line in lines] == ["CoLocation", "popularity"]


@pytest.mark.parametrize("model", ["lightgcn", "gbdt"])
def test_trained_baseline_is_served_without_train_extra(store, model):
    sitekg.import_sample(store)
    options = ("--city", "sampleton", "--model", model, "--store", store.path)
    failed_process = run_python("-c", WITHOUT_EXTRA, "train", *options)
    assert failed_process.returncode == 1
    assert "pip install '.[train]'" in failed_process.stderr
    sitekg.train(store, "sampleton", model)
    ranking = json.loads(
        run_python(
            "-c", WITHOUT_EXTRA, "recommend", "--brand", BRAND, "--format", "json", *options
        ).stdout
    )
    assert (ranking["model"], ranking["regions"][0]["reasons"]) == (model, [])
    with run_server(store) as client:
        path = f"/v1/cities/sampleton/recommendations?brand={BRAND}&model="
        assert client.get(path + model).json() == ranking
        assert "sitekg train" in client.get(path + "ngcf").json()["detail"]
