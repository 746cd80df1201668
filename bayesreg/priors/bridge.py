"""The bridge prior (Frank and Friedman, 1993; Polson, Scott and Windle, 2014)."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import logsumexp

from bayesreg.arrays import Floats, Traced
from bayesreg.errors import InputError
from bayesreg.hyper import Distribution
from bayesreg.priors.block import Block
from bayesreg.priors.concave import ConcavePrior, check_above
from bayesreg.priors.mixture import RAYLEIGH, LocalScale, Mixture
from bayesreg.proximal import L1, Penalty
from bayesreg.proximal.penalties.nonconvex import Power


@dataclass(frozen=True)
class Bridge(ConcavePrior):
    """p(w) is proportional to exp(-|w / scale|^power), and R(w) is sum(|w|^power).

    At power 1 it is the lasso, and towards 0 the penalty counts the non-zero coefficients.
    """

    power: float = 0.5  # type: ignore[misc]

    description = "pulls small coefficients hard towards zero, and large ones only a little."
    equation = "p(w) ∝ exp(-Σ |w / scale|^power)"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_above("power", self.power, 0.04)  # below that the local scales overflow
        if self.power > 1:
            raise InputError(
                f"power must be at most 1, not {self.power!r}. Between the lasso and ridge, use "
                "ElasticNet()."
            )

    def penalty(self, block: Block) -> Penalty:
        if self.power == 1:
            return L1(block.factors, block.signs)
        return Power(self.power, factors=block.factors, signs=block.signs)

    def given_scale(self, scale: Traced, block: Block) -> Distribution:
        import jax

        from bayesreg.priors.densities import Symmetric

        q = self.power
        return Symmetric(
            scale / block.spread(block.factors ** (1 / q)),
            lambda x: -(x**q) - math.lgamma(1 + 1 / q),
            lambda key, shape: jax.random.gamma(key, 1 / q, shape) ** (1 / q),
            self.scale_for(1.0, block) ** -2,
        )

    def scale_for(self, sd: float, block: Block) -> float:
        """The variance is carried by ever rarer terms as the power falls.

        So it is matched only up to the largest size that is typical among so many terms.
        """
        from scipy.special import gammainc, gammainccinv

        a = 1 / self.power
        seen = gammainc(3 * a, gammainccinv(a, 0.1 / block.size))
        return sd * math.exp((math.lgamma(a) - math.lgamma(3 * a)) / 2) / seen**0.5

    def mixture(self, block: Block) -> Mixture:
        local = RAYLEIGH if self.power == 1 else _tilted_stable(self.power)
        divisors = block.factors ** (1 / self.power)
        return Mixture(self.scale, self.relative, divisors, local, sparse=True, by_term=False)

    def settings(self) -> dict[str, str]:
        return super().settings() | {"power": f"= {self.power:g}"}


@lru_cache(8)
def _tilted_stable(power: float) -> LocalScale:
    """Return the local scale (2 S)^-1/2, where S is stable of index a = power / 2, tilted by that.

    By Kanter's (1975) representation it is (G / A(U))^b / sqrt(2), with b = (1 - a) / (2 a).
    G is Gamma(1 + b), and U has a density like A^-b on (0, pi), where A is Zolotarev's function.
    """
    from scipy.interpolate import CubicSpline

    a, b = power / 2, 1 / power - 0.5

    def log_A(u: Floats) -> Floats:
        return np.log(np.sin(a * u) ** a * np.sin((1 - a) * u) ** (1 - a) / np.sin(u)) / (1 - a)

    least = (a * math.log(a) + (1 - a) * math.log(1 - a)) / (1 - a)

    def draw(rng: np.random.Generator, size: int) -> Floats:
        kept = np.empty(0)
        while len(kept) < size:
            logs = log_A(rng.uniform(1e-9, np.pi, size))
            kept = np.append(kept, logs[b * (logs - least) < rng.standard_exponential(size)])
        return np.exp(b * (np.log(rng.gamma(1 + b, size=size)) - kept[:size])) / 2**0.5

    # Given U, y = G / A is gamma. U is integrated out by the midpoint rule in s = artanh(U / pi).
    # The spline is of what that leaves beside exp(-z), for z = y min(A). Past its end that falls
    # as z^-1/2, by Laplace's method.
    s, log_z = np.arange(0.005, 15, 0.01), np.linspace(-22, 8, 1500)
    logs = log_A(np.pi * np.tanh(s)) - least
    terms = logs - np.expm1(logs) * np.exp(log_z[:, None]) - 2 * np.log(np.cosh(s))
    spline = CubicSpline(log_z, logsumexp(terms, axis=1))

    def log_density(x: Floats) -> Floats:
        at = np.log(2**0.5 * x) / b + least
        near = at.clip(log_z[0], log_z[-1])
        value = spline(near) - (at - near) / 2 - np.exp(at) + (1 + b) * at - np.log(x)
        return np.where(at > log_z[0], value, -np.inf)

    return LocalScale(draw, log_density)
