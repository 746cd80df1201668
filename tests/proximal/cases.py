"""Losses, penalties and data for the tests, each with its own statement in CVXPY."""

import warnings

import cvxpy as cp
import numpy as np
import scipy.sparse
from scipy.special import expit

from bayesreg import proximal as px


class Logistic(px.Loss):
    def __init__(self, y):
        self.y, self.shape = y, y.shape

    def value(self, eta):
        return np.sum(np.logaddexp(0, eta) - self.y * eta) / len(eta)

    def gradient(self, eta):
        return (expit(eta) - self.y) / len(eta)

    def curvature(self, eta):
        return expit(eta) * expit(-eta) / len(eta)


class Poisson(Logistic):
    def value(self, eta):
        return np.sum(np.exp(eta) - self.y * eta) / len(eta)

    def gradient(self, eta):
        return (np.exp(eta) - self.y) / len(eta)

    def curvature(self, eta):
        return np.exp(eta) / len(eta)


class PlainL1(px.Penalty):
    """A user's penalty, with nothing declared."""

    def __init__(self, factors=1.0):
        self.factors = factors

    def value(self, w):
        return np.sum(self.factors * np.abs(w.T))

    def prox(self, z, t):
        return np.sign(z) * np.maximum(np.abs(z.T) - t * self.factors, 0).T


FACTORS = np.array([0, 1, 2, 0.5, 1, 0, 1, 3])
SIGNS = np.array([-1, 1, 0, 1, -1, 1, 0, 1])
GROUPS = np.array([7, 2, 7, 40, 2, 5, 40, 2])
GROUP_FACTORS = np.array([1, 2, 1, 0.5, 2, 0, 0.5, 2])
CHAIN = np.array([2, 2, 0, 2, 2, 2, 0, 2])
LOWER = np.array([-np.inf, 0.1, -0.2, 0, -np.inf, -1, 0.3, -0.1])
UPPER = np.array([0.3, np.inf, 0.2, 0.1, np.inf, -0.1, 0.3, 0.1])
ONES = np.ones(8)


def _net(a, factors):
    return lambda W: cp.sum(factors @ (a * cp.abs(W) + (1 - a) / 2 * cp.square(W)))


def _groups(factors):
    def value(W):
        blocks = [np.flatnonzero(label == GROUPS) for label in set(GROUPS)]
        return sum(factors[b[0]] * np.sqrt(W[b].size) * cp.norm(W[b], "fro") for b in blocks)

    return value


def _variation(factors):
    return lambda W: factors.max() * cp.sum(cp.abs(cp.diff(W[np.flatnonzero(factors)], axis=0)))


def _chained(penalty):
    return px.add_up([px.Summand(np.flatnonzero(CHAIN), penalty)], 8)


def _nuclear(factors):
    return lambda W: factors.max() * cp.normNuc(W[np.flatnonzero(factors)])


def _free(W):
    return []


def _signed(W):
    return [np.diag(SIGNS) @ W >= 0]


def _boxed(W):
    low, high = np.isfinite(LOWER), np.isfinite(UPPER)
    return [W[low] >= LOWER[low, None], W[high] <= UPPER[high, None]]


# name: (the penalty on 8 terms, its value in CVXPY, its constraints)
PENALTIES = {
    "lasso": (px.L1(), _net(1, ONES), _free),
    "lasso+": (px.L1(FACTORS, SIGNS), _net(1, FACTORS), _signed),
    "ridge": (px.L2(FACTORS), _net(0, FACTORS), _free),
    "ridge+": (px.L2(FACTORS, SIGNS), _net(0, FACTORS), _signed),
    "net+": (px.L1L2(0.3, FACTORS, SIGNS), _net(0.3, FACTORS), _signed),
    "group": (px.GroupL2(GROUPS), _groups(ONES), _free),
    "group+": (px.GroupL2(GROUPS, GROUP_FACTORS, SIGNS), _groups(GROUP_FACTORS), _signed),
    "variation": (px.Variation(), _variation(ONES), _free),
    "variation+": (_chained(px.Variation(2)), _variation(CHAIN), _free),
    "nuclear": (px.Nuclear(), _nuclear(ONES), _free),
    "nuclear+": (_chained(px.Nuclear(2)), _nuclear(CHAIN), _free),
    "box": (px.Box(LOWER, UPPER), _net(1, 0 * ONES), _boxed),
    "user": (PlainL1(), _net(1, ONES), _free),
    "user+": (PlainL1(FACTORS), _net(1, FACTORS), _free),
}

# name: (the loss of y, its sum over rows in CVXPY)
LOSSES = {
    "squares": (lambda y: px.Squares(y, len(y)), lambda y, eta: cp.sum_squares(y - eta) / 2),
    "logistic": (Logistic, lambda y, eta: cp.sum(cp.logistic(eta) - cp.multiply(y, eta))),
    "poisson": (Poisson, lambda y, eta: cp.sum(cp.exp(eta) - cp.multiply(y, eta))),
}


def data(loss="squares", n=60, p=8, responses=(), rho=0.3, seed=0):
    """Equally correlated columns, of which the first four matter, and a response for the loss."""
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - rho) * rng.standard_normal((n, p)) + np.sqrt(rho) * rng.standard_normal((n, 1))
    eta = 0.3 + X[:, :4] @ rng.normal(0, 0.6, (min(p, 4), *responses))
    if loss == "squares":
        return X, eta + rng.standard_normal(eta.shape)
    return X, 1.0 * (
        rng.binomial(1, expit(eta)) if loss == "logistic" else rng.poisson(np.exp(eta))
    )


def sparsify(X, threshold=0.5):
    """Drop the small entries, then shift and scale: as `SparseColumns`, and the same made dense."""
    M = np.where(np.abs(X) > threshold, X, 0.0)
    center, scale = np.linspace(-0.2, 0.3, X.shape[1]), np.linspace(0.7, 1.5, X.shape[1])
    return px.SparseColumns(scipy.sparse.csc_array(M), center, scale), (M - center) / scale


def make(penalty, loss="squares", intercept=True, **options):
    X, y = data(loss, **options)
    penalty = PENALTIES[penalty][0] if isinstance(penalty, str) else penalty
    return px.Problem(X, LOSSES[loss][0](y), penalty, intercept)


class StudentT(Logistic):
    """Three degrees of freedom. The curvature is that of the quadratic that bounds it above."""

    def value(self, eta):
        return 2 * np.sum(np.log1p((self.y - eta) ** 2 / 3)) / len(eta)

    def gradient(self, eta):
        return self.curvature(eta) * (eta - self.y)

    def curvature(self, eta):
        return 4 / (3 + (self.y - eta) ** 2) / len(eta)


def gradient(problem, solution):
    """The loss's gradient in w, worked out afresh. That in the intercept must be 0."""
    r = problem.loss.gradient(problem.X @ solution.w + solution.intercept)
    assert np.all(np.abs(r.sum(axis=0) if problem.intercept else solution.intercept) < 1e-7)
    return problem.X.T @ r


def lasso_kkt(problem, solution, factors=1.0):
    g, w, kink = gradient(problem, solution).T, solution.w.T, solution.lam * factors
    return np.where(w == 0, np.abs(g) - kink, np.abs(g + kink * np.sign(w))).max() / solution.lam


def minimise(objective, constraints):
    """Solve by CVXPY, pushed to the last digits that its solver can give."""
    tolerances = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-13)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        cp.Problem(cp.Minimize(objective), constraints).solve(
            "CLARABEL", max_step_fraction=0.8, **tolerances
        )
