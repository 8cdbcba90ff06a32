"""Timing whole processes."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

COMMAND = [sys.executable, "-m", "sitekg"]

# A child's peak memory starts at its parent's, so a small intermediate process spawns it.
_TIMER_SCRIPT = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def time_command(
    *arguments: object, repeats: int = 1, environment: dict[str, str] | None = None
) -> tuple[float, float]:
    """Return the median seconds of `sitekg ARGUMENTS`, and its peak memory in MB."""
    runs = []
    for _ in range(repeats):
        command = [sys.executable, "-c", _TIMER_SCRIPT, *COMMAND, *map(str, arguments)]
        process = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=os.environ | (environment or {}),
        )
        if process.returncode:
            raise SystemExit(process.stderr)
        runs.append([float(value) for value in process.stdout.split()])
    seconds, megabytes = zip(*runs, strict=True)
    return statistics.median(seconds), max(megabytes)


def report(title: str, *arguments: object, repeats: int = 1) -> None:
    print(
        "| {} | {:.2f} s | {:,.0f} MB |".format(title, *time_command(*arguments, repeats=repeats)),
        flush=True,
    )


def measure_milliseconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - started)
