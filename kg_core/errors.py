"""The exception hierarchy. Each message names the cause and the remedy."""

from collections.abc import Sequence


class SitekgError(Exception):
    """Base class of all user-facing errors."""


class InputError(SitekgError):
    """A file, option or value cannot be used."""


class NotFoundError(SitekgError):
    """A name is unknown. `suggestions` holds the nearest known ones."""

    def __init__(self, message: str, suggestions: Sequence[str] = ()) -> None:
        self.suggestions = list(suggestions)
        hint = f" Did you mean: {', '.join(suggestions)}?" if suggestions else ""
        super().__init__(message + hint)


class DownloadError(SitekgError):
    """A download failed, or did not match its checksum."""


class RemoteError(SitekgError):
    """Another server, or a Dask cluster, failed or rejected a request."""


class StoreError(SitekgError):
    """The store cannot be opened or written."""


class ModelError(SitekgError):
    """A model cannot be trained or loaded."""


class QueryError(SitekgError):
    """A SPARQL query was rejected or aborted. `status` is the corresponding HTTP status."""

    def __init__(self, message: str, status: int = 400) -> None:
        self.status = status
        super().__init__(message)
