"""Universal kriging: a Gaussian process of ridge regression plus a spatially correlated residual.

The covariance of two sites is `1 + sum_g v_g <x_g, x'_g> / d_g + v_s exp(-km / range) + noise`,
for each group `g` of `d_g` standardised features. The variances and the range maximise the marginal
likelihood under log-normal priors (Rasmussen and Williams, 2006, section 5.4).
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize
from scipy.spatial.distance import cdist

from kg_core.array_types import Float64Array, IntArray

MAX_LIKELIHOOD_ROWS = 300
"""The variances are estimated on a sample of this size, since each step takes cubic time."""

# Prior medians. Variances are shares of the target's variance.
_GROUP_VARIANCE, _SPATIAL_VARIANCE, _NOISE_VARIANCE, _RANGE_KM = 0.07, 0.15, 0.25, 2.0
_PRIOR_LOG_DEVIATION = 1.3
_OUTLIER_Z_SCORE = 2.0


@dataclass(frozen=True)
class Kriging:
    """`feature_variances` are the prior variances of `coefficients`."""

    features: Float64Array
    site_km: Float64Array
    feature_variances: Float64Array
    spatial_variance: float
    noise_variance: float
    range_km: float
    precision: Float64Array
    dual_weights: Float64Array

    @property
    def intercept(self) -> float:
        return float(self.dual_weights.sum())

    @property
    def coefficients(self) -> Float64Array:
        return self.feature_variances * (self.features.T @ self.dual_weights)

    @property
    def leave_one_out_residuals(self) -> Float64Array:
        return self.dual_weights / np.diag(self.precision)

    def predict_residuals(
        self, features: Float64Array, site_km: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        """Return each site's spatial term, and the variance of its whole prediction."""
        spatial = self.spatial_variance * np.exp(-cdist(site_km, self.site_km) / self.range_km)
        covariance = 1 + (features * self.feature_variances) @ self.features.T + spatial
        prior = 1 + features**2 @ self.feature_variances + self.spatial_variance
        explained = ((covariance @ self.precision) * covariance).sum(axis=1)
        return spatial @ self.dual_weights, np.maximum(prior - explained, 0) + self.noise_variance


def fit_kriging(
    features: Float64Array, groups: IntArray, site_km: Float64Array, targets: Float64Array
) -> Kriging:
    """Fit standardised `targets`. `groups` numbers each feature's group from 0, without gaps."""
    sample = np.random.default_rng(0).permutation(len(targets))[:MAX_LIKELIHOOD_ROWS]
    parameters = _estimate_parameters(features[sample], groups, site_km[sample], targets[sample])
    spatial_variance, noise_variance, range_km = parameters[-3:].tolist()
    feature_variances = (parameters[:-3] / np.bincount(groups))[groups]
    covariance = 1 + (features * feature_variances) @ features.T
    covariance += spatial_variance * np.exp(-cdist(site_km, site_km) / range_km)
    covariance[np.diag_indices_from(covariance)] += noise_variance
    precision, _ = _invert_covariance(covariance)
    # Huber's weights, as extra noise: one exceptional site must not move its neighbours' forecasts.
    variances = 1 / np.diag(precision)
    z_scores = np.abs(precision @ targets) * np.sqrt(variances)
    extra_noise = variances * np.maximum(z_scores / _OUTLIER_Z_SCORE - 1, 0)
    precision, _ = _invert_covariance(covariance + np.diag(extra_noise))
    return Kriging(
        features,
        site_km,
        feature_variances,
        spatial_variance,
        noise_variance,
        range_km,
        precision,
        precision @ targets,
    )


def _estimate_parameters(
    features: Float64Array, groups: IntArray, site_km: Float64Array, targets: Float64Array
) -> Float64Array:
    """Return each group's variance, then the spatial variance, the noise variance and the range."""
    distances, group_sizes = cdist(site_km, site_km), np.bincount(groups)
    prior = np.log(
        [*[_GROUP_VARIANCE] * len(group_sizes), _SPATIAL_VARIANCE, _NOISE_VARIANCE, _RANGE_KM]
    )

    def compute_loss(log_parameters: Float64Array) -> tuple[float, Float64Array]:
        parameters = np.exp(log_parameters)
        spatial_variance, noise_variance, range_km = parameters[-3:]
        scaled = features * np.sqrt(parameters[:-3] / group_sizes)[groups]
        spatial = spatial_variance * np.exp(-distances / range_km)
        precision, log_determinant = _invert_covariance(
            1 + scaled @ scaled.T + spatial + noise_variance * np.eye(len(targets))
        )
        weights = precision @ targets
        slope = precision - np.outer(weights, weights)
        spatial *= slope
        gradient = [
            *np.bincount(groups, ((slope @ scaled) * scaled).sum(axis=0)),
            spatial.sum(),
            noise_variance * np.trace(slope),
            (spatial * distances).sum() / range_km,
        ]
        z_scores = (log_parameters - prior) / _PRIOR_LOG_DEVIATION
        loss = targets @ weights + log_determinant + z_scores @ z_scores
        return float(loss) / 2, np.array(gradient) / 2 + z_scores / _PRIOR_LOG_DEVIATION

    bounds = list(zip(prior - 7, prior + 5, strict=True))
    result = optimize.minimize(
        compute_loss, prior, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-4}
    )
    return np.exp(result.x)


def _invert_covariance(covariance: Float64Array) -> tuple[Float64Array, float]:
    """Return the inverse and the logarithm of the determinant."""
    factor = linalg.cholesky(covariance, lower=True, check_finite=False)
    triangle, _ = linalg.lapack.dpotri(factor, lower=True)
    return triangle + np.tril(triangle, -1).T, 2 * float(np.log(np.diag(factor)).sum())
