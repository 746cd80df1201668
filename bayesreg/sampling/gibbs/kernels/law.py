"""The laws of the scales, as densities of their logarithms."""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.sampling.gibbs.kernels.compiled import exponential, kernel, normal, uniform

FIXED, HALF_T, GAMMA_POWER, LOG_NORMAL, POWER, TABLE, SPIKE = range(7)


class Law(NamedTuple):
    """With u = log(x) - centre, between the bounds `lower` and `upper` on log(x):

    - FIXED: u is 0;
    - HALF_T: exp(u) is half-t with `shape` degrees of freedom;
    - GAMMA_POWER: exp(power u) is Gamma(shape, rate shape);
    - LOG_NORMAL: u is normal with sd `shape`;
    - POWER: the density of u is proportional to exp(power u);
    - TABLE: see `Table`;
    - SPIKE: x is 0 or 1.
    """

    kind: int
    centre: float
    shape: float
    power: float
    lower: float
    upper: float


class Table(NamedTuple):
    """A log density at even steps from a law's lower bound to its upper, and straight between."""

    log_density: Floats
    cumulative: Floats


@kernel
def log_density(law: Law, log_x: float) -> float:
    if not law.lower <= log_x <= law.upper:
        return -math.inf
    u = log_x - law.centre
    if law.kind == HALF_T:
        return u - (law.shape + 1) / 2 * math.log(1 + math.exp(2 * u) / law.shape)
    if law.kind == GAMMA_POWER:
        return law.shape * (law.power * u - math.exp(law.power * u))
    if law.kind == LOG_NORMAL:
        return -0.5 * (u / law.shape) ** 2
    return law.power * u


@kernel
def log_density_at(law: Law, value: float, step: float) -> float:
    """At value exp(step). A fixed law takes no part in any move, so it adds nothing."""
    return 0.0 if law.kind == FIXED else log_density(law, math.log(value) + step)


@kernel
def local_log_density(law: Law, table: Table, log_x: float) -> float:
    if law.kind != TABLE or not law.lower <= log_x <= law.upper:
        return log_density(law, log_x)
    cells = len(table.log_density) - 1
    position = (log_x - law.lower) / (law.upper - law.lower) * cells
    i = min(int(position), cells - 1)
    return (i + 1 - position) * table.log_density[i] + (position - i) * table.log_density[i + 1]


@kernel
def draw_local(rng: Generator, law: Law, table: Table) -> float:
    """A draw over exp(centre), from a half-Cauchy, a Rayleigh or a table."""
    if law.kind == HALF_T:
        return abs(normal(rng) / normal(rng))
    if law.kind == GAMMA_POWER:
        return math.sqrt(exponential(rng))
    cells = len(table.cumulative) - 1
    share, low, high = uniform(rng), 0, cells
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if table.cumulative[middle] <= share else (low, middle)
    rise, within = table.log_density[high] - table.log_density[low], uniform(rng)
    if rise != 0:
        within = math.log1p(within * math.expm1(rise)) / rise
    return math.exp(law.lower + (law.upper - law.lower) * (low + within) / cells - law.centre)
