"""One build as an RDF document, with the ontology."""

from typing import BinaryIO

from pyoxigraph import NamedNode, RdfFormat, parse, serialize

from kg_store.graph_files import read_graph
from kg_store.manifest import Build
from kg_store.rdf.namespaces import PREFIXES, build_graph_iri
from kg_store.rdf.ontology_graph import iter_ontology_quads, serialize_ontology
from kg_store.snapshot import Snapshot


def write_turtle(snapshot: Snapshot, city: str, build: Build, file: BinaryIO) -> None:
    if (index := snapshot.open_index(city, build)) is not None:
        # The index groups triples by subject, which makes Turtle shorter.
        graph_name = NamedNode(build_graph_iri(city))
        index.dump(file, RdfFormat.TURTLE, from_graph=graph_name, prefixes=PREFIXES)
    else:
        chunks = read_graph(snapshot.get_graph_path(build))
        triples = (
            quad.triple
            for chunk in chunks
            for quad in parse(chunk, RdfFormat.N_QUADS, lenient=True)
        )
        serialize(triples, file, RdfFormat.TURTLE, prefixes=PREFIXES)
    file.write(serialize_ontology("text/turtle"))


def write_nquads(snapshot: Snapshot, city: str, build: Build, file: BinaryIO) -> None:
    file.writelines(read_graph(snapshot.get_graph_path(build)))
    serialize(iter_ontology_quads(), file, RdfFormat.N_QUADS)
