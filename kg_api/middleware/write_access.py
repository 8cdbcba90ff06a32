"""The checks on a request to the routes of uploads, jobs and datasets, before its body is read."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from kg_services.uploads.files import FileTooLargeError

MAX_JSON_BYTES = 1 << 20


class WriteRoute(APIRoute):
    """A route that needs `--allow-writes` and refuses other sites. No cache keeps its response."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle_request = super().get_route_handler()

        async def handle_checked_request(request: Request) -> Response:
            if request.app.state.workspace is None:
                raise HTTPException(
                    403, "This server does not write. Start it with --allow-writes."
                )
            if request.method != "GET":
                _check_origin(request)
            if request.method == "POST":
                _check_json_headers(request)
            try:
                response = await handle_request(request)
            except FileTooLargeError as error:
                raise HTTPException(413, str(error)) from None
            response.headers["Cache-Control"] = "no-store"
            return response

        return handle_checked_request


def _check_origin(request: Request) -> None:
    """Refuse a request that a page of another origin sent. A program sends neither header."""
    origin, host = request.headers.get("origin"), request.headers.get("host", "").lower()
    # A proxy may rewrite `Host`, so the browser's own verdict has precedence.
    if fetch_site := request.headers.get("sec-fetch-site"):
        is_allowed = fetch_site == "same-origin"
    else:
        is_allowed = origin is None or origin.lower() in (f"http://{host}", f"https://{host}")
    if not is_allowed:
        raise HTTPException(
            403, f"Only this server's own page may write, and `Origin` is {(origin or '')[:200]!r}."
        )


def _check_json_headers(request: Request) -> None:
    """No HTML form can send JSON, which stops one in a browser that omits `Origin`."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != "application/json":
        raise HTTPException(
            415, f"`Content-Type` must be application/json, got {media_type[:80]!r}."
        )
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or "transfer-encoding" in request.headers:
        raise HTTPException(411, "A JSON body needs `Content-Length`.")
    if int(length) > MAX_JSON_BYTES:
        raise HTTPException(413, f"A JSON body can have at most {MAX_JSON_BYTES:,} bytes.")
