"""How long to sample, and what a sampler gives back."""

from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.errors import InputError, listing, option
from bayesreg.memory import check_memory
from bayesreg.regression import Regression

LEAST_DRAWS, MOST_CHAINS = 4, 1000


def whole(name: str, value: Any, least: int) -> int:
    """Return an argument that must be a whole number."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        said = option(name, f"--{name.replace('_', '-')}")
        raise InputError(f"{said} must be a whole number from {least} up, not {value!r}.")
    return int(value)


def resampled(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Return `count` indices in rising order, by systematic resampling. The weights sum to 1."""
    return np.searchsorted(weights.cumsum()[:-1], (np.arange(count) + rng.random()) / count)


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
        least = {"draws": LEAST_DRAWS, "chains": 1, "warmup": 0, "thin": 1}
        least |= {"max_tree_depth": 1, "seed": 0}
        for name, bound in least.items():
            if getattr(self, name) is not None or name in ("draws", "chains"):
                whole(name, getattr(self, name), bound)
        if self.chains > MOST_CHAINS:
            raise InputError(
                f"{option('chains', '--chains')} may be at most {MOST_CHAINS:,}, since each has "
                f"its own warm-up. Ask for more {option('draws', '--draws')} instead."
            )
        accept, said = self.target_accept, option("target_accept", "--target-accept")
        if accept is not None and not (isinstance(accept, Real) and 0 < accept < 1):
            raise InputError(f"{said} must lie between 0 and 1, not {accept!r}.")

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Run":
        known = [entry.name for entry in fields(cls)]
        if unknown := [name for name in options if name not in known]:
            raise InputError(
                f"Sampling has no option {listing(unknown)}, only {listing(known, 9)}."
            )
        return cls(**options)

    @property
    def is_for_nuts(self) -> bool:
        return self.target_accept is not None or self.max_tree_depth is not None

    def check_memory(self, regression: Regression) -> None:
        spiked = sum(block.size for block in regression.blocks if not block.prior.continuous)
        cells = 3 * (len(regression.recipe.terms) - spiked) * regression.shape[1]
        cells += sum(block.size * block.classes for block in regression.random)
        size = 8 * self.chains * self.draws * cells
        check_memory(size, "The draws", "draws, chains or the number of terms")

    def seeds(self) -> list[np.random.SeedSequence]:
        """Return an independent stream for each chain."""
        return np.random.SeedSequence(self.seed).spawn(self.chains)

    def spawn(self, count: int) -> list["Run"]:
        """Return runs with independent seeds, and no progress bars of their own."""
        streams = np.random.SeedSequence(self.seed).spawn(count)
        return [replace(self, seed=int(s.generate_state(1)[0]), progress=False) for s in streams]


@dataclass(frozen=True, eq=False)
class Draws:
    """A sampler's output. Every array starts with the axes (chain, draw)."""

    theta: Any  # of shape (chain, draw, columns, k). It and the variables may be `SparseDraws`.
    # The learned parameters of the family and the prior, by the names of their NumPyro sites.
    variables: dict[str, Floats]
    latent: list[str]  # those of the variables that were sampled, and not derived
    stats: dict[str, Any] = field(default_factory=dict)  # by ArviZ's names
    attrs: dict[str, Any] = field(default_factory=dict)  # numbers and strings, such as `thin`
    surrogate: Any = None  # under which they were drawn, for a table in partitions
    doubts: list[str] = field(default_factory=list)  # of their correction

    def dense(self) -> "Draws":
        variables = {name: np.asarray(values) for name, values in self.variables.items()}
        return replace(self, theta=np.asarray(self.theta), variables=variables)
