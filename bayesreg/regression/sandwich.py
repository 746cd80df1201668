"""A likelihood that is not the data's own, adjusted to have the spread of the sandwich estimate.

The estimate t has the variance H^-1 J H^-1 of `robust`. The likelihood at t + C (theta - t) has the
same maximum, and the curvature C'HC. So C is chosen to make that H J^-1 H (Chandler and Bate,
2007). The result is again a regression, on the columns X C with an offset, and so serves every
prior. Where eta has several columns C mixes them, and the likelihood applies it as a `Mixing`.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from bayesreg.arrays import Floats, Traced
from bayesreg.errors import InputError, option, warn
from bayesreg.families.mixing import Mixing
from bayesreg.families.parameters import linked, unlinked
from bayesreg.formula import Design
from bayesreg.regression import default, estimates
from bayesreg.regression.expansion import Expansion
from bayesreg.regression.regression import Regression
from bayesreg.regression.robust import (
    Sandwich,
    clusters_of,
    estimated,
    over_partitions,
    small_sample_factor,
    steadied,
)
from bayesreg.regression.rows import with_rows

_LEAST_CLUSTERS = 5
_found: WeakKeyDictionary[Regression, Sandwich] = WeakKeyDictionary()


def is_asked(regression: Regression) -> bool:
    is_weighted = regression.design.weight_type == "sampling"
    return is_weighted or regression.recipe.robust or regression.likelihood.is_working


def applies(regression: Regression) -> bool:
    """Return whether the model asks for the adjustment, and the data allow it."""
    return is_asked(regression) and isinstance(regression.design, Design) and _allowed(regression)


def _allowed(regression: Regression) -> bool:
    factor = small_sample_factor(regression, regression.shape[0])
    return estimates.has_room(regression) and bool(np.isfinite(factor))


def _go_without(regression: Regression) -> None:
    """Refuse a model that the data allow no adjustment, or warn where that does less harm."""
    if regression.likelihood.is_working:
        raise InputError(
            f"The {regression.family.name} family's intervals come from the sandwich estimate, "
            "which needs independent columns and two rows for each, with one on either side of "
            "the fit. Take the modes, as by "
            f"{option('cross_validate(model)', 'bayesreg path --cv')}, or fewer terms."
        )
    if regression.recipe.robust:
        raise InputError(
            "The sandwich estimate needs an unpenalised fit, and so independent columns, two "
            "rows for each, and no separation. Use fewer terms, or model the noise instead: by "
            "(1 | g) for clusters, or by a formula for an uneven spread."
        )
    warn(
        "The sandwich estimate needs enough rows for an unpenalised fit. Here the intervals allow "
        f"only for the effective sample size of the weights, {regression.likelihood.n:,.0f}, and "
        "not for weights that depend on y."
    )


def in_passes(regression: Regression) -> Expansion | None:
    """Return the normal likelihood with the sandwich's spread, for a table in partitions."""
    if not _allowed(regression):
        _go_without(regression)
        return None
    return over_partitions(regression)


def adjusted(regression: Regression, dense: Regression) -> Regression:
    """Return `dense`, the regression's dense form, with the adjustment if the data allow one."""
    if not applies(regression):
        _go_without(regression)
        return dense
    labels = clusters_of(regression)
    if labels is not None and (count := labels.max() + 1) < _LEAST_CLUSTERS:
        raise InputError(
            f"{count} clusters are too few to measure how they vary: the least is "
            f"{_LEAST_CLUSTERS}. Give each its own term, as with C(g), and leave cluster out."
        )
    _, theta, basis, *_ = found = _sandwich(regression)
    C, rows = _stretch(found), with_rows(regression)
    if theta.shape[1] == 1:
        likelihood = _raised(dense, found.power).likelihood.shifted(dense.X @ (theta - C @ theta))
        return replace(dense, X=dense.X @ C, likelihood=likelihood)
    X = np.asarray(rows.X)
    mixing = Mixing(X, basis @ (C - np.eye(len(C))) @ basis.T, np.linalg.pinv(X), X @ theta)
    return replace(rows, likelihood=replace(rows.likelihood, mixing=mixing)).dense()


def effect_shifts(regression: Regression, theta: Traced) -> dict[str, Traced]:
    """Return what each u must gain to go with theta, of shape (..., terms, k), by its site.

    It was fitted beside t + C (theta - t). So it is moved along its regression on theta.
    """
    if not (regression.random and applies(regression)):
        return {}
    found, start, lead = _sandwich(regression), 0, theta.shape[:-2]
    rest = found.basis @ (np.eye(len(found.H)) - _stretch(found).T) @ found.basis.T
    change, shifts = ((theta - found.theta).reshape(*lead, -1) @ rest).reshape(theta.shape), {}
    for block in found.rows.random:
        slopes = block.spread() @ found.effects[start : (start := start + block.size)]
        by_level = -(slopes @ change).reshape(*lead, -1, block.shape[1], block.classes)
        shifts[block.site] = by_level.swapaxes(-1, -2).reshape(*lead, *block.shape)
    return shifts


def followers(regression: Regression, theta: Floats, draws: Mapping[str, Floats]) -> dict[str, Any]:
    """Return the draws of the random effects, and of `zero`, that go with these of theta."""
    found, shifts = _sandwich(regression), effect_shifts(regression, theta)
    moved = {site: draws[site] + u.reshape(draws[site].shape) for site, u in shifts.items()}
    if "zero" in found.parameters:
        away = (theta - found.theta).reshape(*theta.shape[:2], -1) @ found.basis
        slopes, ratio = found.parameters["zero"]
        own = linked("zero", draws["zero"]) - away @ _stretch(found).T @ slopes
        moved["zero"] = unlinked("zero", own.mean() + ratio * (own - own.mean()) + away @ slopes)
    return moved


def _stretch(found: Sandwich) -> Floats:
    """Return C."""
    wanted = found.H @ np.linalg.solve(found.J, found.H)
    return solve_triangular(cholesky(found.H), cholesky(wanted))


def loo_bias(regression: Regression, draws: Floats) -> float:
    """Return about how far PSIS-LOO's elpd is above the truth, for these draws of theta.

    Its weights move the posterior mean by S s for a row with score s, where S is the posterior's
    covariance. Leaving the row out moves it by S H J^-1 s. With R the sum of s s', which without
    clusters is J, over all rows that is tr((H J^-1 - I) R S).
    """
    if not applies(regression):
        return 0.0
    _, _, basis, H, J, power, *_ = _sandwich(regression)
    R, rows = J, with_rows(regression)
    if regression.recipe.cluster:
        R = estimated(_raised(_unclustered(rows), power), power).J
    covariance = np.cov(draws.reshape(-1, len(basis)) @ basis, rowvar=False)
    return float(np.sum((H @ np.linalg.solve(J, R) / power - R / power**2) * covariance))


def _unclustered(rows: Regression) -> Regression:
    design: Any = rows.design
    return replace(rows, design=replace(design, clusters=None))


def _sandwich(regression: Regression) -> Sandwich:
    """A working likelihood is first raised to the power that leaves C near 1.

    It is far from quadratic beyond the range of t, and random effects get no other adjustment.
    """
    if regression not in _found:
        rows, power = with_rows(regression), 1.0
        if regression.likelihood.is_working:
            _, _, _, H, J, *_ = estimated(replace(_unclustered(rows), random=()))
            power = float(np.trace(H) / np.trace(J) * small_sample_factor(rows, rows.shape[0]))
        found = estimated(_raised(rows, power), power)
        blocks = (x for x in default.term_blocks(regression) if not default.is_unshrunk(x))
        _found[regression] = steadied(found, sum(x.size for x in blocks) * regression.shape[1])
    return _found[regression]


def _raised(rows: Regression, power: float) -> Regression:
    if power == 1:
        return rows
    weights = power * rows.likelihood.row_weights[:, None]
    return replace(rows, likelihood=replace(rows.likelihood, weights=weights))
