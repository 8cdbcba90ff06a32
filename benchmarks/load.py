"""Rankings a second over mixed brands, from two workers, with wrk on the same cores.

    python -m benchmarks.load STORE CITY

The server caches responses, so each run starts a new one. Brands are drawn at random.
"""

import json
import re
import subprocess
import sys
import tempfile
from urllib.parse import quote

import httpx
import psutil

import sitekg
from tests.support.processes import run_server, wait_until

SECONDS = 20
CONNECTIONS = 8
WORKER_COUNT = 2

SCRIPT = """
paths = {%s}
count = 0
function request()
  count = count + 1
  return wrk.format("GET", paths[math.random(#paths)] .. (%s and "&n=" .. count or ""))
end
"""


def measure_load(url: object, city: str, brands: list[str], never_repeat: bool = False) -> str:
    route = f"/v1/cities/{city}/recommendations?brand="
    paths = ",".join(json.dumps(route + quote(brand, safe="")) for brand in brands)
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(SCRIPT % (paths, json.dumps(never_repeat)))
        script.flush()
        options = ["-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}", "--latency", "-s", script.name]
        output = subprocess.check_output(["wrk", *options, str(url)], text=True)
    assert not re.search("Non-2xx|Socket errors", output), output
    labels = ("Requests/sec:", " 50%", " 99%")
    return " | ".join(re.findall(rf"{label}\s+(\S+)", output)[0] for label in labels)


def wait_for_workers(url: httpx.URL, supervisor_pid: int) -> None:
    """Wait until each worker has answered. Until then, the first would accept every connection."""
    worker_pids: set[int] = set()

    def probe_server() -> bool:
        with httpx.Client(base_url=url) as client:
            response = client.get("/healthz")
            address = response.extensions["network_stream"].get_extra_info("client_addr")
            for worker in psutil.Process(supervisor_pid).children():
                if any(connection.raddr == address for connection in worker.net_connections()):
                    worker_pids.add(worker.pid)
        return len(worker_pids) == WORKER_COUNT

    wait_until(probe_server)


def main(store: sitekg.Store, city: str) -> None:
    brands = [summary.brand for summary in sitekg.brands(store, city).items]
    print("| Requests | A second | Median | p99 |\n|---|--:|--:|--:|")
    for title, requested_brands, never_repeat in (
        ("The 500 largest brands", brands[:500], False),
        (f"All {len(brands):,} brands", brands, False),
        ("No repeated request", brands, True),
    ):
        with run_server(store, "--workers", WORKER_COUNT, "--quiet") as client:
            wait_for_workers(client.base_url, client.process.pid)
            for phase in ("from a new server", "then again")[: 1 if never_repeat else 2]:
                figures = measure_load(client.base_url, city, requested_brands, never_repeat)
                print(f"| {title}, {phase} | {figures} |", flush=True)


if __name__ == "__main__":
    main(sitekg.Store(sys.argv[1]), sys.argv[2])
