"""How the kernels are compiled, and the slice sampler that most of them use."""

from collections.abc import Callable
from typing import Any

import numba
from numpy.random import Generator

# Only `sweep.advance` is called from Python, and its cache holds all the rest. Nothing allocates,
# so reference counting is off: it would cost more than the arithmetic on short columns.
_INNER = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
kernel = numba.njit(**_INNER)
vectorised = numba.njit(fastmath={"reassoc", "contract", "nsz"}, **_INNER)
# For a large function with one caller. Numba optimises a callee again at every level above it.
inlined = numba.njit(inline="always", **_INNER)

# A window of this width in the logarithm of a scale spans a factor of about 50.
WINDOW = 4.0


@kernel
def uniform(rng: Generator) -> float:
    return rng.random()


@kernel
def normal(rng: Generator) -> float:
    return rng.standard_normal()


@kernel
def exponential(rng: Generator) -> float:
    return rng.standard_exponential()


@kernel
def gamma(rng: Generator, shape: float) -> float:
    return rng.standard_gamma(shape)


def slice_sampler(log_density: Callable[[float, Any], float]) -> Callable[..., float]:
    """Turn `log_density(step, given)` into `draw(rng, width, given)`, which returns a step from 0.

    Neal's (2003) shrinkage on a window placed at random, without stepping out.
    """
    density = kernel(log_density)

    def draw(rng: Generator, width: float, given: Any) -> float:
        level = density(0.0, given) - exponential(rng)
        left = -width * uniform(rng)
        right = left + width
        while right - left > 1e-14:
            step = left + (right - left) * uniform(rng)
            if density(step, given) > level:
                return step
            if step < 0:
                left = step
            else:
                right = step
        return 0.0

    draw.__qualname__ = f"{log_density.__qualname__}_slice"
    return kernel(draw)
