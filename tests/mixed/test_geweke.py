"""The joint-distribution check of `tests/engines/gibbs/test_geweke.py`, for the mixed sweep.

The prior is drawn here in the user's own terms, with correlations from normalised Wishart draws.
"""

from dataclasses import replace

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import special, stats
from scipy.sparse import csc_array

import bayesreg as br
from bayesreg.engines.gibbs import tuning
from bayesreg.engines.gibbs.chain import Chain
from bayesreg.engines.gibbs.workspace import pose
from bayesreg.proximal import SparseColumns
from tests.monte_carlo import LIMIT

REPLICATES, ROWS = 3000, 14
SD, SIGMA = (
    (dist.LogNormal(-0.3, 0.6), stats.lognorm(0.6, scale=np.exp(-0.3))),
    stats.gamma(3, 0, 0.5),
)
DISCRETE = ("binomial", "poisson")
PRIORS = {
    "gaussian": lambda: br.Gaussian(SD[0], relative=True),
    "fixed": lambda: br.Gaussian(0.7, relative=True),
    "horseshoe": lambda: br.Horseshoe(SD[0], relative=True),
    "spike": lambda: br.SpikeSlab(0.5, scale=SD[0], relative=True),
}


def posed(terms, family, prior, rng):
    data = pd.DataFrame(rng.standard_normal((ROWS, 5)) + 0.5, columns=list("xzabc"))
    g = rng.permutation(ROWS) % 3
    data = data.assign(y=np.arange(ROWS) % 2, g=g, h=np.arange(ROWS) // 4, k=data["c"] > 0.5)
    formula = f"y ~ {'0 + ' * (family in DISCRETE)}{terms.removeprefix('sparse ')}"
    noise = {"sigma": dist.Gamma(3.0, 2.0)} if family not in DISCRETE else {}
    noise |= {"df": 4} if family == "student_t" else {}
    recipe = br.Model(formula, data)._regression.recipe
    priors = {x.label(j): br.Gaussian(SD[0]) for x in recipe.groupings for j in range(len(x.sets))}
    priors |= {x.name: br.LKJ(1.5) for x in recipe.groupings if x.pairs}
    priors |= {x.name: br.Gaussian(SD[0], relative=True) for x in recipe.smooths}
    model = br.Model(formula, data, family=family, prior=priors | {".": PRIORS[prior]()}, **noise)
    return model._regression.dense()


def correlation_root(grouping, rng):
    """A Wishart matrix with 2 concentration + size - 1 degrees of freedom has LKJ correlations."""
    sets = np.array(grouping.sets)
    correlation = np.eye(len(sets))
    for members in (np.flatnonzero(sets == label) for label in set(sets)):
        z = rng.standard_normal((len(members), len(members) + 2))
        z /= np.linalg.norm(z, axis=1, keepdims=True)
        correlation[np.ix_(members, members)] = z @ z.T
    return np.linalg.cholesky(correlation)


class Study:
    """Sets a chain to a draw from the prior, and reads statistics back from it."""

    def __init__(self, terms, family, prior, spoil):
        self.rng, self.family, self.prior = np.random.default_rng(0), family, prior
        self.dense = posed(terms, family, prior, self.rng)
        curvature = np.linspace(1, 3, ROWS)[:, None] if family == "poisson" else None
        plain = np.zeros(self.dense.shape[0]), np.ones(self.dense.shape[0])
        X = SparseColumns(csc_array(self.dense.X), *plain) if "sparse" in terms else self.dense.X
        workspace = pose(replace(self.dense, X=X), curvature)
        self.workspace = replace(workspace, effects=spoil(workspace.effects))
        self.chain = Chain(self.workspace, tuning.schedule(self.workspace), 1)
        self.chain.thin = 3

    def draw(self):
        rng, state, random = self.rng, self.chain.state, self.chain
        state.noise["sigma"] = 1.0 if self.family in DISCRETE else rng.gamma(3, 0.5)
        state.scales["scale"] = rng.lognormal(-0.3, 0.6, len(state.scales))
        if self.prior == "fixed":
            state.scales["scale"][-1] = 0.7
        if len(state.local) and self.prior in ("horseshoe", "spike"):
            rest = state.local[self.workspace.priors[-1]["start"] :]
            spike = self.prior == "spike"
            rest[:] = rng.random(len(rest)) < 0.5 if spike else abs(rng.standard_cauchy(len(rest)))
        state.w[:] = 0
        state.w[: len(state.local)] = self.prior_sd() * rng.standard_normal(len(state.local))
        for f, (block, u) in enumerate(self.effects()):
            size, L = u.shape[1], correlation_root(block.grouping, rng)
            random.covariance.scales[f, :size] = sd = rng.lognormal(-0.3, 0.6, size)
            left = np.sqrt((1 - np.cumsum(L**2, axis=1) + L**2).clip(1e-18))
            random.covariance.partials[f, :size, :size] = np.tril(L / left, -1)
            u[:] = rng.standard_normal(u.shape) @ L.T * sd
        eta, sigma = self.eta(), state.noise["sigma"]
        errors = rng.standard_t(4, ROWS) if self.family == "student_t" else rng.normal(size=ROWS)
        y = (
            rng.random(ROWS) < special.expit(eta)
            if self.family == "binomial"
            else eta + sigma * errors
        )
        self.y = rng.poisson(np.exp(eta.clip(max=40))) if self.family == "poisson" else y
        self.workspace.data.columns[-1, :ROWS] = self.dense.likelihood.y[:, 0] = self.y

    def effects(self):
        for block, turn in zip(self.dense.random, self.workspace.effects.turns, strict=False):
            yield block, self.chain.u[: turn["size"], turn["start"] : turn["stop"]].T

    def prior_sd(self):
        state, priors = self.chain.state, self.workspace.priors
        scales = np.repeat(state.scales["scale"], priors["stop"] - priors["start"])
        return state.noise["sigma"] * scales * state.local

    def eta(self):
        fits = ((u[block.level] * block.values).sum(axis=1) for block, u in self.effects())
        return self.dense.X[:, self.workspace.order] @ self.chain.state.w + sum(fits)

    def statistics(self):
        state, covariance = self.chain.state, self.chain.covariance
        y, eta, sd = self.y, self.eta(), self.prior_sd()
        errors = (
            (2 * y - 1) * eta if self.family == "binomial" else (y - eta) / state.noise["sigma"]
        )
        errors = np.log(y + 0.5) - eta if self.family == "poisson" else errors
        logs = np.log([state.noise["sigma"], *state.scales["scale"], *covariance.scales.flat])
        standard = state.w[: len(sd)] / np.where(sd > 0, sd, 1)
        parts = [logs, logs**2, logs[0] * logs, covariance.partials, covariance.partials**2]
        parts += [np.arcsinh([errors.mean() ** 2, *errors[:3], np.mean(errors**2)])]
        parts += [standard**2, np.arcsinh(state.local)]
        for f, (block, u) in enumerate(self.effects()):
            v = u / covariance.scales[f, : u.shape[1]]
            products = v.T @ v / len(v)
            own = np.arcsinh(errors) @ v[block.level] / ROWS
            parts += [products, v.mean(axis=0) ** 2, own, products[-1, 0] * covariance.partials[f]]
        return np.concatenate([np.ravel(part) for part in parts])


def largest_drift(terms, family, prior, spoil=lambda random: random):
    study, changes = Study(terms, family, prior, spoil), []
    for _ in range(REPLICATES):
        study.draw()
        before = study.statistics()
        study.chain.warm_up(1)
        changes.append(study.statistics() - before)
    changes = np.array(changes)[:, np.std(changes, axis=0) > 1e-9]
    assert changes.shape[1] > 10
    return np.abs(changes.mean(axis=0) / stats.sem(changes)).max()


@pytest.mark.parametrize(
    ("terms", "family", "prior"),
    [
        pytest.param("x + (1|g)", "gaussian", "gaussian", marks=pytest.mark.long),
        pytest.param("(1|g/k)", "gaussian", "gaussian", marks=pytest.mark.long),
        ("x + (x|g)", "gaussian", "fixed"),
        pytest.param(
            "x + z + a + b + (x + z|g) + (1|h)", "gaussian", "horseshoe", marks=pytest.mark.long
        ),
        pytest.param("x + z + (x|g) + (1|g:k)", "student_t", "spike", marks=pytest.mark.long),
        ("x + (1|g) + (x|g:k)", "binomial", "gaussian"),
        ("x + (1|g) + (x|g:k)", "poisson", "gaussian"),
        pytest.param("x + z + (x|g) + (1|h)", "poisson", "spike", marks=pytest.mark.long),
        pytest.param("x + (x||g) + (1|h)", "binomial", "horseshoe", marks=pytest.mark.long),
        *(
            pytest.param("sparse x + z + (x|g) + (1|h)", *case, marks=pytest.mark.long)
            for case in [("gaussian", "horseshoe"), ("binomial", "spike"), ("poisson", "gaussian")]
        ),
        pytest.param("s(x, k=6) + (1|g)", "gaussian", "gaussian", marks=pytest.mark.long),
    ],
)
def test_a_sweep_keeps_the_joint_distribution(terms, family, prior):
    assert largest_drift(terms, family, prior) < LIMIT


@pytest.mark.parametrize(
    "spoil",
    [lambda random: random._replace(n=random.n - 1), lambda x: x._replace(shared=x.shared / 2)],
    ids=["a row too few", "half the exchange"],
)
@pytest.mark.long
def test_the_check_sees_a_fault(spoil):
    assert largest_drift("(1|g/k)", "gaussian", "gaussian", spoil) > LIMIT
