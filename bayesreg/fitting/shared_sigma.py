"""Checks that several responses can share one sigma.

A response's residual scale s solves s^2 (n - edf) = sum u r^2, where r is the residual at the
posterior mean and edf the effective number of coefficients (MacKay, 1992). Each u is 1 for normal
errors, and (df + 1) / (df + r^2 / s^2) for Student-t errors. By the Fisher information, log s has
variance (1 + 3 / df) / (2 (n - edf)).
"""

import numpy as np
from scipy.special import ndtri

from bayesreg.arrays import Floats
from bayesreg.regression import Regression

# At this ratio of two scales, the intervals of both responses are about a tenth off.
_LEAST_RATIO = 1.25
_FALSE_ALARM_RATE = 1e-3
_DRAWS_FOR_EDF = 40


def mismatch(fixed: Regression, theta: Floats) -> list[str]:
    """Return a warning if the residual scales differ beyond chance, and by enough to matter.

    `fixed` has the family's parameters at their medians, and theta holds the draws.
    """
    names = fixed.recipe.responses
    if len(names) < 2 or "sigma" not in fixed.family.parameters:
        return []
    scale, log_variance = _residual_scales(fixed, theta.reshape(-1, *fixed.shape))
    low, high = scale.argmin(), scale.argmax()
    z = -ndtri(_FALSE_ALARM_RATE / (len(names) * (len(names) - 1)))  # Bonferroni, over the pairs
    chance = z * np.sqrt(log_variance[low] + log_variance[high])
    if np.log(scale[high] / scale[low]) < max(chance, np.log(_LEAST_RATIO)):
        return []
    return [
        f"The responses share one sigma, but the residual scale is {scale[high]:.3g} for "
        f"{names[high]!r} and {scale[low]:.3g} for {names[low]!r}, so intervals are too narrow for "
        "the first and too wide for the second. Fit each response in a model of its own, or divide "
        "each by its residual scale."
    ]


def _residual_scales(fixed: Regression, theta: Floats) -> tuple[Floats, Floats]:
    """Return each response's s, and the variance of log s."""
    likelihood, mean = fixed.likelihood, theta.mean(axis=0)
    sigma, df = likelihood.settings["sigma"], likelihood.settings.get("df", np.inf)
    weights, precisions = (
        1 if v is None else v for v in (likelihood.weights, likelihood.precisions)
    )
    squares = precisions * (likelihood.y - fixed.eta(mean)) ** 2
    # edf is the posterior variance of eta, summed over the rows, times a row's information.
    some = (theta[:: max(len(theta) // _DRAWS_FOR_EDF, 1)] - mean)[:, int(fixed.intercept) :]
    spread = np.mean(
        [(weights * precisions * (fixed.X @ w) ** 2).sum(axis=0) for w in some], axis=0
    )
    edf = spread * (1 + 1 / df) / (1 + 3 / df) / sigma**2 + fixed.intercept
    left, variance = np.maximum(likelihood.n - edf, 1), sigma**2
    for _ in range(1 if np.isinf(df) else 100):
        u = (1 + 1 / df) / (1 + squares / (df * variance))
        variance = (weights * u * squares).sum(axis=0) / left
        variance = np.maximum(variance, (np.finfo(float).eps * sigma) ** 2)
    return np.sqrt(variance), (1 + 3 / df) / (2 * left)
