"""A prior that is far too narrow for an effect leaves two modes, and both must be reported."""

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import stats
from scipy.interpolate import CubicSpline
from scipy.special import logsumexp

import bayesreg as br
from tests.monte_carlo import assert_moments, grid_moments, midpoints

X = np.resize([-1.0, 1.0], (50, 1))
ERRORS = np.resize([1.0, 1.0, -1.0, -1.0], 50)
Y = 300 * X[:, 0] + ERRORS
RUNS = {"gibbs": {"thin": 2}, "nuts": {"warmup": 500}}


def chains_of(model, sampler):
    with pytest.warns(br.ConvergenceWarning, match="several modes.*too narrow"):
        w = model.sample(sampler=sampler, seed=0, **RUNS[sampler]).idata.posterior["w"].values
    return w[..., 0]


@pytest.mark.parametrize("sampler", ["gibbs", "nuts"])
def test_chains_find_the_mode_of_the_data_and_that_in_which_sigma_absorbs_it(sampler):
    """In the first, sigma's prior is flat. In the second it is half-t(3, sd(y))."""
    sigma = midpoints(100, 700, 300)

    def squares(w):
        return ((Y - Y.mean() - w * X[:, 0]) ** 2).sum(axis=1)

    def near_the_data(w):
        return -np.abs(w[:, 0]) - 48 / 2 * np.log(squares(w))

    def near_zero(w):
        logs = -49 * np.log(sigma / 300) - squares(w)[:, None] / sigma**2 / 2
        return -np.abs(w[:, 0]) + np.log(np.exp(logs) @ (1 + (sigma / Y.std()) ** 2 / 3) ** -2)

    w = chains_of(br.Model.from_arrays(X, Y, prior=br.Laplace(1.0)), sampler)
    high = w.mean(axis=1) > 150
    assert_moments(w[high, :, None], *grid_moments(near_the_data, midpoints(298, 302, 400)))
    assert_moments(w[~high, :, None], *grid_moments(near_zero, midpoints(-20, 20, 2000)))


@pytest.mark.parametrize("sampler", ["gibbs", pytest.param("nuts", marks=pytest.mark.long)])
@pytest.mark.parametrize(
    ("prior", "family", "effect"),
    [
        (br.Gaussian(1100.0, loc=0.7), "gaussian", 30_000),
        (br.Bridge(0.5, scale=0.003), "gaussian", 300),
        (br.Laplace(1.0), "student_t", 300),
    ],
    ids=["gaussian", "bridge", "student_t"],
)
def test_other_priors_and_errors_show_both_modes(prior, family, effect, sampler):
    y = effect * X[:, 0] + ERRORS
    means = chains_of(br.Model.from_arrays(X, y, prior=prior, family=family), sampler).mean(axis=1)
    assert means.max() > 0.99 * effect > 10 * means.min()


def test_among_more_terms_than_rows():
    others = np.random.default_rng(0).standard_normal((50, 80))
    model = br.Model.from_arrays(np.hstack([X, others]), Y, prior=br.Bridge(0.5, scale=0.003))
    means = chains_of(model, "gibbs").mean(axis=1)
    assert means.max() > 299
    assert means.min() < 1


def assert_each_mode(w, log_density, effect):
    """Each mode's chains must have the moments of the posterior on their side of the valley."""
    high = w.mean(axis=1) > effect / 2
    for chains, ends in (w[high], (0.85, 1.1)), (w[~high], (-0.1, 0.2)):
        assert len(chains)
        grid = midpoints(*effect * np.array(ends), 6000)
        assert_moments(chains[..., None], *grid_moments(log_density, grid))


@pytest.mark.parametrize("sampler", ["gibbs", pytest.param("nuts", marks=pytest.mark.long)])
def test_a_random_effect_absorbs_the_effect(sampler):
    y, sd = 30 * X[:, 0] + ERRORS, np.exp(midpoints(-8, 6, 300))

    def log_density(w):
        squares, variance = ((y - y.mean() - w * X[:, 0]) ** 2).sum(axis=1), sd**2 + 0.25
        logs = -49 / 2 * np.log(variance) - squares[:, None] / variance / 2
        return -np.abs(w[:, 0]) / 0.15 + logsumexp(logs, b=sd * (sd > 0.2) * (sd < 100), axis=1)

    prior = {"x": br.Laplace(0.15), "1|g": br.Gaussian(dist.Uniform(0.2, 100))}
    data = {"y": y, "x": X[:, 0], "g": np.arange(50)}
    model = br.Model("y ~ x + (1 | g)", data, prior=prior, sigma=0.5)
    assert_each_mode(chains_of(model, sampler), log_density, 30)


def test_every_gibbs_chain_starts_in_the_mode_that_is_meant_for_it():
    """Otherwise all four chains of a run may share one mode, and nothing would warn of it."""
    y = np.round(np.exp(6 + 2 * X[:, 0] + 0.2 * ERRORS))
    model = br.Model.from_arrays(X, y, prior=br.Laplace(0.015), family="negative_binomial")
    with pytest.warns(br.ConvergenceWarning):
        posterior = model.sample(sampler="gibbs", chains=80, draws=20, warmup=60, thin=1, seed=0)
    high = posterior.idata.posterior["w"].values.mean(axis=(1, 2)) > 1
    assert high.tolist() == [True, False] * 40


@pytest.mark.parametrize(
    ("family", "sampler", "copies"),
    [
        ("negative_binomial", "gibbs", 1),
        ("negative_binomial", "gibbs", 10),
        pytest.param("negative_binomial", "nuts", 1, marks=pytest.mark.long),
        pytest.param("gamma", "nuts", 1, marks=pytest.mark.long),
    ],
)
def test_a_dispersion_absorbs_the_effect(family, sampler, copies):
    """Ten copies of the rows are enough for Gibbs to try a normal surrogate."""
    y, scale = np.round(np.exp(6 + 2 * X[:, 0] + 0.2 * ERRORS)), 0.015 / copies
    cells, counts = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
    x, amount = cells.T
    dispersion = np.exp(midpoints(-6, 2, 150))[:, None, None]
    shifts = midpoints(-1.2, 1.2, 200)[:, None] / copies**0.5

    def at(w):
        mean = np.mean(y * np.exp(-w * X[:, 0])) * np.exp(shifts + w * x)
        if family == "gamma":
            logs = stats.gamma.logpdf(amount, 1 / dispersion, scale=mean * dispersion)
        else:
            logs = stats.nbinom.logpmf(amount, 1 / dispersion, 1 / (1 + mean * dispersion))
        half_t = dispersion * stats.t.pdf(dispersion, 3)
        return logsumexp(copies * logs @ counts, b=half_t[..., 0])

    def log_density(w):
        nodes = np.linspace(w.min(), w.max(), 25)
        return CubicSpline(nodes, list(map(at, nodes)))(w[:, 0]) - np.abs(w[:, 0]) / scale

    rows = np.tile(X, (copies, 1)), np.tile(y, copies)
    model = br.Model.from_arrays(*rows, prior=br.Laplace(scale), family=family)
    assert_each_mode(chains_of(model, sampler), log_density, 1.95)
