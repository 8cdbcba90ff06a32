import json

import pytest

import sitekg
from tests.support.extracts import CHICAGO, OsmBuilder, make_place, write_places
from tests.support.processes import run_cli


@pytest.fixture
def files(tmp_path):
    osm = OsmBuilder(CHICAGO)
    osm.add_shops("Ash Books", shop="books")
    places = [make_place("Ash Books"), make_place("Birch Books", 0.01, confidence=0.3)]
    return osm.write(tmp_path), write_places(tmp_path, *places)


def test_build_command_two_sources_prints_counts_dates_and_credit(store, files):
    options = ("--osm", files[0], "--overture", files[1], "--min-confidence", "0.2", "--offline")
    result = run_cli("build", "--city", "Town", *options, "--format", "json", "--store", store.path)
    report = json.loads(result.stdout)
    assert report["counts"]["pois"] == 2
    assert report["licence"] == "https://opendatacommons.org/licenses/odbl/1-0/"
    assert report["date"] > report["data_dates"]["Overture Places"]
    assert "Date of the data: Overture Places 2026-08-10." in result.stderr
    assert "Overture Maps Foundation" in result.stderr
    assert sitekg.validate(store, "town") == []


def test_build_all_overture_entry_returns_tabular_reports(store, files, tmp_path):
    manifest = tmp_path / "cities.toml"
    manifest.write_text(
        'offline = true\n[[cities]]\ncity = "A"\noverture = "places.parquet"\nmin-confidence = 0.1'
    )
    reports = sitekg.build_all(store, manifest)
    assert reports.to_polars().select("city", "pois", "data_date").rows() == [
        ("a", 2, "2026-08-10")
    ]
    assert reports[0].to_polars().row(0) == ("pois", 2)
