"""The VoID description of a store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, Triple, serialize

from kg_store.rdf.namespaces import BASE, PREFIXES, build_city_iri, build_graph_iri, expand_curie

CLASS_COUNT_QUERY = "SELECT ?term (COUNT(*) AS ?count) { ?s a ?term } GROUP BY ?term"
PROPERTY_COUNT_QUERY = "SELECT ?term (COUNT(*) AS ?count) { ?s ?term ?o } GROUP BY ?term"

_VOCABULARIES = ("skg", "dcterms", "geo", "prov", "schema", "sf", "skos", "wgs84")

_Node = NamedNode | BlankNode
_Statement = tuple[_Node, str, _Node | Literal]


@dataclass(frozen=True)
class GraphSummary:
    """One city's graph. The counts are by the IRI of a class or a property."""

    city: str
    name: str
    licence_url: str | None
    credit: str
    class_counts: dict[str, int]
    property_counts: dict[str, int]


def serialize_void(
    document_url: str, endpoint_url: str, summaries: Sequence[GraphSummary], media_type: str
) -> bytes:
    triples = (
        Triple(subject, _build_node(predicate), value)
        for subject, predicate, value in _describe_store(document_url, endpoint_url, summaries)
    )
    return serialize(triples, None, RdfFormat.from_media_type(media_type), prefixes=PREFIXES) or b""


def _describe_store(
    document_url: str, endpoint_url: str, summaries: Sequence[GraphSummary]
) -> Iterator[_Statement]:
    document, store = NamedNode(document_url), NamedNode(f"{document_url}#store")
    yield document, "rdf:type", _build_node("void:DatasetDescription")
    yield store, "rdf:type", _build_node("void:Dataset")
    yield store, "dcterms:title", Literal("A sitekg store")
    yield store, "void:sparqlEndpoint", NamedNode(endpoint_url)
    yield store, "void:uriSpace", Literal(BASE)
    yield store, "void:triples", Literal(sum(sum(s.property_counts.values()) for s in summaries))
    yield store, "void:entities", Literal(sum(map(_count_entities, summaries)))
    for prefix in _VOCABULARIES:
        # VoID drops the hash of a namespace, and keeps its slash.
        yield store, "void:vocabulary", NamedNode(PREFIXES[prefix].removesuffix("#"))
    for summary in summaries:
        yield store, "void:subset", NamedNode(build_graph_iri(summary.city))
    for summary in summaries:
        yield from _describe_graph(summary)


def _describe_graph(summary: GraphSummary) -> Iterator[_Statement]:
    graph = NamedNode(build_graph_iri(summary.city))
    yield graph, "rdf:type", _build_node("void:Dataset")
    yield graph, "dcterms:title", Literal(summary.name)
    yield graph, "dcterms:rights", Literal(summary.credit)
    if summary.licence_url:
        yield graph, "dcterms:license", NamedNode(summary.licence_url)
    yield graph, "void:rootResource", NamedNode(build_city_iri(summary.city))
    yield graph, "void:triples", Literal(sum(summary.property_counts.values()))
    yield graph, "void:entities", Literal(_count_entities(summary))
    yield graph, "void:classes", Literal(len(summary.class_counts))
    yield graph, "void:properties", Literal(len(summary.property_counts))
    for kind, statistic, counts in (
        ("class", "void:entities", summary.class_counts),
        ("property", "void:triples", summary.property_counts),
    ):
        for term, count in sorted(counts.items()):
            yield graph, f"void:{kind}Partition", (partition := BlankNode())
            yield partition, f"void:{kind}", NamedNode(term)
            yield partition, statistic, Literal(count)


def _count_entities(summary: GraphSummary) -> int:
    counts = summary.class_counts
    return sum(count for term, count in counts.items() if term.startswith(PREFIXES["skg"]))


def _build_node(curie: str) -> NamedNode:
    return NamedNode(expand_curie(curie))
