"""The step for any penalty: FISTA (Beck and Teboulle, 2009), which needs only the prox.

Momentum restarts when it points uphill (O'Donoghue and Candes, 2015).
"""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.penalties import Penalty
from bayesreg.proximal.quadratic import Quadratic, largest_eigenvalue
from bayesreg.proximal.steps.base import Step


class Fista(Step):
    def __init__(self, quadratic: Quadratic, penalty: Penalty) -> None:
        self.quadratic, self._penalty = quadratic, penalty
        top = largest_eigenvalue(quadratic.__matmul__, quadratic.diagonal.shape)
        self._t = 0.9 / top if top > 0 else 1.0

    def __call__(self, w: Floats, g: Floats, lam: float, slack: Floats) -> Floats:
        t, x, ahead, momentum = self._t, w, w, 1.0
        for _ in range(5000):
            new = self._penalty.prox(ahead - t * (g + self.quadratic @ (ahead - w)), t * lam)
            if (np.abs(new - ahead) <= t * slack / 2).all():
                break
            if np.vdot(ahead - new, new - x) > 0:
                momentum = 1.0
            momentum, previous = (1 + np.sqrt(1 + 4 * momentum**2)) / 2, momentum
            x, ahead = new, new + (previous - 1) / momentum * (new - x)
        return new
