"""`publish` and `serve --sparql-endpoint`, with real Oxigraph and Virtuoso servers."""

import shutil
import time
from contextlib import contextmanager

import httpx
import pytest

import sitekg
from kg_services.queries import execute_query
from kg_store import graph_store_client
from tests.support.cities import make_city
from tests.support.processes import (
    find_free_port,
    run_cli,
    run_in_background,
    run_mock_server,
    run_oxigraph_server,
    run_server,
)

GRAPH = "https://w3id.org/sitekg/graph/sampleton"
# Oxigraph's server measures on a sphere. Virtuoso rounds a double to six digits, and Debian's
# build has no GeoSPARQL.
DIFFERING_EXAMPLES = {"oxigraph": {"close-rivals"}, "virtuoso": {"brand-sites", "close-rivals"}}


@contextmanager
def run_virtuoso_server(directory):
    if not shutil.which("virtuoso-t"):
        pytest.skip("needs Virtuoso")
    port = find_free_port()
    (directory / "virtuoso.ini").write_text(
        "[Database]\nDatabaseFile = v.db\n"
        f"[Parameters]\nServerPort = 127.0.0.1:{find_free_port()}\nDisableUnixSocket = 1\n"
        "NumberOfBuffers = 40000\nThreadsPerQuery = 1\n"
        f"[HTTPServer]\nServerPort = 127.0.0.1:{port}\nServerThreads = 10\n"
    )
    with run_in_background("virtuoso-t", "+foreground", port=port, cwd=directory):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module", params=["oxigraph", "virtuoso"])
def engine(request, tmp_path_factory, sample_store):
    """The engine's name, its query address, and a function that publishes a store to it."""
    is_oxigraph = request.param == "oxigraph"
    with (
        run_oxigraph_server()
        if is_oxigraph
        else run_virtuoso_server(tmp_path_factory.mktemp("v")) as url
    ):

        def publish_store(store):
            if is_oxigraph:
                return sitekg.publish(store, f"{url}/store")
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(graph_store_client, "VIRTUOSO_MAX_BODY_BYTES", 1 << 20)
                return sitekg.publish(store, f"{url}/sparql-graph-crud-auth", (), "dba", "dba")

        publish_store(sample_store)
        yield request.param, url + ("/query" if is_oxigraph else "/sparql"), publish_store


def test_remote_engine_returns_same_results_as_local(engine, sample_store):
    name, endpoint, _ = engine
    queries = [
        example.query
        for city in (None, "sampleton")
        for example in sitekg.examples("Blue Heron Coffee", city)
        if example.name not in DIFFERING_EXAMPLES[name]
    ]
    queries += [
        "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }",
        "ASK { ?c a skg:City }",
        "ASK { ?c a skg:Planet }",
        "ASK FROM <graph/sampleton> { <city/sampleton> a skg:City }",
        "CONSTRUCT WHERE { ?c a skg:City }",
        f"SELECT (COUNT(*) AS ?n) FROM <{GRAPH}> {{ ?s a skg:Category }}",
        "PREFIX skg: <a:> SELECT (COUNT(*) AS ?n) { ?s a skg:Brand }",
    ]
    accept = "text/csv, application/n-triples"
    with run_server(sample_store, "--sparql-endpoint", endpoint) as client:
        for query in queries:
            actual = client.post("/sparql", data={"query": query}, headers={"Accept": accept})
            expected = execute_query(sample_store, query, accept).body
            assert sorted(actual.content.splitlines()) == sorted(expected.splitlines()), query


def test_publish_again_replaces_city_and_hides_other_graphs(engine, store):
    _, endpoint, publish_store = engine
    for brand in ("Old", 'New "one" <a> .\n'):
        store.put_city(make_city([(brand, 0)]))
        publish_store(store)
    for pattern in (
        "?b a skg:Brand; rdfs:label ?name",
        "GRAPH ?g { ?b a skg:Brand; rdfs:label ?name }",
    ):
        result = execute_query(
            store, f"SELECT ?name {{ {pattern} }}", "text/csv", endpoint=endpoint
        )
        assert result.body == b'name\r\n"New ""one"" <a> .\n"\r\n'


@pytest.mark.parametrize(
    "query",
    [
        "ASK { SERVICE <URL> {} }",
        "LOAD <URL>",
        "DROP ALL",
        "ASK {} ; DROP ALL",
        "SELECT * FROM <URL> { ?s ?p ?o }",
        "SELECT * FROM NAMED <URL> { ?s ?p ?o }",
        'DEFINE get:soft "soft" SELECT * { <URL> ?p ?o }',
        "SELECT (<bif:http_get>('URL') AS ?x) {}",
        "PREFIX b: <bi> ASK { FILTER (true || EXISTS { BIND (b:f:http_get('URL') AS ?x) }) }",
        "SELECT * { ?s ?p ?o } ORDER BY <sql:anything>(?s)",
        'ASK { ?s ?p "a\\u0022 . \\u0053ERVICE <URL> {} } #" }',
    ],
)
def test_refused_query_is_not_forwarded(sample_store, query):
    with run_mock_server(lambda _: (500, {}, b"")) as (url, requests):
        with pytest.raises(sitekg.QueryError) as error_info:
            execute_query(sample_store, query.replace("URL", url), endpoint=url)
        assert (error_info.value.status, requests) == (400, [])


JSON = {"Content-Type": "application/sparql-results+json"}
EMPTY = b'{"head": {"vars": []}, "results": {"bindings": []}}'


@pytest.mark.parametrize(
    ("reply", "status", "cause"),
    [
        (lambda: time.sleep(6) or (200, JSON, EMPTY), 504, "timed out"),
        (lambda: (200, JSON, b" " * (2 << 20)), 422, "larger than 1 MB"),
        (lambda: (200, JSON | {"X-SPARQL-MaxRows": 10}, EMPTY), 502, "cut its answer short"),
        (lambda: (200, JSON, EMPTY[:-3] + b"{"), 502, "broken answer"),
        (lambda: (200, {"Content-Type": "text/html"}, b"<p>"), 502, "Check --sparql-endpoint"),
        (lambda: (302, {"Location": "/elsewhere"}, b""), 502, "HTTP 302"),
    ],
    ids=["slow", "huge", "cut", "broken", "a page", "redirect"],
)
def test_remote_failure_raises_query_error(sample_store, monkeypatch, reply, status, cause):
    monkeypatch.setenv("SITEKG_QUERY_TIMEOUT", "4")
    monkeypatch.setenv("SITEKG_QUERY_RESULT_MB", "1")
    with run_mock_server(lambda _: reply()) as (url, requests):
        with pytest.raises(sitekg.QueryError, match=cause) as error_info:
            execute_query(sample_store, "SELECT * {}", endpoint=url)
        assert (error_info.value.status, len(requests)) == (status, 1)


def test_publish_command_reports_counts_and_invalid_url(sample_store):
    store_option = ("--store", sample_store.path)
    with run_oxigraph_server() as url:
        stdout = run_cli("publish", f"{url}/store", "--format", "csv", *store_option).stdout
        response = httpx.get(
            f"{url}/store", params={"graph": GRAPH}, headers={"Accept": "text/plain"}
        )
        assert f"{GRAPH},{response.text.count(chr(10))}" in stdout
        assert (
            "Graph Store address"
            in run_cli("publish", f"{url}/query", *store_option, ok=False).stderr
        )
    stderr = run_cli("publish", url.replace("//", "//me:secret@"), *store_option, ok=False).stderr
    assert "Cannot reach" in stderr
    assert "secret" not in stderr
