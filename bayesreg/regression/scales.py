"""The scales at which a mode holds its other blocks: those of largest marginal likelihood."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bayesreg import hyper
from bayesreg.arrays import Floats
from bayesreg.errors import ConvergenceWarning, NoNoiseError, listing, option, warn
from bayesreg.hyper import Setting
from bayesreg.priors import Block, Gaussian, ScaledPrior
from bayesreg.priors.block import REST
from bayesreg.regression.marginal import MarginalLikelihood, Point
from bayesreg.regression.regression import Regression
from bayesreg.threads import running_jax, serial_blas

# An estimate of 0, or a correlation of 1, stops this far short, so that its prior has a density.
_NEARLY = 1e-8
_PROBE, _STEP = 0.05, 1e-6
# Over the sd of y. Below it the normal equations have too few digits.
LEAST_SIGMA = 1e-6


class _Unknown(NamedTuple):
    """A parameter as a function of sigma and of the optimiser's coordinates, which have bounds."""

    value: Callable[[Floats, float], Any]
    start: Floats
    bounds: Any = (-np.inf, np.inf)
    hyperprior: Setting = None


def scaled_blocks(regression: Regression) -> list[Block]:
    """Return the blocks that have a scale which lam does not set."""
    return [b for b in regression.blocks if b.key != REST and isinstance(b.prior, ScaledPrior)]


def learned(regression: Regression) -> list[str]:
    """Return the sites of those scales, and of the random effects', that are learned."""
    blocks = (b for b in scaled_blocks(regression) if hyper.is_learned(_prior(b).scale))
    return [b.site("scale") for b in blocks] + [x for b in regression.random for x in b.learned]


def point_of(fixed: Regression) -> Point:
    """Return the argument of the marginal likelihood, for a regression that learns nothing."""
    noise = fixed.likelihood.settings
    sds = [_sd(block, noise.get("sigma", 1.0)) for block in scaled_blocks(fixed)]
    return Point(noise, sds, fixed.random)


@serial_blas()
def maximise(marginal: MarginalLikelihood, tolerance: float = 1e-12) -> dict[str, Any]:
    """Return the best value of each learned parameter and scale, by the name of its site.

    A scale's coordinate has a sign, and the deviance is even in it. So an estimate of 0 is an
    ordinary minimum, and there is no plateau towards 0 on which a search could stall.
    """
    dense, unknowns = marginal.dense, dict(_unknowns(marginal.dense))
    edges = np.cumsum([unknown.start.size for unknown in unknowns.values()])

    def values(x: Floats) -> dict[str, Any]:
        named = {k: v for k, v in dense.likelihood.settings.items() if not hyper.is_learned(v)}
        for (name, unknown), own in zip(unknowns.items(), np.split(x, edges[:-1]), strict=True):
            named[name] = unknown.value(own.reshape(unknown.start.shape), named.get("sigma", 1.0))
        for block in dense.random:
            signs = [np.copysign(1, named.get(name, 1)) for name in block.scales]
            for name, (i, j) in zip(block.partials, block.entries, strict=True):
                named |= {name: named[name] * signs[i] * signs[j]} if name in named else {}
        return {k: v if k.startswith("partial[") else abs(v) for k, v in named.items()}

    def stated(x: Floats) -> float:
        named = values(x)
        return -2 * sum(
            _log_prior(u.hyperprior, named[k]) for k, u in unknowns.items() if u.hyperprior
        )

    def deviance(x: Floats) -> float:
        return marginal.deviance(point_of(dense.given(values(x)))) + stated(x)

    def with_gradient(x: Floats) -> tuple[float, Floats]:
        """In least squares the blocks' scales need no factorisation of their own."""
        value, slopes = marginal.slopes(point_of(dense.given(named := values(x))))
        # Under a plain Gaussian prior the sd is in proportion to the scale.
        sites = [isinstance(b.prior, Gaussian) and b.site("scale") for b in scaled_blocks(dense)]
        value, prior, gradient = value + stated(x), stated(x), np.empty(len(x))
        for i, name in enumerate(np.repeat(list(unknowns), np.diff(edges, prepend=0))):
            step = _STEP if x[i] + _STEP < bounds[i][1] else -_STEP
            moved = x + step * np.eye(len(x))[i]
            if name in sites and dense.likelihood.is_quadratic:
                b, ratio = sites.index(name), values(moved)[name] / named[name]
                change = slopes[b] * np.log(ratio) + stated(moved) - prior
            else:
                change = deviance(moved) - value
            gradient[i] = change / step
        return value, gradient

    if not unknowns:
        return {}
    start = np.concatenate([unknown.start.ravel() for unknown in unknowns.values()])
    bounds = [unknown.bounds for unknown in unknowns.values() for _ in range(unknown.start.size)]
    x, is_settled = _minimise(deviance, with_gradient, start, np.array(bounds), tolerance)
    best, least = values(x), 2 * LEAST_SIGMA * dense.likelihood.y_sd
    if dense.random and "sigma" in unknowns and best["sigma"] < least:
        raise NoNoiseError(
            f"With the random effects, the terms fit {listing(dense.recipe.responses)} to six "
            f"digits, so sigma cannot be estimated. Give {option('sigma=', '--sigma')}."
        )
    if not is_settled:
        warn(
            "The search for the sds and scales did not settle, so they may not be the best. Fix "
            "some of them through their priors, or simplify the random effects.",
            ConvergenceWarning,
        )
    return best


def _minimise(
    f: Callable[[Floats], float], with_gradient: Any, x: Floats, bounds: Floats, tolerance: float
) -> tuple[Floats, bool]:
    """Use L-BFGS-B, and then the simplex method if a step along some axis still gains.

    The first can stop where an sd is exactly 0, or where rounding spoils its differences.
    """
    from scipy.optimize import minimize

    options: dict[str, Any] = {"ftol": tolerance, "gtol": 1e-5, "maxls": 8, "maxcor": 20}
    best = minimize(with_gradient, x, jac=True, bounds=bounds, options=options)
    steps = np.vstack([np.eye(len(x)), -np.eye(len(x))]) * _PROBE
    near = (best.x + steps).clip(bounds[:, 0], bounds[:, 1])
    up, down = np.reshape([f(point) for point in near], (2, -1)) - f(best.x)
    least = max(1e-4, tolerance * abs(best.fun))
    # The parabola through an axis's three points may be lowest well to one side of the middle one.
    is_free = (near == best.x + steps).all(axis=1).reshape(2, -1).all(axis=0)
    tilt, bend = np.abs(up - down), up + down
    is_aside = is_free & (tilt > 0.4 * bend) & (tilt**2 > 8 * least * bend)
    if min(up.min(), down.min()) > -least and not (is_aside & (bend > 0)).any():
        return best.x, True
    simplex = np.vstack([best.x, best.x + 5 * steps[: len(x)]])
    options = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": 1e-3}
    best = minimize(f, best.x, method="Nelder-Mead", bounds=bounds, options=options)
    return best.x, best.success


def _unknowns(dense: Regression) -> Iterator[tuple[str, _Unknown]]:
    """The family's parameters come first, since scales are searched for in units of sigma."""
    likelihood = dense.likelihood
    for name in likelihood.learned:
        unit, ends = likelihood.range_of(name)
        # A structure with a level for each row may leave no noise at all.
        least = 1e-3 if any(block.structure for block in dense.random) else LEAST_SIGMA
        ends = np.log(unit * ends.clip(least * (name == "sigma")))
        yield name, _Unknown(_exp, np.log(np.array(likelihood.first_guess()[name])), ends)
    for block in scaled_blocks(dense):
        prior = _prior(block)
        if hyper.is_learned(prior.scale):
            unit = prior.scale_for(block.typical_sd * block.y_sd, block) / block.y_sd
            relative = bool(prior.relative or block.predictor)
            yield block.site("scale"), _scale(prior.scale, unit, relative)
    for random in dense.random:
        units = np.sqrt(np.sum(random.values**2, axis=0) / likelihood.n).clip(1e-100) ** -1
        for (name, setting), unit in zip(random.scales.items(), units, strict=True):
            if hyper.is_learned(setting):
                unit = unit / 4 / random.grouping.variance**0.5
                yield name, _scale(setting, unit, bool(random.grouping.predictor))
        for name in filter(random.partials.__contains__, random.learned):
            yield name, _Unknown(_correlation, np.array(0.5 if random.structure else 0.0))


def _correlation(x: Floats, _: float) -> float:
    return float(np.sin(x)) * (1 - _NEARLY)


def _scale(setting: Setting, unit: float, relative: bool) -> _Unknown:
    """A hyperprior of the user's counts as a density of the scale's logarithm."""

    def signed(x: Floats, sigma: float) -> float:
        size = np.hypot(np.sinh(x.clip(-30, 30)), _NEARLY)
        return float(np.copysign(size, x) * unit * (1 if relative else sigma))

    if hyper.is_default(setting):
        return _Unknown(signed, np.array(1.5))  # the first step has length 1, and must miss 0
    lower, upper = (getattr(setting.support, f"{end}_bound", None) for end in ("lower", "upper"))
    ends = np.log([lower or 1e-100, upper or 1e100]) + np.array([_NEARLY, -_NEARLY])
    grid = np.linspace(ends[0], ends[1], 401)
    return _Unknown(
        _exp, np.array(grid[np.argmax(_log_prior(setting, np.exp(grid)))]), ends, setting
    )


def _exp(x: Floats, _: float) -> Any:
    return np.exp(x) if x.ndim else float(np.exp(x))


def _log_prior(hyperprior: Setting, scale: Any) -> Any:
    with running_jax():
        return np.nan_to_num(hyperprior.log_prob(scale), nan=-np.inf) + np.log(scale)


def _sd(block: Block, sigma: float) -> float:
    """Return the typical size of a block's coefficients at its fixed scale."""
    from scipy.optimize import brentq

    prior = _prior(block)
    scale = prior.scale * (sigma if prior.relative else 1.0)
    if isinstance(prior, Gaussian):
        return float(scale / prior.scale_for(1.0, block))
    return np.exp(brentq(lambda x: np.log(prior.scale_for(np.exp(x), block) / scale), -300, 300))


def _prior(block: Block) -> ScaledPrior:
    assert isinstance(block.prior, ScaledPrior)
    return block.prior
