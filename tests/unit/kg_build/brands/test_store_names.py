from dataclasses import replace

import polars as pl
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from kg_build.assembly import assemble_city
from kg_build.brands.store_names import STORE_BRANDS, resolve_store_brands
from kg_build.sources.provenance import OSM
from tests.support.brands import write_brand_index

# Category, Wikidata item, and the longitude of each site in hundredths of a degree.
BRANDS = {
    "ALDI": ("supermarket", "Q1", [1, 2, 3]),
    "Jewel-Osco": ("supermarket", "Q2", [4, 5, 6]),
    "Dunkin'": ("fast_food_restaurant", "Q3", [7]),
    "Chase": ("bank", "Q4", [8]),
    "CVS Pharmacy": ("pharmacy", "Q5", [9]),
    "7-Eleven": ("convenience_store", "Q6", [10]),
    "ローソン": ("convenience_store", "Q7", [11]),
    "Stanley's": ("bar_and_pub", None, [12]),
    "Devon Bank": ("bank", None, [13]),
}
FAR = 50


@pytest.fixture(scope="module")
def city():
    sites = [(name, kind, x / 100) for name, (kind, _, xs) in BRANDS.items() for x in xs]
    pois = pl.DataFrame(sites, ["brand", "category", "lon"], orient="row").with_row_index("order")
    brands = pl.DataFrame({"id": list(BRANDS), "wikidata": [row[1] for row in BRANDS.values()]})
    outline = shapely.box(0, -0.01, 1, 0.01).wkt
    return assemble_city(
        "Town",
        pois=pois.with_columns(id="order", name="brand", lat=0.0, region=pl.lit("1")),
        brands=brands.with_columns(name="id"),
        regions=pl.DataFrame({"id": ["1"], "name": ["Belmont"], "outline": [outline]}),
        sources=[OSM],
    )


def resolve_rows(city, rows, column="name", index_directory=None):
    """Each row is `(text, longitude in hundredths of a degree)`."""
    table = pl.DataFrame(rows, [column, "lon"], orient="row")
    table = table.with_columns(lon=pl.col("lon") / 100, lat=0.0)
    return resolve_store_brands(city, table, index_directory)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ALDI INC. #96", "ALDI"),
        ("ALDI'S # 26", "ALDI"),
        ("Aldi Foods -Store #04", "ALDI"),
        ("Aldi Belmont", "ALDI"),
        ("Aldi Pulaski Rd", "ALDI"),
        ("Uptown - Aldi", "ALDI"),
        ("Dunkin’ Donuts", "Dunkin'"),
        ("Chase Bank", "Chase"),
        ("CVS", "CVS Pharmacy"),
        ("SEVEN ELEVEN", "7-Eleven"),
        ("ローソン渋谷店", "ローソン"),
        ("Aldo", None),
        ("Chase Foods", None),
        ("Jewel Food Store", None),
        ("Stanley's", None),
    ],
)
def test_resolve_store_brands_name_far_from_sites(city, name, expected):
    assert resolve_rows(city, [(name, FAR)])["brand"].item() == expected


def test_resolve_store_brands_position_confirms_similar_name_for_all_its_rows(city):
    rows = [("JEWEL FOOD STORE #1", 4), ("JEWEL FOOD STORE #2", 5), ("Jewel Food Stores", FAR)]
    assert (
        resolve_rows(city, rows).rows()
        == [("Jewel-Osco", "Jewel-Osco", False, "name and position")] * 3
    )


def test_resolve_store_brands_position_alone_does_not_merge(city):
    rows = [("Dominick's", 4), ("Dominick's", 5), ("Dominick's", 6), ("Devon Market", 13)]
    assert resolve_rows(city, rows)["brand"].to_list() == ["~dominicks"] * 3 + [None]


def test_resolve_store_brands_confirmed_branch_names_extend_to_other_branches(city):
    rows = [("Aldi Pulaski", 1), ("Aldi Cicero", 2), ("Aldi Kedzie", FAR), ("Aldi Nails", FAR)]
    assert resolve_rows(city, rows)["brand"].to_list() == ["ALDI"] * 3 + [None]


def test_resolve_store_brands_joins_spellings_of_new_chain(city):
    names = ["LIDL #1", "LIDL", "LIDL'S #12", "Lidl Finer Foods, Inc.", "Food Mart", "Food Mart"]
    result = resolve_rows(city, [(name, FAR + index) for index, name in enumerate(names)])
    independent = (None, None, False, None)
    assert result.rows() == [("~lidl", "LIDL", True, "name group")] * 4 + [independent] * 2


def test_resolve_store_brands_stated_brand_is_known_or_new(city):
    rows = [("Dunkin' Donuts", FAR), ("Stanley's", FAR), ("Zuzu Tea", FAR), ("ZUZU TEA LLC", FAR)]
    brands = resolve_rows(city, rows, "brand")["brand"].to_list()
    assert brands == ["Dunkin'", "Stanley's", "~zuzutea", "~zuzutea"]


def test_resolve_store_brands_uses_aliases_of_brand_index(city, tmp_path):
    directory = write_brand_index(tmp_path, [("shop/supermarket", "ALDI", "Q1", ["001"])])
    path = directory / "json" / "nsi.min.json"
    path.write_text(path.read_text().replace('"tags"', '"matchNames": ["hofer"], "tags"'))
    assert resolve_rows(city, [("Hofer", FAR)], index_directory=directory)["brand"].item() == "ALDI"


@given(st.lists(st.text(max_size=12), min_size=1, max_size=5), st.sampled_from(["name", "brand"]))
def test_resolve_store_brands_any_text_gives_one_row_each(city, texts, column):
    result = resolve_rows(city, [(text, index) for index, text in enumerate(texts * 2)], column)
    assert result.schema == STORE_BRANDS
    assert result[: len(texts)].equals(result[len(texts) :])
    assert set(result.filter(~pl.col("is_new"))["brand"]) <= {*BRANDS, None}


@pytest.mark.parametrize(
    ("text", "column", "category", "site", "expected"),
    [
        ("Jewel Foods", "brand", "supermarket", 4, "Jewel-Osco"),
        ("Jewel-Osko", "brand", None, 4, "Jewel-Osco"),
        ("Dunkin", "brand", "coffee_and_tea_shop", 7, "Dunkin'"),
        ("Dunkin Pulaski", "name", None, 7.05, "Dunkin'"),
        ("Dunkin2", "brand", None, 7, "~dunkin2"),
        ("Dunkin2", "name", None, 7, None),
        ("Dunkin Reserve", "brand", "fast_food_restaurant", 7, "~dunkinreserve"),
        ("Aldi2", "brand", "supermarket", 1, "~aldi2"),
        ("Jewel Nails", "brand", None, 4, "~jewelnails"),
        ("Chase Pulaski", "name", "fast_food_restaurant", 8, None),
        ("Stanley's Zuzu", "brand", "bar_and_pub", FAR, "~stanleyszuzu"),
        ("Dunkan", "brand", None, 7.2, "~dunkan"),
    ],
)
def test_resolve_store_brands_similar_name_merges_only_a_variant_of_the_brand(
    city, text, column, category, site, expected
):
    rows = pl.DataFrame({column: [text], "category": [category], "lon": [site / 100], "lat": [0.0]})
    assert resolve_store_brands(city, rows)["brand"].item() == expected


def test_resolve_store_brands_format_that_the_map_assigns_to_the_brand_joins_it(city):
    names = city.pois["name"].replace("Dunkin'", "Dunkin Reserve")
    renamed_city = replace(city, pois=city.pois.with_columns(names))
    assert resolve_rows(renamed_city, [("Dunkin Reserve", 7)], "brand")["brand"].item() == "Dunkin'"
