"""A damaged file is reported or derived again. It never passes for data, or blocks another city."""

import gzip
import json
import shutil

import pytest

import sitekg
from tests.support.cities import make_city
from tests.support.processes import run_mock_server
from tests.support.stores import query_brand_names, read_city, write_store_list

DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "other content": lambda data: gzip.compress(gzip.decompress(data).replace(b'"A"', b'"Z"')),
}


def get_graph_path(store, city="testville"):
    return store.path / store.get_snapshot().get_build(city).directory / "graph.nq.gz"


def flip_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("damage", DAMAGE)
def test_graph_damaged_is_refused_by_every_reader_and_stays_indexed(store, tmp_path, damage):
    store.put_city(make_city([("A", 0)]))
    path = get_graph_path(store)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    with run_mock_server(lambda _: (204, {}, b"")) as (url, requests):
        for operation in (
            lambda: sitekg.validate(store, "testville"),
            lambda: sitekg.export(store, "testville", "nquads", tmp_path / "out"),
            lambda: sitekg.publish(store, url),
            store.reindex,
        ):
            with pytest.raises(sitekg.StoreError, match=r"graph\.nq\.gz is missing or damaged"):
                operation()
    assert not any("testville" in request_path for request_path, _ in requests)
    assert not (tmp_path / "out").exists()
    assert query_brand_names(sitekg.Store(store.path)) == ["A"]


def test_graphs_two_damaged_each_city_can_be_replaced_or_removed(store):
    for name in "abc":
        store.put_city(make_city([(name.upper(), 0)], name=name))
    for name in "ab":
        shutil.rmtree(get_graph_path(store, name).parent)
    shutil.rmtree(store.path / "indexes")
    store = sitekg.Store(store.path)
    assert query_brand_names(store, city="c") == ["C"]
    assert store.get_snapshot().list_unindexed_cities() == ["a", "b"]
    store.put_city(make_city([("New", 0)], name="a"))
    store.remove("b")
    assert query_brand_names(store) == ["C", "New"]


@pytest.mark.parametrize("damage", ["deleted", "truncated"])
def test_index_damaged_is_rebuilt_from_the_graph(store, damage):
    store.put_city(make_city([("A", 0)]))
    if damage == "deleted":
        shutil.rmtree(store.path / "indexes")
    else:
        next(store.path.glob("indexes/*/*.sst")).write_bytes(b"")
    with pytest.raises(sitekg.StoreError, match="reindex"):
        query_brand_names(sitekg.Store(store.path, read_only=True))
    assert query_brand_names(sitekg.Store(store.path)) == ["A"]


def test_index_flipped_byte_is_bypassed_by_export_and_not_inherited(store, tmp_path):
    store.put_city(make_city([("A", n % 3) for n in range(40)]))

    def export_lines():
        path = sitekg.export(sitekg.Store(store.path), "testville", "turtle", tmp_path / "out.ttl")
        return path.read_text().count("skg:locateAt <")

    for path in store.path.glob("indexes/*/*.sst"):
        flip_byte(path)
    assert export_lines() == 40
    store.put_city(make_city([("B", 0)], name="Other"))
    assert store.get_snapshot().get_index_directory(thorough=True)


def test_table_cache_damaged_is_derived_again(store):
    store.put_city(city := make_city([("A", 0), ("B", 1)]))
    for path in store.path.glob("graphs/*/cache/*"):
        flip_byte(path)
    assert read_city(sitekg.Store(store.path)).pois.equals(city.pois)


def test_manifest_edited_stops_a_write_before_anything_is_deleted(store):
    store.put_city(make_city([("A", 0)]))
    (path,) = store.path.glob("snapshots/*")
    path.write_text(path.read_text().replace('"pois": 1', '"pois": 7'))
    with pytest.raises(sitekg.StoreError, match=r"checksum.*backup"):
        sitekg.Store(store.path).reindex()
    assert list(store.path.glob("graphs/*/graph.nq.gz"))


def test_report_edited_is_refused(store):
    store.put_city(make_city([("A", 0)]), {"pois": 1})
    get_graph_path(store).with_name("report.json").write_text('{"pois": 7}')
    with pytest.raises(sitekg.StoreError, match="checksum"):
        sitekg.build_report(store, "testville")


def test_datasets_two_damaged_are_reported_and_can_be_removed(store, tmp_path, caplog):
    store.put_city(make_city([("A", 0)]))
    for name in ("One", "Two"):
        sitekg.add_stores(store, "testville", write_store_list(tmp_path / name, name), name)
    for path in store.path.glob("additions/*/rows.parquet"):
        flip_byte(path)
    store.remove_addition("testville", "One")
    assert "Two is left out" in caplog.text
    store.remove_addition("testville", "Two")
    assert query_brand_names(store) == ["A"]


def test_index_of_an_earlier_ontology_answers_read_only_and_is_rebuilt_when_writable(store):
    store.put_city(make_city([("A", 0)]))
    (path,) = store.path.glob("indexes/*/sitekg-index.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"ontology": "earlier"}))
    assert query_brand_names(sitekg.Store(store.path, read_only=True)) == ["A"]
    assert query_brand_names(sitekg.Store(store.path)) == ["A"]
    assert store.get_snapshot().get_index_directory() != path.parent
