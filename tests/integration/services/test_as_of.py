import json
from datetime import date

import pytest
from fastapi.testclient import TestClient

import sitekg
from tests.support.cities import make_city
from tests.support.processes import run_cli

OLD_SITES = [("A", 0), ("B", 1)]
PARAMETERS = {"brand": "A", "model": "popularity", "region": "1", "site": "0.005,0.015"}
PARAMETERS |= {"at": "0.005,0.015", "open": "0.005,0.015", "metres": "1500", "stores": "2"}
NEWEST_ONLY_PATHS = {
    "/v1/cities",
    "/v1/shares",
    "/v1/examples",
    "/v1/categories",
    "/v1/cities/testville/entrants",
}


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """A store with two builds, and one with only the earlier build."""
    dated, expected = (sitekg.Store(tmp_path_factory.mktemp("store")) for _ in range(2))
    for store in (dated, expected):
        store.put_city(make_city(OLD_SITES), as_of=date(2020, 1, 1))
    new_sites = [*OLD_SITES, ("A", 1), ("C", 1), ("C", 3)]
    dated.put_city(make_city(new_sites, regions=4), as_of=date(2024, 1, 1))
    return dated, expected


def test_every_rest_route_honours_or_rejects_as_of(stores):
    client, expected_client = (
        TestClient(sitekg.create_app(store), base_url="http://localhost") for store in stores
    )
    templates = [
        path
        for path, methods in client.get("/openapi.json").json()["paths"].items()
        if "/v1/" in path and "get" in methods
    ]
    assert len(templates) >= 15
    values = {"city": "testville", "region_id": "1", "zoom": 0, "x": 0, "y": 0}
    for path in (template.format(**values) for template in templates):
        response = client.get(path, params=PARAMETERS | {"as_of": "2021-01-01"})
        if path in NEWEST_ONLY_PATHS:
            assert (response.status_code, "`as_of`" in response.text) == (400, True), path
        else:
            expected = expected_client.get(path, params=PARAMETERS).raise_for_status().text
            assert response.text == expected, path
            assert (
                path.split("/")[4] in ("districts", "basemap")
                or expected != client.get(path, params=PARAMETERS).text
            ), path
        assert client.get(path, params=PARAMETERS | {"as-of": "2021-01-01"}).status_code == 400
    response = client.get("/sparql", params={"query": "ASK {}", "as_of": "2021-01-01"})
    assert (response.status_code, "`as-of`" in response.text) == (400, True)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [("plan", (2,)), ("brand_map", ()), ("score_sites", ([("Site", 0.015, 0.005)],))],
)
def test_function_with_as_of_uses_the_earlier_build(stores, function, arguments):
    def call_function(store, **options):
        return getattr(sitekg, function)(
            store, "testville", "A", *arguments, "popularity", **options
        )

    dated, expected = stores
    assert (
        call_function(dated, as_of=date(2021, 1, 1))
        == call_function(expected)
        != call_function(dated)
    )


def test_plan_and_score_commands_with_as_of_use_the_earlier_build(stores, tmp_path):
    options = "--city testville --brand A --model popularity --as-of 2021-01-01 --format json"
    arguments = *options.split(), "--store", stores[0].path
    plan = json.loads(run_cli("plan", *arguments).stdout)
    assert [region["region_id"] for region in plan["regions"]] == ["1", "2"]
    (tmp_path / "sites.csv").write_text("name,lat,lon\nSite,0.005,0.015\n")
    scores = json.loads(run_cli("score", tmp_path / "sites.csv", *arguments).stdout)
    assert scores["sites"][0]["score"] == 1
