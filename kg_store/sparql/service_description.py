"""The endpoint's SPARQL 1.1 Service Description."""

from collections.abc import Iterable

from pyoxigraph import RdfFormat, parse, serialize

from kg_store.rdf.namespaces import ONTOLOGY_GRAPH, PREFIXES, build_graph_iri
from kg_store.sparql.spatial.signatures import SIGNATURES

_PREFIXES = {
    "sd": "http://www.w3.org/ns/sparql-service-description#",
    "formats": "http://www.w3.org/ns/formats/",
    "geof": PREFIXES["geof"],
}
# The endpoint's address comes in as the base IRI, so it is never pasted into the text.
_SERVICE = """
<> a sd:Service ;
    sd:endpoint <> ;
    sd:supportedLanguage sd:SPARQL11Query ;
    sd:feature sd:UnionDefaultGraph ;
    sd:resultFormat formats:SPARQL_Results_JSON, formats:SPARQL_Results_XML,
        formats:SPARQL_Results_CSV, formats:SPARQL_Results_TSV, formats:Turtle, formats:N-Triples,
        formats:RDF_XML, formats:JSON-LD, formats:N-Quads, formats:TriG ;
    sd:defaultDataset <#dataset> .
<#dataset> a sd:Dataset ; sd:defaultGraph [ a sd:Graph ] .
"""


def describe_service(endpoint: str, cities: Iterable[str], media_type: str) -> bytes:
    lines = [f"@prefix {prefix}: <{iri}> ." for prefix, iri in _PREFIXES.items()]
    lines.append(_SERVICE)
    lines += [f"<> sd:extensionFunction geof:{name} ." for name in sorted(SIGNATURES)]
    lines += [
        f"<#dataset> sd:namedGraph [ a sd:NamedGraph ; sd:name <{graph}> ] ."
        for graph in (ONTOLOGY_GRAPH, *map(build_graph_iri, cities))
    ]
    triples = parse("\n".join(lines), RdfFormat.TURTLE, base_iri=endpoint)
    return (
        serialize(triples, None, RdfFormat.from_media_type(media_type), prefixes=_PREFIXES) or b""
    )
