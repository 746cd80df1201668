"""What a mode needs when its penalty is not convex: a start, and a check that it is finite."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.errors import InputError, listing
from bayesreg.priors.block import numbers_by_term
from bayesreg.proximal import Problem, Solution
from bayesreg.proximal.penalties.base import Screenable
from bayesreg.regression import Regression, identify
from bayesreg.results import Mode

# A linear predictor with a smaller range than this has not run off.
_SUSPECT = 25.0


def starting_point(regression: Regression, problem: Problem, start: Any) -> Solution:
    """`start` is a `Mode`, or coefficients in the user's units. What it omits starts at 0."""
    if isinstance(start, Mapping) and regression.shape[1] == 1:
        start = numbers_by_term(regression.recipe, "start", start, 0.0)
    given = coefficients(regression, start.coef if isinstance(start, Mode) else start, "start")
    return started_at(regression, problem, regression.from_user(given, 0.0))


def started_at(regression: Regression, problem: Problem, theta: Floats) -> Solution:
    """Return theta as a start within the bounds, with the intercept of the fit with no terms."""
    theta = theta.copy()
    theta[: regression.units.first] = np.ravel(regression.likelihood.null_intercept())
    start = regression.solution(theta, problem)
    penalty = problem.penalty.at(1.0)[0].majoriser(start.w)
    return replace(start, w=penalty.clip(start.w)) if isinstance(penalty, Screenable) else start


def coefficients(regression: Regression, w: Any, name: str) -> Floats:
    """Return a user's coefficients with the shape (terms, k)."""
    terms, k = list(regression.recipe.terms), regression.shape[1]
    if isinstance(w, pd.Series | pd.DataFrame) and not isinstance(w.index, pd.RangeIndex):
        if set(w.index) != set(terms):
            raise InputError(f"{name} must be labelled by the terms, {listing(terms)}.")
        w = w.loc[terms]
    shape = (len(terms), k)[: 1 + (k > 1)]
    try:
        w = np.asarray(w, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must hold a number for each term, in the shape {shape}."
        ) from None
    if w.shape != shape or not np.isfinite(w).all():
        raise InputError(f"{name} must hold finite numbers in the shape {shape}, not {w.shape}.")
    return w.reshape(len(terms), k)


def why_infinite(regression: Regression, problem: Problem, solution: Solution) -> str | None:
    """Return why the terms that a flat-tailed penalty has let go have no finite best values."""
    blocks = [block for block in regression.blocks if block.prior.flat_tails]
    if not blocks or "sigma" in regression.likelihood.settings:
        return None
    if np.ptp(problem.X @ solution.w) < _SUSPECT:
        return None
    convex: Any = problem.penalty.at(solution.lam)[0].majoriser(solution.w)
    slopes = regression.from_solver(getattr(convex, "separable", convex).l1.T).min(axis=1)
    free = np.concatenate([block.columns[slopes[block.columns] == 0] for block in blocks])
    flat = [b.columns[b.prior.flat(b)] for b in regression.blocks if b.prior.basis(b) is None]
    free = np.concatenate([free, *flat])
    names, signs = [regression.names[j] for j in free], regression.by_column("signs")[free]
    fault = identify.obstacle(regression, regression.columns(free), names, signs.astype(int))
    if fault is None:
        return None
    return (
        f"At lam {solution.lam:.4g} there is no mode, since {blocks[0].prior.name} does not "
        f"penalise large coefficients, and {fault.reason}."
    )
