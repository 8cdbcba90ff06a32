"""SPARQL over a store."""

import json
import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path

from kg_core.errors import NotFoundError
from kg_core.tabular import TabularResult
from kg_services.store import Store
from kg_store.manifest_json import FORMAT
from kg_store.rdf.namespaces import (
    ONTOLOGY_GRAPH,
    PREFIXES,
    build_derived_graph_iri,
    build_graph_iri,
)
from kg_store.snapshot import Snapshot
from kg_store.sparql.protocol import (
    GRAPH_TYPES,
    QueryJob,
    QueryLimits,
    QueryResult,
    WorkerFailureError,
)
from kg_store.sparql.worker_pool import QueryPool

Value = str | int | float | bool | None
Row = dict[str, Value]

_XSD_TYPES = {"integer": int, "decimal": float, "double": float, "float": float}

# Concurrent queries fail together on a damaged index, and one rebuild serves them all.
_repair_lock = threading.Lock()

log = logging.getLogger("sitekg")


class QueryRows(list[Row], TabularResult):
    """The solutions of a SELECT query, with one column per variable."""

    def __init__(self, variables: Sequence[str], rows: Iterable[Row] = ()) -> None:
        super().__init__(rows)
        self.variables = list(variables)

    def list_columns(self) -> Sequence[str]:
        return self.variables

    def to_rows(self) -> list[Row]:
        return list(self)


def query(
    store: Store, sparql: str, city: str | None = None, as_of: date | None = None
) -> QueryRows | bool | str:
    """Run a read-only query. Return rows for SELECT, a bool for ASK, and Turtle for a graph.

    The dataset is every city's newest build, or only `city`, or the builds current at `as_of`.
    """
    result = execute_query(store, sparql, city=city, as_of=as_of)
    for hint in result.hints:
        log.warning("%s", hint)
    if result.media_type in GRAPH_TYPES:
        return result.body.decode()
    document = json.loads(result.body)
    if "boolean" in document:
        return bool(document["boolean"])
    variables = document["head"]["vars"]
    rows = (
        {variable: _convert_term(binding.get(variable)) for variable in variables}
        for binding in document["results"]["bindings"]
    )
    return QueryRows(variables, rows)


def execute_query(
    store: Store,
    sparql: str,
    accept: str = "*/*",
    *,
    city: str | None = None,
    as_of: date | None = None,
    default_graphs: Sequence[str] = (),
    named_graphs: Sequence[str] = (),
    endpoint: str | None = None,
    repair_store: Store | None = None,
    check_snapshot: Callable[[Snapshot], None] = lambda _: None,
) -> QueryResult:
    """Return a query's result, serialized in the format that the `Accept` header `accept` selects.

    `endpoint` is a server that the store was published to. It has only the newest builds.
    A damaged index is rebuilt through `repair_store`, by default `store`, if that is writable.
    A rebuild yields a newer snapshot, which `check_snapshot` can refuse by raising.
    """
    # Holding a snapshot keeps its files on disk until the worker has responded.
    snapshot = store.get_existing_snapshot()
    cities = [snapshot.find_city(city)] if city else list(snapshot.manifest.cities)
    graphs = _list_graph_iris(snapshot, cities)
    if city:
        default_graphs = named_graphs = graphs
    job = QueryJob(sparql, accept, list(default_graphs), list(named_graphs))
    pool = get_shared_pool(QueryLimits())
    requested_graphs = {*default_graphs, *named_graphs}
    if as_of:
        graph_paths = _list_graph_paths(snapshot, cities, as_of, requested_graphs)
        return pool.run_job(replace(job, graph_paths=graph_paths))
    if endpoint:
        return pool.run_job(replace(job, endpoint=endpoint, available_graphs=graphs))

    def run_on_index(snapshot: Snapshot, index_directory: Path) -> QueryResult:
        check_snapshot(snapshot)
        unindexed_cities = snapshot.list_unindexed_cities()
        indexed_job = replace(
            job,
            index_directory=str(index_directory),
            available_graphs=_list_graph_iris(
                snapshot, snapshot.manifest.cities.keys() - unindexed_cities
            ),
            unindexed_cities=unindexed_cities,
        )
        return pool.run_job(indexed_job)

    repair_store = repair_store or store
    if not (index_directory := snapshot.get_index_directory()):
        if snapshot.manifest.format < FORMAT and not repair_store.writable:
            # An earlier release's index holds its ontology, and cannot be rebuilt here.
            graph_paths = _list_graph_paths(snapshot, cities, date.max, requested_graphs)
            return pool.run_job(replace(job, graph_paths=graph_paths))
        with _repair_lock:
            snapshot, index_directory = repair_store.get_indexed_snapshot()
    try:
        return run_on_index(snapshot, index_directory)
    except WorkerFailureError:
        with _repair_lock:
            snapshot, verified_directory = repair_store.get_indexed_snapshot(thorough=True)
        if verified_directory == index_directory:
            raise
    return run_on_index(snapshot, verified_directory)


@cache
def get_shared_pool(limits: QueryLimits) -> QueryPool:
    return QueryPool(limits)


def _list_graph_iris(snapshot: Snapshot, cities: Iterable[str]) -> list[str]:
    graphs = []
    for city in cities:
        kinds = snapshot.manifest.cities[city].group_derived_graphs()
        graphs += [build_graph_iri(city), *(build_derived_graph_iri(city, kind) for kind in kinds)]
    return [*graphs, ONTOLOGY_GRAPH]


def _list_graph_paths(
    snapshot: Snapshot, cities: list[str], as_of: date, requested_graphs: set[str]
) -> list[str]:
    """Return the N-Quads files of the builds current at `as_of`, within `requested_graphs` if any."""
    entries = snapshot.manifest.cities
    cities = [city for city in cities if entries[city].builds[0].date <= str(as_of)]
    if not cities:
        raise NotFoundError(f"The store has no build from {as_of} or before.")
    return [
        str(snapshot.get_graph_path(snapshot.get_build(city, as_of)))
        for city in cities
        if not requested_graphs or build_graph_iri(city) in requested_graphs
    ]


def _convert_term(term: dict[str, str] | None) -> Value:
    if term is None:
        return None
    datatype = term.get("datatype", "").removeprefix(PREFIXES["xsd"])
    if datatype == "boolean":
        return term["value"] in ("true", "1")
    try:
        value: Value = _XSD_TYPES.get(datatype, str)(term["value"])
    except ValueError:
        return term["value"]
    return value
