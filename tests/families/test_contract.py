"""What a family may do without any engine knowing of it, shown by one that is not shipped."""

import numpy as np
import numpyro.distributions as dist
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import bayesreg as br
from bayesreg import families
from bayesreg.families.base import Family
from tests.monte_carlo import assert_mean, grid_moments, midpoints


class OwnSpreads(Family):
    """Its parameter is a vector: an sd for each response."""

    name = equation = description = "own_spreads"
    parameters = ("spread",)

    def defaults(self, y_sd):
        return {"spread": dist.LogNormal(np.zeros(2), 1.0)}

    def first_guess(self, y_sd, columns):
        return {"spread": np.ones(columns)}

    def distribution(self, eta, noise):
        return dist.Normal(eta, noise["spread"])

    def log_likelihood(self, y, eta, noise):
        return stats.norm.logpdf(y, eta, noise["spread"])

    def cdf(self, y, eta, noise):
        return stats.norm.cdf(y, eta, noise["spread"])

    def score(self, y, eta, noise):
        return (y - eta) / noise["spread"] ** 2

    def curvature(self, y, eta, noise):
        return np.ones_like(eta) / noise["spread"] ** 2

    def simulate(self, rng, eta, noise):
        return rng.normal(eta, noise["spread"])


@pytest.fixture(autouse=True)
def known(monkeypatch):
    named, more = families.named, {OwnSpreads.name: OwnSpreads()}
    monkeypatch.setattr(families, "named", lambda name: more.get(name) or named(name))


def test_a_vector_of_parameters_is_estimated_sampled_and_saved(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=30)
    y = x[:, None] + rng.normal(size=(30, 2)) * [0.3, 3]
    squares = np.linalg.lstsq(sm.add_constant(x), y)[1]
    fixed = br.Model.from_arrays(x, y, family="own_spreads").at(0.1)._regression
    assert_allclose(fixed.likelihood.settings["spread"], (squares / 30) ** 0.5, rtol=1e-5)

    model = br.Model.from_arrays(x, y, family="own_spreads", prior=br.Uniform())
    model.sample(seed=0).save(tmp_path / "fit.nc")
    posterior = br.load(tmp_path / "fit.nc")
    for k, total in enumerate(squares):

        def log_density(u, total=total):
            return (-28 * u - total * np.exp(-2 * u) / 2 - u**2 / 2)[:, 0]

        logs = np.log(posterior.idata.posterior["spread"].values[..., k : k + 1])
        assert_mean(logs, grid_moments(log_density, midpoints(-4, 4, 2000))[0])
    row = posterior.predict([[0.0]]).iloc[0]
    widths = row[:, "pred_upper"] - row[:, "pred_lower"]
    assert_allclose(widths, 2 * stats.t.ppf(0.975, 28) * (squares / 28) ** 0.5, rtol=0.1)
