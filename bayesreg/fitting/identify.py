"""Whether the data alone pin down the coefficients that no prior or penalty holds."""

from collections.abc import Sequence

import numpy as np
import scipy.linalg

from bayesreg.arrays import Floats, Ints
from bayesreg.design import check_memory
from bayesreg.errors import listing
from bayesreg.fitting.rows import Rows

# Columns that agree to this many digits, after centring, count as dependent.
_TOLERANCE = 1e-12


def obstacle(rows: Rows, names: Sequence[str], signs: Ints) -> str | None:
    """Why the likelihood has no single, finite maximum over all of these dense columns."""
    X, y = rows.X, rows.y
    if rows.weights is not None:
        X, y = X[rows.weights > 0], y[rows.weights > 0]
    if len(names) > min(len(X), rows.n - rows.intercept):
        return f"{rows.n:g} rows cannot determine {len(names)} coefficients"
    if rows.intercept:
        X, names = np.column_stack([np.ones(len(X)), X]), ["(intercept)", *names]
        signs = np.append(0, signs)
    if not names:
        return None
    check_memory(16 * X.size, "The unpenalised columns", "the rows or the terms")
    X = X / np.maximum(np.linalg.norm(X, axis=0), np.finfo(float).tiny)
    if (direction := _dependence(X)) is not None:
        return f"the columns {_involved(direction, names)} are linearly dependent"
    for column in y.reshape(len(y), -1).T:
        escape = rows.family.escape(column)
        if escape.any() and np.ptp(column) == 0 and rows.intercept:
            return f"every response is {column[0]:g}, so the best intercept is infinite"
        if escape.any() and (direction := _separation(X, escape, signs)) is not None:
            what = "the classes are" if (escape > 0).any() else "zero counts are"
            return (
                f"{what} perfectly separated by {_involved(direction, names)}, so the best "
                "coefficients are infinite"
            )
    return None


def separable(X: Floats, y: Floats) -> bool:
    """Whether some coefficients put every 1 strictly above every 0. A few rows are tried first."""
    from scipy.optimize import linprog

    signed = square_if_wide(X) * (2 * y - 1)[:, None]
    for rows in (signed[:: 1 + len(y) // (20 * X.shape[1] + 200)], signed):
        found = linprog(np.zeros(rows.shape[1]), -rows, -np.ones(len(rows)), bounds=(None, None))
        if not found.success:
            return False
    return True


def square_if_wide(X: Floats) -> Floats:
    """No more columns than rows, with the same span."""
    return np.transpose(np.linalg.qr(X.T, mode="r")) if X.shape[1] > len(X) else X


def _dependence(X: Floats) -> Floats | None:
    """A combination of these unit columns that vanishes."""
    R, order = scipy.linalg.qr(np.linalg.qr(X, mode="r"), mode="r", pivoting=True)
    rank = int(np.sum(np.abs(np.diag(R)) > _TOLERANCE))
    if rank == X.shape[1]:
        return None
    direction = np.zeros(X.shape[1])
    direction[order[rank]] = -1
    direction[order[:rank]] = scipy.linalg.solve_triangular(R[:rank, :rank], R[:rank, rank])
    return direction


def _separation(X: Floats, escape: Ints, signs: Ints) -> Floats | None:
    """A direction in which every row's likelihood stays or rises for ever (Konis, 2007).

    If some rows of full rank allow none, all the rows allow none, so a few are tried first.
    """
    count = 20 * X.shape[1] + 200
    while count < len(X):
        some = np.linspace(0, len(X) - 1, count).astype(int)
        if _dependence(X[some]) is None and _escape_route(X[some], escape[some], signs) is None:
            return None
        count *= 10
    return _escape_route(X, escape, signs)


def _escape_route(X: Floats, escape: Ints, signs: Ints) -> Floats | None:
    from scipy.optimize import linprog

    X = X / np.abs(X).max(axis=0)
    moving, still = (X * escape[:, None])[escape != 0], X[escape == 0]
    bounds = np.column_stack([np.where(signs > 0, 0, -1), np.where(signs < 0, 0, 1)])
    best = linprog(
        -moving.sum(axis=0), -moving, np.zeros(len(moving)), still, np.zeros(len(still)), bounds
    )
    return best.x if best.success and -best.fun > 1e-6 else None


def _involved(direction: Floats, names: Sequence[str]) -> str:
    size = np.abs(direction)
    used = [name for name, part in zip(names, size, strict=True) if part > 1e-6 * size.max()]
    return listing([name for name in used if name != "(intercept)"] or used)
