"""Running NumPy work, which releases the GIL, on several cores."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from kg_core.cancellation import raise_if_cancelled, use_cancel_event

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREAD_COUNT = 4
_CANCEL_POLL_SECONDS = 0.05


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `function(item)` in order. `items` is consumed in the calling thread.

    An error, an interrupt or a cancellation stops each call at its next `raise_if_cancelled`.
    """
    stop_event = threading.Event()

    def call_function(item: Item) -> Result:
        with use_cancel_event(stop_event):
            return function(item)

    executor = ThreadPoolExecutor(min(_MAX_THREAD_COUNT, os.cpu_count() or 1))
    try:
        for future in [executor.submit(call_function, item) for item in items]:
            raise_if_cancelled()
            while wait([future], _CANCEL_POLL_SECONDS).not_done:
                raise_if_cancelled()
            yield future.result()
    finally:
        stop_event.set()
        executor.shutdown(cancel_futures=True)
