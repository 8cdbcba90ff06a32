import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sitekg
from tests.support.cities import make_city
from tests.support.processes import run_cli, run_mock_server


@pytest.fixture(scope="module")
def mock_server():
    with run_mock_server(lambda _: (500, {}, b"")) as server:
        yield server


@pytest.mark.parametrize(
    "template",
    [
        "SELECT * { SERVICE <URL> { ?s ?p ?o } }",
        "ASK { sErViCe SILENT <URL> { ?s ?p ?o } }",
        "ASK{SERVICESILENT<URL>{}}",
        "ASK { SERVICE#comment\n<URL> {} }",
        "ASK { VALUES ?u { <URL> } SERVICE ?u {} }",
        "PREFIX : <URL> ASK { SERVICE:x {} }",
        "ASK { FILTER EXISTS { SERVICE <URL> {} } }",
        "ASK { BIND (1 AS ?a) FILTER (?a<2)SERVICE<URL>{} FILTER (3>?a) }",
        "ASK { BIND ('#' AS ?a) SERVICE <URL> {} }",
        "ASK { \\u0053ERVICE <URL> {} }",
        "PREFIX : <URL> PREFIX trueSEQVICE: <a:> ASK { OPTIONAL { ?s ?p trueSERVICE:x {} } }",
        "BASE <URL> ASK { SERVICE <relative> {} }",
        "ASK { ?s ?p ?o\n ?a ?b ?c . SERVICE <URL> {} }",
        "ASK { SERVICE <URL> { ?g geo:asWKT ?w } FILTER (geof:sfWithin(?w, 'POINT(0 0)')) }",
        "LOAD <URL>",
        "PREFIX a: <a:> # comment\n load silent <URL> INTO GRAPH a:g",
    ],
)
def test_service_or_load_in_any_spelling_sends_no_request(sample_store, mock_server, template):
    url, requests = mock_server
    with pytest.raises(
        sitekg.QueryError, match=r"SERVICE|read-only|not valid SPARQL"
    ) as error_info:
        sitekg.query(sample_store, template.replace("URL", f"{url}/"))
    assert error_info.value.status == 400
    assert requests == []


@given(
    st.lists(st.sampled_from(["", " ", "\n", "\t", "#service\n", "#'\n"]), min_size=4, max_size=4)
)
def test_service_with_any_whitespace_is_refused(sample_store, mock_server, separators):
    url, requests = mock_server
    with pytest.raises(sitekg.QueryError, match="SERVICE"):
        sitekg.query(
            sample_store, "ASK {{{}service{}silent{}<{url}>{}{{}} }}".format(*separators, url=url)
        )
    assert requests == []


def test_from_clause_sends_no_request(sample_store, mock_server):
    url, requests = mock_server
    assert sitekg.query(sample_store, f"ASK FROM <{url}> {{ ?s ?p ?o }}") is False
    assert requests == []


def test_keywords_in_names_and_literals_are_accepted(sample_store):
    query = """PREFIX service: <a:service> # SERVICE FROM
        SELECT ?service ?from { ?c rdfs:label ?service FILTER (?service = "Life Service")
        BIND ("from" AS ?from) }"""
    assert sitekg.query(sample_store, query) == [{"service": "Life Service", "from": "from"}]


def test_from_clause_and_city_restrict_dataset(store):
    for name in ("One", "Two"):
        store.put_city(make_city([(name, 0)], name=name))
    query = "SELECT ?n {} {{ [] a skg:Brand ; rdfs:label ?n }} ORDER BY ?n"
    assert sitekg.query(store, query.format("")) == [{"n": "One"}, {"n": "Two"}]
    assert sitekg.query(store, query.format("FROM <https://w3id.org/sitekg/graph/two>")) == [
        {"n": "Two"}
    ]
    assert sitekg.query(store, query.format(""), city="ONE") == [{"n": "One"}]


def test_geosparql_agrees_with_locate_at(sample_store, sample):
    query = """SELECT ?intersects (COUNT(*) AS ?count) {
        ?poi skg:locateAt/geo:hasGeometry/geo:asWKT ?outline ; geo:hasGeometry/geo:asWKT ?point
        BIND (geof:sfIntersects(?point, ?outline) AS ?intersects) } GROUP BY ?intersects"""
    expected = [{"intersects": True, "count": sample.pois["region"].count()}]
    assert sitekg.query(sample_store, query) == expected


def test_select_result_converts_to_dataframe_even_when_empty(sample_store):
    rows = sitekg.query(sample_store, "SELECT ?b ?a { VALUES (?a ?b) { (1 'x') (2 UNDEF) } }")
    assert rows.to_polars().rows() == [("x", 1), (None, 2)]
    rows = sitekg.query(sample_store, "SELECT ?b ?a { FILTER (false) }")
    assert (rows, rows.to_polars().columns) == ([], ["b", "a"])


def test_examples_form_table_of_at_least_twelve_rows():
    table = sitekg.examples().to_polars()
    assert table.columns == ["name", "title", "query"]
    assert table.height >= 12


def test_example_binds_brand_name_with_special_characters(store):
    name = 'A" } \\1 {'
    store.put_city(make_city([(name, 0), ("B", 0), ("B", 0), ("B", 1)]))
    assert sitekg.query(store, sitekg.example("competitors-by-region", name).query) == [
        {"region_id": "0", "region": "Cell 0", "competitor": "B", "sites": 2},
        {"region_id": "1", "region": "Cell 1", "competitor": "B", "sites": 1},
    ]
    assert sitekg.query(store, sitekg.example("white-space", name).query) == [
        {"region_id": "1", "region": "Cell 1", "rival_sites": 1}
    ]
    assert sitekg.query(store, sitekg.example("frontier", name).query) == [
        {"region_id": "1", "region": "Cell 1", "held_neighbours": 1}
    ]


def test_read_only_format_1_store_answers_without_reindex(tmp_path):
    fixture = Path(__file__).parents[2] / "compatibility" / "stores" / "format-1"
    store = sitekg.Store(shutil.copytree(fixture, tmp_path / "store"), read_only=True)
    assert sitekg.query(store, "SELECT ?rent { [] skg:value ?rent }") == [{"rent": 12.5}]


def test_relative_iri_resolves_against_base_iri(sample_store):
    query = "SELECT ?n FROM <graph/sampleton> { <city/sampleton> rdfs:label ?n }"
    assert sitekg.query(sample_store, query) == [{"n": "Sampleton"}]


def test_undeclared_term_logs_hint_and_matches_nothing(sample_store, caplog):
    assert sitekg.query(sample_store, "ASK { ?poi skg:locatedAt ?region }") is False
    assert "Did you mean skg:locateAt?" in caplog.text


@pytest.fixture(scope="module")
def two_city_store(tmp_path_factory):
    """Q1 and Q2 are brands' items, and Q3 is an operator's."""
    store = sitekg.Store(tmp_path_factory.mktemp("store"))
    for name, items in {
        "One": {"Bean": "Q1", "Local": "Q2", "North Line": "Q3", "South Line": "Q3"},
        "Two": {"Bean": "Q1", "Lokal": "Q2", "East Line": "Q3", "South Line": "Q3"},
    }.items():
        city = make_city([(brand, 0) for brand in items], name=name)
        brands = city.brands.with_columns(wikidata=pl.col("id").replace_strict(items))
        store.put_city(replace(city, brands=brands))
    return store


def test_examples_with_city_return_nothing_of_other_cities(two_city_store):
    for unbound, bound in zip(sitekg.examples("Bean"), sitekg.examples("Bean", "ONE"), strict=True):
        if bound.name != "across-cities":
            expected = sitekg.query(two_city_store, unbound.query, city="one")
            assert sitekg.query(two_city_store, bound.query) == expected, bound.name
    rows = sitekg.query(two_city_store, sitekg.example("competitors", "Bean", "one").query)
    assert [row["competitor"] for row in rows] == ["Local", "North Line", "South Line"]


@pytest.mark.parametrize(
    ("brand", "expected"),
    [
        ("Local", [("one", "Local"), ("two", "Lokal")]),
        ("North Line", [("one", "North Line")]),
        ("South Line", [("one", "South Line"), ("two", "South Line")]),
        ("Lokal", []),
    ],
)
def test_across_cities_follows_brand_item_but_not_operator_item(two_city_store, brand, expected):
    rows = sitekg.query(two_city_store, sitekg.example("across-cities", brand, "one").query)
    assert [(row["city"], row["label"]) for row in rows] == expected


def test_query_command_across_cities_with_city_lists_every_city(two_city_store):
    options = (
        "--brand",
        "Bean",
        "--city",
        "one",
        "--format",
        "csv",
        "--store",
        two_city_store.path,
    )
    output = run_cli("query", "--example", "across-cities", *options).stdout
    assert output.split() == ["city,label,sites", "one,Bean,1", "two,Bean,1"]
