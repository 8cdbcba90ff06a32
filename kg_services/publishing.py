"""Publishing the store's graphs to another SPARQL server."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from kg_core.errors import StoreError
from kg_core.progress import track_step
from kg_core.tabular import RecordList
from kg_services.privacy import select_shareable_build
from kg_services.store import Store
from kg_store.derived_files import read_derived_graph
from kg_store.graph_files import read_graph
from kg_store.graph_store_client import connect_graph_store
from kg_store.rdf.namespaces import ONTOLOGY_GRAPH, build_derived_graph_iri, build_graph_iri
from kg_store.rdf.ontology_graph import serialize_ontology
from kg_store.snapshot import Snapshot
from kg_store.sparql.remote_endpoint import parse_server_url


@dataclass(frozen=True)
class PublishedGraph:
    graph: str
    triples: int


def publish(
    store: Store,
    url: str,
    cities: str | Sequence[str] = (),
    user: str | None = None,
    password: str = "",
    *,
    include_private: bool = False,
) -> RecordList[PublishedGraph]:
    """Replace the ontology's graph and each city's on the server at `url`. Default: all cities.

    User data is left out unless `include_private`. A damaged city is skipped, and raises at the end.
    """
    server_url = parse_server_url(url)
    snapshot = store.get_existing_snapshot()
    names = [cities] if isinstance(cities, str) else cities
    city_ids = list(dict.fromkeys(map(snapshot.find_city, names or snapshot.manifest.cities)))
    errors = []
    with (
        connect_graph_store(server_url, user, password) as client,
        track_step("Publishing", len(city_ids)) as advance,
    ):
        count = client.replace_graph(ONTOLOGY_GRAPH, [serialize_ontology("application/n-triples")])
        published = RecordList(PublishedGraph, [PublishedGraph(ONTOLOGY_GRAPH, count)])
        for city in city_ids:
            try:
                for graph, quads in _iter_graphs(snapshot, city, include_private):
                    # A literal has its line breaks escaped, so only the end of a quad can match.
                    suffix = f" <{graph}> .\n".encode()
                    triples = (chunk.replace(suffix, b" .\n") for chunk in quads)
                    published.append(PublishedGraph(graph, client.replace_graph(graph, triples)))
            except StoreError as error:
                errors.append(f"{city} was not published: {error}")
            advance(1)
    if errors:
        raise StoreError("\n".join(errors))
    return published


def _iter_graphs(
    snapshot: Snapshot, city: str, include_private: bool
) -> Iterator[tuple[str, Iterable[bytes]]]:
    """Yield the IRI and the N-Quads of the city's graph and its derived graphs."""
    entry = snapshot.manifest.cities[city]
    build = select_shareable_build(city, entry.newest, include_private)
    yield build_graph_iri(city), read_graph(snapshot.get_graph_path(build))
    for kind, graphs in entry.group_derived_graphs().items():
        # Recommendations for a graph with user data are as private as that data.
        if kind == "changes" or build == entry.newest:
            yield (
                build_derived_graph_iri(city, kind),
                [read_derived_graph(snapshot.root, graph) for graph in graphs],
            )
