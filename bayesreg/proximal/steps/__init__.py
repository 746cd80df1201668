"""Ways to minimise a quadratic plus a penalty, and the choice among them."""

from bayesreg.proximal.columns import SparseColumns
from bayesreg.proximal.penalties import Penalty, Separable
from bayesreg.proximal.quadratic import Quadratic
from bayesreg.proximal.steps.active import ActiveSet
from bayesreg.proximal.steps.base import Step
from bayesreg.proximal.steps.fista import Fista
from bayesreg.proximal.steps.ridge import Ridge


def choose_step(quadratic: Quadratic, penalty: Penalty) -> Step:
    """The fastest step that the penalty's traits allow."""
    if isinstance(penalty, Separable):
        if penalty.smooth and not isinstance(quadratic.X, SparseColumns):
            return Ridge(quadratic, penalty)
        if quadratic.X.shape[1] <= 2000:
            return ActiveSet(quadratic, penalty)
    return Fista(quadratic, penalty)
