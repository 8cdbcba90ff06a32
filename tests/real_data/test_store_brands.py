import re

import polars as pl
import pytest

from kg_build.brands.store_names import resolve_store_brands

# Model-labelled: a pattern for each chain's rows, and the brand ids that are right for them.
GROCERY_CHAINS = {
    r"ALDI": ["ALDI"],
    r"JEWEL": ["Jewel-Osco"],
    r"DOMINICK": ["~dominicks"],
    r"SAVE-A-LOT": ["Save-A-Lot"],
    r"WALGREENS": ["Walgreens"],
    r"CERMAK PRODUCE": ["Cermak Produce", "Cermak Fresh Market"],
    r"WHOLE FOODS": ["Whole Foods Market"],
    r"(\d+ )?PETE'?S (FRESH|MARKET)": ["Pete's Fresh Market"],
    r"PETE'S PRODUCE": ["Pete's Produce"],
    r"TREASURE ISLAND": ["~treasureislandfoods"],
    r"FOOD 4 LESS": ["Food 4 Less"],
    r"TONY'S FINER": ["Tony's Fresh Market"],
    r"TRADER JOE": ["Trader Joe's"],
    r"FAIRPLAY": ["Fairplay Foods"],
    r"WALMART": ["Walmart"],
    r"MARIANO": ["Mariano's Fresh Market"],
    r"SEVEN ELEVEN": ["7-Eleven"],
    r"BOCKWINKEL": ["Bockwinkel's"],
    r"HAPPY FOODS": ["Happy Foods"],
    r"SHOP & SAVE": ["Shop & Save Market"],
    r"FRESH FARMS": ["Fresh Farms International Market"],
    r"SUPER ?MERCADO EL GUERR?O": ["Supermercado El Güero #8"],
    r"SUPER ?MERCADO LA CHIQU": ["Supermercado La Chiquita"],
    r"CARNICERIA JIMENEZ": ["Carniceria Jimenez"],
    r"CARNICERIA GUANA?JUATO": ["~carniceriaguanajuato"],
    r"CARNICERIA LA GLORIA": ["~carnicerialagloria"],
    r"MORELIA": ["~moreliasupermarket"],
    r"POTASH": ["~potashbros"],
    r"GENE'?S SAUSAGE": ["~genessausageshop"],
    r"FOODSMART": ["~foodsmart"],
    r"WALLY'S": ["~wallysmarket"],
}
# Single shops that the published data lists as brands, at the same address.
SINGLE_SHOPS = {"Devon Market", "El Yunque", "World Fresh Market"}


@pytest.fixture(scope="module")
def chicago(real_store):
    return real_store.get_snapshot().read_city("chicago")


def test_resolve_store_brands_grocery_list_has_95_percent_recall_and_no_false_merge(chicago, data):
    rows = pl.read_csv(data / "stores/chicago-grocery-stores-2013.csv")
    rows = rows.select(name="STORE NAME", lon="LONGITUDE", lat="LATITUDE")
    chain_results, other_brands = [], []
    for name, brand in zip(rows["name"], resolve_store_brands(chicago, rows)["brand"], strict=True):
        labels = [ids for pattern, ids in GROCERY_CHAINS.items() if re.match(pattern, name.upper())]
        if labels:
            assert brand in (*labels[0], None), name
            chain_results.append(brand is not None)
        elif brand:
            other_brands.append(brand)
    assert len(chain_results) == 177
    assert sum(chain_results) >= 0.95 * len(chain_results)
    assert sorted(other_brands) == sorted(SINGLE_SHOPS)


@pytest.mark.parametrize(
    ("stated", "expected"), [("Dunkin' Donuts", "Dunkin'"), ("Starbucks Coffee", "Starbucks")]
)
def test_resolve_store_brands_long_form_is_published_brand(chicago, data, stated, expected):
    rows = pl.read_csv(data / "stores/dunkin-us.csv").select("lat", lon="lng", brand=pl.lit(stated))
    assert set(resolve_store_brands(chicago, rows)["brand"]) == {expected}
