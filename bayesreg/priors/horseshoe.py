"""The horseshoe prior of Carvalho, Polson and Scott (2010)."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from bayesreg.arrays import Traced
from bayesreg.hyper import Distribution, HalfT
from bayesreg.priors import sparsity
from bayesreg.priors.base import ScaledPrior
from bayesreg.priors.block import Block
from bayesreg.priors.mixture import Mixture


class _Fields(NamedTuple):
    df: float
    scale: float
    cap: float


class CappedHalfCauchy(_Fields, HalfT):  # type: ignore[misc]
    """A half-Cauchy that ends at `cap`."""

    def distribution(self) -> Distribution:
        import numpyro.distributions as dist

        return dist.TruncatedCauchy(0.0, self.scale, low=0.0, high=self.cap)

    def __str__(self) -> str:
        return f"half-Cauchy({self.scale:.4g}) below {self.cap:.4g}"


@dataclass(frozen=True)
class Horseshoe(ScaledPrior):
    """w ~ N(0, (scale local_scale)^2), with a half-Cauchy(1) local scale for each term.

    It shrinks small effects to nearly nothing and leaves large ones alone. Its density is
    unbounded at zero, so it has no mode. A learned scale is half-Cauchy. With a binary response
    its far tail is cut off.
    """

    target_accept = 0.99
    has_mean = False
    tail = 1.0
    description = "shrinks small effects to nearly nothing, and leaves large ones alone."
    equation = "w ~ Normal(0, (scale · local_scale)²), local_scale ~ half-Cauchy(1)"

    def resolve(self, block: Block) -> Self:
        resolved = super().resolve(block)
        if self.scale is not None or not block.can_separate:
            return resolved
        # Once the classes are separated the data set no limit, and chains would take far too long
        # over a half-Cauchy's tail. At the cap eta is typically 100 times as large as the noise.
        cap = 100 * block.noise_sd * block.unit / block.size
        return resolved.with_values(scale=CappedHalfCauchy(1.0, resolved.scale.scale, cap))

    def scale_for(self, sd: float, block: Block) -> float:
        """The sum of p such squares follows a Levy law, whose median is about (p scale)^2."""
        return sd / block.size**0.5

    def tail_index(self) -> float:
        """Two local scales are both above t with a probability like t^-2."""
        return 2.0

    def given_scale(self, scale: Traced, block: Block) -> Distribution:
        return sparsity.normal(scale * sparsity.local_scales(block), block)

    def mixture(self, block: Block) -> Mixture:
        local = HalfT(1.0, 1.0)
        return Mixture(self.scale, self.relative, block.factors, local, sparse=True, by_term=True)
