"""The density of a local scale's logarithm as a table, which compiled code can read.

A law such as a gamma of shape 1e-4 has most of its mass below the smallest float. All scales that
far down leave a coefficient at 0 to rounding, so that mass is gathered into one bump at the floor.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.engines.gibbs.kernels.density import TABLE, ScaleDensity
from bayesreg.errors import InputError
from bayesreg.priors.mixture import LocalScale, as_local_scale

# How far a scale's logarithm may go from its centre. It keeps products of scales finite.
REACH = 70.0
POINTS, _GUIDES = 2**14, 2**11
# The bump ends well below the mode, or its tail would outweigh a light one of the law's own.
_FLOOR, _BUMP, _BUMP_REACH = 50.0, 0.7, 30.0
_DRAWS = 4000
# Honest draws are further than this from their distribution function with probability 1e-12.
_LARGEST_GAP = 0.06
# The table ends where the density has fallen by exp(-_DEPTH).
_DEPTH = 1e4
# A product's table ends sooner. One that ends above exp(-_CUT) has a bounded law or a heavy tail.
_CUT = 250.0
_WIDEST, _STEP = 300.0, 0.01


class _LogLaw(NamedTuple):
    """The log density of log x, which is 0 at its `mode`, and the ends of its range."""

    log_density: Callable[[Floats], Floats]
    mode: float
    lower: float
    upper: float

    def mass_below(self, end: float) -> float:
        """Beyond the floats the density is taken to go on as the power that it follows there."""
        if self.lower >= end:
            return 0.0
        grid = np.linspace(self.lower, end, 4000)
        values = self.log_density(grid)
        slope = (values[400] - values[0]) / (grid[400] - grid[0])
        beyond = np.exp(values[0]) / slope if slope > 0 else 0.0
        return float(_cell_masses(values, grid).sum() + beyond)

    def floored(self, grid: Floats, floor: float) -> Floats:
        """Return the log density on a grid, with the mass below the floor in a logistic bump."""
        values = self.log_density(grid)
        if (mass := self.mass_below(floor)) < 1e-30:
            return values
        distance = np.abs(grid - floor) / _BUMP
        bump = np.log(mass / _BUMP) - distance - 2 * np.log1p(np.exp(-distance))
        bumped = np.logaddexp(np.where(grid < floor, -_DEPTH, values), bump)
        return np.where(grid < floor + _BUMP_REACH, bumped, values)


@lru_cache(8)
def tabulate(products: Sequence[Sequence[Any]]) -> tuple[ScaleDensity, Floats]:
    """Return a table for each product of laws, all on one grid: shape (products, 2, points).

    Each holds the normalised log density and the distribution function. The draws of each law
    locate its density, and those of the middle product check it.
    """
    rng, middle = np.random.default_rng(0), len(products) // 2
    factors = [list(map(as_local_scale, product)) for product in products]
    draws = [[_log_draws(factor, rng) for factor in product] for product in factors]
    laws = [_product(list(map(_log_law, *pair))) for pair in zip(factors, draws, strict=True)]
    floor = min(law.mode for law in laws) - _FLOOR
    lower = max(min(law.lower for law in laws), floor - (REACH - _FLOOR))
    grid = np.linspace(lower, max(min(law.upper, law.mode + REACH) for law in laws), POINTS)
    tables = np.zeros((len(laws), 2, POINTS))
    for table, law in zip(tables, laws, strict=True):
        values = law.floored(grid, floor)
        table[1, 1:] = _cell_masses(values, grid).cumsum()
        table[0], table[1] = values - np.log(table[1, -1]), table[1] / table[1, -1]
    _check_draws(np.sort(sum(draws[middle])), grid, tables[middle, 1], floor)
    centre = float(np.interp(0.5, tables[middle, 1], grid))
    return ScaleDensity(TABLE, centre, 1.0, 0.0, float(grid[0]), float(grid[-1])), tables


def guides(tables: Floats) -> Ints:
    """Return, for each table, the cell that holds each of some evenly spaced quantiles."""
    shares = np.linspace(0, 1, _GUIDES + 1)
    return np.array([np.searchsorted(table[1, 1:-1], shares, "right") for table in tables])


def reaches_the_end(density: ScaleDensity, tables: Floats, local: Floats) -> bool:
    """Return whether a local scale is near the point where the tables cut off a light tail."""
    heaviest = tables[:, 0].max(axis=0)
    grid = np.linspace(density.lower, density.upper, POINTS)
    trusted = grid[heaviest > 0.9 * heaviest[-1]]
    return bool(heaviest[-1] < -_CUT and np.log(local.max()) > trusted[-1])


@lru_cache(32)
def mass_out_of_reach(law: Any) -> float:
    """Return roughly the share of a law's mass that lies above its table."""
    local = as_local_scale(law)
    log_law = _log_law(local, _log_draws(local, np.random.default_rng(0)))
    return float(np.exp(log_law.log_density(np.array([log_law.mode + REACH]))[0]))


def _log_draws(local: LocalScale, rng: np.random.Generator) -> Floats:
    draws = np.asarray(local.draw(rng, _DRAWS), dtype=float)
    if draws.shape != (_DRAWS,) or not (draws >= 0).all() or not np.isfinite(draws).any():
        raise InputError("LocalScale.draw(rng, size) must return `size` positive numbers.")
    return np.log(draws.clip(1e-300, 1e300))


def _check_draws(logs: Floats, grid: Floats, cumulative: Floats, floor: float) -> None:
    at = np.append(logs, floor + 10)
    at = at[at >= floor + 10]
    gap = np.abs(np.interp(at, grid, cumulative) - np.searchsorted(logs, at) / _DRAWS).max()
    if not gap < _LARGEST_GAP:
        raise InputError(
            f"LocalScale's draws and its log_density disagree: their distribution functions differ "
            f"by {gap:.2f}. Both must describe the local scale itself, not its square or its log."
        )


def _log_law(local: LocalScale, draws: Floats) -> _LogLaw:
    def raw(log_x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values = np.asarray(local.log_density(np.exp(log_x)), dtype=float)
        if values.shape != log_x.shape:
            raise InputError("LocalScale.log_density(x) must return a number for each entry of x.")
        return np.where(np.isfinite(values), values + log_x, -np.inf)

    seen = draws[np.abs(draws) < _WIDEST]
    points = np.append(seen[:500], np.arange(-REACH, REACH, 0.25) * (len(seen) < _DRAWS))
    if not np.isfinite(top := (values := raw(points)).max()):
        raise InputError("LocalScale.log_density must be finite where its draws lie.")
    mode = float(points[values.argmax()])

    def log_density(log_x: Floats) -> Floats:
        return np.maximum(raw(log_x) - top, -_DEPTH)

    ends = (_end(log_density, mode, end) for end in (-_WIDEST, mode + REACH))
    return _LogLaw(log_density, mode, *ends)


def _end(log_density: Callable[[Floats], Floats], inner: float, outer: float) -> float:
    """Return the last point with any density on one side, found on ever finer grids."""
    for _ in range(3):
        grid = np.linspace(inner, outer, 1024)
        last = np.flatnonzero(log_density(grid) > -_DEPTH)[-1]
        inner, outer = grid[last], grid[min(last + 1, len(grid) - 1)]
    return float(inner)


def _product(laws: list[_LogLaw]) -> _LogLaw:
    """Convolve the logarithms' densities by direct sums, which keep the digits of their tails."""
    if len(laws) == 1:
        return laws[0]
    start, masses = 0.0, np.ones(1)
    for law in laws:
        if law.upper - law.lower < 100 * _STEP:  # its sd is below a cell's
            start += law.mode
            continue
        grid = np.arange(max(law.lower, law.mode - 140), law.upper + _STEP, _STEP)
        own = _cell_masses(law.floored(grid, law.mode - 120), grid)
        own /= own.sum()
        held = np.flatnonzero((own.cumsum() > 1e-14) & (own > 1e-140))
        start += grid[held[0]] + _STEP / 2
        masses = np.convolve(masses, np.maximum(own[held[0] : held[-1] + 1], 1e-150))
        masses = np.maximum(masses, 1e-150)
    masses = masses[: np.flatnonzero(masses > 1e-130)[-1] + 1]  # beyond that the floors show
    grid, values = start + _STEP * np.arange(len(masses)), np.log(masses)
    # The highest point may be a floor's bump, which is no mode.
    near = grid > sum(law.mode for law in laws) - _FLOOR
    top = int(np.where(near, values, -np.inf).argmax())

    def log_density(log_x: Floats) -> Floats:
        return np.interp(log_x, grid, values - values[top], -_DEPTH, -_DEPTH)

    return _LogLaw(log_density, grid[top], grid[0], grid[-1])


def _cell_masses(values: Floats, grid: Floats) -> Floats:
    """Return the mass between each two points of an even grid, where the log density is linear."""
    rise = np.maximum(np.abs(np.diff(values)), 1e-300)
    highest = np.exp(np.maximum(values[1:], values[:-1]))
    return highest * -np.expm1(-rise) / rise * (grid[1] - grid[0])
