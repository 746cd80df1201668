"""Where the chains start."""

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.handlers import substitute

from bayesreg.arrays import Floats, Traced
from bayesreg.priors import Block
from bayesreg.regression import Regression
from bayesreg.sampling.model import is_whitened, prior_of
from bayesreg.sampling.nuts.coordinates import Near, Probed
from bayesreg.sampling.nuts.kernel import Inputs, Program

_SCORES = np.sinh(np.arange(0, 10, 0.05))


def settled(program: Program, inputs: Inputs, scalars: int) -> Inputs:
    """Put each scalar's origin at its best value, and its width at its posterior's.

    With u = 0 the potential is the Laplace approximation to the scales' marginal posterior. So
    chains start well whatever the units of y, and with a step size that suits every direction.
    """
    x, width = np.zeros(inputs.origin.shape), np.ones(inputs.origin.shape)

    def potential(j: int, step: float) -> float:
        moved = x.copy()
        moved[j] += step
        value = float(program.start(inputs, moved, np.zeros(2, np.uint32)).potential_energy)
        return value if np.isfinite(value) else np.inf

    for j in list(range(scalars)) * 2:
        here, step = potential(j, 0), width[j]
        for _ in range(80):
            below, above = potential(j, -step), potential(j, step)
            if min(below, above) < here:
                x[j] += step if above < below else -step
                here, step = min(below, above), min(2 * step, 8)
            elif below + above - 2 * here > 2:
                step /= 2
            else:
                break
        width[j] = min(step, 1)
    return inputs._replace(origin=x, width=width)


def centres(
    dense: Regression, near: Near, probed: list[Probed], sites: dict[str, Floats]
) -> list[Floats]:
    """Return the values of x about which the chains start in turn: the mode's, and a first fit's.

    They differ only in the local scales of a non-convex prior whose scale is fixed. It can give a
    large effect a second mode at zero, and NUTS cannot cross between the two. R-hat then shows it.
    """
    found, sigma = [], near.noise.get("sigma", 1.0)
    for theta in (near.theta, near.unshrunk):
        start = dict(sites)
        for block, (own, _) in zip(dense.blocks, probed, strict=True):
            if own and all(map(is_whitened, own)):
                w = theta[block.columns].reshape(block.shape)
                start |= dict.fromkeys(own, _best_scores(block, list(own), w, sigma))
        found.append(np.concatenate([site.ravel() for site in start.values()]))
    return found


def _best_scores(block: Block, names: list[str], w: Floats, sigma: float) -> Floats:
    """Return for each coefficient the most probable normal score, which all its sites share."""

    def log_density(score: Traced) -> Traced:
        scores = dict.fromkeys(names, jnp.full(block.shape, score))
        prior = substitute(prior_of, scores)(block, sigma, True)
        return prior.log_prob(w) - len(names) * score**2 / 2

    return _SCORES[np.argmax(jax.vmap(log_density)(_SCORES), axis=0)]
