"""The ontology and the taxonomy, as RDF."""

import hashlib
from collections.abc import Iterator
from functools import cache

from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, parse, serialize

from kg_core.taxonomy import (
    Category,
    load_taxonomy,
    read_ontology_file,
)
from kg_store.rdf.namespaces import ONTOLOGY_GRAPH, PREFIXES, TAXONOMY, expand_curie


def iter_ontology_quads() -> Iterator[Quad]:
    """Yield the OWL ontology and the SKOS taxonomy, in the ontology's named graph."""
    graph = NamedNode(ONTOLOGY_GRAPH)
    for quad in parse(read_ontology_file("sitekg.ttl"), RdfFormat.TURTLE):
        yield Quad(quad.subject, quad.predicate, quad.object, graph)
    for category in load_taxonomy():
        subject = _build_node(f"category:{category.id}")
        for predicate, value in _describe_category(category):
            yield Quad(subject, _build_node(predicate), value, graph)


@cache
def serialize_ontology(media_type: str) -> bytes:
    """Serialize the ontology and the taxonomy in the RDF format `media_type`."""
    triples = (quad.triple for quad in iter_ontology_quads())
    return (
        serialize(triples, format=RdfFormat.from_media_type(media_type), prefixes=PREFIXES) or b""
    )


@cache
def compute_ontology_digest() -> str:
    """Return a digest of the ontology's sources, which identifies an outdated index."""
    text = read_ontology_file("sitekg.ttl") + read_ontology_file("taxonomy.toml")
    return hashlib.sha256(text.encode()).hexdigest()


def _describe_category(category: Category) -> Iterator[tuple[str, NamedNode | Literal]]:
    yield "rdf:type", _build_node("skg:Category")
    yield "rdf:type", _build_node("skos:Concept")
    yield "dcterms:identifier", Literal(category.id)
    yield "rdfs:label", Literal(category.name)
    yield "skos:prefLabel", Literal(category.name, language="en")
    yield "skos:inScheme", NamedNode(TAXONOMY)
    if category.parent:
        yield "skg:subCategoryOf", _build_node(f"category:{category.parent}")
        yield "skos:broader", _build_node(f"category:{category.parent}")
    else:
        yield "skos:topConceptOf", NamedNode(TAXONOMY)
    for rule in category.osm_rules:
        yield "skg:osmTags", Literal(rule)


def _build_node(curie: str) -> NamedNode:
    return NamedNode(expand_curie(curie))
