"""Classes in an order: the proportional-odds model (McCullagh, 1980).

The engines see an ordinary intercept, and the `gaps` between the cutpoints, which have a flat prior
as the intercept has. The samplers draw the gaps, and a mode has the best gaps for its eta. A result
gets the cutpoints less the intercept, and no intercept.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit, logit

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.errors import InputError, listing, option, quoted
from bayesreg.families.base import LOGISTIC_VARIANCE, NO_TABLES, Family, Noise
from bayesreg.families.classes import classes_like, classes_of, shares_of
from bayesreg.families.special import logistic_density
from bayesreg.formula import Design, Recipe
from bayesreg.hyper import Distribution
from bayesreg.proximal import Hessian

# The weight that keeps a gap finite and positive where simulated data lack a class.
_PSEUDO_COUNT = 1e-10


class Ordinal(Family):
    """P(y <= k) = logistic(cutpoint_k - eta), where y holds the positions of the classes."""

    name = "ordinal"
    equation = "P(y ≤ k) = 1 / (1 + exp(η - cut_k))"
    ratio = "odds ratio"
    description = "a proportional-odds regression of {}"
    remedies = "more terms, a smooth, or the multinomial family, which frees the odds"
    predictor = "log-odds of a higher class"
    discrete = classes = separable = stratified = categorical = True
    baseline, own_checks = "cutpoints", ("odds",)

    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        from bayesreg.families.densities import ProportionalOdds

        return ProportionalOdds(eta, noise["cutpoints"])

    def log_likelihood(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        lower, upper = _ends(y, noise["cutpoints"])
        return log_expit(upper - eta) + log_expit(eta - lower) + np.log(-np.expm1(lower - upper))

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        lower, upper = _ends(y, noise["cutpoints"])
        return expit(lower - eta) - expit(eta - upper)

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        lower, upper = _ends(y, noise["cutpoints"])
        return logistic_density(lower - eta) + logistic_density(upper - eta)

    def hessian(self, y: Floats, eta: Floats, noise: Noise, weights: Floats) -> Hessian:
        """With the gaps minimised out, it is a diagonal less a matrix of low rank."""
        profile = _Profile(y, eta, weights, noise["spacing"])
        _, cross, among_gaps = profile.derivatives(np.diff(noise["cutpoints"]))
        return _Schur(weights * self.curvature(y, eta, noise), cross, noise["spacing"], among_gaps)

    def completed(self, y: Floats, eta: Traced, noise: Noise, weights: Floats | None) -> Noise:
        if "cutpoints" in noise:
            return noise
        gaps = noise.get("gaps", noise["null gaps"])
        if "gaps" not in noise and len(gaps):  # two classes have none
            weights = np.ones(y.shape) if weights is None else weights
            gaps = _Profile(y, eta, weights, noise["spacing"]).best(gaps)
        return {**noise, "gaps": gaps, "cutpoints": noise["spacing"] @ gaps}

    def nuisance(self, given: Noise) -> dict[str, Floats]:
        return {"gaps": given["null gaps"]} if len(given["null gaps"]) else {}

    def tables(self, y: Floats, weights: Floats, given: Noise) -> tuple[Floats, Ints] | None:
        """The spacing, the weights of the inner classes, and room for the cutpoints."""
        cuts = len(given["spacing"])
        counts = np.bincount(y[:, 0].astype(int), weights, cuts + 1)[1:]
        return np.vstack([given["spacing"].T, counts, np.zeros(cuts)]), NO_TABLES[1]

    def in_place_of_intercept(self, eta: Floats, noise: Noise, shift: Traced, rng: Any) -> Traced:
        return noise["cutpoints"] - shift

    def with_intercept(self, draws: Noise, intercept: Floats) -> dict[str, Floats]:
        return {self.baseline: draws[self.baseline] - intercept}

    def baseline_axis(self, given: Noise, recipe: Recipe) -> dict[str, list[Any]]:
        return {"cut": recipe.cuts}

    def expected(self, eta: Floats, noise: Noise) -> Floats:
        """Return the probabilities of the classes, along the second axis."""
        every = np.arange(len(noise["cutpoints"]) + 1.0)
        return np.exp(self.log_likelihood(every, eta[:, None], noise))[:, :, 0]

    def indicators(self, y: Floats, classes: int) -> Floats:
        return np.concatenate([y == k for k in range(classes)], axis=1).astype(float)

    def dichotomies(self, y: Floats) -> Floats:
        return (y > np.arange(y.max())).astype(float)

    def measures(self) -> list[str]:
        return ["c_index", "brier", "accuracy"]

    def rankings(self, y: Floats, predicted: Floats) -> list[tuple[Floats, Floats]]:
        """The one score is the expected rank."""
        return [(np.tensordot(np.arange(predicted.shape[1]), predicted, (0, 1)), y)]

    def cdf(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return expit(_ends(y, noise["cutpoints"])[1] - eta)

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        latent = eta + rng.logistic(size=eta.shape)
        return (latent > noise["cutpoints"]).sum(axis=1, keepdims=True).astype(float)

    def link(self, mean: Floats) -> Floats:
        return 0 * mean

    def row_variance(self, mean: float) -> float:
        """It is 4 with two even classes, and falls to 3 with many."""
        return 3.5

    def residual_variance(self, mean: float, noise: Noise) -> float:
        return LOGISTIC_VARIANCE

    def free_directions(self, flat: int, recipe: Recipe) -> int:
        return flat + len(recipe.classes) - 2

    def margins(self, y: Floats, noise: Noise) -> Any:
        """The distances from each eta to the cutpoints on either side, which follow eta."""
        (n, cuts), classes = (len(y), len(noise["spacing"])), y[:, 0].astype(int)
        unit, rows = sparse.eye_array(n + cuts, format="csr"), np.arange(n)
        above, below = rows[classes > 0], rows[classes < cuts]
        return sparse.vstack(
            [unit[above] - unit[n + classes[above] - 1], unit[n + classes[below]] - unit[below]]
        ).tocsr()

    def bind(self, rows: Design) -> dict[str, Any]:
        """`spacing` turns gaps into cutpoints. It pins their best-known weighted mean at 0."""
        labels = rows.recipe.classes
        counts = 1.0 * np.bincount(rows.y.astype(int), rows.weights, len(labels))
        below = shares_of(counts, labels).cumsum()[:-1]
        sums = np.tri(len(below), len(below) - 1, -1)
        spacing = sums - np.average(sums, 0, below * (1 - below)) if len(below) > 1 else sums
        return {"spacing": spacing, "null gaps": np.diff(logit(below))}

    def code_like(self, design: Design, fitted: Recipe) -> Design:
        return design.with_response(classes_like(design, fitted)[:, None] * 1.0)

    def code(self, design: Design) -> Design:
        recipe, (classes, labels) = design.recipe, classes_of(design, self.name)
        if not recipe.ordered:
            name = recipe.responses[0]
            formula = f"C({name}, levels=[lowest, ..., highest]) ~ ..."
            raise InputError(
                f"The ordinal family needs classes in an order, and {listing(labels)} of {name!r} "
                f"have none. Give it in the formula, as {formula}, or with "
                f"{option('pd.Categorical(y, categories, ordered=True)')}. A reference level does "
                "not order them. For classes with no order, use the multinomial family."
            )
        return design.with_response(classes[:, None] * 1.0, labels=(labels,), intercept=True)

    def moved(self, recipe: Recipe, k: int, predictor: str = "") -> str:
        low, high = quoted(recipe.classes[0]), quoted(recipe.classes[-1])
        return f"the odds of a higher {quoted(recipe.responses[0])}, from {low} towards {high}"

    def predicts(self, recipe: Recipe) -> str:
        return f"the probability of each class of {quoted(recipe.responses[0])}"


class _Profile:
    """The loss as a function of the gaps, in which it is convex (Pratt, 1981)."""

    def __init__(self, y: Floats, eta: Floats, weights: Floats, spacing: Floats) -> None:
        self.y, self.eta, self.weights, self.spacing = y, eta, weights, spacing
        self.classes: Ints = y[:, 0].astype(int)
        self.inner = self._by_class(np.ones(y.shape))[1:-1] + _PSEUDO_COUNT

    def best(self, gaps: Floats) -> Floats:
        """Return the minimiser, by Newton's method from these gaps."""
        value = self._value(gaps)
        for _ in range(100 if np.isfinite(value) else 0):
            slope, _, curvature = self.derivatives(gaps)
            step = -np.linalg.solve(curvature, slope)
            step = step / max(1, (-2 * step / gaps).max(), (step / gaps).max() / 10)
            while (new := self._value(gaps + step)) > value * (1 + 1e-12):
                step = step / 2
            gaps, value = gaps + step, new
            if np.abs(step / gaps).max() < 1e-8:
                break
        return gaps

    def derivatives(self, gaps: Floats) -> tuple[Floats, Any, Floats]:
        """Return the gradient, minus the cross-derivatives of eta and the cuts, and the Hessian."""
        lower, upper = (end - self.eta for end in _ends(self.y, self.spacing @ gaps))
        slope = self._by_class(expit(lower))[1:] - self._by_class(expit(-upper))[:-1]
        n, cuts, odds = len(self.y), len(self.spacing), np.exp(-gaps) / -np.expm1(-gaps)
        values = (self.weights * logistic_density(np.hstack([lower, upper]))).ravel()
        at = (self.classes[:, None] + [-1, 0]).clip(0, cuts - 1).ravel()
        cross = sparse.csr_array((values, at, 2 * np.arange(n + 1)), (n, cuts))
        curvature = self.spacing.T * np.bincount(at, values, cuts) @ self.spacing
        curvature += np.diag(self.inner * odds * (1 + odds) + _PSEUDO_COUNT)
        return slope @ self.spacing - self.inner * odds + _PSEUDO_COUNT * gaps, cross, curvature

    def _value(self, gaps: Floats) -> float:
        lower, upper = _ends(self.y, self.spacing @ gaps)
        tails = self.weights * (log_expit(upper - self.eta) + log_expit(self.eta - lower))
        return _PSEUDO_COUNT * gaps @ gaps / 2 - tails.sum() - self.inner @ np.log(-np.expm1(-gaps))

    def _by_class(self, values: Floats) -> Floats:
        return 1.0 * np.bincount(self.classes, (self.weights * values)[:, 0], len(self.spacing) + 1)


@dataclass(frozen=True, eq=False)
class _Schur(Hessian):
    diagonal: Floats
    cross: Any
    spacing: Floats
    among_gaps: Floats

    def __matmul__(self, V: Floats) -> Floats:
        gaps = np.linalg.solve(self.among_gaps, self.spacing.T @ (self.cross.T @ V))
        return self.diagonal * V - self.cross @ (self.spacing @ gaps)


def _ends(y: Floats, cutpoints: Floats) -> tuple[Floats, Floats]:
    """Return the cutpoints below and above each row's class, of shape (rows, 1), by any draws."""
    far = np.full((1, *cutpoints.shape[1:]), np.inf)
    ends, at = np.concatenate([-far, cutpoints, far]), y.reshape(len(y), 1).astype(int)
    return ends[at], ends[at + 1]
