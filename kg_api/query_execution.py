"""Running SPARQL for a request."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import anyio
from fastapi import Request

from kg_api.cancellation import cancel_on_disconnect
from kg_services.linked_data import QueryFunction
from kg_services.queries import execute_query
from kg_services.store import Store

T = TypeVar("T")


async def run_queries(request: Request, store: Store, task: Callable[[QueryFunction], T]) -> T:
    """Call `task` in a thread, with a query function that stops if the client disconnects."""
    run_query = partial(
        execute_query,
        store,
        repair_store=Store(store.path, read_only=not request.app.state.repair_index),
        check_snapshot=request.app.state.check_snapshot,
    )
    # A separate limiter, so that queued queries occupy none of the threads that rankings use.
    # The worker pool bounds their number.
    with cancel_on_disconnect(request.receive):
        return await anyio.to_thread.run_sync(task, run_query, limiter=anyio.CapacityLimiter(1))
