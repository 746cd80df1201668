"""Minimise `loss(X w + intercept) + lam * R(w)`. Nothing here knows of Bayes.

One loop, `newton.Newton`, replaces the loss by a quadratic and hands that to one of the `steps`,
chosen by the traits of the penalty. A penalty that has only a value and a prox gets FISTA.
"""

from bayesreg.proximal.budget import solve_budget
from bayesreg.proximal.columns import SparseColumns
from bayesreg.proximal.history import history
from bayesreg.proximal.losses import Loss, Squares
from bayesreg.proximal.path import default_lams, lambda_max, solve, solve_path
from bayesreg.proximal.penalties import L1, L1L2, L2, Box, GroupL2, Nuclear, Penalty, Variation
from bayesreg.proximal.problem import Problem, Solution

__all__ = [
    "L1",
    "L1L2",
    "L2",
    "Box",
    "GroupL2",
    "Loss",
    "Nuclear",
    "Penalty",
    "Problem",
    "Solution",
    "SparseColumns",
    "Squares",
    "Variation",
    "default_lams",
    "history",
    "lambda_max",
    "solve",
    "solve_budget",
    "solve_path",
]
