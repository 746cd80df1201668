"""Checks that several responses can share one sigma.

A response's residual scale s solves s^2 (n - edf) = sum u r^2, where r is the residual at the
posterior mean and edf the effective number of coefficients (MacKay, 1992). Each u is 1 for normal
errors, and (df + 1) / (df + r^2 / s^2) for Student-t errors. By the Fisher information, log s has
variance (1 + 3 / df) / (2 (n - edf)).
"""

import numpy as np
from scipy.special import ndtri

from bayesreg.arrays import Floats
from bayesreg.fitting.spec import Spec
from bayesreg.results.prediction import Parameters

# At this ratio of two scales, the intervals of both responses are about a tenth off.
_LEAST_RATIO = 1.25
_FALSE_ALARM_RATE = 1e-3
_DRAWS_FOR_EDF = 40


def mismatch(spec: Spec, draws: Parameters) -> str | None:
    """Return a warning if the residual scales differ beyond chance, and by enough to matter."""
    names = spec.recipe.responses
    if len(names) < 2 or "sigma" not in draws.noise:
        return None
    scale, log_variance = _residual_scales(spec, draws)
    low, high = scale.argmin(), scale.argmax()
    z = -ndtri(_FALSE_ALARM_RATE / (len(names) * (len(names) - 1)))  # Bonferroni, over the pairs
    chance = z * np.sqrt(log_variance[low] + log_variance[high])
    if np.log(scale[high] / scale[low]) < max(chance, np.log(_LEAST_RATIO)):
        return None
    return (
        f"The responses share one sigma, but the residual scale is {scale[high]:.3g} for "
        f"{names[high]!r} and {scale[low]:.3g} for {names[low]!r}, so intervals are too narrow for "
        "the first and too wide for the second. Fit each response in a model of its own, or divide "
        "each by its residual scale."
    )


def _residual_scales(spec: Spec, draws: Parameters) -> tuple[Floats, Floats]:
    """Return each response's s, and the variance of log s."""
    rows, data = spec.rows, spec.data
    sigma, df = np.median(draws.noise["sigma"]), np.median(draws.noise.get("df", np.inf))
    mean, unit = draws.w.mean(axis=0)[data.kept], data.scale[:, None]
    residuals = rows.y - rows.shifted(rows.X @ (mean * unit))
    if rows.intercept:
        residuals -= draws.intercept.mean(axis=0) + data.center @ mean
    # edf is the posterior variance of eta, summed over the rows, times a row's information.
    some = draws.w[:: max(draws.count // _DRAWS_FOR_EDF, 1), data.kept]
    spread = [rows.weighted((rows.X @ ((w - mean) * unit)) ** 2).sum(axis=0) for w in some]
    edf = np.mean(spread, axis=0) * (1 + 1 / df) / (1 + 3 / df) / sigma**2 + spec.recipe.intercept
    left, variance = np.maximum(rows.n - edf, 1), sigma**2
    for _ in range(1 if np.isinf(df) else 100):
        u = (1 + 1 / df) / (1 + residuals**2 / (df * variance))
        squares = rows.weighted(u * residuals**2).sum(axis=0)
        variance = np.maximum(squares / left, (np.finfo(float).eps * sigma) ** 2)
    return np.sqrt(variance), (1 + 3 / df) / (2 * left)
