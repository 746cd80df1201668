"""The prior of a smooth: ridge on its curvature."""

from dataclasses import dataclass
from typing import Self

from bayesreg.hyper import HalfT
from bayesreg.priors.block import Block
from bayesreg.priors.gaussian import Gaussian


@dataclass(frozen=True)
class Curvature(Gaussian):
    """The Gaussian prior on a smooth's penalised columns, which are never standardised.

    The scale is the typical size of the curve about its linear trend. Its default does not follow
    sigma, since a curve may be far larger than the noise.
    """

    description = "penalises the curve's squared second derivative, as a smoothing spline does."

    @property
    def name(self) -> str:
        return "Gaussian"

    def resolve(self, block: Block) -> Self:
        if self.scale is not None:
            return super().resolve(block)
        # The block's columns have variances that add up to 1, times the square of any `by`.
        size = 2 * block.eta_sd * block.unit / block.size**0.5
        return self.with_values(scale=HalfT(3.0, size), relative=False)
