"""What the weights mean, and so how many observations the rows are."""

from dataclasses import astuple, dataclass

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.errors import InputError, option

TYPES = ("frequency", "precision", "sampling")
# Frequency weights that are not whole numbers. Each row is then one observation, whose likelihood
# is raised to its weight.
FRACTIONAL = "fractional"


@dataclass(frozen=True)
class WeightSums:
    """Sums over the rows that have weight. Those of parts add up to those of the whole."""

    rows: int
    total: float
    squares: float
    fractional: int

    @classmethod
    def of(cls, weights: Floats | None, rows: int) -> "WeightSums":
        if weights is None:
            return cls(rows, float(rows), float(rows), 0)
        rows, fractional = int(np.count_nonzero(weights)), int(np.count_nonzero(weights % 1))
        return cls(rows, float(weights.sum()), float(np.sum(weights**2)), fractional)

    def __add__(self, other: "WeightSums") -> "WeightSums":
        return WeightSums(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def observations(self, weight_type: str) -> float:
        """Return n. For sampling weights it is Kish's effective sample size."""
        if weight_type == "sampling":
            return self.total**2 / self.squares
        return float(self.rows) if weight_type == "precision" else self.total


def as_counts(weights: Floats, weight_type: str | None) -> Floats:
    """Return the positive weights, scaled to a mean of 1 unless they count rows."""
    positive = weights[weights > 0]
    return positive / positive.mean() if weight_type in ("precision", "sampling") else positive


def checked_type(given: str | None, weighted: bool) -> str | None:
    name = option("weight_type", "--weight-type")
    if given is not None and given not in TYPES:
        raise InputError(f"{name} must be 'frequency', 'precision' or 'sampling', not {given!r}.")
    if given is not None and not weighted:
        raise InputError(f"{name} says what weights mean: give {option('weights=', '--weights')}.")
    return given


def type_in_force(given: str | None, sums: WeightSums) -> str:
    """Return the type in force. Modes take weights of no stated type as frequencies."""
    if given in (None, "frequency"):
        return FRACTIONAL if sums.fractional else "frequency"
    return str(given)


def is_untyped(given: str | None, sums: WeightSums) -> bool:
    """Return whether a type is left out that matters, as it does unless each weight is 0 or 1."""
    return given is None and (sums.fractional > 0 or sums.total != sums.rows)


def require_type(untyped: bool) -> None:
    """Refuse the posterior of `untyped` weights. Nothing in the numbers tells the types apart."""
    if untyped:
        counts = option("weight_type='frequency'", "--weight-type frequency")
        raise InputError(
            "A posterior needs to know what the weights mean, since that sets the width of every "
            f"interval. For counts of rows give {counts}. {remedy()}"
        )


def counts_trials(weights: Floats | None, y: Floats) -> bool:
    """Return whether y holds proportions of which the weights are the denominators, as in R."""
    if weights is None or (weights % 1).any() or y.shape[1] > 1 or not 0 <= y.min() <= y.max() <= 1:
        return False
    successes = weights * y[:, 0]
    return bool((y % 1).any()) and np.allclose(successes, successes.round(), rtol=1e-12, atol=1e-6)


def remedy() -> str:
    precision = option("weight_type='precision'", "--weight-type precision")
    return f"For means or inverse variances give {precision}, and for survey weights 'sampling'."
