"""The check of every term after a solve on the working set.

On a wide, dense X the check is limited by reading memory. Along a path it reads a rounded copy
instead, with a bound on the error, and goes to X for the terms that the bound leaves in doubt.
"""

import numpy as np

from bayesreg.arrays import Bools, Floats
from bayesreg.proximal.columns import Columns, take
from bayesreg.proximal.penalties.base import Screenable

LEAST_CELLS = 2_000_000
# The copy costs about as much as this many exact checks.
CHECKS_BEFORE_COPY = 6


class Screen:
    def __init__(self, X: Columns, penalty: Screenable) -> None:
        self._X, self._penalty, self._checks = X, penalty, 0
        self._sketch: _Sketch | None = None

    def entries(self, r: Floats, lam: float, working: Bools) -> Floats:
        """Return each term's entry lambda, shape (p,).

        Outside the `working` set it is approximate, but compares correctly with lam.
        """
        X, penalty = self._X, self._penalty
        self._checks += 1
        large = isinstance(X, np.ndarray) and X.size >= LEAST_CELLS and X.flags.f_contiguous
        if large and r.ndim == 1 and self._checks == CHECKS_BEFORE_COPY:
            self._sketch = _Sketch(np.asarray(X), penalty)
        if self._sketch is None or not r.any():
            return penalty.entry(X.T @ r)
        entry = penalty.entry(self._sketch.gradient(r))
        doubt = np.flatnonzero((entry + self._sketch.margin * np.linalg.norm(r) >= lam) & ~working)
        if len(doubt) > len(entry) // 8:
            return penalty.entry(X.T @ r)
        if len(doubt):
            entry[doubt] = penalty.restrict(doubt).entry(take(X, doubt).T @ r)
        return entry


class _Sketch:
    """X rounded. An entry worked out from it is wrong by at most `margin` times |r|."""

    def __init__(self, X: Floats, penalty: Screenable) -> None:
        from bayesreg.proximal.kernels.sketch import LEVELS, quantise

        n, p = X.shape
        self._steps = np.maximum(np.maximum(X.max(axis=0), -X.min(axis=0)), 1e-300) / LEVELS
        self._codes = np.empty((p, n), dtype=np.int16)
        quantise(X.T, self._steps, self._codes)
        # Half a step from rounding, and the worst case of a single-precision sum.
        error = np.sqrt(n) * self._steps * (0.51 + LEVELS * n * float(np.finfo(np.float32).eps))
        self.margin = penalty.entry(error) + penalty.entry(-error)

    def gradient(self, r: Floats) -> Floats:
        from bayesreg.proximal.kernels.sketch import multiply

        size, g = np.abs(r).max(), np.empty(len(self._steps))
        multiply(self._codes, (r / size).astype(np.float32), g)
        return g * self._steps * size
