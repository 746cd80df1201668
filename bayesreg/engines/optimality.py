"""The optimality conditions of a penalty that acts on each coefficient alone."""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal import Problem, Solution
from bayesreg.proximal.penalties.base import as_matrix
from bayesreg.proximal.penalties.separable import Separable
from bayesreg.regression import Regression


def conditions(regression: Regression, problem: Problem, solution: Solution) -> Floats | None:
    """Return the loss's negative gradient and the two ends of its band, as (3, terms, k).

    A term that is not estimated has NaN. A penalty that ties terms together gives None.
    """
    shaped, lam = problem.penalty.at(solution.lam)
    penalty = shaped.majoriser(solution.w)
    if regression.basis is not None or regression.units.roots or not isinstance(penalty, Separable):
        return None
    eta = problem.X @ solution.w + solution.intercept
    pull, w = as_matrix(-(problem.X.T @ problem.loss.gradient(eta))).T, as_matrix(solution.w).T
    kink = np.where(penalty.l1 < 1e99, lam * penalty.l1, np.inf)
    lower = np.where(w <= penalty.lower, -np.inf, lam * penalty.l2 * w - kink)
    upper = np.where(w >= penalty.upper, np.inf, lam * penalty.l2 * w + kink)
    table = np.stack([regression.from_solver(values.T) for values in (pull, lower, upper)])
    return regression.units.by_term(table, np.nan)
