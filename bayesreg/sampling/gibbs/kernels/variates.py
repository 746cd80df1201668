"""Random variates, and the slice sampler that most kernels use."""

from collections.abc import Callable
from typing import Any

from numpy.random import Generator

from bayesreg.compiled import kernel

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
