"""Cancellation of a request whose client has disconnected."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import anyio
from starlette.types import Receive

from kg_core.cancellation import OperationCancelledError, use_cancel_event


@contextmanager
def cancel_on_disconnect(receive: Receive) -> Iterator[None]:
    """Raise `OperationCancelledError` from the enclosed async code if the client disconnects.

    An `await` is interrupted at once, and a thread at its next `raise_if_cancelled`. Any unread
    part of the request body is discarded.
    """
    cancel_event, cancel_scope = threading.Event(), anyio.CancelScope()

    async def wait_for_disconnect() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        cancel_event.set()
        cancel_scope.cancel()

    # A task group would wrap the route's errors in an ExceptionGroup.
    listener_task = asyncio.create_task(wait_for_disconnect())
    try:
        with cancel_scope, use_cancel_event(cancel_event):
            yield
    finally:
        listener_task.cancel()
    if cancel_event.is_set():
        raise OperationCancelledError
