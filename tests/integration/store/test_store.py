"""Snapshots, locks, removal and garbage collection."""

import gc
import json
import os
import pty
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

import sitekg
from kg_store.locks import acquire_write_lock
from tests.support.cities import make_city
from tests.support.processes import COMMAND
from tests.support.stores import query_brand_names, write_file, write_store_list


def count_entries(store, *kinds):
    return [len(list(store.path.glob(f"{kind}/*"))) for kind in kinds]


def test_put_city_same_id_replaces_only_that_city(store):
    store.put_city(make_city([("Big", n % 3) for n in range(40)], name="Other"))
    store.put_city(make_city([("Old", 0)]))
    store.put_city(make_city([("New", 0), ("New", 1)], name="TESTVILLE"))
    assert [(c.city, c.sites) for c in sitekg.cities(store)] == [("other", 40), ("testville", 2)]
    assert query_brand_names(store) == ["Big", "New"]
    store.remove("TestVille")
    assert query_brand_names(store) == ["Big"]
    with pytest.raises(sitekg.NotFoundError, match="other"):
        store.remove("testville")


def test_snapshot_superseded_is_readable_and_deleted_on_release(store):
    store.put_city(make_city([("Old", 0)]))
    snapshot = sitekg.Store(store.path, read_only=True).get_snapshot()
    store.put_city(make_city([("New", 0)]))
    assert snapshot.read_city("testville").brands["name"].to_list() == ["Old"]
    assert count_entries(store, "indexes", "graphs", "snapshots") == [2, 2, 2]
    del snapshot
    assert count_entries(store, "indexes", "graphs", "snapshots") == [1, 1, 1]


def test_put_city_dated_builds_coexist_and_newest_answers(store):
    store.put_city(make_city([("Later", 0)]), as_of=date(2025, 1, 1))
    store.put_city(make_city([("Earlier", 0)]), as_of=date(2020, 1, 1))
    assert query_brand_names(store) == ["Later"]
    assert query_brand_names(store, as_of=date(2024, 6, 1)) == ["Earlier"]
    assert sitekg.recommend(store, "testville", "Earlier", as_of=date(2020, 1, 1)).regions
    store.remove("testville", date(2025, 1, 1))
    assert query_brand_names(store) == ["Earlier"]


def test_write_lock_held_error_names_the_process(store):
    store.put_city(make_city([("A", 0)]))
    with (
        acquire_write_lock(store.path, 0),
        pytest.raises(sitekg.StoreError, match=str(os.getpid())),
    ):
        sitekg.Store(store.path, wait=0.1).remove("testville")
    assert query_brand_names(store) == ["A"]


def test_put_city_concurrent_writers_all_commit(store):
    process = subprocess.Popen([*COMMAND, "import", "sample", "--store", store.path])
    with ThreadPoolExecutor(4) as threads:
        cities = [make_city([(name, 0)], name=name) for name in "abcd"]
        list(threads.map(lambda city: sitekg.Store(store.path).put_city(city), cities))
    assert process.wait() == 0
    assert len(sitekg.query(store, "SELECT * { ?city a skg:City }")) == 5


KILLED_WRITER = """
import os, pkgutil, signal, sys, sitekg
from tests.support.cities import make_city

module, name = sys.argv[2].split(":")
setattr(pkgutil.resolve_name(module), name, lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
sitekg.Store(sys.argv[1]).put_city(make_city([("New", 0)]))
"""


@pytest.mark.parametrize(
    ("fatal_call", "expected_brand"),
    [
        ("gzip.GzipFile:write", "Old"),
        ("kg_store.index_update:read_graph", "Old"),
        ("os:fsync", "Old"),
        ("os:replace", "Old"),
        ("os:rmdir", "New"),
    ],
)
def test_put_city_killed_leaves_one_whole_city_and_no_lock(store, fatal_call, expected_brand):
    sitekg.Store(store.path).put_city(make_city([("Old", 0)]))
    gc.collect()
    process = subprocess.run([sys.executable, "-c", KILLED_WRITER, store.path, fatal_call])
    assert process.returncode == -signal.SIGKILL
    assert query_brand_names(store) == [expected_brand]
    store.put_city(make_city([("Next", 0)]))
    assert query_brand_names(store) == ["Next"]
    assert count_entries(store, "graphs", "indexes") == [1, 1]


def test_store_newer_format_is_refused_and_unchanged(store):
    store.put_city(make_city([("A", 0)]))
    (store.path / "store.json").write_text(json.dumps({"format": 99}))
    paths = set(store.path.rglob("*"))
    with pytest.raises(sitekg.StoreError, match=r"format 99.*Upgrade"):
        sitekg.import_sample(sitekg.Store(store.path))
    assert set(store.path.rglob("*")) == paths


def test_store_foreign_directory_is_refused(tmp_path):
    (tmp_path / "models").mkdir()
    with pytest.raises(sitekg.StoreError, match="not a sitekg store"):
        sitekg.import_sample(sitekg.Store(tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["models"]


@pytest.mark.parametrize("directory_exists", [False, True])
def test_store_new_is_readable_by_owner_only(store, directory_exists):
    if directory_exists:
        store.path.mkdir(mode=0o755)
    store.put_city(make_city([("A", 0)]))
    assert stat.S_IMODE(store.path.stat().st_mode) == 0o700


def test_garbage_collection_foreign_files_are_kept(store):
    build = store.put_city(make_city([("Old", 0)]))
    relative_paths = [
        "notes.txt",
        "snapshots/notes.json",
        "models/0123456789abcdef/mine.txt",
        "graphs/backup/graph.nq.gz",
        f"{build.directory}/notes.txt",
    ]
    paths = [write_file(store.path / path, "mine") for path in relative_paths]
    store.put_city(make_city([("New", 0)]))
    assert [path.read_text() for path in paths] == ["mine"] * len(paths)
    assert os.listdir(store.path / build.directory) == ["notes.txt"]


@pytest.mark.parametrize("store_format", [1, 2])
def test_pointer_null_with_cities_is_refused_and_nothing_is_deleted(store, store_format):
    store.put_city(make_city([("A", 0)]))
    name = store.get_snapshot().name
    write_file(store.path / "store.json", json.dumps({"format": store_format, "snapshot": None}))
    for operation in (sitekg.import_sample, sitekg.cities, sitekg.Store.reindex):
        with pytest.raises(sitekg.StoreError, match=name):
            operation(sitekg.Store(store.path))
    write_file(store.path / "store.json", json.dumps({"format": 2, "snapshot": name}))
    assert sitekg.validate(sitekg.Store(store.path), "testville") == []


def test_remove_similar_city_names_matches_exactly(store):
    for name in ("St. Louis", "St Louis"):
        store.put_city(make_city([("A", 0)], name=name))
    with pytest.raises(sitekg.NotFoundError, match="st louis"):
        sitekg.brands(store, "stlouis")
    assert store.remove("ST LOUIS") == "st louis"
    with pytest.raises(sitekg.NotFoundError, match=r"st\. louis"):
        store.remove("ST LOUIS")
    assert sitekg.brands(store, "ST LOUIS").total == 1


def test_remove_as_of_today_keeps_the_undated_build(store):
    store.put_city(make_city([("Dated", 0)]), as_of=date.today())
    store.put_city(make_city([("Undated", 0)]))
    store.remove("testville", date.today())
    with pytest.raises(sitekg.StoreError, match="--undated"):
        store.remove("testville", date.today())
    assert query_brand_names(store) == ["Undated"]
    store.put_city(make_city([("Old", 0)]), as_of=date(2020, 1, 1))
    store.remove("testville", undated=True)
    assert query_brand_names(store) == ["Old"]


@pytest.mark.parametrize(("answer", "expected_city_count"), [(b"\n", 1), (b"y\n", 0)])
def test_remove_city_with_user_data_at_terminal_asks_first(
    store, tmp_path, answer, expected_city_count
):
    store.put_city(make_city([("A", 0)]))
    sitekg.add_stores(store, "testville", write_store_list(tmp_path / "ours.csv", "One"), "Ours")
    controller, terminal = pty.openpty()
    os.write(controller, answer)
    command = [*COMMAND, "remove", "--city", "testville", "--store", store.path]
    process = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=120)
    os.close(controller)
    os.close(terminal)
    assert "ours.csv" in process.stderr
    assert len(sitekg.cities(store)) == expected_city_count


@pytest.mark.parametrize("read_only", [False, True])
def test_index_of_a_large_store_is_built_by_the_first_query(
    store, tmp_path, monkeypatch, read_only
):
    monkeypatch.setattr("kg_store.index_update.MAX_EAGER_POIS", 1)
    store.put_city(make_city([("A", 0), ("B", 1)]))
    assert count_entries(store, "indexes") == [0]
    turtle = sitekg.export(store, "testville", "turtle", tmp_path / "out.ttl").read_text()
    assert turtle.count("skg:locateAt <") == 2
    assert query_brand_names(sitekg.Store(store.path, read_only=read_only)) == ["A", "B"]
    assert store.get_snapshot().get_index_directory(thorough=True)
