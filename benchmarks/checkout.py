"""A checkout of sitekg with a store of its own, timed through the CLI, REST and Python."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from os import environ
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

import sitekg
from benchmarks.speed_cases import split_command
from benchmarks.timing import measure_milliseconds, time_command
from tests.support.browser import wait_until_drawn
from tests.support.processes import run_server

# Reads one JSON request per line. It runs on the checkout's code, and so imports only `sitekg`.
_INTERPRETER = """
import json, sys, time, sitekg
store = sitekg.Store(sys.argv[1])
for line in sys.stdin:
    expression, variables, returns_value = json.loads(line)
    code = compile(expression, "<case>", "eval")
    start_time = time.perf_counter()
    value = eval(code, {"sitekg": sitekg, "store": store, **variables})
    milliseconds = 1000 * (time.perf_counter() - start_time)
    print(json.dumps(value if returns_value else milliseconds), flush=True)
"""


class Checkout:
    def __init__(self, root: Path, directory: Path, variables: dict[str, object]) -> None:
        self.root = root
        self.directory = directory
        self.store_path = directory / "store"
        self.variables = variables | {"files": str(directory)}
        # PYTHONSAFEPATH keeps the working directory, which is a checkout too, off `sys.path`.
        self._environment = {
            "PYTHONPATH": str(root),
            "PYTHONSAFEPATH": "1",
            "SITEKG_STORE": str(self.store_path),
            "SITEKG_CACHE": str(directory / "cache"),
        }
        self._request_ids = count()

    @contextmanager
    def start_interpreter(self) -> Iterator[None]:
        with subprocess.Popen(
            [sys.executable, "-c", _INTERPRETER, self.store_path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environ | self._environment,
        ) as self._interpreter:
            if not Path(self.evaluate_python("sitekg.__file__")).is_relative_to(self.root):
                raise SystemExit(f"{self.root} is not a checkout: it has no `sitekg` package.")
            yield

    @contextmanager
    def start_server(self) -> Iterator[None]:
        with run_server(sitekg.Store(self.store_path), "--quiet", **self._environment) as client:
            self._client: httpx.Client = client
            yield

    def time_command(self, template: str, brand: str = "") -> tuple[float, float]:
        """Return the process's milliseconds and peak MB."""
        arguments = split_command(template, self.variables | {"brand": brand})
        seconds, megabytes = time_command(*arguments, environment=self._environment)
        return 1000 * seconds, megabytes

    def time_python(self, expression: str, brand: str = "") -> float:
        return self._call_interpreter(expression, brand, returns_value=False)

    def evaluate_python(self, expression: str) -> Any:
        return self._call_interpreter(expression, "", returns_value=True)

    def time_request(self, template: str, brand: str) -> float:
        """A unique, unused parameter bypasses the server's response cache."""
        variables = self.variables | {"brand": brand}
        route = template.format(
            **{name: quote(str(value), "") for name, value in variables.items()}
        )
        url = httpx.URL(route).copy_add_param("n", next(self._request_ids))
        return measure_milliseconds(lambda: self._client.get(url).raise_for_status())

    def time_map(self, browser: Any, brand: str) -> float:
        url = self._client.base_url.copy_with(
            params={"city": self.variables["city"], "brand": brand}
        )

        def draw_map() -> None:
            with browser.new_context() as context:
                page = context.new_page()
                page.goto(str(url))
                wait_until_drawn(page)

        return measure_milliseconds(draw_map)

    def _call_interpreter(self, expression: str, brand: str, returns_value: bool) -> Any:
        request = [expression, self.variables | {"brand": brand}, returns_value]
        print(json.dumps(request), file=self._interpreter.stdin, flush=True)
        if not (response := self._interpreter.stdout.readline()):
            raise SystemExit(f"{expression} failed in {self.root}.")
        return json.loads(response)
