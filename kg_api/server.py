"""Running the application, in this process or in several."""

import logging
import multiprocessing
import os
import shutil
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits
from uvicorn.supervisors import Multiprocess

from kg_api.app import create_app
from kg_api.assets import fetch_editor
from kg_api.http_protocol import LimitedHttpProtocol, reserve_connection_limit
from kg_api.middleware import monitoring
from kg_api.middleware.access import ANY_HOST, is_loopback
from kg_api.snapshot_polling import poll_snapshots
from kg_core.errors import InputError, SitekgError
from kg_services.analyses.statistics import get_outlines_geojson
from kg_services.catalogue import brands
from kg_services.model_manager import prepare_store
from kg_services.ranking.recommendation import recommend
from kg_services.store import Store

log = logging.getLogger("sitekg")


def serve(
    store: Store,
    host: str = "127.0.0.1",
    port: int = 8000,
    editor: bool = False,
    *,
    workers: int = 1,
    token: str | None = None,
    public: bool = False,
    include_private: bool = False,
    allow_hosts: Sequence[str] = (),
    allow_origins: Sequence[str] = (),
    sparql_endpoint: str | None = None,
    log_requests: bool = True,
    allow_writes: bool = False,
) -> None:
    """Train what is missing or outdated, then serve requests until interrupted.

    `editor` first downloads Yasgui for the page's SPARQL tab, unless it is cached. A `host` beyond
    loopback needs a `token`, or `public`, which refuses user data unless `include_private`. With
    `allow_writes`, the page can add and remove datasets. With several `workers`, call this under
    `if __name__ == "__main__"`. `create_app` describes the rest.
    """
    with _bind_listener(host, port, allow_remote=public or token is not None) as listener:
        address, port = listener.getsockname()[:2]
        app_factory = partial(
            create_app,
            Store(store.path, read_only=not store.writable),
            token=token,
            allow_hosts=allow_hosts or (() if is_loopback(address) else (ANY_HOST,)),
            allow_origins=allow_origins,
            sparql_endpoint=sparql_endpoint,
            public=public,
            include_private=include_private,
            repair_index=store.writable,
            allow_writes=allow_writes,
        )
        app_factory()  # Validates the options before the slow training step.
        if editor:
            fetch_editor()
        prepare_store(Store(store.path, read_only=not store.writable))
        config = uvicorn.Config(
            partial(_start_worker, app_factory, is_child_process=workers > 1),
            factory=True,
            workers=workers,
            http=LimitedHttpProtocol,
            ws="none",
            limit_concurrency=reserve_connection_limit(),
            timeout_worker_healthcheck=60,
            access_log=False,
            log_config=_build_logging_config(log_requests),
        )
        if workers == 1:
            config.load()
        if not is_loopback(address) and token is None:
            log.warning("Anyone who can reach %s can read the whole store.", host)
        listener.listen(config.backlog)
        log.info(
            "Serving on http://%s:%d (Ctrl+C stops it)", f"[{host}]" if ":" in host else host, port
        )
        with poll_snapshots(store):
            if workers == 1:
                return uvicorn.Server(config).run([listener])
            with _share_metrics_directory():
                Multiprocess(config, [listener]).run()


def _bind_listener(host: str, port: int, allow_remote: bool) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (allow_remote or is_loopback(str(address[0]))):
            raise InputError(
                f"Other machines could read the whole store at {host}. Set SITEKG_TOKEN to a "
                "secret that they must send, or give --public."
            )
        listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(
            f"Cannot listen on {host} port {port}: {cause}. Try another --port or --host."
        ) from None
    return listener


def _start_worker(app_factory: Callable[[], FastAPI], is_child_process: bool) -> FastAPI:
    """Return the application with each city loaded, so that no first request waits for one."""
    if is_child_process:
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    app = app_factory()
    store: Store = app.state.store
    for city in store.get_snapshot().manifest.cities:
        with suppress(SitekgError):
            get_outlines_geojson(store, city)
            for largest_brand in brands(store, city, limit=1).items:
                recommend(store, city, largest_brand.brand)
    # One ranking's products are too small to share, and idle BLAS threads spin on the other cores.
    threadpool_limits(1)
    return app


def _exit_with_parent() -> None:
    """Release the port when the supervisor is killed, since it then cannot stop its workers."""
    if parent_process := multiprocessing.parent_process():
        parent_process.join()
        shutil.rmtree(os.environ[monitoring.METRICS_DIRECTORY_VARIABLE], ignore_errors=True)
        os._exit(1)


@contextmanager
def _share_metrics_directory() -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="sitekg-metrics-") as metrics_directory:
        os.environ[monitoring.METRICS_DIRECTORY_VARIABLE] = metrics_directory
        try:
            yield
        finally:
            del os.environ[monitoring.METRICS_DIRECTORY_VARIABLE]


def _build_logging_config(log_requests: bool) -> dict[str, Any]:
    levels = {"uvicorn": "WARNING", monitoring.log.name: "INFO" if log_requests else "WARNING"}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"timed": {"format": "%(asctime)s [%(process)d] %(message)s"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "timed"}},
        "loggers": {
            name: {"handlers": ["stderr"], "level": level, "propagate": False}
            for name, level in levels.items()
        },
    }
