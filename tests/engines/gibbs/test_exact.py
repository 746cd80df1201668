"""The engine against closed forms, enumeration and quadrature."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesreg as br
from bayesreg.engines import gibbs
from bayesreg.engines.choice import for_sampling
from bayesreg.engines.gibbs.kernels import polya_gamma
from bayesreg.engines.run import Run
from bayesreg.priors import Block
from tests.cases import simulated
from tests.monte_carlo import (
    LIMIT,
    assert_mean,
    assert_moments,
    grid_moments,
    midpoints,
    uncorrelated,
)


def sample(model, intercept_prior=None, **options):
    dense, (mean, sd) = for_sampling(model._regression), intercept_prior or (0.0, None)
    if sd:
        block = Block.plain("(intercept)", br.Gaussian(sd), dense.likelihood.n, 1)
        likelihood = dense.likelihood.shifted(mean * dense.X[:, :1])
        dense = replace(dense, blocks=(*dense.blocks, block), likelihood=likelihood)
    draws = gibbs.sample(dense, Run(seed=0, **options))
    draws.theta[..., 0, :] += mean
    return replace(draws, theta=draws.theta[..., 0])


def standardised(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def enumerated(Z, y, groups, sigma, scale, log_prior):
    """Each term's inclusion probability and mean, over all models, with a flat intercept."""
    y, logs, masks, means = y - y.mean(), [], [], []
    for chosen in itertools.product([False, True], repeat=max(groups) + 1):
        mask = np.array(chosen)[groups]
        covariance = sigma**2 * np.eye(len(y)) + scale**2 * Z[:, mask] @ Z[:, mask].T
        solved = np.linalg.solve(covariance, y)
        logs.append(log_prior(sum(chosen)) - (np.linalg.slogdet(covariance)[1] + y @ solved) / 2)
        masks.append(mask)
        means.append(scale**2 * mask * (Z.T @ solved))
    return special.softmax(logs) @ masks, special.softmax(logs) @ means


@pytest.mark.parametrize(
    ("n", "inclusion", "log_prior"),
    [
        (40, 0.3, lambda k: k * np.log(0.3 / 0.7)),
        (8, None, lambda k: special.betaln(1 + k, 11 - k)),
    ],
)
def test_spike_and_slab_against_enumeration(n, inclusion, log_prior):
    X, y = simulated("gaussian", n=n, p=10)
    X[:, 9] = X[:, 0]
    draws = sample(br.Model.from_arrays(X, y, prior=br.SpikeSlab(inclusion, scale=0.7), sigma=1.5))
    included, mean = enumerated(standardised(X), y, np.arange(10), 1.5, 0.7, log_prior)
    assert_mean(draws.variables["included"], included)
    assert_mean(draws.theta[..., 1:], mean)
    assert np.array_equal(draws.theta[..., 1:] != 0, draws.variables["included"])


def test_a_factor_enters_as_a_whole():
    X, y = simulated("gaussian", n=30, p=2)
    level = np.arange(30) % 3
    y += 1.2 * (level == 1)
    data = pd.DataFrame({"a": X[:, 0], "g": np.array(list("uvw"))[level], "b": X[:, 1], "y": y})
    draws = sample(br.Model("y ~ .", data, prior=br.SpikeSlab(expected=1, scale=0.7), sigma=1.2))
    Z = standardised(np.column_stack([X[:, 0], level == 1, level == 2, X[:, 1]]))
    included, mean = enumerated(Z, y, [0, 1, 1, 2], 1.2, 0.7, lambda k: -k * np.log(2))
    assert np.array_equal(*draws.variables["included"][..., 1:3].T)
    assert_mean(draws.variables["included"], included)
    assert_mean(draws.theta[..., 1:], mean)


@pytest.mark.parametrize("prior", [br.SpikeSlab(), br.Horseshoe()])
def test_an_effect_in_the_difference_of_two_near_copies_is_found(prior):
    rng = np.random.default_rng(0)
    X, noise = np.split(uncorrelated(rng, 200, 9), [8], axis=1)
    X[:, 1] = X[:, 0] + 0.03 * X[:, 1]
    y = 30 * (X[:, 0] - X[:, 1]) + noise[:, 0]
    summary = br.Model.from_arrays(X, y, prior=prior).sample(seed=0).summary()
    assert summary["lower"]["x0"] > 20
    assert summary["upper"]["x1"] < -20


@pytest.mark.parametrize(("n", "p"), [(60, 5), (5, 12), (10, 40)])
@pytest.mark.parametrize("intercept_prior", [None, (0.5, 0.2)])
def test_ridge_in_closed_form_with_a_flat_term(n, p, intercept_prior):
    X, y = simulated("gaussian", n=n, p=p)
    factors = np.linspace(0, 2, p)
    model = br.Model.from_arrays(X, y, prior=br.Gaussian(0.5), sigma=0.8, penalty_factors=factors)
    mean, sd = intercept_prior or (0.0, np.inf)
    Z = np.column_stack([np.ones(n), standardised(X)])
    covariance = np.linalg.inv(Z.T @ Z / 0.64 + np.diag([sd**-2, *factors / 0.25]))
    pull = Z.T @ (y - y.mean()) / 0.64 + np.eye(p + 1)[0] * mean / sd**2
    theta = sample(model, intercept_prior).theta
    assert_moments(theta, covariance @ pull, np.diag(covariance) ** 0.5)


@pytest.mark.parametrize(("n", "p"), [(60, 5), (10, 40)])
def test_exact_copies_under_a_prior_1e8_times_as_wide_as_the_noise(n, p):
    """The normal equations have no digits left here, so the answer comes from the SVD."""
    X, y = simulated("gaussian", n=n, p=p)
    X[:, 1] = X[:, 0]
    model = br.Model.from_arrays(X, y, prior=br.Gaussian(1e8), sigma=1.0)
    U, s, Vt = np.linalg.svd(standardised(X))
    seen = np.sum(s > 1e-9)
    along = sample(model).theta[..., 1:] @ Vt.T
    assert_moments(along[..., :seen], U[:, :seen].T @ y / s[:seen], 1 / s[:seen])
    assert_moments(along[..., seen:], 0.0, 1e8)


def test_no_penalised_term_gives_the_t_posterior_of_least_squares():
    import numpyro.distributions as dist

    X, y = simulated("gaussian", n=12, p=3)
    sigma = dist.LogUniform(1e-3, 1e3)
    draws = sample(br.Model.from_arrays(X, y, prior=br.Horseshoe(), penalty_factors=0, sigma=sigma))
    Z = standardised(X)
    w, (rss,) = np.linalg.lstsq(Z, y - y.mean())[:2]
    assert_moments(draws.theta[..., 1:], w, np.sqrt(np.diag(np.linalg.inv(Z.T @ Z)) * rss / 6))
    assert_mean(draws.variables["sigma"] ** -2, 8 / rss)
    assert list(draws.variables) == ["sigma"]


def test_separated_classes_against_quadrature():
    x = np.array([-1.5, -1.0, -0.4, 0.3, 0.6, 2.0])
    y, z = 1.0 * (x > 0.4), standardised(x)

    def log_density(points):
        eta = points[:, :1] + points[:, 1:] * z
        return (y * eta - np.logaddexp(0, eta)).sum(axis=1) - np.abs(points[:, 1]) / 10

    exact = grid_moments(log_density, midpoints(-160, 30, 700), midpoints(-10, 220, 700))
    model = br.Model.from_arrays(x[:, None], y, prior=br.Laplace(10.0), family="binomial")
    assert_moments(sample(model).theta, *exact)


def test_student_t_with_fractional_weights_and_no_intercept_against_quadrature():
    X, y = simulated("student_t", n=10, p=1)
    weights = np.linspace(0.1, 2.5, 10)
    z = X[:, 0] / np.sqrt(np.average(X[:, 0] ** 2, weights=weights))

    def log_density(w):
        return stats.t.logpdf(y, 3, w * z, 0.8) @ weights - np.abs(w[:, 0]) / 0.5

    options = {"family": "student_t", "sigma": 0.8, "df": 3, "intercept": False}
    options["weight_type"] = "frequency"
    model = br.Model.from_arrays(X, y, prior=br.Laplace(0.5), weights=weights, **options)
    assert_moments(sample(model).theta, *grid_moments(log_density, midpoints(-5, 5, 2000)))


@pytest.mark.parametrize(
    ("eta", "count"),
    [(0, 1), (1.5, 1), (-3.1, 1), (3.2, 3), (12, 1), (900, 1), (0, 17), (-5, 40), (30, 17)],
)
def test_polya_gamma_draws_have_the_right_laplace_transform(eta, count, monkeypatch):
    for name, value in vars(polya_gamma).items():
        monkeypatch.setattr(polya_gamma, name, getattr(value, "py_func", value))
    rng = np.random.default_rng(0)
    draws = np.array([polya_gamma.polya_gamma(rng, eta, count) for _ in range(20_000)])
    t = np.array([0.3, 1, 4]) / draws.mean()
    exact = (np.cosh(eta / 2) / np.cosh(np.sqrt(eta**2 / 4 + t / 2))) ** count
    values = np.exp(-draws[:, None] * t)
    assert np.abs((values.mean(axis=0) - exact) / stats.sem(values)).max() < LIMIT
