import pytest

from tests.support.brands import make_poi, run_brand_stage, write_brand_index
from tests.support.extracts import get_issue_subjects


def make_chain(brand, *sites, wikidata="Q1"):
    """Each site is `(kinds, metres north)`."""
    return [make_poi(brand, *site, brand=brand, wikidata=wikidata) for site in sites]


def list_site_categories(pois, **options):
    return run_brand_stage(pois, **options)[0].drop_nulls("brand")["category"].to_list()


@pytest.mark.parametrize(
    ("sites", "expected"),
    [
        ([("amenity/atm", 0), ("amenity/bank", 5), ("amenity/atm", 900)], ["bank"]),
        ([("amenity/atm", 0), ("amenity/atm", 900)], ["atm", "atm"]),
        (
            [("amenity/fuel", 0), ("amenity/cafe", 100), ("shop/supermarket", 150)],
            ["supermarket"],
        ),
        (
            [("amenity/fuel", 0), ("shop/supermarket", 900)],
            ["vehicle_fuel_station", "supermarket"],
        ),
        ([("amenity/fast_food", 0), ("shop/furniture", 30)], ["furniture_and_appliance_shop"]),
        ([("shop/convenience", 0), ("amenity/fuel", 30)], ["vehicle_fuel_station"]),
        (
            [("amenity/fuel", 0), ("shop/convenience", 30), ("shop/convenience", 900)],
            ["convenience_store"] * 2,
        ),
        ([("amenity/cafe", 0), ("amenity/cafe", 15)], ["coffee_and_tea_shop"] * 2),
        ([("amenity/cafe", 0), ("shop/bakery", 5), ("shop/bakery", 900)], ["bread_shop"] * 2),
        (
            [("amenity/cafe", 0), ("amenity/fast_food", 60)],
            ["coffee_and_tea_shop", "fast_food_restaurant"],
        ),
    ],
)
def test_assign_brands_counts_colocated_services_as_one_site(sites, expected):
    assert list_site_categories(make_chain("Zuzu", *sites)) == expected


def test_assign_brands_forecourt_belongs_to_store_of_longer_name():
    pois, report = run_brand_stage(
        make_chain("Tesco", ("amenity/fuel", 0))
        + make_chain("Tesco Extra", ("shop/supermarket", 160), wikidata="Q2")
        + make_chain("Esso", ("amenity/fuel", 200), wikidata="Q3")
    )
    assert pois["brand_name"].to_list() == [None, "Tesco Extra", "Esso"]
    assert get_issue_subjects(report, "merged") == "0 (Tesco)"


def test_assign_brands_takes_format_from_index(tmp_path):
    entries = [("amenity/bank", "Zuzu", "Q1", ["001"]), ("shop/bakery", "Bago", "Q2", ["001"])]
    pois = make_chain("Zuzu", ("amenity/atm", 0))
    pois += make_chain("Bago", ("amenity/cafe shop/bakery", 900), wikidata="Q2")
    brand_index = write_brand_index(tmp_path, entries)
    assert list_site_categories(pois, brand_index=brand_index) == ["bread_shop"]


def test_assign_brands_atm_listed_as_bank_is_no_site():
    names = ["Zuzu", "Zuzu ATM", "Zuzu Bank & ATM"]
    pois, _ = run_brand_stage([make_poi(name, "amenity/bank", brand="Zuzu") for name in names])
    assert pois["brand_name"].to_list() == ["Zuzu", None, "Zuzu"]
