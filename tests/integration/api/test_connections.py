"""Limits on connections and request heads, and the lifetime of the server's processes."""

import resource
import socket
import sys
from contextlib import ExitStack, contextmanager

import httpx
import psutil
import pytest

from kg_api.http_protocol import HEAD_TIMEOUT_SECONDS, MAX_HEAD_BYTES
from tests.support import processes
from tests.support.processes import is_listening, run_server, wait_until

ENDLESS_QUERY = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }"
INCOMPLETE_REQUESTS = {
    "idle": b"",
    "slow head": b"GET /healthz HTTP/1.1\r\nHost: loc",
    "slow body": b"POST /sparql HTTP/1.1\r\nHost: localhost\r\n"
    b"Content-Type: application/sparql-query\r\nContent-Length: 99\r\n\r\nASK",
}


def connect(client):
    return socket.create_connection((client.base_url.host, client.base_url.port), timeout=60)


def build_head(size):
    prefix = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nX: "
    return prefix.ljust(size - 4, b"a") + b"\r\n\r\n"


@contextmanager
def open_connections(client, count, payload):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2 * count), limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(count):
            stack.enter_context(connect(client)).sendall(payload)
        yield


def send_endless_query(client):
    connection = connect(client)
    connection.sendall(
        b"POST /sparql HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/sparql-query\r\n"
        b"Content-Length: %d\r\n\r\n%s" % (len(ENDLESS_QUERY), ENDLESS_QUERY.encode())
    )
    return connection


def list_query_workers(client):
    children = psutil.Process(client.process.pid).children(recursive=True)
    return [child for child in children if "kg_store.sparql.worker" in child.cmdline()]


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("payload", INCOMPLETE_REQUESTS.values(), ids=INCOMPLETE_REQUESTS)
def test_server_with_1500_incomplete_requests_still_responds(server, payload):
    with open_connections(server, 1500, payload):
        for path in ("/healthz", "/v1/cities", "/sparql?query=ASK{}"):
            assert httpx.get(server.base_url.join(path), timeout=60).status_code == 200
    assert not any("Traceback" in line for line in server.log)


def test_server_with_low_file_limit_evicts_then_times_out_idle_connections(store, monkeypatch):
    ulimit = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh"]
    monkeypatch.setattr(processes, "COMMAND", ulimit + processes.COMMAND)
    with run_server(store) as client, open_connections(client, 600, b""):
        assert httpx.get(client.base_url.join("/healthz"), timeout=60).status_code == 200
        with connect(client) as connection:
            connection.settimeout(3 * HEAD_TIMEOUT_SECONDS)
            connection.sendall(INCOMPLETE_REQUESTS["slow head"])
            assert connection.recv(1) == b""


@pytest.mark.parametrize("segment_size", [1 << 20, MAX_HEAD_BYTES - 1, 4096])
@pytest.mark.parametrize(
    ("head_size", "expected_status"),
    [(MAX_HEAD_BYTES, b"200"), (MAX_HEAD_BYTES + 1, b"431"), (400_000, b"431")],
)
@pytest.mark.parametrize("preceding", [b"", b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"])
def test_request_head_limit_is_independent_of_segmentation(
    server, preceding, head_size, expected_status, segment_size
):
    data = preceding + build_head(head_size)
    with connect(server) as connection, connection.makefile("rb") as reader:
        for offset in range(0, len(data), segment_size):
            connection.sendall(data[offset : offset + segment_size])
        assert reader.read().rpartition(b"HTTP/1.1 ")[2][:3] == expected_status


def test_request_head_without_end_resets_connection(server):
    with connect(server) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX: ")
        with pytest.raises(ConnectionError):  # noqa: PT012
            for _ in range(200):
                connection.sendall(b"a" * (1 << 20))
    assert server.get("/healthz").status_code == 200


def test_queries_of_disconnected_clients_are_killed_or_dequeued(sample_store):
    with run_server(sample_store, SITEKG_QUERY_TIMEOUT="600") as client:
        connections = [send_endless_query(client) for _ in range(20)]
        wait_until(lambda: len(list_query_workers(client)) >= 4)
        for connection in connections:
            connection.close()
        wait_until(lambda: sum("/sparql 499" in line for line in client.log) == 20, 20)
        assert list_query_workers(client) == []
        assert client.get("/sparql", params={"query": "ASK {}"}).json()["boolean"] is True


def has_open_index(process, store):
    return any(file.path.startswith(str(store.path)) for file in process.open_files())


@pytest.mark.skipif(sys.platform != "linux", reason="needs SIGIO to terminate by default")
def test_sigkill_of_supervisor_leaves_no_process(sample_store):
    with run_server(sample_store, "--workers", 2, SITEKG_QUERY_TIMEOUT="60") as client:
        with send_endless_query(client):
            (query_worker,) = wait_until(lambda: list_query_workers(client))
            wait_until(lambda: has_open_index(query_worker, sample_store))
            children = psutil.Process(client.process.pid).children(recursive=True)
            client.process.kill()
            try:
                wait_until(lambda: all(map(has_exited, children)), 20)
            finally:
                for child in children:
                    if not has_exited(child):
                        child.kill()
        wait_until(lambda: not is_listening(client.base_url.port), 5)
