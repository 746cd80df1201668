"""Local scales as functions of standard normal variables, which NUTS moves in their place."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.ndimage import map_coordinates
from scipy.special import exprel, ndtri_exp

from bayesreg.arrays import Floats, Traced
from bayesreg.hyper import LogUniform
from bayesreg.priors.mixture import GammaPower, LocalScale, as_local_scale

_POINTS = 2**13
# How far the log density is followed down from its peak. Data can hold a local scale far up its
# right tail, where a large effect meets a tight prior, but never far down its left.
_LEFT, _RIGHT = 40.0, 1e10
# The range of log x, within which x^2 is a float.
_WIDEST = 300.0
# The grid of a law with a learned shape: its values, and asinh(score).
_SHAPES, _SCORES = 65, np.linspace(-4, 4, 801)


def sample_local_scales(name: str, law: LocalScale | GammaPower, shape: tuple[int, ...]) -> Traced:
    """Sample standard normals at the site `name`, and return the law's quantiles at them."""
    score = numpyro.sample(name, dist.Normal().expand(shape).to_event())
    return jnp.exp(jnp.interp(jnp.arcsinh(score), *_knots(law)))


def sample_shaped_scales(
    name: str, law: Callable[[float], GammaPower], among: LogUniform, value: Traced, shape: Any
) -> Traced:
    """The same for the law at a learned `value`, which is interpolated `among` its range."""
    score = numpyro.sample(name, dist.Normal().expand(shape).to_event())
    place = jnp.log(value / among.low) / np.log(among.high / among.low) * (_SHAPES - 1)
    along = (jnp.arcsinh(score) / _SCORES[-1] + 1) / 2 * (len(_SCORES) - 1)
    return jnp.exp(
        map_coordinates(_quantiles(law, among), [place + 0 * along, along], 1, "nearest")
    )


@lru_cache(2)
def _quantiles(law: Callable[[float], GammaPower], among: LogUniform) -> Floats:
    """Return log x, by the law's shape and by asinh(score)."""
    values = np.geomspace(*among, _SHAPES).tolist()
    return np.array([np.interp(_SCORES, *_knots.__wrapped__(law(value))) for value in values])


@lru_cache(8)
def _knots(law: LocalScale | GammaPower) -> tuple[Floats, Floats]:
    """Return asinh(score) and log x, which are nearly linear in each other in a Weibull tail."""

    def log_density(log_x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return as_local_scale(law).log_density(np.exp(log_x)) + log_x

    wide = np.linspace(-_WIDEST, _WIDEST, 8 * _POINTS)
    depth = (values := log_density(wide)).max() - values
    log_x = np.linspace(wide[depth < _LEFT][0], wide[depth < _RIGHT][-1], _POINTS)
    values = log_density(log_x)
    # Each cell's log mass, with the log density linear across it.
    cells = np.maximum(values[1:], values[:-1]) + np.log(exprel(-np.abs(np.diff(values))))
    below = np.logaddexp.accumulate(cells)[:-1]
    above = np.logaddexp.accumulate(cells[::-1])[-2::-1]
    smaller = np.minimum(below, above) - np.logaddexp(below, above)
    return np.arcsinh(ndtri_exp(smaller) * np.where(below < above, 1, -1)), log_x[1:-1]
