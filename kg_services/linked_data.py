"""Descriptions of a store's resources and graphs."""

import csv
from collections.abc import Callable
from functools import partial

from kg_core.errors import NotFoundError
from kg_core.licences import get_effective_licence
from kg_store.rdf.namespaces import build_graph_iri
from kg_store.rdf.resources import build_description_query
from kg_store.rdf.void import CLASS_COUNT_QUERY, PROPERTY_COUNT_QUERY, GraphSummary
from kg_store.snapshot import Snapshot
from kg_store.sparql.protocol import QueryResult

QueryFunction = Callable[..., QueryResult]
"""`execute_query`, bound to a store."""


def describe_resource(run_query: QueryFunction, iri: str) -> bytes:
    """Return the resource's triples, its geometry and its neighbours' labels, as N-Triples."""
    if not (ntriples := run_query(build_description_query(iri), "application/n-triples").body):
        raise NotFoundError(f"The store has no resource <{iri[:300]}>.")
    return ntriples


def summarize_graphs(run_query: QueryFunction, snapshot: Snapshot) -> list[GraphSummary]:
    """Return the summary of each indexed city's newest build, which is computed once."""
    return [
        snapshot.get_or_compute(
            entry.newest.directory,
            GraphSummary,
            partial(_summarize_graph, run_query, snapshot, city),
        )
        for city, entry in snapshot.manifest.cities.items()
        if city not in snapshot.list_unindexed_cities()
    ]


def _summarize_graph(run_query: QueryFunction, snapshot: Snapshot, city: str) -> GraphSummary:
    def count_terms(query: str) -> dict[str, int]:
        body = run_query(query, "text/csv", default_graphs=[build_graph_iri(city)]).body
        rows = csv.DictReader(body.decode().splitlines())
        return {row["term"]: int(row["count"]) for row in rows}

    entry = snapshot.manifest.cities[city]
    licence = get_effective_licence(snapshot.read_table(city, entry.newest, "sources")["licence"])
    return GraphSummary(
        city,
        entry.name,
        licence.url if licence else None,
        entry.newest.credit,
        count_terms(CLASS_COUNT_QUERY),
        count_terms(PROPERTY_COUNT_QUERY),
    )
