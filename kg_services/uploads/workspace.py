"""A server's writes: uploads, and the jobs that review, commit and remove datasets."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from kg_core.background_thread import run_background_thread
from kg_core.errors import InputError
from kg_services.dataset_catalogue import remove_dataset
from kg_services.jobs import Job, JobRunner
from kg_services.store import Store
from kg_services.uploads.files import DeclaredFile, Upload, UploadDirectory
from kg_services.uploads.options import DatasetOptions

if TYPE_CHECKING:
    from kg_services.uploads.importer import UploadImporter

UPLOADS_DIRECTORY = "uploads"
EXPIRY_SECONDS = 3600
LOCK_TIMEOUT_SECONDS = 60

_CLEANUP_INTERVAL_SECONDS = 60


class UploadWorkspace:
    """Its files are inside the store, where every process of a server finds them."""

    def __init__(self, store_path: Path) -> None:
        self._store_path = store_path
        self.uploads = UploadDirectory(store_path / UPLOADS_DIRECTORY)
        self.jobs = JobRunner(store_path / UPLOADS_DIRECTORY)
        self._own_upload_ids: set[str] = set()

    def create_upload(self, files: Sequence[DeclaredFile]) -> Upload:
        self._open_store().get_existing_snapshot()
        self.delete_expired_files()
        upload = self.uploads.create_upload(files)
        self._own_upload_ids.add(upload.id)
        return upload

    def delete_upload(self, upload_id: str) -> None:
        """Delete an upload with its dry runs, whose results hold its rows."""
        self.uploads.delete_upload(upload_id)
        self.jobs.delete_group(upload_id)
        self._own_upload_ids.discard(upload_id)

    def submit_dry_run(self, city: str, options: DatasetOptions) -> Job:
        create_importer = self._prepare_importer(city, options)
        return self.jobs.submit_job(lambda: create_importer().run_dry(), options.upload)

    def submit_commit(self, city: str, options: DatasetOptions) -> Job:
        create_importer = self._prepare_importer(city, options)

        def commit_upload() -> dict[str, object]:
            summary = create_importer().commit_dataset()
            for upload_id in filter(None, (options.upload, options.geometry)):
                self.delete_upload(upload_id)
            # No notes, since they quote the file, and a job's record can outlast its dataset.
            return {"name": summary.name, "added": summary.added, "matched": summary.matched}

        return self.jobs.submit_job(commit_upload)

    def submit_removal(self, city: str, name: str) -> Job:
        return self.jobs.submit_job(lambda: remove_dataset(self._open_store(), city, name))

    def delete_expired_files(self) -> None:
        for upload_id in self.uploads.list_expired_ids(EXPIRY_SECONDS):
            self.delete_upload(upload_id)
        self.jobs.delete_expired_jobs(EXPIRY_SECONDS)

    @contextmanager
    def manage_files(self) -> Iterator[None]:
        """Delete expired files in the background, and on exit those that this process created."""
        try:
            with run_background_thread(self._delete_until_stopped):
                yield
        finally:
            self.jobs.close()
            for upload_id in list(self._own_upload_ids):
                self.delete_upload(upload_id)

    def _delete_until_stopped(self, stop_event: threading.Event) -> None:
        while not stop_event.is_set():
            with suppress(OSError):
                self.delete_expired_files()
            stop_event.wait(_CLEANUP_INTERVAL_SECONDS)

    def _prepare_importer(
        self, city: str, options: DatasetOptions
    ) -> "Callable[[], UploadImporter]":
        """Check that the uploads exist now, and return a factory to call when the job starts."""
        if options.geometry and options.kind == "stores":
            raise InputError("`geometry` applies only to region data.")
        upload = self.uploads.get_upload(options.upload)
        geometry = self.uploads.get_upload(options.geometry) if options.geometry else None

        def create_importer() -> "UploadImporter":
            from kg_services.uploads.importer import UploadImporter

            return UploadImporter(self._open_store(), city, options, upload, geometry)

        return create_importer

    def _open_store(self) -> Store:
        """Return a new `Store`, since a retained one would keep its snapshot's files on disk."""
        return Store(self._store_path, wait=LOCK_TIMEOUT_SECONDS)
