"""Poisson and negative binomial counts against quadrature."""

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats

import bayesreg as br
from tests.engines.gibbs.draws import by_gibbs, grid_mean, sampled, spiked_axis, stacked
from tests.monte_carlo import assert_mean, assert_moments, grid_moments, midpoints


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


def small_table(law, n=18):
    """Return two correlated columns, counts, an offset and fractional weights."""
    rng = np.random.default_rng(0)
    X, offset = rng.standard_normal((n, 2)) + rng.standard_normal((n, 1)), rng.normal(0, 0.5, n)
    y = law(0.5 + 0.3 * X[:, 0] + offset).rvs(random_state=rng)
    return X, y, offset, np.linspace(0.3, 2, n)


@pytest.mark.parametrize(
    ("options", "law"),
    [
        ({"family": "poisson"}, lambda eta: stats.poisson(np.exp(eta))),
        pytest.param(
            {"family": "negative_binomial", "dispersion": 0.3},
            lambda eta: negative_binomial(eta, 0.3),
            marks=pytest.mark.long,
        ),
    ],
    ids=["poisson", "negative_binomial"],
)
def test_spike_and_slab_with_weights_and_an_offset(options, law):
    X, y, offset, weights = small_table(law)
    inclusion, factors = np.array([0.2, 0.6]), np.array([1.0, 2.0])
    (first, of_first), (second, of_second) = (
        spiked_axis(-1.2, 1.2, 36, *pair) for pair in zip(inclusion, 0.6 / factors, strict=True)
    )
    intercepts = midpoints(-1.5, 2.1, 30)

    def log_density(points):
        eta = points[:, :1] + points[:, 1:] @ X.T + offset
        prior = np.tile(np.add.outer(of_first, of_second).ravel(), len(intercepts))
        return law(eta).logpmf(y) @ weights + prior

    def summaries(theta):
        return np.concatenate([theta, theta**2, theta[..., 1:] != 0], axis=-1)

    options = options | {"offset": offset, "weights": weights, "weight_type": "frequency"}
    draws = by_gibbs(X, y, br.SpikeSlab(inclusion, scale=0.6), penalty_factors=factors, **options)
    exact = grid_mean(log_density, summaries, intercepts, first, second)
    assert_mean(summaries(stacked(draws["intercept"], draws["w"])), exact)


@pytest.mark.parametrize("misfit", ["excess zeros", "outlier", "huge and overdispersed"])
def test_poisson_counts_that_fit_badly_still_mix(misfit):
    """With so many events the posterior is normal about the maximum of the likelihood."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 3))
    y = {
        "excess zeros": rng.poisson(np.exp(6 + X[:, 0])) * (rng.random(80) > 0.25),
        "outlier": np.append(500_000, rng.poisson(2, 79)),
        "huge and overdispersed": np.exp(12 + X[:, 0] + 2 * rng.standard_normal(80)).round(),
    }[misfit]
    X[0] = 0.3
    exact = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit()
    draws = by_gibbs(X, y, br.Gaussian(100.0), family="poisson")
    assert_moments(stacked(draws["intercept"], draws["w"]), exact.params, exact.bse)


@pytest.mark.parametrize(("outlier", "dispersion"), [(300, 0.1), (1, 0.002)])
def test_large_counts_that_a_fixed_dispersion_fits_badly_still_mix(outlier, dispersion):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(60)
    y = negative_binomial(8 + x, 0.5).rvs(random_state=rng) * np.r_[outlier, np.ones(59)]
    family = sm.families.NegativeBinomial(alpha=dispersion)
    near = sm.GLM(y, sm.add_constant(x), family).fit(method="newton", start_params=[9, 1])

    def log_density(points):
        likelihood = negative_binomial(points[:, :1] + points[:, 1:] * x, dispersion).logpmf(y)
        return likelihood.sum(axis=1) - points[:, 1] ** 2 / 2

    axes = near.params[:, None] + near.bse[:, None] * midpoints(-8, 8, 60)
    options = {"family": "negative_binomial", "dispersion": dispersion}
    draws = by_gibbs(x[:, None], y, br.Gaussian(1.0), **options)
    assert_moments(stacked(draws["intercept"], draws["w"]), *grid_moments(log_density, *axes))


@pytest.mark.parametrize("level", [0, 16], ids=["small counts", "counts in the millions"])
def test_a_learned_dispersion_with_weights_and_an_offset(level):
    X, y, offset, weights = small_table(lambda eta: negative_binomial(eta + level, 0.8))

    def log_density(points):
        eta, log_dispersion = points[:, :1] + points[:, 1:2] * X[:, 0] + offset, points[:, 2:]
        prior = stats.norm.logpdf(points[:, 2], -1, 0.8) - np.abs(points[:, 1]) / 0.5
        return negative_binomial(eta, np.exp(log_dispersion)).logpmf(y) @ weights + prior

    options = {"family": "negative_binomial", "dispersion": dist.LogNormal(-1, 0.8)}
    options |= {"offset": offset, "weights": weights, "weight_type": "frequency"}
    draws = by_gibbs(X[:, :1], y, br.Laplace(0.5), **options)
    axes = level + midpoints(-2, 3, 30), midpoints(-1.5, 1.5, 100), midpoints(-5, 2.5, 20)
    exact = grid_moments(log_density, *axes)
    assert_moments(stacked(draws["intercept"], draws["w"], np.log(draws["dispersion"])), *exact)


@pytest.mark.long
def test_a_learned_dispersion_beside_random_intercepts():
    X, y, offset, weights = small_table(lambda eta: negative_binomial(eta, 0.8))
    level, (nodes, masses) = np.arange(len(y)) % 6, special.roots_hermitenorm(30)

    def log_density(points):
        """Each level's effect is integrated out by Gauss-Hermite quadrature."""
        eta, dispersion = points[:, :1] + points[:, 1:2] * X[:, 0] + offset, np.exp(points[:, 2:])
        rows = (negative_binomial(eta + 0.5 * u, dispersion).logpmf(y) * weights for u in nodes)
        levels = special.logsumexp([x @ np.eye(6)[level] for x in rows], 0, masses[:, None, None])
        return levels.sum(axis=1) + stats.norm.logpdf(points[:, 1:], [0, -1], [0.5, 0.8]).sum(1)

    data = pd.DataFrame({"x": X[:, 0], "g": level, "y": y})
    options = {"family": "negative_binomial", "dispersion": dist.LogNormal(-1, 0.8)}
    options |= {"offset": offset, "weights": weights, "weight_type": "frequency"}
    prior = dict.fromkeys([".", "1|g"], br.Gaussian(0.5))
    draws = sampled(br.Model("y ~ x + (1|g)", data, prior=prior, standardize=False, **options))
    axes = midpoints(-2.5, 3.5, 30), midpoints(-1.5, 1.8, 25), midpoints(-5, 2.5, 20)
    exact = grid_moments(log_density, *axes)
    assert_moments(stacked(draws["intercept"], draws["w"], np.log(draws["dispersion"])), *exact)
