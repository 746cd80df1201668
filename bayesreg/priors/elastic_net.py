"""The elastic-net prior, between the Laplace and the Gaussian."""

from dataclasses import dataclass
from numbers import Real

from bayesreg.arrays import Traced
from bayesreg.errors import InputError
from bayesreg.hyper import Distribution
from bayesreg.priors.base import ScaledPrior
from bayesreg.priors.block import Block
from bayesreg.priors.mixture import RAYLEIGH, Mixture, Net
from bayesreg.proximal import L1L2, Penalty


@dataclass(frozen=True)
class ElasticNet(ScaledPrior):
    """p(w) is proportional to exp(-(a |w| + (1 - a) w^2 / 2) / scale), with a = `l1_ratio`.

    Its mode is sparse, and keeps correlated columns together. The two parts scale differently,
    so the fit depends on the units of y.
    """

    l1_ratio: float = 0.5

    selects = True
    description = "pulls coefficients towards zero, and keeps correlated columns together."
    equation = "p(w) ∝ exp(-Σ (a |w| + (1 - a) w² / 2) / scale), with a = l1_ratio"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.l1_ratio == 0:
            raise InputError("l1_ratio=0 is ridge regression: use Gaussian().")
        if not (isinstance(self.l1_ratio, Real) and 0 < self.l1_ratio <= 1):
            raise InputError(f"l1_ratio must be above 0 and at most 1, not {self.l1_ratio!r}.")

    def scale_for(self, sd: float, block: Block) -> float:
        """The scale is E[w R'(w)], by parts, and E|w| is between 0.71 and 0.80 of the sd."""
        return 0.75 * self.l1_ratio * sd + (1 - self.l1_ratio) * sd**2

    def penalty(self, block: Block) -> Penalty:
        return L1L2(self.l1_ratio, block.factors, block.signs)

    def given_scale(self, scale: Traced, block: Block) -> Distribution:
        import numpyro.distributions as dist

        from bayesreg.priors.densities import LaplaceNormal

        rate = block.spread(block.factors) / scale
        if self.l1_ratio == 1:
            return dist.Laplace(0.0, 1 / rate)
        return LaplaceNormal(self.l1_ratio * rate, (1 - self.l1_ratio) * rate)

    def mixture(self, block: Block) -> Mixture:
        local = RAYLEIGH if self.l1_ratio == 1 else Net(self.l1_ratio)
        return Mixture(self.scale, self.relative, block.factors, local, by_term=False)

    def settings(self) -> dict[str, str]:
        return super().settings() | {"l1_ratio": f"= {self.l1_ratio:g}"}
