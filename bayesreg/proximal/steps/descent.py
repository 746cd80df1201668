"""The step for groups, and for more terms than a Gram matrix can hold.

Block coordinate descent finds which entries move, and a Newton step on those does the converging,
much as in More and Toraldo (1991). Large Newton systems go to conjugate gradients.
"""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.columns import stored
from bayesreg.proximal.penalties.base import Screenable, as_matrix
from bayesreg.proximal.penalties.group_norm import Face
from bayesreg.proximal.quadratic import Quadratic
from bayesreg.proximal.steps.base import Step

MOST_ROUNDS = 100
SWEEPS = 2


class Descent(Step):
    """Works on w flattened, so that a group may span the responses."""

    def __init__(self, quadratic: Quadratic, penalty: Screenable) -> None:
        self.quadratic, self._penalty = quadratic, penalty
        self._shape, self._diagonal = quadratic.diagonal.shape, quadratic.diagonal.ravel()
        self._norm = norm = penalty.group_norm(self._shape)
        self._rough = quadratic.__matmul__ if quadratic.small else quadratic.rough()
        labels = np.arange(len(norm.l1)) if norm.labels is None else norm.labels
        edges = np.append(0, np.bincount(labels).cumsum())
        # The trace of a group bounds its largest eigenvalue.
        order = np.argsort(labels, kind="stable"), edges, np.bincount(labels, self._diagonal)

        M, center, scale = stored(quadratic.X)
        h, means = as_matrix(quadratic.h), as_matrix(quadratic.means)
        total, center, by_term = h.sum(axis=0), center[:, None], scale[:, None]
        sums = as_matrix(quadratic.sums) * by_term + center * total
        centring = (center + means * by_term).ravel(), scale, sums.ravel(), total
        terms = norm.l1, norm.l2, norm.lower, norm.upper
        self._arguments = M, centring, h.T.copy(), order, terms

    def __call__(self, w: Floats, g: Floats, lam: float, slack: Floats) -> Floats:
        from bayesreg.proximal.kernels.sweep import sweep

        w, g, slack, shape = w.flatten(), g.flatten(), slack.ravel(), self._shape
        for _ in range(MOST_ROUNDS):
            new = w.copy()
            sweep(*self._arguments, lam, new, g, SWEEPS)
            w, g = self._newton(new, g + self._times(new - w), lam, slack)
            violation = self._penalty.violation(w.reshape(shape), g.reshape(shape), lam, 0.0)
            self.finished = bool((violation.ravel() <= slack).all())
            if self.finished:
                break
        return w.reshape(shape)

    def _times(self, d: Floats) -> Floats:
        return (self.quadratic @ d.reshape(self._shape)).ravel()

    def _newton(self, w: Floats, g: Floats, lam: float, slack: Floats) -> tuple[Floats, Floats]:
        """Newton steps on ever smaller faces, until one is taken whole or stays on its face."""
        for _ in range(MOST_ROUNDS):
            face = Face(self._norm, w, lam, self._diagonal)
            downhill = -(g + face.slope) * face.moving
            if self.quadratic.small:
                d = self._factorise(face, downhill)
            else:
                d = self._conjugate(face, downhill, slack)
            stops = face.stops(d)
            first = min(stop.min() for stop in stops)
            length = 1.0
            for _ in range(40):
                new = face.move(d, length, stops)
                change = self._times(new - w)
                if (g + change / 2) @ (new - w) + lam * self._norm.rise(w, new) <= 0:
                    break
                length = max(length / 3, first) if length > first else length / 3
            else:
                break
            w, g = new, g + change
            if length == 1 or length < first:
                break
        return w, g

    def _factorise(self, face: Face, downhill: Floats) -> Floats:
        at = face.moving
        H = self.quadratic.hessian()[at][:, at] + face.hessian()
        # With dependent columns the step runs far along the null direction, to the next face.
        H.flat[:: len(H) + 1] *= 1 + 1e-13
        d = np.zeros(len(at))
        d[at] = np.linalg.solve(H, downhill[at])
        return d

    def _conjugate(self, face: Face, rest: Floats, slack: Floats) -> Floats:
        """Solve the Newton system roughly, since the face may yet change."""
        d, direction = np.zeros(len(rest)), face.precondition(rest)
        size = rest @ direction
        goal = size * 1e-2
        for _ in range(300):
            if size <= goal or (np.abs(rest) <= slack / 2).all():
                break
            product = self._rough(direction.reshape(self._shape)).ravel() + face @ direction
            product *= face.moving
            curvature = direction @ product
            if curvature <= 1e-12 * (direction * self._diagonal) @ direction:
                return d if d.any() else direction
            d += size / curvature * direction
            rest = rest - size / curvature * product
            scaled = face.precondition(rest)
            size, previous = rest @ scaled, size
            direction = scaled + size / previous * direction
        return d
