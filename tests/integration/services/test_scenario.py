import json

import numpy as np
import polars as pl
import pyproj
import pytest
import shapely
from fastapi.testclient import TestClient
from typer.testing import CliRunner

import sitekg
from sitekg.cli import app
from tests.support.cities import BOOKS, CELL, make_city

GEOD = pyproj.Geod(ellps="WGS84")
TARGET = "testville", "Nook"
STORES = pl.DataFrame(
    {
        "store id": ["S1", "S2"],
        "lon": [0.005, 0.021],
        "lat": [0.005, 0.005],
        "Sales area (m2)": [100, 300],
    }
)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """Two listed stores and a competitor. POIs are far enough apart to be separate demand points."""
    store = sitekg.Store(tmp_path_factory.mktemp("town"))
    store.put_city(make_city([(None, 1), (None, 0, "school"), (None, 2, BOOKS)]))
    sitekg.add_stores(store, "testville", STORES, "Nook", "Coffee and Tea Shop", name="ours")
    return store


def compute_demands(town, points, sizes):
    """The Huff formula for the chain's `points`, against the one competitor."""
    pois = town.get_snapshot().read_city("testville").pois
    demand_points = pois.filter(pl.col("category") != "school").select("lon", "lat").rows()
    metres = np.array(
        [[GEOD.inv(*a, *b)[2] for b in demand_points] for a in [*points, demand_points[0]]]
    )
    attraction = np.array([*sizes, 200])[:, None] * (metres <= 1500) / metres.clip(187.5) ** 2
    return (attraction / (attraction.sum(axis=0) + 200 / 750**2)).sum(axis=1)[:-1]


def test_scenario_opening_and_closing_equals_the_huff_formula(town):
    openings = pl.DataFrame({"name": ["New"], "lon": [0.013], "lat": [0.004], "sq ft": [4305.56]})
    result = sitekg.scenario(town, *TARGET, openings, ["S2"])
    before = compute_demands(town, [(0.005, 0.005), (0.021, 0.005)], [100, 300])
    after = compute_demands(town, [(0.005, 0.005), (0.013, 0.004)], [100, 400])
    assert [(item.status, item.store_id) for item in result.stores] == [
        *(("opened", None), ("closed", "S2"), ("existing", "S1"))
    ]
    expected = [after[1], -before[1], after[0] - before[0]]
    assert [item.change for item in result.stores] == pytest.approx(expected, abs=0.006)
    assert result.net_change == pytest.approx(after.sum() - before.sum(), abs=0.006)


def test_scenario_relocation_to_the_same_point_changes_nothing(town):
    result = sitekg.scenario(town, *TARGET, relocate={"S2": (0.021, 0.005)})
    assert [(item.status, item.change) for item in result.stores] == [
        ("relocated", 0),
        ("existing", 0),
    ]
    assert (result.net_change, result.competitor_change) == (0, 0)


def test_scenario_closing_by_poi_id_equals_closing_by_store_id(town):
    result = sitekg.scenario(town, *TARGET, close="S1")
    assert sitekg.scenario(town, *TARGET, close=[result.stores[0].poi]) == result
    assert result.net_change < 0 < result.competitor_change


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a change"),
        ({"close": ["S9"]}, "no store with.*'S9'"),
        ({"close": ["S1"], "relocate": {"S1": (0, 0)}}, "'S1' is closed or relocated twice"),
        ({"open": [("Far", 41, 12)]}, "No demand.*'Far'"),
        ({"open": [("Pole", 0, 200)]}, "'Pole'.*out of range"),
        ({"close": ["S1"], "huff": sitekg.HuffOptions(size="Seats")}, "`size`.*'Seats'"),
        ({"close": ["S1"], "demand": "jobs"}, "no region data named 'jobs'"),
    ],
)
def test_scenario_with_invalid_argument_names_the_cause(town, options, message):
    with pytest.raises(sitekg.SitekgError, match=message):
        sitekg.scenario(town, *TARGET, **options)


def test_scenario_command_and_route_agree(town, tmp_path):
    (path := tmp_path / "offers.csv").write_text("name,lat,lon\nNew,0.004,0.013\n")
    options = {"brand": "Nook", "close": "S1", "relocate": "S2=0.006,0.024", "decay": "1.5"}
    command = ["scenario", "--city=testville", f"--store={town.path}", f"--open={path}"]
    command += [f"--{key}={value}" for key, value in options.items()]
    printed = json.loads(CliRunner().invoke(app, [*command, "--format=json"]).stdout)
    client = TestClient(sitekg.create_app(town), base_url="http://localhost")
    response = client.get(
        "/v1/cities/testville/scenario", params=options | {"open": "0.004,0.013,New"}
    )
    assert response.json() == printed
    assert [item["status"] for item in printed["stores"]] == ["opened", "relocated", "closed"]
    assert f"net change of {printed['net_change']:+.1f}" in CliRunner().invoke(app, command).stdout


def test_scenario_with_population_and_planted_sales_fits_decay_and_converts_to_sales(store):
    generator = np.random.default_rng(0)
    store.put_city(make_city([(None, region) for region in range(30)], regions=30))
    population = generator.integers(100, 9000, 30)
    rows = pl.DataFrame({"region_id": [str(n) for n in range(30)], "Population": population})
    sitekg.add_region_data(store, "testville", rows, name="census")
    lon, lat = generator.uniform(0, [10 * CELL, 3 * CELL], (25, 2)).T
    stores = pl.DataFrame({"store id": [f"S{n}" for n in range(25)], "lon": lon, "lat": lat})
    sitekg.add_stores(store, "testville", stores, "Nook", "Coffee and Tea Shop", name="ours")
    planted = sitekg.scenario(store, *TARGET, close="S0", huff=sitekg.HuffOptions(decay=3))
    assert (planted.demand_unit, planted.net_sales_change) == ("Population", None)
    assert planted.demand_before < population.sum()

    sales = {item.store_id: round(100 * item.demand_before) for item in planted.stores}
    stores = stores.with_columns(sales_2025=pl.col("store id").replace_strict(sales))
    sitekg.add_stores(store, "testville", stores, "Nook", "Coffee and Tea Shop", name="ours")
    fitted = sitekg.scenario(store, *TARGET, close="S0")
    assert fitted.net_change == planted.net_change
    assert fitted.net_sales_change == pytest.approx(100 * planted.net_change, rel=0.01)
    assert "fitted to 'sales_2025' of 25 stores" in " ".join(fitted.assumptions)
    given_decay = sitekg.scenario(store, *TARGET, close="S0", huff=sitekg.HuffOptions(decay=3))
    assert given_decay.net_sales_change == fitted.net_sales_change

    plan = sitekg.plan(store, *TARGET, 2)
    openings = [(item.region, item.lon, item.lat) for item in plan.regions]
    expected_sales = sitekg.scenario(store, *TARGET, openings).net_sales_change
    assert sum(item.net_new_sales for item in plan.regions) == pytest.approx(expected_sales, 0.01)


@pytest.mark.parametrize(
    "shape", [shapely.Point(0.001, 0.001), shapely.box(0.0005, 0.0005, 0.0015, 0.0015)]
)
def test_scenario_demand_lies_where_the_catchment_has_population(store, shape):
    """Region 0 has all its residents in one corner, 1.2 km from the opposite corner."""
    store.put_city(make_city([("Nook", 2)]))
    shapes = [shape, *(shapely.affinity.translate(shape, n * CELL) for n in (1, 2))]
    rows = pl.DataFrame({"wkt": [item.wkt for item in shapes], "population": [1700, 0, 50]})
    sitekg.add_region_data(store, "testville", rows, name="census")
    sites = [("Populated", 0.0012, 0.0012), ("Empty", 0.008, 0.008)]
    areas = sitekg.catchments(store, "testville", sites, "radius", metres=800)
    assert [area.measures["population"] for area in areas] == pytest.approx([1700, 0])
    options = sitekg.HuffOptions(mode="radius", metres=800)
    result = sitekg.scenario(store, *TARGET, sites[:1], huff=options)
    # At under an eighth of the reach, a store is 16 times as attractive as the outside option.
    assert result.net_change == pytest.approx(1700 * 16 / 17, rel=0.02)
    with pytest.raises(sitekg.InputError, match=r"No demand.*'Empty'"):
        sitekg.scenario(store, *TARGET, sites[1:], huff=options)
