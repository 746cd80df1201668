"""The priors of the scales, as densities of their logarithms."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import kernel
from bayesreg.engines.gibbs.kernels.variates import exponential, normal, uniform

FIXED, HALF_T, GAMMA_POWER, LOG_NORMAL, POWER, TABLE, SPIKE, CURVE = range(8)
CURVE_POINTS = 2048


class ScaleDensity(NamedTuple):
    """With u = log(x) - centre, between the bounds `lower` and `upper` on log(x):

    - FIXED: u is 0;
    - HALF_T: exp(u) is half-t with `shape` degrees of freedom;
    - GAMMA_POWER: exp(power u) is Gamma(shape, rate shape);
    - LOG_NORMAL: u is normal with sd `shape`;
    - POWER: the density of u is proportional to exp(power u);
    - TABLE: see `DensityTable`;
    - SPIKE: x is 0 or 1;
    - CURVE: the log density is `curve`, at even steps in asinh(u) between equally far bounds.
    """

    kind: int
    centre: float
    shape: float
    power: float
    lower: float
    upper: float
    curve: Any = 0.0


# The kernels read a ScaleDensity as a record with the same fields.
DENSITY = np.dtype(
    [
        ("kind", np.int64),
        *((name, float) for name in ScaleDensity._fields[1:-1]),
        ("curve", float, CURVE_POINTS),
    ]
)


class DensityTable(NamedTuple):
    """A log density, log-spaced between the bounds, with linear interpolation."""

    log_density: Floats
    cumulative: Floats
    guide: Ints  # the cells that hold evenly spaced quantiles (Chen and Asau, 1974)


@kernel
def log_density(density: ScaleDensity, log_x: float) -> float:
    if not density.lower <= log_x <= density.upper:
        return -math.inf
    u = log_x - density.centre
    if density.kind == HALF_T:
        return u - (density.shape + 1) / 2 * math.log(1 + math.exp(2 * u) / density.shape)
    if density.kind == GAMMA_POWER:
        return density.shape * (density.power * u - math.exp(density.power * u))
    if density.kind == LOG_NORMAL:
        return -0.5 * (u / density.shape) ** 2
    if density.kind == CURVE:
        position = (math.asinh(u) / density.shape + 1) / 2 * (CURVE_POINTS - 1)
        i = min(int(position), CURVE_POINTS - 2)
        return (i + 1 - position) * density.curve[i] + (position - i) * density.curve[i + 1]
    return density.power * u


@kernel
def log_density_at(density: ScaleDensity, value: float, step: float) -> float:
    """At value exp(step). A fixed density takes no part in any move, so it adds nothing."""
    return 0.0 if density.kind == FIXED else log_density(density, math.log(value) + step)


@kernel
def local_log_density(density: ScaleDensity, table: DensityTable, log_x: float) -> float:
    if density.kind != TABLE or not density.lower <= log_x <= density.upper:
        return log_density(density, log_x)
    cells = len(table.log_density) - 1
    position = (log_x - density.lower) / (density.upper - density.lower) * cells
    i = min(int(position), cells - 1)
    return (i + 1 - position) * table.log_density[i] + (position - i) * table.log_density[i + 1]


@kernel
def draw_local(rng: Generator, density: ScaleDensity, table: DensityTable) -> float:
    """A draw over exp(centre), from a half-Cauchy, a Rayleigh or a table."""
    if density.kind == HALF_T:
        return abs(normal(rng) / normal(rng))
    if density.kind == GAMMA_POWER:
        return math.sqrt(exponential(rng))
    return math.exp(table_quantile(density, table, uniform(rng)) - density.centre)


@kernel
def table_quantile(density: ScaleDensity, table: DensityTable, share: float) -> float:
    """Return the log(x) below which lies this share of the mass."""
    cells, cumulative = len(table.cumulative) - 1, table.cumulative
    at = min(int(share * (len(table.guide) - 1)), len(table.guide) - 2)
    low, high = table.guide[at], table.guide[at + 1] + 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if cumulative[middle] <= share else (low, middle)
    within = (share - cumulative[low]) / (cumulative[high] - cumulative[low])
    rise = min(table.log_density[high] - table.log_density[low], 700.0)
    if rise != 0:
        within = math.log1p(within * math.expm1(rise)) / rise
    return density.lower + (density.upper - density.lower) * (low + within) / cells


@kernel
def table_share(density: ScaleDensity, table: DensityTable, log_x: float) -> float:
    """Return the mass below log(x)."""
    cells = len(table.cumulative) - 1
    position = min(max((log_x - density.lower) / (density.upper - density.lower), 0.0), 1.0) * cells
    i = min(int(position), cells - 1)
    within = position - i
    rise = min(table.log_density[i + 1] - table.log_density[i], 700.0)
    if rise != 0:
        within = math.expm1(within * rise) / math.expm1(rise)
    return table.cumulative[i] + within * (table.cumulative[i + 1] - table.cumulative[i])


@kernel
def log_scales_at(prior: Any, scales: Any, step: float) -> float:
    """Return the log prior of a block's scale and slab, both multiplied by exp(step)."""
    slab = log_density_at(prior.slab_scale, scales.slab_scale, step)
    return slab + log_density_at(prior.scale, scales.scale, step)


@kernel
def multiply_scales(scales: Any, factor: float) -> None:
    scales.scale *= factor
    scales.slab_scale *= factor
