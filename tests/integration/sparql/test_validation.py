"""`find_violations` against pySHACL on the whole graph."""

import random

import polars as pl
import pyshacl
import pytest
from rdflib import RDF, SH, Graph

from kg_core.taxonomy import read_ontology_file
from kg_store.rdf.ontology_graph import serialize_ontology
from kg_store.rdf.serializer import serialize_city
from kg_store.rdf.shacl import find_violations
from kg_store.rdf.shape_screening import ShapeScreen
from tests.support.cities import make_city

SUFFIX = " <https://w3id.org/sitekg/graph/testville> ."
XSD = "http://www.w3.org/2001/XMLSchema#"
INVALID_OBJECTS = [
    '""',
    '"text"@en',
    '"a \\"b\\" <c> ."',
    "<https://example.org/unknown>",
    "<https://w3id.org/sitekg/category/beverage_shop>",
    *(f'"{number}"^^<{XSD}double>' for number in ("90.5", "-181", "INF", "abc", "+1", "9e1")),
    *(f'"{number}"^^<{XSD}integer>' for number in ("-1", "1.5", "7")),
]


def run_pyshacl(triples):
    graph = Graph().parse(data=serialize_ontology("text/turtle"), format="turtle")
    graph.parse(data="".join(" ".join(triple) + " .\n" for triple in triples), format="nt")
    shapes = Graph().parse(data=read_ontology_file("shapes.ttl"), format="turtle")
    report = pyshacl.validate(graph, shacl_graph=shapes)[1]
    return sorted(
        (str(report.value(result, SH.focusNode)), str(report.value(result, SH.resultMessage)))
        for result in report.subjects(RDF.type, SH.ValidationResult)
    )


def damage_triples(triples, generator):
    """Delete, repeat, redirect or add about one triple in ten."""
    for subject, predicate, value in triples:
        other_value = generator.choice(generator.choice([INVALID_OBJECTS, [subject]]))
        if generator.random() < 0.3:
            other_value = generator.choice(triples)[2]
        changes = [[], [value, value], [other_value], [value, other_value]]
        for new_value in generator.choice(changes) if generator.random() < 0.1 else [value]:
            yield subject, predicate, new_value


@pytest.mark.parametrize("seed", range(6))
def test_find_violations_damaged_graph_equals_pyshacl(seed):
    city = make_city([("ABCDE"[index % 5], index % 7) for index in range(20)], regions=7)
    lines = b"".join(serialize_city(city)).decode().splitlines()
    triples = [tuple(line.removesuffix(SUFFIX).split(" ", 2)) for line in lines]
    brand = "<https://w3id.org/sitekg/city/testville/brand/{}>"
    item = "<http://www.wikidata.org/entity/{}>"
    wikidata = "<https://w3id.org/sitekg/ontology#wikidata>"
    triples += [(brand.format(b), wikidata, item.format(q)) for b, q in (("A", "Q1"), ("B", "P1"))]
    damaged = list(damage_triples(triples, random.Random(seed)))
    nquads = "".join(" ".join(triple) + SUFFIX + "\n" for triple in damaged).encode()
    actual = [(row.subject, row.message) for row in find_violations("testville", [nquads])]
    assert len(actual) > 10
    assert actual == run_pyshacl(damaged)


def test_screen_unsupported_constraint_raises():
    shapes = Graph().parse(data=f"<a:shape> <{SH.targetClass}> <a:C> ; <{SH.closed}> true .")
    triples = pl.DataFrame({"subject": ["<a:x>"], "predicate": [RDF.type.n3()], "object": "<a:C>"})
    with pytest.raises(NotImplementedError, match="closed"):
        ShapeScreen(shapes, triples).find_suspects(next(shapes.subjects()))
