"""A Gaussian process that stands in for the log density of the scales."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from bayesreg.arrays import Floats

# The coordinates in which it may be smooth, and over what length. A ridge that bends is smooth in
# the scales' own.
_KERNELS = (("u", 1.5), ("u", 3.0), ("u", 6.0), ("z", 0.6), ("z", 1.2), ("z", 2.4), ("z", 4.0))
_VARIANCES = 10.0 ** np.arange(-1, 7)
# A point may be better than its prediction by its sd, up to this. Past it, it is too far away.
_HOPE, _CANDIDATES = 4.0, 2048


class Places(NamedTuple):
    """Some points, one in each row, as scores and as the scales."""

    u: Floats
    z: Floats

    def take(self, rows: Any) -> "Places":
        return Places(self.u[rows], self.z[rows])

    @property
    def log_normal(self) -> Floats:
        return -np.sum(self.u**2, axis=1) / 2

    def mean(self, name: str) -> Floats:
        """Return that of the process whose kernel is in these coordinates."""
        return self.log_normal if name == "u" else np.full(len(self.u), -10.0)


class GaussianProcess:
    """Its kernel is the one that best predicts the values, whose largest is about 0.

    A point that is far below the peak is fitted only loosely.
    """

    def __init__(self, places: Places, values: Floats) -> None:
        self.top, drops = values.max(), (values.max() - values).clip(max=300)
        keep = np.minimum(drops, -places.log_normal) < 30
        self.places, drops = places.take(keep), drops[keep]
        noise = np.diag((0.005 + drops**2 / (300 + 5 * drops)) ** 2)
        grams, best = {x: _kernel(self.places, self.places, *x) for x in _KERNELS}, np.inf
        for kernel, variance in product(_KERNELS, _VARIANCES):
            gaps = self.top - drops - self.places.mean(kernel[0])
            root = cholesky(variance * grams[kernel] + noise, lower=True)
            loads = cho_solve((root, True), gaps)
            if (loss := gaps @ loads / 2 + np.log(root.diagonal()).sum()) < best:
                best, self.kernel, self.variance = loss, kernel, variance
                self.root, self.loads = root, loads

    def __call__(self, places: Places) -> Floats:
        """Return the log density less any large doubt, so that no mass is far from the points."""
        parts = np.array_split(np.arange(n := len(places.u)), 1 + n * len(self.loads) // 2**16)
        mean, sd = np.hstack([self._predicted(places.take(at))[:2] for at in parts])
        return np.minimum(mean - 2 * (sd - 1).clip(0), self.top + 2)

    def _predicted(self, places: Places) -> tuple[Floats, Floats, Floats]:
        covariance = self._covariance(self.places, places)
        seen = solve_triangular(self.root, covariance, lower=True, check_finite=False)
        sd = (self.variance - np.einsum("ij,ij->j", seen, seen)).clip(1e-12) ** 0.5
        return places.mean(self.kernel[0]) + self.loads @ covariance, sd, seen

    def next_points(self, places: Places, count: int) -> Floats:
        """Return the scales, among these, at which the most mass is in doubt."""
        places, chosen = places.take(slice(_CANDIDATES)), []
        logs, sd, seen = self._predicted(places)
        left, logs = sd**2, np.minimum(logs, self.top)
        for _ in range(count):
            sd = left.clip(1e-12) ** 0.5
            hope = logs - (sd - _HOPE).clip(0) + sd.clip(max=_HOPE)
            chosen.append(j := np.argmax(np.log(sd.clip(max=1)) + 0.3 * hope))
            new = self._covariance(places.take([j]), places)[0] - seen[:, j] @ seen
            seen = np.vstack([seen, new := new / np.hypot(sd[j], 0.005)])
            left, logs[j] = left - new**2, -np.inf
        return places.z[chosen]

    def _covariance(self, left: Places, right: Places) -> Floats:
        return self.variance * _kernel(left, right, *self.kernel)


def _kernel(left: Places, right: Places, name: str, length: float) -> Floats:
    """Each coordinate's factor has a constant, so that what depends on few needs few points."""
    total = np.ones((len(left.u), len(right.u)))
    for a, b in zip(*(getattr(x, name).T / length for x in (left, right)), strict=True):
        total *= (1 + np.exp(-(np.subtract.outer(a, b) ** 2) / 2)) / 2
    return total
