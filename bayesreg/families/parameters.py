"""How a family's own parameters change from row to row.

A formula moves the logarithm of a parameter, but the log-odds of `zero`, which is a probability.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import expit, logit

from bayesreg.arrays import Floats, Traced
from bayesreg.families.special import namespace

# The family's own parameters by name, with any data that it needs beside y.
# Where eta has an axis for the draw, so do they, last.
Noise = Mapping[str, Any]
# What a row adds to the log-odds of `zero`. Its own probability could round to 1.
_SHIFT = "zero shift"


def at_precisions(noise: Noise, precisions: Traced) -> Noise:
    """Return the parameters of rows whose variances are divided by their precisions."""
    powers = {"sigma": 0.5, "dispersion": 1.0}
    return {k: v / precisions ** powers[k] if k in powers else v for k, v in noise.items()}


def varied(noise: Noise, etas: Mapping[str, Traced]) -> Noise:
    """Return the parameters of rows in which these linear predictors move them."""
    moved = {k: noise[k] * np.e**eta for k, eta in etas.items() if k != "zero" and k in noise}
    if "zero" in etas:
        moved[_SHIFT] = noise.get(_SHIFT, 0.0) + etas["zero"]
    return {**noise, **moved}


def linked(name: str, value: Traced) -> Traced:
    """Return a parameter on the scale of its linear predictor."""
    xp = namespace(value)[0]
    return xp.log(value) - xp.log1p(-value) if name == "zero" else xp.log(value)


def unlinked(name: str, eta: Floats) -> Floats:
    return expit(eta) if name == "zero" else np.exp(eta)


def scale_of(name: str) -> str:
    """Return that scale in words."""
    return "log-odds" if name == "zero" else "logarithm"


def zero_logits(noise: Noise) -> Traced:
    return linked("zero", noise["zero"]) + noise.get(_SHIFT, 0.0)


def with_zero_logits(noise: Noise, logits: Any) -> Noise:
    return {**noise, "zero": 0.5, _SHIFT: logits}


def with_mean_zero(noise: Noise, shifts: list[Floats], weights: Floats) -> Noise:
    """Return the parameters with `zero` at its weighted mean over these shifts of its log-odds."""
    logits = zero_logits(noise)
    mean = sum(w * expit(logits + shift) for shift, w in zip(shifts, weights, strict=True))
    return with_zero_logits(noise, logit(mean))
