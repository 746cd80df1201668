"""What the priors exp(-norm(w) / scale) have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bayesreg.arrays import Traced
from bayesreg.errors import InputError, listing
from bayesreg.hyper import Distribution
from bayesreg.priors.base import ScaledPrior
from bayesreg.priors.block import Block


@dataclass(frozen=True)
class NormPrior(ScaledPrior, ABC):
    """p(w) is proportional to scale^-d exp(-R(w) / scale), for a norm R on d dimensions."""

    @abstractmethod
    def norm(self, w: Traced, block: Block) -> Traced:
        """Return R(w) in JAX, for w of terms by responses."""

    @abstractmethod
    def unit_sd(self, block: Block) -> Traced:
        """Return roughly the sd of a coefficient at scale 1. It only guides the sampler."""

    @abstractmethod
    def direction(self, key: Traced, block: Block) -> Traced:
        """Return a draw at scale 1, of terms by responses, up to a positive multiple."""

    def given_scale(self, scale: Traced, block: Block) -> Distribution:
        from bayesreg.priors.densities import NormExponential

        dimensions = (block.size - self.flat(block).sum()) * len(block.recipe.responses)
        return NormExponential(
            scale,
            shape=block.shape,
            dimensions=int(dimensions),
            norm=lambda w: self.norm(w, block),
            direction=lambda key: self.direction(key, block),
            unit_sd=self.unit_sd(block),
        )

    def check_terms_are_alike(self, block: Block) -> None:
        """For a norm that is not a sum over terms, and so cannot treat them one by one."""
        if block.signs.any():
            raise InputError(
                f"{self.name} ties its terms together, so it cannot hold "
                f"{listing(block.take(block.signs != 0).terms)} to a sign. Give those terms "
                "a prior of their own, such as Laplace()."
            )
        if len(np.unique(block.factors)) > 1:
            raise InputError(
                f"{self.name} ties its terms together, so their penalty factors must be equal, "
                "or 0 to leave a term out. Laplace and GroupLasso take unequal factors."
            )
