"""Classes with no order: softmax regression."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.errors import InputError, listing
from bayesreg.families.base import NO_TABLES, Family, Noise
from bayesreg.families.classes import classes_like, classes_of, shares_of
from bayesreg.formula import Design, Recipe
from bayesreg.hyper import Distribution
from bayesreg.memory import check_memory
from bayesreg.proximal import Hessian

_CHUNK_CELLS = 2**21
# A fit holds about this many arrays with an entry for each row and class.
_COPIES = 16


class Multinomial(Family):
    """A class has a probability in proportion to the exponential of its column of eta.

    y has a column of indicators for each class. No class is a baseline, as in Friedman, Hastie and
    Tibshirani (2010), so the prior treats them all alike.
    """

    name = "multinomial"
    equation = "P(y = k) = exp(η_k) / Σ exp(η_j)"
    ratio = "odds ratio"
    description = "a multinomial regression of {}"
    remedies = "more terms, an interaction, or a smooth such as s(x)"
    predictor = "log-odds of its class"
    discrete = classes = separable = stratified = categorical = contrasts = True

    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        import numpyro.distributions as dist

        return dist.MultinomialLogits(eta, 1, validate_args=False)

    def log_likelihood(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        eta = eta - eta.max(axis=1, keepdims=True)
        return y * (eta - np.log(np.exp(eta).sum(axis=1, keepdims=True)))

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return y - self.mean(eta)

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Each row of diag(p) - p p' sums to 0, so twice its diagonal lies above it."""
        p = self.mean(eta)
        return 2 * p * _others(p)

    def hessian(self, y: Floats, eta: Floats, noise: Noise, weights: Floats) -> Hessian:
        return _Covariance(self.mean(eta), weights)

    def tables(self, y: Floats, weights: Floats, given: Noise) -> tuple[Floats, Ints] | None:
        return NO_TABLES

    def without_shift(self, values: Floats, reference: int | None = None) -> Floats:
        """They are against the `reference` class, or else against the mean of the classes."""
        if reference is None:
            return values - values.mean(-1, keepdims=True)
        return values - values[..., [reference]]

    def positions(self, y: Floats) -> Floats:
        return 1.0 * y.argmax(axis=1, keepdims=True)

    def measures(self) -> list[str]:
        return ["auc", "brier", "accuracy"]

    def rankings(self, y: Floats, predicted: Floats) -> list[tuple[Floats, Floats]]:
        return [(predicted[:, k], 1.0 * (y == k)) for k in range(predicted.shape[1])]

    def shares(self, rows: Design, eta: Floats, noise: Noise) -> tuple[Floats, Floats]:
        """The classes are taken in their order."""
        chances, own = self.expected(eta, noise), rows.y[..., None]
        within = np.sum(chances.cumsum(axis=1) * own, axis=1, keepdims=True)
        return within - np.sum(chances * own, axis=1, keepdims=True), within

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        utility = eta + rng.gumbel(size=eta.shape)
        return (utility == utility.max(axis=1, keepdims=True)).astype(float)

    def mean(self, eta: Floats) -> Floats:
        odds = np.exp(eta - eta.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def smoothed(self, y: Floats, n: float) -> Floats:
        return (y * n + 1 / y.shape[-1]) / (n + 1)

    def row_variance(self, mean: float) -> float:
        return 1 / (mean * (1 - mean))

    def residual_variance(self, mean: float, noise: Noise) -> float:
        return np.pi**2 / 6

    def free_directions(self, flat: int, recipe: Recipe) -> int:
        return flat * (len(recipe.classes) - 1)

    def margins(self, y: Floats, noise: Noise) -> Any:
        """A row's own class less each other one. The last class's eta is held at 0."""
        (n, k), (row, other) = y.shape, np.nonzero(y < y.max(axis=1, keepdims=True))
        unit = sparse.eye_array(n * k, n * (k - 1), format="csr")
        return unit[y.argmax(axis=1)[row] * n + row] - unit[other * n + row]

    def bind(self, rows: Design) -> dict[str, Any]:
        shares_of(np.average(rows.y, 0, rows.weights), rows.recipe.responses)
        return {}

    def code_like(self, design: Design, fitted: Recipe) -> Design:
        return design.with_response(np.eye(len(fitted.classes))[classes_like(design, fitted)])

    def code(self, design: Design) -> Design:
        if design.offset is not None:
            raise InputError(
                "An offset or exposure would be added to every class alike, and so do nothing in "
                "the multinomial family. Leave it out, or make it a term."
            )
        classes, labels = classes_of(design, self.name)
        outcome = design.recipe.responses[0]
        if design.recipe.reference not in (None, *labels):
            raise InputError(
                f"No row has the reference class {listing([design.recipe.reference])}. Name one of "
                f"{listing(labels)}."
            )
        size = 8 * _COPIES * len(classes) * len(labels)
        check_memory(size, f"a fit of {len(labels):,} classes", "the classes or the rows")
        y = np.eye(len(labels))[classes]
        return design.with_response(y, responses=labels, labels=None, outcome=outcome)

    def moved(self, recipe: Recipe, k: int, predictor: str = "") -> str:
        return f"the odds that {listing([recipe.outcome])} is {listing([recipe.responses[k]])}"

    def predicts(self, recipe: Recipe) -> str:
        return f"the probability of each class of {listing([recipe.outcome])}"


@dataclass(frozen=True, eq=False)
class _Covariance(Hessian):
    """Each row's weight times diag(p) - p p'."""

    p: Floats
    weights: Floats

    @cached_property
    def _diagonal(self) -> Floats:
        return self.weights * self.p * _others(self.p)

    def of_intercept(self, column: int, shape: tuple[int, ...]) -> Floats:
        pushed = self.p * (-self.weights * self.p[:, [column]])
        pushed[:, column] = self._diagonal[:, column]
        return pushed

    def gram(self, X: Floats, left: Ints, right: Ints) -> Floats:
        """Between classes it is minus a cross product. Within one, that form would cancel."""
        (i, c), (j, d) = (np.divmod(entries, self.p.shape[1]) for entries in (left, right))
        G, roots = np.zeros((len(i), len(j))), np.asfortranarray(self.p * self.weights**0.5)
        step = _CHUNK_CELLS // (len(i) + 1)
        for rows in (slice(start, start + step) for start in range(0, len(X), step)):
            A = X[rows, i]
            A *= roots[rows, c]
            G -= A.T @ (A if right is left else X[rows, j] * roots[rows, d])
        for each in np.unique(d):
            weighted = self._diagonal[:, [each]] * X[:, j[d == each]]
            G[np.ix_(c == each, d == each)] = X[:, i[c == each]].T @ weighted
        return G

    def __matmul__(self, v: Floats) -> Floats:
        v = v - v[np.arange(len(v)), self.p.argmax(axis=1), None]  # or p near 1 would cancel
        return self.weights * self.p * (v - np.einsum("ik,ik->i", self.p, v)[:, None])


def _others(p: Floats) -> Floats:
    """Return 1 - p, as a sum that does not cancel."""
    return np.moveaxis(np.moveaxis(p, 1, -1) @ (1 - np.eye(p.shape[1])), -1, 1)
