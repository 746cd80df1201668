"""An autoregression's effects at times, or in series, that the fit did not have.

A path x is simulated without the data, and then moved to pass through the fitted effects on either
side. Its value at any step is seeded by that step, through repeated halving. So the forecasts of
all the rows are joint draws, whichever rows are asked for together.
"""

import zlib
from functools import lru_cache

import numpy as np

from bayesreg.arrays import Floats, Records
from bayesreg.formula import Grouping
from bayesreg.regression.structures import between

# Steps that are multiples of this are independent.
_FAR = 2**40


def effects_at(
    grouping: Grouping, rows: Records, u: Floats, sd: Floats, rho: Floats, is_mode: bool
) -> Floats:
    """Return them as (draws, rows, k), from u of shape (draws, levels, k). A mode has the mean."""
    series, steps, rho = np.array(grouping.series), np.array(grouping.steps), rho[:, None]

    @lru_cache(256)
    def path(own: int, step: int) -> Floats:
        if is_mode:
            return np.zeros(1)
        seed = [zlib.crc32(grouping.name.encode()), abs(own), own < 0, abs(step), step < 0]
        # A saved fit must forecast the same, so the generator is named.
        z = np.random.Generator(np.random.PCG64(seed)).standard_normal((len(u), u.shape[2]))
        if not step % _FAR:
            return z
        half = step & -step
        slopes, spread = between(np.array([rho**half] * 2))
        return slopes[0] * (path(own, step - half) + path(own, step + half)) + spread * z

    cells, which = np.unique([rows["series"], rows["step"]], axis=1, return_inverse=True)
    values = np.empty((len(u), cells.shape[1], u.shape[2]))
    for j, (own, step) in enumerate(cells.T.tolist()):
        start, stop = np.searchsorted(series, [own, own + 1])
        after = start + np.searchsorted(steps[start:stop], step)
        sides = [at for at in (after - 1, after) if start <= at < stop]
        near = [rho ** abs(steps[at] - step) for at in sides] + [0 * rho] * (2 - len(sides))
        values[:, j] = sd[:, None] * path(own, step)
        for at, slope in zip(sides, between(np.array(near))[0], strict=False):
            values[:, j] += slope * (u[:, at] - sd[:, None] * path(own, int(steps[at])))
    return values[:, which.ravel()]
