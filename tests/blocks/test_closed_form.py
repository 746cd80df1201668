"""Several blocks, against closed forms and quadrature."""

import numpy as np
import numpyro.distributions as dist
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import bayesreg as br
from tests.cases import simulated
from tests.monte_carlo import assert_mean, assert_moments, grid_moments, midpoints

TWO = {("x0", "x3"): br.Gaussian(0.2, loc={"x0": 0.7, "x3": -1}), ".": br.Gaussian(0.5, loc=0.1)}
# A flat term, a standardised block and a relative one beside a centred one.
FOUR = {
    "x1": br.Uniform(),
    "x2": br.Gaussian(0.05, loc=2),
    "x4": br.Gaussian(0.1, relative=True),
    ".": br.Gaussian(0.3),
}


def conjugate(name, shape):
    """The model, and the precision and mean of its intercept and w."""
    X, y = simulated("gaussian", *shape)
    loc, sd = np.full(shape[1], 0.1), np.full(shape[1], 0.5)
    loc[[0, 3]], sd[[0, 3]] = [0.7, -1], 0.2
    if name == "four":
        loc, sd = 2.0 * (np.arange(shape[1]) == 2), 0.3 / X.std(axis=0)
        sd[[1, 2, 4]] = np.inf, 0.05, 0.08 / X[:, 4].std()
    A = np.column_stack([np.ones(len(y)), X])
    precision = A.T @ A / 0.64 + np.diag([0, *sd**-2])
    mean = np.linalg.solve(precision, A.T @ y / 0.64 + [0, *loc / sd**2])
    return {"X": X, "y": y, "prior": TWO if name == "two" else FOUR, "sigma": 0.8}, precision, mean


def theta(posterior):
    draws = posterior.idata.posterior
    return np.dstack([draws["intercept"], draws["w"]])


@pytest.mark.parametrize("shape", [(60, 5), (8, 12)])
@pytest.mark.parametrize("name", ["two", "four"])
def test_gaussian_blocks_as_a_mode(name, shape):
    given, precision, mean = conjugate(name, shape)
    for X in (given["X"], sparse.csr_array(given["X"])):
        model = br.Model.from_arrays(**given | {"X": X})
        assert_allclose([model.map().intercept, *model.map().coef], mean, atol=1e-6)
    step = np.linspace(-0.2, 0.3, len(mean))
    fall = model.log_posterior(mean[1:]) - model.log_posterior(mean[1:] + step[1:], mean[0] - 0.2)
    assert fall == pytest.approx(step @ precision @ step / 2, rel=1e-8)


@pytest.mark.parametrize(
    ("name", "shape", "sampler"),
    [
        ("two", (60, 5), "gibbs"),
        ("two", (60, 5), "nuts"),
        ("four", (8, 12), "gibbs"),
        pytest.param("four", (8, 12), "nuts", marks=pytest.mark.long),
    ],
)
def test_gaussian_blocks_as_a_posterior(name, shape, sampler):
    given, precision, mean = conjugate(name, shape)
    posterior = br.Model.from_arrays(**given).sample(sampler=sampler, seed=0)
    white = (theta(posterior) - mean) @ np.linalg.cholesky(precision)
    assert_mean(white, 0)
    assert_mean(white[..., :, None] * white[..., None, :], np.eye(len(mean)))
    assert_allclose(posterior.mode.coef, mean[1:], atol=1e-6)
    if sampler == "nuts":
        assert posterior.idata.sample_stats["n_steps"].mean() < 10


@pytest.mark.parametrize("sampler", ["gibbs", pytest.param("nuts", marks=pytest.mark.long)])
def test_two_learned_scales_against_quadrature(sampler):
    """The scales end up far apart, which a whitening for a single scale could not follow."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(14, 1)) + rng.normal(size=(14, 18))
    y = X[:, :6] @ rng.normal(0, 8, 6) + rng.normal(size=14)
    first, hyperprior = tuple(f"x{j}" for j in range(6)), dist.LogNormal(0.0, 1.5)
    prior = {first: br.Gaussian(hyperprior), ".": br.Gaussian(hyperprior)}
    model = br.Model.from_arrays(X, y, prior=prior, sigma=1.0, intercept=False, standardize=False)
    kernels = np.array([part @ part.T for part in (X[:, :6], X[:, 6:])])

    def log_density(logs):
        covariance = np.eye(14) + np.tensordot(np.exp(2 * logs), kernels, 1)
        misfit = np.linalg.solve(covariance, y[:, None])[..., 0] @ y
        log_prior = stats.norm.logpdf(logs, 0, 1.5).sum(axis=1)
        return log_prior - (np.linalg.slogdet(covariance)[1] + misfit) / 2

    posterior = model.sample(sampler=sampler, seed=0)
    draws = posterior.idata.posterior
    logs = np.log(np.dstack([draws[f"scale[{', '.join(first)}]"], draws["scale"]]))
    assert_moments(logs, *grid_moments(log_density, midpoints(-1, 5, 90), midpoints(-9, 3, 120)))
    if sampler == "nuts":
        assert posterior.idata.sample_stats["n_steps"].mean() < 20


@pytest.mark.parametrize("sampler", ["gibbs", "nuts"])
def test_a_centred_laplace_in_a_logistic_model_against_quadrature(sampler):
    X, y = simulated("binomial", n=30, p=2)
    prior = {"x0": br.Laplace(0.3, loc=1.5), "x1": br.Gaussian(0.4, loc=-0.5)}
    model = br.Model.from_arrays(X, y, prior=prior, family="binomial", intercept=False)

    def log_density(w):
        log_prior = -np.abs(w[:, 0] - 1.5) / 0.3 - (w[:, 1] + 0.5) ** 2 / 0.32
        return log_prior + (y * (w @ X.T) - np.logaddexp(0, w @ X.T)).sum(axis=1)

    exact = grid_moments(log_density, midpoints(-2.5, 5.5, 400), midpoints(-3, 2))
    assert_moments(model.sample(sampler=sampler, seed=0).idata.posterior["w"], *exact)


@pytest.mark.parametrize("value", [0.0, 1.0])
def test_a_constant_column_keeps_a_prior_that_is_in_the_users_units(value):
    X, y = simulated("gaussian", p=1)
    prior = {"x1": br.Gaussian(0.2, loc=0.7), ".": br.Gaussian(1e3)}
    model = br.Model.from_arrays(np.column_stack([X, np.full(60, value)]), y, prior=prior, sigma=1)
    posterior = model.sample(seed=0)
    assert_moments(posterior.idata.posterior["w"][..., 1], 0.7, 0.2)
    at_the_mean = posterior.mode.predict([[X.mean(), value], [X.mean(), value + 1]])
    assert_allclose(at_the_mean, [y.mean(), y.mean() + 0.7])
