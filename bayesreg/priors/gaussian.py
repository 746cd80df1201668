"""The Gaussian prior, whose mode is ridge regression."""

from dataclasses import dataclass, field
from typing import Any

from bayesreg.arrays import Traced
from bayesreg.hyper import Distribution
from bayesreg.priors.base import LocatedPrior
from bayesreg.priors.block import Block
from bayesreg.priors.covariance import Covariance
from bayesreg.priors.mixture import Mixture
from bayesreg.proximal import L2, Penalty


@dataclass(frozen=True)
class Gaussian(LocatedPrior):
    """w ~ N(loc, scale^2), for each coefficient.

    It shrinks every coefficient and sets none to zero. With a `loc`, even 0, the prior and its
    scale are in the user's units, and otherwise it is about 0 on the standardised columns.

    With a `covariance` K, w ~ N(loc, scale^2 K) in the user's units. K is a frame or a CSV file
    that is labelled by the terms, or under the key `"1|g"` by the levels of g.
    """

    covariance: Any = field(default=None, kw_only=True)

    power = 2
    target_accept = 0.95  # Lower values diverge now and then when p > n.
    description = "shrinks every coefficient and sets none to zero. Its mode is ridge regression."
    equation = "p(w) ∝ exp(-Σ w² / (2 scale²))"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.covariance is not None:
            object.__setattr__(self, "covariance", Covariance.of(self.covariance))

    def settings(self) -> dict[str, str]:
        return super().settings() | ({"covariance": "= scale^2 K"} if self.covariance else {})

    def penalty(self, block: Block) -> Penalty:
        return L2(block.factors, block.signs)

    def given_scale(self, scale: Traced, block: Block) -> Distribution:
        import numpyro.distributions as dist

        return dist.Normal(0.0, scale / block.spread(block.factors) ** 0.5)

    def mixture(self, block: Block) -> Mixture:
        return Mixture(self.scale, self.relative, block.factors**0.5)
