import numpy as np
import pytest

from kg_core.errors import InputError
from kg_models.base import RankingTarget
from kg_models.evaluation.splits import split_for_test
from kg_models.premises.protocol import PremisesSplit, measure_premises, split_premises
from tests.support.cities import make_city


def create_split(point_count):
    """Points about 330 m apart on a line. Brand 0 owns points 0 and 30."""
    lon_lat = np.column_stack([np.arange(point_count) * 0.003, np.zeros(point_count)])
    brands = np.ones(point_count, int)
    brands[[0, 30]] = 0
    return PremisesSplit(make_city([("A", 0)]), lon_lat, brands, brands, [RankingTarget(0, 0)])


def test_metrics_with_known_order_equal_hand_computed_values():
    metrics = measure_premises(lambda _: -np.arange(42.0), create_split(42))
    expected = 1 / 2, 1 / (1 + 1 / np.log2(3)), (40 + 11) / 80, 2 / 3
    assert np.ravel(metrics) == pytest.approx(expected)


def test_metrics_with_all_scores_tied_equal_chance():
    metrics = measure_premises(lambda _: np.zeros(80), create_split(80))
    assert (metrics.recall[0], metrics.auc[0], metrics.near_auc[0]) == (20 / 80, 0.5, 0.5)


def test_split_vacates_every_test_site_of_paper(sample):
    split = split_premises(sample)
    assert set(split.visible.pois["id"]) <= set(split_for_test(sample, "paper").visible.pois["id"])
    assert len(split.lon_lat) == sample.pois.height - split.visible.pois.height


def test_split_without_chains_is_refused():
    with pytest.raises(InputError, match="too small for the premises protocol"):
        split_premises(make_city([("A", 0), ("B", 1)]))
