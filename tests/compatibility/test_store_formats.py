"""Stores as each released format wrote them, less their indexes. Never regenerate one."""

import json
import shutil
import signal
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

import sitekg
from kg_services.basemap.tiles import render_tile
from tests.support.cities import make_city
from tests.support.stores import list_dataset_names, read_city, write_file

STORES = Path(__file__).parent / "stores"
RELEASED_SCORES = json.loads((STORES / "format-1-trained.json").read_text())


def copy_fixture(store, name):
    shutil.copytree(STORES / name, store.path)


def read_format(store):
    return json.loads((store.path / "store.json").read_text())["format"]


def read_files(store):
    return {path: path.read_bytes() for path in store.path.rglob("*") if path.is_file()}


def assert_trained_fixture_is_whole(store):
    store = sitekg.Store(store.path, read_only=True)
    (city,) = (summary for summary in sitekg.cities(store) if summary.city == "testville")
    assert (city.dates, city.added) == (["2020-01-01", "2024-01-01"], ["ours.csv", "rent.csv"])
    assert (city.pois, city.models) == (91, ["boosted", "lr", "mf-bpr"])
    assert read_city(store).measures.filter(region="2")["value"].to_list() == [44000, 13]
    for key, expected in RELEASED_SCORES.items():
        model, brand, *as_of = key.split()
        as_of = date.fromisoformat(as_of[0]) if as_of else None
        ranking = sitekg.recommend(store, "testville", brand, 20, model, True, as_of)
        assert (ranking.model, ranking.stale) == (model, False)
        scores = {region.region_id: region.score for region in ranking.regions}
        assert scores.keys() == expected.keys(), key
        assert model == "boosted" or scores == pytest.approx(expected, rel=1e-4), key


def test_format_1_read_only_opens_whole_and_is_unchanged(store):
    copy_fixture(store, "format-1-trained")
    files = read_files(store)
    assert_trained_fixture_is_whole(store)
    assert read_files(store) == files


def test_format_1_first_write_migrates_whole(store):
    copy_fixture(store, "format-1-trained")
    store.put_city(make_city([("A", 0)], name="Other"))
    assert read_format(store) == 2
    assert not list(store.path.glob("models/*/*.parquet"))
    assert_trained_fixture_is_whole(store)
    before = read_city(store)
    store.put_city(
        sitekg.Store(store.path)
        .get_snapshot()
        .read_build("testville", store.get_snapshot().get_build("testville").public_build)
    )
    assert read_city(store).measures.equals(before.measures)
    assert read_city(store).pois.equals(before.pois)


KILLED_MIGRATION = """
import itertools, os, signal, sys, sitekg

name, fatal_index = sys.argv[2], int(sys.argv[3])
original, calls = getattr(os, name), itertools.count()

def call_or_die(*args, **kwargs):
    if next(calls) == fatal_index:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*args, **kwargs)

setattr(os, name, call_or_die)
sitekg.Store(sys.argv[1]).reindex()
"""


@pytest.mark.parametrize(
    ("call", "expected_format"), [("replace 5", 1), ("fsync 3", 1), ("rmdir 2", 2)]
)
def test_migration_killed_loses_nothing(store, call, expected_format):
    copy_fixture(store, "format-1-trained")
    process = subprocess.run([sys.executable, "-c", KILLED_MIGRATION, store.path, *call.split()])
    assert (process.returncode, read_format(store)) == (-signal.SIGKILL, expected_format)
    store.reindex()
    assert_trained_fixture_is_whole(store)


def test_format_1_untrained_fixture_opens_whole(store):
    copy_fixture(store, "format-1")
    for _ in ("before migration", "after migration"):
        (city,) = sitekg.cities(store)
        assert (city.dates, city.added) == (["2020-01-01", "2024-01-01"], ["ours.csv", "rent.csv"])
        ranking = sitekg.recommend(sitekg.Store(store.path, read_only=True), "testville", "Ours")
        assert (ranking.model, ranking.stale) == ("boosted", False)
        assert [region.region_id for region in ranking.regions] == ["1", "0", "3"]
        assert [change.brand for change in sitekg.changes(store, "testville")] == ["Bean", "Nook"]
        assert sitekg.query(store, "SELECT ?rent { [] skg:value ?rent }") == [{"rent": 12.5}]
    store.remove_addition("testville", "ours.csv")
    assert sitekg.validate(store, "testville") == []


def test_format_1_empty_graph_is_refused(store):
    copy_fixture(store, "format-1")
    for path in store.path.glob("graphs/*/graph.nq.gz"):
        path.write_bytes(b"")
    with pytest.raises(sitekg.StoreError, match="damaged"):
        sitekg.validate(store, "testville")
    assert store.remove("testville") == "testville"


@pytest.mark.parametrize(
    ("brands", "expected_names"),
    [
        (["Ours"], ["ours.csv", "rent.csv"]),
        (["Rival"], ["ours.csv", "rent.csv", "new/ours.csv"]),
        (["Ours", "Rival"], None),
        ([""], None),
    ],
)
def test_format_1_dataset_namesake_is_replaced_kept_or_refused(
    store, tmp_path, brands, expected_names
):
    copy_fixture(store, "format-1")
    rows = "".join(f"Shop,{brand},0.005,0.0{n}5\n" for n, brand in enumerate(brands))
    path = write_file(tmp_path / "new/ours.csv", f"name,brand,lat,lon\n{rows}")
    if expected_names is None:
        with pytest.raises(sitekg.InputError, match="--name"):
            sitekg.add_stores(store, "testville", path)
        assert read_format(store) == 1
    else:
        sitekg.add_stores(store, "testville", path)
        assert list_dataset_names(store) == expected_names


@pytest.mark.parametrize("read_only", [True, False])
def test_format_2_fixture_opens_whole(store, read_only):
    copy_fixture(store, "format-2")
    store = sitekg.Store(store.path, read_only=read_only)
    (city,) = sitekg.cities(store)
    assert (city.dates, city.models) == (["2020-01-01", "2024-01-01"], ["boosted", "lr"])
    assert city.added == ["ours.csv", "rent.csv", "tracts.csv"]
    for model, expected in json.loads((STORES / "format-2.json").read_text()).items():
        ranking = sitekg.recommend(store, "town", "Bean", 100, model, True)
        scores = {region.region_id: region.score for region in ranking.regions}
        assert (scores, ranking.stale) == (pytest.approx(expected, rel=1e-3), False), model
    assert [change.brand for change in sitekg.changes(store, "town")] == ["Crumb"]
    catchment = sitekg.catchment(store, "town", 0.001, 0.001, minutes=20, brand="Ours")
    assert catchment.uses_streets
    assert catchment.measures["population"] == pytest.approx(4000, rel=0.01)
    assert "s12" in {own_store.store_id for own_store in catchment.own_stores}
    assert len(sitekg.forecast(store, "town", "Ours", None, "sales").stores) >= 20
    (site,) = sitekg.score_sites(store, "town", "Bean", ["1 Main St"]).sites
    assert site.name == "1 Main Street"
    assert all(name in render_tile(store, "town", 11, 1024, 1023) for name in (b"park", b"Centre"))
    assert read_only or sitekg.query(store, "ASK { [] a skg:Recommendation }")
