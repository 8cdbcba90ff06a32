import csv
import io
from itertools import combinations

import pandas as pd
import polars as pl
import pyproj
import pytest
import shapely

import sitekg
from tests.support.cities import BOOKS, make_city
from tests.support.processes import run_cli

TARGET = "sampleton", "Blue Heron Coffee"
SITES = [
    ("Sea", 0, 0),
    ("Corner", -29.999, 10.001),
    ("Swapped", 10.001, -29.999),
    ("Centre", -29.982, 10.046),
]
GEOD = pyproj.Geod(ellps="WGS84")


def measure_metres(pois, lon, lat):
    return [GEOD.inv(lon, lat, *point)[2] for point in pois.select("lon", "lat").rows()]


def test_score_sites_orders_by_site_score_and_keeps_the_region_score(sample_store):
    centre, corner, sea, swapped = sitekg.score_sites(sample_store, *TARGET, SITES).sites
    assert (centre.region_id, corner.region_id) == ("180", "0")
    assert centre.site_score > corner.site_score > 0
    assert centre.score == sitekg.explain(sample_store, *TARGET, "180").score
    assert (sea.score, sea.site_score) == (None, None)
    assert ("outside" in sea.note, "swapped" in swapped.note) == (True, True)
    assert corner.site_reasons[-1].factor < 1


def test_site_score_differs_within_a_region_and_ignores_other_candidates(sample_store):
    sites = [("A", -29.9835, 10.0445), ("B", -29.9805, 10.0475)]
    first, second = sitekg.score_sites(sample_store, *TARGET, sites).sites
    assert (first.score == second.score, first.site_score > second.site_score) == (True, True)
    (alone,) = sitekg.score_sites(sample_store, *TARGET, [("B", second.lon, second.lat)]).sites
    assert alone.site_score == pytest.approx(second.site_score, rel=1e-4)


def test_score_sites_names_the_nearest_stores_by_geodesic_distance(sample_store, sample):
    (site,) = sitekg.score_sites(sample_store, *TARGET, SITES[3:]).sites
    coffee_shops = sample.pois.filter(category="coffee_and_tea_shop")
    is_own = pl.col("name") == TARGET[1]
    for pois, name, metres in (
        (coffee_shops.filter(is_own), site.nearest_own, site.metres_to_own),
        (coffee_shops.filter(~is_own), site.nearest_competitor, site.metres_to_competitor),
    ):
        distances = measure_metres(pois, site.lon, site.lat)
        assert (metres, name) == (
            round(min(distances)),
            pois["name"][distances.index(min(distances))],
        )


def test_score_sites_on_an_own_store_scores_it_as_vacant(sample_store, sample):
    store_row = sample.pois.filter(name=TARGET[1]).select("name", "lon", "lat").row(0)
    (site,) = sitekg.score_sites(sample_store, *TARGET, [store_row]).sites
    assert (site.occupant, site.metres_to_own) == (TARGET[1], 0)


def test_score_sites_lists_the_limits_that_each_point_breaks(store):
    store.put_city(make_city([("A", 0), ("B", 1), (None, 2, BOOKS)]))
    incomes = pl.DataFrame({"region_id": ["0", "1"], "income": [10.0, 90.0]})
    sitekg.add_region_data(store, "testville", incomes, name="census")
    limits = sitekg.Limits(None, shapely.box(0, 0, 0.02, 0.01), 300, ["income > 50"])
    # The only own store is at (0.002, 0.002).
    points = [
        ("near", 0.003, 0.002),
        ("far", 0.009, 0.009),
        ("ok", 0.015, 0.005),
        ("out", 0.025, 0.005),
    ]
    sites = sitekg.score_sites(store, "testville", "A", points, "popularity", limits=limits).sites
    assert {site.name: site.broken_limits for site in sites} == {
        "near": ["under 300 m from an own store", "fails income > 50"],
        "far": ["fails income > 50"],
        "ok": [],
        "out": ["outside the polygon", "no data for income"],
    }


@pytest.mark.parametrize("concept", [{"category": "Book Shop"}, {"like": TARGET[1]}])
def test_score_sites_for_a_new_concept_has_no_own_store(sample_store, concept):
    (site,) = sitekg.score_sites(sample_store, TARGET[0], None, SITES[3:], **concept).sites
    assert (site.site_score > 0, site.nearest_own, site.metres_to_own) == (True, None, None)
    assert "own_sites" not in [reason.topic for reason in site.site_reasons]


@pytest.mark.parametrize("frame_type", [pl.DataFrame, pd.DataFrame])
def test_score_sites_with_dataframe_keeps_columns_and_reports_bad_rows(
    sample_store, frame_type, caplog
):
    frame = frame_type(
        {
            "Latitude": [10.001, None, 10.046],
            "rent": ["1", "2", "3"],
            "LON": [-29.999, 1.0, -29.982],
            "Name": ["Corner", "Blank", "Centre"],
        }
    )
    sites = sitekg.score_sites(sample_store, *TARGET, frame).sites
    expected = [("Centre", {"rent": "3"}), ("Corner", {"rent": "1"})]
    assert [(site.name, site.columns) for site in sites] == expected
    assert "Latitude is empty" in caplog.text


def test_score_command_keeps_file_columns_whose_names_collide(sample_store, tmp_path):
    (tmp_path / "a.csv").write_text("name,lat,lon,Score,rent\nA,10.001,-29.999,good,=1+1\n")
    arguments = "--city", TARGET[0], "--brand", TARGET[1], "--store", sample_store.path
    output = run_cli("score", tmp_path / "a.csv", *arguments, "--format", "csv").stdout
    (row,) = csv.DictReader(io.StringIO(output))
    assert (row["file_Score"], row["rent"], float(row["site_score"]) > 0) == ("good", "'=1+1", True)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_score_sites_with_huge_coordinates_reports_outside(sample_store):
    (site,) = sitekg.score_sites(sample_store, *TARGET, [("Far", 1e308, -1e308)]).sites
    assert site.note == "outside every region"


def test_best_spot_is_the_poi_of_its_region_with_the_highest_site_score(sample_store, sample):
    ranking = sitekg.recommend(sample_store, *TARGET, top=3, best_spot=True)
    for region in ranking.regions:
        points = sample.pois.filter(region=region.region_id).select("name", "lon", "lat").rows()
        best = sitekg.score_sites(sample_store, *TARGET, points).sites[0]
        assert (region.spot.lon, region.spot.lat) == (best.lon, best.lat)
        assert region.spot.site_score == pytest.approx(best.site_score, rel=1e-3)
    assert ranking.to_rows()[0]["spot_lon"] == ranking.regions[0].spot.lon


def test_best_spot_in_a_region_with_only_a_park_is_null(store):
    store.put_city(make_city([("A", 0), (None, 1, "park"), (None, 2, BOOKS)]))
    regions = sitekg.recommend(store, "testville", "A", model="popularity", best_spot=True).regions
    assert {region.region_id: bool(region.spot) for region in regions} == {"1": False, "2": True}


def test_plan_puts_stores_on_spots_that_keep_the_distances(sample_store, sample):
    limits = sitekg.Limits(min_distance=200)
    stores = sitekg.plan(sample_store, *TARGET, 8, spacing=600, limits=limits).regions
    spots = [(store.lon, store.lat) for store in stores if store.spot]
    assert len(spots) >= 6
    assert set(spots) <= set(sample.pois.select("lon", "lat").rows())
    assert min(GEOD.inv(a.lon, a.lat, b.lon, b.lat)[2] for a, b in combinations(stores, 2)) >= 600
    own_stores = sample.pois.filter(name=TARGET[1])
    assert min(min(measure_metres(own_stores, *spot)) for spot in spots) >= 200


def test_benchmark_premises_measures_points_beside_the_region_score(sample_store, tmp_path):
    regions, points = sitekg.benchmark(
        sample_store, "sampleton", "premises", "popularity", against="popularity", out=tmp_path
    )
    assert (regions.model, points.model, points.protocol) == (
        "popularity",
        "site-score",
        "premises",
    )
    assert points.auc > regions.auc + 0.1
    assert points.recall_gain == pytest.approx(points.recall_at_20 - regions.recall_at_20)
    assert '"near_auc"' in (tmp_path / "results.json").read_text()
    with pytest.raises(sitekg.InputError, match="Give it alone"):
        sitekg.benchmark(sample_store, "sampleton", ["premises", "paper"])


def test_recommend_command_prints_best_spot_with_six_decimals(sample_store):
    (region,) = sitekg.recommend(sample_store, *TARGET, top=1, best_spot=True).regions
    arguments = "--city", TARGET[0], "--brand", TARGET[1], "--store", sample_store.path
    output = run_cli("recommend", *arguments, "--top", "1", "--best-spot").stdout
    assert f"{region.spot.lat:.6f}, {region.spot.lon:.6f}" in output
