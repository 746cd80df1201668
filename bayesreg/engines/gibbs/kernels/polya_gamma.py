"""Exact draws from PG(1, eta), by the alternating series of Polson, Scott and Windle (2013).

Their envelope needs the normal distribution function for its weights. Here the left piece is
enlarged to one whose mass is elementary, and the surplus is rejected.

That takes one draw for each trial. For many or a fraction, PG(count, eta) is written as their
infinite sum of gamma variables, whose tail is replaced by an inverse Gaussian with its mean and
variance. Up to log-odds of 50, the first error is in the third cumulant, and is below 1e-4 of it.
Like the true law, and unlike a gamma, it has almost no mass far below count^2. That keeps the
working response of a row with a tiny count from swamping the digits of the residual.
"""

import math

from numpy.random import Generator

from bayesreg.compiled import kernel
from bayesreg.engines.gibbs.kernels.variates import exponential, gamma, normal, uniform

_CUT = 0.64
_MOST_EXACT = 16
_LEAST_COUNT = 1e-100  # whose square is still a float
_LEVY_MASS = 2 * math.erfc(1 / math.sqrt(2 * _CUT))


@kernel
def polya_gamma(rng: Generator, eta: float, count: float) -> float:
    """The sum of `count` draws, which is PG(count, eta)."""
    z = abs(eta) / 2
    if count > _MOST_EXACT or count % 1:
        return _gamma_series(rng, z, max(count, _LEAST_COUNT))
    rate = math.pi**2 / 8 + z * z / 2
    near = z * _CUT < 1
    odds = math.exp(-rate * _CUT) / _LEVY_MASS if near else math.exp(z - rate * _CUT) / 2
    odds *= math.pi / (2 * rate)
    total = 0.0
    while count > 0:
        if uniform(rng) * (1 + odds) < odds:
            x, inside = _CUT + exponential(rng) / rate, True
        elif near:
            x = _short_levy(rng)
            inside = exponential(rng) > z * z * x / 2
        else:
            x = _inverse_gaussian(rng, 1 / z)
            inside = not x > _CUT
        if inside and _under_series(uniform(rng), x):
            total += x / 4
            count -= 1
    return total


@kernel
def _gamma_series(rng: Generator, z: float, count: float) -> float:
    """`mean` and `variance` are those of what is left of the series, for each trial."""
    mean, variance, total = (1 - z * z / 3) / 4, (1 - 0.8 * z * z) / 24, 0.0
    if z > 1e-3:
        slope = math.tanh(z)
        mean, variance = slope / (4 * z), (slope - z * (1 - slope * slope)) / (16 * z**3)
    for k in range(10 + int(min(2 * z, 50.0))):
        weight = 1 / (2 * (math.pi * (k + 0.5)) ** 2 + 2 * z * z)
        total += weight * gamma(rng, count)
        mean, variance = mean - weight, variance - weight * weight
    shape = count * mean * mean / variance
    return total + count * mean * shape * _inverse_gaussian(rng, 1 / shape)


@kernel
def _short_levy(rng: Generator) -> float:
    """1 / N(0, 1)^2, given that it is below the cut."""
    while True:
        excess = exponential(rng)
        if excess**2 * _CUT <= 2 * exponential(rng):
            return _CUT / (1 + _CUT * excess) ** 2


@kernel
def _inverse_gaussian(rng: Generator, mean: float) -> float:
    half = mean * normal(rng) ** 2 / 2
    ratio = 1 + half + math.sqrt(half * (half + 2))
    return mean / ratio if uniform(rng) * (1 + ratio) < ratio else mean * ratio


@kernel
def _under_series(level: float, x: float) -> bool:
    """Whether `level` is below the density over its first term, a ratio that is above 0.994."""
    if not level > 0.994 or not x > 0:
        return True
    decay = 2 / x if x <= _CUT else math.pi**2 * x / 2
    total = 1.0
    # The next term is below 1e-26.
    for n in range(1, 4):
        total += (-1.0 if n % 2 else 1.0) * (2 * n + 1) * math.exp(-n * (n + 1) * decay)
    return level < total
