"""What is to be minimised, and the answer."""

from dataclasses import dataclass

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.columns import Columns
from bayesreg.proximal.losses import Loss
from bayesreg.proximal.penalties import Penalty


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

    def predictor(self, solution: "Solution") -> Floats:
        """eta = X w + intercept."""
        if solution.w.any():
            return self.X @ solution.w + solution.intercept
        return np.zeros(self.loss.shape) + solution.intercept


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
