"""A Gaussian regression that is known only by its centred sums of squares, or by z-scores."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import scipy.linalg

from bayesreg.arrays import Floats
from bayesreg.errors import InputError, listing, offers, option, warn
from bayesreg.formula.association import Associations, is_flip
from bayesreg.formula.design import ReducedTable
from bayesreg.formula.parts import Columns
from bayesreg.formula.recipe import Recipe
from bayesreg.formula.reduce import QRStatistics
from bayesreg.formula.weights import WeightSums

# What rounding to single precision may leave of a correlation.
_ROUNDING = 1e-6
# What rounding to three decimals may leave of an eigenvalue, over the root of their number.
_THREE_DECIMALS = 1e-3
# Excess noise is put down to many small effects, unless the largest z squared is so many times it.
# Sums of squares may be of any columns, whose effects are more often dense.
_FOR_SUMS, _FOR_Z = 100, 20
# And unless so few effects stand out from it.
_FEW = 10


def from_statistics(XtX: Any, Xty: Any, yty: Any, n: Any, x_mean: Any, y_mean: Any) -> ReducedTable:
    (gram, cross, labels), n = _aligned("XtX", XtX, "Xty", Xty), _rows("n", n)
    means = np.zeros(len(gram)) if x_mean is None else _vector("x_mean", x_mean, labels, len(gram))
    squares, level = (_vector(*pair, None, 1) for pair in (("yty", yty), ("y_mean", y_mean)))
    sums = np.block([[gram, cross[:, None]], [cross, squares]])
    if (sums.diagonal() < 0).any():
        raise InputError("yty and the diagonal of XtX are sums of squares, and cannot be negative.")
    sd = np.sqrt(sums.diagonal())
    correlations = sums / np.outer(*[np.where(sd > 0, sd, 1.0)] * 2)
    given = _associations("XtX", correlations[:-1, -1], correlations[:-1, :-1], n, None)
    note = f"Given as the centred sums of squares of {n:,} rows."
    # Only the rows themselves can have given their means.
    if (root := _exact_root(correlations, n)) is None or x_mean is None:
        root = _own_root(given, root, n, None)
    return _table(labels, root * sd, n, np.append(means, level), note)


def from_z_scores(z: Any, R: Any, n: Any, panel: Any) -> ReducedTable:
    """Each z is a t statistic of y on one column. The columns and y are given an sd of 1."""
    if isinstance(R, pd.DataFrame) and isinstance(z, pd.Series):
        R = _of_terms(R, _labels(None, z))
    (R, z, labels), n = _aligned("R", R, "z", z), _rows("n", n, 3)
    panel = None if panel is None else _rows("panel", panel)
    if np.abs(R.diagonal() - 1).max() > 0.01 or np.abs(R).max() > 1.01:
        raise InputError("R must hold correlations: from -1 to 1, with 1 on its diagonal.")
    if _is_squared(R, panel or n):
        raise InputError(
            "R has many entries near 0 and none below it, as r² has. Give r, with its sign."
        )
    given = _associations("R", r := z / np.sqrt(z**2 + n - 2), R, n, panel)
    found, note = given.explanation, f"Given as z-scores of {n:,} rows, with the correlations of"
    table = _consistency(given, z, n).set_axis(pd.Index(_terms(labels, len(z)), name="term"))
    if fault := _fault(table):
        warn(fault)
    if panel is None:
        exact = None if fault else _exact_root(np.block([[R, r[:, None]], [r, 1.0]]), n)
        root, note = _own_root(given, exact, n, fault), f"{note} the same rows."
    else:
        # The noise is c times as large, which is to have 1 / c of the rows.
        root = np.column_stack(given.rows()) / np.append(np.ones(len(z)), n**0.5)
        n = max(round(n / found.inflation), 3)
        note += f" a panel of {panel:,}. With the panel's error they count as {n:,} rows."
    note += " One unit of a term, or of y, is its sd."
    reduced = _table(labels, root * n**0.5, n, np.zeros(len(z) + 1), note)
    return replace(reduced, consistency=table, fault=fault)


def _of_terms(R: pd.DataFrame, terms: pd.Index | None) -> pd.DataFrame:
    """Return the rows and columns of these terms, if both have labels."""
    if terms is None or (labels := _labels(R, None)) is None or len(R) != len(labels):
        return R
    if absent := terms.difference(labels, sort=False).tolist():
        raise InputError(f"R lacks {listing(absent)}. Leave them out of z.")
    kept = labels[labels.isin(terms)]
    return (R if set(R.index) == set(labels) else R.set_axis(labels)).loc[kept, kept]


def _is_squared(R: Floats, rows: int) -> bool:
    """A simulation's exact R may be positive too, but then its root is also a correlation."""
    is_suspect = R.min() >= 0 and np.count_nonzero(rows**-0.5 > R) > 40
    return bool(is_suspect and scipy.linalg.eigvalsh(R**0.5)[0] < -0.3)


def _associations(name: str, r: Floats, R: Floats, n: int, panel: int | None) -> Associations:
    if np.abs(R - R.T).max() > _THREE_DECIMALS:
        raise InputError(f"{name} must be symmetric, with its rows in the order of its columns.")
    given = Associations(r * n**0.5, (R + R.T) / 2, panel)
    if (least := given.spectrum[0][0]) < -(0.3 if panel else _THREE_DECIMALS * len(R) ** 0.5):
        raise InputError(
            f"No data have this {name}: as correlations it has an eigenvalue of {least:.2g}. Its "
            "entries must all come from one set of rows, and have three decimals or more."
        )
    return given


def _own_root(given: Associations, exact: Floats | None, n: int, fault: str | None) -> Floats:
    """Return a root of the correlations of X and y, unless they cannot be of the same rows.

    `fault` is None for sums of squares, whose terms are not checked one by one.
    """
    found, excess = given.explanation, given.excess()
    times = _FOR_SUMS if fault is None else _FOR_Z
    is_panel = 0 < times * (excess - 1) < np.max(given.z**2) and found.entered <= _FEW
    if exact is not None and not is_panel:
        return exact
    X, y = given.rows()
    # Where the terms explain most of y, a panel's error would have left no `exact` root.
    if (left := 1 - y @ y / n) < 0.5 and exact is not None:
        return exact
    if (rank := np.count_nonzero(given.spectrum[0] > 2 * given.least_ridge)) >= n:
        cause = f"they have rank {rank}, and {n} centred rows have at most {n - 1}"
    elif excess > 1 or (fault is None and found.is_wrong.any()):
        cause = "the terms' associations with y differ by more than their correlations allow"
    elif left < -0.01:
        cause = "the terms would explain more than all of y"
    else:
        rows = np.column_stack([X, y / n**0.5])[-(n - 2) :]
        return np.vstack([rows, np.append(0 * y, max(1 - rows[:, -1] @ rows[:, -1], 0) ** 0.5)])
    remedy = option("panel=", "--panel")
    if fault is None:
        remedy = "Model.from_z_scores(z, R, n, panel=)"
        if exact is not None:
            remedy += ". If not, give x_mean"
    raise InputError(
        f"These numbers are not all from the same {n:,} rows, centred: {cause}. If the "
        f"correlations are from a reference panel, give its number of rows to {remedy}."
    )


def _exact_root(correlations: Floats, n: int) -> Floats | None:
    """Return R, with at most n - 1 rows, for which R'R is this matrix, if there is one."""
    values, vectors = scipy.linalg.eigh(correlations)
    tolerance = _ROUNDING * len(values) ** 0.5
    if values[0] < -tolerance:
        return None
    if (rank := np.count_nonzero(values > tolerance)) >= n:
        if rank > n and values[-n] < _THREE_DECIMALS * len(values) ** 0.5:
            return None
        raise InputError(
            f"The correlations have rank {rank}, and {n} centred rows have at most {n - 1}. Check "
            "n, and that the columns and y were centred. For a reference panel, see panel= in "
            "Model.from_z_scores."
        )
    kept = np.flatnonzero(values > 1e-15 * len(values) * values[-1])[-(n - 1) :]
    return np.sqrt(values[kept])[:, None] * vectors[:, kept].T


def _consistency(given: Associations, z: Floats, n: int) -> pd.DataFrame:
    mean, sd = given.expected()
    expected = mean * np.sqrt((n - 2) / (n - mean**2).clip(1))
    columns = {"z": z, "expected": expected, "score": (given.z - mean) / sd}
    return pd.DataFrame(columns | {"consistent": ~given.explanation.is_wrong})


def _fault(table: pd.DataFrame) -> str:
    wrong = table[~table["consistent"]].sort_values("score", key=abs, ascending=False)
    if wrong.empty:
        return ""
    z, expected = wrong[["z", "expected"]].iloc[0]
    flipped = ", as if its allele were flipped" if is_flip(z, expected) else ""
    where = " consistency() lists them." if offers("consistency") else ""
    return (
        f"The z of {listing(wrong.index)} is at odds with R, which would give false effects. For "
        f"{wrong.index[0]!r} it is {z:.3g} where the others predict {expected:.3g}{flipped}. Mend "
        f"each such z, or leave its term out.{where}"
    )


def _table(labels: pd.Index | None, root: Floats, n: int, means: Floats, note: str) -> ReducedTable:
    terms = _terms(labels, p := root.shape[1] - 1)
    response = next(name for name in ("y" + "_" * k for k in range(p + 1)) if name not in terms)
    statistics = QRStatistics(WeightSums.of(None, n), means, root)
    return ReducedTable(Recipe((Columns(terms),), (response,)), statistics, "frequency", (note,))


def _terms(labels: pd.Index | None, p: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(p)) if labels is None else tuple(map(str, labels))


def _rows(name: str, n: Any, least: int = 2) -> int:
    if isinstance(n, bool) or not isinstance(n, Real) or float(n) % 1 or float(n) < least:
        raise InputError(
            f"{name} is a number of rows: one whole number from {least} up, not {n!r}."
        )
    return int(float(n))


def _aligned(
    name: str, matrix: Any, other: str, vector: Any
) -> tuple[Floats, Floats, pd.Index | None]:
    """Return both in the order of the terms, and any labels of those."""
    square = _numbers(name, matrix, finite=False)
    if square.ndim != 2 or not 0 < len(square) == square.shape[1]:
        raise InputError(f"{name} must be a square matrix, and has the shape {square.shape}.")
    labels = _labels(matrix, vector)
    if isinstance(matrix, pd.DataFrame) and labels is not None and set(matrix.index) == set(labels):
        square = _numbers(name, matrix.loc[labels], finite=False)
    values = _vector(other, vector, labels, len(square), finite=False)
    gaps = np.sum(~np.isfinite(square), axis=1)
    if (blank := ~np.isfinite(values) | (gaps >= max(gaps.max(), 1))).any():
        terms = listing(np.array(_terms(labels, len(square)))[blank].tolist())
        raise InputError(
            f"{name} and {other} must hold finite numbers, and do not for {terms}. Leave those out."
        )
    return square, values, labels


def _labels(XtX: Any, Xty: Any) -> pd.Index | None:
    of_vector = Xty.index if isinstance(Xty, pd.Series) else None
    for labels in getattr(XtX, "columns", None), of_vector:
        if labels is not None and not isinstance(labels := pd.Index(labels), pd.RangeIndex):
            if not labels.is_unique:
                raise InputError(f"The terms {listing(labels[labels.duplicated()])} are repeated.")
            return labels
    return None


def _numbers(name: str, values: Any, finite: bool = True) -> Floats:
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if (finite or not array.ndim) and not np.isfinite(array).all():
        raise InputError(f"{name} must hold finite numbers, in a dense array or a pandas object.")
    return array


def _vector(
    name: str, values: Any, labels: pd.Index | None, size: int, finite: bool = True
) -> Floats:
    named = isinstance(values, pd.Series) and not isinstance(values.index, pd.RangeIndex)
    if named and labels is not None and len(labels) == size:
        if odd := labels.symmetric_difference(values.index, sort=False).tolist():
            raise InputError(
                f"{name} must be labelled by the terms, but only one has {listing(odd)}."
            )
        values = values.loc[labels]
    if (array := _numbers(name, values, finite)).size != size:
        raise InputError(f"{name} must hold {size} number{'s' * (size > 1)}, not {array.size}.")
    return array.ravel()
