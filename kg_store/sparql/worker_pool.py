"""Query worker processes: started on demand, and replaced when they exit."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from multiprocessing import Pipe

from kg_core.cancellation import raise_if_cancelled
from kg_core.errors import QueryError
from kg_store.sparql.protocol import (
    MAX_QUERY_CHARACTERS,
    QueryJob,
    QueryLimits,
    QueryResult,
    WorkerFailureError,
)

MAX_QUEUED_QUERIES = 64

_CANCEL_POLL_SECONDS = 0.05


class _Worker:
    def __init__(self, limits: QueryLimits) -> None:
        self.connection, child_connection = Pipe()
        self.process = subprocess.Popen(
            [
                *(sys.executable, "-P", "-m", "kg_store.sparql.worker"),
                *(str(child_connection.fileno()), json.dumps(asdict(limits))),
            ],
            pass_fds=[child_connection.fileno()],
            stdin=subprocess.PIPE,  # Never written: the worker exits when it closes.
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            # Each thread's buffers would count against the memory limit.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        child_connection.close()
        self.kill = weakref.finalize(self, _kill_process, self.process)


def _kill_process(process: "subprocess.Popen[bytes]") -> None:
    with process:  # Closes its standard input and reaps it.
        process.kill()


class QueryPool:
    """Runs up to `size` queries concurrently, in arrival order. It is thread-safe."""

    def __init__(self, limits: QueryLimits | None = None, size: int | None = None) -> None:
        self.limits = limits or QueryLimits()
        self.size = size or min(8, max(4, os.cpu_count() or 1))
        self._idle_workers: list[_Worker] = []
        self._queue: deque[object] = deque()
        self._running_count = 0
        self._condition = threading.Condition()

    def start_worker(self) -> None:
        """Ensure that a worker is idle, so that its start-up overlaps the caller's other work."""
        self._idle_workers.append(self._acquire_worker())

    def run_job(self, job: QueryJob) -> QueryResult:
        """Run `job`. The context's cancel event dequeues it, or kills its worker."""
        if len(job.query) > MAX_QUERY_CHARACTERS:
            raise QueryError(
                f"A query can have at most {MAX_QUERY_CHARACTERS:,} characters, "
                f"got {len(job.query):,}.",
                413,
            )
        with self._acquire_slot():
            return self._run_on_worker(self._acquire_worker(), job)

    @contextmanager
    def _acquire_slot(self) -> Iterator[None]:
        deadline = time.monotonic() + 2 * self.limits.timeout_seconds
        ticket = object()
        with self._condition:
            self._queue.append(ticket)
            try:
                is_full = self._running_count + len(self._queue) > self.size + MAX_QUEUED_QUERIES
                while self._queue[0] is not ticket or self._running_count >= self.size:
                    if is_full or time.monotonic() > deadline:
                        raise QueryError("Too many queries are waiting. Try again shortly.", 503)
                    self._condition.wait(_CANCEL_POLL_SECONDS)
                    raise_if_cancelled()
                self._running_count += 1
            finally:
                self._queue.remove(ticket)
                self._condition.notify_all()
        try:
            yield
        finally:
            with self._condition:
                self._running_count -= 1
                self._condition.notify_all()

    def _acquire_worker(self) -> _Worker:
        try:
            while (worker := self._idle_workers.pop()).process.poll() is not None:
                pass
        except IndexError:
            return _Worker(self.limits)
        return worker

    def _run_on_worker(self, worker: _Worker, job: QueryJob) -> QueryResult:
        try:
            worker.connection.send_bytes(json.dumps(vars(job)).encode())
            while not worker.connection.poll(_CANCEL_POLL_SECONDS):
                raise_if_cancelled()
            header = json.loads(worker.connection.recv_bytes())
            body = worker.connection.recv_bytes()
        except (EOFError, OSError):
            raise self._build_exit_error(-worker.process.wait()) from None
        except BaseException:
            worker.kill()
            raise
        if header.get("is_worker_failure"):
            worker.kill()
            raise WorkerFailureError(header["message"], header["status"])
        self._idle_workers.append(worker)
        if header["status"] != 200:
            raise QueryError(header["message"], header["status"])
        return QueryResult(header["media_type"], body, header["hints"])

    def _build_exit_error(self, signal_number: int) -> QueryError:
        if signal_number == signal.SIGALRM:
            return QueryError(
                f"The query timed out after {self.limits.timeout_seconds:g} s and was stopped. "
                "Make it more selective, or raise SITEKG_QUERY_TIMEOUT.",
                504,
            )
        if signal_number in (signal.SIGSEGV, signal.SIGBUS):
            return WorkerFailureError(
                "The query is nested too deeply, or has too long an expression. Simplify it.", 422
            )
        return WorkerFailureError(
            f"The query needed more than {self.limits.memory_mb:g} MB of memory, or crashed its "
            "worker. Make it more selective, or raise SITEKG_QUERY_MEMORY_MB.",
            422,
        )
