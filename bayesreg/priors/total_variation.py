"""The total-variation prior, whose mode is piecewise constant."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesreg.arrays import Bools, Floats, Traced
from bayesreg.errors import InputError
from bayesreg.priors.block import Block
from bayesreg.priors.norm import NormPrior
from bayesreg.proximal import Penalty, Variation


@dataclass(frozen=True)
class TotalVariation(NormPrior):
    """R(w) is the sum of |w[j + 1] - w[j]|, in the order of the terms. The level is flat.

    Neighbours must share their units, so columns are not standardised by default.
    """

    standardize = False
    description = "pulls each coefficient towards its neighbours, in the order of the terms."
    equation = "p(w) ∝ exp(-Σ |w[j+1] - w[j]| / scale)"

    def resolve(self, block: Block) -> Self:
        self.check_terms_are_alike(block)
        if block.size == 1:
            raise InputError("TotalVariation needs two or more penalised terms to compare.")
        return super().resolve(block)

    def penalty(self, block: Block) -> Penalty:
        return Variation(block.factors[0])

    def norm(self, w: Traced, block: Block) -> Traced:
        return block.factors[0] * abs(w[1:] - w[:-1]).sum()

    def scale_for(self, sd: float, block: Block) -> float:
        """About its own mean, a walk of p steps with variance 2 has a median variance of p / 4."""
        return 2 * sd / block.size**0.5

    def unit_sd(self, block: Block) -> Traced:
        return 2**0.5 / block.factors[0]

    def direction(self, key: Traced, block: Block) -> Traced:
        """A walk of Laplace steps. Its level is flat, and is put at 0."""
        import jax

        walk = jax.random.laplace(key, (block.size, len(block.recipe.responses))).cumsum(axis=0)
        return walk - walk.mean(axis=0)

    def basis(self, block: Block) -> Floats:
        """w is its first entry plus the running sum of the steps."""
        return np.tri(block.size)

    def flat(self, block: Block) -> Bools:
        return np.arange(block.size) == 0

    def refit_basis(self, w: Floats, response: int) -> Floats:
        """Return one column for each run of equal coefficients."""
        runs = np.cumsum(np.diff(w[:, response], prepend=np.nan) != 0) - 1
        return (runs[:, None] == np.arange(runs[-1] + 1)).astype(float)
