"""Errors."""

from kg_core.errors import DownloadError as DownloadError
from kg_core.errors import InputError as InputError
from kg_core.errors import ModelError as ModelError
from kg_core.errors import NotFoundError as NotFoundError
from kg_core.errors import QueryError as QueryError
from kg_core.errors import RemoteError as RemoteError
from kg_core.errors import SitekgError as SitekgError
from kg_core.errors import StoreError as StoreError
