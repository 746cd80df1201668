"""The step for any penalty: FISTA (Beck and Teboulle, 2009), which needs only the prox.

Momentum restarts when it points uphill (O'Donoghue and Candes, 2015). FISTA's iterations grow as
the root of the condition number, so a small problem that outlasts them is finished by `polish`.

Newton's method on the fixed point of a proximal gradient step polishes it (Patrinos et al., 2014).
The prox is differentiated numerically, so this serves any penalty. Each trial point is passed
through a proximal gradient step, which keeps its zeros exact, and is kept if the objective falls.
"""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.penalties.base import Penalty
from bayesreg.proximal.quadratic import Quadratic, largest_eigenvalue
from bayesreg.proximal.steps.base import Step

LENGTHS = 0.5 ** np.arange(50)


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


def polish(
    H: Floats, penalty: Penalty, w: Floats, g: Floats, lam: float, t: float, enough: Floats
) -> tuple[Floats, bool]:
    """Minimise a quadratic with Hessian H and gradient g at w, plus lam R.

    Also says whether a proximal gradient step of length t now moves no entry more than `enough`.
    """
    shape, start, g = w.shape, w.ravel(), g.ravel()

    def forward(x: Floats) -> Floats:
        return x - t * (g + H @ (x - start))

    def prox(z: Floats) -> Floats:
        return penalty.prox(z.reshape(shape), t * lam).ravel()

    def objective(x: Floats) -> float:
        smooth = float((g + H @ (x - start) / 2) @ (x - start))
        return smooth + lam * penalty.value(x.reshape(shape))

    x, identity = start, np.eye(len(start))
    for _ in range(30):
        z = forward(x)
        stepped = prox(z)
        if (np.abs(stepped - x) <= enough.ravel()).all():
            return stepped.reshape(shape), True
        # Central differences, narrow enough to stay on one side of the nearest kink.
        width = np.maximum(1e-4 * np.abs(z - stepped).max(), 1e-9 * np.abs(z).max())
        P = np.transpose([prox(z + e) - prox(z - e) for e in width * identity]) / (2 * width)
        jacobian = identity - P + P @ (t * H + 1e-14 * identity)
        d = np.linalg.lstsq(jacobian, stepped - x, rcond=1e-15)[0]
        bar = objective(stepped)
        bar += 1e-14 * abs(lam * penalty.value(stepped.reshape(shape)))
        trials = (prox(forward(stepped + length * (x + d - stepped))) for length in LENGTHS)
        better = next((trial for trial in trials if objective(trial) <= bar), None)
        if better is None:
            break
        x = stepped = better
    return stepped.reshape(shape), False
