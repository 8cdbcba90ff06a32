"""A cache of REST responses. Each derives from one snapshot, and is valid while that is current."""

from typing import NamedTuple

import anyio
from cachetools import LRUCache
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kg_api.cancellation import cancel_on_disconnect
from kg_api.error_handlers import CLIENT_CLOSED_REQUEST, build_problem_response
from kg_core.cancellation import OperationCancelledError

MAX_CACHE_BYTES = 128 << 20
MAX_QUEUED_REQUESTS = 512

# More threads would only contend for the interpreter lock, and delay cache hits.
_MAX_CONCURRENT_REQUESTS = 4
_ENTRY_OVERHEAD_BYTES = 1000


class _RecordedResponse(NamedTuple):
    messages: list[Message]
    route: object
    size: int


class ResponseCacheMiddleware:
    """Caches and queues GET requests under `/v1`. It runs inside `SnapshotMiddleware`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._cache: LRUCache[object, _RecordedResponse] = LRUCache(
            MAX_CACHE_BYTES, lambda response: response.size
        )
        self._snapshot_name: str | None = None
        self._semaphore = anyio.Semaphore(_MAX_CONCURRENT_REQUESTS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        store = scope.get("state", {}).get("store")
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if not store or scope.get("method") != "GET" or not path.startswith("/v1/"):
            return await self._app(scope, receive, send)
        snapshot_name = store.get_snapshot().name
        if snapshot_name != self._snapshot_name:
            self._snapshot_name = snapshot_name
            self._cache.clear()
        key = snapshot_name, scope["path"], scope["query_string"]
        if not (response := self._cache.get(key)):
            if self._semaphore.statistics().tasks_waiting >= MAX_QUEUED_REQUESTS:
                detail = "Too many requests are waiting. Try again shortly."
                return await build_problem_response(503, detail)(scope, receive, send)
            try:
                with cancel_on_disconnect(receive):
                    async with self._semaphore:
                        response = self._cache.get(key) or await self._run_route(scope, receive)
            except OperationCancelledError:
                return await Response(status_code=CLIENT_CLOSED_REQUEST)(scope, receive, send)
            if response.messages[0]["status"] == 200 and response.size <= MAX_CACHE_BYTES // 2:
                self._cache[key] = response
        scope["route"] = response.route
        start, *body = response.messages
        # The outer middleware appends to the headers.
        for message in (start | {"headers": list(start["headers"])}, *body):  # type: ignore[operator]
            await send(message)

    async def _run_route(self, scope: Scope, receive: Receive) -> _RecordedResponse:
        messages: list[Message] = []

        async def record_message(message: Message) -> None:
            messages.append(message)

        await self._app(scope, receive, record_message)
        size = sum(len(message.get("body", b"")) for message in messages)
        size += len(scope["path"]) + len(scope["query_string"]) + _ENTRY_OVERHEAD_BYTES
        return _RecordedResponse(messages, scope.get("route"), size)
