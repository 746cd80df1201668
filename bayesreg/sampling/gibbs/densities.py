"""From the settings of priors and families to the densities that the kernels read."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bayesreg import hyper
from bayesreg.hyper import Setting
from bayesreg.priors.mixture import LocalScale, Spike
from bayesreg.sampling.gibbs.kernels import density as kinds
from bayesreg.sampling.gibbs.kernels.density import DensityTable, ScaleDensity
from bayesreg.sampling.gibbs.tables import REACH, tabulate

_NO_TABLE = DensityTable(np.zeros(2), np.zeros(2))


def _density(kind: int, typical: Any, shape: Any = 1.0, power: Any = 0.0) -> ScaleDensity:
    centre = math.log(typical)
    return ScaleDensity(kind, centre, float(shape), float(power), centre - REACH, centre + REACH)


def _gamma_power(shape: Any, rate: Any, power: float) -> ScaleDensity:
    return _density(kinds.GAMMA_POWER, (float(shape) / float(rate)) ** (1 / power), shape, power)


def _bounded(low: Any, high: Any, power: float) -> ScaleDensity:
    upper = math.log(high)
    lower = math.log(low) if low > 0 else upper - REACH
    centre = math.log((float(low) + float(high)) / 2) if power else (lower + upper) / 2
    return ScaleDensity(kinds.POWER, centre, 1.0, power, lower, upper)


_FORMS: dict[str, Callable[[Any], ScaleDensity]] = {
    "bayesreg.HalfT": lambda d: _density(kinds.HALF_T, d.scale, d.df),
    "bayesreg.CappedHalfCauchy": lambda d: _density(kinds.HALF_T, d.scale)._replace(
        upper=math.log(d.cap)
    ),
    "bayesreg.Gamma": lambda d: _gamma_power(d.shape, d.rate, 1),
    "bayesreg.GammaPower": lambda d: _gamma_power(d.shape, d.rate, d.power),
    "numpyro.HalfNormal": lambda d: _gamma_power(0.5, 0.5 / float(d.scale) ** 2, 2),
    "numpyro.HalfCauchy": lambda d: _density(kinds.HALF_T, d.scale),
    "numpyro.FoldedStudentT": lambda d: _density(kinds.HALF_T, d.base_dist.scale, d.base_dist.df),
    "numpyro.Exponential": lambda d: _gamma_power(1, d.rate, 1),
    "numpyro.Gamma": lambda d: _gamma_power(d.concentration, d.rate, 1),
    "numpyro.InverseGamma": lambda d: _gamma_power(d.concentration, d.rate, -1),
    "numpyro.LogNormal": lambda d: _density(kinds.LOG_NORMAL, math.exp(d.loc), d.scale),
    "numpyro.LogUniform": lambda d: _bounded(d.low, d.high, 0.0),
    "numpyro.Uniform": lambda d: _bounded(d.low, d.high, 1.0),
}
NUMPYRO_NAMES = [name.split(".")[1] for name in _FORMS if name.startswith("numpyro")]


def _form(setting: Setting) -> Callable[[Any], ScaleDensity] | None:
    """Found by name, so that NumPyro is not imported, and a subclass is not taken for its base."""
    kind = type(setting)
    name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
    if name == "numpyro.FoldedDistribution" and getattr(setting.base_dist, "loc", None) == 0:
        name = f"numpyro.Folded{type(setting.base_dist).__name__}"
    return _FORMS.get(name)


def is_known(setting: Setting) -> bool:
    return _form(setting) is not None or not hyper.is_learned(setting)


def density_of(setting: Setting) -> ScaleDensity:
    form = _form(setting)
    return _density(kinds.FIXED, setting) if form is None else form(setting)


def local_density(local: Any) -> tuple[ScaleDensity, DensityTable]:
    if isinstance(local, LocalScale):
        return tabulate(local)
    if isinstance(local, Spike):
        return _density(kinds.SPIKE, 1.0), _NO_TABLE
    return density_of(1.0 if local is None else local), _NO_TABLE


def can_draw(local: Any) -> bool:
    """Whether the kernels can draw from this density of the local scales."""
    if local is None or isinstance(local, LocalScale | Spike):
        return True
    if _form(local) is None:
        return False
    density = density_of(local)
    return (density.kind, density.shape, density.power) in (
        (kinds.HALF_T, 1, 0),
        (kinds.GAMMA_POWER, 1, 2),
    )
