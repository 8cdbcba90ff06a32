import random

import jellyfish
import pytest

from tests.support.brands import make_poi, resolve_brand_names, run_brand_stage
from tests.support.extracts import CHICAGO, TOKYO

MACAU = (113.54, 22.19)


@pytest.mark.parametrize(
    ("names", "origin", "expected"),
    [
        (
            ["ﾛｰｿﾝ", "ローソン", "ローソン", "ＫＦＣ", "KFC", "KFC"],
            TOKYO,
            ["ローソン"] * 3 + ["KFC"] * 3,
        ),
        (["厦门银行", "Xiamen Yinhang"], MACAU, ["厦门银行"] * 2),
        (["小諸そば 神田店", "小諸そば 新橋店"], TOKYO, ["小諸そば"] * 2),
        (["葛飾屋", "葛飾屋", "葛\U000e0100飾屋"], TOKYO, ["葛飾屋"] * 3),
        (["馬里奧", "馬里奧", "馬里奧餅店"], MACAU, ["馬里奧"] * 3),
        (["Gregorys", "Gregorys", "Gregory's Boutique"], CHICAGO, ["Gregorys"] * 3),
        (
            ["Zucker & Sons", "Zucker & Sons", "The Zuker and Sons"],
            CHICAGO,
            [*["Zucker & Sons"] * 2, None],
        ),
        (["Delectica Nova"] * 3 + ["Delectica Noav"], CHICAGO, ["Delectica Nova"] * 4),
        (["Cafe Delectica", "Cafe Delectica", "Café Delecctica"], CHICAGO, ["Cafe Delectica"] * 3),
        (["Pharmacy", "Pharmacy", "Café", "Café", "Аптека", "Аптека"], CHICAGO, [None] * 6),
        (["Studio Nova 54", "Studio Nova 55"], CHICAGO, [None] * 2),
        (["MoraBanc", "MoraBanc", "Mora Bank"], CHICAGO, ["MoraBanc"] * 3),
        (["Golden Dragon"] * 5, CHICAGO, [None] * 5),
        (["Joe's", "Joe's Boutique"], CHICAGO, [None] * 2),
        (
            ["Crédit Agricole", "Ö", "☕", "!!!"] * 2,
            CHICAGO,
            ["Crédit Agricole", "Ö", "☕", "!!!"] * 2,
        ),
    ],
)
def test_cluster_by_name_groups_spellings_of_specific_names(names, origin, expected):
    assert resolve_brand_names(names, origin=origin) == expected


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Aldo", "ALDI"),
        ("Bank of America", "Bank of Armenia"),
        ("Burger King", "Burger Joint"),
        ("Domino's", "Dominick's"),
    ],
)
def test_cluster_by_name_separates_names_that_paper_rule_merges(first, second):
    names = [first, first, second, second]
    assert resolve_brand_names(names) == names
    assert len(set(resolve_brand_names(names, matcher="paper"))) == 1


@pytest.mark.parametrize(
    "pois",
    [
        pytest.param([make_poi("St Mary", "amenity/place_of_worship")] * 2, id="churches"),
        pytest.param([make_poi("Tredegar Arms", "amenity/pub")] * 2, id="pubs"),
        pytest.param([make_poi("Jane Marbob, M.D.", "amenity/doctors")] * 3, id="practitioner"),
        pytest.param([make_poi("K's Bar", "amenity/bar")] * 2, id="short name"),
        pytest.param([make_poi("Zuzu", north=0), make_poi("Zuzu", north=70)], id="one site"),
        pytest.param(
            [make_poi("Yummies", "craft/caterer"), make_poi("Yummies", "amenity/fast_food")],
            id="unrelated kinds",
        ),
        pytest.param(
            [make_poi("打印區域", "shop/copyshop", names=["Printing Area (E2)"])] * 3,
            id="descriptive translation",
        ),
    ],
)
def test_cluster_by_name_coincidental_namesakes_are_no_chain(pois):
    assert set(resolve_brand_names(pois)) == {None}


@pytest.mark.parametrize(("count", "expected"), [(3, None), (4, "Halsted Boutique")])
def test_cluster_by_name_street_name_needs_four_sites(count, expected):
    names = resolve_brand_names(["Halsted Boutique"] * count, local_words={"halsted"})
    assert set(names) == {expected}


def test_cluster_by_name_translation_joins_scripts():
    pois = ["大利來記", make_poi("大利來記", names=["Tai Lei Loi Kei"]), "Tai Lei Loi Kei"]
    assert resolve_brand_names(pois, origin=MACAU) == ["大利來記"] * 3


def test_cluster_by_name_unspecified_shop_joins_namesakes_and_takes_their_category():
    pois, _ = run_brand_stage(["Marbob", *[make_poi("Marbob", "shop/yes")] * 2])
    assert pois.select("brand_name", "category").rows() == [("Marbob", "clothes_shop")] * 3


@pytest.mark.parametrize(("matcher", "max_comparisons"), [("default", 1), ("paper", 100)])
def test_clustering_one_soundex_code_compares_linearly(monkeypatch, matcher, max_comparisons):
    generator = random.Random(0)
    names = ["Bartok" + "".join(generator.choices("bcdfghjklm", k=9)) for _ in range(1000)]
    comparisons = []
    monkeypatch.setattr(jellyfish, "jaro_similarity", lambda *pair: comparisons.append(pair) or 0)
    pois = [make_poi(name, north=index) for index, name in enumerate(names)]
    assert set(resolve_brand_names(pois, matcher=matcher)) == {None}
    assert len(comparisons) <= max_comparisons * len(names)
