"""What is to be minimised, and the answer."""

from dataclasses import dataclass

from bayesreg.arrays import Floats
from bayesreg.proximal.columns import Columns
from bayesreg.proximal.losses import Loss
from bayesreg.proximal.penalties.base import Penalty


@dataclass(frozen=True, eq=False)
class Problem:
    """min loss(X w + intercept) + lam * penalty(w). X is never changed."""

    X: Columns
    loss: Loss
    penalty: Penalty
    intercept: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of w: (p,), or (p, k) with k responses."""
        return (self.X.shape[1], *self.loss.shape[1:])


@dataclass(frozen=True, eq=False)
class Solution:
    """The minimiser at `lam`, with its evidence.

    `kkt` is the largest violation of the optimality conditions. It is divided by lam for a norm,
    and by the largest gradient at w = 0 for other penalties and at lam 0.
    """

    w: Floats
    intercept: float | Floats
    lam: float
    kkt: float
