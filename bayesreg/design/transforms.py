"""The functions of a formula that learn from the fitted rows, and repeat it on new ones.

They give the same columns as formulaic's, with one difference: a row of weight 2 counts twice.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayesreg.arrays import Floats


class Transform(Protocol):
    @property
    def suffixes(self) -> range | None:
        """The numbers that name the columns, or None for a single column."""

    def __call__(self, x: Floats) -> Floats: ...


@dataclass(frozen=True)
class Affine:
    """(x - center) / scale."""

    center: float
    scale: float
    suffixes = None

    def __call__(self, x: Floats) -> Floats:
        return (x - self.center) / self.scale


@dataclass(frozen=True)
class Powers:
    """x, x^2, ..., x^degree."""

    degree: int

    @property
    def suffixes(self) -> range:
        return range(self.degree)

    def __call__(self, x: Floats) -> Floats:
        return x[:, None] ** np.arange(1, self.degree + 1)


@dataclass(frozen=True)
class Polynomials:
    """Orthonormal polynomials: b[k+1] q[k+1] = (x - a[k]) q[k] - b[k] q[k-1], q[0] = 1 / b[0]."""

    a: tuple[float, ...]
    b: tuple[float, ...]

    @property
    def suffixes(self) -> range:
        return range(1, len(self.a) + 1)

    def __call__(self, x: Floats) -> Floats:
        q = [np.zeros_like(x), np.full_like(x, 1 / self.b[0])]
        for k, a in enumerate(self.a):
            q.append(((x - a) * q[-1] - self.b[k] * q[-2]) / self.b[k + 1])
        return np.column_stack(q[2:])


def learn_center(x: Floats, weights: Floats) -> Affine:
    return Affine(float(np.average(x, weights=weights)), 1.0)


def learn_scale(
    x: Floats,
    weights: Floats,
    center: bool | float = True,
    scale: bool | float = True,
    ddof: float = 1,
) -> Affine:
    if center is True:
        center = float(np.average(x, weights=weights))
    if scale is True:
        if np.ptp(x) == 0 or weights.sum() <= ddof:
            raise ValueError("there is no spread to divide by")
        scale = float(np.sqrt(weights @ (x - center) ** 2 / (weights.sum() - ddof)))
    return Affine(float(center), 1.0 if scale is False else float(scale))


def learn_standardize(
    x: Floats, weights: Floats, center: bool = True, rescale: bool = True, ddof: float = 0
) -> Affine:
    return learn_scale(x, weights, center, rescale, ddof)


def learn_poly(x: Floats, weights: Floats, degree: int = 1, raw: bool = False) -> Transform:
    """Stieltjes's procedure for the three-term recurrence."""
    if degree < 1 or degree != int(degree):
        raise ValueError("the degree must be a whole number, at least 1")
    if raw:
        return Powers(int(degree))
    if degree >= (distinct := len(np.unique(x))):
        raise ValueError(f"the degree must be below the number of distinct values, {distinct}")
    a, b = [], [float(np.sqrt(weights.sum()))]
    previous, q = np.zeros_like(x), np.full_like(x, 1 / b[0])
    for _ in range(int(degree)):
        a.append(float(weights @ (x * q**2)))
        residual = (x - a[-1]) * q - b[-1] * previous
        b.append(float(np.sqrt(weights @ residual**2)))
        previous, q = q, residual / b[-1]
    return Polynomials(tuple(a), tuple(b))
