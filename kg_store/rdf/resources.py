"""One resource of the graph: its IRI, the query that describes it, and its page's records."""

from collections import defaultdict
from dataclasses import dataclass

from pyoxigraph import Literal, NamedNode, RdfFormat, parse, serialize

from kg_core.names import get_id_sort_key
from kg_store.rdf.namespaces import (
    BASE,
    PREFIXES,
    abbreviate_iri,
    encode_iri_segment,
    expand_curie,
)

MAX_INCOMING_LINKS = 1000

# Oxigraph cannot bind a variable inside a subquery, so the IRI is formatted in as a parsed term.
_DESCRIPTION_QUERY = """
CONSTRUCT {{
  {resource} ?p ?o . ?o rdfs:label ?label . ?geometry ?gp ?go . ?s ?sp {resource} . ?s rdfs:label ?label
}} WHERE {{
  {{ {resource} ?p ?o }}
  UNION {{ {resource} ?link ?o . ?o rdfs:label ?label }}
  UNION {{ {resource} geo:hasGeometry ?geometry . ?geometry ?gp ?go }}
  UNION {{ {{ SELECT * {{ ?s ?sp {resource} }} LIMIT {limit} }} OPTIONAL {{ ?s rdfs:label ?label }} }}
}}"""


@dataclass(frozen=True)
class PropertyValue:
    """`iri` is None for a literal, and `language` is None unless the literal has a tag."""

    text: str
    iri: str | None = None
    language: str | None = None


@dataclass(frozen=True)
class ResourcePage:
    """Values by prefixed predicate. `is_truncated` means that more resources may link here."""

    iri: str
    label: str
    outgoing: dict[str, list[PropertyValue]]
    incoming: dict[str, list[PropertyValue]]
    geometry: dict[str, list[PropertyValue]]
    is_truncated: bool


def build_resource_iri(path: str) -> str:
    """Return the IRI for a decoded path such as `city/chicago/poi/node/1`. Only an id has slashes."""
    return BASE + "/".join(map(encode_iri_segment, path.split("/", 3)))


def build_description_query(iri: str) -> str:
    return _DESCRIPTION_QUERY.format(resource=NamedNode(iri), limit=MAX_INCOMING_LINKS)


def convert_ntriples(ntriples: bytes, media_type: str) -> bytes:
    """Serialize the distinct triples as `media_type`, grouped by subject."""
    lines = b"\n".join(sorted(set(ntriples.splitlines())))
    triples = parse(lines, RdfFormat.N_TRIPLES)
    return serialize(triples, None, RdfFormat.from_media_type(media_type), prefixes=PREFIXES) or b""


def build_resource_page(iri: str, ntriples: bytes) -> ResourcePage:
    """Build the page of `iri` from the result of its description query."""
    quads = set(parse(ntriples, RdfFormat.N_TRIPLES))
    labels = {
        quad.subject: quad.object.value
        for quad in quads
        if quad.predicate.value == expand_curie("rdfs:label") and isinstance(quad.object, Literal)
    }

    def convert_term(term: object) -> PropertyValue:
        if isinstance(term, NamedNode):
            is_ontology_term = term.value.startswith(PREFIXES["skg"])
            label = None if is_ontology_term else labels.get(term)
            return PropertyValue(label or abbreviate_iri(term.value), term.value)
        if isinstance(term, Literal):
            return PropertyValue(term.value, language=term.language)
        return PropertyValue(str(term))

    resource = NamedNode(iri)
    sections: list[dict[str, list[PropertyValue]]] = [defaultdict(list) for _ in range(3)]
    outgoing, incoming, geometry = sections
    for quad in quads:
        predicate = abbreviate_iri(quad.predicate.value)
        if quad.subject == resource:
            outgoing[predicate].append(convert_term(quad.object))
        elif quad.object == resource:
            incoming[predicate].append(convert_term(quad.subject))
        elif predicate != "rdfs:label":
            geometry[predicate].append(convert_term(quad.object))
    outgoing, incoming, geometry = (
        {
            predicate: sorted(values, key=lambda v: (get_id_sort_key(v.text), v.iri or ""))
            for predicate, values in sorted(section.items())
        }
        for section in sections
    )
    is_truncated = sum(map(len, incoming.values())) >= MAX_INCOMING_LINKS
    return ResourcePage(iri, labels.get(resource, iri), outgoing, incoming, geometry, is_truncated)
