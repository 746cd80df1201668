"""Each smooth's effective degrees of freedom, and whether its basis is large enough.

Let e be the eigenvalues of the data's precision about a smooth's penalised coefficients, over the
prior's, with all else integrated out. Its edf is 1 for each plain term plus sum e / (1 + e): the
trace of its part of the hat matrix. Another scale, over sigma, multiplies every e by its square.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtrc

from bayesreg.arrays import Floats
from bayesreg.formula import Design, Smooth
from bayesreg.formula.weights import FRACTIONAL
from bayesreg.regression import Regression, estimates, scales
from bayesreg.regression.rows import with_rows

_FULLEST = 0.9
_FALSE_ALARM_RATE = 1e-4


def degrees_of_freedom(fixed: Regression, draws: Mapping[str, Floats]) -> dict[str, Any]:
    """Return each edf by name, at the `fixed` scales, or in any `draws` of those and of sigma."""
    if not fixed.recipe.smooths:
        return {}
    spectra = estimates.marginal_likelihood(fixed).information(scales.point_of(fixed))
    by_key = {b.key: (b, e) for b, e in zip(scales.scaled_blocks(fixed), spectra, strict=True)}
    sigma, edf = fixed.likelihood.settings.get("sigma", 1.0), {}
    for smooth in (smooth for smooth in fixed.recipe.smooths if smooth.name in by_key):
        block, e = by_key[smooth.name]
        prior: Any = block.prior
        ratio = draws.get(block.site("scale"), prior.scale) / prior.scale
        if not (prior.relative or block.predictor):
            ratio = ratio * (sigma / draws.get("sigma", sigma))
        e = np.multiply.outer(ratio**2, e)
        edf[smooth.statistic] = len(smooth.plain) + (e / (1 + e)).sum(axis=-1).mean(axis=-1)
    return edf


def too_stiff(
    fixed: Regression, edf: Mapping[str, Any], theta: Floats, effects: Mapping[str, Floats]
) -> list[str]:
    """Return a warning for each smooth whose k holds it back, given estimates of theta and u.

    A basis that is a little too small is all used. One that is far too small may be hardly used,
    and shows in the residuals.
    """
    if not (fixed.recipe.smooths and isinstance(fixed.design, Design)):
        return []
    rows, whole = fixed.design.pooled().with_weight(), with_rows(fixed)
    if fixed.design.trials is not None:  # a row's trials share one score
        rows = replace(rows, weight_type=FRACTIONAL)
    likelihood, eta = whole.likelihood, whole.eta(theta, effects)
    weights = 1.0 if likelihood.weights is None else likelihood.weights
    scores, least = (
        each(eta, likelihood.settings).reshape(-1, *likelihood.y.shape) / weights
        for each in (likelihood.score, likelihood.curvature)
    )
    least = fixed.family.least_score_variance(least)
    warnings = []
    for smooth in (smooth for smooth in fixed.recipe.smooths if smooth.statistic in edf):
        k, used = smooth.size, float(np.median(edf[smooth.statistic]))
        at = fixed.recipe.predictor_of[smooth.positions[0]]
        x = rows.X[:, smooth.positions[:1]] @ np.ones(1)
        plain = rows.X[:, smooth.plain] @ np.eye(len(smooth.plain))
        plain = (plain / np.abs(plain).max(axis=0).clip(1e-300)).round(9)[plain.any(axis=1)]
        if (distinct := len(np.unique(plain, axis=0))) <= k:
            continue
        if used > _FULLEST * (k - 1):
            sign = f"it uses {used:.1f} of its {k - 1} degrees of freedom"
        elif (
            len(smooth.plain) == 1
            and _pattern(rows, smooth, x, scores[at], least[at], used) < _FALSE_ALARM_RATE
        ):
            sign = f"the residuals still follow {smooth.variable}"
        else:
            continue
        period = f", period={smooth.learned['period']:g}" if "period" in smooth.learned else ""
        warnings.append(
            f"The basis of {smooth.name} may be too small: {sign}. Fit again with "
            f"s({smooth.variable}, k={min(2 * k, distinct)}{period})."
        )
    return warnings


def _pattern(
    rows: Design, smooth: Smooth, x: Floats, scores: Floats, least: Floats, edf: float
) -> float:
    """Return the p-value of a score test for a step in each of 4k runs of the linear term x.

    A run's variance is that of its scores, but at `least` the model's: a few like outcomes in a row
    have scores that hardly vary.
    """
    own = x != 0
    edges = np.quantile(x[own], np.linspace(0, 1, 4 * len(smooth.positions) + 5)[1:-1])
    runs = np.unique(np.searchsorted(edges, x[own]), return_inverse=True)[1]
    powers = np.ones(len(x)) if rows.powers is None else rows.powers
    copies, statistic = rows.copies if rows.powers is None else np.ones(len(x)), 0.0
    line = np.column_stack([np.ones(len(x)), x / np.abs(x).max()])[own] * powers[own, None]
    root, scores = np.sqrt(copies[own, None]), (scores * powers[:, None])[own]
    # A trend is no fault of the basis: the prior on the linear term leaves one.
    residuals = scores - line @ np.linalg.lstsq(root * line, root * scores)[0]
    for r, variance in zip(residuals.T, (least.T * powers * copies)[:, own], strict=True):
        sums, squares = (np.bincount(runs, copies[own] * r**power) for power in (1, 2))
        statistic += np.sum(sums**2 / np.maximum(squares, np.bincount(runs, variance)).clip(1e-300))
    return float(chdtrc(max(runs.max() + 1 - edf / 2, 1) * scores.shape[1], statistic))
