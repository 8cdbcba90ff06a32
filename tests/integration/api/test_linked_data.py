import html
import re

import pytest
import rdflib
from rdflib.namespace import RDF, RDFS, VOID

import sitekg
from tests.support.cities import make_city
from tests.support.processes import run_server

BASE = "https://w3id.org/sitekg"
SKG = rdflib.Namespace(f"{BASE}/ontology#")
NAMES = [
    "node/1",
    "A/B",
    "A%2FB",
    "A#1?",
    "..",
    "<script>x</script>",
    "松屋",
    "two\nlines",
    "a/v1/",
]
BROWSER = {"Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    store = sitekg.Store(tmp_path_factory.mktemp("store"))
    store.put_city(make_city([(name, 0) for name in NAMES], name="São Test", ids=NAMES))
    return store


@pytest.fixture(scope="module")
def client(town):
    # TestClient would decode a path twice.
    with run_server(town) as client:
        yield client


def fetch_graph(client, path, media_type="text/turtle"):
    response = client.get(path, headers={"Accept": media_type}).raise_for_status()
    assert response.headers["content-type"].startswith(media_type)
    return rdflib.Graph().parse(data=response.text, format=media_type)


def test_every_instance_iri_has_rdf_and_page(town, client):
    query = "SELECT DISTINCT ?s { GRAPH ?g { ?s a ?class } FILTER (?g != <ontology>) }"
    iris = [row["s"] for row in sitekg.query(town, query)]
    assert len(iris) > 3 * len(NAMES)
    for iri in [*iris, f"{BASE}/category", f"{BASE}/category/life_service"]:
        path = iri.removeprefix(BASE)
        assert (rdflib.URIRef(iri), RDF.type, None) in fetch_graph(client, path), iri
        page = client.get(path, headers=BROWSER)
        assert (page.headers["content-type"][:9], page.headers["vary"]) == ("text/html", "Accept")
        assert "<script>" not in page.text


@pytest.mark.parametrize("media_type", ["application/ld+json", "application/rdf+xml"])
def test_poi_description_has_incoming_brand_and_its_label(client, media_type):
    path = "/city/s%C3%A3o%20test/poi/node/1"
    graph = fetch_graph(client, path, media_type)
    brand = graph.value(None, SKG.brandOf, rdflib.URIRef(BASE + path))
    assert str(graph.value(brand, RDFS.label)) == "node/1"


def test_page_links_resolve_on_server_and_credit_is_shown(client):
    page = client.get("/city/são test/region/0", headers=BROWSER).text
    links = {html.unescape(link) for link in re.findall('href="(/[^"]*)"', page)}
    assert len(links) > 2 * len(NAMES)
    assert {client.get(link).status_code for link in links} == {200}
    assert "Made up" in page


@pytest.mark.parametrize(
    "path", ["/city/nowhere", "/city/são test/poi/> } #", "/graph/x", "/city/"]
)
def test_unknown_resource_returns_404(client, path):
    assert client.get(path).status_code == 404


def test_void_counts_equal_those_of_export(town, client, tmp_path):
    void = fetch_graph(client, "/.well-known/void")
    graph = rdflib.URIRef(f"{BASE}/graph/s%C3%A3o%20test")
    lines = sitekg.export(town, "são test", "nquads", tmp_path / "out.nq").read_text().split("\n")
    assert int(void.value(graph, VOID.triples)) == sum(
        line.endswith(f"<{graph}> .") for line in lines
    )
    assert int(void.value(void.value(None, VOID["class"], SKG.POI), VOID.entities)) == len(NAMES)
    store = void.value(None, VOID.subset, graph)
    assert str(void.value(store, VOID.sparqlEndpoint)) == str(client.base_url.join("/sparql"))


def test_hint_is_sent_as_header(client):
    response = client.get("/sparql", params={"query": "ASK { ?s skg:locatedAt ?o ; skg:店 ?o }"})
    assert "Did you mean skg:locateAt?" in response.headers.get_list("Sitekg-Hint")[0]


def test_examples_route_binds_city_or_returns_404(client):
    rows = client.get("/v1/examples", params={"city": "Sao Test"}).json()
    assert f"FROM <{BASE}/graph/s%C3%A3o%20test>" in rows[1]["query"]
    assert client.get("/v1/examples", params={"city": "nowhere"}).status_code == 404
