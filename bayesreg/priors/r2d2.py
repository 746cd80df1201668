"""The R2D2 prior of Zhang, Naughton, Bondell and Reich (2022), with normal coefficients."""

from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy.special import log_expit, logsumexp

from bayesreg.arrays import Floats, Traced
from bayesreg.errors import InputError
from bayesreg.hyper import Distribution
from bayesreg.priors import sparsity
from bayesreg.priors.base import Prior
from bayesreg.priors.block import Block
from bayesreg.priors.mixture import Beta, GammaPower, LocalScale, Mixture


@dataclass(frozen=True)
class R2D2(Prior):
    """A beta prior on R^2, whose explained variance a Dirichlet shares out among the terms.

    R^2 has this `mean` and `precision` (a + b), so by default it is uniform. A smaller
    `concentration` puts the variance on fewer terms. In a family without sigma, R^2 is on the
    scale of the linear predictor.
    """

    _: KW_ONLY
    mean: float = 0.5
    precision: float = 2.0
    concentration: float = 0.5
    # The sd, over sigma, of a coefficient that explains as much as the noise. `resolve` sets it.
    unit: Any = field(default=None, init=False, repr=False)

    target_accept = 0.95
    traced = ("unit",)
    description = "is set on the share of variance explained, which it divides among the terms."
    equation = "w ~ Normal(0, sigma² · share · r2 / (1 - r2)), share ~ Dirichlet, r2 ~ Beta"

    def __post_init__(self) -> None:
        for name in ("mean", "precision", "concentration"):
            sparsity.positive(name, getattr(self, name))
        if self.mean >= 1:
            raise InputError(f"mean is that of R^2, so it must be below 1, not {self.mean}.")

    def resolve(self, block: Block) -> Self:
        return self.with_values(unit=block.unit * block.residual_sd) if self.unit is None else self

    @property
    def learns_scale(self) -> bool:
        return True

    def distribution(self, block: Block, sigma: Traced) -> Distribution:
        import jax.numpy as jnp
        import numpyro
        import numpyro.distributions as dist

        r2 = numpyro.sample("r2", self._r2().distribution())
        # Normalised gammas are Dirichlet, and NUTS moves them more freely than a simplex.
        gammas = dist.Gamma(self.concentration).expand([block.size]).to_event(1)
        weight = numpyro.sample("local_weight", gammas)
        variance = weight / weight.sum() * r2 / (1 - r2)
        return sparsity.normal(sigma * self.resolve(block).unit * jnp.sqrt(variance), block)

    def mixture(self, block: Block) -> Mixture | None:
        """The shares are independent Gamma(concentration) weights over their sum G.

        G is independent of the shares. Times a Beta(a, p concentration - a) it is a Gamma(a), and
        that over a Gamma(b) is r2 / (1 - r2). So the weights are independent local variances.
        """
        (a, b), unit = self._r2(), self.unit
        rest = block.size * self.concentration - a
        if min(a, b, rest or 1) < 0.1 or a + b > 200:
            return None

        def sites(rng: np.random.Generator, draws: dict[str, Floats]) -> dict[str, Floats]:
            """Here G is part of r2. In `distribution` it keeps its prior, so it is drawn afresh."""
            weight = draws["local_scale"].astype(float) ** 2
            odds = (draws["scale"] / unit) ** 2 * (total := weight.sum(axis=-1))
            weight *= (rng.gamma(block.size * self.concentration, size=len(total)) / total)[:, None]
            return {"r2": odds / (1 + odds), "local_weight": weight, "prior_sd": draws["prior_sd"]}

        scale = _root_of_ratio(a, rest, b, unit) if rest else GammaPower(b, unit**2, -2.0)
        local = GammaPower(self.concentration, 1.0, 2.0)
        return Mixture(scale, True, block.factors, local, sparse=True, sites=sites, by_term=True)

    def settings(self) -> dict[str, str]:
        return {"r2": f"~ {self._r2()}", "share": f"~ Dirichlet({self.concentration:g})"}

    def _r2(self) -> Beta:
        return Beta(self.mean * self.precision, (1 - self.mean) * self.precision)


@lru_cache(8)
def _root_of_ratio(a: float, rest: float, b: float, unit: float) -> LocalScale:
    """Return the law of unit sqrt(B / E), for B ~ Beta(a, rest) and E ~ Gamma(b)."""

    def draw(rng: np.random.Generator, size: int) -> Floats:
        return unit * np.sqrt(rng.beta(a, rest, size) / rng.gamma(b, size=size))

    def log_density(x: Floats) -> Floats:
        """B is integrated out on an even grid of its log odds."""
        odds = np.arange(-180, 15 / min(rest, 1), 0.4 / max(a + b, 2) ** 0.5)
        gammas = log_expit(odds) - 2 * np.log(x / unit)[:, None]
        terms = a * log_expit(odds) + rest * log_expit(-odds) + b * gammas - np.exp(gammas)
        return logsumexp(terms, axis=1) - np.log(x)

    return LocalScale(draw, log_density)
