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
    penalty: Callable  # R(W) in CVXPY, for W of five terms by responses
    power: int = 1
    responses: int = 1


def _group_norms(W):
    rows = [np.flatnonzero(np.equal(GROUPS, g)) for g in set(GROUPS)]
    return sum(np.sqrt(W[own].size) * cp.norm(W[own], "fro") for own in rows)


PRIORS = {
    "gaussian": PriorCase(br.Gaussian, lambda W: cp.sum_squares(W) / 2, power=2),
    "laplace": PriorCase(br.Laplace, lambda W: cp.sum(cp.abs(W))),
    "elastic_net": PriorCase(
        lambda scale=None: br.ElasticNet(scale, l1_ratio=0.3),
        lambda W: 0.3 * cp.sum(cp.abs(W)) + 0.35 * cp.sum_squares(W),
    ),
    "group_lasso": PriorCase(lambda scale=None: br.GroupLasso(scale, GROUPS), _group_norms),
    "total_variation": PriorCase(br.TotalVariation, lambda W: cp.sum(cp.abs(W[1:] - W[:-1]))),
    "nuclear_norm": PriorCase(br.NuclearNorm, cp.normNuc, responses=2),
}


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
