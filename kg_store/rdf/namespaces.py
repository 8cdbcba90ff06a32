"""Namespaces, and the construction of IRIs."""

import re
from urllib.parse import quote

BASE = "https://w3id.org/sitekg/"
ONTOLOGY_GRAPH = f"{BASE}ontology"
TAXONOMY = f"{BASE}category"

PREFIXES = {
    "skg": f"{ONTOLOGY_GRAPH}#",
    "category": f"{TAXONOMY}/",
    "dcterms": "http://purl.org/dc/terms/",
    "geo": "http://www.opengis.net/ont/geosparql#",
    "geof": "http://www.opengis.net/def/function/geosparql/",
    "owl": "http://www.w3.org/2002/07/owl#",
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "schema": "https://schema.org/",
    "sf": "http://www.opengis.net/ont/sf#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "unit": "http://qudt.org/vocab/unit/",
    "uom": "http://www.opengis.net/def/uom/OGC/1.0/",
    "void": "http://rdfs.org/ns/void#",
    "wd": "http://www.wikidata.org/entity/",
    "wgs84": "http://www.w3.org/2003/01/geo/wgs84_pos#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}

_SAFE_SEGMENT = re.compile(r"[A-Za-z0-9_-]+(/[0-9]+)?")


def expand_curie(curie: str) -> str:
    """Return the IRI of a prefixed name such as `skg:nearBy`."""
    prefix, name = curie.split(":", 1)
    return PREFIXES[prefix] + name


def abbreviate_iri(iri: str) -> str:
    """Return the prefixed name of `iri`, or `iri` if it is in no known namespace."""
    for prefix, namespace in PREFIXES.items():
        if iri.startswith(namespace):
            return f"{prefix}:{iri.removeprefix(namespace)}"
    return iri


def encode_iri_segment(identifier: str) -> str:
    """Encode an id as the last segment of an IRI. Distinct ids stay distinct, and `node/1` stays readable."""
    if _SAFE_SEGMENT.fullmatch(identifier):
        return identifier
    # Parsers resolve "." and ".." away.
    return quote(identifier, safe="") if identifier.strip(".") else "%2E" * len(identifier)


def build_city_iri(city: str) -> str:
    return f"{BASE}city/{encode_iri_segment(city)}"


def build_graph_iri(city: str) -> str:
    return f"{BASE}graph/{encode_iri_segment(city)}"


def build_derived_graph_iri(city: str, kind: str) -> str:
    """`kind` is `recommendations` or `changes`."""
    return f"{BASE}{kind}/{encode_iri_segment(city)}"
