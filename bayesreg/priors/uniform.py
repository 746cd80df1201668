"""The uniform prior, whose mode is least squares, or maximum likelihood."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesreg.arrays import Bools, Floats, Traced
from bayesreg.errors import InputError, listing
from bayesreg.hyper import Distribution
from bayesreg.priors.base import Prior
from bayesreg.priors.block import Block
from bayesreg.proximal import Box, Penalty


@dataclass(frozen=True)
class Uniform(Prior):
    """Flat, everywhere or between bounds.

    The bounds are in the user's units. Each is a number, one number for each term, or a dict by
    term or group. The prior has no lambda, so it has no path.
    """

    lower: Any = None
    upper: Any = None

    has_lambda = False
    traced = ("limits",)
    description = "is flat, so it shrinks nothing."
    equation = "p(w) ∝ 1"

    def __post_init__(self) -> None:
        if np.isscalar(self.lower) and np.isscalar(self.upper) and not self.lower < self.upper:  # type: ignore[operator]
            raise InputError(f"lower ({self.lower!s}) must be below upper ({self.upper!s}).")

    def bounds(self, block: Block) -> tuple[Floats, Floats]:
        """Return the box on the standardised scale, cut by the signs."""
        lower = block.by_term("lower", self.lower, -np.inf)
        upper = block.by_term("upper", self.upper, np.inf)
        lower = np.where(block.signs > 0, np.maximum(lower, 0), lower)
        upper = np.where(block.signs < 0, np.minimum(upper, 0), upper)
        if (empty := lower >= upper).any():
            raise InputError(
                f"The bounds and signs leave no room for {listing(block.take(empty).terms)}: "
                "lower must be below upper."
            )
        return lower * block.column_scale, upper * block.column_scale

    def resolve(self, block: Block) -> Self:
        return self.with_values(limits=self.bounds(block))

    def penalty(self, block: Block) -> Penalty:
        return Box(*self.bounds(block))

    def distribution(self, block: Block, sigma: Traced) -> Distribution:
        from bayesreg.priors.densities import Flat

        lower, upper = vars(self).get("limits") or self.bounds(block)
        return Flat(block.spread(lower), block.spread(upper), block.shape)

    def flat(self, block: Block) -> Bools:
        lower, upper = self.bounds(block)
        return np.isinf(upper - lower)

    def settings(self) -> dict[str, str]:
        given = {"lower": self.lower, "upper": self.upper}
        return {
            name: f"= {value!s}" if np.isscalar(value) else "set by term"
            for name, value in given.items()
            if value is not None
        }
