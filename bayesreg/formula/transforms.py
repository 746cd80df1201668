"""The functions of a formula that learn from the fitted rows, and repeat it on new ones.

They take formulaic's arguments and give its columns. The learning is ours because formulaic knows
no weights, and here a row of weight 2 counts twice. What is learned is plain JSON: a `kind` of
basis and its parameters.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.formula import smooths, splines
from bayesreg.formula.splines import Learned


def learn_scale(
    x: Floats, w: Floats, center: bool | float = True, scale: bool | float = True, ddof: float = 1
) -> Learned:
    if center is True:
        center = float(np.average(x, weights=w))
    if scale is True:
        if np.ptp(x) == 0 or w.sum() <= ddof:
            raise ValueError("there is no spread to divide by")
        scale = np.sqrt(w @ (x - center) ** 2 / (w.sum() - ddof))
    return {"kind": "affine", "center": float(center), "scale": float(scale is False or scale)}


def learn_standardize(
    x: Floats, w: Floats, center: bool | float = True, rescale: bool | float = True, ddof: float = 0
) -> Learned:
    return learn_scale(x, w, center, rescale, ddof)


def learn_poly(x: Floats, w: Floats, degree: int = 1, raw: bool = False) -> Learned:
    """Return the three-term recurrence of `polynomials`, by Stieltjes's procedure."""
    if degree < 1 or degree != int(degree):
        raise ValueError("the degree must be a whole number, at least 1")
    splines.check_basis(len(x), int(degree))
    if raw:
        return {"kind": "powers", "degree": int(degree)}
    if degree >= (distinct := len(np.unique(x))):
        raise ValueError(f"the degree must be below the number of distinct values, {distinct}")
    a, b = [], [float(np.sqrt(w.sum()))]
    previous, q = np.zeros_like(x), np.full_like(x, 1 / b[0])
    for _ in range(int(degree)):
        a.append(float(w @ (x * q**2)))
        residual = (x - a[-1]) * q - b[-1] * previous
        b.append(float(np.sqrt(w @ residual**2)))
        previous, q = q, residual / b[-1]
    return {"kind": "polynomials", "a": a, "b": b}


def polynomials(x: Floats, a: list[float], b: list[float]) -> Floats:
    """Return q[1], q[2], ...: b[k+1] q[k+1] = (x - a[k]) q[k] - b[k] q[k-1], q[0] = 1 / b[0].

    formulaic's monic recurrence overflows, to a column of zeros, where sd(x)^(2 degree) does.
    """
    q = [np.zeros_like(x), np.full_like(x, 1 / b[0])]
    for k in range(len(a)):
        q.append(((x - a[k]) * q[-1] - b[k] * q[-2]) / b[k + 1])
    return np.column_stack(q[2:])


# Each takes x and the weights, both of shape (n,), and then the formula's arguments.
LEARNERS: dict[str, Callable[..., Learned]] = {
    "center": lambda x, w: learn_scale(x, w, scale=False),
    "scale": learn_scale,
    "standardize": learn_standardize,
    "poly": learn_poly,
    "bs": splines.learn_bs,
    "ns": splines.learn_ns,
    "cr": splines.learn_cubic,
    "cs": splines.learn_cubic,
    "cc": partial(splines.learn_cubic, cyclic=True),
    "s": smooths.learn_smooth,
}
BASES: dict[str, Callable[..., Floats]] = {
    "affine": lambda x, center, scale: (x - center) / scale,
    "powers": lambda x, degree: x[:, None] ** np.arange(1, degree + 1),
    "polynomials": polynomials,
    "b_splines": splines.b_splines,
    "natural_splines": splines.natural_splines,
    "cubic_splines": splines.cubic_splines,
    "smooth": smooths.smooth,
    "surface": smooths.surface,
    "cycle": smooths.cycle,
}


def basis(x: Floats, kind: str, **parameters: object) -> Floats:
    """Return a learned transform of x, of shape (n,) or (n, k)."""
    return BASES[kind](x, **parameters)


def suffixes(learned: Learned, width: int) -> tuple[str, ...]:
    """Return what tells a transform's columns apart: numbers that start where formulaic's do."""
    if plain := smooths.PLAIN.get(learned["kind"]):
        return *plain, *map(str, range(1, width + 1 - len(plain)))
    has_first = learned["kind"] == "b_splines" and learned["intercept"]
    first = 0 if has_first or learned["kind"] == "powers" else 1
    return tuple(map(str, range(first, first + width)))
