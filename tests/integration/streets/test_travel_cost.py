import json

import numpy as np
import pytest
from scipy.sparse.csgraph import floyd_warshall

from tests.support.streets import StreetBuilder, build_travel_cost, read_streets, to_degrees

MPH_25 = 25 * 1.609344


def compute_cost(travel_cost, origin, destination):
    """Return None if there is no route."""
    matrix = travel_cost.compute_matrix(to_degrees(origin), to_degrees(destination), 1e6)
    return matrix.data[0] if matrix.nnz else None


@pytest.mark.parametrize(
    ("tags", "expected_kmh"),
    [
        ({}, (4.8, 30, 30)),
        ({"oneway": "yes", "maxspeed": "25 mph"}, (4.8, MPH_25, 0)),
        ({"oneway": "-1", "maxspeed": "DE:urban"}, (4.8, 0, 30)),
        ({"maxspeed": "50", "maxspeed__backward": "20"}, (4.8, 50, 20)),
        ({"junction": "roundabout"}, (4.8, 30, 0)),
        ({"highway": "motorway"}, (0, 90, 0)),
        ({"highway": "motorway", "oneway": "no", "access": "yes"}, (0, 90, 90)),
        ({"highway": "trunk", "motorroad": "yes"}, (0, 65, 65)),
        ({"highway": "steps"}, (2.4, 0, 0)),
        ({"highway": "cycleway", "foot": "designated"}, (4.8, 0, 0)),
        ({"access": "no", "foot": "yes"}, (4.8, 0, 0)),
        ({"foot": "no", "motor_vehicle": "no", "motorcar": "destination"}, (0, 30, 30)),
        ({"access": "private"}, None),
        ({"highway": "cycleway"}, None),
        ({"highway": "construction"}, None),
    ],
)
def test_streets_tags_give_walking_and_driving_speeds(tmp_path, tags, expected_kmh):
    builder = StreetBuilder().add_street((0, 0), (400, 0), (400, 300), name="Rúa Nova", **tags)
    builder.add_shop("Shop", (0, 0))
    streets = read_streets(builder.write(tmp_path))
    rows = streets.select("walk_kmh", "forward_kmh", "backward_kmh", "metres").rows()
    assert rows == ([pytest.approx((*expected_kmh, 700), rel=1e-4)] if expected_kmh else [])
    assert set(streets["name"]) <= {"Rúa Nova"}


def test_cost_on_a_one_way_loop_goes_around_by_car_and_back_on_foot(tmp_path):
    builder = StreetBuilder().add_street(
        (0, 0), (1000, 0), (1000, 500), (0, 500), (0, 0), oneway="yes"
    )
    drive, walk = (build_travel_cost(builder, tmp_path, mode) for mode in ("drive", "walk"))
    assert compute_cost(drive, (200, 0), (700, 0)) == pytest.approx(1, rel=1e-3)
    assert compute_cost(drive, (700, 0), (200, 0)) == pytest.approx(5, rel=1e-3)
    assert compute_cost(walk, (700, -40), (200, 0)) == pytest.approx(540 / 80, rel=1e-3)


def test_cost_between_parallel_segments_takes_the_shorter(tmp_path):
    builder = StreetBuilder().add_street((-100, 0), (0, 0), (400, 0), (500, 0))
    builder.add_street((0, 0), (200, 300), (400, 0))
    drive = build_travel_cost(builder, tmp_path, "drive", "metres")
    assert compute_cost(drive, (-50, 0), (450, 0)) == pytest.approx(500, rel=1e-3)


def test_cost_through_a_bollard_is_open_only_on_foot(tmp_path):
    builder = StreetBuilder()
    builder.add_junction((500, 0), barrier="bollard")
    builder.add_street((0, 0), (500, 0), (1000, 0))
    drive, walk = (
        build_travel_cost(builder, tmp_path, mode, "metres") for mode in ("drive", "walk")
    )
    assert compute_cost(drive, (100, 0), (900, 0)) is None
    assert compute_cost(drive, (100, 0), (450, 0)) == pytest.approx(350, rel=1e-3)
    assert compute_cost(walk, (100, 0), (900, 0)) == pytest.approx(800, rel=1e-3)


def test_cost_beside_an_isolated_path_or_under_a_bridge_uses_the_street(tmp_path):
    builder = StreetBuilder().add_street((0, 0), (2000, 0))
    builder.add_street((90, 30), (110, 30), highway="footway")
    builder.add_street((900, -500), (900, 500), bridge="yes")
    walk = build_travel_cost(builder, tmp_path, "walk", "metres")
    assert compute_cost(walk, (100, 30), (900, 20)) == pytest.approx(850, rel=1e-3)


def test_streets_with_a_node_missing_from_the_extract_are_not_joined_across_it(tmp_path):
    builder = StreetBuilder().add_street((0, 0), (100, 0), (200, 900), (300, 0), (400, 0))
    del builder.parts["node"][2]
    builder.add_node(0, 0, number=9999, name="Shop", shop="books")
    assert read_streets(builder.write(tmp_path))["metres"].to_list() == pytest.approx(
        [100, 100], rel=1e-3
    )


def test_streets_from_overpass_geometry_without_node_ids_meet_by_location(tmp_path):
    lines = [[(0, 0), (1, 0), (2, 0)], [(1, 0), (1, 1)]]
    elements = [
        {"type": "node", "id": 1, "lon": 0, "lat": 0, "tags": {"name": "A", "shop": "books"}}
    ] + [
        {"type": "way", "id": number, "tags": {"highway": "residential"}}
        | {"geometry": [{"lon": x / 1000, "lat": y / 1000} for x, y in line]}
        for number, line in enumerate(lines, 1)
    ]
    (path := tmp_path / "town.json").write_text(json.dumps({"elements": elements}))
    streets = read_streets(path)
    assert (streets.height, len({*streets["source"], *streets["target"]})) == (3, 4)


@pytest.mark.parametrize("seed", range(3))
def test_cost_matrix_on_a_random_grid_equals_floyd_warshall(tmp_path, seed):
    generator, builder = np.random.default_rng(seed), StreetBuilder()
    points = [(x * 200, y * 200) for x in range(5) for y in range(5)]
    minutes = np.zeros((25, 25))
    for source, (x, y) in enumerate(points):
        for end in {(x + 200, y), (x, y + 200)} & set(points):
            # The perimeter and the north-south streets are two-way, so every junction is reachable.
            is_one_way = end[1] == y and 0 < y < 800 and generator.random() < 0.7
            kmh, target = int(generator.integers(10, 80)), points.index(end)
            builder.add_street((x, y), end, maxspeed=str(kmh), oneway="yes" if is_one_way else "no")
            minutes[source, target] = 12 / kmh
            minutes[target, source] = 0 if is_one_way else 12 / kmh
    drive, lon_lat = build_travel_cost(builder, tmp_path, "drive"), to_degrees(*points)
    expected = floyd_warshall(minutes)
    for count in (25, 4):  # Fewer destinations than origins reverses the search.
        actual = drive.compute_matrix(lon_lat, lon_lat[:count], 100).toarray()
        assert actual == pytest.approx(expected[:, :count], abs=1e-3)
