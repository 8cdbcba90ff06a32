import numpy as np

from kg_models.registry import fit_ranker
from tests.support.cities import make_city


def test_score_ranks_own_regions_before_popular_ones():
    city = make_city([("A", 2), ("A", 3), ("A", 3), *[("B", 1)] * 5], regions=4)
    (scores,) = fit_ranker("repeat-popularity", city).score(np.array([0]))
    assert np.argsort(-scores).tolist() == [3, 2, 1, 0]
