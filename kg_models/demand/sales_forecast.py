"""A forecast of the logarithm of sales: kriging blended with extra trees, and its cross-validation."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from kg_core.array_types import BoolArray, Float64Array, IntArray
from kg_core.cancellation import raise_if_cancelled
from kg_models.demand.extra_trees import fit_extra_trees
from kg_models.demand.kriging import fit_kriging

INTERVAL_COVERAGE = 0.8
NEIGHBOUR_COUNT = 5
LOCATION_DRIVER = "results of nearby stores"

_MAX_TEN_FOLD_STORES = 150
_BATCH_SIZE = 500
_BLEND_PRIOR_DEVIATION = 0.2
# The trees split on the position along four compass axes, in kilometres.
_AXES = np.array([[1, 0], [0, 1], [0.7, 0.7], [0.7, -0.7]]).T


@dataclass(frozen=True)
class SiteFeatures:
    """`values` is `(site_count, feature_count)`, NaN where missing. `km` is `(site_count, 2)`.

    For each feature, `drivers` is the name under which its effect is reported, `groups` names the
    features that share a prior variance, and `is_attribute` marks a column of the user's own.
    """

    values: Float64Array
    km: Float64Array
    drivers: list[str]
    groups: list[str]
    is_attribute: BoolArray

    def select_sites(self, rows: IntArray | BoolArray) -> "SiteFeatures":
        return replace(self, values=self.values[rows], km=self.km[rows])


@dataclass(frozen=True)
class Prediction:
    """In logarithms. `log_values` is the model's intercept plus the sum of `effects`."""

    log_values: Float64Array
    deviations: Float64Array
    effects: dict[str, Float64Array]


class SalesModel:
    """Fitted to the `(store_count,)` logarithms of the stores' sales."""

    def __init__(self, stores: SiteFeatures, log_sales: Float64Array) -> None:
        known = np.ma.masked_invalid(stores.values)
        self._means, deviations = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        # A feature that does not vary among the stores is 0 for every site.
        self._scales = np.where(deviations > 1e-6, deviations, np.inf)
        # Surroundings are not extrapolated, but a store's size is.
        self._lows = np.where(stores.is_attribute, -np.inf, known.min(axis=0).filled(0))
        self._highs = np.where(stores.is_attribute, np.inf, known.max(axis=0).filled(0))
        self._sales_scale = max(float(log_sales.std()), 1e-9)
        targets = (log_sales - log_sales.mean()) / self._sales_scale
        features = self._standardize_features(stores)
        groups = np.unique(stores.groups, return_inverse=True)[1]
        self._kriging = fit_kriging(features, groups, stores.km, targets)

        # Trees approximate a strong proportional effect poorly, so those of attributes are removed.
        self._attribute_coefficients = self._kriging.coefficients * stores.is_attribute
        tree_targets = targets - features @ self._attribute_coefficients
        feature_weights = np.append(np.bincount(groups)[groups] ** -0.5, [0.25] * _AXES.shape[1])
        self._trees, out_of_bag = fit_extra_trees(
            np.hstack([features, stores.km @ _AXES]), tree_targets, feature_weights
        )
        self._tree_weight = _estimate_blend_weight(
            self._kriging.leave_one_out_residuals, tree_targets - out_of_bag
        )
        intercept = self._blend_terms(self._kriging.intercept, self._trees.intercept)
        self.intercept = float(log_sales.mean() + intercept)

    def predict_sales(self, sites: SiteFeatures) -> Prediction:
        features, coefficients = self._standardize_features(sites), self._kriging.coefficients
        batches = zip(_split_rows(features), _split_rows(sites.km), strict=True)
        spatial_terms, variances = np.hstack(
            [self._kriging.predict_residuals(*batch) for batch in batches]
        )
        tree_terms = self._trees.compute_contributions(np.hstack([features, sites.km @ _AXES]))
        feature_terms, axis_terms = np.hsplit(tree_terms, [features.shape[1]])
        terms = self._blend_terms(
            features * coefficients, feature_terms + features * self._attribute_coefficients
        )
        effects = {LOCATION_DRIVER: self._blend_terms(spatial_terms, axis_terms.sum(axis=1))}
        for driver, column in zip(sites.drivers, terms.T, strict=True):
            effects[driver] = effects.get(driver, 0) + column
        # An unknown value may be anything that the stores have, with a standardised variance of 1.
        variances = variances + np.isnan(sites.values) @ coefficients**2
        log_values = self.intercept + np.sum(list(effects.values()), axis=0)
        return Prediction(log_values, np.sqrt(variances) * self._sales_scale, effects)

    def find_analogues(self, sites: SiteFeatures, count: int) -> IntArray:
        """Return the `(site_count, count)` most similar stores, in the features that matter most."""
        weights = np.sqrt(self._kriging.feature_variances)
        stores = self._kriging.features * weights
        return np.vstack(
            [
                np.argsort(cdist(batch * weights, stores), axis=1, kind="stable")[:, :count].copy()
                for batch in _split_rows(self._standardize_features(sites))
            ]
        )

    def _standardize_features(self, sites: SiteFeatures) -> Float64Array:
        clipped = np.clip(sites.values, self._lows, self._highs)
        return np.nan_to_num((clipped - self._means) / self._scales)

    def _blend_terms(
        self, kriged: Float64Array | float, from_trees: Float64Array | float
    ) -> Float64Array:
        blend = (1 - self._tree_weight) * kriged + self._tree_weight * from_trees
        return np.asarray(blend * self._sales_scale)


@dataclass(frozen=True)
class CrossValidation:
    """Each store's `(store_count,)` logarithmic predictions from the folds that leave it out.

    The 80% interval is the prediction plus or minus `interval_factor` deviations.
    """

    fold_count: int
    log_values: Float64Array
    deviations: Float64Array
    interval_factor: float
    nearest_stores_baseline: Float64Array
    poi_count_baseline: Float64Array


def cross_validate(
    stores: SiteFeatures, log_sales: Float64Array, poi_counts: Float64Array
) -> CrossValidation:
    """Refit the whole model for each fold. `poi_counts` is the input of one baseline."""
    fold_count = 10 if len(log_sales) <= _MAX_TEN_FOLD_STORES else 5
    folds = np.random.default_rng(0).permutation(len(log_sales)) % fold_count
    log_values, deviations, by_neighbours, by_pois = np.zeros((4, len(log_sales)))
    for fold in range(fold_count):
        raise_if_cancelled()
        is_test, training_sales = folds == fold, log_sales[folds != fold]
        training, test = stores.select_sites(~is_test), stores.select_sites(is_test)
        prediction = SalesModel(training, training_sales).predict_sales(test)
        log_values[is_test], deviations[is_test] = prediction.log_values, prediction.deviations
        by_neighbours[is_test] = predict_from_neighbours(training.km, training_sales, test.km)
        by_pois[is_test] = predict_from_count(
            poi_counts[~is_test], training_sales, poi_counts[is_test]
        )
    # The conformal quantile, at rank 0.8 (n + 1), of the normalised errors.
    errors = np.abs(log_sales - log_values) / deviations
    factor = float(np.quantile(errors, INTERVAL_COVERAGE, method="weibull"))
    return CrossValidation(fold_count, log_values, deviations, factor, by_neighbours, by_pois)


def predict_from_neighbours(
    store_km: Float64Array, log_sales: Float64Array, site_km: Float64Array
) -> Float64Array:
    return log_sales[KDTree(store_km).query(site_km, NEIGHBOUR_COUNT)[1]].mean(axis=1)


def predict_from_count(
    store_counts: Float64Array, log_sales: Float64Array, site_counts: Float64Array
) -> Float64Array:
    """Regress the logarithm of sales on that of a count."""
    centre = np.log1p(store_counts).mean()
    slope = np.linalg.lstsq(np.log1p(store_counts)[:, None] - centre, log_sales - log_sales.mean())[
        0
    ]
    return log_sales.mean() + slope * (np.log1p(site_counts) - centre)


def compute_r_squared(actual: Float64Array, predicted: Float64Array) -> float:
    return float(1 - np.mean((actual - predicted) ** 2) / actual.var())


def _split_rows(rows: Float64Array) -> list[Float64Array]:
    """Return at least one batch, so that no matrix has a row for every site and every store."""
    return np.array_split(rows, len(rows) // _BATCH_SIZE + 1)


def _estimate_blend_weight(kriging_errors: Float64Array, tree_errors: Float64Array) -> float:
    """Return the trees' least-squares weight on held-out errors, shrunk towards one half."""
    differences = kriging_errors - tree_errors
    penalty = np.mean((kriging_errors + tree_errors) ** 2) / 4 / _BLEND_PRIOR_DEVIATION**2 + 1e-12
    weight = (differences @ kriging_errors + penalty / 2) / (differences @ differences + penalty)
    return float(np.clip(weight, 0, 1))
