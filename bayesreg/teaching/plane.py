"""With two terms, the loss is a family of ellipses and the constraint is a shape in the plane."""

from dataclasses import dataclass
from math import exp, log

import numpy as np

from bayesreg import internal
from bayesreg.arrays import Floats
from bayesreg.engines import modes
from bayesreg.errors import InputError, listing
from bayesreg.model import Model
from bayesreg.proximal import Penalty
from bayesreg.regression import identify

# A multiple of 8, so that the axes and the diagonals, where balls have corners, are among them.
_ANGLES = np.linspace(0, 2 * np.pi, 72, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).round(15)
# Where an open ball is cut off, in units of the least-squares solution's length.
_FAR = 1e3
# A share of that distance that cannot be told from none.
_NEAR = 1e-15


@dataclass(frozen=True, eq=False)
class Plane:
    """loss(w) = least loss + |root (w - least_squares)|^2 / 2, for w as the penalty sees it."""

    least_squares: Floats
    root: Floats
    penalty: Penalty
    column_scale: Floats
    labels: tuple[str, ...]

    @classmethod
    def of(cls, model: Model) -> "Plane":
        regression = internal.regression(model)
        if model.family != "gaussian" or len(regression.recipe.responses) > 1:
            raise InputError(
                "The loss has elliptical contours only with one response and family='gaussian'."
            )
        if len(model.terms) != 2:
            raise InputError(
                f"The picture is of two terms, and this model has {len(model.terms)}: "
                f"{listing(model.terms) or 'none'}. Choose two numeric or two-level columns."
            )
        if constant := [term for term in model.terms if term not in regression.names]:
            raise InputError(f"Both terms must vary, and {listing(constant)} does not.")
        if len(regression.arguments.priors) > 1 or regression.units.loc.any():
            raise InputError("The picture is of one prior for both terms, centred at 0.")
        both = regression.units.first + np.arange(2)
        X, signs = regression.columns(both), regression.by_column("signs")[both].astype(int)
        consequence = "The loss has no single least point to draw"
        identify.check(regression, consequence, [], (X, model.terms, signs))
        problem, y = modes.with_problem(regression)[1], regression.likelihood.y[:, 0]
        share = np.sqrt(problem.loss.curvature(y))
        Q, root = np.linalg.qr(X * share[:, None])
        unit = ", per sd" if regression.blocks[0].standardized else ""
        labels = tuple(term + unit for term in model.terms)
        solution = np.linalg.solve(root, Q.T @ (y * share))
        return cls(solution, root, problem.penalty, regression.units.scale, labels)

    def standardised(self, coef: Floats) -> Floats:
        """From the user's units. The last axis is the term."""
        return coef * self.column_scale

    def contour_through(self, w: Floats) -> Floats:
        """Points at which the loss is what it is at w."""
        return self._contour(self._distance(w))

    def contours(self) -> list[Floats]:
        """Evenly spaced ellipses, of which the fourth passes through the origin."""
        return [self._contour(k / 4 * self._distance(np.zeros(2))) for k in range(1, 7)]

    def ball(self, budget: float) -> Floats:
        """The outline of R(w) <= budget, within the penalty's bounds and signs."""
        far = _FAR * (np.linalg.norm(self.least_squares) or 1.0)
        return np.array([self._edge(far * direction, budget) for direction in _CIRCLE])

    def _edge(self, end: Floats, budget: float) -> Floats:
        """Where the ray to `end` leaves the ball. A prox of length 0 projects on the bounds."""
        from scipy.optimize import brentq

        end = self.penalty.prox(end, 0.0)
        if self.penalty.value(end) <= budget:
            return end
        if self.penalty.value(_NEAR * end) >= budget:
            return np.zeros(2)

        # Along a ray most penalties are a power of the distance, and so a straight line in logs.
        def excess(log_share: float) -> float:
            return log(self.penalty.value(exp(log_share) * end) / budget + _NEAR)

        return end * exp(brentq(excess, log(_NEAR), 0, xtol=1e-9))

    def _distance(self, w: Floats) -> float:
        return float(np.linalg.norm(self.root @ (w - self.least_squares)))

    def _contour(self, distance: float) -> Floats:
        return self.least_squares + distance * np.linalg.solve(self.root, _CIRCLE.T).T
