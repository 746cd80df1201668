"""Proximal Newton on a table in partitions, with each pass shared among many problems.

A fit to the subsample is the start, and a pass gives the true gradient there. The subsample also
damps the step, and gives the curvature for as long as that converges quickly. The last pass is the
optimality check.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesreg import proximal
from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.errors import ConvergenceWarning, warn
from bayesreg.families.base import Noise
from bayesreg.formula import TallTable
from bayesreg.formula.reader import Piece
from bayesreg.proximal import Penalty, Problem, Solution
from bayesreg.regression.expansion import Coordinates, Expansion, Rows
from bayesreg.regression.regression import Regression
from bayesreg.regression.rows import on_design, with_subsample

_MOST_PASSES = 40
# A fit ends with this kkt, once the next step would move eta by no more than the second.
_AIM, _LEAST_STEP = 5e-7, 3e-8
# So many curvatures cost about as much as reading the rows.
_FEW = 3


def are_needed(regression: Regression) -> bool:
    """Return whether its rows are only a subsample."""
    return isinstance(regression.design, TallTable) and not regression.likelihood.is_quadratic


class Fit(NamedTuple):
    """A solution, with the problem whose gradient there is the true one."""

    regression: Regression  # with any nuisance parameters at their best
    problem: Problem
    solution: Solution
    expansion: Expansion


@dataclass(frozen=True, eq=False)
class Passes:
    """Sums over all the rows. With `folds`, a point may leave out the rows of one."""

    regression: Regression
    coordinates: Coordinates
    folds: int = 1
    seed: int | None = 0

    @classmethod
    def of(
        cls, regression: Regression, noise: Noise, free: Sequence[str] = (), *folds: Any
    ) -> "Passes":
        """`noise` has a value for each of the family's parameters. A nuisance is always free."""
        nuisance = regression.likelihood.nuisance
        shape = len(regression.names), regression.shape[1]
        return cls(
            regression, Coordinates(shape, {**nuisance, **noise}, (*free, *nuisance)), *folds
        )

    @property
    def table(self) -> TallTable:
        assert isinstance(self.regression.design, TallTable)
        return self.regression.design

    def rows(self, subsample: Any = None) -> Rows:
        """Return those of a subsample: by default, the table's own."""
        own = with_subsample(self.regression, subsample)
        return Rows(np.asarray(own.X), own.likelihood, self.coordinates)

    def start(self, theta: Floats) -> Floats:
        """Return a point from the regression's own theta, with the subsample's best nuisance."""
        likelihood, noise = self.regression.likelihood, self.coordinates.noise
        held = {k: v for k, v in noise.items() if k not in likelihood.nuisance}
        best = likelihood.at_rows(self.regression.eta(theta), held)[1] if likelihood.given else {}
        own = {name: best[name] for name in likelihood.nuisance if name in best}
        return self.coordinates.point(self.regression.by_term(theta), {**noise, **own})

    def on_piece(self) -> Callable[[Piece], Rows]:
        """Return what gives a piece's rows. It is sent to the workers, so it holds no rows."""
        likelihood = replace(self.regression.likelihood, y=np.empty(0), offset=None)
        likelihood = replace(likelihood, weights=None, precisions=None)
        none: Any = dict.fromkeys(("X", "design", "arguments", "basis")) | {"blocks": ()}
        return partial(
            _rows, replace(self.regression, likelihood=likelihood, **none), self.coordinates
        )

    def derivatives(self, points: Floats, exact: Bools, left_out: Ints) -> tuple[Floats, Floats]:
        """Return each gradient, and the Hessians of the `exact` points, as if of all the rows."""
        work = partial(_derivatives, self.on_piece(), points, exact, left_out)
        G, H, kept, total = self.table.over(work, summed, self.folds, self.seed)
        factors = total / kept
        return G * factors[:, None], H * factors[exact, None, None]

    def expansion(self, point: Floats) -> Expansion:
        [g], [H] = self.derivatives(point[None], np.ones(1, bool), np.full(1, -1))
        return Expansion(self.coordinates, point, g, H)

    def fit(self, penalty: Penalty, expansion: Expansion, theta: Floats, lam: float) -> Fit:
        """Return it at this theta, under a penalty on all the columns."""
        own, nuisance = self.regression, self.regression.likelihood.nuisance
        unit = own.likelihood.loss_unit(self.coordinates.noise)
        flat = penalty.at(lam)[0].flat(own.shape[0]) if own.likelihood.has_shift else None
        pinned = expansion if flat is None else expansion.pinned(flat.terms)
        problem = pinned.surrogate(own, unit**0.5).problem(penalty)
        best = expansion.coordinates.parameters(expansion.completed(own.by_term(theta)))
        given = own.likelihood.given | {name: best[name] for name in nuisance}
        own = replace(own, likelihood=replace(own.likelihood, given=given), is_centred=False)
        w = own.for_solver(theta)
        return Fit(own, problem, Solution(w, 0.0, lam, proximal.kkt(problem, w, lam)), expansion)

    def minimised(
        self,
        penalty: Penalty,
        starts: Sequence[tuple[Floats, Floats, float]],
        left_out: Ints | None = None,
        solve: Callable[[Problem, Solution], Solution] | None = None,
    ) -> list[Fit]:
        """Return the minimiser from each theta, point and lam, once for each fold `left_out`."""
        rows, folds = self.rows(), [-1] if left_out is None else left_out
        exact = len(starts) * len(folds) <= _FEW
        searches = [_Search(*x, None if exact else rows.hessian(x[1])) for x in starts]
        searches = [replace(search, left_out=k) for k in folds for search in searches]
        for _ in range(_MOST_PASSES):
            if not (going := [search for search in searches if not search.has_ended]):
                break
            wanted = np.array([x.hessian is None or len(going) <= _FEW for x in going])
            points, out = np.array([x.point for x in going]), np.array([x.left_out for x in going])
            G, H = self.derivatives(points, wanted, out)
            hessians = iter(H)
            for search, g, is_exact in zip(going, G, wanted, strict=True):
                own: Any = next(hessians) if is_exact else search.hessian
                expansion = Expansion(self.coordinates, search.point, g, own)
                search.advance(
                    self.fit(penalty, expansion, search.theta, search.lam), rows, is_exact, solve
                )
        fits: list[Any] = [search.fit for search in searches]
        if unfinished := [x.fit.solution for x in searches if x.fit and not x.has_ended]:
            warn(
                f"After {_MOST_PASSES} passes, the mode at lam = {unfinished[0].lam:.4g} stopped "
                f"with kkt = {unfinished[0].kkt:.2g}. Use a larger lam, or fewer terms.",
                ConvergenceWarning,
            )
        return fits


@dataclass
class _Search:
    theta: Floats
    point: Floats
    lam: float
    hessian: Floats | None  # None asks for the true one
    left_out: int = -1
    length: float = np.inf  # of the last step
    fit: Fit | None = None
    has_ended: bool = False

    def advance(self, fit: Fit, rows: Rows, is_exact: bool, solve: Any) -> None:
        regression, problem, here, expansion = self.fit = fit
        # The first step finds the local minimum that is on the path, where there may be several.
        start = here if problem.penalty.convex or self.length < np.inf else None
        there = solve(problem, here) if solve else proximal.solve(problem, here.lam, start)
        theta = regression.theta(there)
        step = expansion.completed(regression.by_term(theta)) - self.point
        size, noise = expansion.coordinates.size, expansion.coordinates.noise
        units = np.abs(rows.X[:: 1 + len(rows.X) // 500]).max(axis=0) / np.min(
            noise.get("sigma", 1)
        )
        # A parameter that runs off to the end of its range takes long steps, and gains nothing.
        gains = (np.abs(step) < 0.3) | (step**2 * np.abs(expansion.hessian.diagonal()) > 0.05)
        moves = regression.family.without_shift(step[:size].reshape(len(units), -1)).T * units / 3
        lengths = np.abs(np.append(moves, (step * gains)[size:]))
        is_slow, self.length = lengths.max() > self.length / 4, lengths.max()
        # Rounding sets a limit to the step, and under a tiny lam to the kkt.
        is_short = self.length < _LEAST_STEP or (is_slow and is_exact and self.length < 1e-5)
        self.has_ended = is_short and (here.kkt <= _AIM or (is_slow and is_exact))
        self.hessian = None if is_slow else expansion.hessian
        share = 1.0 if self.length < 0.1 else rows.share_of(self.point, step)
        self.theta = theta if share == 1 else self.theta + share * (theta - self.theta)
        self.point, self.lam = self.point + share * step, there.lam


def finished(regression: Regression, solutions: Sequence[Solution], solve: Any = None) -> list[Fit]:
    """Return the fits to all the rows, from those of a fixed regression to its subsample."""
    passes = Passes.of(regression, regression.likelihood.settings)
    thetas = [regression.theta(solution) for solution in solutions]
    starts = [(x, passes.start(x), s.lam) for x, s in zip(thetas, solutions, strict=True)]
    return passes.minimised(whole_penalty(regression), starts, None, solve)


def descended(problem: Problem, start: Solution) -> Solution:
    return proximal.solve(problem, start.lam, start)


def default_lams(regression: Regression, problem: Problem, count: int, ratio: float) -> Floats:
    """Return those of the subsample's problem, moved to start at the true lambda_max."""
    lams = proximal.default_lams(problem, count, ratio)
    if proximal.lambda_max(problem) == np.inf:
        return lams
    [null] = finished(regression, [proximal.solve(problem, 1e3 * lams[0])])
    return proximal.default_lams(null.problem, count, ratio)


def whole_penalty(regression: Regression) -> Penalty:
    """Return it on all the columns. To a surrogate the intercept's is like any other."""
    penalty = replace(regression, is_centred=False).penalty()
    assert penalty is not None
    return penalty


def summed(parts: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    return tuple(map(sum, zip(*parts, strict=True)))


def _rows(bare: Regression, coordinates: Coordinates, piece: Piece) -> Rows:
    own = on_design(bare, piece.design.pooled(), is_part=True)
    return Rows(np.asarray(own.X), own.likelihood, coordinates)


def _derivatives(
    on_piece: Any, points: Floats, exact: Bools, left_out: Ints, piece: Piece, fold: Ints
) -> tuple[Any, ...]:
    every = on_piece(piece)
    G, kept, size = np.empty(points.shape), np.empty(len(points)), len(points[0])
    H = np.empty((exact.sum(), size, size))
    weights = every.likelihood.row_weights
    for k in np.unique(left_out):
        rows, own = every, np.flatnonzero(left_out == k)
        if k >= 0:
            shares = (weights * (fold != k))[:, None]
            rows = replace(every, likelihood=replace(every.likelihood, weights=shares))
        G[own], kept[own] = rows.gradients(points[own]), weights @ (fold != k)
        for i in own[exact[own]]:
            H[exact[:i].sum()] = rows.hessian(points[i])
    return G, H, kept, weights.sum()
