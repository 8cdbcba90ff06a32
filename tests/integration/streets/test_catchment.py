import json
import math
import pickle

import polars as pl
import pytest
import shapely
from fastapi.testclient import TestClient
from typer.testing import CliRunner

import sitekg
from kg_core.spatial.catchments import compute_catchments
from sitekg.cli import app
from tests.support.cities import CELL, make_city
from tests.support.extracts import build_in_memory, build_town
from tests.support.streets import StreetBuilder, build_travel_cost, to_degrees

YS = range(-1000, 1001, 100)
CAFE = {"amenity": "cafe"}


def make_river_town(has_bridge):
    """Two grids, with a river from x = 0 to x = 200."""
    builder = StreetBuilder().add_grid(range(-1000, 1, 100), YS).add_grid(range(200, 701, 100), YS)
    if has_bridge:
        builder.add_street((0, 100), (200, 100), bridge="yes")
    for point in ((-100, 0), (-900, 900), (-900, -900)):
        builder.add_shop("Nook", point, brand="Nook", **CAFE)
    builder.add_shop("West Cafe", (-300, 100), **CAFE)
    builder.add_shop("East Cafe", (210, 0), **CAFE)
    for y in (-100, 50, 200):
        builder.add_shop(f"Books {y}", (300, y), shop="books")
    return builder


@pytest.fixture(scope="module")
def river_store(tmp_path_factory):
    store = sitekg.Store(tmp_path_factory.mktemp("river") / "store")
    build_town(store, make_river_town(has_bridge=False))
    return store


def test_catchment_beside_a_river_crosses_only_by_a_bridge(river_store, store):
    build_town(store, make_river_town(has_bridge=True))
    point = to_degrees((-50, 0))[0]
    without_bridge, with_bridge = (
        sitekg.catchment(item, "town", *point, minutes=10, brand="Nook")
        for item in (river_store, store)
    )
    assert [item.name for item in without_bridge.competitors] == ["West Cafe"]
    assert [item.name for item in with_bridge.competitors] == ["East Cafe", "West Cafe"]
    assert [(item.name, item.metres) for item in without_bridge.own_stores] == [("Nook", 50)]
    assert (without_bridge.uses_streets, without_bridge.pois, with_bridge.pois) == (True, 2, 6)


def test_scenario_store_across_a_river_takes_nothing(river_store):
    site = [("New", *to_degrees((300, 0))[0])]
    by_street = sitekg.scenario(river_store, "town", "Nook", site)
    by_line = sitekg.scenario(river_store, "town", "Nook", site, huff=sitekg.HuffOptions("radius"))
    assert by_street.existing_change == 0 < by_street.net_change
    assert by_line.existing_change < 0


@pytest.mark.parametrize(("shop_count", "expected"), [(5, "by car"), (90, "on foot")])
def test_scenario_default_mode_for_a_supermarket_follows_density(store, shop_count, expected):
    builder = StreetBuilder().add_grid(range(0, 401, 100), range(0, 401, 100))
    builder.add_shop("Grocer", (200, 200), shop="supermarket")
    for index in range(shop_count):
        builder.add_shop(f"Books {index}", (index % 10 * 40, index // 10 * 40))
    build_town(store, builder)
    result = sitekg.scenario(store, "town", None, [("New", 0, 0)], category="Supermarket")
    assert f"along streets {expected}" in " ".join(result.assumptions)


def test_catchment_on_a_grid_is_a_diamond(river_store):
    result = sitekg.catchment(river_store, "town", *to_degrees((-500, 0))[0], "walk", metres=450)
    # A point inside a block is reached by its nearest street, which may be a detour.
    assert 0.85 < result.area_km2 / (2 * 0.45**2) < 1


def test_catchment_on_a_one_way_street_extends_in_the_direction_of_travel(tmp_path):
    builder = StreetBuilder().add_street((-3000, 0), (3000, 0), oneway="yes")
    drive = build_travel_cost(builder, tmp_path, "drive")
    for is_inbound, expected in ((False, (0, 1000)), (True, (-1000, 0))):
        (area,) = compute_catchments(drive, to_degrees((0, 0)), 2, is_inbound)
        assert [area.bounds[0] * 111_319, area.bounds[2] * 111_319] == pytest.approx(
            expected, abs=90
        )


def test_catchment_without_streets_is_a_circle_with_apportioned_counts_and_says_so(store):
    store.put_city(make_city([("A", region) for region in range(30)], regions=30))
    rows = pl.DataFrame({"region_id": [str(n) for n in range(30)], "population": 1000})
    sitekg.add_region_data(store, "testville", rows, name="census")
    result = sitekg.catchment(store, "testville", 5 * CELL, 1.5 * CELL, minutes=10)
    assert result.area_km2 == pytest.approx(math.pi * 0.8**2, rel=1e-3)
    assert result.measures == {
        "population": pytest.approx(1000 * result.area_km2 / 1.2309, rel=1e-3)
    }
    assert not result.uses_streets
    assert "straight line at 4.8 km/h" in result.notes[0]


def test_catchments_with_one_distant_site_note_it_and_answer_the_rest(river_store):
    results = sitekg.catchments(river_store, "town", [("Far", 50, 50), ("Near", 0, 0)], minutes=5)
    assert [item.area_km2 > 0 for item in results] == [False, True]
    assert results[0].notes == ["The site is far from town."]
    assert len(results.__geo_interface__["features"]) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 0, "walk"), "Give `minutes` or `metres`"),
        ((0, 0, "walk", 5, 100), "not both"),
        ((0, 0, "radius", 5), "radius has no speed"),
        ((0, 0, "cycle", 5), "`mode`.*'cycle'"),
        ((0, 0, "walk", 600), "`minutes`.*at most 60, got 600"),
        ((0, 0, "walk", math.nan), "`minutes`.*got nan"),
        ((0, 95, "radius", None, 5), "far from town"),
        ((0.03, 0, "walk", 5), "reaches no street"),
    ],
)
def test_catchment_with_invalid_argument_names_the_cause(river_store, arguments, message):
    with pytest.raises(sitekg.InputError, match=message):
        sitekg.catchment(river_store, "town", *arguments)


def test_catchment_command_and_route_agree_with_the_function(river_store):
    expected = sitekg.catchment(river_store, "town", -0.002, 0.001, "drive", 1, brand="Nook")
    options = {"at": "0.001,-0.002", "mode": "drive", "minutes": "1", "brand": "Nook"}
    command = ["catchment", "--city=town", f"--store={river_store.path}"]
    command += [f"--{key}={value}" for key, value in options.items()]
    printed = json.loads(CliRunner().invoke(app, [*command, "--format=json"]).stdout)
    client = TestClient(sitekg.create_app(river_store), base_url="http://localhost")
    assert client.get("/v1/cities/town/catchment", params=options).json() == printed
    assert (printed["area_km2"], printed["measures"]) == (expected.area_km2, {})
    response = client.get("/v1/cities/town/catchment", params=options | {"format": "geojson"})
    assert shapely.from_geojson(response.text).contains(shapely.Point(-0.002, 0.001))
    assert "own_stores" in CliRunner().invoke(app, command).stdout


def test_streets_file_serves_builds_with_user_data_and_is_verified(store):
    build_town(store, make_river_town(has_bridge=False))
    sitekg.add_stores(
        store, "town", pl.DataFrame({"lon": [-0.001], "lat": [0.0]}), "Nook", name="ours"
    )
    (path,) = store.path.rglob("streets.parquet")
    result = sitekg.catchment(sitekg.Store(store.path), "town", -0.001, 0, minutes=2, brand="Nook")
    assert (result.uses_streets, len(result.own_stores)) == (True, 1)
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    assert sitekg.catchment(sitekg.Store(store.path), "town", 0, 0, "radius", metres=50).area_km2
    with pytest.raises(sitekg.StoreError, match=r"streets\.parquet is missing or damaged"):
        sitekg.catchment(sitekg.Store(store.path), "town", 0, 0, minutes=2)


def test_removed_city_leaves_no_streets_file(store):
    store.put_city(build_in_memory(osm=make_river_town(False).write(store.path.parent))[0])
    assert list(store.path.rglob("streets.parquet"))
    store.remove("town")
    assert not list(store.path.rglob("streets.parquet"))


def test_built_city_keeps_its_streets_when_sent_from_a_worker(tmp_path):
    city, _ = build_in_memory(osm=make_river_town(False).write(tmp_path))
    assert pickle.loads(pickle.dumps(city)).read_streets().equals(city.read_streets())
