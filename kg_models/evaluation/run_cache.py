"""The on-disk cache of completed runs, from which an interrupted benchmark resumes."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from kg_core.errors import InputError


@dataclass(frozen=True)
class Run:
    """One model under one protocol and seed. `recall` and `ndcg` have a value for each brand."""

    brands: list[int]
    recall: list[float]
    ndcg: list[float]
    seconds: float
    settings: dict[str, Any]


class RunCache:
    """A file of JSON lines. A key must hold every input of its run, including the code."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._runs: dict[str, Run] = {}
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        except OSError as error:
            raise InputError(
                f"Cannot write {path}: {error.strerror}. Give another --out."
            ) from None
        for line in path.read_bytes().splitlines():
            try:
                key, run = json.loads(line)
                self._runs[key] = Run(**run)
            except (ValueError, TypeError):
                continue  # An interrupted write truncated this line.

    def get(self, key: str) -> Run | None:
        return self._runs.get(key)

    def add_run(self, key: str, run: Run) -> None:
        self._runs[key] = run
        with self.path.open("a") as file:
            file.write("\n" + json.dumps([key, asdict(run)]))
