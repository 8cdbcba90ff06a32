from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from kg_models.demand.huff import HuffModel, compute_total_attraction, fit_decay
from kg_models.demand.site_selection import SiteSelectionProblem, select_sites


def make_market(seed, store_count, reach=3):
    """Return a model of 150 demand points in a square of side 6, and stores with their costs."""
    generator = np.random.default_rng(seed)
    stores, points = generator.uniform(0, 6, (store_count, 2)), generator.uniform(0, 6, (150, 2))
    distances = cdist(stores, points)
    costs = sparse.csr_array(np.where(distances <= reach, distances, 0))
    return HuffModel(generator.lognormal(size=150), reach), stores, costs


def test_allocate_demand_with_sizes_equals_shares_computed_by_hand():
    # Attractions are 2 / 2², 1 / 4² and the outside option's 1 / 4², which is 8 : 1 : 1.
    model = HuffModel(np.array([100.0]), reach=8)
    attraction = model.compute_attraction(sparse.csr_array([[2.0], [4.0]]), np.array([2, 1]))
    assert model.allocate_demand(attraction) == pytest.approx([80, 10])


@pytest.mark.parametrize("decay", [1.0, 2.0, 3.25])
def test_fit_decay_with_planted_sales_recovers_the_decay(decay):
    model, _, costs = make_market(0, 60)
    planted, sizes = HuffModel(model.demand, model.reach, decay), np.ones(60)
    noise = np.random.default_rng(1).lognormal(sigma=0.02, size=40)
    sales = 500 * planted.allocate_demand(planted.compute_attraction(costs, sizes))[:40] * noise
    fit = fit_decay(model, costs, sizes, np.arange(40), sales)
    assert (fit.decay, fit.sales_per_demand) == (decay, pytest.approx(500, rel=0.02))
    assert fit.r_squared > 0.95


def test_fit_decay_with_random_or_few_sales_claims_no_skill():
    model, _, costs = make_market(0, 60)
    sales = np.random.default_rng(1).lognormal(sigma=0.3, size=40)
    assert fit_decay(model, costs, np.ones(60), np.arange(40), sales).r_squared < 0
    assert fit_decay(model, costs, np.ones(60), np.arange(9), sales[:9]) is None


@pytest.mark.parametrize("seed", range(10))
def test_select_sites_on_small_problem_is_within_a_percent_of_the_exact_optimum(seed):
    model, stores, costs = make_market(seed, 22)
    attraction = model.compute_attraction(costs, np.ones(22)).toarray()
    own, competitors, candidates = attraction[:3].sum(0), attraction[3:8].sum(0), attraction[8:]
    conflicts = cdist(stores[8:], stores[8:]) <= 1.5

    def compute_gain(rows):
        after = own + candidates[list(rows)].sum(axis=0)
        return model.demand @ (after / (1 + after + competitors) - own / (1 + own + competitors))

    feasible = [
        rows for rows in combinations(range(14), 4) if conflicts[np.ix_(rows, rows)].sum() == 4
    ]
    total = compute_total_attraction(sparse.csr_array(attraction[:8]))
    problem = SiteSelectionProblem(
        sparse.csr_array(candidates), model.demand, own, total, conflicts
    )
    rows = select_sites(problem, 4)
    assert tuple(sorted(rows)) in feasible
    assert compute_gain(rows) >= 0.99 * max(map(compute_gain, feasible))
