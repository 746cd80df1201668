"""The posterior of a few scales, from as few values of its log density as will do.

In the `Scores` of its peak it is nearly a standard normal. What that misses is interpolated by a
Gaussian process, whose further points go where it is least sure of the mass, until they no longer
change it. So skew, plateaus and bent ridges are all followed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtri, softmax

from bayesreg.arrays import Floats, Ints
from bayesreg.engines.ep.gaussian_process import GaussianProcess, Places
from bayesreg.engines.ep.peaks import LogDensity, Peak, Scores, peak_near
from bayesreg.engines.run import resampled

# The root mean square of a round's change in the log density. It bounds that in any mean, in sds.
_TOLERANCE, _MOST_ROUNDS = 0.04, 12


class Integral(NamedTuple):
    """The posterior as a weighted `sample`."""

    sample: Floats
    weights: Floats
    log_mass: float
    error: float  # in sds
    whitened: Callable[[Floats], Floats]

    def draws(self, count: int, rng: np.random.Generator, points: Floats) -> tuple[Floats, Ints]:
        """Return draws with evenly spaced quantiles, and the point that stands for each.

        That is the nearest, once the draws are moved so that the points get their mean and sd.
        """
        from scipy.spatial import KDTree

        z = self.sample[rng.permutation(resampled(self.weights, count, rng))]
        if not z.size:
            return z, np.zeros(count, dtype=int)
        for own, every in zip(z.T, self.sample.T, strict=True):
            shares = (weights := self.weights[order := np.argsort(every)]).cumsum() - weights / 2
            own[np.argsort(own)] = np.interp((np.arange(count) + 0.5) / count, shares, every[order])
        tree, wanted = KDTree(points := self.whitened(points)), self.whitened(z)
        shift, stretch = np.zeros(z.shape[1]), np.ones(z.shape[1])
        for _ in range(8):
            chosen = points[at := tree.query(wanted * stretch + shift)[1]]
            shift += (wanted.mean(axis=0) - chosen.mean(axis=0)) * 0.7
            stretch *= (wanted.std(axis=0) / chosen.std(axis=0).clip(0.5)) ** 0.7
        return z, at


def integrate(log_density: LogDensity, starts: list[Floats]) -> Integral:
    """Its error is infinite if a start leads to a second peak whose mass it misses."""
    points, values = np.empty((0, size := len(starts[0]))), np.empty(0)

    def recorded(z: Floats) -> Floats:
        nonlocal points, values
        points, values = np.vstack([points, z]), np.append(values, log_density(z))
        return values[-len(z) :]

    if not size:
        only = np.empty((1, 0))
        return Integral(only, np.ones(1), recorded(only)[0], 0.0, np.asarray)
    peaks = [peak_near(recorded, start) for start in starts]
    peak = max(peaks, key=lambda each: each.height + each.log_volume)
    scores, frame = Scores(recorded, peak), peak
    changes, earlier, rng = [np.inf], None, np.random.default_rng(0)
    for done in range(1 + _MOST_ROUNDS):
        process = GaussianProcess(Places(scores.of(points), points), values - peak.height)
        z, log_volumes = _cells(frame, points, values, 12)
        weights = softmax((logs := process(places := Places(scores.of(z), z))) + log_volumes)
        if earlier is not None:
            before = softmax(earlier(places) + log_volumes)
            changes.append(2 * float(np.linalg.norm(weights**0.5 - before**0.5)))
        frame, earlier = _fitted(z, weights, frame), process
        # One small change may be luck, unless it is very small.
        if (error := min(max(changes[-2:]), 4 * changes[-1])) < _TOLERANCE or done == _MOST_ROUNDS:
            break
        usual = np.unique(resampled(softmax(0.7 * logs + log_volumes), size + size**2 // 2, rng))
        recorded(np.vstack([process.next_points(places, 3 + size), z[usual]]))
    z, log_volumes = _cells(frame, points, values, 14 + (size > 4))
    logs = process(Places(scores.of(z), z)) + log_volumes
    for other in peaks:
        is_apart = np.linalg.norm(frame.whitened(other.centre[None])) > 4
        if is_apart and other.height + other.log_volume > peak.height + peak.log_volume - 5:
            error = np.inf
    return Integral(z, softmax(logs), peak.height + logsumexp(logs), error, frame.whitened)


def _cells(frame: Peak, points: Floats, values: Floats, power: int) -> tuple[Floats, Floats]:
    """Return 2^power of Sobol's points under a mixture of normals, and the log of each's volume.

    Two are centred on the frame. The others, which follow a ridge, are on the points so far.
    """
    from scipy.spatial.distance import cdist
    from scipy.stats import qmc

    size, is_near = points.shape[1], values > values.max() - 10
    centres = np.vstack([np.zeros((2, size)), frame.whitened(points[is_near])])
    sds = np.append([1.1, 2.0], np.full(is_near.sum(), 0.7))
    shares = np.append([0.35, 0.15], softmax(0.4 * values[is_near]) / 2)
    even = qmc.Sobol(1 + size, rng=np.random.default_rng(0)).random_base2(power)
    own = np.searchsorted(shares.cumsum()[:-1], even[:, 0])
    x = centres[own] + sds[own, None] * ndtri(even[:, 1:].clip(1e-12))
    heights = shares / (sds * np.sqrt(2 * np.pi)) ** size
    parts = np.array_split(x, 2 ** (power - 9))
    density = np.hstack(
        [np.exp(cdist(v, centres, "sqeuclidean") / (-2 * sds**2)) @ heights for v in parts]
    )
    return frame.centre + x @ frame.root.T, frame.log_volume - np.log(density * len(x))


def _fitted(sample: Floats, weights: Floats, frame: Peak) -> Peak:
    """A little of the former frame stays, in case a few points have all the weight."""
    gaps = sample - (mean := weights @ sample)
    covariance = gaps.T * weights @ gaps + 20 * (weights @ weights) * frame.root @ frame.root.T
    return Peak(mean, np.linalg.cholesky(covariance))
