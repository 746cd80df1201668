"""The spike-and-slab prior, with a point mass at zero."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bayesreg import hyper
from bayesreg.arrays import Floats, Traced
from bayesreg.errors import InputError, listing
from bayesreg.hyper import Distribution, Setting
from bayesreg.priors import sparsity
from bayesreg.priors.base import Prior
from bayesreg.priors.block import Block
from bayesreg.priors.gaussian import Gaussian
from bayesreg.priors.mixture import Beta, GammaPower, Mixture, Spike


class ByGroup(NamedTuple):
    """The prior inclusion of each of a block's groups."""

    probabilities: Floats


@dataclass(frozen=True)
class SpikeSlab(Prior):
    """Each group is exactly zero or, with probability `inclusion`, N(0, scale^2) in each term.

    `inclusion` is a number or a NumPyro Beta. `expected`, the number of groups expected to be
    non-zero, is another way to fix it. With neither it is learned, under the Beta(1, b) that
    expects five groups, or half of them if that is fewer. It may also be a number for each term,
    or a dict by term or group, whose other groups take that default's mean. `scale` and `relative`
    are as in `Gaussian`.

    With `slab="zellner_siow"` the terms that are in have Zellner's g-prior together,
    N(0, g sigma^2 (X'X)^-1), and g is learned under InverseGamma(1/2, n/2).
    """

    inclusion: Any = None
    expected: float | None = None
    scale: Setting = None
    relative: bool | None = field(default=None, kw_only=True)
    slab: str = field(default="normal", kw_only=True)

    continuous = False
    traced = ("inclusion", "scale")
    description = "gives each term, or factor, a chance of having no effect at all."

    @property
    def equation(self) -> str:  # type: ignore[override]
        variance = "scale²" if self.slab == "normal" else "g sigma² (X'X)⁻¹"
        return f"w = 0 or, with probability inclusion, w ~ Normal(0, {variance})"

    @property
    def has_distribution(self) -> bool:
        return self.slab == "normal"

    def __post_init__(self) -> None:
        if self.slab not in ("normal", "zellner_siow"):
            raise InputError(f"slab must be 'normal' or 'zellner_siow', not {self.slab!r}.")
        if self.slab != "normal" and not (self.scale is None and self.relative is None):
            raise InputError("The Zellner-Siow slab learns g, and takes no scale or relative.")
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
        elif _is_by_term(inclusion) and not isinstance(inclusion, ByGroup):
            inclusion = _by_group(inclusion, block)
        scale = slab.scale
        if self.slab != "normal":
            if terms := block.take((block.signs != 0) | (block.factors != 1)).terms:
                raise InputError(
                    f"Under the g-prior, {listing(terms)} can have no sign or penalty factor."
                )
            return self.with_values(inclusion=inclusion, expected=None)
        if self.scale is None:
            # The terms that are typically in share the whole of R^2. Their number varies and
            # may be 0, which leaves the median of their sum of squares about 1.5 below it.
            share = inclusion.geometric_mean if isinstance(inclusion, Beta) else inclusion
            typical = max(float(np.mean(share)) * block.size - 1.5, 0.5)
            scale = scale._replace(scale=scale.scale * (block.size / typical) ** 0.5)
        return self.with_values(
            inclusion=inclusion, expected=None, scale=scale, relative=slab.relative
        )

    def distribution(self, block: Block, sigma: Traced) -> Distribution:
        import numpyro
        import numpyro.distributions as dist

        if self.slab != "normal":
            raise InputError(
                "The Zellner-Siow slab has no NumPyro form, since its covariance changes with the "
                "terms that are in. It gives sample(), but no draws from the prior."
            )
        settled = self.scale is not None and self.inclusion is not None
        resolved = self if settled else self.resolve(block)
        inclusion, groups = resolved.inclusion, block.groups
        if isinstance(inclusion, ByGroup):
            inclusion = inclusion.probabilities
        elif isinstance(inclusion, Beta):
            inclusion = numpyro.sample("inclusion", inclusion.distribution())
        coins = dist.Bernoulli(inclusion).expand([len(set(groups))]).to_event(1)
        by_group = numpyro.sample("group_included", coins)
        included = numpyro.deterministic("included", by_group[groups].astype("int8"))
        scale = hyper.sample("scale", resolved.scale) * (sigma if resolved.relative else 1.0)
        return sparsity.normal(scale * included, block)

    def mixture(self, block: Block) -> Mixture:
        by_group = isinstance(self.inclusion, ByGroup)
        spike = Spike(self.inclusion.probabilities[block.groups] if by_group else self.inclusion)
        given = self.scale, self.relative, block.factors, spike
        mixture = Mixture(*given, sparse=True, groups=block.groups, by_term=True)
        if self.slab == "normal":
            return mixture
        return replace(
            mixture,
            scale=GammaPower(0.5, block.n / 2, -2.0),
            relative=True,
            divisors=block.n**0.5 * block.column_sd,
            local=spike._replace(is_g_prior=True),
            sites=lambda _, draws: {"g": draws.pop("scale") ** 2} | draws,
        )

    def settings(self) -> dict[str, str]:
        if isinstance(self.inclusion, Beta):
            inclusion = f"~ {self.inclusion} (learned)"
        else:
            fixed = "set by term" if _is_by_term(self.inclusion) else f"= {self.inclusion:.4g}"
            inclusion = f"{fixed} (fixed)"
        if self.slab != "normal":
            return {"inclusion": inclusion, "g": "~ InverseGamma(1/2, n/2)"}
        return {"inclusion": inclusion, **self._slab().settings()}

    def _slab(self) -> Gaussian:
        return Gaussian(self.scale, relative=self.relative)


def _is_by_term(inclusion: Any) -> bool:
    if isinstance(inclusion, Beta):
        return False
    return isinstance(inclusion, Mapping) or np.ndim(inclusion) > 0


def _by_group(inclusion: Any, block: Block) -> ByGroup:
    values = block.by_term("inclusion", inclusion, sparsity.expected_share(None, block))
    if terms := block.take((values <= 0) | (values >= 1)).terms:
        raise InputError(
            f"inclusion must lie strictly between 0 and 1, and does not for {listing(terms)}. "
            "To keep a term in, give it a prior of its own. To keep it out, use exclude=."
        )
    first = values[np.unique(block.groups, return_index=True)[1]]
    uneven = block.groups[values != first[block.groups]]
    if terms := block.take(np.isin(block.groups, uneven)).terms:
        raise InputError(
            f"A group is in or out as a whole, so {listing(terms)} need one inclusion."
        )
    return ByGroup(first)


def _checked(inclusion: Any) -> Any:
    if inclusion is None or isinstance(inclusion, Beta) or _is_by_term(inclusion):
        return inclusion
    if type(inclusion).__name__ == "Beta" and inclusion.shape() == ():
        return Beta(float(inclusion.concentration1), float(inclusion.concentration0))
    if hyper.is_learned(inclusion) or not sparsity.positive("inclusion", inclusion) < 1:
        raise InputError(
            "inclusion must be a probability between 0 and 1, a NumPyro Beta distribution or "
            f"None (learned), not {hyper.describe(inclusion)[2:]}. For a count, use expected."
        )
    return float(inclusion)
