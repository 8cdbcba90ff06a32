"""The forecast model, on planted patterns."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from kg_models.demand.extra_trees import fit_extra_trees
from kg_models.demand.kriging import fit_kriging
from kg_models.demand.sales_forecast import (
    SalesModel,
    SiteFeatures,
    compute_r_squared,
    cross_validate,
)


def make_sites(rng, count):
    names = ["density", "noise", "size"]
    values, km = rng.normal(size=(count, 3)), rng.uniform(0, 10, (count, 2))
    return SiteFeatures(values, km, names, names, np.array([False, False, True]))


def test_extra_trees_step_function_is_attributed_to_its_feature():
    features = np.random.default_rng(0).normal(size=(150, 4))
    targets = 3.0 * (features[:, 2] > 0)
    trees, out_of_bag = fit_extra_trees(features, targets, np.ones(4))
    contributions = trees.compute_contributions(np.array([[0, 0, 1.0, 0], [0, 0, -1.0, 0]]))
    assert trees.intercept + contributions.sum(axis=1) == pytest.approx([3, 0], abs=0.1)
    assert np.abs(contributions[:, [0, 1, 3]]).max() < 0.1
    assert compute_r_squared(targets, out_of_bag) > 0.9


def test_extra_trees_pure_noise_has_no_out_of_bag_skill():
    rng = np.random.default_rng(0)
    targets = rng.normal(size=100)
    _, out_of_bag = fit_extra_trees(rng.normal(size=(100, 4)), targets, np.ones(4))
    assert compute_r_squared(targets, out_of_bag) < 0.05


def test_kriging_spatial_pattern_matches_scikit_learn():
    km, site_km = np.random.default_rng(0).uniform(0, 6, (2, 40, 2))
    targets = np.sin(km[:, 0]) + np.resize([0.5, -0.5], 40)
    model = fit_kriging(np.zeros((40, 1)), np.zeros(1, int), km, targets)
    kernel = ConstantKernel(1) + model.spatial_variance * Matern(model.range_km, nu=0.5)
    reference = GaussianProcessRegressor(kernel, alpha=model.noise_variance, optimizer=None)
    means, deviations = reference.fit(km, targets).predict(site_km, return_std=True)
    terms, variances = model.predict_residuals(np.zeros((40, 1)), site_km)
    assert model.intercept + terms == pytest.approx(means, abs=1e-6)
    assert variances == pytest.approx(deviations**2 + model.noise_variance, abs=1e-6)


def test_sales_model_planted_effects_are_recovered_with_80_percent_coverage():
    rng = np.random.default_rng(0)
    sites = make_sites(rng, 1200)
    log_sales = 10 + sites.values @ [0.5, 0, 0.8] + rng.normal(0, 0.2, 1200)
    is_store = np.arange(1200) < 200
    stores, candidates = sites.select_sites(is_store), sites.select_sites(~is_store)
    validation = cross_validate(stores, log_sales[is_store], np.ones(200))
    prediction = SalesModel(stores, log_sales[is_store]).predict_sales(candidates)
    errors = np.abs(prediction.log_values - log_sales[~is_store])
    assert 0.75 < np.mean(errors < validation.interval_factor * prediction.deviations) < 0.85
    slope = np.polyfit(candidates.values[:, 2], prediction.effects["size"], 1)[0]
    assert slope == pytest.approx(0.8, abs=0.05)
    assert np.abs(prediction.effects["noise"]).mean() < 0.03


def test_cross_validate_pure_noise_reports_no_skill():
    rng = np.random.default_rng(0)
    log_sales = rng.normal(size=40)
    validation = cross_validate(make_sites(rng, 40), log_sales, np.ones(40))
    assert compute_r_squared(log_sales, validation.log_values) < 0.1
