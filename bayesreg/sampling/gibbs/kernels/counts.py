"""Negative binomial and Poisson counts.

A negative binomial of size r is a binomial in the log odds eta - log(r), with y + r trials, and so
has Polya-Gamma precisions. A Poisson borrows those of a large size, with m + r trials for a
fitted mean m. That has the Poisson's score at m and is wider on both sides. It is then corrected.
So is the surrogate for a count far above its size, whose own precision would pin eta: it is a
smaller count, with a mean that is smaller in proportion and the same score at m.
"""

import math
from typing import Any

from numpy.random import Generator

from bayesreg.arrays import Floats, Record
from bayesreg.compiled import kernel, routine
from bayesreg.families.augmentation import Augmentation
from bayesreg.sampling.gibbs.kernels.density import FIXED, log_density_at
from bayesreg.sampling.gibbs.kernels.latent import set_predictor, set_row
from bayesreg.sampling.gibbs.kernels.polya_gamma import polya_gamma
from bayesreg.sampling.gibbs.kernels.state import Observations
from bayesreg.sampling.gibbs.kernels.subproblem import Subproblem
from bayesreg.sampling.gibbs.kernels.variates import WINDOW, slice_sampler

POISSON = Augmentation.POISSON.value


@routine
def count_precisions(rng: Generator, own: Subproblem, _: int) -> None:
    data, noise, fit, means = own.data, own.state.noise, own.system.residual, own.spare
    set_predictor(own)
    if data.parameter.kind != FIXED:
        for i in range(len(data.weights)):
            means[i] = math.exp(data.offset[i] + fit[i])
        update_dispersion(rng, data, noise, means, WINDOW)
    for i in range(len(data.weights)):
        events, trials, size = count_surrogate(data, i, noise.dispersion)
        weight, shift = data.weights[i], math.log(size)
        precision = polya_gamma(rng, data.offset[i] + fit[i] - shift, weight * trials)
        working = shift + weight * (events - trials / 2) / max(precision, 1e-300)
        set_row(data, own.system, own.spare, i, precision, working)


@kernel
def count_surrogate(data: Observations, i: int, dispersion: float) -> tuple[float, float, float]:
    """Return a, b and s in row i's likelihood exp(a eta) / (1 + exp(eta) / s)^b."""
    y, centre, size = data.columns[-1, i], data.centres[i], 1 / dispersion
    if data.augmentation == POISSON:
        # Without more trials than events the likelihood would be unbounded.
        size = max(data.size_ratio * centre, 2 * y + 1)
        return y, size + centre, size
    times = min(y, centre) / (data.size_ratio * (1 + size))
    if times <= 1:
        return y, y + size, size
    trials = (y + size) * (centre / times + size) / (centre + size)
    return trials - size, trials, size * times


@kernel
def update_dispersion(
    rng: Generator, data: Observations, noise: Record, means: Floats, width: float
) -> None:
    noise.dispersion *= math.exp(_dispersion(rng, width, (data, noise.dispersion, means)))


@slice_sampler
def _dispersion(step: float, given: Any) -> float:
    data, dispersion, means = given
    size, total = math.exp(-step) / dispersion, log_density_at(data.parameter, dispersion, step)
    for k in range(data.counts.shape[1]):
        total += data.counts[1, k] * _log_rising(data.counts[0, k], size)
    return total - spread(data, means, size)


@kernel
def spread(data: Observations, means: Floats, size: float) -> float:
    """Return the part of minus the log-likelihood in which the means and the size meet."""
    total = 0.0
    for i in range(len(data.weights)):
        total += data.weights[i] * (data.columns[-1, i] + size) * math.log1p(means[i] / size)
    return total


@kernel
def _log_rising(y: float, size: float) -> float:
    """Return log(Gamma(y + size) / (Gamma(size) size^y)), by Stirling where that would cancel."""
    if size < 1e3:
        return math.lgamma(y + size) - math.lgamma(size) - y * math.log(size)
    return (y + size - 0.5) * math.log1p(y / size) - y + (1 / (y + size) - 1 / size) / 12
