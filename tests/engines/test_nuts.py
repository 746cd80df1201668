"""NUTS against closed forms, quadrature and a published posterior."""

from dataclasses import dataclass

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import bayesreg as br
from bayesreg.engines.nuts import coordinates, kernel
from tests.cases import FAMILIES, simulated
from tests.monte_carlo import LIMIT, assert_mean, assert_moments, grid_moments, midpoints

fit = br.Model.from_arrays
PLAIN = {"intercept": False, "standardize": False}
# Median and 95% interval at lambda 0.237, from Figure 2 of Park and Casella (2008).
PARK_CASELLA = [
    (-4, -112, 104),  # age
    (-214, -334, -94),  # sex
    (522, 393, 654),  # bmi
    (308, 180, 437),  # bp
    (-173, -579, 129),  # s1
    (-2, -274, 342),  # s2
    (-152, -381, 70),  # s3
    (90, -129, 350),  # s4
    (523, 332, 733),  # s5
    (62, -51, 189),  # s6
]


def nuts(model, *names, **options):
    posterior = model.sample(**{"sampler": "nuts", "seed": 0, "draws": 2000} | options)
    draws = posterior.idata.posterior
    return np.concatenate([np.atleast_3d(draws[name].values) for name in names or ["w"]], axis=-1)


def assert_normal(draws, precision, pull):
    """Whitened by the exact posterior, the draws have mean 0 and the identity for a covariance."""
    white = (draws - np.linalg.solve(precision, pull)) @ np.linalg.cholesky(precision)
    assert_mean(white, 0)
    assert_mean(white[..., :, None] * white[..., None, :], np.eye(len(pull)))


@pytest.mark.parametrize(
    "prior", [br.Gaussian(0.3), pytest.param(br.Uniform(), marks=pytest.mark.long)]
)
def test_the_closed_form_with_weights_an_offset_and_a_free_term(prior):
    X, y = simulated("gaussian")
    weights, offset, factors = np.arange(60) % 3, np.linspace(0, 1, 60), np.array([0, 1, 2, 1, 1])
    rows = {"weights": weights, "weight_type": "frequency", "offset": offset}
    model = fit(X, y, prior=prior, sigma=0.8, penalty_factors=factors, **rows)
    A = np.column_stack([np.ones(60), X])
    own = np.repeat(X, weights, axis=0).var(axis=0) * factors / getattr(prior, "scale", np.inf) ** 2
    precision = A.T @ (A * weights[:, None]) / 0.64 + np.diag([0, *own])
    assert_normal(nuts(model, "intercept", "w"), precision, A.T @ (weights * (y - offset)) / 0.64)


@pytest.mark.long
def test_unseen_directions_keep_their_prior_variance():
    X, y = simulated("gaussian", n=5, p=12)
    draws = nuts(fit(X, y, prior=br.Gaussian(2.0), sigma=0.1, **PLAIN))
    assert_normal(draws, X.T @ X / 0.01 + np.eye(12) / 4, X.T @ y / 0.01)
    assert_moments(draws @ np.linalg.svd(X)[2][5:].T, 0, 2)


@pytest.mark.long
def test_the_default_hyperpriors_against_quadrature():
    X, y = simulated("gaussian", n=8, p=12)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    contrasts = np.linalg.svd(np.ones((1, 8)))[2][1:]
    eigenvalues, U = np.linalg.eigh(contrasts @ Z @ Z.T @ contrasts.T)

    def log_density(logs):
        sigma, scale = np.exp(logs.T)
        sd = sigma[:, None] * np.sqrt(1 + scale[:, None] ** 2 * eigenvalues)
        width = np.sqrt(0.75 / 12) / stats.t.ppf(0.75, 3)
        hyper = stats.t.logpdf(sigma / y.std(), 3) + stats.t.logpdf(scale / width, 3)
        hyper += logs.sum(axis=1)
        return hyper + stats.norm.logpdf(U.T @ contrasts @ y, 0, sd).sum(axis=1)

    exact = grid_moments(log_density, midpoints(-9, 4), midpoints(-14, 8))
    for unit in (1, 1e8, 1e-8):
        model = fit(X + 1e6, unit * y, prior=br.Gaussian())
        assert_moments(
            np.log(nuts(model, "sigma", "scale", target_accept=0.95) / [unit, 1]), *exact
        )


@pytest.mark.parametrize(
    "family", [pytest.param(x, marks=[pytest.mark.long] * (x != "binomial")) for x in FAMILIES]
)
def test_each_family_against_quadrature_under_a_laplace_prior(family):
    X, y = simulated(family, n=25, p=1)
    case, weights, offset = FAMILIES[family], 1 + np.arange(25) % 2, np.linspace(-0.3, 0.3, 25)

    def log_density(points):
        eta = points[:, :1] + points[:, 1:] * X[:, 0] + offset
        return case.log_likelihood(y, eta) @ weights - np.abs(points[:, 1]) / 0.3

    options = {"family": family, "weights": weights, "offset": offset, "standardize": False}
    options["weight_type"] = "frequency"
    draws = nuts(fit(X, y, prior=br.Laplace(0.3), **options, **case.noise), "intercept", "w")
    assert_moments(draws, *grid_moments(log_density, midpoints(-3, 3), midpoints(-4, 4, 400)))


@pytest.mark.long
def test_a_learned_dispersion_against_quadrature():
    _, y = simulated("negative_binomial", n=40)

    def log_density(points):
        mean, dispersion = np.exp(points.T[..., None])
        likelihood = stats.nbinom.logpmf(y, 1 / dispersion, 1 / (1 + dispersion * mean)).sum(axis=1)
        return likelihood + stats.t.logpdf(dispersion[:, 0], 3) + points[:, 1]

    model = fit(np.ones(40), y, prior=br.Uniform(), family="negative_binomial", **PLAIN)
    draws = nuts(model, "w", "dispersion")
    draws[..., 1] = np.log(draws[..., 1])
    assert_moments(draws, *grid_moments(log_density, midpoints(-2, 3), midpoints(-12, 3)))


@pytest.mark.long
@pytest.mark.parametrize("most_to_factor", [128, 0])
def test_bounds_against_quadrature(most_to_factor, monkeypatch):
    """The data pull far outside both bounds, along strongly correlated columns."""
    monkeypatch.setattr(coordinates, "MOST_TO_FACTOR", most_to_factor)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 1)) + 0.3 * rng.normal(size=(40, 2))
    y = X @ [-1.5, 2.5] + 0.5 * rng.normal(size=40)
    prior = br.Uniform(lower={"x1": 0.2}, upper={"x1": 1.0})
    draws = nuts(fit(X, y, prior=prior, sigma=0.5, signs={"x0": "+"}, intercept=False))
    axes = midpoints(0, 0.6, 600), midpoints(0.2, 1, 600)
    exact = grid_moments(lambda w: -np.sum((y - w @ X.T) ** 2, axis=1) / 0.5, *axes)
    assert_moments(draws, *exact)
    assert (draws >= [0, 0.2]).all()


@pytest.mark.parametrize(
    ("prior", "penalty", "dimensions"),
    [
        (br.GroupLasso(dist.Gamma(4, 8), [0, 0]), lambda w: 2**0.5 * np.hypot(*w.T), 2),
        (br.TotalVariation(dist.Gamma(4, 8)), lambda w: np.abs(w[:, 0] - w[:, 1]), 1),
    ],
)
@pytest.mark.long
def test_a_norm_with_a_learned_scale_against_quadrature(prior, penalty, dimensions):
    X, y = simulated("gaussian", n=10, p=2)

    def log_density(points):
        w, scale = points[:, :2], points[:, 2]
        own = (
            -penalty(w) / scale
            - dimensions * np.log(scale)
            + stats.gamma.logpdf(scale, 4, 0, 1 / 8)
        )
        return own - np.sum((y - w @ X.T) ** 2, axis=1) / 2

    exact = grid_moments(
        log_density, midpoints(-3, 3, 121), midpoints(-3, 3, 120), midpoints(0, 3, 80)
    )
    assert_moments(nuts(fit(X, y, prior=prior, sigma=1, **PLAIN), "w", "scale"), *exact)


@pytest.mark.long
def test_park_and_casellas_diabetes_posterior(diabetes):
    """Their Figure 2, measured: good to 1 unit, with Monte Carlo errors of up to 2.7 and 6.5."""
    published = np.array(PARK_CASELLA)
    X = diabetes.drop(columns="y")
    X = (X - X.mean()) / X.std(ddof=0) / 442**0.5
    prior = br.Laplace(1 / 0.237, relative=True)
    model = fit(X, diabetes["y"], prior=prior, sigma=dist.LogUniform(1e-2, 1e5), standardize=False)
    draws = nuts(model, draws=10000)
    for prob, theirs, stated in zip([0.5, 0.025, 0.975], published.T, [2.7, 6.5, 6.5], strict=True):
        error = array_stats.mcse(draws, chain_axis=0, draw_axis=1, method="quantile", prob=prob)
        assert (
            np.abs(np.quantile(draws, prob, axis=(0, 1)) - theirs) < stated + LIMIT * error
        ).all()


@pytest.mark.long
def test_nearly_dependent_columns_and_many_rows_do_not_lengthen_the_trajectories():
    x = np.linspace(1, 3, 50_000)
    y = np.sin(3 * x) + np.random.default_rng(0).normal(size=len(x))
    model = fit(x[:, None] ** np.arange(1, 9), y, prior=br.Uniform())
    posterior = model.sample(sampler="nuts", seed=0)
    assert posterior.idata.sample_stats["n_steps"].mean() < 15
    assert_mean(posterior.idata.posterior["w"], posterior.mode.coef.to_numpy())
    assert "log_likelihood" not in posterior.idata.children


@pytest.mark.long
def test_one_compilation_serves_new_data_and_every_lambda(diabetes, monkeypatch):
    model = br.Model("y ~ .", diabetes)
    first = nuts(model.at(5))
    monkeypatch.setattr(kernel, "_compile", None)
    assert_array_equal(nuts(model.at(5)), first)
    assert not np.array_equal(nuts(model.at(5), seed=1), first)
    assert not np.array_equal(first[0], first[1])
    nuts(
        br.Model("y ~ .", diabetes.iloc[100:]).at(1), draws=700, chains=2, thin=2, target_accept=0.9
    )
    along = model.posterior_path([0.1, 200, 5], sampler="nuts", seed=0, draws=2000)
    assert_allclose(along.mode, model.path([0.1, 200, 5]).coef)
    assert_mean(
        first,
        along.mean.loc[5].to_numpy(),
        first.std(axis=(0, 1)) / along.diagnostics["ess_bulk"][5] ** 0.5,
    )
    assert (along.mean != 0).all(axis=None)
    assert ((along.lower < along.mean) & (along.mean < along.upper)).all(axis=None)
    assert not jax.config.jax_enable_x64
    assert first.dtype == np.float64


@pytest.mark.long
def test_models_that_differ_only_in_a_large_constant_do_not_share_a_compilation():
    """JAX 0.12 passes a constant of over 1,024 bytes as an argument, so it is not in the code."""
    X, y = np.random.default_rng(0).standard_normal((3, 150)), np.array([1.0, 2.0, 4.0])
    for factors in np.linspace(1, 3, 150), np.linspace(3, 1, 150):
        options = {"prior": br.Gaussian(1.0), "sigma": 1.0, "penalty_factors": factors}
        covariance = np.linalg.inv(X.T @ X + np.diag(factors))
        w = nuts(fit(X, y, **options, **PLAIN))
        assert_moments(w, covariance @ X.T @ y, covariance.diagonal() ** 0.5)


@dataclass
class Shifted(br.Prior):
    """A user's prior: mutable, with an array inside, bounded below and without a variance."""

    low: np.ndarray

    def distribution(self, block, sigma):
        return dist.Pareto(self.low, 1.5)


@pytest.mark.long
def test_a_changed_prior_of_the_users_is_never_served_by_a_stale_program():
    X, y = simulated("gaussian", n=10, p=2)
    prior = Shifted(np.ones(2))
    for low in ([0.2, 0.1], [0.6, 0.3]):
        prior.low = np.array(low)

        def log_density(w):
            return -2.5 * np.log(w).sum(axis=1) - np.sum((y - w @ X.T) ** 2, axis=1) / 2

        exact = grid_moments(log_density, *(midpoints(end, 4, 800) for end in low))
        assert_moments(nuts(fit(X, y, prior=prior, sigma=1, **PLAIN), target_accept=0.95), *exact)


@pytest.mark.exact_limits
def test_a_poor_run_warns_with_remedies(diabetes):
    model = br.Model("y ~ .", diabetes).at(5)
    with pytest.warns(br.ConvergenceWarning) as caught:
        posterior = model.sample(target_accept=0.05, draws=400, seed=0)
    assert posterior.sampler == "nuts"
    for words in (
        "diverged",
        "Raise target_accept",
        "R-hat",
        "effective sample size",
        "more draws",
    ):
        assert words in str(caught[0].message)
    assert "Not converged" in repr(posterior)


def test_improper_posteriors_are_refused():
    X, y = simulated("gaussian", n=5, p=12)
    with pytest.raises(br.InputError, match=r"improper.*5 rows cannot determine 12"):
        fit(X, y, prior=br.Uniform()).sample()
    with pytest.raises(br.InputError, match=r"improper.*without an intercept"):
        fit(np.eye(8), np.arange(8), prior=br.TotalVariation()).sample()
    X = simulated("gaussian")[0]
    with pytest.raises(br.InputError, match="exactly"):
        fit(X, X @ np.arange(5)).sample()
    with pytest.raises(br.InputError, match="every response is 1"):
        fit(X, np.ones(60), family="binomial").sample()


def test_separated_classes_are_finite_under_a_proper_prior():
    x = np.linspace(-1, 1, 25)

    def log_density(points):
        eta = points[:, :1] + points[:, 1:] * x
        return special.log_expit(np.where(x > 0, eta, -eta)).sum(axis=1) - np.abs(points[:, 1]) / 2

    options = {"weights": np.ones(25), "offset": np.zeros(25), "standardize": False}
    model = fit(x, x > 0, prior=br.Laplace(2.0), family="binomial", **options)
    exact = grid_moments(log_density, midpoints(-10, 10), midpoints(-5, 55))
    assert_moments(nuts(model, "intercept", "w"), *exact)
