"""Laplace's approximation to the likelihood of the scales, with every coefficient integrated out.

Write each block's coefficients as a root of their prior covariance times standard normals v. With
A the columns of v and of the flat coefficients, and H the curvature of the likelihood at their
joint mode, the deviance is

    -2 log p(y | mode) + |v|^2 + log det(A'HA + P),       P = 1 for v, and 0 if flat.

In the Gaussian family this is exact, and is the REML criterion (Bates et al., 2015). The random
effects' part of the matrix is sparse, and is eliminated first.
"""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from scipy import sparse

from bayesreg.arrays import Floats
from bayesreg.families.base import Noise
from bayesreg.priors import Block
from bayesreg.regression.identify import square_if_wide
from bayesreg.regression.random_block import RandomBlock
from bayesreg.regression.regression import Regression
from bayesreg.regression.structures import Known
from bayesreg.regression.working import NormalEquations, Working

_MOST_STEPS, _MEMORY = 200, 5
# The prior sd of each direction in a parameter's linear predictor, where it has no other.
_WEAK = 30.0


class Point(NamedTuple):
    """The family's parameters, each block's prior sd, and the random blocks, all fixed."""

    noise: Noise
    sds: Sequence[float]
    random: Sequence[RandomBlock]


class MarginalLikelihood:
    """For a dense regression's `blocks`, taken to be normal, beside some `flat` columns."""

    def __init__(self, dense: Regression, flat: Floats, blocks: Sequence[Block]) -> None:
        flat, n = flat / np.linalg.norm(flat, axis=0).clip(1e-300), dense.likelihood.n
        # The data may say nothing of another predictor's terms, and flat ones would then win.
        others = flat[len(dense.likelihood.y) :].any(axis=0)
        weak = scipy.linalg.orth(flat[:, others]) * _WEAK * n**0.5
        parts = [np.hstack([weak, scipy.linalg.orth(flat[:, ~others])])]
        for block in blocks:
            divisors = block.factors ** (1 / getattr(block.prior, "power", 1))
            parts.append(square_if_wide(dense.columns(block.columns) / divisors))
        # Levels with a known covariance have dense columns, as a block has.
        self.is_dense = [isinstance(block.structure, Known) for block in dense.random]
        random = [
            x for x, is_dense in zip(dense.random, self.is_dense, strict=True) if not is_dense
        ]
        for known in compress(dense.random, self.is_dense):
            parts.append(known.indicators() @ known.spread(np.eye(1)).toarray())
        self.dense, self.X = dense, np.hstack(parts)
        self.owner = np.repeat(np.arange(-1, len(parts) - 1), [part.shape[1] for part in parts])
        self.sizes = sizes = [block.size for block in random]
        self.proper = np.append(self.owner >= 0, np.ones(sum(sizes), dtype=bool))
        self.proper[: weak.shape[1]] = True
        self.Z = sparse.hstack(
            [sparse.csr_array((len(self.X), 0)), *(x.indicators() for x in random)], "csr"
        )
        # The last mode, from which the next search starts.
        self.mode = np.zeros((len(self.proper), dense.shape[1]))
        is_fixed = dense.likelihood.is_quadratic
        self._fixed_gram = self._gram(np.ones(len(self.X))) if is_fixed else None

    def deviance(self, point: Point) -> float:
        return self._maximise(point)[0]

    def fit(self, point: Point) -> Floats:
        """Return eta at the mode."""
        return self._maximise(point)[2]

    def information(self, point: Point) -> list[Floats]:
        """Return, by block, the eigenvalues of the data's precision about v over the prior's.

        All else is integrated out. Each array has a row for each principal axis of eta.
        """
        systems = self._maximise(point)[1]
        inverses = np.array([scipy.linalg.cho_solve(s.root, np.eye(s.size)) for s in systems])
        members = (np.flatnonzero(self.owner == b) for b in range(len(point.sds)))
        variances = (np.linalg.eigvalsh(inverses[:, at][..., at]) for at in members)
        return [1 / variance.clip(1e-300, 1) - 1 for variance in variances]

    def slopes(self, point: Point) -> tuple[float, Floats]:
        """Return the deviance, and in least squares its derivative in each block's log sd."""
        value, systems, _ = self._maximise(point)
        size, owned = len(self.owner), self.owner >= 0
        variances = sum(system.variances for system in systems)
        each = len(systems) - variances - np.sum(self.mode[:size] ** 2, axis=1)
        return value, 2.0 * np.bincount(self.owner[owned], each[owned], len(point.sds))

    def _maximise(self, point: Point) -> tuple[float, list[NormalEquations], Floats]:
        """Find the mode by Newton's method, halving any step that does not gain."""
        likelihood, p = self.dense.likelihood, self.X.shape[1]
        noise = likelihood.family.blurred(point.noise)
        sds = [*point.sds, *(x.root().item() for x in compress(point.random, self.is_dense)), 1.0]
        spreads = [x.spread() for x in compress(point.random, np.logical_not(self.is_dense))]
        sd = np.array(sds)[self.owner, None]
        spread: Any = sparse.block_diag(spreads, "csr") if spreads else np.empty((0, 0))

        def loss(c: Floats) -> tuple[float, Floats]:
            eta = self.X @ (sd * c[:p]) + self.Z @ (spread @ c[p:])
            with np.errstate(all="ignore"):
                value = np.sum(c[self.proper] ** 2) - 2 * likelihood.log_density(eta, noise)
            return float(np.nan_to_num(value, nan=np.inf, posinf=np.inf)), eta

        c = min(self.mode, 0 * self.mode, key=lambda start: loss(start)[0])
        value, eta = loss(c)
        history: list[tuple[Floats, Floats]] = []
        for _ in range(_MOST_STEPS):
            score = likelihood.score(eta, noise)
            slope = np.vstack([sd * (self.X.T @ score), spread.T @ (self.Z.T @ score)])
            slope -= c * self.proper[:, None]
            axes, h = likelihood.principal_curvatures(eta, noise, newton=True)
            systems = self._systems(h, sd, spread)
            along = zip(systems, (slope @ axes).T, strict=True)
            step = np.column_stack([system.solve(g) for system, g in along]) @ axes.T
            gain, length = np.vdot(step, slope), 1.0
            history = [*history[-_MEMORY:], (c, step)]
            if (
                likelihood.predictors
                and gain < 1
                and loss(leap := _extrapolated(history))[0] < value
            ):
                step = leap - c
            while (new := loss(c + length * step))[0] > value + 1e-9 * abs(value) and length > 1e-9:
                length /= 2
            c, (value, eta) = c + length * step, new
            if gain < 1e-18 * likelihood.n or length <= 1e-9 or self.dense.likelihood.is_quadratic:
                break
        self.mode = c
        return value + sum(system.log_det for system in systems), systems, eta

    def _systems(self, h: Floats, sd: Floats, spread: Any) -> list[Any]:
        def system(XX: Floats, ZX: Floats, ZZ: Any, times: float = 1.0) -> NormalEquations:
            XX = times * sd * XX * sd.T + np.diag(self.proper[: len(XX)])
            return NormalEquations(
                XX, times * (spread.T @ ZX) * sd.T, times * spread.T @ ZZ @ spread, self.sizes
            )

        if self._fixed_gram is not None:
            return [system(*self._fixed_gram, times=times) for times in h[0]]
        return [system(*self._gram(column)) for column in h.T]

    def _gram(self, h: Floats) -> tuple[Floats, Floats, Any]:
        return Working(self.X, h, 0 * h).grams(self.Z)


def _extrapolated(history: list[tuple[Floats, Floats]]) -> Floats:
    """Return Anderson's (1965) next point, from some points and the steps that they suggest.

    The curvature leaves out the entries between predictors, so plain steps converge only linearly.
    """
    points, steps = (np.reshape(each, (len(history), -1)).T for each in zip(*history, strict=True))
    shares = np.linalg.lstsq(np.diff(steps), steps[:, -1])[0]
    return ((points + steps)[:, -1] - np.diff(points + steps) @ shares).reshape(history[0][0].shape)
