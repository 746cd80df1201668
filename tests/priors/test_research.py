"""The Zellner-Siow slab, the grouped horseshoe, and the hyperprior of Park and Casella (2008)."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import special, stats

import bayesreg as br
from bayesreg.priors import GammaPower, HalfT, Mixture, Penalty, ScaledPrior
from bayesreg.report import render
from tests.cases import simulated
from tests.monte_carlo import assert_mean, midpoints

ZELLNER = br.SpikeSlab(dist.Beta(1.0, 1.0), slab="zellner_siow")


def test_the_zellner_siow_slab_is_the_enumeration_of_its_models():
    """Under Jeffreys's prior on sigma the Bayes factors are those of Liang et al. (2008)."""
    rng, n = np.random.default_rng(0), 40
    X = rng.standard_normal((n, 4)) + rng.standard_normal((n, 1))
    data = pd.DataFrame(X, columns=[*"abcz"]).assign(copy=X[:, 0], f=np.resize([*"uvw"], n))
    data["y"] = X @ [0.6, 0.3, 0, 1] + 0.6 * (data["f"] == "v") + rng.standard_normal(n)
    given = {"prior": {"z": br.Uniform(), ".": ZELLNER}, "sigma": dist.LogUniform(1e-3, 1e3)}
    posterior = br.Model("y ~ a + b + c + copy + f + z", data, **given).sample(draws=4000, seed=0)
    flat = np.column_stack([np.ones(n), data["z"]])
    M = np.column_stack([X[:, :3], X[:, 0], data["f"] == "v", data["f"] == "w", data["y"]])
    M -= flat @ np.linalg.lstsq(flat, M)[0]
    g, y, logs, values = np.exp(midpoints(-5, 20, 2000)), M[:, -1], [], []
    for model in (x for x in product([False, True], repeat=5) if not (x[0] and x[3])):
        at, w = np.flatnonzero([*model, model[-1]]), np.zeros(6)
        w[at] = np.linalg.lstsq(M[:, at], y)[0]
        left = np.sum((y - M[:, :6] @ w) ** 2) / (y @ y)
        each = (n - 2 - len(at)) / 2 * np.log1p(g) - (n - 2) / 2 * np.log1p(g * left)
        each += stats.invgamma.logpdf(g, 0.5, scale=n / 2) + np.log(g)
        logs.append(special.logsumexp(each) + special.betaln(1 + sum(model), 6 - sum(model)))
        shares = special.softmax(each)
        values.append([*(w != 0), *w * (shares @ (g / (1 + g))), shares @ np.log(g)])
    draws = posterior.idata["posterior"]
    w = draws["w"].values[..., :6]
    assert_mean(np.dstack([w != 0, w, np.log(draws["g"])]), special.softmax(logs) @ values)
    assert "InverseGamma(1/2, n/2)" in render(posterior)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "student_t"}, "Gaussian family"),
        ({"prior": {"x0": br.Gaussian(1.0), ".": ZELLNER}}, "beside flat terms"),
        ({"signs": {"x0": 1}}, "no sign"),
    ],
)
def test_the_g_prior_says_what_it_does_not_take(options, message):
    with pytest.raises(br.InputError, match=message):
        br.Model.from_arrays(*simulated("gaussian"), **{"prior": ZELLNER} | options).sample()


def test_a_term_that_the_flat_ones_fit_is_never_in(diabetes):
    data, prior = diabetes.assign(twice=2 * diabetes["bmi"]), {"bmi": br.Uniform(), ".": ZELLNER}
    posterior = br.Model("y ~ bmi + bp + twice", data, prior=prior).sample(seed=0)
    assert posterior.summary().loc["twice", "inclusion"] == 0
    assert "posterior_predictive" in posterior.to_arviz().children


@dataclass(frozen=True)
class TwoLevels(ScaledPrior):
    def mixture(self, block):
        given = self.scale, self.relative, block.factors, HalfT(1, 1)
        return Mixture(*given, groups=np.array([7, 3, 7]), group_scale=HalfT(1, 1))


@pytest.mark.parametrize("prior", [br.Horseshoe(0.1, groups=[*"aba"]), TwoLevels(0.1)], ids=str)
def test_group_scales_give_the_posterior_of_importance_sampling(prior):
    rng, n = np.random.default_rng(0), 30
    X = stats.zscore(rng.standard_normal((n, 3)) + rng.standard_normal((n, 1)))
    y = X @ [1.0, 0.2, 0.2] + rng.standard_normal(n)
    scales = np.abs(rng.standard_cauchy((400_000, 5)))
    sd = 0.1 * scales[:, :3] * scales[:, [3, 4, 3]]
    precision, score = np.eye(3) + sd[:, None] * (X.T @ X) * sd[..., None], sd * (y @ X)
    solved = np.linalg.solve(precision, score[..., None])[..., 0]
    weights = special.softmax(np.vecdot(score, solved) / 2 - np.linalg.slogdet(precision)[1] / 2)
    draws = br.Model.from_arrays(X, y, prior=prior, sigma=1.0).sample(seed=0).idata["posterior"]
    pairs = [(draws["w"], sd * solved)]
    if "group_scale" in draws:
        pairs.append((np.log(draws["group_scale"]), np.log(scales[:, [3, 4, 3]])))
    for ours, values in pairs:
        mean = weights @ values
        assert_mean(ours, mean, np.sqrt(weights**2 @ (values - mean) ** 2))


def test_the_grouped_horseshoes_density_is_its_mixture():
    from bayesreg.engines import prior_forms

    model = br.Model.from_arrays(*simulated("gaussian"), prior=br.Horseshoe(groups=[*"aabbc"]))
    assert prior_forms.check_mixture(model._regression.blocks[0]) is None


@pytest.mark.parametrize("as_numpyro", [False, True])
def test_park_and_casellas_lambda_runs_on_gibbs(diabetes, as_numpyro):
    """Their columns have length 1, and they report a median of 0.279, with 0.139 to 0.486."""
    n = len(diabetes)
    scale = GammaPower(1.0, 1.78 / n, -2.0)
    prior = br.Laplace(scale.distribution() if as_numpyro else scale, relative=True)
    model = br.Model("y ~ .", diabetes, prior=prior, sigma=dist.LogUniform(1.0, 1e4))
    posterior = model.sample(seed=0)
    theirs = 1 / (posterior.idata["posterior"]["scale"].values * n**0.5)
    assert posterior.sampler == "gibbs"
    # Theirs are from 10,000 draws.
    assert_mean(
        theirs[..., None] < [0.139, 0.279, 0.486], [0.025, 0.5, 0.975], [0.003, 0.01, 0.003]
    )


class NoDensity(dist.Distribution):
    support = dist.constraints.real


class Drawless(br.Prior):
    def distribution(self, block, sigma):
        return NoDensity().expand(block.shape)


class Ridge(Penalty):
    def value(self, w):
        return w @ w / 2

    def prox(self, z, t):
        return z / (1 + t)

    def flat(self, p):
        return br.Gaussian().penalty(self.block).flat(p)


class WithoutDual(br.Prior):
    def penalty(self, block):
        (penalty := Ridge()).block = block
        return penalty


def test_a_prior_that_lacks_a_method_is_told_which():
    X, y = simulated("gaussian")
    with pytest.raises(br.InputError, match=r"NoDensity.*log_prob"):
        br.Model.from_arrays(X, y, prior=Drawless()).sample()
    with pytest.raises(br.InputError, match=r"Ridge.*dual\(\)"):
        br.Model.from_arrays(X, y, prior=WithoutDual()).path()
