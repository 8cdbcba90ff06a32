import numpy as np
import pytest
import shapely

from kg_build.sources.osm.shorelines import MAX_OPEN_ENDS, build_partial_water, build_sea

EXTENT = shapely.box(0, 0, 1, 1)
ISLAND = [(0.7, 0.4), (0.9, 0.4), (0.9, 0.6), (0.7, 0.6), (0.7, 0.4)]
WESTERN_POINTS = np.array([[0.1, 0.2], [0.2, 0.8], [0.3, 0.5]])


def make_lines(*vertex_lists):
    return np.array([shapely.LineString(vertices) for vertices in vertex_lists], object)


@pytest.mark.parametrize(
    ("coastlines", "expected_area"),
    [
        ([], 0),
        ([[(0.6, -1), (0.6, 2)]], 0.4),
        ([[(0.6, 2), (0.6, -1)]], 0.6),
        ([[(0.6, 0.1), (0.6, 0.9)]], 0.4),
        ([[(0.6, -1), (0.6, 0.45)], [(0.6, 0.55), (0.6, 2)]], 0.4),
        ([ISLAND], 0.96),
        ([[(0.6, -1), (0.6, 2)], ISLAND], 0.36),
        ([[(0.4, 0.05), (0.4, 0.95)], [(0.6, 0.95), (0.6, 0.05)]], 0.2),
    ],
    ids=["none", "east", "west", "cut", "gap", "island", "coast and island", "strait"],
)
def test_build_sea_is_to_the_right_of_the_coastline(coastlines, expected_area):
    assert build_sea(make_lines(*coastlines), EXTENT).area == pytest.approx(
        expected_area, abs=0.021
    )


def test_build_sea_with_contradictory_coastlines_floods_no_land():
    sea = build_sea(make_lines([(0.3, -1), (0.3, 2)], [(0.6, -1), (0.6, 2)]), EXTENT)
    assert sea.equals(shapely.box(0.6, 0, 1, 1))


def test_build_sea_with_too_many_fragments_keeps_only_rings():
    fragments = [[(0.1, y), (0.2, y)] for y in np.linspace(0.1, 0.9, MAX_OPEN_ENDS)]
    assert not build_sea(make_lines(*fragments), EXTENT).area


@pytest.mark.parametrize("seed", range(20))
def test_build_sea_of_a_cut_island_matches_the_whole_island_near_the_city(seed):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    radii = 1 + 0.04 * np.sin(7 * angles + rng.uniform(0, 6)) + rng.uniform(0, 0.005, 400)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None]
    ring = np.roll(ring, rng.integers(400), axis=0)
    ring += 0.5 - ring[200]
    kept = ring[(np.abs(ring - 0.5) < 0.4).all(axis=1)]
    ways = make_lines(*(kept[start : start + 6] for start in range(0, len(kept) - 1, 5)))
    city = shapely.box(0.2, 0.2, 0.8, 0.8)
    expected = city - shapely.Polygon(ring)
    assert (build_sea(rng.permutation(ways), EXTENT) & city ^ expected).area < 1e-3


@pytest.mark.parametrize("step", [1, -1])
def test_build_partial_water_of_a_lake_is_opposite_the_city(step):
    shorelines = make_lines([(0.6, 0.1), (0.6, 0.9)][::step], ISLAND)
    assert build_partial_water(shorelines, EXTENT, WESTERN_POINTS).area == pytest.approx(0.36)


def test_build_partial_water_of_a_river_is_between_its_banks():
    banks = make_lines([(0.5, 0.1), (0.5, 0.9)], [(0.55, 0.1), (0.55, 0.9)])
    water = build_partial_water(banks, EXTENT, WESTERN_POINTS)
    assert water.equals(shapely.box(0.5, 0.1, 0.55, 0.9))


def test_build_partial_water_with_the_city_on_both_sides_is_empty():
    points = np.vstack([WESTERN_POINTS, [[0.8, 0.5]]])
    assert build_partial_water(make_lines([(0.6, 0.1), (0.6, 0.9)]), EXTENT, points).is_empty
