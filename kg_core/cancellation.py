"""Cooperative cancellation of work whose caller has disconnected."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_cancel_event: ContextVar[threading.Event | None] = ContextVar("cancel_event", default=None)


class OperationCancelledError(Exception):
    """The cancel event of the current context was set."""


@contextmanager
def use_cancel_event(event: threading.Event) -> Iterator[None]:
    """Cancel the enclosed work at its next `raise_if_cancelled` after `event` is set."""
    token = _cancel_event.set(event)
    try:
        yield
    finally:
        _cancel_event.reset(token)


def raise_if_cancelled() -> None:
    if (event := _cancel_event.get()) and event.is_set():
        raise OperationCancelledError
