"""Flat intercepts and cutpoints widen with the linear predictor, where a scale is learned."""

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import special

import bayesreg as br
from bayesreg.engines.choice import for_sampling
from tests.monte_carlo import assert_mean, assert_moments, grid_moments, midpoints

X = np.array([-1.5, -1.2, -0.7, -0.4, 0.2, 0.6, 1.3, 1.7])
X = (X - X.mean()) / X.std()
LEARNED = br.Gaussian(dist.HalfNormal(3.0))
long = pytest.mark.long


def log_prior(w):
    """A normal whose sd is half-normal has the density of a Bessel function."""
    return np.log(special.k0(np.abs(w) / 3))


def log_widening(w, count):
    return -count / 2 * np.log1p(w**2 / (np.pi**2 / 3))


@pytest.mark.parametrize(
    ("y", "count", "sampler"),
    [
        ([0, 0, 0, 1, 1, 1, 1, 1], 1, "gibbs"),
        ([0, 0, 1, 0, 1, 1, 1, 1], 0, "gibbs"),
        pytest.param([0, 0, 0, 1, 1, 1, 1, 1], 1, "nuts", marks=long),
    ],
)
def test_an_intercept_does_so_only_if_the_classes_can_be_separated(y, count, sampler):
    def log_density(theta):
        eta, w = theta[:, :1] + theta[:, 1:] * X, theta[:, 1]
        fit = special.log_expit(np.where(y, eta, -eta)).sum(axis=1)
        return fit + log_prior(w) + log_widening(w, count)

    mean, sd = grid_moments(log_density, midpoints(-15, 45, 400), midpoints(-6, 54, 3000))
    model = br.Model.from_arrays(X[:, None], np.array(y), family="binomial", prior=LEARNED)
    draws = model.sample(seed=0, sampler=sampler, draws=4000).idata["posterior"]
    assert_moments(np.dstack([draws["intercept"], draws["w"][..., 0]]), mean, sd)


def test_weights_and_an_offset_count_in_the_spread_of_the_predictor():
    y, counts, offset = X > -0.5, np.resize([1, 3], 8), np.resize([1.0, 0, -2], 8)

    def log_density(theta):
        eta = theta[:, :1] + theta[:, 1:] * X + offset
        variance = np.average((eta - np.average(eta, 1, counts)[:, None]) ** 2, 1, counts)
        fit = special.log_expit(np.where(y, eta, -eta)) @ counts
        return fit + log_prior(theta[:, 1]) + log_widening(variance**0.5, 1)

    mean, sd = grid_moments(log_density, midpoints(-15, 45, 400), midpoints(-6, 54, 1500))
    options = {
        "weights": counts,
        "weight_type": "frequency",
        "offset": offset,
        "standardize": False,
    }
    model = br.Model.from_arrays(X[:, None], y, family="binomial", prior=LEARNED, **options)
    draws = model.sample(seed=0, draws=4000).idata["posterior"]
    assert_moments(np.dstack([draws["intercept"], draws["w"][..., 0]]), mean, sd)


@pytest.mark.parametrize("learned", [True, pytest.param(False, marks=long)])
def test_cutpoints_do_so_unless_the_scale_is_fixed(learned):
    y = np.array([0, 1, 0, 1, 2, 1, 2, 2])

    def log_density(theta):
        low, w = theta[:, :1], theta[:, 2]
        far = np.full(low.shape, np.inf)
        cuts, eta = np.hstack([-far, low, low + theta[:, 1:2], far]), w[:, None] * X
        fit = np.log(special.expit(cuts[:, y + 1] - eta) - special.expit(cuts[:, y] - eta) + 1e-300)
        return fit.sum(axis=1) + (log_prior(w) + log_widening(w, 2) if learned else -(w**2) / 18)

    mean, _ = grid_moments(
        log_density, midpoints(-18, 6, 48), midpoints(0, 24, 60), midpoints(-4, 16, 600)
    )
    prior = LEARNED if learned else br.Gaussian(3.0)
    model = br.Model.from_arrays(X[:, None], y, family="ordinal", prior=prior)
    draws = model.sample(seed=0, target_accept=0.98).idata["posterior"]
    assert_mean(np.dstack([draws["cutpoints"][..., 0], draws["w"][..., 0]]), mean[::2], 0.01)


@pytest.mark.parametrize(
    ("x", "y", "family", "count"),
    [
        ([0, 1, 2, 3, 3, 4, 5, 6], [0, 0, 0, 0, 1, 1, 1, 1], "binomial", 1),
        (range(18), np.arange(18) // 3, "multinomial", 5),
        (range(18), np.arange(18) % 3, "multinomial", 0),
    ],
)
def test_every_intercept_counts_once_any_rows_can_be_separated(x, y, family, count):
    model = br.Model.from_arrays(np.c_[x], np.array(y), family=family)
    assert for_sampling(model._regression).likelihood.scaled_intercepts == count
