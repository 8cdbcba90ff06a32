"""The ontology as records, for its HTML page."""

from collections import defaultdict
from dataclasses import dataclass

from kg_store.rdf.namespaces import ONTOLOGY_GRAPH, PREFIXES, expand_curie
from kg_store.rdf.ontology_graph import iter_ontology_quads


@dataclass(frozen=True)
class Term:
    name: str
    label: str
    definition: str
    kinds: list[str]
    domain: str
    range: str


@dataclass(frozen=True)
class Glossary:
    title: str
    description: str
    version: str
    licence: str
    namespace: str
    terms: list[Term]


def build_glossary() -> Glossary:
    objects: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for quad in iter_ontology_quads():
        subject, value = (getattr(term, "value", "") for term in (quad.subject, quad.object))
        objects[subject][quad.predicate.value].append(value)

    def get_first_object(subject: str, predicate: str) -> str:
        return next(iter(objects[subject][expand_curie(predicate)]), "")

    terms = [
        Term(
            name=_get_local_name(iri),
            label=get_first_object(iri, "rdfs:label"),
            definition=get_first_object(iri, "rdfs:comment"),
            kinds=[
                _get_local_name(type_iri) for type_iri in objects[iri][expand_curie("rdf:type")]
            ],
            domain=_get_local_name(get_first_object(iri, "rdfs:domain")),
            range=_get_local_name(get_first_object(iri, "rdfs:range")),
        )
        for iri in objects
        if iri.startswith(PREFIXES["skg"])
    ]
    header_predicates = (
        "dcterms:title",
        "dcterms:description",
        "owl:versionInfo",
        "dcterms:license",
    )
    title, description, version, licence = (
        get_first_object(ONTOLOGY_GRAPH, predicate) for predicate in header_predicates
    )
    return Glossary(title, description, version, licence, PREFIXES["skg"], terms)


def _get_local_name(iri: str) -> str:
    return iri.rpartition("#")[2]
