from dataclasses import replace

import owlrl
import polars as pl
import pytest
import rdflib
from rdflib.namespace import DCTERMS, OWL, RDF, RDFS, SKOS

import sitekg
from kg_build.sources.provenance import BRAND_INDEX, OSM, WIKIDATA, Source
from kg_core.schemas import SOURCES, build_table
from kg_core.taxonomy import list_narrow_categories, load_taxonomy, read_ontology_file
from kg_store.rdf.mapping import ENTITIES
from kg_store.rdf.namespaces import PREFIXES, expand_curie
from kg_store.rdf.ontology_graph import serialize_ontology
from kg_store.rdf.serializer import serialize_city
from tests.support.cities import make_city

SKG = rdflib.Namespace("https://w3id.org/sitekg/ontology#")
PAPER_RELATIONS = {
    "brandOf": ("Brand", "POI"),
    "locateAt": ("POI", "Region"),
    "belongTo": ("POI", "BusinessArea"),
    "categoryOf": ("POI", "Category"),
    "subCategoryOf": ("Category", "Category"),
    "competitive": ("Brand", "Brand"),
    "related": ("Brand", "Brand"),
    "nearBy": ("Region", "Region"),
    "similar": ("Region", "Region"),
}


@pytest.fixture(scope="module")
def ontology():
    return rdflib.Graph().parse(data=serialize_ontology("text/turtle"), format="turtle")


def test_ontology_relations_have_directions_of_paper(ontology):
    for name, (domain, range_) in PAPER_RELATIONS.items():
        assert ontology.value(SKG[name], RDFS.domain) == SKG[domain]
        assert ontology.value(SKG[name], RDFS.range) == SKG[range_]
    symmetric = set(ontology.subjects(RDF.type, OWL.SymmetricProperty))
    assert symmetric == {SKG.competitive, SKG.related, SKG.nearBy, SKG.similar}


def test_ontology_has_labels_definitions_version_and_licence(ontology):
    for term in {subject for subject in ontology.subjects() if subject in SKG}:
        assert ontology.value(term, RDFS.label)
        assert ontology.value(term, RDFS.comment)
    header = ontology.value(None, RDF.type, OWL.Ontology)
    assert ontology.value(header, OWL.versionIRI)
    assert ontology.value(header, DCTERMS.license)


def test_serializer_emits_only_declared_terms(ontology, sample):
    data = rdflib.Dataset().parse(data=b"".join(serialize_city(sample)), format="nquads")
    triples = [quad[:3] for quad in data.quads()] + list(ontology)
    used = {p for _, p, _ in triples} | {o for _, p, o in triples if p == RDF.type}
    used |= {rdflib.URIRef(expand_curie(f.predicate)) for e in ENTITIES.values() for f in e.fields}
    built_in = (str(RDF), str(RDFS), str(OWL))
    undeclared = [
        t for t in used if not str(t).startswith(built_in) and (t, RDF.type, None) not in ontology
    ]
    assert undeclared == []
    assert {SKG[name] for name in PAPER_RELATIONS} <= used


def test_taxonomy_is_tree_of_three_levels(ontology):
    assert len({category.id for category in load_taxonomy()}) == len(load_taxonomy())
    for category in list_narrow_categories():
        iri = rdflib.URIRef(expand_curie(f"category:{category.id}"))
        assert len(list(ontology.transitive_objects(iri, SKOS.broader))) == 3
    coffee = ontology.value(None, RDFS.label, rdflib.Literal("Coffee and Tea Shop"))
    path = [
        str(ontology.value(c, RDFS.label))
        for c in ontology.transitive_objects(coffee, SKG.subCategoryOf)
    ]
    assert path == ["Coffee and Tea Shop", "Beverage Shop", "Food and Beverage"]


def test_validate_sample_town_finds_no_violation(sample_store):
    assert sitekg.validate(sample_store, "sampleton") == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda city: {"near_by": city.near_by.head(1)},
        lambda city: {"related": pl.DataFrame({"a": ["A"], "b": ["A"]})},
        lambda city: {"pois": city.pois.with_columns(category=pl.lit("beverage_shop"))},
        lambda city: {"pois": city.pois.with_columns(lat=pl.lit(139.7))},
        lambda city: {"regions": city.regions.with_columns(name=pl.lit(None, pl.String))},
    ],
    ids=["one-way", "self-loop", "medium category", "latitude", "no label"],
)
def test_validate_invalid_graph_finds_violations(store, damage):
    city = make_city([("A", 0), ("B", 1)])
    store.put_city(replace(city, **damage(city)))
    violations = sitekg.validate(store, "testville")
    assert violations
    assert violations.to_polars()["message"].to_list() == [row.message for row in violations]


def load_city(city):
    graph = rdflib.Graph()
    for quad in (
        rdflib.Dataset().parse(data=b"".join(serialize_city(city)), format="nquads").quads()
    ):
        graph.add(quad[:3])
    return graph


def run_query(graph, query):
    return [tuple(map(str, row)) for row in graph.query(query, initNs=PREFIXES)]


def replace_sources(city, *sources):
    rows = [source._asdict() | {"supplies": list(source.supplies)} for source in sources]
    return replace(city, sources=build_table(SOURCES, pl.DataFrame(rows, schema=SOURCES)))


def compute_closure(graph):
    """Add the OWL-RL closure to `graph`, with the ontology. Return the inconsistencies."""
    graph.parse(data=read_ontology_file("sitekg.ttl"), format="turtle")
    reasoner = owlrl.OWLRL_Semantics(graph, False, False)
    reasoner.closure()
    return reasoner.error_messages


def test_reasoner_infers_stored_site_regions_and_merges_nothing():
    graph = load_city(make_city([("A", 0), ("A", 0), ("B", 1), (None, 1)], regions=2))
    city = rdflib.Namespace("https://w3id.org/sitekg/city/testville/")
    stored = set(graph.subject_objects(SKG.hasSiteIn))
    assert stored == {(city["brand/A"], city["region/0"]), (city["brand/B"], city["region/1"])}
    graph.remove((None, SKG.hasSiteIn, None))
    # As in two merged builds: a shop with two brands, and one in two regions.
    graph.add((city["brand/A"], SKG.brandOf, city["poi/2"]))
    graph.add((city["poi/3"], SKG.locateAt, city["region/0"]))
    assert compute_closure(graph) == []
    assert set(graph.subject_objects(SKG.hasSiteIn)) == {
        *stored,
        (city["brand/A"], city["region/1"]),
    }
    assert [pair for pair in graph.subject_objects(OWL.sameAs) if pair[0] != pair[1]] == []
    query = """ASK { ?poi a schema:Place ; schema:brand [ a schema:Brand ; ^skg:hostsBrand [] ] ;
        ^skg:regionOf [] ; geo:hasGeometry [ a sf:Point, geo:Geometry ] }"""
    assert graph.query(query, initNs=PREFIXES).askAnswer


def test_reasoner_brand_used_as_region_is_inconsistent():
    graph = rdflib.Graph().parse(data=f"<a:x> <{SKG.brandOf}> <a:y> ; <{SKG.nearBy}> <a:z> .")
    assert any("Disjoint classes" in message for message in compute_closure(graph))


def test_serializer_three_licences_states_the_effective_one():
    graph = load_city(replace_sources(make_city([("A", 0)]), OSM, BRAND_INDEX, WIKIDATA))
    assert run_query(graph, "SELECT ?l { [] a void:Dataset ; dcterms:license ?l }") == [
        ("https://opendatacommons.org/licenses/odbl/1-0/",)
    ]


def test_serializer_poi_without_source_record_links_to_its_dataset(store, tmp_path):
    source = Source("import", "An import", "Credit", "https://example.org/")
    store.put_city(replace_sources(make_city([("A", 0)]), source))
    path = tmp_path / "ours.csv"
    path.write_text("name,lat,lon\nOurs,0.005,0.025\n")
    sitekg.add_stores(store, "testville", path, brand="Ours", category="Book Shop")
    query = "SELECT ?n ?s { [] a skg:POI ; rdfs:label ?n ; prov:wasDerivedFrom/rdfs:label ?s }"
    rows = sitekg.query(store, query + " ORDER BY ?n")
    assert rows == [{"n": "A", "s": "An import"}, {"n": "Ours", "s": "ours.csv"}]


@pytest.mark.parametrize(
    "languages",
    [
        {"松屋": "ja", "すき家": "ja", "Subway": None, "이마트": "ko"},
        {"賽百味": "zh", "Пятёрочка": "und-Cyrl", "เซเว่น": "th", "7-11": None},
    ],
)
def test_serializer_tags_names_by_script(languages):
    graph = load_city(make_city([(name, 0) for name in languages]))
    tagged = {str(name): name.language for name in graph.objects(None, SKOS.prefLabel)}
    assert tagged == {name: language for name, language in languages.items() if language}
    assert {rdflib.Literal(name) for name in languages} <= set(graph.objects(None, RDFS.label))
