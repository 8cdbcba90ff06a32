from collections import Counter
from fractions import Fraction
from itertools import permutations
from unittest import mock

import numpy as np
import polars as pl
import pyproj
import pytest
import shapely
from hypothesis import assume, given
from hypothesis import strategies as st

from kg_core import relations
from tests.support.cities import BOOKS, COFFEE, make_city, make_grid

GEOD = pyproj.Geod(ellps="WGS84")
CATEGORIES = [COFFEE, BOOKS, "bank"]


def to_pairs(links):
    return set(links.iter_rows())


def build_regions(shapes):
    return pl.DataFrame({"id": map(str, range(len(shapes))), "outline": [s.wkt for s in shapes]})


def compute_brute_force_metres(a, b):
    """Return the minimum geodesic distance between vertices and densely sampled edges."""
    if a.intersects(b):
        return 0

    def compute_directed_metres(first, second):
        edge = shapely.get_coordinates(second.segmentize(4e-5))
        corners = shapely.get_coordinates(first)
        starts, ends = np.repeat(corners, len(edge), 0), np.tile(edge, (len(corners), 1))
        return GEOD.inv(*starts.T, *ends.T)[2].min()

    return min(compute_directed_metres(a, b), compute_directed_metres(b, a))


offsets = st.tuples(
    st.integers(0, 150), st.integers(0, 150), st.integers(1, 20), st.integers(1, 20)
)


@given(st.integers(-179, 179), st.integers(-70, 70), st.lists(offsets, min_size=2, max_size=5))
def test_near_by_equals_brute_force_at_any_latitude(lon, lat, triangles):
    shapes = [
        shapely.Polygon(np.array([(x, y), (x + w, y + 3), (x - 2, y + h + 3)]) * 1e-4 + (lon, lat))
        for x, y, w, h in triangles
    ]
    gaps = {
        (str(i), str(j)): compute_brute_force_metres(shapes[i], shapes[j])
        for i, j in permutations(range(len(shapes)), 2)
    }
    assume(all(abs(gap - 500) > 0.05 for gap in gaps.values()))
    expected = {pair for pair, gap in gaps.items() if gap <= 500}
    assert to_pairs(relations.compute_near_by(build_regions(shapes))) == expected


@pytest.mark.parametrize(("metres", "expected"), [(499.9, True), (500.1, False)])
@pytest.mark.parametrize(("lon", "lat"), [(0, 0), (139.7, 35.7), (18.9, 69.6), (179.999, -17)])
def test_near_by_ends_at_500_true_metres(lon, lat, metres, expected):
    east, _, _ = GEOD.fwd(lon, lat, 90, metres)
    left = shapely.Polygon([(lon, lat), (lon - 0.01, lat + 0.001), (lon - 0.01, lat - 0.001)])
    right = shapely.Polygon([(east, lat), (east + 0.01, lat + 0.001), (east + 0.01, lat - 0.001)])
    assert bool(relations.compute_near_by(build_regions([left, right])).height) == expected


def select_neighbours(nodes, get_priority, max_neighbours):
    """Return the symmetric closure of each node's top neighbours, by priority and then index."""
    selected_pairs = set()
    for a in nodes:
        others = [b for b in nodes if b != a and get_priority(a, b) is not None]
        for b in sorted(others, key=lambda b, a=a: -get_priority(a, b))[:max_neighbours]:
            selected_pairs |= {(a, b), (b, a)}
    return selected_pairs


@given(
    st.lists(st.tuples(st.integers(0, 13), st.sampled_from(CATEGORIES)), min_size=1, max_size=70),
    st.sampled_from([1, 2, 50]),
)
def test_similar_equals_brute_force(poi_rows, max_neighbours):
    counts = Counter((str(region), category) for region, category in poi_rows)

    def compute_squared_cosine(a, b):
        def compute_dot_product(x, y):
            return sum(counts[x, category] * counts[y, category] for category in CATEGORIES)

        value = Fraction(
            compute_dot_product(a, b) ** 2,
            compute_dot_product(a, a) * compute_dot_product(b, b) or 1,
        )
        return value if value >= Fraction(81, 100) else None

    pois = pl.DataFrame([(str(r), c) for r, c in poi_rows], ["region", "category"], orient="row")
    with mock.patch.multiple(relations, MAX_NEIGHBOURS=max_neighbours, _CELLS_PER_BLOCK=20):
        links = relations.compute_similar(make_grid(14), pois)
    assert to_pairs(links) == select_neighbours(
        [str(n) for n in range(14)], compute_squared_cosine, max_neighbours
    )


@given(
    st.dictionaries(
        st.sampled_from("ABCDEFGH"),
        st.tuples(st.sampled_from(CATEGORIES[:2]), st.integers(1, 3)),
        min_size=1,
    ),
    st.sampled_from([1, 2, 50]),
)
def test_competitive_equals_brute_force(brands, max_neighbours):
    sites = [(name, 0, category) for name, (category, size) in brands.items() for _ in range(size)]
    with mock.patch.object(relations, "MAX_NEIGHBOURS", max_neighbours):
        city = make_city(sites)

    def get_competitor_size(a, b):
        return brands[b][1] if brands[a][0] == brands[b][0] else None

    assert to_pairs(city.competitive) == select_neighbours(
        sorted(brands), get_competitor_size, max_neighbours
    )


def test_relations_with_identical_nodes_grow_linearly():
    city = make_city([(f"Brand {n:03}", n) for n in range(300)], regions=300)
    # Every node selects the first 50, and the first 51 form a clique.
    expected = 51 * 50 // 2 + 249 * 50
    assert city.count_entities()["similar"] == city.count_entities()["competitive"] == expected
