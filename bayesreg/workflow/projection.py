"""The model on a few terms whose predictions are closest to a reference model's.

Closest is in Kullback-Leibler divergence. With the family's parameters held, that makes a
projection the fit to the reference's expected responses, which the proximal core finds.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesreg import families
from bayesreg.arrays import Floats, Ints
from bayesreg.design import Design
from bayesreg.proximal import L2, Problem, Solution, solve
from bayesreg.regression import Regression
from bayesreg.regression.construction import with_rows
from bayesreg.results.parameters import pointwise

# A ridge on the summed loss. It settles dependent columns and probabilities that round to 0 or 1.
_RIDGE = {True: 1e-4, False: 1e-8}


class Reference(NamedTuple):
    """Some draws of what a model predicts on the fitted rows."""

    eta: Floats  # of shape (rows, k, draws), without the offset
    noise: dict[str, Floats]  # by draw


class Fit(NamedTuple):
    columns: Ints
    problem: Problem
    solution: Solution
    eta: Floats  # in the problem's shape, with a column for each response of each draw


class Projector:
    """Projects onto columns of the model's standardised design, on the rows that have weight."""

    def __init__(self, regression: Regression, design: Design) -> None:
        # A term that is left out is 0, whatever the centre of its prior.
        units = replace(regression.units, loc=0 * regression.units.loc)
        self.regression, self.rows = (
            with_rows(replace(regression, units=units)),
            design.with_weight(),
        )
        self.X, self.family = np.asarray(self.regression.X), regression.family
        self.weights = self.rows.weights_or_ones
        offset = self.regression.likelihood.offset
        self.offset = np.zeros((len(self.X), 1, 1)) if offset is None else offset[..., None]
        self.signs, self.column_sd = map(regression.by_column, ("signs", "column_sd"))

    def mean(self, eta: Floats, rows: slice = slice(None)) -> Floats:
        return self.family.mean(eta + self.offset[rows])

    def log_likelihood(self, given: Reference, rows: slice = slice(None)) -> Floats:
        """Return that of one observation of each row, by draw. `given` is for these rows only."""
        weights = (v if v is None else v[rows] for v in (self.rows.powers, self.rows.precisions))
        y, eta = self.regression.likelihood.y[rows], given.eta + self.offset[rows]
        return pointwise(self.family, y, eta, given.noise, *weights)

    def fit(self, reference: Reference, columns: Ints, start: Fit | None = None) -> Fit:
        """Each draw is one response of a single problem. `start` is a fit on the first columns."""
        likelihood, linked, X = (
            self.regression.likelihood,
            not self.family.additive,
            self.X[:, columns],
        )
        y = (self.mean(reference.eta) if linked else reference.eta).reshape(len(X), -1)
        # Errors that are symmetric about eta are projected by least squares.
        family = self.family if linked else families.named("gaussian")
        noise = {name: np.tile(v, reference.eta.shape[1]) for name, v in reference.noise.items()}
        loss = replace(likelihood, family=family, y=y).loss(noise)
        penalty = L2(self.column_sd[columns] ** 2, self.signs[columns])
        problem = Problem(X, loss, penalty, self.regression.intercept)
        ridge = _RIDGE[self.family.discrete] / likelihood.total
        solution = solve(problem, ridge, start and _padded(start, len(columns)))
        return Fit(columns, problem, solution, X @ solution.w + solution.intercept)

    def predictions(self, reference: Reference, fit: Fit) -> Reference:
        """Return the projection's, in which sigma or the dispersion covers what the terms miss."""
        eta, noise = fit.eta.reshape(reference.eta.shape), dict(reference.noise)

        def average(values: Floats) -> Floats:
            return self.weights @ values.mean(axis=1) / self.regression.likelihood.n

        if "sigma" in noise:
            noise["sigma"] = np.sqrt(noise["sigma"] ** 2 + average((reference.eta - eta) ** 2))
        if "dispersion" in noise:
            mean, dispersion = self.mean(eta), noise["dispersion"]
            unit = 1.0 if self.family.discrete else mean  # amounts count by their relative errors
            missed = average(((self.mean(reference.eta) - mean) / unit) ** 2)
            missed /= average((mean / unit) ** 2)
            typical = self.regression.likelihood.weight_unit
            noise["dispersion"] = dispersion + (typical + dispersion) * missed
        return Reference(eta, noise)


def _padded(start: Fit, size: int) -> Solution:
    old = start.solution
    w = np.concatenate([old.w, np.zeros((size - len(old.w), *old.w.shape[1:]))])
    return Solution(w, old.intercept, old.lam, old.kkt)
