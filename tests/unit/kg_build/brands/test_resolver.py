import pytest

from tests.support.brands import make_poi, resolve_brand_names, run_brand_stage, write_brand_index
from tests.support.extracts import get_issue_subjects


@pytest.fixture
def brand_index(tmp_path):
    entries = [
        ("amenity/fast_food", "Subway", "Q1", ["001"]),
        ("shop/shoes", "Foot Locker", "Q2", ["us"]),
        ("amenity/pub", "Wetherspoon", "Q3", ["001"]),
        ("amenity/pub", "Red Lion", "Q4", ["001"]),
    ]
    return write_brand_index(tmp_path, entries, exclude={"amenity/pub": ["^red lion$"]})


def test_resolve_brands_excluded_name_does_not_match_exactly(brand_index):
    pois = [make_poi("Red Lion", "amenity/pub"), make_poi("Wetherspoon", "amenity/pub")]
    assert resolve_brand_names(pois, brand_index=brand_index) == [None, "Wetherspoon"]


def test_resolve_brands_unspecified_shop_matches_any_shop_entry(brand_index):
    pois = [make_poi("Foot Locker", "shop/yes"), make_poi("Subway", "shop/yes")]
    assert resolve_brand_names(pois, brand_index=brand_index) == ["Foot Locker", None]


def test_resolve_brands_tag_in_another_script_joins_known_brand(brand_index):
    poi = make_poi("賽百味 Subway", "amenity/restaurant", brand="賽百味")
    assert run_brand_stage([poi], brand_index=brand_index)[0]["brand"].item() == "Q1"


def test_resolve_brands_former_tenant_tag_is_ignored_and_reported(brand_index):
    pois, report = run_brand_stage(
        [
            make_poi("Moka", "amenity/cafe", brand="Foot Locker", wikidata="Q2"),
            make_poi("The Godfrey Morgan", "amenity/pub", brand="Wetherspoon", wikidata="Q3"),
        ],
        brand_index=brand_index,
    )
    assert pois["brand"].to_list() == [None, "Q3"]
    assert "0 (Moka)" in get_issue_subjects(report, "skipped")


def test_resolve_brands_one_unrelated_name_does_not_spread_its_tag():
    pois = [make_poi("Fellini", brand="Breitling"), "Fellini"]
    assert resolve_brand_names(pois) == ["Breitling", None]


def test_resolve_brands_street_furniture_model_is_no_brand():
    pois = [make_poi("large_hoop", "amenity/bicycle_parking", brand="large_hoop")] * 3
    assert resolve_brand_names(pois) == [None] * 3


def test_resolve_brands_name_of_another_indexed_brand_overrides_stale_tag(brand_index):
    poi = make_poi("Foot Locker", "shop/shoes", brand="Payless", wikidata="Q9")
    assert resolve_brand_names([poi], brand_index=brand_index) == ["Foot Locker"]


def test_resolve_brands_namesakes_of_one_category_merge_into_indexed_brand(brand_index):
    pois = [make_poi("Foot Locker", "shop/shoes"), *[make_poi("Foots Locker", "shop/shoes")] * 2]
    assert resolve_brand_names(pois, brand_index=brand_index) == ["Foot Locker"] * 3


def test_resolve_brands_tags_with_and_without_variation_selector_are_one_brand():
    pois = [make_poi(name, brand=name) for name in ("葛飾屋", "葛\U000e0100飾屋", "☕", "☕\ufe0f")]
    assert run_brand_stage(pois)[0]["brand"].to_list() == ["葛飾屋"] * 2 + ["☕"] * 2
