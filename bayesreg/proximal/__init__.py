"""Minimise `loss(X w + intercept) + lam * R(w)`. Nothing here knows of Bayes.

One loop, `newton.Newton`, replaces the loss by a quadratic and hands that to one of the `steps`,
chosen by the traits of the penalty. A penalty that has only a value and a prox gets FISTA. One
that is not convex is replaced by a sequence of weighted lassos, in `reweighting`.
"""

from bayesreg.proximal.budget import solve_budget
from bayesreg.proximal.columns import Columns, SparseColumns, beside
from bayesreg.proximal.history import history
from bayesreg.proximal.losses import Hessian, Loss, Squares
from bayesreg.proximal.path import default_lams, kkt, lambda_max, solve, solve_path
from bayesreg.proximal.penalties.base import Penalty
from bayesreg.proximal.penalties.concave import ConcavePenalty
from bayesreg.proximal.penalties.group import GroupL2
from bayesreg.proximal.penalties.nuclear import Nuclear
from bayesreg.proximal.penalties.separable import L1, L1L2, L2, Box
from bayesreg.proximal.penalties.sum import Summand, add_up
from bayesreg.proximal.penalties.variation import Variation
from bayesreg.proximal.problem import Problem, Solution
