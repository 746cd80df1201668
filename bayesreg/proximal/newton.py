"""Proximal Newton (Lee, Sun and Saunders, 2014): the one loop behind every solution.

Each round minimises a quadratic model of the loss plus the penalty, then searches along the line
to that point. A model is kept, with its factorisation, for as long as it converges quickly.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.columns import times
from bayesreg.proximal.coupled import CoupledQuadratic
from bayesreg.proximal.penalties.base import Penalty, Screenable
from bayesreg.proximal.penalties.separable import Separable
from bayesreg.proximal.problem import Problem
from bayesreg.proximal.quadratic import Quadratic
from bayesreg.proximal.steps import ActiveSet, Step, choose_step

EPS = np.finfo(float).eps
TINY = 1e-200
MOST_ROUNDS = 1000
MOST_SETBACKS = 20

# The kkt to aim for: far below the promised 1e-6 while that costs little, just below it after.
AIM_SMALL, AIM_LARGE = 1e-10, 5e-7


@dataclass(frozen=True, eq=False)
class Point:
    """Coefficients, with their linear predictor and the loss's gradient r in it.

    A line search also leaves the `loss`, and whether the objective `fell` by more than rounding.
    """

    w: Floats
    intercept: Floats
    eta: Floats
    r: Floats
    loss: float | None = None
    fell: bool = False

    @classmethod
    def at(cls, problem: Problem, w: Floats, intercept: float | Floats) -> "Point":
        eta = times(problem.X, w) + intercept
        return cls(w, np.asarray(intercept), eta, problem.loss.gradient(eta))


@dataclass(frozen=True, eq=False)
class KKTResidual:
    """Each entry's `violation` of optimality, and the `floor` that rounding alone may cause.

    `drift` is the intercept's violation, less its own floor.
    """

    violation: Floats
    floor: Floats
    drift: float = 0.0

    def within(self, tolerance: float) -> bool:
        met = self.violation <= np.maximum(tolerance, 16 * self.floor)
        return bool(met.all()) and self.drift <= tolerance


class Newton:
    """Minimises one problem, at any lam."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.step: Step | None = None
        self._penalty: Penalty = problem.penalty

    @property
    def direct(self) -> bool:
        """Whether one step is likely to do, wherever it starts."""
        return self.problem.loss.quadratic and self.step is not None and self.step.exact

    def minimise(self, point: Point, lam: float, scale: float) -> tuple[Point, KKTResidual]:
        """Go on until the violations are negligible beside `scale`, or are rounding error."""
        lam = self._set_lam(lam)
        step, linear = self.step or self._model(point), self.problem.loss.quadratic
        small, fewest = step.quadratic.small, step.fewest(lam)
        tolerance = scale * (AIM_SMALL if small else AIM_LARGE)
        # A large factorisation is worth a few slow rounds.
        patience = 0.1 if small else 0.25
        excess, least, stalls, unfinished = np.inf, np.inf, 0, 0
        for done in range(MOST_ROUNDS + 1):
            g = self.problem.X.T @ point.r
            evidence, slack, worst = self._check(step, point, g, lam, tolerance)
            stalls = 0 if worst < least or point.fell else stalls + 1
            least = min(least, worst)
            # The floor is a worst case, so an exact step goes on below it while that pays.
            gaining = step.exact and worst < excess / 2 and (evidence.violation > tolerance).any()
            if worst <= 1 and done >= fewest and not (gaining and tolerance > 0):
                break
            if max(stalls, unfinished) > MOST_SETBACKS or done == MOST_ROUNDS:
                break
            if not linear and worst > max(1, patience * excess):
                step = self._model(point)
            if step.exact:
                slack = evidence.floor
            elif not linear:
                slack = slack * max(0.5, worst / 100)
            point, excess = self._advance(step, point, g, lam, slack), worst
            unfinished += not step.finished
        return point, evidence

    def _set_lam(self, lam: float) -> float:
        """Take up the penalty at this lam, and return its multiplier."""
        penalty, multiplier = self.problem.penalty.at(lam)
        if lam == 0 and isinstance(penalty, Screenable):
            penalty = penalty.restrict(np.arange(self.problem.X.shape[1]))
        # A factorisation that holds the penalty serves every lam only if lam merely multiplies it.
        self._lasting = self.problem.loss.quadratic and multiplier == lam
        if isinstance(self.step, ActiveSet) and isinstance(penalty, Separable):
            self.step.penalty = penalty
        elif self.step is not None and penalty is not self._penalty:
            self.step = choose_step(self.step.quadratic, penalty, self._lasting)
        self._penalty = penalty
        return multiplier

    def _check(
        self, step: Step, point: Point, g: Floats, lam: float, tolerance: float
    ) -> tuple[KKTResidual, Floats, float]:
        """The evidence, the violation allowed to each entry, and the worst multiple of that."""
        t = 1 / (step.quadratic.diagonal.max(initial=0.0) or 1.0)
        violation = self._penalty.violation(point.w, g, lam, t)
        floor = self._floor(step.quadratic, point)
        slack = _slack(floor, tolerance)
        worst, drift = (violation / slack).max(initial=0.0), 0.0
        if self.problem.intercept:
            pull = np.abs(point.r.sum(axis=0))
            sizes = (np.abs(point.r) + step.quadratic.h * np.abs(point.eta)).sum(axis=0)
            noise = 8 * EPS * sizes + TINY
            worst = max(worst, (pull / _slack(noise, tolerance / 10)).max())
            drift = (pull - 1e3 * noise).max()
        return KKTResidual(violation, floor, drift), slack, worst

    def _model(self, point: Point) -> Step:
        problem = self.problem
        h = np.maximum(problem.loss.curvature(point.eta), TINY)
        given, H = (problem.X, h, problem.intercept), problem.loss.hessian(point.eta)
        quadratic = Quadratic(*given) if H is None else CoupledQuadratic(*given, H)
        self.step = choose_step(quadratic, self._penalty, self._lasting)
        return self.step

    def _floor(self, quadratic: Quadratic, point: Point) -> Floats:
        """The rounding error in each entry of the gradient, from that in r and in eta."""
        root = np.sqrt(quadratic.total)
        sizes = np.sqrt(quadratic.diagonal + quadratic.sums * quadratic.means)
        noise = np.abs(point.r).sum(axis=0) / root + np.abs(point.intercept) * root
        noise = noise + (sizes * np.abs(point.w)).sum(axis=0)
        if not isinstance(self._penalty, Screenable):
            # A prox may mix the entries, and their errors with them.
            return np.full(sizes.shape, 8 * EPS * sizes.max(initial=0.0) * noise.max() + TINY)
        return 4 * EPS * sizes * noise + TINY

    def _advance(self, step: Step, point: Point, g: Floats, lam: float, slack: Floats) -> Point:
        problem, quadratic = self.problem, step.quadratic
        pull = point.r.sum(axis=0) * problem.intercept
        w = step(point.w, quadratic.reduced(g, pull), lam, slack) if g.size else point.w
        intercept = point.intercept - quadratic.shift(w - point.w, pull)
        eta = times(problem.X, w) + intercept
        if problem.loss.quadratic:
            return Point(w, intercept, eta, problem.loss.gradient(eta))
        with np.errstate(over="ignore", invalid="ignore"):
            return self._search(point, w, intercept, eta, lam)

    def _search(self, old: Point, w: Floats, intercept: Floats, eta: Floats, lam: float) -> Point:
        """Halve the step until the objective falls by a share of what the model promised."""
        loss, penalty = self.problem.loss, self._penalty
        cost, new_cost = lam * penalty.value(old.w), lam * penalty.value(w)
        before = (loss.value(old.eta) if old.loss is None else old.loss) + cost
        promise = np.vdot(old.r, eta - old.eta) + new_cost - cost
        for _ in range(200):
            value = loss.value(eta)
            after = value + new_cost
            # Close to the minimum the fall is lost in the rounding of the objective.
            unseen = max(abs(promise), abs(after - before)) <= 1e-10 * (abs(before) + cost)
            if np.isfinite(after) and (unseen or after <= before + 1e-4 * promise):
                return Point(w, intercept, eta, loss.gradient(eta), value, fell=not unseen)
            w, intercept = (old.w + w) / 2, (old.intercept + intercept) / 2
            eta, promise, new_cost = (old.eta + eta) / 2, promise / 2, lam * penalty.value(w)
        return replace(old, fell=False)


def _slack(floor: Floats, tolerance: float) -> Floats:
    """The violation allowed. A small column has a small gradient however wrong its coefficient."""
    return np.maximum(floor, np.minimum(tolerance, 1e8 * floor))
