"""Positive scalars such as a scale or sigma, each either fixed or learned under a hyperprior.

The default hyperpriors are plain tuples of numbers, so that holding one imports no JAX.
"""

import math
from numbers import Real
from typing import Any, NamedTuple

from bayesreg.arrays import Traced
from bayesreg.errors import InputError

# A number, one of the default hyperpriors below, or a NumPyro distribution.
Setting = Any
Distribution = Any


class HalfT(NamedTuple):
    """The absolute value of a Student-t variable. With df 1 it is the half-Cauchy."""

    df: float
    scale: float

    def distribution(self) -> Distribution:
        import numpyro.distributions as dist

        return dist.FoldedDistribution(dist.StudentT(self.df, 0.0, self.scale))

    def __str__(self) -> str:
        if self.df == 1:
            return f"half-Cauchy({self.scale:.4g})"
        return f"half-t({self.df:g}, {self.scale:.4g})"


class Gamma(NamedTuple):
    """The gamma distribution with mean shape / rate."""

    shape: float
    rate: float

    def distribution(self) -> Distribution:
        import numpyro.distributions as dist

        return dist.Gamma(self.shape, self.rate)

    def __str__(self) -> str:
        return f"Gamma({self.shape:g}, rate {self.rate:g})"


class GammaPower(NamedTuple):
    """The law of x when x^power is Gamma(shape, rate)."""

    shape: float
    rate: float
    power: float

    def distribution(self) -> Distribution:
        import numpyro.distributions as dist

        root = dist.transforms.PowerTransform(1 / self.power)
        return dist.TransformedDistribution(dist.Gamma(self.shape, self.rate), root)

    def __str__(self) -> str:
        return f"Gamma({self.shape:g}, rate {self.rate:g})^{1 / self.power:g}"


class LogUniform(NamedTuple):
    """The distribution whose logarithm is uniform between those of `low` and `high`."""

    low: float
    high: float

    def distribution(self) -> Distribution:
        import numpyro.distributions as dist

        return dist.LogUniform(self.low, self.high)

    def __str__(self) -> str:
        return f"log-uniform({self.low:g}, {self.high:g})"


class Uniform(NamedTuple):
    low: float
    high: float

    def distribution(self) -> Distribution:
        import numpyro.distributions as dist

        return dist.Uniform(self.low, self.high)

    def __str__(self) -> str:
        return f"uniform({self.low:g}, {self.high:g})"


def is_default(setting: Setting) -> bool:
    return isinstance(setting, HalfT | Gamma | LogUniform | Uniform)


def _is_plain(setting: Setting) -> bool:
    """Return whether it is one of the tuples above."""
    return is_default(setting) or isinstance(setting, GammaPower)


def is_learned(setting: Setting) -> bool:
    return setting is None or _is_plain(setting) or hasattr(setting, "log_prob")


def sample(name: str, setting: Setting) -> Traced:
    """A fixed setting's value, or a NumPyro site for a learned one."""
    import numpyro

    if not is_learned(setting):
        return setting
    return numpyro.sample(name, as_distribution(setting))


def as_distribution(learned: Setting) -> Distribution:
    """Return a default hyperprior as a NumPyro distribution, and the user's own as it is."""
    return learned.distribution() if _is_plain(learned) else learned


def checked(name: str, setting: Setting) -> Setting:
    """The user's setting, with a number as a float."""
    if isinstance(setting, GammaPower) and not (min(setting[:2]) > 0 and setting.power):
        raise InputError(f"{name}'s GammaPower needs a positive shape and rate, and a power but 0.")
    if setting is None or _is_plain(setting):
        return setting
    if is_learned(setting):
        _check_distribution(name, setting)
        return setting
    if getattr(setting, "shape", None) == ():
        setting = setting.item()
    if isinstance(setting, bool) or not isinstance(setting, Real):
        raise InputError(
            f"{name} must be a positive number, a NumPyro distribution or None (learned), "
            f"not {setting!r}."
        )
    if not 0 < float(setting) < math.inf:
        raise InputError(f"{name} must be positive and finite, not {setting}.")
    return float(setting)


def check_probability(name: str, setting: Setting, is_fixed: bool) -> None:
    top = getattr(getattr(setting, "support", None), "upper_bound", math.inf)
    if not (0 < float(setting) < 1 if isinstance(setting, Real) else top <= 1 and not is_fixed):
        either = "" if is_fixed else ", or a NumPyro distribution of one"
        raise InputError(f"{name} must be a number between 0 and 1{either}, not {setting!r}.")


def _check_distribution(name: str, distribution: Distribution) -> None:
    kind = type(distribution).__name__
    if distribution.shape() != ():
        raise InputError(f"{name} is one number, but its {kind} has shape {distribution.shape()}.")
    support = distribution.support
    if support.is_discrete or getattr(support, "lower_bound", -1) < 0:
        raise InputError(
            f"{name} needs a continuous distribution on positive numbers, which this {kind} is "
            "not. HalfNormal, LogNormal or Gamma would work."
        )


def describe(setting: Setting) -> str:
    """`= 2` or `~ half-t(3, 77)`, to follow the setting's name."""
    if not is_learned(setting):
        return f"= {setting:.4g}"
    return f"~ {setting if _is_plain(setting) else _name(setting)}"


def _name(distribution: Distribution) -> str:
    parts = [
        f"{key}={float(getattr(distribution, key)):.4g}"
        for key in distribution.arg_constraints
        if getattr(getattr(distribution, key, None), "ndim", 0) == 0 and hasattr(distribution, key)
    ]
    if not parts and hasattr(distribution, "base_dist"):
        parts = [_name(distribution.base_dist)]
    return f"{type(distribution).__name__}({', '.join(parts)})"
