"""docker-compose.yml without a Docker engine: each service's own command runs as a process."""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support.processes import PATH, find_free_port, run_in_background, wait_until

ROOT = Path(__file__).parents[3]
COMPOSE_FILE = ROOT / "docker-compose.yml"


def test_compose_config_publishes_only_api_on_loopback():
    for compose in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(compose[0]) and not subprocess.run([*compose, "version"]).returncode:
            break
    else:
        pytest.skip("needs Docker Compose")
    config = subprocess.check_output([*compose, "-f", COMPOSE_FILE, "--profile", "dask", "config"])
    services = yaml.safe_load(config)["services"]
    ports = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert [(name, port["host_ip"]) for name in ports for port in ports[name]] == [
        ("api", "127.0.0.1")
    ]
    assert all(
        service["user"] == "1000" and service["healthcheck"] for service in services.values()
    )


def test_each_service_starts_and_passes_its_health_check(tmp_path):
    pytest.importorskip("distributed")
    ports = {port: str(find_free_port()) for port in ("7878", "8000", "8786", "8787", "8788")}
    text = re.sub(r"\b(7878|8000|878\d)\b", lambda port: ports[port[0]], COMPOSE_FILE.read_text())
    text = re.sub(
        r"0\.0\.0\.0|(?<=//)(oxigraph|scheduler)|(?<=--host )scheduler", "127.0.0.1", text
    )
    services = yaml.safe_load(text.replace("/data", str(tmp_path)))["services"]
    env = os.environ | {"PATH": PATH, "SITEKG_STORE": str(tmp_path / "store")}
    with ExitStack() as stack:
        for service in services.values():
            if service["healthcheck"].get("disable"):
                for _ in range(2):
                    subprocess.run(service["command"], env=env, check=True)
                continue
            stack.enter_context(run_in_background(*shlex.split(service["command"]), env=env))
            check = service["healthcheck"]["test"][1:]
            wait_until(
                lambda c=check: not subprocess.run(c, env=env, capture_output=True).returncode
            )
        client = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{ports['8000']}"))
        ranking = client.get("/v1/cities/sampleton/recommendations?brand=Blue Heron Coffee").json()
        assert (ranking["model"], len(ranking["regions"])) == ("boosted", 20)
        response = client.get("/sparql?query=ASK { [] a skg:City }", timeout=60)
        assert response.json()["boolean"] is True
        assert client.get("/").status_code == 200
        assert client.get("/", headers={"Host": "rebound.example"}).status_code == 400
