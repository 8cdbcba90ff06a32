import bz2
import gzip
import xml.etree.ElementTree as ElementTree

import osmium
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import sitekg
from kg_build.sources.osm.extract import Extract
from kg_build.sources.osm.opl import parse_tags
from kg_build.sources.osm.tag_rules import load_tag_rules, load_tag_settings
from kg_core.taxonomy import load_taxonomy
from tests.support.extracts import (
    TOKYO,
    OsmBuilder,
    build_in_memory,
    build_town,
    get_issue_subjects,
    make_square,
    write_geojson,
)

BOW_TIE = [(0, 0), (0.001, 0.001), (0.001, 0), (0, 0.001)]


def test_build_self_intersecting_polygon_keeps_both_lobes(store, tmp_path):
    osm = OsmBuilder()
    osm.add_way(BOW_TIE, 5, shop="mall", name="Bow Mall")
    osm.add_node(0.0009, 0.0005, shop="bakery", name="Good")
    city, report = build_town(
        store, osm, regions=write_geojson(tmp_path / "r.geojson", {"Tie": BOW_TIE})
    )
    assert city.pois["name"].to_list() == ["Good", "Bow Mall"]
    assert shapely.from_wkt(city.regions["outline"][0]).area == pytest.approx(0.001**2 / 2)
    assert "way/5 (Bow Mall)" in get_issue_subjects(report, "repaired")
    assert "Tie" in get_issue_subjects(report, "repaired")


def test_admin_boundary_missing_way_is_skipped_and_reported(store):
    osm = OsmBuilder()
    boundary = {"type": "boundary", "boundary": "administrative", "admin_level": "9"}
    osm.add_relation([osm.add_way(make_square(0, 0, 0.01))], name="Whole", **boundary)
    osm.add_relation(
        [osm.add_way(make_square(0.01, 0, 0.01)[:3], closed=False), 404], name="Broken", **boundary
    )
    osm.add_node(0.005, 0.005, shop="bakery", name="In")
    osm.add_node(0.015, 0.002, shop="bakery", name="Out")
    city, report = build_town(store, osm, admin_level=9)
    assert city.regions["name"].to_list() == ["Whole"]
    assert city.pois.select("name", "region").rows() == [("In", "relation/1000"), ("Out", None)]
    assert "Broken" in get_issue_subjects(report, "skipped")
    assert "Out" in get_issue_subjects(report, "unplaced")
    with pytest.raises(sitekg.InputError, match="levels 9"):
        build_town(store, osm, admin_level=6)


def test_build_duplicate_shop_merges_and_keeps_both_origins(store):
    osm = OsmBuilder()
    osm.add_way(make_square(0, 0, 0.001), 2, shop="supermarket", name="ALDI", brand__wikidata="Q1")
    osm.add_node(0.0002, 0.0002, 1, shop="supermarket", name="Aldi")
    osm.add_node(0.0002, 0.00021, 3, shop="chemist", name="Boots")
    osm.add_node(0.003, 0, 4, shop="supermarket", name="Aldi")
    city, _ = build_town(store, osm)
    assert city.pois.select("id", "brand").rows() == [
        ("node/1", "Q1"),
        ("node/3", None),
        ("node/4", "Q1"),
    ]
    origins = sitekg.query(
        store, "SELECT ?o { [] dcterms:identifier 'node/1' ; prov:wasDerivedFrom ?o }"
    )
    assert {row["o"] for row in origins} == {
        f"https://www.openstreetmap.org/{id_}" for id_ in ("node/1", "way/2")
    }


@pytest.mark.parametrize(
    ("tags", "category"),
    [
        ({"amenity": "restaurant;cafe"}, "restaurant"),
        ({"amenity": "cafe;restaurant"}, "coffee_and_tea_shop"),
        ({"shop": "convenience; gas"}, "convenience_store"),
        ({"shop": "nonsense;Books"}, "book_shop"),
        ({"shop": "nonsense"}, "other_shop"),
        ({"amenity": "restaurant", "cuisine": "regional;sushi;pizza"}, "japanese_cuisine"),
        ({"amenity": "restaurant", "tourism": "hotel"}, "hotel"),
        ({"amenity": "atm", "shop": "convenience"}, "convenience_store"),
        ({"amenity": "cafe", "disused__shop": "books"}, "coffee_and_tea_shop"),
        ({"railway": "station"}, "station"),
    ],
)
def test_category_tag_combination_matches_expected(tmp_path, tags, category):
    osm = OsmBuilder()
    osm.add_node(0, 0, name="X", brand__wikidata="Q1;Q2", **tags)
    city, _ = build_in_memory(osm=osm.write(tmp_path))
    assert city.pois.select("category", "brand").rows() == [(category, "Q1")]


def test_tag_rules_are_unique_and_use_known_categories():
    assert not load_tag_rules().select("key", "value", "key2", "value2").is_duplicated().any()
    settings = load_tag_settings()
    referenced = {
        *settings.major,
        *settings.minor,
        *settings.never_chains,
        *settings.named_by_place,
    }
    assert referenced <= {category.id for category in load_taxonomy()}


def test_poi_concave_outline_is_located_inside(store, tmp_path):
    u = [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]
    u, yard = (
        [(x / 1000, y / 1000) for x, y in ring] for ring in (u, [(1, 1), (2, 1), (2, 3), (1, 3)])
    )
    osm = OsmBuilder()
    osm.add_way(u, shop="furniture", name="U")
    city, _ = build_town(
        store, osm, regions=write_geojson(tmp_path / "r.json", {"Yard": yard, "Building": u})
    )
    ((lon, lat, region),) = city.pois.select("lon", "lat", "region").rows()
    assert shapely.contains_xy(shapely.Polygon(u), lon, lat)
    assert region == "Building"


def test_poi_multipolygon_is_located_outside_its_hole(store):
    osm = OsmBuilder()
    outer, inner = make_square(0, 0, 0.003), make_square(0.001, 0.001, 0.001)
    osm.add_relation(
        [osm.add_way(outer)], [osm.add_way(inner)], 7, type="multipolygon", shop="mall", name="Ring"
    )
    osm.add_way(make_square(0.01, 0.01, 0.002), 7, shop="books", name__fr="Carré")
    city, _ = build_town(store, osm)
    way, relation = city.pois.select("id", "name", "lon", "lat").rows()
    assert way == ("way/7", "Carré", 0.011, 0.011)
    assert shapely.contains_xy(shapely.Polygon(outer, [inner]), *relation[2:])


def test_poi_id_includes_element_type(store):
    osm = OsmBuilder()
    osm.add_node(0, 0, 7, shop="bakery", name="Twice")
    osm.add_way(make_square(0.01, 0, 0.001), 7, shop="books", name="Other")
    osm.add_node(0, 0, 7, shop="bakery", name="Twice")
    assert build_town(store, osm)[0].pois.select("id", "order").rows() == [
        ("node/7", 0),
        ("way/7", 1),
    ]


@pytest.mark.parametrize(
    "tags",
    [
        {"shop": "vacant"},
        {"disused__shop": "books"},
        {"shop": "books", "disused": "yes"},
        {"amenity": "pub", "opening_hours": "closed"},
        {"amenity": "pub", "end_date": "2019-05"},
        {"shop": "yes", "was__shop": "books"},
        {"shop": "books", "construction": "yes"},
        {"construction__shop": "books"},
        {"tourism": "hotel", "building": "construction"},
        {"shop": "mall", "landuse": "construction"},
        {"shop": "books", "opening_date": "2999-03-01"},
        {"shop": "books", "start_date": "2999"},
        {"shop": "books", "name": "Shut (coming soon)"},
    ],
)
def test_poi_not_open_is_skipped_and_reported(tmp_path, tags):
    osm = OsmBuilder()
    osm.add_shops(
        "Open", shop="books", end_date="2999", opening_date="2001-05", construction="minor"
    )
    osm.add_shops("Shut", **tags)
    city, report = build_in_memory(osm=osm.write(tmp_path))
    assert city.pois["name"].to_list() == ["Open"]
    assert "Shut" in get_issue_subjects(report, "skipped")


def test_build_any_container_or_element_order_gives_same_city(tmp_path):
    osm = OsmBuilder(TOKYO)
    osm.add_way(make_square(0, 0, 0.001), shop="mall", name="モール")
    text = osm.format_xml().encode()
    files = {
        "a.osm": text,
        "A.OSM.GZ": gzip.compress(text),
        "a.osm.bz2": bz2.compress(text),
        "overpass.osm": osm.format_xml(["way", "node"]).encode(),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with osmium.SimpleWriter(tmp_path / "a.osm.pbf") as writer:
        osmium.apply(tmp_path / "a.osm", writer)
    for name in (*files, "a.osm.pbf"):
        city, _ = build_in_memory(osm=tmp_path / name)
        assert city.pois.select("name", "lon", "lat").rows() == [("モール", 139.7005, 35.6905)]


@given(
    st.text(
        st.characters(exclude_categories=["Cs", "Cc", "Cn", "Co", "Zs", "Zl", "Zp"])
        | st.sampled_from(" %,=@20")
    )
)
def test_parse_tags_any_value_equals_xml_parser(tmp_path_factory, name):
    osm = OsmBuilder()
    osm.add_node(0, 0, shop="books", name=f"x{name}x")
    path = tmp_path_factory.getbasetemp() / "value.osm"
    path.write_text(osm.format_xml())
    expected = ElementTree.parse(path).find(".//tag[@k='name']").get("v")
    assert parse_tags(Extract(path).tagged(["shop"]), "name")["value"].to_list() == [expected]


def test_build_invalid_input_names_cause_and_keeps_store(store, tmp_path):
    good, roads = OsmBuilder(TOKYO), OsmBuilder()
    good.add_shops("A", "B", shop="books")
    roads.add_way(make_square(0, 0, 0.01), highway="primary", name="Ring Road")
    build_town(store, good)
    before = store.get_snapshot().name
    with osmium.SimpleWriter(tmp_path / "whole.pbf") as writer:
        osmium.apply(tmp_path / "extract.osm", writer)
    for name, content, cause in [
        ("cut.osm.pbf", (tmp_path / "whole.pbf").read_bytes()[:-20], "truncated"),
        ("cut.osm", good.format_xml().encode()[:-20], "truncated"),
        ("cut.osm.gz", gzip.compress(good.format_xml().encode())[:-20], "truncated"),
        ("page.osm.pbf", b"<html>Not found</html>", "not an OpenStreetMap extract"),
        ("empty.osm.pbf", b"", "not an OpenStreetMap extract"),
        ("shops.csv", b"name,lat", "not an OpenStreetMap extract"),
        ("roads.osm", roads.format_xml().encode(), "no POIs"),
        ("nothing.osm", OsmBuilder().format_xml().encode(), "no POIs"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(sitekg.InputError, match=cause):
            build_town(store, tmp_path / name)
    chicago = write_geojson(tmp_path / "r.geojson", {"Loop": make_square(-87.64, 41.87, 0.02)})
    with pytest.raises(sitekg.InputError, match=r"No shop.*any region.*139\.700.*-87\.640"):
        build_town(store, good, regions=chicago)
    assert store.get_snapshot().name == before
