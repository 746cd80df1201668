"""The largest set of terms with a given false discovery rate.

Each term has a local rate: the chance that it is false. A set's rate is the mean of its terms'.
"""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bayesreg.arrays import Floats
from bayesreg.errors import InputError
from bayesreg.results import classes, smooths, summary
from bayesreg.results.info import ModelInfo
from bayesreg.results.supports import Supports, spiked


def discoveries(info: ModelInfo, draws: Any, table: pd.DataFrame, fdr: Any) -> pd.DataFrame:
    """Return the rows of a summary `table` that make the largest set with this expected rate."""
    if not (isinstance(fdr, Real) and 0 < float(fdr) < 1):
        raise InputError(f"fdr must lie between 0 and 1, such as 0.1, not {fdr!r}.")
    if spiked(draws):
        supports = Supports.of(info, draws, "")
        labels, right = supports.groups, supports.inclusion
    else:
        index, right = _probabilities(info, draws)
        # Sure terms leave room under the rate, which is no reason to fill it with likely nulls.
        labels, right = [(label,) for label in index[right > 0.5]], right[right > 0.5]
    order = np.argsort(-right, kind="stable")
    rates = np.cumsum(1 - right[order]) / np.arange(1, len(order) + 1)
    rates = rates[np.searchsorted(-right[order], -right[order], "right") - 1]  # ties go together
    chosen = order[rates <= float(fdr)]
    sizes = [len(labels[i]) for i in chosen]
    table = smooths.as_wholes(info, table, draws)
    rows = table.loc[[label for i in chosen for label in labels[i]], summary.COLUMNS]
    probability, rate = (np.repeat(x, sizes) for x in (right[chosen], rates[: len(chosen)]))
    return rows.assign(probability=probability, fdr=rate)


def _probabilities(info: ModelInfo, draws: Any) -> tuple[pd.Index, Floats]:
    """Return the terms that are tested, and the chance that each is a true discovery.

    That takes the right sign, and a size that the data could tell from zero: one standard error.
    A smooth is also true if it is curved.
    """
    index = info.index()
    w = draws["w"].values.reshape(draws.sizes["chain"] * draws.sizes["draw"], -1)
    tested = (info.flat_sd > 0) & info.shown() & ~index.isin(info.signs, level=0)
    if (reference := classes.reference_class(info)) is not None:
        tested &= ~index.isin([reference], level=1)
    if info.standard_errors is None:  # as in a file of format 1 or 2
        sigma = float(draws["sigma"].median()) if "sigma" in draws else 1.0
        least = sigma / np.sqrt(info.n) / info.flat_sd[tested]
    else:
        least = info.standard_errors.ravel()[tested]
    index, w = index[tested], w[:, tested]
    right = np.maximum((w > least).mean(axis=0), (w < -least).mean(axis=0))
    if (flat := index.isin(info.unshrunk, level=0)).any():
        z = np.abs(w[:, flat].mean(axis=0)) / w[:, flat].std(axis=0)
        right[flat] = 1 - _local_rates(2 * ndtr(-z))
    bends = smooths.curved(info, draws).mean(axis=0).ravel()[tested]
    labels = index.to_series().rename(smooths.names(info), level=0).index
    return labels, right + (1 - right) * bends


def _local_rates(p: Floats) -> Floats:
    """Return them from p-values, for a prior that makes no allowance for nulls.

    They are the slopes of the convex minorant of the sorted m p (Strimmer, 2008), so that their
    running mean is the rate of Benjamini and Hochberg (1995).
    """
    from scipy.optimize import isotonic_regression

    order = np.argsort(p)
    return isotonic_regression(len(p) * np.diff(p[order], prepend=0)).x[np.argsort(order)]
