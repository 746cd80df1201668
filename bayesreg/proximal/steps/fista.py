"""The step for any penalty: FISTA (Beck and Teboulle, 2009), which needs only the prox.

Momentum restarts when it points uphill (O'Donoghue and Candes, 2015). FISTA's iterations grow as
the root of the condition number, so a small problem that outlasts them is finished by `polish`.
"""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.penalties.base import Penalty
from bayesreg.proximal.quadratic import Quadratic, largest_eigenvalue
from bayesreg.proximal.steps.base import Step
from bayesreg.proximal.steps.polish import polish


class Fista(Step):
    """Takes steps of a fixed length, a little under one over the largest eigenvalue."""

    def __init__(self, quadratic: Quadratic, penalty: Penalty) -> None:
        self.quadratic, self._penalty, self._times = quadratic, penalty, quadratic.repeated()
        if quadratic.small:
            top = np.linalg.eigvalsh(quadratic.hessian()).max(initial=0.0)
        else:
            top = largest_eigenvalue(self._times, quadratic.means.shape)
        self._t = 0.9 / top if top > 0 else 1.0

    def __call__(self, w: Floats, g: Floats, lam: float, slack: Floats) -> Floats:
        small = self.quadratic.small
        t, x, ahead, momentum = self._t, w, w, 1.0
        enough, self.finished = t * slack / 2, True
        for _ in range(50 + 5 * w.size if small else 10_000):
            new = self._penalty.prox(ahead - t * (g + self._times(ahead - w)), t * lam)
            back, forward = ahead - new, new - x
            if (np.abs(back) <= enough).all():
                return new
            if np.vdot(back, forward) > 0:
                momentum = 1.0
            momentum, previous = (1 + (1 + 4 * momentum**2) ** 0.5) / 2, momentum
            x, ahead = new, new + (previous - 1) / momentum * forward
        self.finished = False
        if small:
            H, g = self.quadratic.hessian(), g + self._times(x - w)
            x, self.finished = polish(H, self._penalty, x, g, lam, t, enough)
        return x
