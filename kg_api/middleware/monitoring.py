"""A log line and Prometheus metrics for each request."""

import logging
import os
import time
from urllib.parse import quote

from fastapi import APIRouter, Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

METRICS_DIRECTORY_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
"""The environment variable that names prometheus_client's directory of per-process metrics."""

_REGISTRY = CollectorRegistry()
_REQUEST_COUNTER = Counter(
    "sitekg_requests", "Requests answered.", ["route", "status"], registry=_REGISTRY
)
_DURATION_HISTOGRAM = Histogram(
    "sitekg_request_seconds",
    "Time to answer a request.",
    ["route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5, 30),
    registry=_REGISTRY,
)

log = logging.getLogger("sitekg.requests")
router = APIRouter(tags=["Pages"])


class MonitoringMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start_time, status = time.perf_counter(), 500

        async def record_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, record_status)
        finally:
            seconds = time.perf_counter() - start_time
            # The route's pattern, since raw paths would give unbounded label cardinality.
            route = getattr(scope.get("route"), "path", None) or "other"
            _REQUEST_COUNTER.labels(route, status).inc()
            _DURATION_HISTOGRAM.labels(route).observe(seconds)
            # Without the query string, which can hold a user's candidate sites.
            path, client = quote(scope["path"][:200]), (scope.get("client") or "-")[0]
            log.info(
                "%s %.16s %s %d %.1f ms", client, scope["method"], path, status, 1000 * seconds
            )


@router.get(
    "/metrics",
    name="metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
)
def get_metrics() -> Response:
    """Requests by route and status, and their times, for Prometheus. They cover all workers."""
    registry = _REGISTRY
    if METRICS_DIRECTORY_VARIABLE in os.environ:
        registry = CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
