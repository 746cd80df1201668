"""Plug-in estimates, which do not depend on lambda: of the family's parameters, and of scales.

A mode holds sigma, df or a dispersion at these, and likewise the learned scale of every block
that lam does not move.
"""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.errors import NoNoiseError, listing, option
from bayesreg.memory import check_memory
from bayesreg.priors import Block, Uniform
from bayesreg.proximal import L1, L2, Penalty, Solution, Summand, lambda_max, solve
from bayesreg.regression import identify, passes, scales
from bayesreg.regression.expansion import Expansion
from bayesreg.regression.marginal import MarginalLikelihood
from bayesreg.regression.passes import Passes
from bayesreg.regression.regression import Regression

# An exact fit suggests sigma 0. This share of y's sd stands in for it.
EXACT_FIT_SIGMA = 1e-3
_MOST_UNPENALISED, _MOST_FILLED_IN, _WEAK_SD = 2000, 3e7, 3.0
# A thinned table keeps so many rows for each column.
_THINNED_ROWS = 300
_MOST_ROUNDS, _ROUGH_ROUNDS, _PATIENCE, _STEP = 30, 2, 4, 1e-5

_found: WeakKeyDictionary[Regression, dict[str, Any]] = WeakKeyDictionary()


def with_plugin_estimates(regression: Regression) -> Regression:
    """Return the regression in which nothing is learned but the scale that lam sets."""
    if not (scales.learned(regression) or regression.likelihood.learned):
        return regression
    if regression not in _found:
        regression.likelihood.hyperpriors()  # refuses a constant response
        identify.check(regression, "The fit has no solution", [])
        _found[regression] = _estimated(regression)
    return regression.given(_found[regression])


def _estimated(regression: Regression) -> dict[str, Any]:
    if passes.are_needed(regression):
        return _in_passes(regression)
    if not (scales.learned(regression) or regression.random):
        if not regression.likelihood.predictors:
            return first_fit(regression)[1]
        if not regression.family.quadratic and has_room(regression):
            return maximum_likelihood(regression)[1]
    return scales.maximise(marginal_likelihood(regression))


def on_subsample(regression: Regression) -> tuple[Passes, Floats, Penalty]:
    """Return the passes in which all is free, a start for theta, and the penalty that it has.

    That is none if the rows bear it, and otherwise a weak ridge.
    """
    likelihood, ridge = regression.likelihood, []
    if not has_room(regression):
        terms = np.arange(regression.units.first, regression.shape[0])
        weights = regression.by_column("column_sd")[terms] ** 2 / _WEAK_SD**2
        unit = likelihood.loss_unit({"sigma": likelihood.row_sd}) / likelihood.total
        unit /= likelihood.row_sd**2 if "sigma" in likelihood.settings else 1.0
        ridge = [Summand(terms, L2(weights), unit, True)]
    theta, noise = maximum_likelihood(regression, regression.add_up(ridge))
    for name in likelihood.learned:  # at an end of its range, it has no curvature
        low, high = np.multiply(*likelihood.range_of(name))
        noise[name] = np.clip(noise[name], 100 * low, 0.3 * high if high > 1 else high)[()]
    whole = replace(regression, is_centred=False).add_up(ridge)
    return Passes.of(regression, noise, likelihood.learned), theta, whole


def over_all_rows(regression: Regression) -> tuple[Passes, Floats]:
    """Return those passes, and the point that is best for all the rows."""
    own, theta, penalty = on_subsample(regression)
    if regression.likelihood.is_quadratic:
        return own, own.start(theta)
    return own, own.minimised(penalty, [(theta, own.start(theta), 0.0)])[0].expansion.point


def _in_passes(regression: Regression) -> dict[str, Any]:
    """Scales are those of the likelihood's expansion at the fit which they penalise."""
    own, point = over_all_rows(regression)
    noise = own.coordinates.noise_at(point)
    found = {name: noise[name] for name in regression.likelihood.learned}
    if not scales.learned(regression):
        return found

    def with_scales(expansion: Expansion) -> dict[str, Any]:
        normal = expansion.surrogate(regression, noise.get("sigma", 1.0))
        return dict(scales.maximise(marginal_likelihood(normal))) | found

    fixed = regression.given(first := with_scales(own.expansion(point)))
    if not has_room(regression) or (penalty := fixed.penalty()) is None:
        return first
    [fit] = passes.finished(fixed, [solve(fixed.problem(penalty), 0.0)])
    return with_scales(fit.expansion)


def marginal_likelihood(regression: Regression) -> MarginalLikelihood:
    """Return that of the scales which lam does not set. The other terms are taken to be flat.

    Where the rows do not bear all of those, it has the ones that the scaled lasso keeps.
    """
    rows, columns = regression.X.shape
    check_memory(32 * rows * columns, "An estimate of the scales", "the rows or terms")
    dense = regression.dense()
    blocks = scales.scaled_blocks(dense)
    scaled = np.hstack([np.arange(0), *(block.columns for block in blocks)])
    others = np.delete(np.arange(dense.shape[0]), scaled)
    if not has_room(regression, others):
        kept = first_fit(regression)[0].any(axis=1) | (dense.by_column("factors") == 0)
        for block in dense.blocks:
            kept[block.columns] |= block.prior.flat(block)
        others = others[kept[others]]
    flat = [dense.columns(others)]
    for block in blocks:
        if (basis := block.prior.basis(block)) is not None:
            flat.append(dense.columns(block.columns) @ basis[:, block.prior.flat(block)])
    return MarginalLikelihood(dense, np.hstack(flat), blocks)


def first_fit(regression: Regression, rough: bool = False) -> tuple[Floats, dict[str, Any]]:
    """Return theta, and a value for each of the family's parameters: its own, if it is fixed.

    With rows to spare this is joint maximum likelihood without a penalty. Otherwise it is the
    scaled lasso (Sun and Zhang, 2012), whose lambda is sqrt(2 log(p) / n) times the root mean
    square of the rows' scores. It leaves out any random effects, and any other predictors.
    A `rough` fit stops after a few rounds, which will do for a chain's start.
    """
    regression = replace(regression, random=())
    if regression.likelihood.predictors:
        theta, (mean, own) = np.zeros(regression.shape), _of_the_mean(regression)
        theta[own], noise = first_fit(mean, rough)
        return theta, noise
    if has_room(regression):
        return maximum_likelihood(regression, rounds=_ROUGH_ROUNDS if rough else _MOST_ROUNDS)
    noise = regression.likelihood.first_guess()
    terms = np.arange(regression.units.first, regression.shape[0])
    penalty = regression.add_up([Summand(terms, L1(regression.by_column("column_sd")[terms]))])
    problem = regression.problem(penalty, noise)
    fit = solve(problem, lambda_max(problem))
    for _ in range(10):
        noise = _noise_estimates(regression, regression.theta(fit), noise)
        lam = _universal_lam(regression, regression.theta(fit), noise)
        fit = solve(regression.problem(penalty, noise), lam, fit)
    return regression.theta(fit), noise


def maximum_likelihood(
    regression: Regression, penalty: Penalty | None = None, rounds: int = _MOST_ROUNDS
) -> tuple[Floats, dict[str, Any]]:
    """Return the `first_fit` of a regression that has room, with its other predictors too.

    It takes theta and the parameters in turn. That is slow where they are correlated, so every few
    rounds it searches their profile.
    """
    regression = replace(regression, random=())
    noise, flat = regression.likelihood.first_guess(), penalty or regression.add_up([])
    fit: Any = None
    for done in range(1, 1 + rounds):
        fit = solve(regression.problem(flat, noise), 0.0, fit)
        before, noise = noise, _noise_estimates(regression, regression.theta(fit), noise)
        if regression.likelihood.is_quadratic or _are_close(noise, before):
            break
        if done % _PATIENCE == 0:
            noise = _best_of_profile(regression, flat, noise, fit)
    return regression.theta(fit), noise


def _best_of_profile(
    regression: Regression, penalty: Penalty, noise: dict[str, Any], fit: Solution
) -> Any:
    """At the best theta, the profile's gradient is the likelihood's."""
    from scipy.optimize import minimize

    likelihood = regression.likelihood
    names = [name for name in likelihood.learned if np.ndim(noise[name]) == 0]

    def at(logs: Floats) -> dict[str, Any]:
        return noise | dict(zip(names, np.exp(logs).tolist(), strict=True))

    def loss(logs: Floats) -> tuple[float, Floats]:
        problem = regression.problem(penalty, at(logs))
        eta = regression.eta(regression.theta(solve(problem, 0.0, fit)))
        points = logs + _STEP * np.vstack([0 * logs, np.eye(len(logs)), -np.eye(len(logs))])
        value, *moved = (-likelihood.log_density(eta, at(point)) for point in points)
        return value, np.subtract(*np.reshape(moved, (2, -1))) / (2 * _STEP)

    start = np.log([noise[name] for name in names])
    ends = np.log([np.multiply(*likelihood.range_of(name)) for name in names]).reshape(-1, 2)
    bounds = np.column_stack([ends[:, 0], ends[:, 1] - _STEP]).clip(
        start[:, None] - 2, start[:, None] + 2
    )
    options = {"ftol": 1e-15, "gtol": 1e-7, "maxiter": 30}
    return at(minimize(loss, start, jac=True, bounds=bounds, options=options).x) if names else noise


def with_held_estimates(regression: Regression) -> Regression:
    """Return the regression in which the family's `estimates` are fixed, from a few first fits."""
    likelihood, family = regression.likelihood, regression.family
    if not (names := [name for name, value in likelihood.held.items() if value is None]):
        return regression
    guess = likelihood.first_guess()
    held = {name: guess[name] for name in names}
    for _ in range(_MOST_ROUNDS):
        theta, noise = first_fit(regression.fixed(guess | held))
        residuals = (likelihood.y - regression.eta(theta))[:, 0]
        for block in regression.random:  # the larger levels' means are no part of the noise
            counts = np.bincount(block.level)[block.level]
            means = np.bincount(block.level, residuals)[block.level] / counts
            residuals = (residuals - means * (counts > 2)) / np.sqrt(1 - (counts > 2) / counts)
        before, held = held, family.estimates(residuals, int(np.count_nonzero(theta)), noise)
        if all(0.7 < held[name] / before[name] < 1.4 for name in names):
            break
    return regression.fixed(held)


def _are_close(noise: dict[str, Any], before: dict[str, Any]) -> bool:
    return all(np.allclose(noise[name], before[name], 2e-7, 0) for name in noise)


def _of_the_mean(regression: Regression) -> tuple[Regression, Bools]:
    """Return the regression without its other predictors, and which columns it keeps."""
    likelihood, X = regression.likelihood, np.asarray(regression.X)
    rows = len(likelihood.y)
    own, offset = ~np.asarray(X[rows:].any(axis=0)), likelihood.offset
    likelihood = replace(likelihood, predictors=(), offset=None)
    likelihood = likelihood if offset is None else likelihood.shifted(offset[:rows])
    kept = (block.take(own[block.columns]) for block in regression.blocks)
    blocks = tuple(replace(block, columns=own.cumsum()[block.columns] - 1) for block in kept)
    return replace(regression, X=X[:rows, own], likelihood=likelihood, blocks=blocks), own


def with_sigma_each(regression: Regression) -> Regression:
    """Return the regression that is sampled, in which several responses each learn a sigma.

    If no prior is in the units of y, each response is divided by its share of a first estimate.
    A relative scale is then relative to about its own sigma.
    """
    likelihood = regression.likelihood
    if regression.shape[1] == 1 or "sigma" not in likelihood.learned or likelihood.nuisance:
        return regression
    weights = 1.0 if likelihood.multipliers is None else likelihood.multipliers
    sizes = np.sqrt(np.sum(weights * likelihood.y**2, axis=0))
    alike = _divided(regression, np.where(sizes > 0, sizes, 1.0) / (sizes.max() or 1.0))
    residuals = alike.likelihood.y - alike.eta(first_fit(alike)[0])
    left = np.sqrt(np.sum(weights * residuals**2, axis=0)) * alike.units.y_scale
    if exact := np.array(regression.recipe.responses)[left <= 1e-11 * sizes].tolist():
        raise NoNoiseError(
            f"{listing(exact)} is constant, or the terms fit it exactly, so there is no noise to "
            f"learn its sigma from. Leave it out, or give {option('sigma=', '--sigma')}."
        )
    spreads = left / np.exp(np.log(left).mean())
    if all(map(_is_free_of_units, regression.blocks)) and not regression.units.loc.any():
        # The default's weak prior must be wide enough for every response as it now stands.
        widest = float(np.max(sizes / spreads) / likelihood.total**0.5)
        blocks = tuple(replace(block, eta_sd=widest) for block in regression.blocks)
        regression = replace(_divided(regression, spreads), blocks=blocks)
        spreads = np.ones(len(spreads))
    return replace(
        regression, likelihood=replace(regression.likelihood, spreads=spreads, proper=True)
    )


def _divided(regression: Regression, y_scale: Floats) -> Regression:
    likelihood = replace(regression.likelihood, y=regression.likelihood.y / y_scale)
    return replace(
        regression, likelihood=likelihood, units=replace(regression.units, y_scale=y_scale)
    )


def _is_free_of_units(block: Block) -> bool:
    if isinstance(prior := block.prior, Uniform):
        return bool(np.isin(prior.bounds(block), (-np.inf, 0, np.inf)).all())
    return bool(getattr(prior.mixture(block) or prior, "relative", False))


def thinned(regression: Regression) -> Regression | None:
    """Return it on a small share of its rows, if those are plenty and bear an unpenalised fit."""
    X = regression.X
    step = X.shape[0] // max(_THINNED_ROWS * X.shape[1], 20_000)
    if step < 4 or not (isinstance(X, np.ndarray) and regression.likelihood.has_plain_rows):
        return None
    likelihood = regression.likelihood.every(step)
    some = replace(regression, X=np.asfortranarray(X[::step]), likelihood=likelihood, random=())
    return some if has_room(some) else None


def has_room(regression: Regression, columns: Ints | None = None) -> bool:
    """Return whether the rows bear an unpenalised fit of these columns: by default, all."""
    columns = np.arange(regression.X.shape[1]) if columns is None else columns
    columns = columns[columns >= regression.units.first]
    p = len(columns)
    needed = min(2 * p + 2, p + 11) if regression.likelihood.is_quadratic else 2 * p + 2
    if regression.likelihood.n < needed or p > _MOST_UNPENALISED:
        return False
    if not isinstance(regression.X, np.ndarray) and p * regression.X.shape[0] > _MOST_FILLED_IN:
        return False
    if 2 * p > regression.shape[0] and thinned(regression):
        return True
    X = regression.columns(columns)
    return identify.obstacle(regression, X, [""] * p, np.zeros(p, dtype=int)) is None


def _universal_lam(regression: Regression, theta: Floats, noise: dict[str, Any]) -> float:
    likelihood = regression.likelihood
    weights = 1.0 if likelihood.multipliers is None else likelihood.multipliers
    scores = likelihood.score(regression.eta(theta), noise) * likelihood.loss_unit(noise)
    spread = np.sqrt(np.sum(scores**2 / weights) / (likelihood.total * theta.shape[1]))
    sd = likelihood.row_sd
    least = EXACT_FIT_SIGMA * (likelihood.loss_unit({"sigma": sd}) / sd if "sigma" in noise else 1)
    p = regression.shape[0] - regression.units.first
    return max(spread, least) * np.sqrt(2 * np.log(p + 1) / likelihood.total)


def _noise_estimates(
    regression: Regression, theta: Floats, noise: dict[str, Any]
) -> dict[str, Any]:
    """A quadratic family's sigma is corrected for the coefficients in the fit."""
    from scipy.optimize import minimize_scalar

    likelihood, eta, noise = regression.likelihood, regression.eta(theta), dict(noise)
    y_sd, k = likelihood.y_sd or 1.0, theta.shape[1]
    for name in likelihood.learned:
        values = np.array(noise[name], dtype=float)
        unit, ends = likelihood.range_of(name)
        if regression.likelihood.is_quadratic:
            used = np.count_nonzero(theta[regression.units.first :]) / k + regression.units.first
            squares = -2 * likelihood.log_density(eta, {name: 1.0}) / k
            values[()] = np.sqrt(squares / max(likelihood.n - used, 1))
        for index in () if regression.likelihood.is_quadratic else np.ndindex(values.shape):

            def loss(log_value: float, name: str = name, at: Any = (values, index, unit)) -> float:
                at[0][at[1]] = at[2] * np.exp(log_value)
                return -likelihood.log_density(eta, noise | {name: at[0]})

            loss(minimize_scalar(loss, bounds=np.log(ends), options={"xatol": 1e-9}).x)
        if name == "sigma" and values < 1e-10 * y_sd:
            values[()] = EXACT_FIT_SIGMA * y_sd
        noise[name] = values if values.ndim else float(values)
    return noise
