"""Ways to minimise a quadratic plus a penalty, and the choice among them."""

import numpy as np

from bayesreg.proximal.columns import Columns, SparseColumns
from bayesreg.proximal.coupled import CoupledQuadratic
from bayesreg.proximal.penalties.base import Penalty, Screenable
from bayesreg.proximal.penalties.separable import Separable
from bayesreg.proximal.penalties.sum import Sum, Summand
from bayesreg.proximal.penalties.variation import Variation
from bayesreg.proximal.quadratic import Quadratic
from bayesreg.proximal.steps.active import ActiveSet
from bayesreg.proximal.steps.base import Step
from bayesreg.proximal.steps.coupled import CoupledActiveSet
from bayesreg.proximal.steps.descent import Descent
from bayesreg.proximal.steps.fista import Fista
from bayesreg.proximal.steps.fused_lasso import FusedLassoStep
from bayesreg.proximal.steps.ridge import Ridge

__all__ = ["ActiveSet", "Step", "choose_step"]

MOST_IN_GRAM = 2000
MOST_IN_SPARSE_GRAM = 400
MOST_IN_REPEATED_SVD = 100


def _fits_gram(X: Columns) -> bool:
    """Whether X has few enough columns that their Gram matrix pays."""
    return X.shape[1] <= (MOST_IN_SPARSE_GRAM if isinstance(X, SparseColumns) else MOST_IN_GRAM)


def choose_step(quadratic: Quadratic, penalty: Penalty, lasting: bool) -> Step:
    """The fastest step that the penalty's traits allow. A `lasting` quadratic is never rebuilt."""
    X = quadratic.X
    if isinstance(penalty, Separable) and isinstance(quadratic, CoupledQuadratic):
        if _fits_gram(X) and quadratic.means.size <= MOST_IN_GRAM * (1 + 3 * penalty.l1.any()):
            return CoupledActiveSet(quadratic, penalty)
    elif isinstance(penalty, Separable):
        cheap = lasting or min(X.shape) <= MOST_IN_REPEATED_SVD or not penalty.l2.any()
        if penalty.smooth and cheap and X.shape[1] and not isinstance(X, SparseColumns):
            return Ridge(quadratic, penalty)
        if _fits_gram(X):
            return ActiveSet(quadratic, penalty)
    if isinstance(penalty, Screenable):
        return Descent(quadratic, penalty)
    terms = np.arange(X.shape[1])
    total = penalty if isinstance(penalty, Sum) else Sum([Summand(terms, penalty)], len(terms))
    if len(terms) <= MOST_IN_GRAM and len(total.joint) == 1:
        chain, joint, weight, _ = total.joint[0]
        if isinstance(joint, Variation):
            return FusedLassoStep(
                quadratic, chain, weight * joint.factor, total.separable.restrict(terms)
            )
    return Fista(quadratic, penalty)
