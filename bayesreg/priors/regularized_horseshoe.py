"""The regularized horseshoe prior of Piironen and Vehtari (2017)."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

from bayesreg import hyper
from bayesreg.arrays import Traced
from bayesreg.hyper import Distribution, HalfT
from bayesreg.priors import sparsity
from bayesreg.priors.base import Prior
from bayesreg.priors.block import Block
from bayesreg.priors.horseshoe import Horseshoe
from bayesreg.priors.mixture import GammaPower, Mixture


@dataclass(frozen=True)
class RegularizedHorseshoe(Prior):
    """A horseshoe whose largest coefficients have a Student-t slab in place of Cauchy tails.

    `expected`, the number of groups expected to be non-zero, sets the half-Cauchy prior of the
    global scale by their rule. Without it, that prior is `Horseshoe`'s default. The slab has
    `slab_df` degrees of freedom and the scale `slab_width`, in units of sigma where there is one.
    It keeps coefficients moderate where the data cannot, as when classes are separated.
    """

    expected: float | None = None
    _: KW_ONLY
    slab_width: float = 2.0
    slab_df: float = 4.0
    # The hyperpriors, which `resolve` sets.
    scale: Any = field(default=None, init=False, repr=False)
    slab: Any = field(default=None, init=False, repr=False)

    target_accept = 0.99
    traced = ("scale", "slab")
    description = "shrinks small effects to nearly nothing, and large ones a little."
    equation = (
        "w ~ Normal(0, sigma² / ((scale · local_scale)⁻² + slab_scale⁻²)), "
        "local_scale ~ half-Cauchy(1)"
    )

    def __post_init__(self) -> None:
        if self.expected is not None:
            sparsity.positive("expected", self.expected)
        sparsity.positive("slab_width", self.slab_width)
        sparsity.positive("slab_df", self.slab_df)

    def resolve(self, block: Block) -> Self:
        if self.scale is not None:
            return self
        shape, width = self.slab_df / 2, self.slab_width * block.unit
        median = Horseshoe().scale_for(block.typical_sd, block)
        if self.expected is not None:
            share = sparsity.expected_share(self.expected, block)
            median = share / (1 - share) * block.unit * block.noise_sd / block.n**0.5
        slab = GammaPower(shape, shape * width**2, -2.0)
        return self.with_values(scale=HalfT(1.0, median), slab=slab)

    def distribution(self, block: Block, sigma: Traced) -> Distribution:
        import jax.numpy as jnp
        import numpyro

        resolved = self.resolve(block)
        sd = hyper.sample("scale", resolved.scale) * sparsity.local_scales(block)
        slab = numpyro.sample("slab_scale", resolved.slab.distribution())
        return sparsity.normal(sigma * sd / jnp.hypot(1.0, sd / slab), block)

    def mixture(self, block: Block) -> Mixture:
        given = self.scale, True, block.factors, HalfT(1.0, 1.0)
        return Mixture(*given, sparse=True, slab=self.slab, by_term=True)

    def settings(self) -> dict[str, str]:
        if self.scale is None:
            return {}
        slab = f"~ InverseGamma({self.slab.shape:g}, {self.slab.rate:.4g})"
        return {"scale": hyper.describe(self.scale), "slab_scale^2": slab}
