"""uvicorn's HTTP/1.1 protocol, with limits on request heads and on idle connections."""

import asyncio
import resource
from typing import Any
from weakref import WeakKeyDictionary

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from kg_api.error_handlers import build_problem_response

MAX_HEAD_BYTES = 256 << 10
MAX_CONNECTIONS = 1000
HEAD_TIMEOUT_SECONDS = 10
BODY_TIMEOUT_SECONDS = 60
BODY_TIMEOUT_BYTES = 1 << 20
"""The body timeout restarts after this many bytes, so that a large upload can finish."""

_TARGET_FILE_LIMIT = 8192
# Eviction starts below the concurrency limit, so that only active requests can reach it.
_EVICTION_THRESHOLD = 0.9
_MAX_DISCARDED_BYTES = 4 << 20
_TIMEOUT_SECONDS = {"head": HEAD_TIMEOUT_SECONDS, "body": BODY_TIMEOUT_SECONDS}

# For each server, an ordered set of the connections that wait for their client, oldest first.
_idle_connections: WeakKeyDictionary[ServerState, dict["LimitedHttpProtocol", None]] = (
    WeakKeyDictionary()
)


def reserve_connection_limit() -> int:
    """Raise the soft limit on file descriptors, and return how many connections fit in half."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft_limit == resource.RLIM_INFINITY:
        return MAX_CONNECTIONS
    if soft_limit < _TARGET_FILE_LIMIT:
        is_unlimited = hard_limit == resource.RLIM_INFINITY
        soft_limit = _TARGET_FILE_LIMIT if is_unlimited else min(_TARGET_FILE_LIMIT, hard_limit)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft_limit, hard_limit))
    return min(MAX_CONNECTIONS, soft_limit // 2)


class _HeadLimitedConnection(h11.Connection):
    """h11 limits only an incomplete head, so it accepts one that its last segment takes over."""

    def __init__(self) -> None:
        super().__init__(h11.SERVER, MAX_HEAD_BYTES)
        self.head_size = 0

    def receive_data(self, data: bytes) -> None:
        if self.their_state is h11.IDLE:
            self.head_size += len(data)
        super().receive_data(data)

    def start_next_cycle(self) -> None:
        super().start_next_cycle()
        self.head_size = len(self.trailing_data[0])

    def next_event(self) -> Any:
        event = super().next_event()
        if isinstance(event, h11.Request):
            self.head_size -= len(self.trailing_data[0])
            if self.head_size > MAX_HEAD_BYTES:
                raise h11.RemoteProtocolError("The request head is too large.")
        return event


class LimitedHttpProtocol(H11Protocol):
    """Times out an incomplete request, and evicts idle connections to admit new ones."""

    conn: _HeadLimitedConnection

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.conn = _HeadLimitedConnection()
        self._idle_connections = _idle_connections.setdefault(self.server_state, {})
        self._idle_phase: str | None = None
        self._timeout_handle: asyncio.TimerHandle | None = None
        self._is_rejected = False
        self._discarded_bytes = 0
        self._phase_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        connection_limit = self.limit_concurrency or MAX_CONNECTIONS
        if len(self.connections) > _EVICTION_THRESHOLD * connection_limit:
            self._evict_idle_connection()
        self._update_idle_phase()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._set_idle_phase(None)

    def data_received(self, data: bytes) -> None:
        if self._is_rejected:
            self._discarded_bytes += len(data)
            if self._discarded_bytes > _MAX_DISCARDED_BYTES:
                self.transport.close()
            return
        super().data_received(data)
        self._update_idle_phase()
        # The rest of a refused request's body is discarded, and gets no more time.
        if self._idle_phase == "body" and self.cycle and not self.cycle.response_started:
            self._phase_bytes += len(data)
            if self._phase_bytes >= BODY_TIMEOUT_BYTES:
                self._set_idle_phase("body")

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._update_idle_phase()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._update_idle_phase()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._update_idle_phase()

    def send_400_response(self, msg: str) -> None:
        if self.conn.head_size <= MAX_HEAD_BYTES:
            return super().send_400_response(msg)
        response = build_problem_response(
            431,
            f"A request's URL and headers can have at most {MAX_HEAD_BYTES:,} bytes. "
            "Send a long query by POST.",
            headers={"Connection": "close"},
        )
        status_line = b"HTTP/1.1 431 Request Header Fields Too Large"
        header_lines = map(b": ".join, response.raw_headers)
        self.transport.write(b"\r\n".join([status_line, *header_lines, b"", response.body]))
        # Closing with unread data would reset the connection before the client reads the response.
        self.transport.write_eof()
        self._is_rejected = True
        self._unset_keepalive_if_required()

    def shutdown(self) -> None:
        if self._is_rejected:
            return self.transport.close()
        super().shutdown()

    def _update_idle_phase(self) -> None:
        """Record what the connection needs from its client: a head, a body, a read or nothing."""
        if self not in self.connections:
            phase = None
        elif self._is_rejected or self.conn.their_state is h11.IDLE:
            phase = "head"
        elif self.conn.their_state is h11.SEND_BODY:
            phase = "body"
        elif self.flow.write_paused or self.transport.is_closing():
            phase = "read"
        else:
            phase = None
        if phase != self._idle_phase:
            self._set_idle_phase(phase)

    def _set_idle_phase(self, phase: str | None) -> None:
        self._idle_phase, self._phase_bytes = phase, 0
        self._idle_connections.pop(self, None)
        if self._timeout_handle:
            self._timeout_handle.cancel()
        if phase:
            self._idle_connections[self] = None
        if phase in _TIMEOUT_SECONDS:
            # `close` still sends the buffered part of an earlier response.
            self._timeout_handle = self.loop.call_later(
                _TIMEOUT_SECONDS[phase], self.transport.close
            )

    def _evict_idle_connection(self) -> None:
        if oldest := next(iter(self._idle_connections), None):
            oldest._set_idle_phase(None)
            self.connections.discard(oldest)
            oldest.transport.abort()
