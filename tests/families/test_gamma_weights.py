"""Precision weights in the gamma family: a row's shape is multiplied by its weight."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats

import bayesreg as br
from tests.monte_carlo import assert_moments, grid_moments, midpoints

RNG = np.random.default_rng(0)
X, CLAIMS = RNG.normal(size=(120, 2)), RNG.integers(1, 40, 120)
DISPERSION = 2.0
Y = np.exp(1 + X @ [0.4, 0.0]) * RNG.gamma(CLAIMS / DISPERSION, DISPERSION / CLAIMS)
LAW = sm.families.Gamma(sm.families.links.Log())


def fit(weights=CLAIMS, columns=X, **options):
    stated = {"family": "gamma", "weight_type": "precision", "prior": br.Laplace()}
    return br.Model.from_arrays(columns, Y, weights=weights, **stated | options)


def log_density(eta, dispersion):
    shape = CLAIMS / dispersion
    return stats.gamma.logpdf(Y, shape, scale=np.exp(eta) / shape)


def test_the_mode_is_that_of_variance_weights():
    theirs = sm.GLM(Y, sm.add_constant(X), LAW, var_weights=CLAIMS).fit(tol=1e-13)
    mode = fit().map(0)
    assert_allclose([mode.intercept, *mode.coef], theirs.params, atol=1e-7)
    eta = np.log(theirs.mu)
    best = optimize.minimize_scalar(lambda x: -log_density(eta, x).sum(), bounds=(0.1, 20))
    assert fit().at(0.1).dispersion == pytest.approx(best.x, rel=1e-4)


def test_the_log_posterior_is_that_of_scipys_gamma():
    model = fit(prior=br.Uniform(), dispersion=DISPERSION)
    points = [(1.0, np.array([0.4, 0.0])), (0.8, np.array([0.1, 0.3]))]
    ours = [model.log_posterior(w, intercept) for intercept, w in points]
    theirs = [log_density(intercept + X @ w, DISPERSION).sum() for intercept, w in points]
    assert_allclose(np.diff(ours), np.diff(theirs))


def test_the_unit_of_the_weights_changes_only_the_dispersion():
    usual, scaled = fit(), fit(1e6 * CLAIMS)
    assert_allclose(scaled.path().lams, usual.path().lams, rtol=1e-6)
    assert_allclose(scaled.map(0.5).coef, usual.map(0.5).coef, atol=1e-6)
    assert scaled.at(0.5).dispersion == pytest.approx(1e6 * usual.at(0.5).dispersion, rel=1e-6)
    assert_allclose(*(x.sample_prior(50, seed=0).r2 for x in (usual, scaled)), rtol=1e-6)
    assert_allclose(*(br.cross_validate(x, seed=0).table["error"] for x in (usual, scaled)), 1e-5)


@pytest.mark.long
def test_the_posterior_is_that_of_quadrature():
    posterior = fit(columns=X[:, :1], prior=br.Uniform()).sample(seed=0)
    drawn = [posterior.idata.posterior[name].values for name in ("intercept", "w", "dispersion")]
    axes = midpoints(0.75, 1.25, 40), midpoints(0.15, 0.65, 40), midpoints(0.7, 5, 50)
    a, b, dispersion = np.meshgrid(*axes, indexing="ij", sparse=True)
    each = log_density(a[..., None] + b[..., None] * X[:, 0], dispersion[..., None])
    logs = each.sum(axis=-1) + stats.t.logpdf(dispersion, 3, scale=CLAIMS.mean())
    assert_moments(np.dstack(drawn), *grid_moments(lambda _: logs.ravel(), *axes))
    intercept, w, dispersion = (values[0, 0] for values in drawn)
    pointwise = posterior.idata.log_likelihood["y"][0, 0]
    assert_allclose(pointwise, log_density(intercept + X[:, :1] @ w, dispersion), rtol=1e-5)
