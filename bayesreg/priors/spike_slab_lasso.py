"""The spike-and-slab lasso of Rockova and George (2018), at a fixed ratio of its two scales."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.special import expit, logit

from bayesreg.arrays import Floats, Traced
from bayesreg.errors import InputError
from bayesreg.hyper import Distribution
from bayesreg.priors import sparsity
from bayesreg.priors.block import Block
from bayesreg.priors.concave import ConcavePrior, check_above
from bayesreg.priors.mixture import LocalScale, Mixture
from bayesreg.proximal import Penalty
from bayesreg.proximal.penalties.nonconvex import TwoSlopes


@dataclass(frozen=True)
class SpikeSlabLasso(ConcavePrior):
    """Each coefficient is Laplace(scale) with probability `inclusion`, or else `ratio` times less.

    By default `inclusion` expects five terms in the slab, or half of them if that is fewer. The
    penalty's slope falls from nearly the spike's to the slab's, at a size that depends on sigma.
    """

    inclusion: float | None = None
    ratio: float = 100.0

    penalty_needs_sigma = True
    description = "takes each coefficient to be either negligible or of a common, larger size."
    equation = "w ~ Laplace(scale) with probability inclusion, or else Laplace(scale / ratio)"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_above("ratio", self.ratio, 1)
        if self.ratio > 1e12:
            raise InputError("ratio must be at most 1e12. For an exact spike, use SpikeSlab().")
        if self.inclusion is not None and sparsity.positive("inclusion", self.inclusion) >= 1:
            raise InputError(f"inclusion is a probability below 1, not {self.inclusion!r}.")

    def resolve(self, block: Block) -> Self:
        if self.inclusion is None:
            return self.with_values(inclusion=min(5 / block.size, 0.5)).resolve(block)
        return super().resolve(block)

    @property
    def steepness(self) -> float:  # type: ignore[override]
        return float(1 + (self.ratio - 1) * expit(-self._log_odds))

    @property
    def _share(self) -> float:
        assert self.inclusion is not None, "resolve() settles it"
        return self.inclusion

    @property
    def _log_odds(self) -> float:
        """Those of the slab, at w = 0."""
        return float(logit(self._share)) - math.log(self.ratio)

    def penalty(self, block: Block) -> Penalty:
        shape = block.error_variance, self._log_odds, self.ratio
        return TwoSlopes(*shape, factors=block.factors, signs=block.signs)

    def given_scale(self, scale: Traced, block: Block) -> Distribution:
        import jax
        import jax.numpy as jnp

        from bayesreg.priors.densities import Symmetric

        share, ratio = self._share, self.ratio

        def draw(key: Traced, shape: tuple[int, ...]) -> Traced:
            first, second = jax.random.split(key)
            rate = jnp.where(jax.random.bernoulli(first, share, shape), 1.0, ratio)
            return jax.random.exponential(second, shape) / rate

        logs = math.log(share), math.log((1 - share) * ratio)
        return Symmetric(
            scale / block.spread(block.factors),
            lambda x: jnp.logaddexp(logs[0] - x, logs[1] - ratio * x),
            draw,
            self.scale_for(1.0, block) ** -2,
        )

    def scale_for(self, sd: float, block: Block) -> float:
        """The median sum of squares of m slabs is about that of m - 1.5 of them on average."""
        slabs = max(self._share * block.size - 1.5, 0.25)
        return sd / (2 * (slabs / block.size + self.ratio**-2)) ** 0.5

    def mixture(self, block: Block) -> Mixture:
        local = _two_rayleighs(self._share, self.ratio)
        return Mixture(self.scale, self.relative, block.factors, local, sparse=True, by_term=False)

    def settings(self) -> dict[str, str]:
        inclusion = {} if self.inclusion is None else {"inclusion": f"= {self.inclusion:.4g}"}
        return super().settings() | inclusion | {"ratio": f"= {self.ratio:g}"}


@lru_cache(8)
def _two_rayleighs(share: float, ratio: float) -> LocalScale:
    def draw(rng: np.random.Generator, size: int) -> Floats:
        return rng.rayleigh(size=size) / np.where(rng.random(size) < share, 1.0, ratio)

    def log_density(x: Floats) -> Floats:
        spike = math.log((1 - share) * ratio**2) - (ratio * x) ** 2 / 2
        return np.log(x) + np.logaddexp(math.log(share) - x**2 / 2, spike)

    return LocalScale(draw, log_density)
