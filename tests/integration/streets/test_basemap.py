import re
from datetime import date

import numpy as np
import pytest
import shapely
from fastapi.testclient import TestClient

import sitekg
from kg_services.basemap.tiles import describe_basemap, render_tile
from tests.support.basemap import STREET_NAME, decode_tile, get_tile_path, make_coastal_town
from tests.support.cities import make_city
from tests.support.extracts import OsmBuilder, build_in_memory, build_town
from tests.support.streets import to_degrees

BASEMAP = "/v1/cities/town/basemap"


@pytest.fixture(scope="module")
def town_store(tmp_path_factory):
    store = sitekg.Store(tmp_path_factory.mktemp("basemap") / "store")
    build_town(store, make_coastal_town())
    store.put_city(make_city([("A", 0)], name="Plain"))
    return store


@pytest.fixture(scope="module")
def client(town_store):
    return TestClient(sitekg.create_app(town_store), base_url="http://127.0.0.1")


@pytest.fixture
def read_layers(client, tmp_path):
    def read(zoom, point):
        path = get_tile_path(zoom, *to_degrees(point)[0])
        return decode_tile(client.get(f"{BASEMAP}/{path}").content, tmp_path, path)

    return read


@pytest.mark.parametrize(
    ("point", "expected_kinds"),
    [
        ((1200, 500), {"water"}),
        ((-200, 500), {"water"}),
        ((370, 370), {"park"}),
        ((130, 604), {"primary"}),
        ((130, 252), {"minor"}),
        ((130, 906), {"rail"}),
        ((130, 624), set()),
        ((130, 956), set()),
    ],
)
def test_tile_has_each_feature_at_its_position_and_no_tunnel(read_layers, point, expected_kinds):
    layers = read_layers(14, point)
    kinds = {
        name for name in layers if shapely.dwithin(layers[name][0], shapely.Point(point), 5).any()
    }
    assert kinds - {"labels"} == {"extent", *expected_kinds}


def test_tile_names_streets_only_when_zoomed_in(read_layers):
    assert read_layers(11, (500, 500))["labels"][1]["name"].tolist() == ["Quayside"]
    fields = read_layers(14, (500, 500))["labels"][1]
    assert dict(zip(fields["name"], fields["angle"], strict=True)) == {
        "Quayside": 0,
        STREET_NAME: 0,
    }


def test_tile_is_cacheable_only_under_the_current_version(client):
    version = client.get(BASEMAP).json()["version"]
    headers = [
        client.get(f"{BASEMAP}/0/0/0", params={"version": value}).headers["cache-control"]
        for value in (version, "outdated")
    ]
    assert headers == ["private, max-age=31536000, immutable", "no-store"]


@pytest.mark.parametrize("path", ["17/0/0", "-1/0/0", "2/4/0", "2/0/-1", f"{10**30}/0/0"])
def test_tile_out_of_range_is_refused(client, path):
    response = client.get(f"{BASEMAP}/{path}")
    assert response.is_client_error
    assert path in response.json()["detail"]


def test_basemap_of_a_build_without_one_is_empty(client):
    summary = client.get("/v1/cities/plain/basemap").json()
    assert (summary["version"], summary["replaces_districts"]) == (None, False)
    response = client.get("/v1/cities/plain/basemap/0/0/0")
    assert (response.status_code, response.content) == (200, b"")


def test_basemap_follows_as_of_and_is_deleted_with_its_build(store):
    builder = make_coastal_town()
    for year in (2020, 2024):
        builder.add_junction((year // 4, 5), place="town", name=f"Added in {year}")
        path = builder.write(store.path.parent)
        sitekg.build(store, "Town", path, offline=True, as_of=date(year, 1, 1))
    assert (
        len({describe_basemap(store, "town", day).version for day in (date(2021, 1, 1), None)}) == 2
    )
    assert b"Added in 2024" in render_tile(store, "town", 10, 512, 511)
    assert b"Added in 2024" not in render_tile(store, "town", 10, 512, 511, date(2021, 1, 1))
    store.remove("town")
    assert not list(store.path.glob("graphs/*"))


def test_build_on_the_antimeridian_has_no_basemap(tmp_path):
    builder = OsmBuilder()
    for lon in (179.999, -179.999):
        builder.add_node(lon, -16.8, name=f"Shop {lon}", shop="books")
    assert build_in_memory(osm=builder.write(tmp_path))[0].basemap is None


def test_report_maps_have_water_parks_and_place_names(town_store, tmp_path):
    html = sitekg.report(town_store, "town", "Nook", tmp_path / "report.html", top=2).read_text()
    for name in ("water", "parks"):
        assert len(re.findall(f'class="{name}" d="M', html)) == 3
    assert ">Quayside</text>" in html


@pytest.mark.parametrize("seed", range(3))
def test_basemap_of_random_crossing_and_degenerate_ways_is_valid(seed, tmp_path):
    rng, builder = np.random.default_rng(seed), OsmBuilder()
    builder.add_shops("A", "B", "C", shop="books")
    tag_sets = [
        {"natural": "coastline"},
        {"natural": "water"},
        {"leisure": "park"},
        {"railway": "rail"},
    ]
    ways = [
        builder.add_way(
            rng.integers(-4, 8, (rng.integers(1, 7), 2)) / 1000,
            closed=bool(rng.integers(2)),
            name="Name",
            **tag_sets[index % 4],
        )
        for index in range(40)
    ]
    for members in np.split(np.array(ways), 10):
        missing = [999_999] * int(rng.integers(2))
        builder.add_relation([*members, *missing], type="multipolygon", natural="water")
    store = sitekg.Store(tmp_path / "store")
    city, _ = build_town(store, builder)
    shapes = shapely.from_wkb(city.read_side_table("basemap")["geometry"].to_numpy())
    assert shapely.is_valid(shapes[shapely.area(shapes) > 0]).all()
    assert shapely.covers(shapes[0].buffer(1e-9), shapes).all()
    for zoom in (9, 13, 16):
        x, y = map(int, get_tile_path(zoom, 0.001, 0.001).split("/")[1:])
        assert b"extent" in render_tile(store, "town", zoom, x, y)
