"""The Laplace prior, whose mode is the lasso."""

from dataclasses import dataclass

from bayesreg.arrays import Traced
from bayesreg.hyper import Distribution
from bayesreg.priors.base import LocatedPrior
from bayesreg.priors.block import Block
from bayesreg.priors.mixture import RAYLEIGH, Mixture
from bayesreg.proximal import L1, Penalty


@dataclass(frozen=True)
class Laplace(LocatedPrior):
    """p(w) = exp(-|w - loc| / scale) / (2 scale), for each coefficient.

    The kink at zero makes the mode sparse. The posterior mean is not. `loc` is as in `Gaussian`.
    """

    selects = True
    description = "pulls each coefficient towards its centre. Its mode is the lasso."
    equation = "p(w) ∝ exp(-Σ |w| / scale)"

    def penalty(self, block: Block) -> Penalty:
        return L1(block.factors, block.signs)

    def given_scale(self, scale: Traced, block: Block) -> Distribution:
        import numpyro.distributions as dist

        return dist.Laplace(0.0, scale / block.spread(block.factors))

    def scale_for(self, sd: float, block: Block) -> float:
        return sd / 2**0.5

    def mixture(self, block: Block) -> Mixture:
        return Mixture(self.scale, self.relative, block.factors, RAYLEIGH, by_term=False)
