"""Areal interpolation, against areas derived by hand. Near the equator, degrees are equal-area."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from kg_core.spatial.interpolation import SourceLayer


def make_strips(*edges, south=0.0, north=0.01):
    return shapely.box(np.array(edges[:-1]) / 100, south, np.array(edges[1:]) / 100, north)


def test_sum_counts_partial_overlaps_are_apportioned_by_area():
    overlaps = SourceLayer(make_strips(0, 2, 3)).compute_overlaps(make_strips(0, 0.5, 2.5, 3, 4))
    actual = overlaps.sum_counts(np.array([100.0, 30.0]))
    assert actual == pytest.approx([25, 90, 15, np.nan], nan_ok=True)


def test_sum_counts_high_latitude_uses_area_on_the_sphere():
    layer = SourceLayer(np.array([shapely.box(0, 30, 1, 90)]))
    overlaps = layer.compute_overlaps(np.array([shapely.box(0, 30, 1, 60)]))
    assert overlaps.sum_counts(np.array([1.0])) == pytest.approx([3**0.5 - 1])


def test_average_values_missing_and_uncovered_parts_have_no_weight():
    overlaps = SourceLayer(make_strips(0, 3, 4, 5)).compute_overlaps(make_strips(0, 9))
    assert overlaps.average_values(np.array([10, 50, np.nan])) == pytest.approx([20])


def test_average_values_sliver_of_a_neighbour_gives_no_mean():
    overlaps = SourceLayer(make_strips(0, 1.001, 2)).compute_overlaps(make_strips(1, 2))
    assert np.isnan(overlaps.average_values(np.array([10, np.nan]))).all()


def test_sum_counts_point_on_a_shared_edge_is_counted_once_in_a_partition():
    layer = SourceLayer(shapely.points([(0.01, 0.005), (0.035, 0.005)]))
    overlaps = layer.compute_overlaps(make_strips(0, 1, 2, 3, 4, 5), is_partition=True)
    actual = overlaps.sum_counts(np.array([7.0, 2.0]))
    assert actual == pytest.approx([7, 0, 0, 2, np.nan], nan_ok=True)


@given(st.integers(0, 1000), st.floats(-70, 70).map(lambda degrees: round(degrees, 9)))
def test_sum_counts_any_two_partitions_conserve_the_total(seed, south):
    rng, extent = np.random.default_rng(seed), shapely.box(0, south, 0.1, south + 0.1)

    def make_partition():
        centres = shapely.multipoints(rng.uniform((0, south), (0.1, south + 0.1), (8, 2)))
        cells = shapely.get_parts(shapely.voronoi_polygons(centres, extend_to=extent))
        return shapely.intersection(cells, extent)

    counts = rng.uniform(0, 1000, 8)
    overlaps = SourceLayer(make_partition()).compute_overlaps(make_partition())
    assert overlaps.sum_counts(counts).sum() == pytest.approx(counts.sum())
