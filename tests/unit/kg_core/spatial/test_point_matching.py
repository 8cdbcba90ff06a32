import math
from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kg_core.spatial.point_matching import MAX_CELL_POINTS, find_close_pairs, match_points

RADIUS = 10.5
COORDINATE = st.integers(-12, 12)
KEYED_POINTS = st.lists(
    st.tuples(COORDINATE, COORDINATE, st.frozensets(st.sampled_from("abc"))),
    max_size=MAX_CELL_POINTS,
)


def to_xy(points):
    return np.array([point[:2] for point in points], float).reshape(-1, 2)


@given(KEYED_POINTS, KEYED_POINTS)
def test_match_points_random_points_equal_brute_force(left, right):
    candidates = sorted(
        ((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2, i, j)
        for i, a in enumerate(left)
        for j, b in enumerate(right)
        if a[2] & b[2] and math.dist(a[:2], b[:2]) <= RADIUS
    )
    expected = {}
    for _, i, j in candidates:
        if i not in expected and j not in expected.values():
            expected[i] = j
    keys = ([point[2] for point in points] for points in (left, right))
    matches = match_points(to_xy(left), to_xy(right), RADIUS, *keys)
    assert list(zip(matches.left, matches.right, strict=True)) == list(expected.items())
    distances = [math.dist(left[i][:2], right[j][:2]) for i, j in expected.items()]
    assert np.allclose(matches.distances, distances)


def test_match_points_thousands_at_one_position_match_in_row_order():
    matches = match_points(np.zeros((3000, 2)), np.ones((2000, 2)), 50, ["a"] * 3000, ["a"] * 2000)
    assert matches.left.tolist() == matches.right.tolist() == list(range(2000))


@given(
    st.lists(
        st.tuples(COORDINATE, COORDINATE, st.integers(0, 1), st.sampled_from([0, 0, 2, 9])),
        max_size=MAX_CELL_POINTS,
    )
)
def test_find_close_pairs_random_discs_equal_brute_force(discs):
    expected = [
        (i, j)
        for (i, a), (j, b) in combinations(enumerate(discs), 2)
        if a[2] == b[2] and math.dist(a[:2], b[:2]) - a[3] - b[3] <= RADIUS
    ]
    keys, extents = (np.array([disc[column] for disc in discs], int) for column in (2, 3))
    left, right = find_close_pairs(to_xy(discs), keys, RADIUS, extents.astype(float))
    assert list(zip(left, right, strict=True)) == expected


def test_find_close_pairs_thousands_at_one_position_give_linear_pair_count():
    left, right = find_close_pairs(np.zeros((5000, 2)), np.zeros(5000, int), RADIUS)
    assert (left.tolist(), right.tolist()) == ([0] * 4999, list(range(1, 5000)))
