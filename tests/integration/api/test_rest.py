import json
from dataclasses import asdict

import pytest
import rdflib

import sitekg
from tests.support.cities import make_city
from tests.support.processes import run_cli, run_server

RANKING = "/v1/cities/sampleton/recommendations"


def test_rest_cli_and_python_return_same_ranking(server, sample_store):
    rest = server.get(RANKING, params={"brand": "blue heron cafe", "top": 7}).json()
    command = run_cli(
        *("recommend", "--city", "SAMPLETON", "--brand", "Blue Heron Café", "--top", 7),
        *("--format", "json", "--store", sample_store.path),
    )
    python = asdict(sitekg.recommend(sample_store, "Sampleton", "Blue Heron Café", top=7))
    assert rest == json.loads(command.stdout) == python
    assert (rest["brand"], rest["model"], rest["stale"]) == ("Blue Heron Café", "boosted", False)
    assert [region["rank"] for region in rest["regions"]] == list(range(1, 8))


@pytest.mark.parametrize("parameter", ["brand", "top", "min_distance"])
def test_single_valued_parameter_with_two_values_returns_400(server, parameter):
    response = server.get(f"{RANKING}?brand=Blue Heron Coffee&{parameter}=1&{parameter}=2")
    assert response.status_code == 400
    assert f"`{parameter}` takes one value" in response.json()["detail"]


@pytest.mark.parametrize("parameter", ["min_distance", "include_existing"])
def test_parameter_spelled_with_hyphens_returns_400(server, parameter):
    response = server.get(f"{RANKING}?brand=Blue Heron Coffee&{parameter.replace('_', '-')}=1")
    assert response.status_code == 400
    assert f"`{parameter}`" in response.json()["detail"]


@pytest.mark.parametrize(
    ("path", "expected_suggestion"),
    [
        (f"{RANKING}?brand=Blue Heron Cofee", "Blue Heron Coffee"),
        (f"{RANKING}?brand=Blue Heron Coffee&model=boostd", "boosted"),
        ("/v1/cities/sampletown/brands", "sampleton"),
        ("/v1/cities/sampleton/regions/Block A1x", "0 (Block A1)"),
    ],
)
def test_unknown_name_returns_404_with_suggestions(server, path, expected_suggestion):
    response = server.get(path)
    assert (response.status_code, response.headers["content-type"]) == (
        404,
        "application/problem+json",
    )
    assert response.json()["suggestions"][0] == expected_suggestion


@pytest.mark.parametrize(
    "path", [RANKING, f"{RANKING}?brand=a&top=0", "/v1/cities?limit=1001", "/nowhere"]
)
def test_client_error_returns_problem_json(server, path):
    response = server.get(path)
    assert response.headers["content-type"] == "application/problem+json"
    assert 400 <= response.json()["status"] == response.status_code < 500


def test_pagination_returns_each_item_once(server, sample):
    pages = [
        server.get("/v1/cities/sampleton/regions", params={"offset": offset}).json()
        for offset in (0, 100, 200, 300)
    ]
    assert {page["total"] for page in pages} == {256}
    assert [r["region_id"] for page in pages for r in page["items"]] == list(map(str, range(256)))


def test_brand_search_ignores_accents(server):
    brands = server.get("/v1/cities/sampleton/brands", params={"q": "CAFE"}).json()["items"]
    assert len(brands) == 4
    assert all(item["brand"].endswith("Café") for item in brands)


def test_region_has_pois_neighbours_and_outline(server, sample):
    region = server.get("/v1/cities/sampleton/regions/180").json()
    assert (
        region["pois"]
        == sum(region["categories"].values())
        == sample.pois.filter(region="180").height
    )
    assert {"179", "181", "164", "196"} <= set(region["near_by"])
    assert region["geometry"]["type"] == "Polygon"


def test_openapi_declares_ranking_schema(server):
    schemas = server.get("/openapi.json").json()["components"]["schemas"]
    assert {"rank", "region_id", "region", "score", "reasons"} <= set(
        schemas["RankedRegion"]["required"]
    )
    assert server.get("/docs").status_code == 200


@pytest.mark.parametrize(
    "media_type", ["text/turtle", "application/rdf+xml", "application/ld+json"]
)
def test_ontology_is_served_as_rdf(server, media_type):
    response = server.get("/ontology", headers={"Accept": media_type})
    graph = rdflib.Graph().parse(data=response.text, format=media_type)
    near_by = rdflib.URIRef("https://w3id.org/sitekg/ontology#nearBy")
    assert (near_by, rdflib.RDF.type, rdflib.OWL.SymmetricProperty) in graph


def test_ontology_is_served_as_html_to_browser(server):
    page = server.get("/ontology", headers={"Accept": "text/html,application/xml;q=0.9,*/*;q=0.8"})
    assert page.headers["content-type"].startswith("text/html")
    assert 'id="nearBy"' in page.text
    assert "Coffee and Tea Shop" in page.text


def test_unlisted_host_returns_400(server):
    assert server.get("/v1/cities", headers={"Host": "rebound.example"}).status_code == 400
    assert server.get("/v1/cities", headers={"Host": "localhost:8000"}).status_code == 200


def test_running_server_follows_store_and_never_writes(store):
    sites = [("A", 0), ("A", 1), ("B", 1)]
    store.put_city(make_city(sites))
    sitekg.train(store, "testville")
    with run_server(store) as client:

        def get_ranking(city, brand):
            ranking = client.get(
                f"/v1/cities/{city}/recommendations", params={"brand": brand}
            ).json()
            return ranking["model"], ranking["stale"], {r["region_id"] for r in ranking["regions"]}

        assert get_ranking("testville", "A") == ("boosted", False, {"2"})
        store.put_city(make_city([*sites, ("0 New", 3)], regions=4))
        store.put_city(make_city(sites, name="<i>Other"))
        snapshot = store.get_snapshot().name
        assert get_ranking("testville", "A") == ("boosted", True, {"2", "3"})
        assert get_ranking("testville", "0 New") == ("boosted", True, {"0", "1", "2"})
        assert get_ranking("<i>other", "A") == ("boosted", False, {"2"})
        assert client.get("/sparql", params={"query": "ASK { ?b rdfs:label '0 New' }"}).json()[
            "boolean"
        ]
        assert store.get_snapshot().name == snapshot
        sitekg.train(store, "testville")
        assert get_ranking("testville", "A") == ("boosted", False, {"2", "3"})
