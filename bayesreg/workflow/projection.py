"""The model on a few terms whose predictions are closest to a reference model's.

Closest is in Kullback-Leibler divergence. With the family's parameters held, that makes a
projection the fit to the reference's expected responses, which the proximal core finds.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesreg import families
from bayesreg.arrays import Floats, Ints
from bayesreg.families import Noise
from bayesreg.fitting.rows import Rows
from bayesreg.fitting.spec import Spec
from bayesreg.proximal import L2, Problem, Solution, solve

# A ridge on the summed loss. It settles dependent columns and probabilities that round to 0 or 1.
_RIDGE = {True: 1e-4, False: 1e-8}


class Reference(NamedTuple):
    """Some draws of what a model predicts on the fitted rows."""

    eta: Floats  # rows by draws by responses, without the offset
    noise: dict[str, Floats]  # by draw


class Fit(NamedTuple):
    columns: Ints
    problem: Problem
    solution: Solution
    eta: Floats  # rows by (draw, response) pairs, without the offset


@dataclass(frozen=True, eq=False)
class Projector:
    """Projects onto columns of the model's standardised design, on the rows that have weight."""

    spec: Spec

    @cached_property
    def used(self) -> Ints:
        design = self.spec.data.design
        return np.arange(len(design.y)) if design.weights is None else design.weights.nonzero()[0]

    @cached_property
    def X(self) -> Floats:
        X = self.spec.data.matrix
        return X if len(X) == len(self.used) else np.asfortranarray(X[self.used])

    @cached_property
    def y(self) -> Floats:
        """Rows by 1 by responses, to broadcast against eta."""
        return self.spec.data.design.y[self.used].reshape(len(self.used), 1, -1)

    @cached_property
    def weights(self) -> Floats:
        weights = self.spec.data.design.weights
        return np.ones(len(self.used)) if weights is None else weights[self.used]

    @cached_property
    def offset(self) -> Floats:
        offset = self.spec.data.design.offset
        return np.zeros(len(self.used)) if offset is None else offset[self.used]

    def mean(self, eta: Floats, rows: Ints | slice = slice(None)) -> Floats:
        return self.spec.family.mean(eta + self.offset[rows, None, None])

    def log_likelihood(self, given: Reference, rows: Ints | slice = slice(None)) -> Floats:
        """Rows by draws. `given` is for these rows only."""
        noise = {name: values[:, None] for name, values in given.noise.items()}
        eta = given.eta + self.offset[rows, None, None]
        return self.spec.family.log_likelihood(self.y[rows], eta, noise).sum(axis=2)

    def fit(self, reference: Reference, columns: Ints, start: Fit | None = None) -> Fit:
        """Each draw is one response of a single problem. `start` is a fit on the first columns."""
        spec, discrete = self.spec, self.spec.family.discrete
        y = (self.mean(reference.eta) if discrete else reference.eta).reshape(len(self.X), -1)
        # Errors that are symmetric about eta are projected by least squares.
        family = spec.family if discrete else families.named("gaussian")
        noise: Noise = {k: np.repeat(v, self.y.shape[2]) for k, v in reference.noise.items()}
        X, n, block = self.X[:, columns], spec.data.n, spec.block
        rows = Rows(X, y, self.weights, self.offset, n, family, spec.recipe.intercept)
        problem = rows.problem(L2(block.column_sd[columns] ** 2, block.signs[columns]), noise)
        solution = solve(problem, _RIDGE[discrete] / n, start and _padded(start, len(columns)))
        return Fit(columns, problem, solution, X @ solution.w + solution.intercept)

    def predictions(self, reference: Reference, fit: Fit) -> Reference:
        """The projection's, in which sigma or the dispersion takes up what the terms miss."""
        eta, noise = fit.eta.reshape(reference.eta.shape), dict(reference.noise)

        def average(values: Floats) -> Floats:
            return np.average(values, 0, self.weights).mean(axis=1)

        if "sigma" in noise:
            noise["sigma"] = np.sqrt(noise["sigma"] ** 2 + average((reference.eta - eta) ** 2))
        if "dispersion" in noise:
            own, dispersion = self.mean(eta), noise["dispersion"]
            missed = average((self.mean(reference.eta) - own) ** 2) / average(own**2)
            noise["dispersion"] = dispersion + (1 + dispersion) * missed
        return Reference(eta, noise)


def _padded(start: Fit, size: int) -> Solution:
    old = start.solution
    w = np.vstack([old.w, np.zeros((size - len(old.w), old.w.shape[1]))])
    return Solution(w, old.intercept, old.lam, old.kkt)
