"""A user's density of local scales as a table, which compiled code can read."""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.errors import InputError
from bayesreg.priors.mixture import LocalScale
from bayesreg.sampling.gibbs.kernels.density import TABLE, DensityTable, ScaleDensity

# How far a scale's logarithm may go from its centre. It keeps products of scales finite.
REACH = 70.0
_POINTS = 2**15
_DRAWS = 4000
# Honest draws are further than this from their distribution function with probability 1e-12.
_LARGEST_GAP = 0.06
# The table ends where the density has fallen by exp(-_DEPTH).
_DEPTH = 1e4


def tabulate(local: LocalScale) -> tuple[ScaleDensity, DensityTable]:
    """The draws locate the table and check it, and the density fills it in."""
    draws = np.asarray(local.draw(np.random.default_rng(0), _DRAWS), dtype=float)
    if draws.shape != (_DRAWS,) or not (np.isfinite(draws) & (draws >= 0)).all() or not draws.any():
        raise InputError("LocalScale.draw(rng, size) must return `size` positive numbers.")
    with np.errstate(divide="ignore"):
        logs = np.sort(np.log(draws))
    centre = float(np.median(logs[draws.size - np.count_nonzero(draws) :]))
    grid = np.linspace(_end(local, centre, -REACH), _end(local, centre, REACH), _POINTS)
    values = np.maximum(
        _log_density(local, grid) - _log_density(local, np.array([centre])), -_DEPTH
    )
    rise = np.maximum(np.abs(np.diff(values)), 1e-300)
    masses = np.exp(np.maximum(values[1:], values[:-1]) - values.max()) * -np.expm1(-rise) / rise
    cumulative = np.concatenate([[0.0], np.cumsum(masses)])
    cumulative /= cumulative[-1]
    gap = np.abs(np.interp(logs, grid, cumulative) - (np.arange(_DRAWS) + 0.5) / _DRAWS).max()
    if not gap < _LARGEST_GAP:
        raise InputError(
            f"LocalScale's draws and its log_density disagree: their distribution functions differ "
            f"by {gap:.2f}. Both must describe the local scale itself, not its square or its log."
        )
    return ScaleDensity(TABLE, centre, 1.0, 0.0, float(grid[0]), float(grid[-1])), DensityTable(
        values, cumulative
    )


def _end(local: LocalScale, centre: float, reach: float) -> float:
    """The last point with any density on one side, found on ever finer grids."""
    inner, outer = centre, centre + reach
    floor = _log_density(local, np.array([centre]))[0] - _DEPTH
    if not np.isfinite(floor):
        raise InputError("LocalScale.log_density must be finite where its draws lie.")
    for _ in range(3):
        grid = np.linspace(inner, outer, 1024)
        last = np.flatnonzero(_log_density(local, grid) > floor)[-1]
        inner, outer = grid[last], grid[min(last + 1, len(grid) - 1)]
    return float(inner)


def _log_density(local: LocalScale, log_x: Floats) -> Floats:
    with np.errstate(all="ignore"):
        values = np.asarray(local.log_density(np.exp(log_x)), dtype=float)
    if values.shape != log_x.shape:
        raise InputError("LocalScale.log_density(x) must return a number for each entry of x.")
    return np.where(np.isfinite(values), values + log_x, -np.inf)
