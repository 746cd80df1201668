"""A likelihood that is not the data's own, adjusted to have the spread of the sandwich estimate.

Under sampling weights or a working likelihood, the estimate t has the variance H^-1 J H^-1, where H
is the likelihood's curvature and J the variance of its score. The likelihood at t + C (theta - t)
has the same maximum, and the curvature C'HC. So C is chosen to make that H J^-1 H (Chandler and
Bate, 2007). The result is again a regression, on the columns X C with an offset, and so serves
every prior. Where eta has several columns C mixes them, and the likelihood applies it as `Mixing`.

H and J are for theta alone: as it moves, the family's parameters and any random effects follow.
"""

from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular

from bayesreg.arrays import Floats
from bayesreg.errors import InputError, option, warn
from bayesreg.families.base import Noise
from bayesreg.families.mixing import Mixing
from bayesreg.families.parameters import linked, unlinked
from bayesreg.formula import Design
from bayesreg.proximal import solve
from bayesreg.regression import estimates, scales
from bayesreg.regression.construction import with_rows
from bayesreg.regression.marginal import MarginalLikelihood
from bayesreg.regression.regression import Regression
from bayesreg.regression.working import Working, sparse_solver

_STEP, _LARGEST_FACTOR = 1e-3, 2.5


class Sandwich(NamedTuple):
    """H and J are in the directions of theta that count, which are the columns of the `basis`."""

    rows: Regression
    theta: Floats
    basis: Floats
    H: Floats
    J: Floats
    power: float  # to which the likelihood is raised first


_found: WeakKeyDictionary[Regression, Sandwich] = WeakKeyDictionary()


def is_asked(regression: Regression) -> bool:
    return regression.design.weight_type == "sampling" or regression.likelihood.is_working


def applies(regression: Regression) -> bool:
    """Return whether the model asks for the adjustment, and the data allow it."""
    possible = isinstance(regression.design, Design)
    if not (is_asked(regression) and possible and estimates.has_room(regression)):
        return False
    return bool(np.isfinite(_factor(regression, regression.shape[0])))


def adjusted(regression: Regression, dense: Regression) -> Regression:
    """Return `dense`, the regression's dense form, with the adjustment if the data allow one."""
    if not applies(regression):
        if regression.likelihood.is_working:
            raise InputError(
                f"The {regression.family.name} family's intervals come from the sandwich estimate, "
                "which needs independent columns and two rows for each, with one on either side of "
                "the fit. Take the modes, as by "
                f"{option('cross_validate(model)', 'bayesreg path --cv')}, or fewer terms."
            )
        warn(
            "The sandwich estimate needs the rows in memory, and "
            "enough of them for an unpenalised fit. Here the intervals allow only for the "
            f"effective sample size of the weights, {regression.likelihood.n:,.0f}, and not for "
            "weights that depend on y."
        )
        return dense
    rows, theta, basis, H, J, power = _sandwich(regression)
    C = solve_triangular(cholesky(H), cholesky(H @ np.linalg.solve(J, H)))
    if theta.shape[1] == 1:
        likelihood = _raised(dense, power).likelihood.shifted(dense.X @ (theta - C @ theta))
        return replace(dense, X=dense.X @ C, likelihood=likelihood)
    X = np.asarray(rows.X)
    mixing = Mixing(X, basis @ (C - np.eye(len(C))) @ basis.T, np.linalg.pinv(X), X @ theta)
    return replace(rows, likelihood=replace(rows.likelihood, mixing=mixing)).dense()


def loo_bias(regression: Regression, draws: Floats) -> float:
    """Return about how far PSIS-LOO's elpd is above the truth, for these draws of theta.

    Its weights move the posterior mean by S s for a row with score s, where S is the posterior's
    covariance. Leaving the row out moves it by S H J^-1 s. Over all rows that is tr((H - J) S).
    """
    if not applies(regression):
        return 0.0
    *_, basis, H, J, power = _sandwich(regression)
    covariance = np.cov(draws.reshape(-1, len(basis)) @ basis, rowvar=False)
    return float(np.sum((H / power - J / power**2) * covariance))


def _sandwich(regression: Regression) -> Sandwich:
    """A working likelihood is first raised to the power that leaves C near 1.

    It is far from quadratic beyond the range of t, and random effects get no other adjustment.
    """
    if regression not in _found:
        rows, power = with_rows(regression), 1.0
        if regression.likelihood.is_working:
            *_, H, J, _ = _estimated(replace(rows, random=()))
            power = float(np.trace(H) / np.trace(J) * _factor(rows, rows.shape[0]))
        _found[regression] = _estimated(_raised(rows, power), power)
    return _found[regression]


def _factor(regression: Regression, terms: float) -> float:
    likelihood = regression.likelihood
    return regression.family.sandwich_factor(terms, likelihood.n, likelihood.settings)


def _raised(rows: Regression, power: float) -> Regression:
    if power == 1:
        return rows
    weights = power * rows.likelihood.row_weights[:, None]
    return replace(rows, likelihood=replace(rows.likelihood, weights=weights))


def _unpenalised(rows: Regression) -> tuple[Regression, Floats, Floats]:
    """Return the regression at its estimates, theta and eta."""
    if not rows.random:
        theta, noise = estimates.maximum_likelihood(rows)
        return rows.fixed(noise), theta, rows.eta(theta)
    dense = replace(rows, blocks=()).dense()
    best = scales.maximise(MarginalLikelihood(dense, np.asarray(dense.X), []), 1e-7)
    fixed = rows.given(best)
    fit = solve(fixed.problem(fixed.add_up([])), 0.0)
    return fixed, fixed.theta(fit), fixed.eta(fixed.theta(fit), fixed.effects(fit))


def _estimated(rows: Regression, power: float = 1.0) -> Sandwich:
    """The family's curvature may be only a bound, and its rows may share a baseline.

    So H and J come from differences, in which any baseline follows.
    """
    (fixed, theta, eta), likelihood = _unpenalised(rows), rows.likelihood
    noise, X = rows.family.blurred(fixed.likelihood.settings), np.asarray(rows.X)
    axes, h = likelihood.principal_curvatures(eta, noise)
    X, followers, leverages = _beside_effects(fixed, X, h.mean(axis=1))
    free = [] if likelihood.is_quadratic or rows.likelihood.is_working else _interior(rows, noise)

    def terms(eta: Floats, noise: Noise) -> Floats:
        return likelihood.rowwise(rows.family.row_terms, eta, noise).sum(axis=1)

    def slopes(eta: Floats, noise: Noise) -> Floats:
        own = (_difference(terms, eta, noise, 0.0, name).sum() for name in free)
        return np.append(X.T @ likelihood.score(eta, noise) @ axes, list(own))

    changes, scores = [], []
    moves: list[Any] = [(np.outer(column, axis), None) for column in X.T for axis in axes.T]
    for move, name in [*moves, *((0 * eta, name) for name in free)]:
        size = np.sqrt(np.sum((move @ axes) ** 2 * h) / likelihood.n) or 1.0
        changes.append(-size * _difference(slopes, eta, noise, move / size, name))
        scores.append(size * _difference(terms, eta, fixed.likelihood.settings, move / size, name))
    H, size = (np.array(changes) + np.transpose(changes)) / 2, len(moves)
    alone = np.vstack([np.eye(size), -np.linalg.pinv(H[size:, size:]) @ H[size:, :size]])
    effects = np.kron(followers.T @ followers, np.eye(axes.shape[1]))
    H, scored = alone.T @ H @ alone + effects, np.transpose(scores) @ alone
    J, inverse = scored.T @ scored + effects, np.linalg.inv(H)
    # A row pulls the fit towards itself, which hides the share `leverage` of its score's variance.
    # That share is restored as the model expects it, so a level with one row keeps its doubt.
    weights = np.resize(likelihood.row_weights, len(X)) / power
    for c, own_h in enumerate(h.T):
        at = np.ix_(*[np.arange(c, len(H), h.shape[1])] * 2)
        leverage = Working(X, own_h, 0 * own_h).leverages(inverse[at]) + leverages
        J[at] += X.T * (leverage * weights * own_h) @ X
    terms_used = len(theta) + np.sum(leverages)
    J *= min(_factor(rows, terms_used), _LARGEST_FACTOR)
    return Sandwich(rows, theta, np.kron(np.eye(len(theta)), axes), H, J, power)


def _difference(function: Any, eta: Floats, noise: Noise, move: Any, name: str | None) -> Floats:
    """Return its derivative along a move of eta, or in a parameter on the scale of its link."""

    def at(step: float) -> Floats:
        moved = {} if name is None else {name: unlinked(name, linked(name, noise[name]) + step)}
        return function(eta + step * move, {**noise, **moved})

    return (at(_STEP) - at(-_STEP)) / (2 * _STEP)


def _interior(rows: Regression, noise: Noise) -> list[str]:
    """Return the learned parameters whose estimates are not at an end of their range."""
    likelihood = rows.likelihood
    ends = {name: np.multiply(*likelihood.range_of(name)) for name in likelihood.learned}
    inside = (
        k
        for k, (low, high) in ends.items()
        if np.all((100 * low < noise[k]) & (noise[k] < 0.99 * high))
    )
    return [name for name in inside if np.ndim(noise[name]) == 0]


def _beside_effects(fixed: Regression, X: Floats, h: Floats) -> tuple[Floats, Floats, Any]:
    """Return X less what the standardised effects take up, those effects, and their leverages."""
    if not fixed.random:
        return X, X[:0], 0.0
    Z = sparse.hstack([block.indicators(block.root()) for block in fixed.random], "csr")
    _, ZX, ZZ = Working(X, h, 0 * h).grams(Z)
    followers = sparse_solver(ZZ, [block.size for block in fixed.random])[0](ZX)
    return X - Z @ followers, followers, h * (Z.power(2) @ (1 / (1 + ZZ.diagonal())))
