"""Independent jobs, run in this process or by Dask's workers."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from importlib.metadata import version
from typing import Generic, TypeVar

from kg_core.errors import RemoteError

Job = TypeVar("Job")
Result = TypeVar("Result")

# torch has one random stream for a process, so concurrent jobs would change each other's results.
_JOB_LOCK = threading.Lock()

log = logging.getLogger("sitekg")


def run_jobs(
    function: Callable[[Job], Result], jobs: Sequence[Job], scheduler: str | None = None
) -> Iterator[tuple[Job, Result]]:
    """Yield `(job, function(job))` in completion order. `scheduler` is a Dask scheduler's address."""
    if scheduler is None:
        for job in jobs:
            yield job, function(job)
    elif jobs:
        for job_index, result in _run_on_dask(_Batch(function, jobs, version("sitekg")), scheduler):
            yield jobs[job_index], result


@dataclass(frozen=True)
class _Batch(Generic[Job, Result]):
    function: Callable[[Job], Result]
    jobs: Sequence[Job]
    client_version: str

    def get_batch(self) -> "_Batch[Job, Result]":
        """Submitted as a task, which unlike scattered data is resent if a worker dies."""
        return self


def _run_job(job_index: int, batch: _Batch[Job, Result]) -> tuple[int, Result]:
    if (worker_version := version("sitekg")) != batch.client_version:
        raise RemoteError(
            f"A worker has sitekg {worker_version}. Install {batch.client_version} on every worker."
        )
    with _JOB_LOCK:
        return job_index, batch.function(batch.jobs[job_index])


def _run_on_dask(batch: _Batch[Job, Result], scheduler: str) -> Iterator[tuple[int, Result]]:
    try:
        import dask
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise RemoteError(
            "--scheduler needs Dask. In the clone, run `pip install '.[cluster]'`."
        ) from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise RemoteError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with "
            "`dask scheduler --host 127.0.0.1 --no-dashboard`, or leave --scheduler out."
        ) from None
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 GB"}):
        if not client.nthreads():
            log.warning("Waiting for a worker. Start one with `dask worker %s`.", scheduler)
        batch_future = client.submit(batch.get_batch, pure=False)
        # Only the iterator holds the futures, so a worker frees each result once it is read.
        completed_futures = as_completed(
            client.map(_run_job, range(len(batch.jobs)), batch=batch_future, pure=False),
            loop=client.loop,
        )
        try:
            for future in completed_futures:
                yield future.result()
        except KilledWorker:
            raise RemoteError(
                "One job killed every worker that ran it. Give the workers more memory, and run "
                "this again. Completed jobs are kept."
            ) from None
        except (CancelledError, OSError) as error:
            raise RemoteError(
                f"The scheduler at {scheduler} was lost ({error}). Completed jobs are kept."
            ) from None
