"""The scale of an elastic net, with w integrated out.

At scale s, a coefficient's density is a Laplace's with scale s / a times a normal's with variance
c^2 = s / (1 - a). Writing the Laplace as a mixture over a Rayleigh x leaves w normal with precision
(a / (s x))^2 + 1 / c^2, and tilts the density of x by one over the root of 1 + (s x / (a c))^2.
The two precisions scale differently, so each value of s needs a Gram matrix of its own.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesreg.compiled import kernel, routine
from bayesreg.engines.gibbs.kernels import subset as subsets
from bayesreg.engines.gibbs.kernels.density import log_density_at
from bayesreg.engines.gibbs.kernels.joint import collapse
from bayesreg.engines.gibbs.kernels.state import (
    is_bounded,
    reference_sigma,
    shared_variance,
    tilt,
    variance,
)
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem
from bayesreg.engines.gibbs.kernels.variates import slice_sampler

_WINDOW = 2.0


@routine
def update_net(rng: Generator, own: Subproblem, b: int) -> None:
    scale = own.state.scales[b].net
    step = _scale(rng, _WINDOW, (own, b, scale))
    if own.state.scales[b].net != scale * math.exp(step):  # the slice's last point, as a rule
        _evidence(own, b, scale * math.exp(step))
    subsets.draw(rng, own.subset, own.system, own.state.w, own.state.noise.sigma)


@kernel
def _evidence(own: Subproblem, b: int, scale: float) -> float:
    scales, a = own.state.scales[b], own.hierarchy.priors[b].l1_ratio
    scales.net, scales.scale, scales.slab_scale = scale, scale / a, math.sqrt(scale / (1 - a))
    return collapse(own.hierarchy, own.system, own.state, own.subset, b, np.bool_(False))


@slice_sampler
def _scale(step: float, given: Any) -> float:
    own, b, scale = given
    total, prior = _evidence(own, b, scale * math.exp(step)), own.hierarchy.priors[b]
    sigma = reference_sigma(own.state) if prior.net_relative else 1.0
    shared = shared_variance(own.hierarchy, own.state, b)
    for j in range(prior.start, prior.stop):
        multiplier = own.hierarchy.multipliers[j]
        ratio = 1 / (shared.scale * math.sqrt(2 * shared.slab_precision * math.sqrt(multiplier)))
        total -= _log_normaliser(ratio) + math.log(tilt(shared, multiplier, own.state.local[j])) / 2
        if is_bounded(own.hierarchy, j):  # and so not integrated out
            v = variance(shared, multiplier, own.state.local[j])
            total -= (math.log(v) + own.state.w[j] ** 2 / v) / 2
    return total + log_density_at(prior.net, scale / sigma, step)


@kernel
def _log_normaliser(x: float) -> float:
    """Return log(x exp(x^2) erfc(x)): the net's normaliser over the Laplace's, up to a constant."""
    if x < 25:
        return math.log(x * math.erfc(x)) + x * x
    u = 1 / (2 * x * x)
    return math.log((1 - u * (1 - 3 * u * (1 - 5 * u))) / math.sqrt(math.pi))
