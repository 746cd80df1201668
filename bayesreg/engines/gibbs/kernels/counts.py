"""The latent precisions of negative binomial counts.

A negative binomial of size r is a binomial in the log odds eta - log(r), with y + r trials, and so
has Polya-Gamma precisions.
"""

import math
from typing import Any

from numpy.random import Generator

from bayesreg.compiled import routine
from bayesreg.engines.gibbs.kernels.density import FIXED, log_density_at
from bayesreg.engines.gibbs.kernels.latent import set_predictor, set_row
from bayesreg.engines.gibbs.kernels.polya_gamma import polya_gamma
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem
from bayesreg.engines.gibbs.kernels.variates import WINDOW, slice_sampler
from bayesreg.families.kernels.densities import log_negative_binomial


@routine
def count_precisions(rng: Generator, own: Subproblem, _: int) -> None:
    data, fit, means = own.data, own.system.residual, own.spare
    dispersion, density = own.state.parameters, own.hierarchy.parameters[0].density
    set_predictor(own)
    if density.kind != FIXED:
        for i in range(len(data.weights)):
            means[i] = math.exp(data.offset[i] + fit[i])
        dispersion[0] *= math.exp(_dispersion(rng, WINDOW, (data, density, dispersion[0], means)))
    size, shift = 1 / dispersion[0], -math.log(dispersion[0])
    for i in range(len(data.weights)):
        y, weight = data.columns[-1, i], data.weights[i]
        precision = polya_gamma(rng, data.offset[i] + fit[i] - shift, weight * (y + size))
        working = shift + weight * (y - size) / 2 / max(precision, 1e-300)
        set_row(data, own.system, own.spare, i, precision, working)


@slice_sampler
def _dispersion(step: float, given: Any) -> float:
    data, density, start, means = given
    rows = data.columns[-1], data.weights, means, data.counts
    return log_density_at(density, start, step) + log_negative_binomial(
        *rows, math.exp(-step) / start
    )
