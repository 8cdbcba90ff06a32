"""A server exposes user data only on request, and releases it once it is removed."""

import shutil
from pathlib import Path

import httpx
import psutil
import pytest
from fastapi.testclient import TestClient

import sitekg
from tests.support.cities import make_city
from tests.support.processes import PATH, run_cli, run_oxigraph_server, run_server, wait_until

SECRET_QUERY = {"query": "ASK { ?poi rdfs:label 'Secret Site' }"}
BRANDS = "/v1/cities/testville/brands"


@pytest.fixture
def town(store):
    store.put_city(make_city([("A", 0), ("A", 1), ("B", 1)]))
    return store


def add_store_list(store):
    path = store.path.with_name("ours.csv")
    path.write_text("name,lat,lon\nSecret Site,0.005,0.025\n")
    sitekg.add_stores(store, "testville", path, brand="Ours", category="Book Shop")


def test_public_server_with_user_data_starts_only_with_include_private(town):
    add_store_list(town)
    stderr = run_cli("serve", "--public", "--port", 0, "--store", town.path, ok=False).stderr
    assert "--include-private" in stderr
    with run_server(town, "--public", "--include-private") as client:
        assert client.get("/sparql", params=SECRET_QUERY).json()["boolean"] is True


def test_public_app_refuses_store_reads_while_user_data_is_present(town):
    with TestClient(sitekg.create_app(town, public=True), base_url="http://localhost") as client:
        assert client.get(BRANDS).status_code == 200
        add_store_list(town)
        for response in (
            client.get(BRANDS),
            client.get("/v1/cities/testville/map?brand=Ours"),
            client.get("/sparql", params=SECRET_QUERY),
            client.post("/sparql", data=SECRET_QUERY),
            client.get("/city/testville/region/2"),
            client.get("/graph/testville"),
            client.get("/category/book_shop"),
            client.get("/.well-known/void"),
        ):
            assert response.status_code == 403
            assert "--include-private" in response.json()["detail"]
        for path in ("/healthz", "/", "/ontology", "/static/map.js"):
            assert client.get(path).status_code == 200
        town.remove_addition("testville", "ours.csv")
        assert client.get("/sparql", params=SECRET_QUERY).json()["boolean"] is False


@pytest.mark.skipif(not shutil.which("oxigraph", path=PATH), reason="needs the Oxigraph server")
def test_publish_command_sends_user_data_only_with_include_private(town):
    add_store_list(town)
    query = {"query": "ASK { GRAPH ?g { ?poi ?label 'Secret Site' } }"}
    with run_oxigraph_server() as url:
        for options, expected in (((), False), (("--include-private",), True)):
            run_cli("publish", f"{url}/store", "--store", town.path, *options)
            assert httpx.get(f"{url}/query", params=query).json()["boolean"] is expected


@pytest.mark.skipif(not Path("/proc").exists(), reason="needs /proc")
@pytest.mark.parametrize("worker_count", [1, 2])
def test_idle_server_releases_removed_dataset(town, worker_count):
    add_store_list(town)
    store_path = town.path

    def list_open_deleted_files(client):
        children = psutil.Process(client.process.pid).children(recursive=True)
        targets = (
            str(link.resolve())
            for pid in (client.process.pid, *(child.pid for child in children))
            for link in Path(f"/proc/{pid}/fd").iterdir()
        )
        return [path for path in targets if str(store_path) in path and "(deleted)" in path]

    with run_server(town, "--workers", worker_count) as client:
        assert client.get("/sparql", params=SECRET_QUERY).json()["boolean"] is True
        assert "Ours" in client.get(BRANDS).text
        assert "Secret Site" in client.get("/v1/cities/testville/map?brand=Ours").text
        assert client.get("/v1/cities/testville/map?brand=Unknown").status_code == 404
        town.remove_addition("testville", "ours.csv")
        for directory, expected_count in {"snapshots": 1, "additions": 0, "indexes": 1}.items():
            path = store_path / directory
            wait_until(lambda: len(list(path.glob("*"))) == expected_count, 30)  # noqa: B023
        wait_until(lambda: not list_open_deleted_files(client), 30)
        assert "Ours" not in client.get(BRANDS).text
        assert client.get("/sparql", params=SECRET_QUERY).json()["boolean"] is False
