import io
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import rdflib
import SPARQLWrapper
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from rdflib.query import Result

from tests.support.processes import run_server

CITY = "SELECT ?id { ?c a skg:City ; dcterms:identifier ?id }"
CONSTRUCT = "CONSTRUCT WHERE { ?c a skg:City }"
ENDLESS = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }"
GRAPH = "https://w3id.org/sitekg/graph/sampleton"
DIRECT = {"Content-Type": "application/sparql-query"}


def get_ids(response):
    assert response.status_code == 200, response.text
    return [row["id"]["value"] for row in response.json()["results"]["bindings"]]


def test_get_and_both_post_encodings_return_same_result(server):
    extra = {"format": "json", "output": "json", "results": "json"}
    assert get_ids(server.get("/sparql", params={"query": CITY, **extra})) == ["sampleton"]
    assert get_ids(server.post("/sparql", data={"query": CITY})) == ["sampleton"]
    assert get_ids(server.post("/sparql", content=CITY, headers=DIRECT)) == ["sampleton"]


def test_form_with_charset_is_accepted(server):
    headers = {"Content-Type": "application/x-www-form-urlencoded; charset=UTF-8"}
    assert (
        server.post("/sparql", content="query=ASK+%7B%7D", headers=headers).json()["boolean"]
        is True
    )


@pytest.mark.parametrize("accept", [None, "*/*", "text/html, image/gif, *; q=.2, */*; q=.2"])
def test_default_format_is_json(server, accept):
    request = server.build_request("POST", "/sparql", content=CITY, headers=DIRECT)
    del request.headers["accept"]
    request.headers.update({"Accept": accept} if accept else {})
    assert server.send(request).headers["content-type"] == "application/sparql-results+json"


@pytest.mark.parametrize(
    ("media_type", "name"),
    [
        ("application/sparql-results+json", "json"),
        ("application/sparql-results+xml", "xml"),
        ("text/csv", "csv"),
        ("text/tab-separated-values", "tsv"),
    ],
)
def test_solutions_are_served_in_each_standard_format(server, media_type, name):
    response = server.get(
        "/sparql", params={"query": CITY}, headers={"Accept": f"*/*;q=0.1, {media_type}"}
    )
    assert response.headers["content-type"].startswith(media_type)
    assert [str(row[0]) for row in Result.parse(io.BytesIO(response.content), format=name)] == [
        "sampleton"
    ]


@pytest.mark.parametrize(
    "media_type",
    ["text/turtle", "application/n-triples", "application/rdf+xml", "application/ld+json"],
)
def test_graphs_are_served_in_each_standard_format(server, media_type):
    response = server.get("/sparql", params={"query": CONSTRUCT}, headers={"Accept": media_type})
    assert len(rdflib.Graph().parse(data=response.text, format=media_type)) == 1


def test_dataset_parameters_override_from_clause(server):
    ontology = "https://w3id.org/sitekg/ontology"
    query = CITY.replace("{", f"FROM <{ontology}> {{")
    assert get_ids(server.get("/sparql", params={"query": query})) == []
    assert get_ids(server.get("/sparql", params={"query": query, "default-graph-uri": GRAPH})) == [
        "sampleton"
    ]
    graphs = "SELECT DISTINCT ?id { GRAPH ?id { ?s ?p ?o } }"
    named = server.post(
        "/sparql", params={"named-graph-uri": GRAPH}, content=graphs, headers=DIRECT
    )
    assert get_ids(named) == [GRAPH]


def test_get_without_parameters_returns_service_description(server):
    description = rdflib.Graph().parse(data=server.get("/sparql").text, format="turtle")
    sd = rdflib.Namespace("http://www.w3.org/ns/sparql-service-description#")
    assert list(map(str, description.objects(None, sd.endpoint))) == [
        str(server.base_url.join("/sparql"))
    ]
    assert rdflib.URIRef(GRAPH) in description.objects(None, sd.name)


@pytest.mark.parametrize(
    ("request_parts", "status", "cause"),
    [
        ({"data": {"query": "SELEC"}}, 400, "not valid SPARQL"),
        ({"data": {"query": "DROP ALL"}}, 400, "read-only"),
        ({"data": {"update": "DROP ALL"}}, 400, "read-only"),
        (
            {"content": "DROP ALL", "headers": {"Content-Type": "application/sparql-update"}},
            400,
            "read-only",
        ),
        ({"data": {"query": [CITY, CITY]}}, 400, "exactly one"),
        ({"data": {"query": CITY, "default-graph-uri": "no iri"}}, 400, "cannot be run"),
        ({"data": {"query": "SELECT (<a:f>(1) AS ?x) {}"}}, 400, "not supported"),
        ({"content": b"\xff", "headers": DIRECT}, 400, "UTF-8"),
        ({"data": {"query": CITY}, "headers": {"Accept": "image/png"}}, 406, "text/csv"),
        ({"content": " " * 1_000_001, "headers": DIRECT}, 413, "at most"),
        ({"json": {"query": CITY}}, 415, "application/sparql-query"),
    ],
)
def test_bad_request_returns_problem_with_cause(server, request_parts, status, cause):
    response = server.post("/sparql", **request_parts)
    assert (response.status_code, response.headers["content-type"]) == (
        status,
        "application/problem+json",
    )
    assert cause in response.json()["detail"]
    assert get_ids(server.get("/sparql", params={"query": CITY})) == ["sampleton"]


@pytest.fixture(scope="module")
def limited_server(request, sample_store):
    limits = {
        "SITEKG_QUERY_TIMEOUT": getattr(request, "param", "3"),
        "SITEKG_QUERY_MEMORY_MB": "300",
        "SITEKG_QUERY_RESULT_MB": "1",
    }
    with run_server(sample_store, **limits) as client:
        yield client


DOUBLINGS = " ".join(f"BIND (CONCAT(?v{n}, ?v{n}, ?v{n}, ?v{n}) AS ?v{n + 1})" for n in range(16))


@pytest.mark.parametrize(
    ("limited_server", "query", "cause"),
    [
        ("3", ENDLESS, "timed out after 3 s"),
        ("25", "SELECT * { ?a ?b ?c . ?d ?e ?f }", "larger than 1 MB"),
        ("25", "ASK " + "{" * 100_000 + "}" * 100_000, "nested too deeply"),
        ("25", "SELECT (1" + "+1" * 200_000 + " AS ?x) {}", "nested too deeply"),
        (
            "25",
            f"SELECT (STRLEN(?v16) AS ?n) {{ BIND (STR(RAND()) AS ?v0) {DOUBLINGS} }}",
            "300 MB",
        ),
    ],
    ids=["endless", "huge", "deep", "long", "memory"],
    indirect=["limited_server"],
)
def test_query_over_limit_fails_and_next_query_succeeds(limited_server, query, cause):
    response = limited_server.post("/sparql", content=query, headers=DIRECT)
    assert response.status_code >= 400
    assert cause in response.json()["detail"]
    assert get_ids(limited_server.get("/sparql", params={"query": CITY})) == ["sampleton"]


def test_saturated_query_pool_does_not_block_ranking(limited_server):
    with ThreadPoolExecutor(10) as executor:
        futures = [
            executor.submit(limited_server.get, "/sparql", params={"query": ENDLESS})
            for _ in range(10)
        ]
        ranking = limited_server.get("/v1/cities/sampleton/recommendations?brand=Blue Heron Coffee")
        assert ranking.status_code == 200
        assert not all(future.done() for future in futures)
    assert {future.result().status_code for future in futures} <= {503, 504}


@pytest.mark.parametrize("method", [SPARQLWrapper.GET, SPARQLWrapper.POST])
@pytest.mark.parametrize("encoding", [SPARQLWrapper.URLENCODED, SPARQLWrapper.POSTDIRECTLY])
def test_sparqlwrapper_client_is_served(server, method, encoding):
    client = SPARQLWrapper.SPARQLWrapper(str(server.base_url.join("/sparql")))
    client.setMethod(method)
    client.setRequestMethod(encoding)
    client.setQuery(CONSTRUCT)
    assert len(client.queryAndConvert()) == 1
    client.setQuery(CITY)
    client.setReturnFormat(SPARQLWrapper.JSON)
    assert client.queryAndConvert()["results"]["bindings"][0]["id"]["value"] == "sampleton"


def test_rdflib_sparql_store_is_served(server, sample):
    graph = rdflib.Graph(SPARQLStore(str(server.base_url.join("/sparql"))), identifier=GRAPH)
    brand = rdflib.URIRef("https://w3id.org/sitekg/ontology#Brand")
    labels = {
        str(graph.value(s, rdflib.RDFS.label)) for s in graph.subjects(rdflib.RDF.type, brand)
    }
    assert labels == set(sample.brands["name"])


def test_server_listens_on_loopback_only(server):
    assert server.base_url.host == "127.0.0.1"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", server.base_url.port), timeout=1)
