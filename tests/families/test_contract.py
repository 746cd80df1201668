"""What a family may do without any engine knowing of it, shown by two that are not shipped."""

from dataclasses import replace

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesreg as br
from bayesreg import families
from bayesreg.families.base import Family
from tests.monte_carlo import assert_mean, assert_moments, grid_moments, midpoints


class Softmax(Family):
    """It codes labels itself, as one column of eta for each but the first, and ties the columns."""

    name = equation = description = "softmax"
    discrete = True

    def code(self, y, recipe):
        labels = recipe.labels[0][1:]
        return 1.0 * (y == 1 + np.arange(len(labels))), replace(recipe, responses=labels, labels=())

    def distribution(self, eta, noise):
        return OneOfSeveral(eta)

    def log_likelihood(self, y, eta, noise):
        return y * eta - np.log1p(np.exp(eta).sum(axis=1, keepdims=True)) / y.shape[1]

    def mean(self, eta):
        return np.exp(eta) / (1 + np.exp(eta).sum(axis=1, keepdims=True))

    def link(self, mean):
        return np.log(mean / (1 - mean.sum(axis=-1, keepdims=True)))

    def score(self, y, eta, noise):
        return y - self.mean(eta)

    def curvature(self, y, eta, noise):
        return 2 * self.mean(eta) * (1 - self.mean(eta))

    def simulate(self, rng, eta, noise):
        above = rng.random(eta[:, :1].shape) < self.mean(eta).cumsum(axis=1)
        return np.diff(1.0 * above, axis=1, prepend=0)

    def replicate(self, eta, noise):
        return self.simulate(np.random.default_rng(0), eta, noise)


class OneOfSeveral(dist.Distribution):
    def __init__(self, eta):
        super().__init__(eta.shape[:1], eta.shape[1:])
        self.eta = eta

    def log_prob(self, y):
        import jax.numpy as jnp

        return (y * self.eta).sum(axis=1) - jnp.log1p(jnp.exp(self.eta).sum(axis=1))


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

    def score(self, y, eta, noise):
        return (y - eta) / noise["spread"] ** 2

    def curvature(self, y, eta, noise):
        return np.ones_like(eta) / noise["spread"] ** 2

    def simulate(self, rng, eta, noise):
        return rng.normal(eta, noise["spread"])


@pytest.fixture(autouse=True)
def known(monkeypatch):
    named, more = families.named, {kind.name: kind() for kind in (Softmax, OwnSpreads)}
    monkeypatch.setattr(families, "named", lambda name: more.get(name) or named(name))


@pytest.fixture
def classes():
    rng = np.random.default_rng(0)
    x = rng.normal(size=80)
    return pd.DataFrame(
        {
            "x": x,
            "y": np.array(list("abc"))[
                np.argmax(x[:, None] * [0, 1, -1] + rng.gumbel(size=(80, 3)), 1)
            ],
        }
    )


def test_a_widened_predictor_has_a_mode_and_a_path(classes):
    theirs = sm.MNLogit(classes["y"], sm.add_constant(classes["x"])).fit(disp=0, tol=1e-12)
    model = br.Model("y ~ x", classes, family="softmax")
    assert_allclose([model.map(0).intercept, model.map(0).coef.iloc[0]], theirs.params, atol=1e-5)
    assert_allclose(model.map(0).predict(classes), theirs.predict()[:, 1:], atol=1e-5)
    assert (model.path().coef.iloc[0] == 0).all()


def test_a_widened_predictor_is_sampled_saved_and_predicted(classes, tmp_path):
    model = br.Model("y ~ x - 1", classes, family="softmax", prior=br.Gaussian(1.0, loc=0))
    x, label = classes["x"].to_numpy(), pd.factorize(classes["y"], sort=True)[0]

    def log_density(w):
        logits = special.log_softmax(x[:, None] * np.insert(w, 0, 0, axis=1)[:, None], axis=2)
        return logits[:, np.arange(80), label].sum(axis=1) - (w**2).sum(axis=1) / 2

    model.sample(seed=0).save(tmp_path / "fit.nc")
    posterior = br.load(tmp_path / "fit.nc")
    w = posterior.idata.posterior["w"].values[:, :, 0]
    assert_moments(w, *grid_moments(log_density, *[midpoints(-4, 4, 120)] * 2))
    at_one = special.softmax(np.insert(w, 0, 0, axis=2), axis=2).mean(axis=(0, 1))[1:]
    assert_allclose(posterior.predict({"x": [1.0]}).iloc[0][:, "mean"], at_one)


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
