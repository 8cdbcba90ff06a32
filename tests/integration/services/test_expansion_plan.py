import re
import threading
from itertools import combinations

import polars as pl
import pyproj
import pytest
import shapely

import sitekg
from kg_core.cancellation import OperationCancelledError, use_cancel_event
from tests.support.cities import BOOKS, CELL, make_city

TARGET = "sampleton", "Blue Heron Coffee"
GEOD = pyproj.Geod(ellps="WGS84")


def test_plan_with_adjacent_top_regions_keeps_the_spacing(sample_store):
    stores = sitekg.plan(sample_store, *TARGET, 5, spacing=1000).regions
    assert len(stores) == 5
    assert all(GEOD.inv(a.lon, a.lat, b.lon, b.lat)[2] > 999 for a, b in combinations(stores, 2))
    top_regions = sitekg.recommend(sample_store, *TARGET, top=5).regions
    assert [store.region_id for store in stores] != [region.region_id for region in top_regions]


def test_plan_with_spacing_wider_than_the_city_notes_the_shortfall(sample_store):
    plan = sitekg.plan(sample_store, *TARGET, 5, spacing=50_000)
    assert (len(plan.regions), "Only 1" in plan.note) == (1, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"stores": 250}, "`stores`.*got 250"), ({"stores": 1, "spacing": -1}, "`spacing`.*got -1")],
)
def test_plan_with_invalid_option_names_parameter_and_value(store, options, message):
    with pytest.raises(sitekg.InputError, match=message):
        sitekg.plan(store, *TARGET, **options)


def test_plan_figures_equal_the_scenario_that_opens_its_stores(sample_store):
    plan = sitekg.plan(sample_store, *TARGET, 4)
    sites = [(store.region_id, store.lon, store.lat) for store in plan.regions]
    scenario = sitekg.scenario(sample_store, *TARGET, sites)
    demands = {store.name: store.change for store in scenario.stores if store.status == "opened"}
    assert {store.region_id: store.demand for store in plan.regions} == pytest.approx(
        demands, abs=0.06
    )
    assert plan.net_new_demand == pytest.approx(scenario.net_change, abs=0.2)
    gains = [store.net_new_demand for store in plan.regions]
    assert gains == sorted(gains, reverse=True)


def test_plan_cannibalization_equals_the_scenario_loss(store):
    store.put_city(make_city([("A", 0), ("Competitor", 2), (None, 1, BOOKS), (None, 1, BOOKS)]))
    limits = sitekg.Limits(polygon=shapely.box(CELL, 0, 2 * CELL, CELL))
    (pick,) = sitekg.plan(store, "testville", "A", 1, "popularity", limits=limits).regions
    opened, existing = sitekg.scenario(
        store, "testville", "A", [("New", pick.lon, pick.lat)]
    ).stores
    assert pick.from_own == pytest.approx(-existing.change / opened.change, abs=0.01)
    assert pick.takes_from[0].share_lost == pytest.approx(-existing.change_share, abs=1e-3)


def test_plan_with_population_picks_the_most_among_the_regions_that_the_ranker_favours(store):
    sites = [(f"B{n}", region, BOOKS) for region in range(10) for n in range(2)]
    store.put_city(make_city([*sites, ("A", 39)], regions=40))
    population = [{4: 5000, 32: 90_000}.get(region, 10) for region in range(40)]
    rows = pl.DataFrame({"region_id": [str(n) for n in range(40)], "population": population})
    sitekg.add_region_data(store, "testville", rows, name="census")
    plan = sitekg.plan(store, "testville", "A", 1, "popularity")
    assert (plan.regions[0].region_id, plan.demand_unit) == ("4", "population")
    assert "among the 10 of 39 eligible regions" in plan.assumptions[-1]


def test_plan_uses_a_region_without_pois_only_if_the_stores_do_not_fit_otherwise(store):
    store.put_city(make_city([("A", 0), (None, 2), (None, 4)], regions=10))
    rows = pl.DataFrame({"region_id": list("0123456789"), "population": [900] * 10})
    sitekg.add_region_data(store, "testville", rows, name="census")
    two, three = (sitekg.plan(store, "testville", "A", n, "popularity").regions for n in (2, 3))
    assert ({pick.region_id for pick in two}, len(three)) == ({"2", "4"}, 3)


def test_plan_omits_a_store_with_no_demand_within_reach(store):
    store.put_city(make_city([("A", 0), (None, 2, BOOKS)], regions=10))
    huff = sitekg.HuffOptions(mode="radius", metres=300)
    plan = sitekg.plan(store, "testville", "A", 3, "popularity", huff=huff)
    assert ([pick.region_id for pick in plan.regions], "Only 1" in plan.note) == (["2"], True)


def test_plan_of_one_store_is_the_best_scenario_among_the_spots(sample_store):
    limits, huff = sitekg.Limits(min_distance=1), sitekg.HuffOptions(mode="radius", metres=400)
    plan = sitekg.plan(sample_store, *TARGET, 1, limits=limits, huff=huff)
    size = int(re.search(r"among the (\d+)", plan.assumptions[-1])[1])
    shortlist = sitekg.recommend(sample_store, *TARGET, top=size, limits=limits, best_spot=True)
    gains = [
        sitekg.scenario(sample_store, *TARGET, [("New", spot.lon, spot.lat)], huff=huff).net_change
        for spot in (region.spot for region in shortlist.regions)
    ]
    assert plan.net_new_demand == pytest.approx(max(gains), abs=0.06)


def test_plan_skips_a_centre_beside_a_store_unless_min_distance_is_given(store):
    store.put_city(make_city([("A", 0), (None, 1, BOOKS), (None, 2, BOOKS)]))
    # The first store is in region 0, and 570 m from the centre of region 1.
    stores = pl.DataFrame({"lon": [0.0099, 0.0099], "lat": [0.005, 0.045]})
    sitekg.add_stores(store, "testville", stores, "B", "Coffee and Tea Shop", name="ours")
    by_default, overridden = (
        sitekg.plan(store, "testville", "B", 2, "popularity", limits=limits, spacing=0).regions
        for limits in (None, sitekg.Limits(min_distance=0))
    )
    assert [pick.region_id for pick in by_default] == ["2"]
    assert {pick.region_id for pick in overridden} == {"1", "2"}


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("plan", (*TARGET, 5)),
        ("recommend_all", ("sampleton",)),
        ("score_sites", (*TARGET, [("A", 0, 0)])),
        ("backtest", (*TARGET, 20, "popularity")),
        ("centres", ("sampleton", 77)),
        ("brand_shares", ()),
    ],
)
def test_long_use_case_after_cancellation_raises(sample_store, function, arguments):
    event = threading.Event()
    event.set()
    with use_cancel_event(event), pytest.raises(OperationCancelledError):
        getattr(sitekg, function)(sample_store, *arguments)
