"""The model on a few terms whose predictions are closest to a reference model's.

Closest is in Kullback-Leibler divergence. Where the likelihood is linear in y, that is the fit to
the reference's expected responses. Otherwise the divergence is taken to second order, and the
projection is least squares on eta in the working Gaussian (Catalina, Bürkner and Vehtari, 2021).
Random effects stay in every submodel, and take up what their prior lets them of what it misses.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.arrays import Floats, Ints
from bayesreg.families.base import Noise
from bayesreg.formula import Design
from bayesreg.proximal import L2, Problem, Solution, Squares, solve
from bayesreg.regression import Regression
from bayesreg.regression.rows import with_rows
from bayesreg.regression.working import factorised
from bayesreg.results.parameters import Parameters, by_row, pointwise

# A ridge on the summed loss. It settles dependent columns and probabilities that round to 0 or 1.
_RIDGE, _LEAST_SQUARES_RIDGE = 1e-4, 1e-8
_SOME_DRAWS = 50
_ALL = slice(None)


class Reference(NamedTuple):
    """Some draws of what a model predicts on the fitted rows."""

    eta: Floats  # of shape (rows, k, draws), without the offset
    effects: Any  # the random effects' part of that, or 0
    noise: Noise  # by draw, and by row where it has three axes

    def mapped(self, change: Callable[[Any], Any]) -> "Reference":
        noise = {name: change(values) for name, values in self.noise.items()}
        return Reference(change(self.eta), change(self.effects), noise)

    def at(self, rows: slice) -> "Reference":
        return self.mapped(lambda x: x[rows] if np.ndim(x) == 3 else x)


class ProjectedFit(NamedTuple):
    problem: Problem  # whose first column is any intercept's
    solution: Solution
    eta: Floats  # in the problem's shape, with a column for each response of each draw
    target: Floats  # what it was fitted to


class Projector:
    """Projects draws onto columns of the model's standardised design, on the rows with weight."""

    def __init__(self, regression: Regression, design: Design, draws: Parameters) -> None:
        # A term that is left out is 0, whatever the centre of its prior.
        units = regression.units
        units = replace(units, loc=0 * units.loc, level=0 * draws.intercept[0], roots=())
        self.regression = regression = with_rows(replace(regression, units=units))
        rows: Any = design.take(design.pooled().weights_or_ones > 0)
        self.rows = replace(rows, X=rows.X.tocsr()) if sparse.issparse(rows.X) else rows
        self.draws, n = draws, len(rows.y)
        self._responses = replace(rows, X=np.empty((n, 0)), Z=None)
        self.weights = rows.pooled().weights_or_ones
        self.signs, self.column_sd = map(regression.by_column, ("signs", "column_sd"))
        offset = np.zeros((n, 1, 1)) if rows.offset is None else rows.offset[:, None, None]
        eta, noise = draws.on(rows.pooled(), draws.evenly(_SOME_DRAWS))
        self.family, more = regression.family.by_rows(regression.likelihood, eta.mean(axis=-1))
        self.offset, self.levels = offset + more, np.zeros(draws.count)
        if self.family is not regression.family:  # its stand-in has a level in each draw
            batches = np.array_split(np.arange(draws.count), 1 + n * draws.count // 2**21)
            means = (self.weights @ self.mean(self.reference(some).eta)[:, 0] for some in batches)
            self.levels = np.log(self.weights @ rows.y / np.concatenate(list(means)))
        self.is_exact = self.family.is_linear_in_y and not (draws.effects or rows.recipe.predictors)
        y = rows.pooled().y.reshape(n, -1, 1)
        h = self.family.information(y, eta + more, noise).mean(axis=(1, 2))
        h = (h * (self.weights if rows.precisions is None else 1)).clip(1e-12 * h.max())
        self.roots = np.ones((n, 1)) if self.is_exact else np.sqrt(h / h.sum())[:, None]
        # Z, for effects whose prior is a ridge of 1 beside these rows.
        self.spreads, self.Z = [], []
        for block, effects in zip(regression.random, draws.effects, strict=True):
            block = block.fixed(dict.fromkeys(block.partials, np.median(effects.rho)))
            root = effects.typical_root * h.sum() ** 0.5
            Z = block.indicators() @ block.spread(np.linalg.solve(block.to_user, root))
            self.spreads.append(block.spread(root))
            self.Z.append(Z[:n].multiply(self.roots))
        self.X = self._whitened(np.asarray(regression.X)[:n])

    def reference(self, draws: Ints | slice = _ALL, rows: slice = _ALL) -> Reference:
        own, X = self.draws, self.rows.X[rows]
        Z = None if self.rows.Z is None else self.rows.Z[rows]
        shift = None if self.rows.offset is None else self.rows.offset[rows]
        eta = own.eta(X, None, Z, draws) + self.levels[draws]
        return Reference(eta, own.random_part(Z, draws), own.noise_at(X, shift, Z, draws))

    def mean(self, eta: Floats, rows: slice = _ALL) -> Floats:
        return self.family.mean(eta + self.offset[rows])

    def log_likelihood(self, given: Reference, rows: slice = _ALL) -> Floats:
        """Return that of one observation of each row, by draw. `given` is for these rows only."""
        own = self._responses.take(np.arange(len(self.weights))[rows])
        noise = by_row(given.noise, own.precisions, own.known)
        return pointwise(self.family, own, given.eta + self.offset[rows], noise)

    def average(self, given: Reference, weights: Floats, rows: slice = _ALL) -> Reference:
        """Return one draw, with the weighted mean of the expected responses, or else of eta."""
        averaged = given.mapped(lambda x: (x @ weights)[..., None] if np.ndim(x) else x)
        if not self.is_exact:
            return averaged
        mean = (self.mean(given.eta, rows) @ weights)[..., None]
        return averaged._replace(eta=self.family.link(self.family.inside(mean)) - self.offset[rows])

    def fit(
        self, reference: Reference, columns: Ints, start: ProjectedFit | None = None
    ) -> ProjectedFit:
        """Each draw is one response of a single problem. `start` is a fit on the first columns."""
        X, likelihood = self.X[:, columns], self.regression.likelihood
        if self.is_exact:
            y, offset = self.mean(reference.eta).reshape(len(X), -1), self.offset[..., 0]
            noise = {k: np.tile(v, reference.eta.shape[1]) for k, v in reference.noise.items()}
            loss = replace(likelihood, family=self.family, y=y, offset=offset).loss(noise)
        else:
            y = self._whitened((reference.eta - reference.effects).reshape(len(self.roots), -1))
            loss = Squares(y[:, 0] if y.shape[1] == 1 else y, 1.0)
        penalty = L2(self.column_sd[columns] ** 2, self.signs[columns])
        problem = Problem(X, loss, penalty)
        ridge = _RIDGE if self.is_exact else _LEAST_SQUARES_RIDGE
        solution = solve(problem, ridge / likelihood.total, start and _padded(start, X.shape[1]))
        return ProjectedFit(problem, solution, X @ solution.w, y)

    def predictions(
        self, reference: Reference, fit: ProjectedFit
    ) -> tuple[Reference, dict[str, Floats]]:
        """Return the projection's, and the factor by which its noise covers what the terms miss."""
        fitted = fit.eta.reshape(fit.target.shape)
        if self.is_exact:
            eta = fitted.reshape(reference.eta.shape)
        else:
            missed = (fit.target - fitted)[: len(self.roots)] / self.roots
            eta = reference.eta - missed.reshape(reference.eta.shape)
        shares = self.weights / self.regression.likelihood.n
        factors = self.family.widening(
            reference.eta + self.offset, eta + self.offset, reference.noise, shares
        )
        noise = {name: v * factors.get(name, 1.0) for name, v in reference.noise.items()}
        return Reference(eta, reference.effects, noise), factors

    def moved_effects(self, fit: ProjectedFit) -> list[Floats]:
        """Return how far each factor's effects move, flattened, by k times the draws."""
        moved = (fit.target - fit.eta.reshape(fit.target.shape))[len(self.roots) :]
        parts = np.split(moved, np.cumsum([Z.shape[1] for Z in self.Z]))
        pairs = zip(self.spreads, parts, strict=False)
        return [spread @ v for spread, v in pairs]

    def _whitened(self, columns: Floats) -> Floats:
        """Return rows whose sum of squares is that of generalised least squares."""
        columns = self.roots * columns
        if not self.Z:
            return columns
        Z = sparse.hstack(self.Z, "csr")
        effects = factorised(Z.T @ Z, [part.shape[1] for part in self.Z]).solve(Z.T @ columns)
        return np.vstack([columns - Z @ effects, effects])


def _padded(start: ProjectedFit, size: int) -> Solution:
    old = start.solution
    w = np.concatenate([old.w, np.zeros((size - len(old.w), *old.w.shape[1:]))])
    return replace(old, w=w)
