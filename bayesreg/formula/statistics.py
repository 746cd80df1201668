"""A Gaussian regression that is known only by its centred sums of squares."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import scipy.linalg

from bayesreg.arrays import Floats
from bayesreg.errors import InputError, listing
from bayesreg.formula.design import ReducedTable
from bayesreg.formula.parts import Columns
from bayesreg.formula.recipe import Recipe
from bayesreg.formula.reduce import QRStatistics
from bayesreg.formula.weights import WeightSums

# What rounding to single precision may leave of a correlation.
_ROUNDING = 1e-6


def from_statistics(XtX: Any, Xty: Any, yty: Any, n: Any, x_mean: Any, y_mean: Any) -> ReducedTable:
    gram = _numbers("XtX", XtX)
    if gram.ndim != 2 or not 0 < len(gram) == gram.shape[1]:
        raise InputError(f"XtX must be a square matrix, and has the shape {gram.shape}.")
    if isinstance(n, bool) or not isinstance(n, Real) or float(n) % 1 or float(n) < 2:
        raise InputError(f"n is the number of rows, a whole number from 2 up, and not {n!r}.")
    labels, p = _labels(XtX, Xty), len(gram)
    if isinstance(XtX, pd.DataFrame) and labels is not None and set(XtX.index) == set(labels):
        gram = _numbers("XtX", XtX.loc[labels])
    terms = tuple(f"x{j}" for j in range(p)) if labels is None else tuple(map(str, labels))
    cross = _vector("Xty", Xty, labels, p)
    means = np.zeros(p) if x_mean is None else _vector("x_mean", x_mean, labels, p)
    squares, level = (_vector(*pair, None, 1) for pair in (("yty", yty), ("y_mean", y_mean)))
    R = _root(np.block([[gram, cross[:, None]], [cross, squares]]), int(float(n)))
    response = next(name for name in ("y" + "_" * k for k in range(p + 1)) if name not in terms)
    statistics = QRStatistics(WeightSums.of(None, int(float(n))), np.append(means, level), R)
    note = f"Given as the centred sums of squares of {int(float(n)):,} rows."
    return ReducedTable(Recipe((Columns(terms),), (response,)), statistics, "frequency", (note,))


def _labels(XtX: Any, Xty: Any) -> pd.Index | None:
    for labels in (
        getattr(XtX, "columns", None),
        Xty.index if isinstance(Xty, pd.Series) else None,
    ):
        if labels is not None and not isinstance(labels := pd.Index(labels), pd.RangeIndex):
            if not labels.is_unique:
                raise InputError(f"The terms {listing(labels[labels.duplicated()])} are repeated.")
            return labels
    return None


def _numbers(name: str, values: Any) -> Floats:
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if not np.isfinite(array).all():
        raise InputError(f"{name} must hold finite numbers, in a dense array or a pandas object.")
    return array


def _vector(name: str, values: Any, labels: pd.Index | None, size: int) -> Floats:
    named = isinstance(values, pd.Series) and not isinstance(values.index, pd.RangeIndex)
    if named and labels is not None:
        if len(values) != size or set(values.index) != set(labels):
            raise InputError(f"{name} must be labelled by the terms, {listing(labels)}.")
        values = values.loc[labels]
    if (array := _numbers(name, values)).size != size:
        raise InputError(f"{name} must hold {size} number{'s' * (size > 1)}, not {array.size}.")
    return array.ravel()


def _root(sums: Floats, n: int) -> Floats:
    """Return R, with at most n - 1 rows, for which R'R is the matrix of sums."""
    if (sums.diagonal() < 0).any():
        raise InputError("yty and the diagonal of XtX are sums of squares, and cannot be negative.")
    sd = np.sqrt(sums.diagonal())
    units = np.where(sd > 0, sd, 1.0)
    correlations = sums / np.outer(units, units)
    if np.abs(correlations - correlations.T).max() > _ROUNDING:
        raise InputError("XtX must be symmetric, with its rows in the order of its columns.")
    values, vectors = scipy.linalg.eigh(correlations)
    tolerance = _ROUNDING * len(sums) ** 0.5
    if values[0] < -tolerance:
        raise InputError(
            f"No data have these sums: as correlations they have an eigenvalue of {values[0]:.2g}. "
            "XtX, Xty and yty must come from the same rows, all centred, and not be rounded."
        )
    if (rank := np.count_nonzero(values > tolerance)) >= n:
        raise InputError(
            f"The sums have rank {rank}, and {n} centred rows have at most {n - 1}. Check n, and "
            "that the columns and y were centred."
        )
    kept = np.flatnonzero(values > 1e-15 * len(sums) * values[-1])[-(n - 1) :]
    return np.sqrt(values[kept])[:, None] * vectors[:, kept].T * sd
