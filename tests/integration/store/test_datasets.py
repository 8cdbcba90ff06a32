"""The identity of the user's datasets, their removal, and their privacy."""

import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import polars as pl
import pytest
import shapely

import sitekg
from kg_core.schemas import REGIONS, build_table
from tests.support.cities import make_city
from tests.support.processes import run_cli, run_oxigraph_server, run_server, wait_until
from tests.support.stores import (
    find_files_containing,
    list_dataset_names,
    read_city,
    write_file,
    write_store_list,
)

SITES = [("Nook", 0), ("Nook", 1), ("Other", 1), ("Other", 3)]


@pytest.fixture(autouse=True)
def _put_city(store):
    store.put_city(make_city(SITES, 6))


def list_own_stores(store):
    return sorted(read_city(store).pois["name"][len(SITES) :])


def read_measures(store):
    return read_city(store).measures.select("name", "region", "value").rows()


@pytest.mark.parametrize("brand", ["Ours", None])
def test_add_stores_same_file_name_in_two_directories_keeps_both(store, tmp_path, brand):
    north = write_store_list(tmp_path / "north/stores.csv", "N")
    south = write_store_list(tmp_path / "south/stores.csv", "S", lon=0.045)
    names = [sitekg.add_stores(store, "testville", path, brand).name for path in (north, south)]
    assert names == list_dataset_names(store) == ["stores.csv", "south/stores.csv"]
    assert list_own_stores(store) == ["N", "S"]


def test_add_stores_same_path_replaces_and_reports_counts(store, tmp_path, monkeypatch):
    sitekg.add_stores(store, "testville", write_store_list(tmp_path / "s.csv", "A", "B"), "Ours")
    write_store_list(tmp_path / "s.csv", "C")
    monkeypatch.chdir(tmp_path)
    summary = sitekg.add_stores(store, "testville", "./s.csv", "Ours")
    assert "replaces the dataset s.csv: 2 rows before, 1 now" in summary.notes[0]
    assert list_own_stores(store) == ["C"]


def test_add_stores_same_name_replaces_whatever_the_path(store, tmp_path):
    for store_name in "AB":
        path = write_store_list(tmp_path / f"{store_name}.csv", store_name)
        sitekg.add_stores(store, "testville", path, "Ours", name="ours")
    assert (list_dataset_names(store), list_own_stores(store)) == (["ours"], ["B"])
    path = write_file(tmp_path / "rent.csv", "region_id,rent\n0,1\n")
    with pytest.raises(sitekg.InputError, match="holds stores"):
        sitekg.add_region_data(store, "testville", path, name="ours")


def test_add_stores_concurrent_namesakes_keeps_all(store, tmp_path):
    paths = [
        write_store_list(tmp_path / f"{n}/stores.csv", f"S{'abcd'[n]}", lon=0.015 + n / 100)
        for n in range(4)
    ]
    with ThreadPoolExecutor(4) as threads:
        list(
            threads.map(
                lambda p: sitekg.add_stores(sitekg.Store(store.path), "testville", p, "Ours"), paths
            )
        )
    assert list_own_stores(store) == ["Sa", "Sb", "Sc", "Sd"]


def test_add_region_data_namesakes_sharing_a_column_keeps_both(store, tmp_path):
    for measure in ("rent", "income"):
        path = write_file(tmp_path / measure / "data.csv", f"region_id,year,{measure}\n0,2020,5\n")
        sitekg.add_region_data(store, "testville", path)
    assert {"rent", "income"} <= {name for name, _, _ in read_measures(store)}


def test_remove_addition_other_path_or_ambiguous_name_is_refused(store, tmp_path):
    ours = write_store_list(tmp_path / "ours/s.csv", "A")
    rival = write_store_list(tmp_path / "rival/s.csv", "B", lon=0.045)
    sitekg.add_stores(store, "testville", ours, "Ours")
    with pytest.raises(sitekg.NotFoundError):
        store.remove_addition("testville", rival)
    sitekg.add_stores(store, "testville", rival, "Rival")
    with pytest.raises(sitekg.InputError, match="several datasets"):
        store.remove_addition("testville", "s.csv")
    run_cli("remove", "--city", "testville", "--added", rival, "--store", store.path)
    assert list_own_stores(store) == ["A"]
    store.remove_addition("testville", "s.csv")
    assert list_own_stores(store) == []


def test_remove_addition_under_a_server_leaves_every_answer_and_the_disk(store, tmp_path):
    path = write_store_list(tmp_path / "list.csv", "Zanzibar Quay", "Zanzibar Hill")
    sitekg.add_stores(store, "testville", path, "Quixotic", "Coffee and Tea Shop")
    path = write_file(tmp_path / "data.csv", "region_id,Xylophones\n0,1\n1,2\n")
    sitekg.add_region_data(store, "testville", path)
    for model in ("boosted", "lr"):
        sitekg.train(store, "testville", model)
    secrets = ("Zanzibar", "Quixotic", "Xylophones")
    assert all(find_files_containing(store, secret) for secret in secrets)
    with run_server(store) as client:

        def fetch_answers():
            query = {"query": "SELECT ?name { [] rdfs:label ?name }"}
            maps = ("/v1/cities/testville/map?brand=Nook&model=" + m for m in ("boosted", "lr"))
            responses = [client.get("/sparql", params=query), *map(client.get, maps)]
            return [response.raise_for_status().text for response in responses]

        assert all("Zanzibar" in text for text in fetch_answers())
        old_files = {path.stat().st_ino for path in store.path.glob("indexes/*/*.sst")}
        # Holding the files open keeps their inode numbers from being reused.
        handles = [path.open() for path in store.path.glob("indexes/*/*.sst")]
        for name in ("list.csv", "data.csv"):
            store.remove_addition("testville", name)
        wait_until(lambda: len(list(store.path.glob("snapshots/*"))) == 1)
        assert not any(secret in text for text in fetch_answers() for secret in secrets)
    assert [path for secret in secrets for path in find_files_containing(store, secret)] == []
    assert not old_files & {path.stat().st_ino for path in store.path.glob("indexes/*/*.sst")}
    for handle in handles:
        handle.close()


def renumber_regions(city, shift_degrees):
    """Reverse the ids and names of the regions, and move their outlines slightly."""
    shapes = shapely.transform(city.geometry.outlines, lambda xy: xy + shift_degrees)
    regions = city.regions.with_columns(
        pl.col("id", "name").reverse(), outline=shapely.to_wkt(shapes, -1).astype(str)
    )
    return replace(city, regions=build_table(REGIONS, regions))


@pytest.mark.parametrize("key", ["region_id\n0", "region\nCell 0"])
@pytest.mark.parametrize("shift_degrees", [0, 1e-4])
def test_region_data_renumbered_regions_follows_the_outline(store, tmp_path, key, shift_degrees):
    path = write_file(tmp_path / "rent.csv", key.replace("\n", ",rent\n") + ",7\n")
    sitekg.add_region_data(store, "testville", path)
    store.put_city(renumber_regions(make_city(SITES, 6), shift_degrees))
    assert read_measures(store) == [("rent", "5", 7)]


def test_region_data_other_outlines_is_set_aside_and_returns(store, tmp_path, caplog):
    sitekg.add_region_data(
        store, "testville", write_file(tmp_path / "r.csv", "region_id,rent\n0,7\n")
    )
    store.put_city(renumber_regions(make_city(SITES, 6), 0.004))
    assert read_measures(store) == []
    assert "r.csv: 1 of 1 rows are set aside" in caplog.text
    store.put_city(make_city(SITES, 6))
    assert read_measures(store) == [("rent", "0", 7)]


@pytest.mark.parametrize("form", ["turtle", "nquads", "interactions", "triples"])
def test_export_default_omits_user_data_and_keeps_the_file_mode(store, tmp_path, form):
    sitekg.add_stores(store, "testville", write_store_list(tmp_path / "list.csv", "A"), "Quixotic")
    output_path = write_file(tmp_path / "out", "")
    output_path.chmod(0o600)
    text = sitekg.export(store, "testville", form, output_path).read_text()
    assert "Nook" in text
    assert "quixotic" not in text.lower()
    assert "list.csv" not in text
    assert stat.S_IMODE(output_path.stat().st_mode) == 0o600
    sitekg.export(store, "testville", form, output_path, include_private=True)
    assert "quixotic" in output_path.read_text().lower()


def test_publish_default_omits_user_data(store, tmp_path):
    sitekg.add_stores(store, "testville", write_store_list(tmp_path / "list.csv", "A"), "Quixotic")
    with run_oxigraph_server() as url:
        for include_private in (True, False):
            sitekg.publish(store, f"{url}/store", include_private=include_private)
            response = httpx.get(
                f"{url}/query", params={"query": 'ASK { GRAPH ?g { ?s ?p "Quixotic" } }'}
            )
            assert response.json()["boolean"] == include_private
