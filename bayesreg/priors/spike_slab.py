"""The spike-and-slab prior, with a point mass at zero."""

from dataclasses import dataclass, field
from typing import Any, Self

from bayesreg import hyper
from bayesreg.arrays import Traced
from bayesreg.errors import InputError
from bayesreg.hyper import Distribution, Setting
from bayesreg.priors import sparsity
from bayesreg.priors.base import Prior
from bayesreg.priors.block import Block
from bayesreg.priors.gaussian import Gaussian
from bayesreg.priors.mixture import Beta, Mixture, Spike


@dataclass(frozen=True)
class SpikeSlab(Prior):
    """Each group is exactly zero or, with probability `inclusion`, N(0, scale^2) in each term.

    `inclusion` is a number or a NumPyro Beta. `expected`, the number of groups expected to be
    non-zero, is another way to fix it. With neither it is learned, under the Beta(1, b) that
    expects five groups, or half of them if that is fewer. `scale` and `relative` are as in
    `Gaussian`.
    """

    inclusion: Any = None
    expected: float | None = None
    scale: Setting = None
    relative: bool | None = field(default=None, kw_only=True)

    continuous = False
    traced = ("inclusion", "scale")
    description = "gives each term, or factor, a chance of having no effect at all."
    equation = "w = 0 or, with probability inclusion, w ~ Normal(0, scale²)"

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", self._slab().scale)
        object.__setattr__(self, "inclusion", _checked(self.inclusion))
        if self.expected is not None:
            sparsity.positive("expected", self.expected)
            if self.inclusion is not None:
                raise InputError("inclusion and expected set the same thing. Give only one.")

    def resolve(self, block: Block) -> Self:
        inclusion, slab = self.inclusion, self._slab().resolve(block)
        if inclusion is None:
            share = sparsity.expected_share(self.expected, block)
            inclusion = Beta(1.0, 1 / share - 1) if self.expected is None else share
        scale = slab.scale
        if self.scale is None:
            # The terms that are typically in share the whole of R^2. Their number varies and
            # may be 0, which leaves the median of their sum of squares about 1.5 below it.
            share = inclusion.geometric_mean if isinstance(inclusion, Beta) else inclusion
            typical = max(share * block.size - 1.5, 0.5)
            scale = scale._replace(scale=scale.scale * (block.size / typical) ** 0.5)
        return self.with_values(
            inclusion=inclusion, expected=None, scale=scale, relative=slab.relative
        )

    def distribution(self, block: Block, sigma: Traced) -> Distribution:
        import numpyro
        import numpyro.distributions as dist

        resolved = self.resolve(block) if self.scale is None or self.inclusion is None else self
        inclusion, groups = resolved.inclusion, block.groups
        if isinstance(inclusion, Beta):
            inclusion = numpyro.sample("inclusion", inclusion.distribution())
        coins = dist.Bernoulli(inclusion).expand([len(set(groups))]).to_event(1)
        by_group = numpyro.sample("group_included", coins)
        included = numpyro.deterministic("included", by_group[groups].astype("int8"))
        scale = hyper.sample("scale", resolved.scale) * (sigma if resolved.relative else 1.0)
        return sparsity.normal(scale * included, block)

    def mixture(self, block: Block) -> Mixture:
        spike = Spike(self.inclusion)
        return Mixture(self.scale, self.relative, block.factors, spike, True, groups=block.groups)

    def settings(self) -> dict[str, str]:
        learned = isinstance(self.inclusion, Beta)
        inclusion = (
            f"~ {self.inclusion} (learned)" if learned else f"= {self.inclusion:.4g} (fixed)"
        )
        return {"inclusion": inclusion, **self._slab().settings()}

    def _slab(self) -> Gaussian:
        return Gaussian(self.scale, relative=self.relative)


def _checked(inclusion: Any) -> float | Beta | None:
    if inclusion is None or isinstance(inclusion, Beta):
        return inclusion
    if type(inclusion).__name__ == "Beta" and inclusion.shape() == ():
        return Beta(float(inclusion.concentration1), float(inclusion.concentration0))
    if hyper.is_learned(inclusion) or not sparsity.positive("inclusion", inclusion) < 1:
        raise InputError(
            "inclusion must be a probability between 0 and 1, a NumPyro Beta distribution or "
            f"None (learned), not {hyper.describe(inclusion)[2:]}. For a count, use expected."
        )
    return float(inclusion)
