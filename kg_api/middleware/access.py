"""Access control by `Host` header and by token."""

import base64
import ipaddress
import re
import secrets
from collections.abc import Sequence
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from kg_api.error_handlers import build_problem_response

ANY_HOST = "*"

_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+))(?::[0-9]{1,5})?")
# Basic makes a browser ask for the token, as a password, and send it with each request.
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="sitekg", Bearer realm="sitekg"'}
_UNAUTHORIZED_PAGE = Path(__file__).parents[1] / "static" / "unauthorized.html"


class HostCheckMiddleware:
    """A web page can point its own name at 127.0.0.1, so only loopback and `hosts` are accepted."""

    def __init__(self, app: ASGIApp, hosts: Sequence[str]) -> None:
        self._app = app
        self._hosts = {parse_host_name(host) or host for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._app
        if scope["type"] == "http":
            name = parse_host_name(Headers(scope=scope).get("host", "localhost"))
            if not name or not (self._hosts & {name, ANY_HOST} or is_loopback(name)):
                handler = build_problem_response(
                    400, "The `Host` header is not allowed. Add it with --allow-host."
                )
        await handler(scope, receive, send)


class TokenCheckMiddleware:
    """Requires the token on every path except `/healthz`."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._app
        if scope["type"] == "http" and scope["path"] != "/healthz":
            request_token = _parse_authorization(Headers(scope=scope).get("authorization", ""))
            if not secrets.compare_digest(request_token, self._token):
                handler = _build_unauthorized_response(Headers(scope=scope).get("accept", ""))
        await handler(scope, receive, send)


def parse_host_name(host: str) -> str | None:
    match = _HOST.fullmatch(host.lower())
    return match and (match["ipv6"] or match["name"])


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _build_unauthorized_response(accept: str) -> Response:
    """Return a page if `accept` names HTML, as a browser's navigation does, or else a problem."""
    headers = _CHALLENGE | {"Vary": "Accept"}
    if "text/html" in accept:
        return HTMLResponse(_UNAUTHORIZED_PAGE.read_bytes(), 401, headers)
    detail = "Send the token as `Authorization: Bearer TOKEN`, or as any user's password."
    return build_problem_response(401, detail, headers=headers)


def _parse_authorization(authorization: str) -> bytes:
    scheme, _, value = authorization.encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        try:
            return base64.b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.strip() if scheme.lower() == b"bearer" else b""
