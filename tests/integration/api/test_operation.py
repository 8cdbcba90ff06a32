"""Access control, logging, metrics, caching and queue limits."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

import sitekg
from kg_store.sparql.worker_pool import MAX_QUEUED_QUERIES
from tests.support.processes import run_cli, run_server, wait_until

TOKEN = "a-long-secret"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
ALLOWED_ORIGIN = "https://friend.example"
RANKING = "/v1/cities/sampleton/recommendations?brand=Blue Heron Coffee"


@pytest.fixture(scope="module")
def token_server(sample_store):
    options = ("--allow-origin", ALLOWED_ORIGIN, "--allow-host", "Maps.example", "--workers", 2)
    with run_server(sample_store, *options, SITEKG_TOKEN=TOKEN) as client:
        yield client


def test_serve_beyond_loopback_requires_token_or_public(sample_store):
    stderr = run_cli("serve", "--host", "0.0.0.0", "--store", sample_store.path, ok=False).stderr
    assert "SITEKG_TOKEN" in stderr
    assert "--public" in stderr


@pytest.mark.parametrize(
    "options", [{"token": ""}, {"allow_origins": ["friend.example"]}, {"sparql_endpoint": "7878"}]
)
def test_create_app_with_invalid_option_raises(sample_store, options):
    with pytest.raises(sitekg.InputError):
        sitekg.create_app(sample_store, **options)


@pytest.mark.parametrize(
    "path", [RANKING, "/sparql?query=ASK {}", "/", "/metrics", "/static/map.js"]
)
def test_token_is_required_even_for_cached_response(token_server, path):
    assert token_server.get(path, headers=BEARER).status_code == 200
    assert token_server.get(path, auth=("anyone", TOKEN)).status_code == 200
    for authorization in ("", "Bearer", f"Bearer {TOKEN}x", TOKEN, "Basic !", "Bearer é".encode()):
        response = token_server.get(path, headers={"Authorization": authorization})
        assert (response.status_code, response.json()["status"]) == (401, 401)
    assert response.headers["WWW-Authenticate"].startswith("Basic")


def test_cors_allows_only_listed_origin(token_server, server):
    def get_allowed_origin(client, origin):
        response = client.get(RANKING, headers=BEARER | {"Origin": origin})
        return response.headers.get("Access-Control-Allow-Origin")

    assert [
        get_allowed_origin(token_server, o) for o in (ALLOWED_ORIGIN, "https://other.example")
    ] == [ALLOWED_ORIGIN, None]
    assert get_allowed_origin(server, ALLOWED_ORIGIN) is None
    preflight_headers = {
        "Access-Control-Request-Method": "GET",
        "Access-Control-Request-Headers": "authorization",
    }
    assert (
        token_server.options(
            RANKING, headers=preflight_headers | {"Origin": ALLOWED_ORIGIN}
        ).status_code
        == 200
    )


def test_host_check_accepts_only_listed_host(token_server):
    hosts = ("maps.example:443", "localhost", "other.example")
    assert [token_server.get("/healthz", headers={"Host": h}).status_code for h in hosts] == [
        200,
        200,
        400,
    ]


def test_metrics_count_requests_of_all_workers_by_route(token_server):
    for number in range(30):
        httpx.get(
            f"{token_server.base_url}/v1/cities/sampleton/regions/{number % 3}", headers=BEARER
        )

    def get_request_counts():
        families = text_string_to_metric_families(token_server.get("/metrics", headers=BEARER).text)
        labels = {"route": "/v1/cities/{city}/regions/{region_id:path}", "status": "200"}
        return [
            sample.value
            for family in families
            for sample in family.samples
            if sample.labels == labels
        ]

    wait_until(lambda: get_request_counts() == [30], 10)


def test_request_log_has_one_line_without_secrets(token_server):
    token_server.get("/v1/logged%0Aforged?site=41.9", headers=BEARER)
    (line,) = wait_until(lambda: [line for line in token_server.log if "forged" in line])
    assert "GET /v1/logged%0Aforged 404" in line
    assert not any("site=" in line or TOKEN in line for line in token_server.log)


def test_cached_response_equals_original(server):
    first, second = (server.get(f"{RANKING}&format=csv&top=9") for _ in range(2))
    assert first.content == second.content != server.get(f"{RANKING}&format=csv&top=8").content
    assert second.headers["content-type"].startswith("text/csv")


def test_full_query_queue_returns_retry_after_and_rankings_continue(sample_store):
    endless_query = {"query": "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }"}
    count = MAX_QUEUED_QUERIES + 20
    with ThreadPoolExecutor(count) as executor, run_server(sample_store) as client:
        futures = [
            executor.submit(client.get, "/sparql", params=endless_query) for _ in range(count)
        ]
        response = wait_until(lambda: [future.result() for future in futures if future.done()])[0]
        assert (response.status_code, response.headers["Retry-After"]) == (503, "5")
        assert len(client.get(RANKING).json()["regions"]) == 20
        assert sum(not future.done() for future in futures) >= MAX_QUEUED_QUERIES
        client.process.kill()


def test_schemathesis_finds_no_server_error(server, tmp_path):
    parameters = (
        '"path.city" = "sampleton"\n"query.brand" = "Blue Heron Coffee"\n"query.region" = "3"'
    )
    (tmp_path / "schemathesis.toml").write_text(f"[parameters]\n{parameters}")
    (tmp_path / "hooks.py").write_text(
        'import schemathesis\nschemathesis.serializer.alias("application/sparql-query", "text/plain")'
    )
    completed_process = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run"),
            *(f"{server.base_url}/openapi.json", "--seed", "1"),
            *("--max-examples", os.environ.get("SITEKG_EXAMPLES", "15")),
            *("--checks", "not_a_server_error"),
            *("--phases", "examples,coverage,fuzzing"),
        ],
        cwd=tmp_path,
        env=os.environ | {"SCHEMATHESIS_HOOKS": "hooks"},
        capture_output=True,
        text=True,
    )
    assert completed_process.returncode == 0, completed_process.stdout[-4000:]
