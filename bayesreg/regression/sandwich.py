"""The likelihood under sampling weights, adjusted to have the spread of the sandwich estimate.

The weighted estimate t has the variance H^-1 J H^-1, where H is the curvature of the weighted
likelihood and J the variance of its score. The likelihood at t + C (theta - t) has the same
maximum, and the curvature C'HC. So C is chosen to make that H J^-1 H (Chandler and Bate, 2007).
The result is again a regression, on the columns X C with an offset, and so serves every prior.
Where eta has several columns C mixes them, and the likelihood applies it as a `Mixing`.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from bayesreg.arrays import Floats
from bayesreg.errors import warn
from bayesreg.families.mixing import Mixing
from bayesreg.formula import Design
from bayesreg.regression import estimates
from bayesreg.regression.construction import with_rows
from bayesreg.regression.regression import Regression
from bayesreg.regression.working import Working


def applies(regression: Regression) -> bool:
    """Return whether the weights ask for the adjustment, and the data allow it."""
    design = regression.design
    possible = isinstance(design, Design)
    return design.weight_type == "sampling" and possible and estimates.has_room(regression)


def adjusted(regression: Regression, dense: Regression) -> Regression:
    """Return `dense`, the regression's dense form, with the adjustment if the data allow one."""
    if not applies(regression):
        warn(
            "The sandwich estimate needs the rows in memory, and "
            "enough of them for an unpenalised fit. Here the intervals allow only for the "
            f"effective sample size of the weights, {regression.likelihood.n:,.0f}, and not for "
            "weights that depend on y."
        )
        return dense
    rows, theta, basis, H, J = _curvature_and_spread(regression)
    C = solve_triangular(cholesky(H), cholesky(H @ np.linalg.solve(J, H)))
    if theta.shape[1] == 1:
        likelihood = dense.likelihood.shifted(dense.X @ (theta - C @ theta))
        return replace(dense, X=dense.X @ C, likelihood=likelihood)
    X = np.asarray(rows.X)
    mixing = Mixing(X, basis @ (C - np.eye(len(C))) @ basis.T, np.linalg.pinv(X), X @ theta)
    return replace(rows, likelihood=replace(rows.likelihood, mixing=mixing)).dense()


def loo_bias(regression: Regression, draws: Floats) -> float:
    """Return about how far PSIS-LOO's elpd is above the truth, for these draws of theta.

    Its weights move the posterior mean by S s for a row with score s, where S is the posterior's
    covariance. Leaving the row out moves it by S H J^-1 s. Over all rows that is tr((H - J) S).
    """
    if not applies(regression):
        return 0.0
    *_, basis, H, J = _curvature_and_spread(regression)
    return float(np.sum((H - J) * np.cov(draws.reshape(-1, len(basis)) @ basis, rowvar=False)))


def _curvature_and_spread(
    regression: Regression,
) -> tuple[Regression, Floats, Floats, Floats, Floats]:
    """Return the rows, the weighted estimate of theta, the directions in it that count, H and J.

    The family's own curvature may be only a bound, and its rows may share a baseline. So both come
    from differences, in which any nuisance parameters follow.
    """
    rows, (theta, noise) = with_rows(regression), estimates.maximum_likelihood(regression)
    likelihood, X = rows.likelihood, np.asarray(rows.X)
    axes, h = likelihood.principal_curvatures(eta := X @ theta, noise)
    own = (np.outer(column, axis) for column in X.T for axis in axes.T)
    basis, changes, scores = np.kron(np.eye(len(theta)), axes), [], []
    for direction in own:
        step = (
            1e-3 * direction / (size := np.sqrt(np.sum((direction @ axes) ** 2 * h) / likelihood.n))
        )
        below, above = (likelihood.score(eta + x * step, noise) for x in (-1, 1))
        changes.append((X.T @ (below - above) @ axes).ravel() * size / 2e-3)
        below, above = (
            likelihood.rowwise(rows.family.row_terms, eta + x * step, noise) for x in (-1, 1)
        )
        scores.append((above - below).sum(axis=1) * size / 2e-3)
    H = (np.array(changes) + np.transpose(changes)) / 2
    J, inverse = np.array(scores) @ np.transpose(scores), np.linalg.inv(H)
    # A row pulls the fit towards itself, which hides the share `leverage` of its score's variance.
    # That share is restored as the model expects it, so a level with one row keeps its doubt.
    weights = np.resize(likelihood.row_weights, len(X))
    for c, own_h in enumerate(h.T):
        at = np.ix_(*[np.arange(c, len(H), h.shape[1])] * 2)
        leverage = Working(X, own_h, 0 * own_h).leverages(inverse[at])
        J[at] += X.T * (leverage * weights * own_h) @ X
    return rows, theta, basis, H, J
