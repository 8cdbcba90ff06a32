"""A process that runs queries sequentially, and that the kernel terminates at a resource limit.

Oxigraph cannot cancel a query, and a deeply nested one overflows its stack, so each query runs in
a process that can be killed.
"""

import fcntl
import json
import os
import resource
import select
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyoxigraph
from pyoxigraph import NamedNode

from kg_core.errors import QueryError, StoreError
from kg_store.rdf.namespaces import BASE, PREFIXES
from kg_store.sparql import query_validation
from kg_store.sparql.diagnostics import list_term_hints
from kg_store.sparql.protocol import QueryJob, QueryLimits, QueryResult, WorkerFailureError
from kg_store.sparql.results import serialize_result
from kg_store.sparql.tokens import TokenTree, tokenize_query

if TYPE_CHECKING:
    from kg_store.sparql.spatial.geometry_index import GeometryIndex

_IDLE_POLL_SECONDS = 1


@dataclass
class _OpenStore:
    store: pyoxigraph.Store

    @cached_property
    def geometry_index(self) -> "GeometryIndex":
        from kg_store.sparql.spatial.filter_rewrite import build_store_index

        return build_store_index(self.store)


def serve_jobs(connection: Connection, limits: QueryLimits) -> None:
    _configure_process(limits)
    while True:
        job = QueryJob(**json.loads(connection.recv_bytes()))
        _respond_to_job(connection, job, limits)
        # An open index keeps the data of its deleted files on disk.
        source_paths = [job.index_directory] if job.index_directory else job.graph_paths
        while source_paths and not connection.poll(_IDLE_POLL_SECONDS):
            if not all(map(os.path.exists, source_paths)):
                _open_store.cache_clear()
                break


def _configure_process(limits: QueryLimits) -> None:
    # An ignored or blocked signal is inherited from whatever started the server.
    for signal_number in (signal.SIGALRM, signal.SIGIO):
        signal.signal(signal_number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal_number])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS has no such limit, and a lower one may be set already.
        resource.setrlimit(resource.RLIMIT_DATA, (int(limits.memory_mb * 2**20),) * 2)
    os.nice(5)  # Rankings take priority over a slow query.
    # The parent's exit closes standard input. On Linux, the resulting SIGIO terminates this
    # process even inside Oxigraph; elsewhere, the query timeout does.
    with suppress(OSError):
        fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(sys.stdin, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([sys.stdin], [], [], 0)[0]:  # It closed during the imports, with no signal.
        sys.exit()


def _respond_to_job(connection: Connection, job: QueryJob, limits: QueryLimits) -> None:
    signal.setitimer(signal.ITIMER_REAL, limits.timeout_seconds)
    try:
        result = _run_job(job, limits)
        header = {"status": 200, "media_type": result.media_type, "hints": result.hints}
        body = result.body
    except QueryError as error:
        header, body = {"status": error.status, "message": str(error)}, b""
        header["is_worker_failure"] = isinstance(error, WorkerFailureError)
    except MemoryError:
        os.abort()  # As Rust does, so that the parent handles one case.
    signal.setitimer(signal.ITIMER_REAL, 0)
    connection.send_bytes(json.dumps(header).encode())
    connection.send_bytes(body)


def _run_job(job: QueryJob, limits: QueryLimits) -> QueryResult:
    try:
        query_validation.validate_query(job.query)
        tree = tokenize_query(job.query)
        if job.endpoint:
            from kg_store.sparql.remote_endpoint import query_endpoint

            result = query_endpoint(job, job.endpoint, limits.result_mb)
        else:
            result = _query_store(job, tree, limits)
        return replace(result, hints=list_term_hints(tree))
    except SyntaxError as error:
        raise query_validation.build_syntax_error(job.query, error) from None
    except ValueError as error:
        raise QueryError(f"The query cannot be run: {str(error)[:300]}") from None
    except RuntimeError as error:
        # Oxigraph raises this type for both an unsupported function and a corrupt index.
        raise WorkerFailureError(f"The query cannot be run: {str(error)[:300]}") from None
    except OSError as error:
        raise WorkerFailureError(
            f"The query worker cannot read the store: {str(error)[:300]}", 503
        ) from None
    except StoreError as error:
        raise QueryError(str(error), 503) from None


def _query_store(job: QueryJob, tree: TokenTree, limits: QueryLimits) -> QueryResult:
    if job.unindexed_cities:
        _check_dataset_is_indexed(job)
    source = _open_store(job.index_directory, tuple(job.graph_paths))
    run_query: Callable[..., Any] = partial(
        source.store.query, base_iri=BASE, prefixes=PREFIXES, **_build_dataset_options(job)
    )
    function_errors: list[QueryError] = []
    if any(
        (token.iri or "").startswith(PREFIXES["geof"]) and following.text == "("
        for token, following in pairwise(tree.tokens)
    ):
        from kg_store.sparql.spatial.execution import run_spatial_query

        solutions = run_spatial_query(
            tree, run_query, lambda: source.geometry_index, function_errors
        )
    else:
        solutions = run_query(job.query)
    result = serialize_result(solutions, job.accept, limits.result_mb)
    if function_errors:
        raise function_errors[0]
    return result


def _check_dataset_is_indexed(job: QueryJob) -> None:
    """Refuse a query whose result could depend on a city that the index lacks."""
    graphs = [*job.default_graphs, *job.named_graphs]
    if not graphs and query_validation.has_dataset_clause(job.query):
        from kg_store.sparql.query_parser import parse_query

        with suppress(QueryError):
            parsed_query = parse_query(job.query)
            graphs = [*parsed_query.default_graphs, *parsed_query.named_graphs]
    if not graphs or not set(graphs) <= set(job.available_graphs):
        raise QueryError(
            f"The stored graph of {', '.join(job.unindexed_cities)} is damaged, so the result "
            "would be incomplete. Import, build or remove that city, or restrict the query to "
            "another city with --city or FROM.",
            503,
        )


@lru_cache(maxsize=1)
def _open_store(index_directory: str | None, graph_paths: tuple[str, ...]) -> _OpenStore:
    if index_directory:
        return _OpenStore(pyoxigraph.Store.read_only(index_directory))
    from kg_store.oxigraph_index import load_in_memory

    return _OpenStore(load_in_memory(map(Path, graph_paths)))


def _build_dataset_options(job: QueryJob) -> dict[str, Any]:
    """Select the request's dataset, or else the query's, or else the union of all graphs."""
    if job.default_graphs or job.named_graphs:
        return {
            "default_graph": [NamedNode(iri) for iri in dict.fromkeys(job.default_graphs)],
            "named_graphs": [NamedNode(iri) for iri in dict.fromkeys(job.named_graphs)],
        }
    # Oxigraph lets this option override FROM.
    return {"use_default_graph_as_union": not query_validation.has_dataset_clause(job.query)}


if __name__ == "__main__":
    with suppress(EOFError, OSError):
        serve_jobs(Connection(int(sys.argv[1])), QueryLimits(**json.loads(sys.argv[2])))
