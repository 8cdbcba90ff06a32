import csv

import pyoxigraph
import pytest
import rdflib
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import sitekg
from kg_core.schemas import SCHEMAS
from kg_store.rdf.deserializer import deserialize_city
from kg_store.rdf.serializer import serialize_city
from tests.support.cities import make_city

SPECIAL_IDS = ["A 1", "A_1", "A%201", "A#1", "..", 'say "hi"\t\\', "> . <a:b>", "☕", "two\nlines"]

texts = st.text(
    st.characters(exclude_categories=["Cs", "Cc", "Cn"], include_characters="\n\r\t"), min_size=1
)


def assert_same_city(actual, expected):
    assert (actual.id, actual.name) == (expected.id, expected.name)
    for table in SCHEMAS:
        assert_frame_equal(getattr(actual, table), getattr(expected, table), check_exact=True)


def test_city_round_trips_through_store(sample_store, sample):
    assert_same_city(sample_store.get_snapshot().read_city("sampleton"), sample)


@given(st.lists(texts, min_size=1, max_size=5, unique=True))
def test_any_name_or_id_round_trips_through_strict_parser(names):
    city = make_city([(name, n % 3) for n, name in enumerate(names)], ids=names)
    graph = pyoxigraph.Store()
    graph.load(b"".join(serialize_city(city)), pyoxigraph.RdfFormat.N_QUADS)
    assert_same_city(deserialize_city(graph, city.id), city)


def test_control_character_in_name_is_replaced(store):
    store.put_city(make_city([("Bell\x07", 0)]))
    assert sitekg.query(store, "SELECT ?n { [] a skg:Brand ; rdfs:label ?n }") == [
        {"n": "Bell\ufffd"}
    ]


@pytest.fixture
def special_id_store(store):
    store.put_city(
        make_city([(name, n % 3) for n, name in enumerate(SPECIAL_IDS)], ids=SPECIAL_IDS)
    )
    return store


@pytest.mark.parametrize(("form", "suffix"), [("turtle", "ttl"), ("nquads", "nq")])
def test_special_ids_stay_distinct_in_rdflib_and_oxigraph(special_id_store, tmp_path, form, suffix):
    path = sitekg.export(special_id_store, "testville", form, tmp_path / f"out.{suffix}")
    rdflib_dataset = rdflib.Dataset(default_union=True)
    rdflib_dataset.parse(path, format=form)
    poi = rdflib.URIRef("https://w3id.org/sitekg/ontology#POI")
    ids = [
        str(rdflib_dataset.value(s, rdflib.DCTERMS.identifier))
        for s in rdflib_dataset.subjects(rdflib.RDF.type, poi)
    ]
    assert sorted(ids) == sorted(SPECIAL_IDS)
    (total,) = sitekg.query(special_id_store, "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }")
    assert len(set(pyoxigraph.parse(path=path))) == len(rdflib_dataset) == total["n"]


def test_triples_export_loads_in_pykeen(special_id_store, tmp_path):
    factory = pytest.importorskip("pykeen.triples").TriplesFactory
    path = sitekg.export(special_id_store, "testville", "triples", tmp_path / "out.tsv")
    loaded = factory.from_path(path)
    assert loaded.num_triples == path.read_bytes().count(b"\n")
    assert sum(label.startswith("brand:") for label in loaded.entity_to_id) == len(SPECIAL_IDS)
    assert ["brand:A 1", "hasSiteIn", "region:0"] in loaded.triples.tolist()


def test_interactions_export_counts_sites_by_brand_and_region(store, tmp_path):
    store.put_city(make_city([("B", 10), ("A", 2), ("B", 2), ("B", 10), (None, 1)], regions=11))
    with sitekg.export(store, "testville", "interactions", tmp_path / "out.csv").open() as file:
        assert list(csv.reader(file)) == [
            ["brand", "region_id", "region", "sites"],
            ["A", "2", "Cell 2", "1"],
            ["B", "2", "Cell 2", "1"],
            ["B", "10", "Cell 10", "2"],
        ]


def test_export_to_store_file_or_directory_is_refused(special_id_store, tmp_path):
    for out in (special_id_store.path / "store.json", tmp_path):
        with pytest.raises(sitekg.InputError):
            sitekg.export(special_id_store, "testville", "turtle", out)
    assert len(sitekg.cities(special_id_store)) == 1


def test_triple_belongs_to_one_graph(store):
    for name in ("One", "Two"):
        store.put_city(make_city([("A", 0), ("B", 1)], name=name))
    query = "SELECT DISTINCT (?g = ?h AS ?same) { GRAPH ?g { ?s ?p ?o } GRAPH ?h { ?s ?p ?o } }"
    assert sitekg.query(store, query) == [{"same": True}]
    assert len(sitekg.query(store, "SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } }")) == 3
