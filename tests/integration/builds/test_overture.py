import polars as pl
import pytest

from kg_build.build_report import BuildReport
from kg_build.sources.overture.categories import load_category_rules, map_categories
from kg_build.sources.overture.source import OvertureSource
from kg_core.errors import InputError
from kg_core.licences import APACHE, CC0, CDLA_PERMISSIVE
from tests.support.extracts import (
    CHICAGO,
    OsmBuilder,
    build_in_memory,
    get_brand_names,
    get_issue_subjects,
    make_place,
    write_places,
)

METRE = 1 / 111_000  # Degrees of latitude.


def read_places(directory, *places, min_confidence=0.5):
    report = BuildReport()
    return OvertureSource(write_places(directory, *places), min_confidence).read_pois(
        report
    ), report


@pytest.mark.parametrize(
    ("lineage", "category", "kind"),
    [
        ("sushi_restaurant asian_restaurant restaurant", "japanese_cuisine", "amenity/restaurant"),
        ("new_category grocery_store shopping", "supermarket", "shop/supermarket"),
        ("banks", "bank", "amenity/bank"),
        ("ethiopian_restaurant", "restaurant", "amenity/restaurant"),
        ("cardiologist", "general_practice", "amenity/doctors"),
        ("", "other_place", "amenity/yes"),
        ("lake water_feature geographic_entities", None, None),
    ],
)
def test_map_categories_lineage_uses_most_specific_rule(lineage, category, kind):
    assert map_categories(pl.Series([lineage])).rows() == [(category, [kind])]


def test_category_rules_every_tag_has_a_named_category():
    names = [name for name, tag in load_category_rules().tags.items() if tag]
    categories = map_categories(pl.Series(names))["category"]
    assert not {None, "other_place", "other_shop"} & set(categories)


@pytest.mark.parametrize(
    "columns",
    [
        {"taxonomy": {"primary": "coffee_shop", "hierarchy": ["food_and_drink", "coffee_shop"]}},
        {"taxonomy": None, "categories": {"primary": "coffee_shop"}},
        {"taxonomy": None, "categories": {"main": "coffee_shop"}},
        {"taxonomy": None, "basic_category": "coffee_shop"},
    ],
)
def test_overture_source_any_schema_gives_same_poi(tmp_path, columns):
    brand = {"wikidata": "Q37158", "names": {"primary": "Starbucks"}}
    address = [{"freeform": "940 Church St Ste 2", "locality": "Evanston"}]
    places = [make_place("Cafe", x, brand=brand, addresses=address, **columns) for x in range(3)]
    pois = read_places(tmp_path, *places)[0].pois
    assert pois["id", "category", "brand_names", "wikidata", "street", "lon", "lat"].row(0) == (
        *("overture/p0", "coffee_and_tea_shop", ["Starbucks"], "Q37158", "Church St"),
        *CHICAGO,
    )


def test_overture_source_closed_uncertain_or_invalid_places_are_reported(tmp_path):
    places = [
        make_place("Open", confidence=0.5, brand={"wikidata": None, "names": {"primary": None}}),
        make_place("Unknown", confidence=None, operating_status=None),
        make_place("Doubtful", confidence=0.49),
        make_place("Gone", operating_status="permanently_closed"),
        make_place("Paused", operating_status="temporarily_closed"),
        make_place("Nowhere", geometry=b"x"),
        make_place("Again", id="p0", confidence=0.5),
    ]
    data, report = read_places(tmp_path, *places)
    assert data.pois["name", "brand_names"].rows() == [("Open", []), ("Unknown", [])]
    assert get_issue_subjects(report, "skipped").count("overture/") == 5
    assert read_places(tmp_path, *places, min_confidence=0)[0].pois.height == 3


def test_overture_source_providers_carry_their_licences(tmp_path):
    def make_sources(dataset, spdx_id):
        return [{"dataset": dataset, "license": spdx_id, "update_time": "2026-04-13T00:00:00.000"}]

    data, _ = read_places(
        tmp_path,
        make_place("A"),
        make_place("B", sources=make_sources("Foursquare", None)),
        make_place("C", sources=make_sources("AllThePlaces", "CC0-1.0")),
    )
    assert [source.licence for source in data.sources] == [CDLA_PERMISSIVE.url, APACHE.url, CC0.url]
    assert data.sources[0].date == "2026-08-10"


def test_build_invalid_overture_input_names_cause(tmp_path):
    path = write_places(tmp_path, make_place("A"))
    (tmp_path / "cut.parquet").write_bytes(path.read_bytes()[:-20])
    pl.read_parquet(path).drop("taxonomy").write_parquet(tmp_path / "buildings.parquet")
    pl.read_parquet(path).with_columns(names=pl.lit("A")).write_parquet(tmp_path / "flat.parquet")
    for options, cause in [
        ({"overture": tmp_path / "flat.parquet"}, "`names` must be a struct"),
        ({"overture": tmp_path / "cut.parquet"}, "truncated"),
        ({"overture": tmp_path / "buildings.parquet"}, "no column `taxonomy`"),
        ({"overture": tmp_path / "absent.parquet"}, "no file"),
        ({"overture": path, "min_confidence": 0.95}, "at least 0.95"),
        ({"overture": path, "min_confidence": 50}, "from 0 to 1, got 50"),
        ({"overture": path, "admin_level": 8}, "need --osm"),
        ({"osm": path}, "--overture"),
        ({}, "Give `osm`, `overture` or both"),
    ]:
        with pytest.raises(InputError, match=cause):
            build_in_memory(**options)


@pytest.mark.parametrize(
    ("name", "category", "metres", "is_merged"),
    [
        ("ASH BOOKS", "bookstore", 140, True),
        ("Ash Books", "bookstore", 160, False),
        ("Ash Books", "cafe", 60, True),
        ("Ash Books", "atm", 0, False),
        ("The Ash Books Company", "gift_shop", 60, True),
        ("Ash", "bookstore", 60, True),
        ("Ash Stationers", "bookstore", 0, False),
        ("Birch Books", "bookstore", 0, False),
    ],
)
def test_conflation_name_category_and_distance_decide_merge(
    tmp_path, name, category, metres, is_merged
):
    osm = OsmBuilder(CHICAGO)
    osm.add_node(0, 0, 1, shop="books", name="Ash Books")
    overture = write_places(tmp_path, make_place(name, 0, metres * METRE, category))
    pois = build_in_memory(osm=osm.write(tmp_path), overture=overture)[0].pois
    origins = ["https://www.openstreetmap.org/node/1", "urn:overture:place:p0"]
    assert pois["origins"].to_list() == ([origins] if is_merged else [origins[:1], origins[1:]])
    assert pois["name", "category", "lon", "lat"].row(0) == ("Ash Books", "book_shop", *CHICAGO)


def test_conflation_one_brand_under_two_names_is_one_site(tmp_path):
    osm = OsmBuilder(CHICAGO)
    osm.add_node(0, 0, shop="books", name="Downtown Annex")
    corrections = tmp_path / "corrections.csv"
    corrections.write_text("name,brand\nDowntown Annex,Ash\nAsh Outlet,Ash\n")
    places = [make_place("Ash Outlet", 0, metres * METRE) for metres in (100, 1000)]
    city, _ = build_in_memory(
        osm=osm.write(tmp_path), overture=write_places(tmp_path, *places), corrections=corrections
    )
    assert get_brand_names(city) == ["Ash", "Ash"]
    assert city.pois["origins"].list.len().to_list() == [2, 1]


def test_build_overture_site_under_two_names_is_one_site(tmp_path):
    brand = {"names": {"primary": "Ash Transfers"}}
    places = [
        make_place(name, 0, metres * METRE, "money_transfer_service", brand=brand)
        for name, metres in (("Ash Transfers", 0), ("GROCER #12", 40), ("GROCER #13", 400))
    ]
    city, _ = build_in_memory(overture=write_places(tmp_path, *places))
    assert city.pois["origins"].list.len().to_list() == [2, 1]


def test_overture_source_translations_become_names(tmp_path):
    path = write_places(tmp_path, make_place("Kitab"), make_place(None, 1))
    translations = pl.Series([{"ru": "Книга"}, None], dtype=pl.Map(pl.String, pl.String))
    names = pl.col("names").struct.with_fields(common=translations)
    pl.read_parquet(path).with_columns(names).write_parquet(path)
    pois = OvertureSource(path, 0.5).read_pois(BuildReport()).pois
    assert pois["names"].to_list() == [["Kitab", "Книга"]]
