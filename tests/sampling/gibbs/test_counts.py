"""Poisson and negative binomial counts against quadrature."""

import numpy as np
import numpyro.distributions as dist
from scipy import stats

import bayesreg as br
from tests.monte_carlo import assert_moments, grid_moments, midpoints
from tests.sampling.gibbs.draws import by_gibbs, stacked


def negative_binomial(eta, dispersion):
    return stats.nbinom(1 / dispersion, 1 / (1 + dispersion * np.exp(eta)))


def test_rows_of_tiny_weight_leave_a_learned_scale_its_posterior():
    """A precision far below the square of its row's weight would swamp the misfit."""
    rng = np.random.default_rng(0)
    x, weights = rng.standard_normal(30), np.repeat([1e-3, 1e-5, 1e-200, 1], [3, 3, 1, 23])
    y = negative_binomial(0.7 * x, 0.5).rvs(random_state=rng)

    def log_density(points):
        w, log_scale = points.T
        prior = stats.norm.logpdf(log_scale, -2, 0.5) + stats.norm.logpdf(w, 0, np.exp(log_scale))
        return prior + negative_binomial(w[:, None] * x, 0.5).logpmf(y) @ weights

    options = {"family": "negative_binomial", "dispersion": 0.5, "intercept": False}
    prior = br.Gaussian(dist.LogNormal(-2, 0.5))
    draws = by_gibbs(x[:, None], y, prior, weights=weights, weight_type="frequency", **options)
    exact = grid_moments(log_density, midpoints(-1, 2, 300), midpoints(-5, 1, 40))
    assert_moments(stacked(draws["w"], np.log(draws["scale"])), *exact)
