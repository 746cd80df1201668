"""`model.numpyro_model` under NumPyro's own tools."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from numpyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO, autoguide
from numpyro.infer.util import log_density
from numpyro.optim import Minimize
from scipy import optimize

import bayesreg as br
from tests.cases import FAMILIES, simulated
from tests.monte_carlo import assert_mean, assert_moments, grid_moments, midpoints

fit = br.Model.from_arrays
KEY = jax.random.PRNGKey(0)


@pytest.mark.long
def test_mcmc_and_predictive_with_a_sign_and_a_free_term():
    X, y = simulated("gaussian", n=12, p=2)
    model = fit(X, y, prior=br.Laplace(0.3), sigma=1, signs={"x0": -1}, penalty_factors={"x1": 0})
    mcmc = MCMC(NUTS(model.numpyro_model), num_warmup=500, num_samples=6000, progress_bar=False)
    mcmc.run(KEY)
    draws = mcmc.get_samples()

    def exact(w):
        residual = y - y.mean() - w @ (X - X.mean(axis=0)).T
        return -np.sum(residual**2, axis=1) / 2 - np.abs(w[:, 0]) * X[:, 0].std() / 0.3

    assert_moments(draws["w"][None], *grid_moments(exact, midpoints(-3, 0, 600), midpoints(-2, 3)))
    new = Predictive(model.numpyro_model, draws)(KEY, observed=False)["y"]
    assert_moments((new - draws["w"] @ X.T - draws["intercept"][:, None])[None], 0, 1)
    with pytest.raises(br.InputError, match="improper"):
        Predictive(model.numpyro_model, num_samples=2)(KEY, observed=False)


def test_predictive_uses_given_coefficients_and_draws_from_the_prior_without_them():
    X, y = simulated("gaussian")
    model = fit(X, y, prior=br.Laplace(0.3))
    given = {"w": np.ones((2, 5)), "intercept": np.full(2, 7.0), "sigma": np.full(2, 1e-6)}
    new = Predictive(model.numpyro_model, given)(KEY, observed=False)["y"]
    assert_allclose(new[0], 7 + X.sum(axis=1), atol=1e-4)
    prior = Predictive(model.numpyro_model, num_samples=4000)(KEY, observed=False)
    assert prior["y"].shape == (4000, 60)
    assert_mean(np.abs(prior["w"][None]) * X.std(axis=0), 0.3)


@pytest.mark.long
def test_svi_finds_the_ridge_mode():
    X, y = simulated("poisson")
    model = fit(
        X,
        y,
        prior=br.Gaussian(),
        family="poisson",
        weights=1 + np.arange(60) % 2,
        weight_type="frequency",
    ).at(0.1)
    with jax.enable_x64(True):
        guide = autoguide.AutoDelta(model.numpyro_model)
        svi = SVI(model.numpyro_model, guide, Minimize(), Trace_ELBO())
        found = guide.sample_posterior(KEY, svi.run(KEY, 1, progress_bar=False).params)
    assert_allclose(found["w"], model.map().coef, atol=1e-5)


def test_anyones_optimiser_finds_the_mode_of_log_posterior():
    model = fit(*simulated("gaussian", p=2)).at(0.2)
    found = optimize.minimize(lambda w: -model.log_posterior(w), [1, 1], method="Powell", tol=1e-12)
    assert_allclose(found.x, model.map().coef, atol=1e-5)
    assert model.log_posterior(model.map().coef[::-1]) == model.log_posterior(model.map().coef)


@pytest.mark.parametrize("float64_first", [True, pytest.param(False, marks=pytest.mark.long)])
@pytest.mark.long
def test_one_model_serves_both_precisions(float64_first):
    X, y = simulated("gaussian", p=2)
    model = fit(X, y, prior=br.Gaussian(0.5), sigma=1, intercept=False, standardize=False)
    mcmc = MCMC(NUTS(model.numpyro_model), num_warmup=200, num_samples=2000, progress_bar=False)

    def in_float64():
        gap = model.log_posterior([1, 0]) - model.log_posterior([0, 0])
        assert gap == pytest.approx((y @ y - np.sum((y - X[:, 0]) ** 2)) / 2 - 2, rel=1e-12)

    def in_float32():
        prior = Predictive(model.numpyro_model, num_samples=2000)(KEY, observed=False)
        assert_moments(prior["w"][None], 0, 0.5)
        mcmc.run(KEY)
        mean = np.linalg.solve(X.T @ X + 4 * np.eye(2), X.T @ y)
        assert_mean(mcmc.get_samples(group_by_chain=True)["w"], mean)

    for step in (in_float64, in_float32)[:: 1 if float64_first else -1]:
        step()


@pytest.mark.parametrize("family", ["gaussian", "student_t"])
@pytest.mark.parametrize("offset", [None, np.linspace(1.6e9, 1.7e9, 60)])
def test_a_response_far_from_zero_keeps_its_density_in_float32(family, offset):
    (X, y), case = simulated(family, p=2), FAMILIES[family]
    far = y + (1.7e9 if offset is None else offset)
    model = fit(X, far, family=family, prior=br.Uniform(), offset=offset, **case.noise)
    found, exact = [], []
    for coefficients in np.array([[0.0, 0.0], [0.5, 1.0]]):
        sites = {"level": 0.0, "coefficients": coefficients}
        value, trace = log_density(model.numpyro_model, (), {}, sites)
        found.append(value)
        exact.append(case.log_likelihood(y, y.mean() + (X - X.mean(0)) @ trace["w"]["value"]).sum())
    assert_allclose(found, exact, rtol=1e-5)
    assert_allclose(trace["y"]["value"], far)


def test_the_density_of_a_box_is_the_likelihood_inside_and_nothing_outside():
    X, y = simulated("gaussian", p=2)
    model = fit(X, y, prior=br.Uniform(-1, {"x0": 1}), sigma=2, intercept=False)
    gap = model.log_posterior([0.5, 3]) - model.log_posterior([0, 0])
    assert gap == pytest.approx((y @ y - np.sum((y - X @ [0.5, 3]) ** 2)) / 8)
    assert model.log_posterior([1.1, 0]) == -np.inf


@pytest.mark.long
@pytest.mark.parametrize(
    "prior", [br.Horseshoe(), br.RegularizedHorseshoe(), br.R2D2(), br.SpikeSlab()]
)
def test_sparse_priors_simulate(prior):
    model = fit(*simulated("binomial"), prior=prior, family="binomial")
    drawn = Predictive(model.numpyro_model, num_samples=500)(KEY, observed=False)
    assert set(np.unique(drawn["y"])) == {0, 1}
    assert_mean(np.sign(drawn["w"])[None], 0)
