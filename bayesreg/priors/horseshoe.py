"""The horseshoe prior of Carvalho, Polson and Scott (2010)."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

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

    With `groups`, labels as in `GroupLasso`, each term's scale is also multiplied by a
    half-Cauchy(1) `group_scale` that its group shares (Xu et al., 2016).
    """

    groups: Any = field(default=None, kw_only=True)

    target_accept = 0.99
    has_mean = False
    tail = 1.0
    description = "shrinks small effects to nearly nothing, and leaves large ones alone."

    @property
    def equation(self) -> str:  # type: ignore[override]
        if self.groups is None:
            return "w ~ Normal(0, (scale · local_scale)²), local_scale ~ half-Cauchy(1)"
        return "w ~ Normal(0, (scale · group_scale · local_scale)²), the last two ~ half-Cauchy(1)"

    def resolve(self, block: Block) -> Self:
        if self.groups is not None:
            block.labels(self.groups)  # which refuses wrong ones
        resolved = super().resolve(block)
        if self.scale is not None or not block.can_separate:
            return resolved
        # Once the classes are separated the data set no limit, and chains would take far too long
        # over a half-Cauchy's tail. At the cap eta is typically 100 times as large as the noise.
        cap = 100 * block.noise_sd * block.unit / block.size
        return resolved.with_values(scale=CappedHalfCauchy(1.0, resolved.scale.scale, cap))

    def settings(self) -> dict[str, str]:
        grouped = {} if self.groups is None else {"group_scale": "~ half-Cauchy(1)"}
        return super().settings() | grouped

    def scale_for(self, sd: float, block: Block) -> float:
        """The sum of p such squares follows a Levy law, whose median is about (p scale)^2."""
        return sd / block.size**0.5

    def tail_index(self) -> float:
        """Two local scales are both above t with a probability like t^-2, or one group's, t^-1."""
        return 2.0 if self.groups is None else 1.0

    def given_scale(self, scale: Traced, block: Block) -> Distribution:
        if self.groups is not None:
            import numpyro

            labels, law = block.labels(self.groups), HalfT(1.0, 1.0).distribution()
            each = numpyro.sample(
                "whitened group_scale", law.expand([labels.max() + 1]).to_event(1)
            )
            scale = scale * numpyro.deterministic("group_scale", each[labels])
        return sparsity.normal(scale * sparsity.local_scales(block), block)

    def mixture(self, block: Block) -> Mixture:
        local = HalfT(1.0, 1.0)
        plain = Mixture(self.scale, self.relative, block.factors, local, sparse=True, by_term=True)
        if self.groups is None:
            return plain
        return replace(plain, groups=block.labels(self.groups), group_scale=local)
