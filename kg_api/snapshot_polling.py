"""Release of superseded snapshots, so that an idle server keeps no removed data on disk."""

import gc
import threading
import weakref
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial

from kg_core.background_thread import run_background_thread
from kg_core.errors import SitekgError
from kg_services.store import Store
from kg_store.snapshot import Snapshot

POLL_INTERVAL_SECONDS = 1

# A request in progress can hold a superseded snapshot for this many polls.
_MAX_COLLECTIONS = 120


def poll_snapshots(*stores: Store) -> AbstractContextManager[None]:
    """Keep each of `stores` on its current snapshot, from a background thread."""
    return run_background_thread(partial(_poll_until_stopped, stores))


def _poll_until_stopped(stores: Sequence[Store], stop_event: threading.Event) -> None:
    live_snapshots: weakref.WeakSet[Snapshot] = weakref.WeakSet()
    current_names: set[str | None] = set()
    remaining_collections = 0
    while True:
        with suppress(SitekgError):  # The next request reports an unreadable store.
            live_snapshots.update(store.get_snapshot() for store in stores)
            names = {store.get_snapshot().name for store in stores}
            if names != current_names:
                current_names, remaining_collections = names, _MAX_COLLECTIONS
        # A reference cycle can hold a snapshot, and an idle process never runs the collector.
        if remaining_collections:
            gc.collect()
            has_superseded = any(snapshot.name not in current_names for snapshot in live_snapshots)
            remaining_collections = remaining_collections - 1 if has_superseded else 0
        if stop_event.wait(POLL_INTERVAL_SECONDS):
            return
