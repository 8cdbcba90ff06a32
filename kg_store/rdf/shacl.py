"""Validation of a city's graph against the SHACL shapes.

pySHACL takes about 2 ms for a node, so it checks only the nodes that a vectorised pass flags.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kg_core.progress import track_step
from kg_core.taxonomy import read_ontology_file
from kg_store.rdf.namespaces import build_graph_iri
from kg_store.rdf.ontology_graph import serialize_ontology

if TYPE_CHECKING:
    import polars as pl
    from rdflib import Graph


@dataclass(frozen=True)
class Violation:
    subject: str
    message: str


def find_violations(city: str, nquads_chunks: Iterable[bytes]) -> list[Violation]:
    """Validate the graph of the city with id `city`, given in chunks of whole N-Quads lines."""
    import polars as pl
    from rdflib import RDF, SH, Graph
    from rdflib.util import from_n3

    from kg_store.rdf.shape_screening import TARGET_PREDICATES, ShapeScreen

    shapes = Graph().parse(data=read_ontology_file("shapes.ttl"), format="turtle")
    with track_step("Loading the graph"):
        line_suffix = f" <{build_graph_iri(city)}> ."
        tables = [_split_terms(chunk, line_suffix) for chunk in nquads_chunks]
        tables.append(_split_terms(serialize_ontology("application/n-triples"), " ."))
        screen = ShapeScreen(shapes, pl.concat(tables))
    with track_step("Checking the shapes"):
        evidence = []
        for shape in list(shapes.subjects(RDF.type, SH.NodeShape)):
            suspects = screen.find_suspects(shape)
            if not suspects.is_empty():
                evidence.append(screen.select_evidence(shape, suspects))
            for predicate in TARGET_PREDICATES:
                shapes.remove((shape, predicate, None))
            for term in suspects["focus"]:
                shapes.add((shape, SH.targetNode, from_n3(term)))  # type: ignore[arg-type]
        return _run_pyshacl(shapes, pl.concat(evidence).unique()) if evidence else []


def _split_terms(lines: bytes, line_suffix: str) -> "pl.DataFrame":
    """Split lines as the serializer writes them: one space between terms, and no comments."""
    import polars as pl

    terms = pl.col("line").str.strip_suffix(line_suffix).str.splitn(" ", 3)
    return (
        pl.DataFrame({"line": lines.decode().split("\n")})
        .filter(pl.col("line") != "")
        .select(terms.struct.rename_fields(["subject", "predicate", "object"]))
        .unnest("line")
    )


def _run_pyshacl(shapes: "Graph", triples: "pl.DataFrame") -> list[Violation]:
    import pyshacl
    from rdflib import RDF, SH, Graph

    # The ontology's prefixes abbreviate the IRIs in pySHACL's messages.
    graph = Graph().parse(data=serialize_ontology("text/turtle"), format="turtle")
    graph.parse(data="".join(f"{s} {p} {o} .\n" for s, p, o in triples.iter_rows()), format="nt")
    _, report, _ = pyshacl.validate(graph, shacl_graph=shapes, inplace=True)
    violations = [
        Violation(
            str(report.value(result, SH.focusNode)), str(report.value(result, SH.resultMessage))
        )
        for result in report.subjects(RDF.type, SH.ValidationResult)
    ]
    return sorted(violations, key=lambda violation: (violation.subject, violation.message))
