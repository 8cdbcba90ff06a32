"""Store lists: matching, review, the city's edge, and what stays private."""

import csv
from dataclasses import replace
from datetime import date

import openpyxl
import pandas as pd
import polars as pl
import pyoxigraph
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import sitekg
from kg_build.user_data.merge import apply_dataset
from kg_core.relations import replace_pois
from kg_services.ranking.request import RankingRequest
from kg_services.report.privacy import load_shareable_model
from tests.support.cities import BOOKS, make_city
from tests.support.processes import run_cli
from tests.support.stores import list_dataset_names, read_city, write_file

SITES = [("Nook", 0, BOOKS), ("Nook", 1, BOOKS), ("Other", 1), (None, 2)]
CITY = make_city(SITES, 6)
# The first two rows are both beside the first mapped Nook, and the third is on top of Other.
ROWS = [
    ("A", 0.00211, 0.00211),
    ("B", 0.00201, 0.00221),
    ("C", *CITY.pois.select("lat", "lon").row(2)),
    ("D", 0.00501, 0.04501),
]
CLEAN = "name,latitude,longitude\n" + "".join("{},{},{}\n".format(*row) for row in ROWS)


@pytest.fixture
def add_list(store, tmp_path):
    store.put_city(CITY)

    def add(text=CLEAN, **options):
        path = write_file(tmp_path / "ours.csv", text)
        return sitekg.add_stores(store, "testville", path, **{"brand": "nook"} | options)

    return add


def get_digest(store):
    return store.get_snapshot().get_build("testville").digest


def count_sites(store, brand="Nook"):
    return sitekg.brands(store, "testville", brand).items[0].sites


def test_add_stores_row_matches_one_poi_of_its_own_brand(store, add_list):
    summary = add_list()
    assert (summary.matched, summary.added, summary.unlisted) == (1, 3, 1)
    assert read_city(store).pois.tail(3).select("name", "brand", "category", "region").rows() == [
        ("B", "Nook", BOOKS, "0"),
        ("C", "Nook", BOOKS, "1"),
        ("D", "Nook", BOOKS, "4"),
    ]
    assert sitekg.validate(store, "testville") == []


@given(st.lists(st.tuples(st.integers(1, 40), st.integers(1, 9)), min_size=1, max_size=12))
def test_apply_dataset_same_rows_under_another_name_adds_nothing(points):
    rows = pl.DataFrame(
        [(line, "Nook", x / 2000, y / 2000) for line, (x, y) in enumerate(points)],
        ["line", "brand", "lon", "lat"],
        orient="row",
    )
    city, outcomes = apply_dataset(make_city([("Other", 0)], 6), "a", "stores", {"rows": rows})
    assert outcomes["outcome"].to_list() == ["new"] * len(points)
    assert apply_dataset(city, "b", "stores", {"rows": rows})[0].pois.equals(city.pois)


def test_datasets_survive_a_rebuild_and_removal_restores_the_graph(store, add_list):
    public_digest = get_digest(store)
    add_list()
    merged_digest = get_digest(store)
    add_list()
    store.put_city(make_city(SITES, 6))
    assert (get_digest(store), list_dataset_names(store)) == (merged_digest, ["ours.csv"])
    store.remove_addition("testville", "ours.csv")
    assert get_digest(store) == public_digest


def test_datasets_follow_the_newest_build_and_are_not_openings(store, add_list):
    store.put_city(CITY, as_of=date(2020, 1, 1))
    store.remove("testville", undated=True)
    add_list()
    store.put_city(CITY, as_of=date(2024, 1, 1))
    assert (read_city(store).pois.height, sitekg.changes(store, "testville")) == (7, [])
    store.remove("testville", date(2024, 1, 1))
    assert read_city(store).pois.height == 7


def test_add_stores_other_forms_give_the_same_stores(store, add_list, tmp_path):
    add_list()
    expected = read_city(store).pois.drop("id")
    semicolons = (
        CLEAN.replace(",", ";")
        .replace(".", ",")
        .replace("name;latitude;longitude", "Store Name;LAT;Lng")
    )
    workbook = openpyxl.Workbook()
    for row in (["Our stores"], [], ["Name", "Latitude", "Longitude"], *ROWS):
        workbook.active.append(row)
    workbook.save(tmp_path / "ours.xlsx")
    frame = pl.DataFrame(ROWS, ["name", "lat", "lon"], orient="row")
    text_path = write_file(tmp_path / "saved.csv", f"Our stores\n\n{semicolons}")
    for source in (text_path, tmp_path / "ours.xlsx", frame, pd.DataFrame(frame.to_dicts())):
        sitekg.add_stores(store, "testville", source, "Nook", name="ours.csv")
        assert read_city(store).pois.drop("id", "lon", "lat").equals(expected.drop("lon", "lat"))


def test_add_stores_outside_swapped_or_unreadable_rows_are_reported(store, add_list):
    summary = add_list(CLEAN + "Far,35.69,139.70\nSwapped,0.045,0.005\nLost,,\n")
    assert (summary.outside, summary.swapped, summary.unreadable) == ([6], [7], [8])
    digest = get_digest(store)
    with pytest.raises(sitekg.InputError, match="swapped on line 2"):
        add_list("lat,lon\n0.045,0.005\n")
    with pytest.raises(sitekg.InputError, match="several brands"):
        add_list("brand,lat,lon\nA,0.005,0.005\nB,0.005,0.015\n")
    assert get_digest(store) == digest


REVIEW = """store id,status,sales,lat,lon
S1,open,987654,0.00211,0.00211
S2,open,123456,0.00501,0.04501
S2,open,123457,0.00502,0.04501
S3,closed,1,0.00501,0.05501
S4,open,1,0.00501,0.06301
S5,open,1,35.69001,139.70001
S6,open,1,#DIV/0!,0.1
"""


def test_add_stores_dry_run_writes_matches_and_changes_nothing(store, add_list, tmp_path):
    snapshot_name, output_path = store.get_snapshot().name, tmp_path / "matches.csv"
    path = write_file(tmp_path / "review.csv", REVIEW)
    options = ("--city", "testville", "--brand", "Nook", "--store", store.path)
    run_cli("add", "stores", path, "--dry-run", "--matches", output_path, *options)
    with output_path.open() as file:
        rows = [(r["line"], r["outcome"], r["distance_metres"]) for r in csv.DictReader(file)]
    assert [outcome for _, outcome, _ in rows] == [
        *("matched", "new", "repeated", "closed", "outside", "outside", "unreadable", "unlisted")
    ]
    assert rows[0] == ("2", "matched", "17")  # 0.00011° north and east.
    assert store.get_snapshot().name == snapshot_name


def test_add_stores_closed_row_or_complete_list_removes_mapped_stores(store, add_list):
    add_list("status,lat,lon\nclosed,0.00211,0.00211\nopen,0.00501,0.04501\n")
    assert read_city(store).pois.filter(brand="Nook")["region"].to_list() == ["1", "4"]
    add_list("lat,lon\n0.00211,0.00211\n", complete=True)
    assert read_city(store).pois.filter(brand="Nook")["region"].to_list() == ["0"]
    store.remove_addition("testville", "ours.csv")
    assert count_sites(store) == 2


def test_add_stores_licence_renewals_are_one_store_and_distinct_ids_are_two(store, add_list):
    rows = "1,Quay,0.00501,0.04501\n2,Quay,0.00501,0.04501\n"
    assert add_list(f"licence,name,lat,lon\n{rows}").repeated == [3]
    assert add_list(f"store id,name,lat,lon\n{rows}").added == 2


def test_add_stores_rounded_coordinates_match_within_their_precision(add_list):
    assert add_list("lat,lon\n0.00,0.02\n").matched == 1
    assert add_list("lat,lon\n0.00001,0.02001\n").matched == 0


def test_add_stores_new_brand_is_listed_with_the_brand_it_stands_on(add_list):
    summary = add_list(brand="Quill", category="Book Shop")
    assert (summary.new_brands, summary.matched) == (["Quill"], 0)
    assert any("Quill (4; 1 on" in note and "Nook sites" in note for note in summary.notes)


def test_store_id_names_stores_in_answers_and_never_enters_the_graph(store, add_list, tmp_path):
    add_list(REVIEW)
    store = sitekg.Store(store.path, read_only=True)
    own_names = [
        name for name, _, _ in sitekg.brand_map(store, "testville", "Nook", "popularity").own
    ]
    assert own_names == ["Nook (store S1)", "Nook", "Nook (store S2)", "Nook (store S4)"]
    plan = sitekg.plan(store, "testville", "Nook", 3, "popularity", spacing=0)
    assert {"S2", "S4"} <= {loss.store_id for pick in plan.regions for loss in pick.takes_from}
    graph = sitekg.export(
        store, "testville", "nquads", tmp_path / "out", include_private=True
    ).read_text()
    assert not any(private in graph for private in ('"S2"', "987654", "123456"))


def test_min_distance_counts_a_store_just_outside_the_city(store, add_list):
    add_list("lat,lon\n0.00211,0.00211\n0.00501,0.06301\n")  # 335 m east of region 5.
    limits = sitekg.Limits(min_distance=500)
    ranking = sitekg.recommend(store, "testville", "Nook", model="popularity", limits=limits)
    assert {region.region_id for region in ranking.regions} == {"3", "4"}
    assert count_sites(store) == 2


def test_add_stores_point_in_a_gap_goes_to_the_nearest_region(store, tmp_path):
    city = make_city(SITES, 20)
    outlines = shapely.to_wkt(shapely.buffer(city.geometry.outlines, -0.001)).astype(str)
    store.put_city(replace(city, regions=city.regions.with_columns(outline=outlines)))
    sites = [("Crossing", 0.0204, 0.0097), ("Beyond", 0.025, 0.0005)]
    rows = "".join("{},{},{}\n".format(*site) for site in sites)
    summary = sitekg.add_stores(
        store, "testville", write_file(tmp_path / "s.csv", f"name,lon,lat\n{rows}"), "Nook"
    )
    assert (summary.added, summary.outside) == (1, [3])
    assert read_city(store).pois.filter(name="Crossing")["region"].to_list() == ["2"]
    candidates = sitekg.score_sites(store, "testville", "Nook", sites, "popularity").sites
    assert [site.region_id for site in candidates] == ["2", None]


def test_index_amended_for_a_dataset_equals_a_rebuilt_one(store, add_list):
    def read_quads():
        return sorted(map(str, pyoxigraph.Store.read_only(str(store.get_indexed_snapshot()[1]))))

    public_quads = read_quads()
    add_list()
    amended_quads = read_quads()
    store.reindex()
    assert public_quads != amended_quads == read_quads()
    snapshot = store.get_snapshot()
    snapshot.get_graph_path(snapshot.get_build("testville")).write_bytes(b"damaged")
    store.remove_addition("testville", "ours.csv")
    assert read_quads() == public_quads


def test_report_other_brands_user_data_is_left_out_by_default(store, add_list, tmp_path):
    text = (
        "brand,name,lat,lon\nZephyr,Zephyr Quay,0.00501,0.04501\nQuill,Quill Hill,0.00501,0.03501\n"
    )
    add_list(text, brand=None, category="Book Shop")
    sitekg.add_region_data(
        store, "testville", write_file(tmp_path / "rent.csv", "region_id,rent\n2,5\n3,9\n")
    )

    def render_report(brand, **options):
        return sitekg.report(
            store, "testville", brand, tmp_path / "out.html", stores=2, **options
        ).read_text()

    assert not any(
        word in render_report("Nook") for word in ("Zephyr", "Quill", "ours.csv", "rent.csv")
    )
    assert "rent.csv" in render_report("Zephyr")
    assert "figures can differ" in render_report("Zephyr")
    assert "figures can differ" not in render_report("Zephyr", include_private=True)
    assert "ours.csv" in render_report("Nook", include_private=True)
    for brand, expected in (("Nook", []), ("Zephyr", ["Zephyr Quay"])):
        city = load_shareable_model(store, RankingRequest("testville", brand)).context.city
        assert city.pois["name"][len(SITES) :].to_list() == expected
    with pytest.raises(sitekg.InputError, match="--include-private"):
        render_report("Nook", limits=sitekg.Limits(where=["rent > 1"]))


def test_competitors_named_set_replaces_the_category(store, add_list):
    def list_competitors(**options):
        return [
            name
            for name, _, _ in sitekg.brand_map(
                store, "testville", "Nook", "popularity", **options
            ).rivals
        ]

    assert (list_competitors(), list_competitors(competitors=["other"])) == ([], ["Other"])
    with pytest.raises(sitekg.NotFoundError, match="Other"):
        list_competitors(competitors=["Othr"])


@pytest.mark.parametrize(
    ("category", "options", "expected_matches"),
    [("supermarket", {}, 1), ("supermarket", {"match_radius": 100}, 0), (BOOKS, {}, 0)],
)
def test_add_stores_row_220_metres_from_unlisted_site_matches_only_a_large_store(
    store, category, options, expected_matches
):
    city = make_city([("Nook", 0, category), ("Other", 1)], 6)
    store.put_city(city)
    rows = city.pois.head(1).select(lon=pl.col("lon") + 1e-7, lat=pl.col("lat") + 0.0020001)
    summary = sitekg.add_stores(store, "testville", rows, "Nook", name="ours", **options)
    assert (summary.matched, count_sites(store)) == (expected_matches, 2 - expected_matches)


def test_add_stores_supermarket_220_metres_away_in_a_dense_centre_is_new(store):
    city = make_city([("Nook", 0, "supermarket"), *[(None, 0)] * 30], 6)
    lon, lat = city.pois["lon", "lat"].row(0)
    offsets = pl.int_range(pl.len()) * 0.00006
    store.put_city(replace_pois(city, city.pois.with_columns(lon=lon, lat=lat + offsets)))
    rows = pl.DataFrame({"lon": [lon + 1e-7], "lat": [lat + 0.0020001]})
    summary = sitekg.add_stores(store, "testville", rows, "Nook", name="ours")
    assert (summary.matched, count_sites(store)) == (0, 2)


@pytest.mark.parametrize(
    ("mapped_category", "listed_category", "expected_matches"),
    [
        ("park", "Book Shop", 0),
        ("station", None, 0),
        ("shopping_mall", "Book Shop", 0),
        ("station", "Station", 1),
        ("supermarket", "Book Shop", 1),
    ],
)
def test_add_stores_branch_named_after_a_landmark_does_not_match_it(
    store, mapped_category, listed_category, expected_matches
):
    city = make_city([(None, 0, mapped_category), ("Other", 1)])
    store.put_city(city)
    rows = city.pois.head(1).select("name", pl.col("lon", "lat") + 1e-5)
    summary = sitekg.add_stores(store, "testville", rows, "Nook", listed_category, name="ours")
    assert summary.matched == expected_matches


def test_add_stores_with_osm_tag_as_category_suggests_the_category(store):
    store.put_city(make_city([("Nook", 0)]))
    rows = pl.DataFrame({"lat": [0.005], "lon": [0.005]})
    with pytest.raises(sitekg.NotFoundError, match="Coffee and Tea Shop"):
        sitekg.add_stores(store, "testville", rows, "Ours", "cafe", name="ours")
