"""Tall regressions, whose sweeps run on a reduced working Gaussian, against quadrature."""

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import special, stats

import bayesreg as br
from bayesreg.engines.choice import for_sampling
from bayesreg.engines.gibbs.corrected import is_corrected
from tests.engines.gibbs.draws import grid_mean, sampled, spiked_axis, stacked
from tests.monte_carlo import assert_mean, assert_moments, grid_moments, midpoints


def on_reduced_rows(x, y, prior, draws=1000, **options):
    model = br.Model.from_arrays(x[:, None], y, prior=prior, standardize=False, **options)
    assert is_corrected(for_sampling(model._regression))
    return sampled(model, draws)


def logistic(eta, y):
    return y * eta - np.logaddexp(0, eta)


@pytest.mark.parametrize("outlier", [780.0, pytest.param(9999.0, marks=pytest.mark.long)])
def test_a_row_whose_odds_overflow_does_not_bound_the_coefficient(outlier):
    rng = np.random.default_rng(0)
    x = np.append(outlier, rng.standard_normal(999))
    y = 1.0 * (rng.random(1000) < special.expit(x))

    def log_density(w):
        return logistic(w * x, y).sum(axis=1) - w[:, 0] ** 2 / 50

    draws = on_reduced_rows(x, y, br.Gaussian(5.0), family="binomial", intercept=False)
    assert_moments(draws["w"], *grid_moments(log_density, midpoints(0.3, 1.8)))


def test_the_skew_of_a_logistic_posterior_with_few_events():
    """A working Gaussian has no skew, so that is what the correction adds."""
    rng = np.random.default_rng(0)
    x, offset = rng.standard_normal(400), rng.normal(0, 0.5, 400)
    y = 1.0 * (rng.random(400) < special.expit(0.5 * x - 2 + offset))

    def log_density(points):
        eta = points[:, :1] + points[:, 1:] * x + offset
        return logistic(eta, y).sum(axis=1) - np.abs(points[:, 1])

    axes = midpoints(-3.2, -1, 40), midpoints(-0.5, 1.5, 100)
    mean, sd = grid_moments(log_density, *axes)
    skew = grid_mean(log_density, lambda theta: ((theta - mean) / sd) ** 3, *axes)
    draws = on_reduced_rows(x, y, br.Laplace(1.0), 10_000, family="binomial", offset=offset)
    theta = stacked(draws["intercept"], draws["w"])
    assert_moments(theta, mean, sd)
    assert_mean(((theta - mean) / sd) ** 3, skew)


@pytest.mark.long
def test_spike_and_slab_for_many_weighted_poisson_counts():
    rng = np.random.default_rng(0)
    x, offset, weights = rng.standard_normal(500), rng.normal(0, 0.5, 500), rng.uniform(0.5, 2, 500)
    y = rng.poisson(np.exp(0.15 * x - 1.5 + offset))
    intercepts, (slopes, prior) = midpoints(-2.2, -0.9, 50), spiked_axis(-0.5, 0.7, 60, 0.3, 0.5)

    def log_density(points):
        eta = points[:, :1] + points[:, 1:] * x + offset
        return (y * eta - np.exp(eta)) @ weights + np.tile(prior, len(intercepts))

    def summaries(theta):
        return np.concatenate([theta, theta**2, theta[..., 1:] != 0], axis=-1)

    options = {"family": "poisson", "offset": offset, "weights": weights}
    slab = br.SpikeSlab(0.3, scale=0.5)
    draws = on_reduced_rows(x, y, slab, 4000, weight_type="frequency", **options)
    exact = grid_mean(log_density, summaries, intercepts, slopes)
    assert_mean(summaries(stacked(draws["intercept"], draws["w"])), exact)


@pytest.mark.long
def test_the_dispersion_of_many_weighted_counts():
    rng = np.random.default_rng(0)
    x, weights = rng.standard_normal(500), rng.uniform(0.5, 2, 500)
    y = rng.negative_binomial(2, 2 / (2 + np.exp(0.5 * x + 0.5)))

    def log_density(points):
        mean, size = np.exp(points[:, :1] + points[:, 1:2] * x), np.exp(-points[:, 2:])
        prior = stats.norm.logpdf(points[:, 1:], [0, -1], [0.3, 0.8]).sum(axis=1)
        return stats.nbinom.logpmf(y, size, size / (size + mean)) @ weights + prior

    options = {"family": "negative_binomial", "dispersion": dist.LogNormal(-1, 0.8)}
    options |= {"weights": weights, "weight_type": "frequency"}
    draws = on_reduced_rows(x, y, br.Gaussian(0.3), 4000, **options)
    axes = midpoints(0.1, 0.9, 24), midpoints(0.1, 0.9, 24), midpoints(-2, 0.4, 24)
    exact = grid_moments(log_density, *axes)
    assert_moments(stacked(draws["intercept"], draws["w"], np.log(draws["dispersion"])), *exact)
