import csv
import json
import re
import subprocess
import sys
from collections import Counter

import pytest

import sitekg
from sitekg.cli import app
from tests.support.cities import make_city
from tests.support.processes import run_cli


@pytest.fixture
def run_on_sample(sample_store):
    return lambda *arguments, ok=True: run_cli(
        *arguments, ok=ok, env={"SITEKG_STORE": str(sample_store.path)}
    )


def test_every_command_has_examples_and_store_option():
    from typer.main import get_command

    pending_commands = list(get_command(app).commands.values())
    while pending_commands:
        command = pending_commands.pop()
        assert "Examples:" in command.epilog
        pending_commands += getattr(command, "commands", {}).values()
        assert hasattr(command, "commands") or "store" in [p.name for p in command.params]


def list_imported_modules(*arguments):
    completed_process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sitekg", *map(str, arguments)],
        capture_output=True,
        text=True,
        check=True,
    )
    return set(re.findall(r"\| +(\w+)$", completed_process.stderr, re.MULTILINE))


def test_help_and_recommend_import_no_unneeded_library(sample_store):
    help_modules = list_imported_modules("--help")
    assert "typer" in help_modules
    assert not help_modules & {"numpy", "polars", "fastapi", "pyoxigraph"}
    ranking = ("recommend", "--city", "sampleton", "--brand", "Blue Heron Coffee")
    assert not list_imported_modules(*ranking, "--store", sample_store.path) & {
        "torch",
        "sklearn",
        "lightgbm",
        "rdflib",
    }


def test_every_public_name_has_docstring():
    assert {"Store", "recommend", "query"} <= set(sitekg.__all__)
    assert all(getattr(sitekg, name).__doc__ for name in sitekg.__all__)


def test_recommend_all_brands_csv_starts_with_fixed_columns(run_on_sample):
    completed_process = run_on_sample(
        "recommend", "--city", "sampleton", "--all-brands", "--top", 2, "--format", "csv"
    )
    header, *rows = csv.reader(completed_process.stdout.splitlines())
    assert header[:5] == ["brand", "rank", "region_id", "region", "score"]
    assert Counter(row[1] for row in rows) == {"1": 68, "2": 68}
    assert "Made-up" in completed_process.stderr


def test_recommend_geojson_has_polygon_per_region(run_on_sample):
    completed_process = run_on_sample(
        "recommend", "--city", "sampleton", "--brand", "Blue Heron Bank", "--format", "geojson"
    )
    features = json.loads(completed_process.stdout)["features"]
    assert [feature["properties"]["rank"] for feature in features] == list(range(1, 21))
    assert {feature["geometry"]["type"] for feature in features} == {"Polygon"}


def test_query_from_file_prints_sparql_csv(run_on_sample, tmp_path):
    (tmp_path / "q.rq").write_text(
        "SELECT (COUNT(*) AS ?n) { ?r a skg:Region }", encoding="utf-8-sig"
    )
    assert (
        run_on_sample("query", "--file", tmp_path / "q.rq", "--format", "csv").stdout == "n\n256\n"
    )
    assert run_on_sample("query", "ASK {}").stdout == "true\n"
    assert "skg:City" in run_on_sample("query", "CONSTRUCT WHERE { ?c a skg:City }").stdout


def test_benchmark_json_has_fixed_keys(run_on_sample):
    popularity, boosted = json.loads(
        run_on_sample("benchmark", "--city", "sampleton", "--format", "json").stdout
    )
    assert {"city", "protocol", "model", "recall_at_20", "ndcg_at_20", "seconds"} <= set(boosted)
    assert (popularity["model"], boosted["model"], boosted["protocol"]) == (
        "popularity",
        "boosted",
        "expansion",
    )
    assert boosted["recall_at_20"] > popularity["recall_at_20"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("recommend", "--city", "sampleton", "--brand", "Blu Heron Coffee"), "Blue Heron Coffee"),
        (("recommend", "--city", "sampleton"), "--brand"),
        (("train", "--city", "sampleton", "--seed", "-1"), "seed"),
        (("remove", "--city", "paris"), "sampleton"),
        (("query", "SELECT"), "not valid SPARQL"),
        (("export", "--city", "sampleton", "--as", "turtel", "--out", "x"), "turtle"),
        (("import", "opensiterec", "nowhere", "--city", "chicago"), "nowhere"),
        (("benchmark", "--city", "sampleton", "--protocol", "papr"), "paper"),
    ],
)
def test_invalid_input_prints_cause_to_stderr(run_on_sample, arguments, cause):
    completed_process = run_on_sample(*arguments, ok=False)
    assert cause in completed_process.stderr
    assert completed_process.stdout == ""


def test_table_and_csv_escape_markup_and_formulas(store):
    store.put_city(make_city([("[bold]A\x9b", 0), ("=B()", 1)]))
    listing = ("brands", "--city", "testville", "--store", store.path)
    assert "[bold]A " in run_cli(*listing).stdout
    assert "\n'=B()," in run_cli(*listing, "--format", "csv").stdout
