"""The generalized double Pareto prior of Armagan, Dunson and Lee (2013)."""

import math
from dataclasses import dataclass

from bayesreg.arrays import Traced
from bayesreg.hyper import Distribution
from bayesreg.priors.block import Block
from bayesreg.priors.concave import ConcavePrior, check_above
from bayesreg.priors.mixture import RAYLEIGH, GammaPower, Mixture
from bayesreg.proximal import Penalty
from bayesreg.proximal.penalties.nonconvex import Logarithm

_LARGEST_TABULATED = 100


@dataclass(frozen=True)
class GeneralizedDoublePareto(ConcavePrior):
    """p(w) = (1 + |w| / (alpha scale))^-(alpha + 1) / (2 scale), for each coefficient.

    It has the Laplace's kink, and the tails of a Student-t with `alpha` degrees of freedom. Its
    penalty is a logarithm, whose bend depends on sigma.
    """

    alpha: float = 1.0

    penalty_needs_sigma = True
    description = "pulls small coefficients towards zero, and has heavy tails for the large ones."
    equation = "p(w) ∝ Π (1 + |w| / (alpha scale))^-(alpha + 1)"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_above("alpha", self.alpha, 0)

    @property
    def has_mean(self) -> bool:  # type: ignore[override]
        return self.alpha > 1

    @property
    def steepness(self) -> float:  # type: ignore[override]
        return 1 + 1 / self.alpha

    def penalty(self, block: Block) -> Penalty:
        height = (self.alpha + 1) * block.error_variance
        return Logarithm(height, factors=block.factors, signs=block.signs)

    def given_scale(self, scale: Traced, block: Block) -> Distribution:
        import jax
        import jax.numpy as jnp

        from bayesreg.priors.densities import Symmetric

        a = self.alpha
        return Symmetric(
            scale / block.spread(block.factors),
            lambda x: -(a + 1) * jnp.log1p(x / a),
            lambda key, shape: a * jnp.expm1(jax.random.exponential(key, shape) / a),
            2 * self.steepness**2,
        )

    def scale_for(self, sd: float, block: Block) -> float:
        """The typical mean square is that up to the size which one term in 1.5 p exceeds."""
        from scipy.integrate import quad

        a, end = self.alpha, math.log(1.5 * block.size) + 1.0
        square = quad(lambda e: (a * math.expm1(min(e / a, 300))) ** 2 * math.exp(-e), 0, end)[0]
        return sd / square**0.5

    def tail_index(self) -> float:
        """Two coefficients are both above t with a probability like t^-(2 alpha)."""
        return min(2 * self.alpha, super().tail_index())

    def mixture(self, block: Block) -> Mixture | None:
        """It is a Laplace whose rate is Gamma(alpha, alpha), if that is wide enough to tabulate."""
        if self.alpha > _LARGEST_TABULATED:
            return None
        local = [RAYLEIGH, GammaPower(self.alpha, self.alpha, -1.0)]
        return Mixture(self.scale, self.relative, block.factors, local, sparse=True)

    def settings(self) -> dict[str, str]:
        return super().settings() | {"alpha": f"= {self.alpha:g}"}
