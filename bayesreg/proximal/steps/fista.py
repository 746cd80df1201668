"""The step for any penalty: FISTA (Beck and Teboulle, 2009), which needs only the prox.

Momentum restarts when it points uphill (O'Donoghue and Candes, 2015). FISTA's iterations grow as
the root of the condition number, so a small problem that outlasts them is finished by `polish`.
"""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.penalties import Penalty
from bayesreg.proximal.quadratic import Quadratic, largest_eigenvalue
from bayesreg.proximal.steps.base import Step
from bayesreg.proximal.steps.polish import polish


class Fista(Step):
    def __init__(self, quadratic: Quadratic, penalty: Penalty) -> None:
        self.quadratic, self._penalty = quadratic, penalty
        if quadratic.small:
            top = np.linalg.eigvalsh(quadratic.hessian()).max(initial=0.0)
        else:
            top = largest_eigenvalue(quadratic.__matmul__, quadratic.means.shape)
        self._t = 0.9 / top if top > 0 else 1.0

    def __call__(self, w: Floats, g: Floats, lam: float, slack: Floats) -> Floats:
        small = self.quadratic.small
        t, x, ahead, momentum = self._t, w, w, 1.0
        enough = t * slack / 2
        for _ in range(50 + 5 * w.size if small else 10_000):
            new = self._penalty.prox(ahead - t * (g + self.quadratic @ (ahead - w)), t * lam)
            back, forward = ahead - new, new - x
            if (np.abs(back) <= enough).all():
                return new
            if np.vdot(back, forward) > 0:
                momentum = 1.0
            momentum, previous = (1 + (1 + 4 * momentum**2) ** 0.5) / 2, momentum
            x, ahead = new, new + (previous - 1) / momentum * forward
        if small:
            g = g + self.quadratic @ (x - w)
            return polish(self.quadratic.hessian(), self._penalty, x, g, lam, t, enough)
        return x
