"""The example queries on our guarded /sparql, the Oxigraph server and rdflib's own engine.

    python -m benchmarks.sparql_peers DATA [CITY]

Both servers are queried alternately, over one kept-alive connection each. rdflib runs in this process.
"""

import http.client
import signal
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import httpx
import rdflib

import sitekg
from benchmarks.timing import measure_milliseconds
from tests.support.processes import run_oxigraph_server, run_server

ROUNDS = 21
RDFLIB_TIMEOUT_SECONDS = 20


def send_query(connection: http.client.HTTPConnection, path: str, query: str) -> None:
    headers = {
        "Content-Type": "application/sparql-query",
        "Accept": "application/sparql-results+json",
    }
    connection.request("POST", path, query.encode(), headers)
    response = connection.getresponse()
    response.read()
    assert response.status == 200


def time_rdflib(graph: rdflib.Graph, query: str) -> float:
    """Return the minimum milliseconds of two runs, or the timeout."""
    times = []
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(2):
            signal.alarm(RDFLIB_TIMEOUT_SECONDS)
            times.append(measure_milliseconds(lambda: graph.query(query).serialize(format="json")))
    except KeyboardInterrupt:
        times.append(1000 * RDFLIB_TIMEOUT_SECONDS)
    signal.alarm(0)
    return min(times)


def main(data: Path, city: str, directory: Path) -> None:
    store = sitekg.Store(directory / "store")
    sitekg.import_opensiterec(store, city, data / "opensiterec")
    quads = sitekg.export(store, city, "nquads", directory / "city.nq")
    loader = Path(sys.executable).with_name("oxigraph")
    subprocess.run([loader, "load", "-l", directory / "index", "-f", quads], check=True)
    rows = {}
    with (
        run_server(store) as client,
        run_oxigraph_server("--location", directory / "index", "--union-default-graph") as url,
    ):
        servers = [
            partial(send_query, http.client.HTTPConnection(address.host, address.port), path)
            for address, path in ((client.base_url, "/sparql"), (httpx.URL(url), "/query"))
        ]
        for example in sitekg.examples():
            times = [
                [measure_milliseconds(partial(server, example.query)) for server in servers]
                for _ in range(ROUNDS)
            ]
            rows[example.name] = [median(samples) for samples in zip(*times, strict=True)]
    graph = rdflib.Graph().parse(sitekg.export(store, city, "turtle", directory / "city.ttl"))
    print("| Query | Ours, ms | Oxigraph server | rdflib |\n|---|--:|--:|--:|")
    for example in sitekg.examples():
        rows[example.name].append(time_rdflib(graph, example.query))
        print("| `{}` | {:.1f} | {:.1f} | {:,.0f} |".format(example.name, *rows[example.name]))
    print(f"We add a median of {median(row[0] - row[1] for row in rows.values()):.2f} ms.")
    ratios = [rdflib_time / sitekg_time for sitekg_time, _, rdflib_time in rows.values()]
    print(
        f"rdflib takes {median(ratios):.1f} times as long as a median, {geometric_mean(ratios):.1f} "
        f"as a geometric mean, and {min(ratios):.1f} at least."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), sys.argv[2] if sys.argv[2:] else "tokyo", Path(scratch))
