"""The ASGI application: its routes and middleware."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.staticfiles import StaticFiles

from kg_api import error_handlers
from kg_api.dependencies import reject_ignored_values
from kg_api.middleware import monitoring
from kg_api.middleware.access import ANY_HOST, HostCheckMiddleware, TokenCheckMiddleware
from kg_api.middleware.response_cache import ResponseCacheMiddleware
from kg_api.middleware.snapshot import SnapshotMiddleware, refuse_user_data
from kg_api.routes import (
    catchments,
    cities,
    datasets,
    examples,
    forecasts,
    linked_data,
    pages,
    rankings,
    sites,
    sparql,
    workbench,
)
from kg_api.snapshot_polling import poll_snapshots
from kg_core.errors import InputError
from kg_services.store import Store
from kg_services.uploads.workspace import UploadWorkspace
from kg_store.sparql.remote_endpoint import parse_server_url

_TOKEN = re.compile(r"[!-~]{8,}")
_ORIGIN = re.compile(r"\*|https?://[^/\s]+")


def create_app(
    store: Store,
    *,
    token: str | None = None,
    allow_hosts: Sequence[str] = (),
    allow_origins: Sequence[str] = (),
    sparql_endpoint: str | None = None,
    public: bool = False,
    include_private: bool = False,
    repair_index: bool = False,
    allow_writes: bool = False,
) -> FastAPI:
    """Return an ASGI application that serves `store`.

    It accepts loopback names and `allow_hosts` as `Host`, and cross-origin requests from
    `allow_origins`. Either may hold `*`. Queries go to `sparql_endpoint`, if it is given.
    A `public` application refuses a store that has or gains user data, unless `include_private`.
    With `allow_writes`, requests can add and remove datasets. Otherwise it never writes to the
    store, except to rebuild a damaged index if `repair_index` is true.
    """
    if token is not None and not _TOKEN.fullmatch(token):
        raise InputError("`token` must be at least 8 ASCII characters, with no spaces.")
    origins = [origin.lower().rstrip("/") for origin in allow_origins]
    for origin in origins:
        if not _ORIGIN.fullmatch(origin):
            raise InputError(
                f"An origin needs a scheme and no path, as in https://example.org, got {origin!r}."
            )
    if allow_writes:
        _check_write_options(store, token, allow_hosts, public)
    workspace = UploadWorkspace(store.path) if allow_writes else None
    served_store = Store(store.path, read_only=True)
    check_snapshot = refuse_user_data if public and not include_private else lambda _: None
    if public:
        check_snapshot(Store(store.path, read_only=True).get_snapshot())

    @asynccontextmanager
    async def manage_lifespan(_: FastAPI) -> AsyncIterator[None]:
        with (
            poll_snapshots(store, served_store),
            workspace.manage_files() if workspace else nullcontext(),
        ):
            yield

    app = FastAPI(
        title="sitekg",
        summary="Where should this brand open next, and why?",
        version=version("sitekg"),
        responses=error_handlers.RESPONSES,
        dependencies=[Depends(reject_ignored_values)],
        redoc_url=None,
        lifespan=manage_lifespan,
    )
    app.state.store = served_store
    app.state.workspace = workspace
    app.state.check_snapshot = check_snapshot
    app.state.repair_index = repair_index
    app.state.sparql_endpoint = sparql_endpoint and str(parse_server_url(sparql_endpoint))
    error_handlers.register_error_handlers(app)
    for routes in (
        sparql,
        rankings,
        sites,
        catchments,
        forecasts,
        cities,
        examples,
        linked_data,
        workbench,
        pages,
        monitoring,
    ):
        app.include_router(routes.router)
    app.include_router(datasets.router, include_in_schema=allow_writes)
    app.mount("/static", StaticFiles(directory=pages.STATIC_DIRECTORY))

    # The middleware added last is the outermost.
    app.add_middleware(ResponseCacheMiddleware)
    app.add_middleware(SnapshotMiddleware, store=served_store, check_snapshot=check_snapshot)
    if token is not None:
        app.add_middleware(TokenCheckMiddleware, token=token)
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization"],
        )
    app.add_middleware(HostCheckMiddleware, hosts=allow_hosts)
    app.add_middleware(monitoring.MonitoringMiddleware)
    return app


def _check_write_options(
    store: Store, token: str | None, allow_hosts: Sequence[str], public: bool
) -> None:
    if public:
        raise InputError(
            "--allow-writes cannot be combined with --public, since anyone could read, replace "
            "and remove your data. Set SITEKG_TOKEN instead of --public."
        )
    if token is None and ANY_HOST in allow_hosts:
        raise InputError(
            "--allow-writes with --allow-host '*' would let any web page write by DNS rebinding. "
            "Name each host, or set SITEKG_TOKEN."
        )
    if not store.writable:
        raise InputError(f"--allow-writes needs a writable store, and {store.path} is read-only.")
