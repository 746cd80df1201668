"""`GeneralizedDoublePareto(alpha=None)`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesreg as br
from tests.monte_carlo import assert_mean, assert_moments, midpoints

Z = np.array([9.0, 0.3, -0.5, 1.2, 0.1, -1.6])


def orthonormal(prior):
    return br.Model.from_arrays(
        np.eye(len(Z)), Z, intercept=False, standardize=False, sigma=1.0, prior=prior
    )


@pytest.mark.parametrize("sampler", ["gibbs", pytest.param("nuts", marks=pytest.mark.long)])
def test_alpha_and_the_coefficients_against_quadrature(sampler):
    log_alpha, w = midpoints(np.log(0.7), np.log(30), 300), midpoints(-9, 17, 5200)
    alpha = np.exp(log_alpha)[:, None, None]
    joint = stats.lomax(alpha, scale=0.4 * alpha).pdf(np.abs(w)) * stats.norm.pdf(Z[:, None] - w)
    mass = special.softmax(np.log(joint.sum(axis=2)).sum(axis=1))
    mean, square = (mass @ (joint @ w**k / joint.sum(axis=2)) for k in (1, 2))
    model = orthonormal(br.GeneralizedDoublePareto(None, scale=0.4))
    draws = model.sample(seed=0, sampler=sampler).idata["posterior"]
    assert_moments(draws["w"].values, mean, np.sqrt(square - mean**2))
    assert_mean(np.log(draws["alpha"].values), mass @ log_alpha)


@pytest.mark.parametrize("sampler", ["gibbs", pytest.param("nuts", marks=pytest.mark.long)])
def test_a_default_scale_against_importance_sampling_from_the_prior(sampler):
    """The prior's draws come from its density, with which neither engine shares its variables."""
    model = orthonormal(br.GeneralizedDoublePareto(None))
    prior = model.sample_prior(20_000, seed=0).idata["prior"]
    alpha, scale = (prior[name].values[0] for name in ("alpha", "scale"))
    w, logs = midpoints(-9, 17, 1300), np.zeros(len(alpha))
    for some in np.array_split(np.arange(len(alpha)), 20):
        law = stats.lomax(alpha[some, None], scale=(alpha * scale)[some, None])
        cells = law.cdf(np.abs(w) + 0.01) - law.cdf(np.abs(w) - 0.01)
        logs[some] = np.log(cells @ stats.norm.pdf(Z - w[:, None])).sum(axis=1)
    mass = special.softmax(logs)
    draws = model.sample(seed=0, sampler=sampler).idata["posterior"]
    for name, values in {"alpha": np.log(alpha), "scale": np.log(scale)}.items():
        error = np.linalg.norm(mass * (values - mass @ values))
        assert_mean(np.log(draws[name].values), mass @ values, error)


def test_the_prior_r2_does_not_depend_on_alpha():
    X = np.random.default_rng(0).standard_normal((50, 256))
    prior = br.Model.from_arrays(X, X[:, 0]).sample_prior(4000, seed=0)
    alpha, r2 = prior.idata["prior"]["alpha"].values[0], np.ravel(prior.r2)
    for among in (alpha < 2, (alpha > 2) & (alpha < 10), alpha > 10):
        assert 0.3 < np.median(r2[among]) < 0.7


def test_modes_hold_alpha_at_its_prior_median(diabetes):
    learned, held = (
        br.Model("y ~ .", diabetes, prior=br.GeneralizedDoublePareto(a)) for a in (None, 21**0.5)
    )
    assert_allclose(learned.map(5.0).coef, held.map(5.0).coef)
    assert (learned.map(5.0).coef == 0).any()
    assert learned.at(5.0).prior == held.at(5.0).prior
