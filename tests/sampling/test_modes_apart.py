"""A prior that is far too narrow for an effect leaves two modes, and both must be reported."""

import numpy as np
import pytest

import bayesreg as br
from tests.monte_carlo import assert_moments, grid_moments, midpoints

X = np.resize([-1.0, 1.0], (50, 1))
ERRORS = np.resize([1.0, 1.0, -1.0, -1.0], 50)
Y = 300 * X[:, 0] + ERRORS


def chains_of(model, sampler):
    with pytest.warns(br.ConvergenceWarning, match="several modes.*too narrow"):
        w = model.sample(sampler=sampler, seed=0, thin=2).idata.posterior["w"].values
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
