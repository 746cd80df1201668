"""The table of a posterior."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.errors import InputError
from bayesreg.results.info import ModelInfo
from bayesreg.sparse_draws import SparseDraws, held
from bayesreg.threads import in_threads

COLUMNS = ["mean", "median", "sd", "lower", "upper", "p_positive"]
_BATCH = 128


def sections(
    info: ModelInfo, posterior: Any, scales: bool = False, linear: bool = True
) -> list[tuple[pd.Index, Floats]]:
    """Return labels, and draws as (chain, draw, row), for w, the intercept and the family's own.

    Then come any sds, correlations and edf, and with `scales` the prior's own scalars.
    Without `linear`, the draws of w and the intercept are not read, and are left out.
    """

    def rows(name: str) -> Any:
        values = held(posterior[name])
        return values if isinstance(values, SparseDraws) else values.reshape(*values.shape[:2], -1)

    parts = [(info.index(), rows("w"))] if linear else []
    if info.has_intercept and linear:
        parts.append((info.index(("(intercept)",)), rows("intercept")))
    if info.cuts:
        parts.append((info.index(tuple(info.cuts)), rows("cutpoints")))
    scalars: Any = (*info.noise, *info.statistics)
    names = [name for name in scalars if name in posterior]
    if scales:
        scalars = (name for name, values in posterior.data_vars.items() if values.ndim == 2)
        names += [name for name in scalars if name not in (*names, "intercept")]
    for name in names:
        if posterior[name].dims[2:] == ("response",):
            parts.append((info.index((label(name),)), rows(name)))
            continue
        entries = np.ndindex(posterior[name].shape[2:])
        labels = [label(f"{name}{list(entry) or ''}") for entry in entries]
        parts.append((labelled(info, labels), rows(name)))
    return parts


def label(name: str) -> str:
    """Return the row of a variable that is no term, such as `(sigma)` or `sigma~(intercept)`."""
    return name if name.endswith("~(intercept)") else f"({name})"


def labelled(info: ModelInfo, labels: list[str]) -> pd.Index:
    """Return an index of rows that belong to no one response."""
    if not info.several:
        return pd.Index(labels, name="term")
    return pd.MultiIndex.from_product([labels, [""]], names=["term", "response"])


def describe(draws: Any, prob: float, interval: str, exp: bool) -> pd.DataFrame:
    """Return the `COLUMNS` for draws of shape (chain, draw, row)."""
    if isinstance(draws, SparseDraws):
        return _of_sparse(draws, prob, interval, exp)

    def batch(start: int) -> Floats:
        some = draws[..., start : start + _BATCH]
        positive = (some > 0).mean(axis=(0, 1))
        some = np.exp(some) if exp else some
        first = some[0, 0]  # measured from here, a constant has exactly its value and sd 0
        mean, sd = first + (some - first).mean(axis=(0, 1)), (some - first).std(axis=(0, 1), ddof=1)
        median = np.median(some, axis=(0, 1))
        return np.column_stack([mean, median, sd, *intervals(some, prob, interval), positive])

    import arviz_stats.base  # noqa: F401  (before the threads, which would race to import it)

    parts = [np.empty((0, len(COLUMNS))), *in_threads(batch, range(0, draws.shape[-1], _BATCH))]
    return pd.DataFrame(np.vstack(parts), columns=COLUMNS)


def _of_sparse(draws: SparseDraws, prob: float, interval: str, exp: bool) -> pd.DataFrame:
    """Where all the other values lie beyond the interval, both its ends are the value at 0."""
    (count, size), at, values = draws.matrix.shape, draws.matrix.indices, draws.matrix.data
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = np.expm1(values) if exp else values
        sums = [np.bincount(at, x, size) for x in (gaps, gaps**2, gaps > 0)]
        mean, square, positive = np.divide(sums, count)
        sd = ((square - mean**2).clip(0) * count / (count - 1)) ** 0.5
    level = np.full(size, 1.0 * exp)
    table = np.column_stack([level + mean, level, sd, level, level, positive])
    often = draws.counts > (1 - prob) / 2 * count - 2
    table[often] = describe(draws.take(often), prob, interval, exp)
    return pd.DataFrame(table, columns=COLUMNS)


def intervals(draws: Floats, prob: float, interval: str) -> Floats:
    """ArviZ's lower and upper ends, over the first two axes."""
    from arviz_stats.base import array_stats

    ordered = np.sort(np.moveaxis(draws.reshape(-1, *draws.shape[2:]), 0, -1))
    return np.moveaxis(getattr(array_stats, interval)(ordered, prob), -1, 0)


def checked_prob(prob: Any) -> float:
    if not (isinstance(prob, Real) and 0 < float(prob) < 1):
        raise InputError(f"prob must lie between 0 and 1, such as 0.95, not {prob!r}.")
    return float(prob)


def by_row(values: Floats, prob: float, exp: bool) -> pd.DataFrame:
    """The last axis is the draw. A row with a missing draw is blank."""
    draws = values.reshape(-1, values.shape[-1]).T
    rows = describe(np.nan_to_num(draws)[None], checked_prob(prob), "eti", exp)
    rows.loc[np.isnan(draws).any(axis=0)] = np.nan
    return rows
