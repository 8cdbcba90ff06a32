"""A thread that runs for the duration of a `with` block."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def run_background_thread(function: Callable[[threading.Event], None]) -> Iterator[None]:
    """Run `function(stop_event)` on a thread. On exit, set the event and join the thread."""
    stop_event = threading.Event()
    thread = threading.Thread(target=function, args=(stop_event,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
