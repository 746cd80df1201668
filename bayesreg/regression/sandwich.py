"""The likelihood under sampling weights, adjusted to have the spread of the sandwich estimate.

The weighted estimate t has the variance H^-1 J H^-1, where H is the curvature of the weighted
likelihood and J the variance of its score. The likelihood at t + C (theta - t) has the same
maximum, and the curvature C'HC. So C is chosen to make that H J^-1 H (Chandler and Bate, 2007).
The result is again a regression, on the columns X C with an offset, and so serves every prior.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from bayesreg.arrays import Floats
from bayesreg.design import Design
from bayesreg.errors import warn
from bayesreg.regression import estimates
from bayesreg.regression.construction import with_rows
from bayesreg.regression.regression import Regression


def applies(regression: Regression) -> bool:
    """Return whether the weights ask for the adjustment, and the data allow it."""
    design = regression.design
    possible = isinstance(design, Design) and regression.shape[1] == 1
    possible = possible and regression.family.baseline is None
    return design.weight_type == "sampling" and possible and estimates.has_room(regression)


def adjusted(regression: Regression, dense: Regression) -> Regression:
    """Return `dense`, the regression's dense form, with the adjustment if the data allow one."""
    if not applies(regression):
        warn(
            "The sandwich estimate needs one response with one intercept, the rows in memory, and "
            "enough of them for an unpenalised fit. Here the intervals allow only for the "
            f"effective sample size of the weights, {regression.likelihood.n:,.0f}, and not for "
            "weights that depend on y."
        )
        return dense
    theta, H, J = _curvature_and_spread(regression)
    C = solve_triangular(cholesky(H), cholesky(H @ np.linalg.solve(J, H)))
    likelihood = dense.likelihood.shifted(dense.X @ (theta - C @ theta))
    return replace(dense, X=dense.X @ C, likelihood=likelihood)


def loo_bias(regression: Regression, draws: Floats) -> float:
    """Return about how far PSIS-LOO's elpd is above the truth, for these draws of theta.

    Its weights move the posterior mean by S s for a row with score s, where S is the posterior's
    covariance. Leaving the row out moves it by S H J^-1 s. Over all rows that is tr((H - J) S).
    """
    if not applies(regression):
        return 0.0
    _, H, J = _curvature_and_spread(regression)
    return float(np.sum((H - J) * np.cov(draws.reshape(-1, len(H)), rowvar=False)))


def _curvature_and_spread(regression: Regression) -> tuple[Floats, Floats, Floats]:
    """Return the weighted estimate of theta, and H and J there."""
    rows, (theta, noise) = with_rows(regression), estimates.first_fit(regression)
    likelihood, eta = rows.likelihood, rows.eta(theta)
    X = np.column_stack([np.ones((len(eta), int(rows.intercept))), np.asarray(rows.X)])
    # The family's own curvature may be only a bound, so the score is differentiated.
    step = 1e-4 * noise.get("sigma", 1.0)
    below, score, above = (likelihood.score(eta + shift, noise) for shift in (-step, 0, step))
    h = (below - above) / (2 * step)
    H = X.T @ (h * X)
    # A row pulls the fit towards itself, which hides the share `leverage` of its score's variance.
    # That share is restored as the model expects it, so a level with one row keeps its doubt.
    leverage = np.abs(h) * np.sum(X * np.linalg.solve(H, X.T).T, axis=1, keepdims=True)
    weights = 1.0 if likelihood.weights is None else likelihood.weights
    return theta, H, X.T @ ((score**2 + leverage * weights * np.abs(h)) * X)
