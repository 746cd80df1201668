"""What a sampler is given, and what it gives back."""

from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.errors import InputError, listing
from bayesreg.families import Family
from bayesreg.hyper import Setting
from bayesreg.priors import Block, Prior


@dataclass(frozen=True, eq=False)
class Target:
    """A posterior over theta, the coefficients of the columns of X, with eta = offset + X theta.

    X is dense. It holds the intercept's column first, if there is one, then the standardised
    terms. Columns outside `penalised` have a flat prior. With several responses, y and theta
    have a column for each.

    In a quadratic family the log-likelihood is -n log(sigma) - |y - X theta|^2 / (2 sigma^2),
    with n for each response. Weights and offset are folded in, and X and y have only as many
    rows as it takes to keep that sum of squares. The intercept's column is then orthogonal to
    the others, and y is centred.
    """

    X: Floats
    y: Floats
    weights: Floats | None
    offset: Floats | None
    n: float
    family: Family
    noise: dict[str, Setting]  # the family's parameters, each a float or a hyperprior
    prior: Prior  # resolved
    block: Block  # the penalised terms
    penalised: Ints  # their columns in X
    signs: Ints  # for each column of X
    intercept: bool
    # The mean and sd of a normal prior on theta[0], in place of the flat one.
    intercept_prior: tuple[Any, float] | None = None


@dataclass(frozen=True, eq=False)
class Guess:
    """A point near the mode, where NUTS reads the likelihood's curvature."""

    theta: Floats
    noise: dict[str, float]


@dataclass(frozen=True)
class Run:
    """How long to sample. None leaves the choice to the engine."""

    draws: int = 1000
    chains: int = 4
    warmup: int | None = None
    thin: int | None = None
    target_accept: float | None = None
    max_tree_depth: int | None = None
    seed: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        least = {"draws": 4, "chains": 1, "warmup": 0, "thin": 1, "max_tree_depth": 1, "seed": 0}
        for name, bound in least.items():
            value = getattr(self, name)
            if value is None and name not in ("draws", "chains"):
                continue
            if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < bound:
                raise InputError(f"{name} must be a whole number from {bound} up, not {value!r}.")
        accept = self.target_accept
        if accept is not None and not (isinstance(accept, Real) and 0 < accept < 1):
            raise InputError(f"target_accept must lie between 0 and 1, not {accept!r}.")

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Run":
        known = [entry.name for entry in fields(cls)]
        if unknown := [name for name in options if name not in known]:
            raise InputError(
                f"Sampling has no option {listing(unknown)}, only {listing(known, 9)}."
            )
        return cls(**options)

    def seeds(self) -> list[np.random.SeedSequence]:
        """An independent stream for each chain."""
        return np.random.SeedSequence(self.seed).spawn(self.chains)


@dataclass(frozen=True, eq=False)
class Draws:
    """A sampler's output. Every array starts with the axes (chain, draw)."""

    theta: Floats
    # The learned parameters of the family and the prior, by the names of their NumPyro sites.
    variables: dict[str, Floats]
    stats: dict[str, Any] = field(default_factory=dict)  # by ArviZ's names
    attrs: dict[str, Any] = field(default_factory=dict)  # numbers and strings, such as `thin`
