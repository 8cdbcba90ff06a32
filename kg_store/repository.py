"""A store's directory as a sequence of snapshots, changed by transactions."""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from kg_core.errors import StoreError
from kg_store import layout
from kg_store.garbage_collection import collect_garbage
from kg_store.locks import acquire_write_lock
from kg_store.manifest import Manifest
from kg_store.manifest_json import FORMAT
from kg_store.snapshot import Snapshot
from kg_store.transaction import Transaction

DEFAULT_DIRECTORY = "sitekg-store"


class Repository:
    def __init__(
        self, path: str | os.PathLike[str] | None = None, read_only: bool = False, wait: float = 600
    ) -> None:
        path = path or os.environ.get("SITEKG_STORE") or DEFAULT_DIRECTORY
        self.path = Path(path).expanduser().absolute()
        self._read_only = read_only
        self._lock_timeout = wait
        self._snapshot: Snapshot | None = None
        self._is_pinned = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Another process opens the directory for itself."""
        return type(self), (self.path, self._read_only, self._lock_timeout)

    @property
    def writable(self) -> bool:
        return not self._read_only and (os.access(self.path, os.W_OK) or not self.path.exists())

    def get_snapshot(self) -> Snapshot:
        """Return the current snapshot, or the pinned one."""
        return self._snapshot if self._is_pinned and self._snapshot else self._refresh_snapshot()

    def pin_snapshot(self) -> Self:
        """Return a view that no other writer changes, for an answer that takes several calls."""
        view = copy.copy(self)
        view._snapshot, view._is_pinned = self.get_snapshot(), True
        return view

    def get_existing_snapshot(self) -> Snapshot:
        if not (snapshot := self.get_snapshot()).name:
            raise StoreError(
                f"There is no store at {self.path}. "
                "Create one with `sitekg import` or `sitekg build`, or check --store."
            )
        return snapshot

    @contextmanager
    def open_transaction(self, rebuild_index: bool = False) -> Iterator[Transaction]:
        """Hold the write lock, creating the store if needed, and commit unless the body raises."""
        from kg_store.index_update import update_index

        if self._read_only:
            raise StoreError(f"The store at {self.path} was opened read-only.")
        with self._lock_for_writing():
            transaction = Transaction.from_snapshot(self._refresh_snapshot())
            yield transaction
            update_index(transaction.previous, transaction.manifest, rebuild_index)
            layout.commit_manifest(self.path, transaction.manifest, transaction.previous.manifest)
            self._refresh_snapshot()
            del transaction.previous  # Releases its lease, so that its files can be deleted.

    def _refresh_snapshot(self) -> Snapshot:
        snapshot = self._snapshot
        if snapshot is None or snapshot.name != layout.read_pointer(self.path):
            snapshot = self._snapshot = Snapshot(self.path, snapshot, self.writable)
        return snapshot

    @contextmanager
    def _lock_for_writing(self) -> Iterator[None]:
        try:
            layout.check_store_directory(self.path)
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            with acquire_write_lock(self.path, self._lock_timeout):
                if not (self.path / layout.POINTER_FILE).exists():
                    layout.initialize_store(self.path)
                if not layout.read_pointer(self.path):
                    # After this, a pointer that names no snapshot can only be damage.
                    layout.commit_manifest(self.path, Manifest(FORMAT), Manifest(FORMAT))
                try:
                    yield
                finally:
                    collect_garbage(self.path)
        except OSError as error:
            raise StoreError(
                f"Cannot write to the store at {self.path}: {error.strerror or error}. "
                "Check its permissions and free space; its previous content is intact."
            ) from None
