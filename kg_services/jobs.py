"""Background jobs. Their state is on disk, so that every server process can report it.

A job is a file with one line of JSON for each state. Its process holds a lock on the file until
the job ends, so an unfinished job without a lock belongs to a process that has exited.
"""

import fcntl
import gc
import logging
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Literal

import msgspec

from kg_core.errors import NotFoundError, SitekgError, StoreError
from kg_core.progress import Advance, use_progress_display

MAX_RUNNING_JOBS = 2
MAX_PENDING_JOBS = 32

_JOB_ID = re.compile(r"([0-9a-f]{32}-)?[0-9a-f]{32}")
_INTERRUPTED_ERROR = "The server stopped before the job ended. Check the list of datasets."

log = logging.getLogger("sitekg")


@dataclass(frozen=True)
class Job:
    """`steps` are the labels of the steps that have started, in order."""

    id: str
    status: Literal["queued", "running", "succeeded", "failed"] = "queued"
    steps: list[str] = field(default_factory=list)
    result: Any = None
    error: str | None = None


class JobRunner:
    """Runs jobs on this process's threads, and reads the jobs of every process in `directory`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._executor = ThreadPoolExecutor(MAX_RUNNING_JOBS, "sitekg-job")
        self._pending_slots = threading.Semaphore(MAX_PENDING_JOBS)
        self._own_paths: set[Path] = set()

    def submit_job(self, task: Callable[[], object], group_id: str | None = None) -> Job:
        """Queue `task`, whose result must be serialisable. `group_id` is 32 hexadecimal digits."""
        job = Job("-".join(filter(None, (group_id, secrets.token_hex(16)))))
        path = self._directory / f"{job.id}.job"
        if not self._pending_slots.acquire(blocking=False):
            raise StoreError(f"{MAX_PENDING_JOBS} jobs are pending. Try again shortly.")
        try:
            self._directory.mkdir(mode=0o700, exist_ok=True)
            path.touch(mode=0o600)
            file = path.open("ab")
            fcntl.flock(file, fcntl.LOCK_EX)
            _append_state(file, job)
        except OSError as error:
            self._pending_slots.release()
            raise StoreError(f"Cannot record the job in the store: {error.strerror}.") from None
        self._own_paths.add(path)

        def release_job(_: object) -> None:
            self._pending_slots.release()
            file.close()

        self._executor.submit(_run_job, file, job, task).add_done_callback(release_job)
        return job

    def get_job(self, job_id: str) -> Job:
        if _JOB_ID.fullmatch(job_id):
            with (
                suppress(FileNotFoundError),
                (self._directory / f"{job_id}.job").open("rb") as file,
            ):
                is_alive = _is_locked(file)
                # The text after the last newline is a state that is still being written.
                job = msgspec.json.decode(file.read().rsplit(b"\n", 2)[-2], type=Job)
                if is_alive or job.status in ("succeeded", "failed"):
                    return job
                return replace(job, status="failed", error=_INTERRUPTED_ERROR)
        raise NotFoundError(f"There is no job {job_id[:80]!r}. It may have expired.")

    def delete_group(self, group_id: str) -> None:
        """Delete the records of a group's jobs. One that is running continues unrecorded."""
        for path in self._directory.glob("*.job"):
            if path.name.startswith(f"{group_id}-"):
                path.unlink(missing_ok=True)

    def delete_expired_jobs(self, max_age_seconds: float) -> None:
        for path in self._directory.glob("*.job"):
            with suppress(FileNotFoundError), path.open("rb") as file:
                if time.time() - path.stat().st_mtime > max_age_seconds and not _is_locked(file):
                    path.unlink()
        self._own_paths -= {path for path in list(self._own_paths) if not path.exists()}

    def close(self) -> None:
        """Wait for the running jobs, drop the queued ones, and delete this process's records."""
        self._executor.shutdown(cancel_futures=True)
        # An application can be started again. A pool has no threads until its first job.
        self._executor = ThreadPoolExecutor(MAX_RUNNING_JOBS, "sitekg-job")
        for path in self._own_paths:
            path.unlink(missing_ok=True)


def _run_job(file: IO[bytes], job: Job, task: Callable[[], object]) -> None:
    job = replace(job, status="running", steps=[])

    @contextmanager
    def record_step(label: str, total: int | None) -> Iterator[Advance]:
        job.steps.append(label)
        _append_state(file, job)
        yield lambda _: None

    try:
        _append_state(file, job)
        with use_progress_display(record_step):
            final_job = replace(job, status="succeeded", result=task())
    except SitekgError as error:
        final_job = replace(job, status="failed", error=str(error))
    except Exception:
        log.exception("A background job failed.")
        final_job = replace(job, status="failed", error="The job failed. The log has the cause.")
    # A reference cycle can hold the task's snapshot, which keeps removed data on disk.
    gc.collect()
    _append_state(file, final_job)


def _append_state(file: IO[bytes], job: Job) -> None:
    file.write(msgspec.json.encode(job) + b"\n")
    file.flush()


def _is_locked(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
