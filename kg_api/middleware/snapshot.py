"""One snapshot per request, checked before any route or cached response can expose it."""

import re
from collections.abc import Callable

from starlette.types import ASGIApp, Receive, Scope, Send

from kg_api.error_handlers import PrivateDataError, build_error_response
from kg_core.errors import SitekgError
from kg_services.store import Store
from kg_store.snapshot import Snapshot

# Any other path is assumed to read the store, so that a new route is checked by default.
_STORE_INDEPENDENT_PATH = re.compile(
    r"/(|healthz|metrics|docs|openapi\.json|ontology(/shapes)?|(static|vendor)/.*)"
    r"|/v1/(uploads|jobs)(/.*)?"
)


class SnapshotMiddleware:
    """Puts a pinned view of `store` in the request's state, unless `check_snapshot` raises."""

    def __init__(
        self, app: ASGIApp, store: Store, check_snapshot: Callable[[Snapshot], None]
    ) -> None:
        self._app, self._store, self._check_snapshot = app, store, check_snapshot

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or _STORE_INDEPENDENT_PATH.fullmatch(
            scope["path"].removeprefix(scope.get("root_path", ""))
        ):
            return await self._app(scope, receive, send)
        try:
            pinned_store = self._store.pin_snapshot()
            self._check_snapshot(pinned_store.get_snapshot())
        except SitekgError as error:
            return await build_error_response(error)(scope, receive, send)
        state = scope.setdefault("state", {})
        state["store"] = pinned_store
        try:
            await self._app(scope, receive, send)
        finally:
            del state["store"]  # A keep-alive connection retains its last scope.


def refuse_user_data(snapshot: Snapshot) -> None:
    """Raise `PrivateDataError` if a city has a store list or region data that the user added."""
    if cities := [city for city, entry in snapshot.manifest.cities.items() if entry.additions]:
        raise PrivateDataError(
            f"The store has user data in {', '.join(cities)}, which --public would expose. "
            "Remove it with `sitekg remove --added`, serve with SITEKG_TOKEN instead of --public, "
            "or add --include-private."
        )
