"""The concave penalties of the literature. But for the bridge, lam is the slope at zero."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from bayesreg.arrays import Floats
from bayesreg.proximal.penalties.concave import ConcavePenalty


class _Shaped(ConcavePenalty):
    def __init__(
        self, *shape: float, factors: ArrayLike | None = None, signs: ArrayLike | None = None
    ) -> None:
        super().__init__(factors, signs)
        self.shape = shape


class Minimax(_Shaped):
    """`Minimax(gamma)`: the slope falls in a straight line from lam, to 0 at gamma lam."""

    def cost(self, size: Floats, lam: Floats) -> Floats:
        (gamma,) = self.shape
        size = size.clip(None, gamma * lam)
        return size * (lam - size / (2 * gamma))

    def slope(self, size: Floats, lam: Floats) -> Floats:
        return np.maximum(lam - size / self.shape[0], 0)


class Clipped(_Shaped):
    """`Clipped(gamma)`: the slope is lam up to lam, and then falls to 0 at gamma lam."""

    def cost(self, size: Floats, lam: Floats) -> Floats:
        (gamma,) = self.shape
        size = size.clip(None, gamma * lam)
        return lam * size - (size - lam).clip(0) ** 2 / (2 * (gamma - 1))

    def slope(self, size: Floats, lam: Floats) -> Floats:
        (gamma,) = self.shape
        return np.clip((gamma * lam - size) / (gamma - 1), 0, lam)


class Power(_Shaped):
    """`Power(q)`: lam |w|^q."""

    def cost(self, size: Floats, lam: Floats) -> Floats:
        return lam * size ** self.shape[0]

    def slope(self, size: Floats, lam: Floats) -> Floats:
        return lam * self.shape[0] * size ** (self.shape[0] - 1)


class Logarithm(_Shaped):
    """`Logarithm(c)`: c log(1 + lam |w| / c)."""

    def cost(self, size: Floats, lam: Floats) -> Floats:
        return self.shape[0] * np.log1p(lam * size / self.shape[0])

    def slope(self, size: Floats, lam: Floats) -> Floats:
        return lam / (1 + lam * size / self.shape[0])


class TwoSlopes(_Shaped):
    """`TwoSlopes(c, log_odds, ratio)`: -c log of a mixture of exp(-a |w|) and exp(-ratio a |w|).

    `log_odds` are those of the first against the second, at w = 0.
    """

    def cost(self, size: Floats, lam: Floats) -> Floats:
        c, log_odds, ratio = self.shape
        x = self._least_slope(lam) * size / c
        return c * (np.logaddexp(log_odds, 0) - np.logaddexp(log_odds - x, -ratio * x))

    def slope(self, size: Floats, lam: Floats) -> Floats:
        (c, log_odds, ratio), least = self.shape, self._least_slope(lam)
        return least * (1 + (ratio - 1) * expit(-log_odds - (ratio - 1) * least * size / c))

    def _least_slope(self, lam: Floats) -> Floats:
        _, log_odds, ratio = self.shape
        return lam / (1 + (ratio - 1) * expit(-log_odds))
