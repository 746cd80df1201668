"""The generalized double Pareto prior of Armagan, Dunson and Lee (2013)."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from bayesreg import hyper
from bayesreg.arrays import Floats, Traced
from bayesreg.hyper import Distribution, LogUniform
from bayesreg.priors.block import Block
from bayesreg.priors.concave import ConcavePrior, check_above, normal_given
from bayesreg.priors.mixture import RAYLEIGH, GammaPower, Mixture
from bayesreg.proximal import Penalty
from bayesreg.proximal.penalties.nonconvex import Logarithm

_LARGEST_TABULATED = 100
# A learned alpha runs up to nearly the Laplace. A few large effects put it near 1, the horseshoe's
# tails. If that were its least, it would average more, and the null terms would absorb some noise.
_ALPHA = LogUniform(0.7, 30.0)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(40)


@dataclass(frozen=True)
class GeneralizedDoublePareto(ConcavePrior):
    """p(w) = (1 + |w| / (alpha scale))^-(alpha + 1) / (2 scale), for each coefficient.

    It has the Laplace's kink, and the tails of a Student-t with `alpha` degrees of freedom. Its
    penalty is a logarithm, whose bend depends on sigma.

    With `alpha=None` the tails are learned, from 0.7 to 30, so that it suits a few large effects
    and many small ones alike. `map`, `path` and `at` then hold alpha at its prior median, 4.6.
    """

    alpha: float | None = 1.0
    # Whether the scale's hyperprior moves with a learned alpha, so that the prior R^2 does not.
    tied: bool = field(default=False, init=False, repr=False)

    penalty_needs_sigma = True
    description = "pulls small coefficients towards zero, and has heavy tails for the large ones."
    equation = "p(w) ∝ Π (1 + |w| / (alpha scale))^-(alpha + 1)"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_above("alpha", self._held, 0)

    @property
    def has_mean(self) -> bool:  # type: ignore[override]
        return self._least > 1

    @property
    def steepness(self) -> float:  # type: ignore[override]
        return 1 + 1 / self._held

    @property
    def learned_settings(self) -> list[str]:
        return super().learned_settings + (["alpha"] if self.alpha is None else [])

    def with_fixed(self, **values: Any) -> Self:
        return self.with_values(**{"alpha": self._held, "tied": False} | values)

    def resolve(self, block: Block) -> Self:
        tied = self.tied or (self.alpha is None and self.scale is None)
        return super().resolve(block).with_values(tied=tied)

    def penalty(self, block: Block) -> Penalty:
        height = (self._held + 1) * block.error_variance
        return Logarithm(height, factors=block.factors, signs=block.signs)

    def distribution(self, block: Block, sigma: Traced) -> Distribution:
        if self.alpha is not None:
            return super().distribution(block, sigma)
        prior = self.resolve(block) if self.scale is None else self
        alpha, scale = hyper.sample("alpha", _ALPHA), prior.scale
        if prior.tied:
            scale = scale._replace(scale=scale.scale * prior._tie(alpha, block))
        return prior.with_values(alpha=alpha, scale=scale).distribution(block, sigma)

    def augmented(self, block: Block, sigma: Traced) -> Distribution:
        """Under a learned alpha, the other sites have priors that do not depend on it."""
        if self.alpha is not None or self.overrides_density("mixture"):
            return super().augmented(block, sigma)
        import numpyro

        from bayesreg.priors.normal_scores import sample_local_scales, sample_shaped_scales

        alpha = hyper.sample("alpha", _ALPHA)
        scale = hyper.sample("whitened scale", self.scale) * self._tie(alpha, block)
        if hyper.is_learned(self.scale):
            numpyro.deterministic("scale", scale)
        local = sample_shaped_scales(
            "whitened local_scale 1", _inverse_rate, _ALPHA, alpha, block.shape
        )
        local *= sample_local_scales("whitened local_scale 0", RAYLEIGH, block.shape)
        return normal_given(scale * (sigma if self.relative else 1.0), local, block.factors, block)

    def given_scale(self, scale: Traced, block: Block) -> Distribution:
        import jax
        import jax.numpy as jnp

        from bayesreg.priors.densities import Symmetric

        a = self._held
        return Symmetric(
            scale / block.spread(block.factors),
            lambda x: -(a + 1) * jnp.log1p(x / a),
            lambda key, shape: a * jnp.expm1(jax.random.exponential(key, shape) / a),
            2 * self.steepness**2,
        )

    def scale_for(self, sd: float, block: Block) -> float:
        return sd / float(_typical_size(self._held, block.size))

    def tail_index(self) -> float:
        """Two coefficients are both above t with a probability like t^-(2 alpha)."""
        return 2 * self._least

    def mixture(self, block: Block) -> Mixture | None:
        """It is a Laplace whose rate is Gamma(alpha, alpha), if that is wide enough to tabulate.

        The engine takes the scale and alpha to be independent, so any tie is in the local scales.
        """

        def local(alpha: float) -> list[GammaPower]:
            return [RAYLEIGH, _inverse_rate(alpha, float(self._tie(alpha, block)))]

        def sites(_: np.random.Generator, draws: dict[str, Floats]) -> dict[str, Floats]:
            draws["alpha"] = draws.pop("shape")
            if self.tied:
                draws["scale"] = draws["scale"] * (tie := self._tie(draws["alpha"], block))
            if self.tied and "local_scale" in draws:
                draws["local_scale"] /= tie[:, None]
            return draws

        given = self.scale, self.relative, block.factors
        if self.alpha is None:
            return Mixture(*given, local, sparse=True, shape=_ALPHA, sites=sites, by_term=False)
        fixed = Mixture(*given, local(self.alpha), sparse=True, by_term=False)
        return None if self.alpha > _LARGEST_TABULATED else fixed

    def settings(self) -> dict[str, str]:
        at = f" at alpha {self._held:.2g}" if self.tied else ""
        alpha = hyper.describe(_ALPHA if self.alpha is None else self.alpha)
        return {name: text + at for name, text in super().settings().items()} | {"alpha": alpha}

    @property
    def _held(self) -> Traced:
        return math.sqrt(_ALPHA.low * _ALPHA.high) if self.alpha is None else self.alpha

    @property
    def _least(self) -> float:
        return _ALPHA.low if self.alpha is None else self.alpha

    def _tie(self, alpha: Traced, block: Block) -> Traced:
        """Return the scale at alpha over that at the held alpha, for the same prior R^2."""
        terms = 2 ** round(math.log2(block.size))  # so that like models share the engine's tables
        return _typical_size(self._held, terms) / _typical_size(alpha, terms) if self.tied else 1.0


def _inverse_rate(alpha: float, times: float = 1.0) -> GammaPower:
    return GammaPower(alpha, alpha * times, -1.0)


def _typical_size(alpha: Traced, terms: int) -> Traced:
    """Return the root mean square at scale 1, up to the size that one term in 1.5 `terms` exceeds.

    A size is alpha (exp(e / alpha) - 1) for an exponential e. alpha may be an array or a tracer.
    """
    half = (math.log(1.5 * terms) + 1) / 2
    e, a = half * (_NODES + 1), alpha[..., None] if np.ndim(alpha) else alpha
    sizes = a * (math.e ** (e / a).clip(max=300) - 1)
    return (sizes**2 @ (half * _WEIGHTS * np.exp(-e))) ** 0.5
