"""What the priors with a non-convex penalty have in common."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from bayesreg import hyper
from bayesreg.arrays import Traced
from bayesreg.errors import InputError
from bayesreg.hyper import Distribution, Setting
from bayesreg.priors.base import ScaledPrior
from bayesreg.priors.block import Block
from bayesreg.proximal import ConcavePenalty


@dataclass(frozen=True)
class ConcavePrior(ScaledPrior):
    """Its shape comes first among the arguments, and its scale is given by name."""

    scale: Setting = field(default=None, kw_only=True)

    selects = True
    target_accept = 0.95

    def augmented(self, block: Block, sigma: Traced) -> Distribution:
        """Return w given its local scales: a normal has no cusp or spike to shorten NUTS's step."""
        from bayesreg.priors.normal_scores import sample_local_scales

        if (mixture := self.mixture(block)) is None or self.overrides_density("mixture"):
            return self.distribution(block, sigma)
        extras = mixture.groups, mixture.slab, mixture.shape
        if any(extra is not None for extra in extras) or not mixture.has_simple_laws:
            return self.distribution(block, sigma)
        scale = hyper.sample("scale", mixture.scale) * (sigma if mixture.relative else 1.0)
        local = math.prod(
            sample_local_scales(f"whitened local_scale {k}", law, block.shape)
            for k, law in enumerate(mixture.laws())
        )
        return normal_given(scale, local, mixture.divisors, block)


@dataclass(frozen=True)
class FlatTailedPrior(ConcavePrior):
    """It is `Laplace(scale)` near zero and flat far from it, so it has infinite mass."""

    flat_tails = True

    def given_sigma(self, scale: Traced, block: Block, sigma: Traced) -> Distribution:
        from bayesreg.priors.densities import Symmetric

        penalty = self.penalty(block)
        assert isinstance(penalty, ConcavePenalty)
        variance = sigma**2 / (block.n * block.mean_weight)
        scales = scale / block.spread(block.factors)
        return Symmetric(
            scales, lambda x: -penalty.cost(x * scales, variance / scales) / variance, None, 1e4
        )

    def scale_for(self, sd: float, block: Block) -> float:
        return sd / 2**0.5


def normal_given(scale: Traced, local: Traced, divisors: Traced, block: Block) -> Distribution:
    """Return w given its local scales, which the draws keep if there is one response."""
    import numpyro
    import numpyro.distributions as dist

    sd = scale * local / block.spread(divisors)
    if len(block.shape) == 1:
        numpyro.deterministic("local_scale", local)
        numpyro.deterministic("prior_sd", sd)
    return dist.Normal(0.0, sd, validate_args=False)


def check_above(name: str, value: Any, least: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not least < float(value) < 1e300:
        raise InputError(f"{name} must be a finite number above {least:g}, not {value!r}.")
