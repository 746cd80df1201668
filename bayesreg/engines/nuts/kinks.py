"""A force for NUTS in which the prior's kinks are rounded. The density stays exact.

Each leapfrog step across a kink makes an error in the energy, and over many coefficients those
errors force short steps. Any force that depends only on the position leaves NUTS valid. Under the
rounded one the errors no longer add up, and what is left is the rounding at a trajectory's ends.
"""

import jax
import jax.numpy as jnp
import numpy as np

from bayesreg.arrays import Traced
from bayesreg.engines.model import has_local_scales
from bayesreg.hyper import Distribution
from bayesreg.priors import Block
from bayesreg.proximal.penalties.separable import Separable

# In sds of the coefficient.
_WIDEST = 0.5
# The rounding then causes about half of the rejections that the target allows.
_BUDGET = 20.0


def is_kinked(block: Block, sites: dict[str, Traced]) -> bool:
    """Return whether each coefficient's density, given these sites, may have a kink at 0."""
    penalty = block.prior.penalty(block)
    is_lasso = isinstance(penalty, Separable) and bool(penalty.l1.any())
    return is_lasso and not (block.signs.any() or has_local_scales(sites))


def rounding(prior: Distribution, w: Traced, curvature: Traced, target_accept: Traced) -> Traced:
    """Return 0, with the gradient that turns the log density's kinks into Huber's parabolas.

    The likelihood's `curvature` has a leading axis for the columns of eta, or for their contrasts.
    """
    slope = jax.grad(lambda x: prior.log_prob(x).sum())
    kink = (slope(jnp.full(w.shape, -1e-100)) - slope(jnp.full(w.shape, 1e-100))).T / 2
    sd = jnp.mean(1 / (curvature + kink**2 / 2 + 1e-100), axis=0) ** 0.5
    # Over a share of each sd, the energy's error has a variance of 0.08 share^3 sum (kink sd)^2.
    allowed = _BUDGET * (1 - target_accept) ** 2 / (jnp.sum((kink * sd) ** 2) + np.finfo(float).eps)
    width = sd * jnp.minimum(allowed ** (1 / 3), _WIDEST)
    dip = -jnp.sum(kink * jnp.maximum(width - jnp.abs(w.T), 0) ** 2 / (2 * width))
    return dip - jax.lax.stop_gradient(dip)
