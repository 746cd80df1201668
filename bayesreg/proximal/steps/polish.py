"""Newton's method on the fixed point of a proximal gradient step (Patrinos et al., 2014).

The prox is differentiated numerically, so this serves any penalty. Each trial point is passed
through a proximal gradient step, which keeps its zeros exact, and is kept if the objective falls.
"""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.penalties.base import Penalty

LENGTHS = 0.5 ** np.arange(50)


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
