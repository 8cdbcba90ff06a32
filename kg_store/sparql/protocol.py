"""The messages between a caller and a query worker, and the worker's resource limits."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field

import mimeparse

from kg_core.errors import InputError, QueryError

MAX_QUERY_CHARACTERS = 1_000_000

SOLUTION_TYPES = (
    "application/sparql-results+json",
    "application/sparql-results+xml",
    "text/csv",
    "text/tab-separated-values",
    "application/json",
    "application/xml",
)
GRAPH_TYPES = (
    "text/turtle",
    "application/n-triples",
    "application/rdf+xml",
    "application/ld+json",
    "application/n-quads",
    "application/trig",
)


class WorkerFailureError(QueryError):
    """A worker crashed or its engine failed. The cause is either the query or a damaged index."""


def _read_limit(name: str, default: float) -> float:
    try:
        value = float(os.environ.get(name) or default)
    except ValueError:
        value = math.nan
    if not 0 < value <= 1e6:
        raise InputError(f"{name} must be a number above 0, not {os.environ[name]!r}.")
    return value


@dataclass(frozen=True)
class QueryLimits:
    timeout_seconds: float = field(default_factory=lambda: _read_limit("SITEKG_QUERY_TIMEOUT", 30))
    memory_mb: float = field(default_factory=lambda: _read_limit("SITEKG_QUERY_MEMORY_MB", 2048))
    result_mb: float = field(default_factory=lambda: _read_limit("SITEKG_QUERY_RESULT_MB", 128))


@dataclass(frozen=True)
class QueryJob:
    """One query, with the request's dataset."""

    query: str
    accept: str
    default_graphs: list[str]
    named_graphs: list[str]
    index_directory: str | None = None
    graph_paths: Sequence[str] = ()
    """N-Quads files to load, if there is no `index_directory`."""
    endpoint: str | None = None
    """The URL of a SPARQL server to query instead of either."""
    available_graphs: Sequence[str] = ()
    """The IRIs of the store's graphs that the index or the endpoint holds."""
    unindexed_cities: Sequence[str] = ()
    """The ids of the cities that the index lacks because their graph is damaged."""


@dataclass(frozen=True)
class QueryResult:
    media_type: str
    body: bytes
    hints: Sequence[str] = ()
    """Likely mistakes in a valid query, such as a term that the ontology lacks."""


def negotiate_media_type(accept: str | None, offered: tuple[str, ...]) -> str:
    """Return the best match in `offered` for the `Accept` header. The first is the default."""
    ranges = [part for part in (accept or "").lower().split(",") if part.strip()]
    try:
        media_type = mimeparse.best_match(offered[::-1], ",".join(ranges) or "*/*")
    except ValueError:
        media_type = None
    if not media_type:
        raise QueryError(f"`Accept` must allow one of {', '.join(offered)}.", 406)
    return str(media_type)
