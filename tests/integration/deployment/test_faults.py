"""Kills, full disks, damage, and writes under a loaded server.

SITEKG_KILLS sets how many times each command is killed.
"""

import os
import random
import resource
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import httpx
import pytest
import shapely

import sitekg
from tests.support.cities import make_city
from tests.support.extracts import OsmBuilder
from tests.support.processes import COMMAND, run_cli, run_server, wait_until

SITES = [("A", 0), ("A", 1), ("B", 1)]
CITY = ("--city", "testville")
WRITES = {
    "import": ("import", "sample"),
    "build": ("build", *CITY, "--osm", "town.osm", "--offline"),
    "build many": ("build", "--manifest", "cities.toml", "--offline"),
    "add stores": ("add", "stores", "ours.csv", "--brand", "Ours", *CITY),
    "add region-data": ("add", "region-data", "income.csv", *CITY),
    "train": ("train", *CITY, "--seed", "5"),
    "remove": ("remove", *CITY),
    "remove added": ("remove", *CITY, "--added", "rent.csv"),
    "reindex": ("reindex",),
}


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    """A directory with a store and the commands' files."""
    directory = tmp_path_factory.mktemp("template_directory")
    osm = OsmBuilder()
    osm.add_shops("Bean", "Bean", brand="Bean", amenity="cafe")
    osm.add_shops("Nook", amenity="cafe")
    (directory / "town.osm").write_text(osm.format_xml())
    (directory / "cities.toml").write_text('[[cities]]\ncity = "third"\nosm = "town.osm"')
    (directory / "ours.csv").write_text("lat,lon\n0.005,0.025\n")
    for name in ("income", "rent"):
        (directory / f"{name}.csv").write_text(f"region_id,{name}\n0,5\n1,7\n")
    store = sitekg.Store(directory / "store")
    store.put_city(make_city(SITES, name="Other"))
    store.put_city(make_city(SITES))
    sitekg.add_region_data(store, "testville", directory / "rent.csv")
    sitekg.train(store, "testville")
    return directory


def read_state(directory):
    """All that the store holds, read without repairing it."""
    store = sitekg.Store(directory / "store", read_only=True)
    state = {"triples": sitekg.query(store, "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }")}
    for city in sitekg.cities(store):
        exported = sitekg.export(store, city.city, "nquads", directory / "out.nq").read_bytes()
        ranking = sitekg.recommend(store, city.city, sitekg.brands(store, city.city).items[0].brand)
        state[city.city] = city, len(exported), ranking
    return state


def copy_directory(template_directory, directory):
    shutil.rmtree(directory, ignore_errors=True)
    return shutil.copytree(template_directory, directory)


def launch_command(directory, command, **options):
    return subprocess.Popen(
        [*COMMAND, *command, "--store", "store"],
        cwd=directory,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def launch_until_locked(directory, command):
    """The command's process, once it holds the store's lock."""
    process = launch_command(directory, command)
    wait_until(lambda: (directory / "store/store.lock").read_text() == f"process {process.pid}")
    return process


@pytest.mark.parametrize("name", WRITES)
def test_command_killed_at_any_time_leaves_the_old_or_the_new_store(
    template_directory, tmp_path, name
):
    directory = copy_directory(template_directory, tmp_path / "copy")
    before, pointer = read_state(directory), (directory / "store/store.json").read_text()
    process, start_time = launch_until_locked(directory, WRITES[name]), time.monotonic()
    wait_until(lambda: (directory / "store/store.json").read_text() != pointer)
    seconds = time.monotonic() - start_time
    assert process.wait() == 0
    after, rng = read_state(directory), random.Random(name)
    for _ in range(int(os.environ.get("SITEKG_KILLS", 2))):
        process = launch_until_locked(copy_directory(template_directory, directory), WRITES[name])
        time.sleep(rng.uniform(0, 1.2 * seconds))
        process.kill()
        process.wait()
        assert read_state(directory) in (before, after)
        sitekg.Store(directory / "store", wait=0).reindex()
        assert len(list(directory.glob("store/indexes/*"))) <= 2


@pytest.mark.parametrize("name", ["import", "add stores", "train", "reindex"])
def test_write_rolls_back_when_disk_is_full(template_directory, tmp_path, name):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        max_bytes = 500 if name == "train" else 9000  # An untuned model has no weights to save.
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))

    directory = copy_directory(template_directory, tmp_path / "copy")
    before, files = read_state(directory), set(directory.glob("store/*/*"))
    stderr = launch_command(directory, WRITES[name], preexec_fn=limit_file_size).communicate()[1]
    assert "free space" in stderr
    assert "Traceback" not in stderr
    assert read_state(directory) == before
    assert set(directory.glob("store/*/*")) <= files


def test_write_disk_full_at_any_stage_loses_nothing(template_directory, tmp_path):
    if not (mount_point := os.environ.get("SITEKG_SMALL_DISK")):
        pytest.skip(
            "needs SITEKG_SMALL_DISK, a directory on a disk of 32 to 64 MB that it may fill"
        )
    assert shutil.disk_usage(mount_point).total <= 64 << 20
    with tempfile.TemporaryDirectory(dir=mount_point) as disk:
        store = sitekg.Store(shutil.copytree(template_directory / "store", Path(disk, "store")))
        (tmp_path / "store").symlink_to(store.path)
        before, refusals, filler = read_state(tmp_path), 0, Path(disk, "filler")
        for free_bytes in [0, *(4096 * 2**power for power in range(13))]:
            filler.write_bytes(b"")
            filler.write_bytes(bytes(shutil.disk_usage(disk).free - free_bytes))
            try:
                sitekg.import_sample(store)
                break
            except sitekg.StoreError as error:
                refusals += "free space" in str(error)
                assert read_state(tmp_path) == before
        assert refusals > 5
        assert [city.city for city in sitekg.cities(store)] == ["other", "sampleton", "testville"]


def corrupt_index(store):
    """Damage that changes no file's size."""
    for file in store.path.glob("indexes/*/*.sst"):
        size = file.stat().st_size
        with file.open("r+b") as table:
            table.write(bytes(size // 2))


def test_index_corrupted_is_rebuilt_or_bypassed(store):
    store.put_city(make_city(SITES))
    corrupt_index(store)
    assert sitekg.brands(sitekg.Store(store.path, read_only=True), "testville").total == 2
    assert len(sitekg.query(sitekg.Store(store.path), "SELECT * { ?b a skg:Brand }")) == 2
    corrupt_index(store)
    with run_server(store) as client:
        assert client.get("/sparql?query=ASK { ?b a skg:Brand }").json()["boolean"]


def test_model_damaged_is_named_and_retrained_with_its_seed(store):
    store.put_city(make_city(SITES))
    sitekg.train(store, "testville", seed=9, settings={"members": 2})
    next(store.path.glob("models/*/arrays.npz")).write_bytes(b"")
    stderr = run_cli("recommend", *CITY, "--brand", "A", "--store", store.path, ok=False).stderr
    assert "arrays.npz is missing or damaged. Retrain it" in stderr
    with run_server(store) as client:
        assert client.get("/v1/cities/testville/recommendations?brand=A").status_code == 200
    store.put_city(make_city([*SITES, ("C", 2)]))
    sitekg.recommend(store, "testville", "A")
    saved = store.get_snapshot().manifest.cities["testville"].models["boosted"]
    card = (store.path / saved.directory / "model.json").read_text()
    assert '"seed": 9' in card
    assert '"members": 2' in card


def make_city_version(number):
    """Return a city whose names, outlines and region count all encode `number`."""
    city = make_city([*SITES, (f"Only {number}", 2)], regions=4 + number)
    shifted = shapely.transform(
        shapely.from_wkt(city.regions["outline"].to_numpy()), lambda xy: xy + number * 1e-4
    )
    regions = city.regions.with_columns(
        name=city.regions["name"] + f" of {number}", outline=shapely.to_wkt(shifted).astype(str)
    )
    return replace(city, regions=regions)


def test_server_concurrent_rebuilds_fail_no_request_and_mix_no_snapshots(store):
    store.put_city(make_city_version(0))
    stop, seen = threading.Event(), set()

    def fetch_ranking_versions(client):
        path = "/v1/cities/testville/recommendations"
        unique = {"brand": "A", "format": "geojson", "min_distance": random.random()}
        features = client.get(path, params=unique).raise_for_status().json()["features"]
        name_versions = {int(feature["properties"]["region"].split()[-1]) for feature in features}
        outline_versions = {
            round(shapely.geometry.shape(feature["geometry"]).bounds[1] * 1e4)
            for feature in features
        }
        return name_versions | outline_versions | {len(features) - 2}

    def fetch_query_versions(client):
        query = 'SELECT ?name { [] rdfs:label ?name FILTER REGEX(?name, "^(Only|Cell) ") }'
        rows = client.get("/sparql", params={"query": query}, headers={"Accept": "text/csv"})
        return {int(row.split()[-1]) for row in rows.raise_for_status().text.splitlines()[1:]}

    def poll_versions(fetch_versions):
        with httpx.Client(base_url=server.base_url, timeout=60) as client:
            while not stop.is_set():
                (version,) = fetch_versions(client)
                seen.add((fetch_versions, version))

    fetchers = [fetch_ranking_versions, fetch_ranking_versions, fetch_query_versions]
    with run_server(store, "--workers", 2, "--quiet") as server, ThreadPoolExecutor(3) as threads:
        futures = [threads.submit(poll_versions, fetch) for fetch in fetchers]
        try:
            for number in range(1, 6):
                store.put_city(make_city_version(number))
                sitekg.train(store, "testville")
                expected = {(fetch, number) for fetch in fetchers}
                wait_until(lambda w=expected: w <= seen or any(future.done() for future in futures))
        finally:
            stop.set()
        for future in futures:
            future.result()
    store.reindex()
    assert [len(list(store.path.glob(f"{k}/*"))) for k in ("graphs", "models", "indexes")] == [
        1
    ] * 3
