"""The steps of `levels.py` for a factor with one term, whose levels depend on each other.

A CHAIN is an autoregression. Kalman's filter integrates it out, in time that is linear in its
levels, and its innovations whiten the rows. Classes are interleaved, each a chain of its own.

A DENSE factor has a known covariance L L'. With A^1/2 L = U S V', its effects are u = L V c for
independent c, which the rows see one by one in U' A^-1/2 b. That is kept as the second row of b.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.compiled import kernel
from bayesreg.engines.gibbs.kernels.linear import dot
from bayesreg.engines.gibbs.kernels.variates import normal

INDEPENDENT, CHAIN, DENSE = range(3)


class Structure(NamedTuple):
    kind: int
    classes: int
    rho: Floats  # a view, whose first entry it is
    by_level: Floats  # a chain's gaps, which are 0 at a start, or else S^2
    matrices: Floats  # U' and then L V, flattened


@kernel
def _carried(own: Structure, level: int) -> float:
    gap = own.by_level[level]
    return own.rho[0] if gap == 1 else own.rho[0] ** gap if gap else 0.0


@kernel
def integrate(
    own: Structure, A: Floats, b: Floats, root: float, kept: Floats
) -> tuple[float, float]:
    """Return what `levels.integrate` does. A chain leaves its means and variances in `kept`."""
    explained, log_det, product = 0.0, 0.0, 1.0
    for first in range(own.classes):
        mean, variance = 0.0, 0.0
        for level in range(first, len(A), own.classes):
            if own.kind == DENSE:
                det = 1 + root**2 * own.by_level[level]
                explained += (1 - 1 / det) * b[1, level] ** 2
            else:
                carried, seen = _carried(own, level), b[0, level]
                mean, variance = carried * mean, carried**2 * variance + root**2 * (1 - carried**2)
                det = 1 + A[level] * variance
                explained += (variance * seen**2 + mean * (2 * seen - A[level] * mean)) / det
                mean, variance = (mean + variance * seen) / det, variance / det
                kept[0, level], kept[1, level] = mean, variance
            product *= det
            if product > 1e100:
                log_det, product = log_det + math.log(product), 1.0
    return explained, (log_det + math.log(product)) / 2


@kernel
def rotate(own: Structure, A: Floats, b: Floats, spare: Floats) -> None:
    """Set a DENSE factor's second row of b."""
    size = len(A)
    for level in range(size):
        spare[level] = b[0, level] / math.sqrt(A[level]) if A[level] else 0.0
    for level in range(size):
        b[1, level] = dot(own.matrices[level * size :], spare, size)


@kernel
def draw(
    rng: Generator,
    own: Structure,
    A: Floats,
    b: Floats,
    root: float,
    sigma: float,
    room: Floats,
    u: Floats,
) -> None:
    size = len(A)
    if own.kind == DENSE:
        for level in range(size):
            sd = root / math.sqrt(1 + root**2 * own.by_level[level])
            seen = math.sqrt(own.by_level[level]) * b[1, level]
            room[0, level] = sd * (sd * seen + sigma * normal(rng))
        for level in range(size):
            u[level] = dot(own.matrices[(size + level) * size :], room[0], size)
        return
    integrate(own, A, b, root, room)
    for level in range(size - 1, -1, -1):
        mean, variance, after = room[0, level], room[1, level], level + own.classes
        carried = _carried(own, after) if after < size else 0.0
        if carried:
            fresh = root**2 * (1 - carried**2)
            share = variance / (carried**2 * variance + fresh)
            mean, variance = mean + share * carried * (u[after] - carried * mean), share * fresh
        u[level] = mean + sigma * math.sqrt(variance) * normal(rng)


@kernel
def form_mixing(own: Structure, A: Floats, root: float, mixing: Floats) -> None:
    """Keep in its four rows what `mix` needs of each level."""
    for first in range(own.classes):
        variance = 0.0
        for level in range(first, len(A), own.classes):
            if own.kind == DENSE:
                inverse = 1 / A[level] if A[level] else 0.0
                mixing[0, 0, level] = inverse
                mixing[0, 1, level] = math.sqrt(inverse / (1 + root**2 * own.by_level[level]))
                continue
            carried = _carried(own, level)
            variance = carried**2 * variance + root**2 * (1 - carried**2)
            det = 1 + A[level] * variance
            mixing[0, 0, level], mixing[0, 1, level] = carried, 1 / math.sqrt(det)
            mixing[1, 0, level], variance = variance / (1 + math.sqrt(det)), variance / det
            mixing[1, 1, level] = variance


@kernel
def mix(own: Structure, b: Floats, mixing: Floats, size: int, mixed: Floats) -> None:
    """Set the effects whose removal whitens a column, given its b."""
    if own.kind == DENSE:
        for level in range(size):
            mixed[level] = mixing[0, 0, level] * b[0, level] - mixing[0, 1, level] * b[1, level]
        return
    for first in range(own.classes):
        mean = 0.0
        for level in range(first, size, own.classes):
            mean, shrink = mean * mixing[0, 0, level], mixing[0, 1, level]
            mixed[level] = shrink * (mixing[1, 0, level] * b[0, level] + mean)
            mean = mean * shrink**2 + mixing[1, 1, level] * b[0, level]
