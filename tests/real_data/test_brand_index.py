from collections import Counter

import pytest

import sitekg
from benchmarks.brands import compute_precision_recall, count_outcomes, read_named_pois
from kg_build.brands.nsi_index import BLOB_IDS
from tests.support.brands import make_poi, run_brand_stage
from tests.support.extracts import CHICAGO, SYDNEY, TOKYO, OsmBuilder, build_town
from tests.support.processes import run_mock_server

PARIS, MACAU, LONDON = (2.35, 48.86), (113.54, 22.19), (-0.12, 51.52)


@pytest.fixture
def brand_index(data):
    return data / "brand-index"


@pytest.mark.parametrize(
    ("origin", "cases"),
    [
        (SYDNEY, [("Target", "shop/department_store", "Q7685854")]),
        (
            CHICAGO,
            [
                ("Target", "shop/department_store", "Q1046951"),
                ("Target", "amenity/bar", None),
                ("Chase Bank", "amenity/bank", "Q524629"),
                ("Starbucks - Union Station", "amenity/cafe", "Q37158"),
                ("Starbucks Main Street", "amenity/cafe", "Q37158"),
                ("Hilton Garden Inn Riverside", "tourism/hotel", "Q1162859"),
                ("Bravo Pizza", "amenity/fast_food", None),
                ("Sinclair Volkswagen", "shop/car", "Q246"),
                ("Uniqlo", "shop/yes", "Q26070"),
            ],
        ),
        (TOKYO, [("スターバックス渋谷店", "amenity/cafe", "Q37158")]),
        (MACAU, [("星巴克 Starbucks Coffee", "amenity/cafe", "Q37158")]),
    ],
)
def test_brand_index_matches_by_country_kind_and_stem(brand_index, origin, cases):
    pois = [make_poi(name, kind) for name, kind, _ in cases]
    result, _ = run_brand_stage(pois, origin, {"main"}, brand_index=brand_index)
    assert result["brand"].to_list() == [item for _, _, item in cases]


def test_brand_index_uses_stated_country(brand_index):
    pois = [make_poi("Target", "shop/department_store")]
    result, _ = run_brand_stage(pois, brand_index=brand_index, country="AU")
    assert result["brand"].item() == "Q7685854"


@pytest.mark.parametrize("origin", [PARIS, LONDON])
def test_brand_index_rejects_surname_and_not_wikidata_tag(store, brand_index, origin):
    osm = OsmBuilder(origin)
    osm.add_shops("Paul", "Paul Rhodes", shop="bakery")
    osm.add_shops("Paul", shop="bakery", not__brand__wikidata="Q3370417")
    city, _ = build_town(store, osm, brand_index=brand_index)
    assert city.pois["brand"].to_list() == ["Q3370417", None, None]


def test_brand_index_merges_outdated_item(store, brand_index):
    osm = OsmBuilder(TOKYO)
    osm.add_shops("ファミリーマート", shop="convenience")
    osm.add_shops("ファミリーマート", shop="convenience", brand__wikidata="Q1191685")
    city, _ = build_town(store, osm, brand_index=brand_index)
    assert city.brands.select("wikidata", "former_wikidata").rows() == [("Q1191685", ["Q11247682"])]


def test_brand_index_is_downloaded_once_and_failure_stops_build(
    store, brand_index, monkeypatch, tmp_path
):
    monkeypatch.setenv("SITEKG_CACHE", str(tmp_path / "cache"))
    osm = OsmBuilder(CHICAGO)
    osm.add_shops("Nobody", shop="clothes")
    status_codes = [503]

    def build_response(path):
        return status_codes[-1], {}, (brand_index / path[1:]).read_bytes()

    with run_mock_server(build_response) as (url, requests):
        monkeypatch.setenv("SITEKG_BRAND_INDEX_URL", url)
        with pytest.raises(sitekg.DownloadError, match=r"503.*--offline"):
            build_town(store, osm, offline=False)
        assert sitekg.cities(store) == []
        status_codes.append(200)
        for _ in range(2):
            build_town(store, osm, offline=False)
    assert len(requests) == 1 + len(BLOB_IDS)
    assert run_brand_stage(["Uniqlo"])[0]["brand"].item() == "Q26070"


@pytest.mark.parametrize(
    ("extract", "expected"),
    [
        (
            "newport-2023",
            {
                "Asda": ("supermarket", 3),
                "Barclays": ("bank", 1),
                "The Range": ("houseware_shop", 1),
                "Tesco Extra": ("supermarket", 2),
                "Tesco": None,
                "Tredegar Arms": None,
            },
        ),
        (
            "macau-2026",
            {
                "宜家家居 IKEA": ("furniture_and_appliance_shop", 1),
                "Subway": ("fast_food_restaurant", 4),
                "賽百味": None,
                "打印區域": None,
            },
        ),
    ],
)
def test_build_real_extract_has_main_formats_and_site_counts(store, data, extract, expected):
    city, _ = build_town(store, data / f"osm/{extract}.osm.pbf", brand_index=data / "brand-index")
    site_counts = Counter(city.pois["brand"])
    brands = {
        name: (category, site_counts[brand])
        for brand, name, category in city.brands.select("id", "name", "category").iter_rows()
    }
    assert {name: brands.get(name) for name in expected} == expected


def test_hidden_tags_are_recovered_better_than_by_paper_matcher(data, brand_index):
    paths = [path for path in (data / "osm").glob("*.pbf") if path.stat().st_size < 3_000_000]
    outcomes = [count_outcomes(*read_named_pois(path), brand_index) for path in paths]
    default_scores, paper_scores = (
        compute_precision_recall(sum((counts[matcher] for counts in outcomes), Counter()))
        for matcher in ("default", "paper")
    )
    assert default_scores[0] > max(0.975, paper_scores[0])
    assert default_scores[1] > max(0.92, paper_scores[1])
