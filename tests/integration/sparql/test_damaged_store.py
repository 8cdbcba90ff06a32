"""Queries over a damaged index or a damaged graph."""

import shutil
from datetime import date

import pytest
from fastapi.testclient import TestClient

import sitekg
from tests.support.cities import make_city

DUMP_QUERY = "SELECT ?s ?p ?o { ?s ?p ?o } ORDER BY ?s ?p ?o"
BRAND_QUERY = "SELECT ?name {} {{ [] a skg:Brand ; rdfs:label ?name }}"


@pytest.fixture
def two_cities(store):
    for name in ("One", "Two"):
        store.put_city(make_city([(name, 0)], name=name))
    return store


def corrupt_index(store):
    """Flip one byte in the first data block of each table file."""
    for path in store.get_snapshot().get_index_directory().glob("*.sst"):
        data = bytearray(path.read_bytes())
        data[20] ^= 0xFF
        path.write_bytes(data)


def test_query_on_corrupt_index_rebuilds_it(two_cities):
    expected = sitekg.query(two_cities, DUMP_QUERY, as_of=date.max)
    corrupt_index(two_cities)
    assert sitekg.query(sitekg.Store(two_cities.path), DUMP_QUERY) == expected


def test_query_on_corrupt_read_only_index_names_reindex(two_cities):
    corrupt_index(two_cities)
    with pytest.raises(sitekg.StoreError, match="sitekg reindex"):
        sitekg.query(sitekg.Store(two_cities.path, read_only=True), DUMP_QUERY)


@pytest.mark.parametrize(
    ("repair_index", "expected_status", "expected_text"),
    [(True, 200, '"Two"'), (False, 503, "sitekg reindex")],
)
def test_app_with_corrupt_index_recovers_or_names_reindex(
    two_cities, repair_index, expected_status, expected_text
):
    corrupt_index(two_cities)
    app = sitekg.create_app(two_cities, repair_index=repair_index)
    with TestClient(app, base_url="http://localhost") as client:
        for _ in range(2):
            response = client.get("/sparql", params={"query": DUMP_QUERY})
            assert response.status_code == expected_status
            assert expected_text in response.text


def test_query_with_damaged_city_fails_only_if_it_covers_that_city(two_cities):
    snapshot = two_cities.get_snapshot()
    # The table cache and the index are copies from which the graph would be recovered.
    for path in (two_cities.path / snapshot.get_build("one").directory).rglob("*.*"):
        path.write_bytes(b"")
    shutil.rmtree(snapshot.get_index_directory())
    store = sitekg.Store(two_cities.path)
    with pytest.raises(sitekg.StoreError, match="needs repair"):
        store.reindex()
    unrestricted_query, expected = BRAND_QUERY.format(""), [{"name": "Two"}]
    from_clause = "FROM <https://w3id.org/sitekg/graph/{}>".format
    assert sitekg.query(store, unrestricted_query, "two") == expected
    assert sitekg.query(store, unrestricted_query, "two", date.max) == expected
    assert sitekg.query(store, BRAND_QUERY.format(from_clause("two"))) == expected
    for arguments in (
        (unrestricted_query,),
        (unrestricted_query, "one"),
        (BRAND_QUERY.format(from_clause("one")),),
    ):
        with pytest.raises(sitekg.QueryError, match="graph of one is damaged"):
            sitekg.query(store, *arguments)
    with pytest.raises(sitekg.StoreError, match="damaged"):
        sitekg.query(store, unrestricted_query, as_of=date.max)
