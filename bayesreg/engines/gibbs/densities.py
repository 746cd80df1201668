"""From the settings of priors and families to the densities that the kernels read."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bayesreg import hyper
from bayesreg.arrays import Floats, Records
from bayesreg.engines.gibbs.kernels import density as kinds
from bayesreg.engines.gibbs.kernels.density import ScaleDensity
from bayesreg.engines.gibbs.kernels.state import PARAMETER
from bayesreg.engines.gibbs.tables import REACH, mass_out_of_reach, tabulate
from bayesreg.families.likelihood import Likelihood
from bayesreg.hyper import Setting
from bayesreg.priors.mixture import RAYLEIGH, Chi, LocalScale, Mixture, Net, Spike
from bayesreg.threads import running_jax

# A learned shape takes this many values, between these quantiles of its hyperprior.
_SHAPES, _TAIL = 81, 1e-4
# One shape speaks for a run of this many, in judging whether tables can hold the tails.
_RUN = 9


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


@lru_cache(8)
def _curve(law: LocalScale) -> ScaleDensity:
    median = np.median(law.draw(np.random.default_rng(0), 99))
    density = _density(kinds.CURVE, median, math.asinh(REACH))
    logs = density.centre + np.sinh(np.linspace(-1, 1, kinds.CURVE_POINTS) * density.shape)
    return density._replace(curve=np.maximum(law.log_density(np.exp(logs)) + logs, -1e100))


_FORMS: dict[str, Callable[[Any], ScaleDensity]] = {
    "bayesreg.HalfT": lambda d: _density(kinds.HALF_T, d.scale, d.df),
    "bayesreg.CappedHalfCauchy": lambda d: _density(kinds.HALF_T, d.scale)._replace(
        upper=math.log(d.cap)
    ),
    "bayesreg.Gamma": lambda d: _gamma_power(d.shape, d.rate, 1),
    "bayesreg.GammaPower": lambda d: _gamma_power(d.shape, d.rate, d.power),
    "bayesreg.Uniform": lambda d: _bounded(d.low, d.high, 1.0),
    "bayesreg.LocalScale": _curve,
    "numpyro.HalfNormal": lambda d: _gamma_power(0.5, 0.5 / float(d.scale) ** 2, 2),
    "numpyro.HalfCauchy": lambda d: _density(kinds.HALF_T, d.scale),
    "numpyro.FoldedStudentT": lambda d: _density(kinds.HALF_T, d.base_dist.scale, d.base_dist.df),
    "numpyro.Exponential": lambda d: _gamma_power(1, d.rate, 1),
    "numpyro.Gamma": lambda d: _gamma_power(d.concentration, d.rate, 1),
    "numpyro.PowerOfGamma": lambda d: _gamma_power(
        d.base_dist.concentration, d.base_dist.rate, 1 / float(d.transforms[0].exponent)
    ),
    "numpyro.InverseGamma": lambda d: _gamma_power(d.concentration, d.rate, -1),
    "numpyro.LogNormal": lambda d: _density(kinds.LOG_NORMAL, math.exp(d.loc), d.scale),
    "numpyro.LogUniform": lambda d: _bounded(d.low, d.high, 0.0),
    "numpyro.Uniform": lambda d: _bounded(d.low, d.high, 1.0),
}
NUMPYRO_NAMES = [x.split(".")[1] for x in _FORMS if x.startswith("numpyro") and "PowerOf" not in x]


def _form(setting: Setting) -> Callable[[Any], ScaleDensity] | None:
    """Found by name, so that NumPyro is not imported, and a subclass is not taken for its base."""
    kind = type(setting)
    name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
    if name == "numpyro.FoldedDistribution" and getattr(setting.base_dist, "loc", None) == 0:
        name = f"numpyro.Folded{type(setting.base_dist).__name__}"
    is_root = [type(x).__name__ for x in getattr(setting, "transforms", ())] == ["PowerTransform"]
    if name == "numpyro.TransformedDistribution" and is_root:
        name = f"numpyro.PowerOf{type(setting.base_dist).__name__}"
    return _FORMS.get(name)


def is_known(setting: Setting) -> bool:
    is_scalar = not getattr(setting, "batch_shape", ())
    return (_form(setting) is not None and is_scalar) or not hyper.is_learned(setting)


def density_of(setting: Setting) -> ScaleDensity:
    form = _form(setting)
    return _density(kinds.FIXED, setting) if form is None else form(setting)


def parameters_of(
    likelihood: Likelihood, corrected: bool
) -> tuple[ScaleDensity, Records, dict[str, Any]]:
    """Return the density of the regression's sigma, a PARAMETER for each other, and their indices.

    The sigma of a working Gaussian is fixed, so in a `corrected` chain the family's is among those.
    """
    sigma = density_of(1.0)
    rows: list[tuple[Any, float, bool]] = []
    named: dict[str, Any] = {}
    for name, setting in likelihood.hyperpriors().items():
        density = density_of(setting)
        if name == "sigma" and density.kind != kinds.FIXED:
            # Below the rounding error of y, a residual means nothing.
            floor = math.log(max(1e-15 * float(np.abs(likelihood.y).max()), 1e-300))
            density = density._replace(lower=max(density.lower, min(floor, density.centre)))
        if name == "sigma" and not corrected:
            sigma = density
        else:
            named[name] = len(rows)
            rows.append((tuple(density), name == "sigma", False))
    for name, typical in likelihood.nuisance.items():
        named[name] = slice(len(rows), len(rows) + len(typical))
        for x in typical:
            flat = _density(kinds.POWER, x, power=1.0)
            rows.append((tuple(_gamma_power(2, 2 / x, 1) if likelihood.proper else flat), 0, True))
    return sigma, np.array(rows, PARAMETER), named


class Local(NamedTuple):
    """A block's local scales. With a learned shape there is a table for each of its values."""

    density: ScaleDensity
    tables: Floats = np.zeros((0, 2, 2))
    log_masses: Floats = np.zeros(0)  # of each value under the hyperprior
    edges: Floats | None = None  # of the cells of log(shape), whose middles are those values


def local_density(mixture: Mixture) -> Local:
    if mixture.shape is not None:
        edges, log_masses = _cells(mixture.shape)
        products = tuple(map(mixture.laws, np.exp((edges[1:] + edges[:-1]) / 2).tolist()))
        return Local(*tabulate(products), log_masses, edges)
    if _needs_table(mixture):
        return Local(*tabulate((mixture.laws(),)), np.zeros(1))
    if isinstance(mixture.local, Spike):
        return Local(_density(kinds.SPIKE, 1.0))
    if isinstance(mixture.local, Chi | Net):
        return Local(density_of(RAYLEIGH))
    return Local(density_of(1.0 if mixture.local is None else mixture.local))


def can_draw(mixture: Mixture) -> bool:
    """Return whether the kernels can draw the local scales."""
    return not _needs_table(mixture) or mixture.has_simple_laws


def mass_cut_off(mixture: Mixture, terms: int) -> float:
    """Return roughly the probability that any term's local scale is too large for its table."""
    if not _needs_table(mixture):
        return 0.0
    shapes, masses = np.ones(1), np.ones(1)
    if mixture.shape is not None:
        edges, log_masses = _cells(mixture.shape)
        runs = np.arange(0, _SHAPES, _RUN)
        shapes, masses = np.exp(edges[runs + _RUN // 2]), np.add.reduceat(np.exp(log_masses), runs)
    each = [sum(map(mass_out_of_reach, mixture.laws(shape))) for shape in shapes.tolist()]
    return float(masses @ np.minimum(terms * np.array(each), 1))


def _needs_table(mixture: Mixture) -> bool:
    local = mixture.local
    plain = local is None or isinstance(local, Spike | Chi | Net) or _has_own_draws(local)
    return mixture.shape is not None or not plain


def _has_own_draws(local: Any) -> bool:
    """A half-Cauchy and a Rayleigh need no table."""
    if _form(local) is None or isinstance(local, LocalScale):
        return False
    density = density_of(local)
    form = density.kind, density.shape, density.power
    return form in ((kinds.HALF_T, 1, 0), (kinds.GAMMA_POWER, 1, 2))


@lru_cache(8)
def _cells(hyperprior: Any) -> tuple[Floats, Floats]:
    """Return even cells in log(shape) and their log masses. The outer two take in the tails."""
    if isinstance(hyperprior, hyper.LogUniform):  # which needs no JAX
        edges = np.log(np.geomspace(hyperprior.low, hyperprior.high, _SHAPES + 1))
        return edges, np.full(_SHAPES, -np.log(_SHAPES))
    grid = np.linspace(-25, 25, 100_001)
    with running_jax():
        grid = grid[np.asarray(hyperprior.support.check(np.exp(grid)))]
        logs = np.asarray(hyperprior.log_prob(np.exp(grid))) + grid
    cumulative = np.exp(logs - logs.max()).cumsum()
    cumulative /= cumulative[-1]
    low, high = grid[np.searchsorted(cumulative, [_TAIL, 1 - _TAIL])]
    edges = np.linspace(low, high, _SHAPES + 1)
    shares = np.r_[0, np.interp(edges[1:-1], grid, cumulative), 1]
    return edges, np.log(np.diff(shares).clip(1e-300))
