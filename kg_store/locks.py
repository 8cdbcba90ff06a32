"""The store's write lock. The kernel releases it when its process ends."""

import fcntl
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from kg_core.errors import StoreError
from kg_store.layout import LOCK_FILE

_POLL_SECONDS = 0.05
# Garbage collection holds the lock for a moment, which deserves no warning.
_QUIET_SECONDS = 0.2

log = logging.getLogger("sitekg")


@contextmanager
def acquire_write_lock(root: Path, timeout: float) -> Iterator[None]:
    """Wait up to `timeout` seconds for the lock, and record this process as its holder."""
    with (root / LOCK_FILE).open("a+") as lock:
        start_time, has_warned = time.monotonic(), False
        while not try_exclusive_lock(lock):
            if (elapsed := time.monotonic() - start_time) > _QUIET_SECONDS:
                holder = (root / LOCK_FILE).read_text() or "another process"
                if elapsed >= timeout:
                    raise StoreError(
                        f"The store at {root} is in use by {holder}. Try again when it ends."
                    )
                if not has_warned:
                    log.warning("Waiting for %s, which is writing to the store.", holder)
                    has_warned = True
            time.sleep(_POLL_SECONDS)
        lock.truncate(0)
        lock.write(f"process {os.getpid()}")
        lock.flush()
        yield


def try_exclusive_lock(file: IO[Any]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
