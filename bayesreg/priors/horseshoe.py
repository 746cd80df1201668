"""The horseshoe prior of Carvalho, Polson and Scott (2010)."""

from dataclasses import dataclass
from typing import Self

from bayesreg.arrays import Traced
from bayesreg.hyper import Distribution, HalfT
from bayesreg.priors import sparsity
from bayesreg.priors.base import ScaledPrior
from bayesreg.priors.block import Block
from bayesreg.priors.mixture import Mixture


@dataclass(frozen=True)
class Horseshoe(ScaledPrior):
    """w ~ N(0, (scale local_scale)^2), with a half-Cauchy(1) local scale for each term.

    It shrinks small effects to nearly nothing and leaves large ones alone. Its density is
    unbounded at zero, so it has no mode. A learned scale is half-Cauchy, about the value that
    keeps five groups, or half of them if that is fewer.
    """

    target_accept = 0.99
    equation = "w ~ Normal(0, (scale · local_scale)²), local_scale ~ half-Cauchy(1)"

    def resolve(self, block: Block) -> Self:
        resolved = super().resolve(block)
        if self.scale is not None:
            return resolved
        return resolved.with_values(scale=sparsity.global_scale(None, block))

    def given_scale(self, scale: Traced, block: Block) -> Distribution:
        return sparsity.normal(scale * sparsity.local_scales(block), block)

    def mixture(self, block: Block) -> Mixture:
        return Mixture(self.scale, self.relative, block.factors, HalfT(1.0, 1.0), sparse=True)
