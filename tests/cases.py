"""One table of priors and one of families, each with formulas that owe nothing to the package."""

from collections.abc import Callable
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import special, stats

import bayesreg as br

GROUPS = [0, 0, 1, 2, 2]


class PriorCase(NamedTuple):
    make: Callable  # from the scale
    penalty: Callable | None = None  # R(W) in CVXPY, for W of five terms by responses
    power: int = 1
    responses: int = 1
    # Draws of w's sds, in this shape, if the prior is a mixture of normals. The scale is 0.3.
    sds: Callable | None = None
    engines: tuple = ("nuts",)
    # If the penalty is not convex: lam R of each size, from the sizes, lam and sigma^2 / n.
    cost: Callable | None = None


BOTH = ("gibbs", "nuts")


def _cauchy(rng, shape):
    return np.abs(rng.standard_cauchy(shape))


def _regularized(rng, shape):
    """One effect in five is expected, from 12 rows, and sigma is 1."""
    tau = _cauchy(rng, (shape[0], 1)) / 4 / 12**0.5
    return ((tau * _cauchy(rng, shape)) ** -2 + rng.chisquare(4, tau.shape) / 4 / 0.09) ** -0.5


def _r2d2(rng, shape):
    r2 = rng.beta(0.6, 1.4, (shape[0], 1))
    return np.sqrt(rng.dirichlet([0.5] * shape[1], shape[0]) * r2 / (1 - r2))


def _two_laplaces(size, lam, variance):
    """The slab has a share of 0.3, and 20 times the spike's scale."""
    x = size * lam / variance * (0.3 + 0.7 * 20) / (0.3 + 0.7 * 400)
    return -variance * special.logsumexp([np.log(0.3 / 14.3) - x, np.log(14 / 14.3) - 20 * x], 0)


def _scad(size, lam, _):
    middle = (2 * 3.7 * lam * size - size**2 - lam**2) / (2 * 2.7)
    return np.select([size <= lam, size <= 3.7 * lam], [lam * size, middle], lam**2 * 4.7 / 2)


def _group_norms(W):
    rows = [np.flatnonzero(np.equal(GROUPS, g)) for g in set(GROUPS)]
    return sum(np.sqrt(W[own].size) * cp.norm(W[own], "fro") for own in rows)


PRIORS = {
    "uniform": PriorCase(
        lambda scale=1.0: br.Uniform(-scale, scale), lambda W: 0 * cp.sum(W), engines=BOTH
    ),
    "gaussian": PriorCase(
        br.Gaussian,
        lambda W: cp.sum_squares(W) / 2,
        power=2,
        sds=lambda rng, shape: np.full(shape, 0.3),
        engines=BOTH,
    ),
    "laplace": PriorCase(
        br.Laplace,
        lambda W: cp.sum(cp.abs(W)),
        sds=lambda rng, shape: rng.rayleigh(0.3, shape),
        engines=BOTH,
    ),
    "elastic_net": PriorCase(
        lambda scale=None: br.ElasticNet(scale, l1_ratio=0.3),
        lambda W: 0.3 * cp.sum(cp.abs(W)) + 0.35 * cp.sum_squares(W),
        engines=BOTH,
    ),
    "group_lasso": PriorCase(
        lambda scale=None: br.GroupLasso(scale, GROUPS), _group_norms, engines=BOTH
    ),
    "total_variation": PriorCase(br.TotalVariation, lambda W: cp.sum(cp.abs(W[1:] - W[:-1]))),
    "nuclear_norm": PriorCase(br.NuclearNorm, cp.normNuc, responses=2),
    "horseshoe": PriorCase(
        br.Horseshoe, sds=lambda rng, shape: 0.3 * _cauchy(rng, shape), engines=BOTH
    ),
    "regularized_horseshoe": PriorCase(
        lambda scale=2.0: br.RegularizedHorseshoe(1, slab_width=scale),
        sds=_regularized,
        engines=BOTH,
    ),
    "r2d2": PriorCase(lambda scale=0.5: br.R2D2(mean=scale), sds=_r2d2, engines=BOTH),
    "spike_slab": PriorCase(
        lambda scale=None: br.SpikeSlab(0.4, scale=scale),
        sds=lambda rng, shape: 0.3 * (rng.random(shape) < 0.4),
        engines=("gibbs",),
    ),
    "bridge": PriorCase(
        lambda scale=None: br.Bridge(scale=scale),
        sds=lambda rng, shape: rng.rayleigh(0.3, shape) * rng.gamma(1.5, 4, shape),
        engines=BOTH,
        cost=lambda size, lam, _: lam * np.sqrt(size),
    ),
    "double_pareto": PriorCase(
        lambda scale=None: br.GeneralizedDoublePareto(2, scale=scale),
        sds=lambda rng, shape: rng.rayleigh(0.3, shape) / rng.gamma(2, 1 / 2, shape),
        engines=BOTH,
        cost=lambda size, lam, variance: 3 * variance * np.log(1 + size * lam / (3 * variance)),
    ),
    "spike_slab_lasso": PriorCase(
        lambda scale=None: br.SpikeSlabLasso(0.3, 20, scale=scale),
        sds=lambda rng, shape: rng.rayleigh(0.3, shape) / rng.choice([1, 20], shape, p=[0.3, 0.7]),
        engines=BOTH,
        cost=_two_laplaces,
    ),
    "mcp": PriorCase(
        lambda scale=None: br.MCP(scale=scale),
        cost=lambda size, lam, _: np.where(size < 3 * lam, lam * size - size**2 / 6, 1.5 * lam**2),
    ),
    "scad": PriorCase(lambda scale=None: br.SCAD(scale=scale), cost=_scad),
}
NONCONVEX = [name for name, case in PRIORS.items() if case.cost]
# The convex ones with a lambda.
PENALTIES = {name: case for name, case in PRIORS.items() if case.penalty and name != "uniform"}


class FamilyCase(NamedTuple):
    noise: dict
    law: Callable  # SciPy's distribution of y, from eta
    loss: Callable | None = None  # of each entry, in CVXPY

    def log_likelihood(self, y, eta):
        law = self.law(eta)
        return law.logpmf(y) if hasattr(law.dist, "logpmf") else law.logpdf(y)


FAMILIES = {
    "gaussian": FamilyCase(
        {"sigma": 0.8}, lambda eta: stats.norm(eta, 0.8), lambda y, eta: cp.square(y - eta) / 2
    ),
    "binomial": FamilyCase(
        {},
        lambda eta: stats.bernoulli(special.expit(eta)),
        lambda y, eta: cp.logistic(eta) - cp.multiply(y, eta),
    ),
    "poisson": FamilyCase(
        {},
        lambda eta: stats.poisson(np.exp(eta)),
        lambda y, eta: cp.exp(eta) - cp.multiply(y, eta),
    ),
    "negative_binomial": FamilyCase(
        {"dispersion": 0.4}, lambda eta: stats.nbinom(2.5, 1 / (1 + 0.4 * np.exp(eta)))
    ),
    "student_t": FamilyCase({"sigma": 0.8, "df": 4}, lambda eta: stats.t(4, eta, 0.8)),
}


def simulated(family, n=60, p=5, responses=1):
    """Correlated columns of unlike sizes and means, and a response from the family."""
    rng = np.random.default_rng(0)
    Z = rng.standard_normal((n, p)) + 0.6 * rng.standard_normal((n, 1))
    W = np.resize([0.6, 0.5, 0.0, -0.4, 0.0], p)[:, None] * np.linspace(1, 0.4, responses)
    y = FAMILIES[family].law(0.3 + Z @ W).rvs(random_state=rng).astype(float)
    return Z * np.linspace(0.7, 1.6, p) + np.arange(p) / 4, y if responses > 1 else y[:, 0]


def worked_example():
    rng = np.random.default_rng(20260809)
    X = rng.standard_normal((60, 8))
    w_true = np.array([3, -2, 0, 0, 1.5, 0, 0, 0])
    return X, X @ w_true + 0.5 * rng.standard_normal(60), w_true
