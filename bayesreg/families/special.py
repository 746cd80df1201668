"""Special functions that keep their digits, for NumPy and for JAX."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special
from scipy.special import expit, gammaln

from bayesreg.arrays import Floats, Traced


def namespace(x: Traced) -> tuple[Any, Any]:
    """Return NumPy and SciPy's special functions, or JAX's if x is one of its arrays."""
    if isinstance(x, np.ndarray | np.number | float | int):
        return np, scipy.special
    import jax.numpy as jnp
    from jax.scipy import special

    return jnp, special


def stirling_remainder(x: Traced, xp: Any = np, gammaln: Callable = gammaln) -> Traced:
    """Return log(x!) - x log(x) + x, to about 1e-13 at any x. `xp` is NumPy or jax.numpy."""
    small, large = xp.where(x < 100, x, 1.0), xp.where(x < 100, 100.0, x)
    direct = gammaln(small + 1) - small * xp.log(xp.where(small > 0, small, 1.0)) + small
    series = xp.log(2 * np.pi * large) / 2 + (1 - large**-2 / 30) / (12 * large)
    return xp.where(x < 100, direct, series)


def log_ways(y: Traced, size: Traced, xp: Any = np, gammaln: Callable = gammaln) -> Traced:
    """Return log C(y + size - 1, y), with the leading terms of Stirling's formula combined."""
    both, of_y, of_size = (stirling_remainder(x, xp, gammaln) for x in (y + size, y, size))
    leading = (size - 1) * xp.log1p(y / size) + y * xp.log1p(size / xp.maximum(y, 1))
    return leading + both - of_y - of_size


def half_deviance(y: Traced, eta: Traced, xp: Any = np) -> Traced:
    """Return y / mu - 1 - log(y / mu), which keeps its digits near 0."""
    gap = xp.log(y) - eta
    return xp.expm1(gap) - gap


def logistic_density(x: Floats) -> Floats:
    """Return p (1 - p) at the log-odds x, from the smaller of the two."""
    smaller = expit(-np.abs(x))
    return smaller * (1 - smaller)
