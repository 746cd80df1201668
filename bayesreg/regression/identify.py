"""Whether the data alone pin down the coefficients that no prior or penalty holds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from scipy.special import expit

from bayesreg.arrays import Floats, Ints
from bayesreg.errors import InputError, listing, offers, option
from bayesreg.memory import check_memory
from bayesreg.priors import Block
from bayesreg.proximal import Box
from bayesreg.proximal.columns import triangular
from bayesreg.regression.regression import INTERCEPT, Regression

# Columns that agree to this many digits, after centring, count as dependent.
_TOLERANCE = 1e-12
# A linear program is quick on so few columns.
_FEW, _MOST_STEPS = 50, 15
_LEVEL = "the level of the penalised terms"


class Obstacle(NamedTuple):
    reason: str
    terms: list[str]  # those at fault: none if it is the response
    separates: bool = False


def check(
    regression: Regression,
    consequence: str,
    blocks: Sequence[Block] | None = None,
    free: tuple[Floats, Sequence[str], Ints] | None = None,
    remedy: str = "",
) -> None:
    """Refuse if the data do not pin down the intercept and the flat directions of the blocks.

    By default those are all the blocks. `free` holds further columns, with their names and signs.
    """
    X, terms, given = free or (regression.columns(np.arange(0)), [], [])
    columns, names, signs = [X], list(terms), list(given)
    for block in regression.blocks if blocks is None else blocks:
        flat = block.take(block.prior.flat(block))
        if (basis := block.prior.basis(block)) is None:
            columns.append(regression.columns(flat.columns))
            names += flat.terms
            box = block.prior.penalty(flat) if not block.prior.has_lambda else None
            # A bound bars one way to infinity, like a sign.
            ends = (box.lower, box.upper) if isinstance(box, Box) else ()
            signs += list(1 * np.isfinite(ends[0]) - np.isfinite(ends[1]) if ends else flat.signs)
            continue
        directions = np.zeros((regression.X.shape[1], flat.size))
        directions[block.columns] = basis[:, block.prior.flat(block)]
        sums = regression.X @ directions
        sizes = block.column_sd @ np.abs(directions[block.columns]) * block.n**0.5
        columns.append(sums * (np.linalg.norm(sums, axis=0) >= 1e-10 * sizes))
        names += [_LEVEL] * flat.size
        signs += [0] * flat.size
    if fault := obstacle(regression, np.hstack(columns), names, np.array(signs, dtype=int)):
        ridge = f", or put them under a prior such as {option('Gaussian()', '--prior gaussian')}"
        remedy = remedy or f"Leave some of these out{ridge * offers('--prior')}."
        if _LEVEL in fault.terms:
            remedy = "The columns add up to a constant: fit without an intercept."
        remedy = remedy if fault.terms else "Check the response."
        raise InputError(f"{consequence}: {fault.reason}. {remedy}")


def obstacle(
    regression: Regression, X: Floats, names: Sequence[str], signs: Ints
) -> Obstacle | None:
    """Return why the likelihood has no single, finite maximum over these dense columns."""
    rows, intercept = regression.design.sums.rows, regression.units.first
    if len(names) > min(len(X), rows) - intercept:
        return Obstacle(f"{rows:,} rows cannot determine {len(names)} coefficients", list(names))
    if intercept:
        X, names = np.hstack([regression.columns(np.arange(1)), X]), [INTERCEPT, *names]
        signs = np.append(0, signs)
    recessions, size = regression.likelihood.recession_signs(), len(regression.likelihood.y)
    for j in range(1, 1 + len(regression.likelihood.predictors)):
        if X[own := np.arange(len(X)) // size == j].any():  # its intercept is a parameter
            X, names, signs = np.column_stack([X, own]), [*names, INTERCEPT], np.append(signs, 0)
    if not names:
        return None
    if (silent := np.isnan(recessions[:, 0])).any():
        X, recessions = X * ~silent[:, None], np.nan_to_num(recessions)
    check_memory(16 * X.size, "The unpenalised columns", "the rows or the terms")
    X = X / np.maximum(np.linalg.norm(X, axis=0), np.finfo(float).tiny)
    if (direction := _dependence(X)) is not None:
        terms = _involved(direction, names)
        among = " in the rows above 0" if silent.any() else ""
        return Obstacle(f"the columns {listing(terms)} are linearly dependent{among}", terms)
    y, family = regression.likelihood.y, regression.family
    if len(names) > intercept and (M := family.margins(y, regression.likelihood.given)) is not None:
        first = int(regression.has_baseline)
        return _in_margins(regression, M, X[:, first:], names[first:], signs[first:])
    for column, recession in zip(y.T, recessions.T, strict=True):
        if recession.any() and np.ptp(column) == 0 and intercept:
            return Obstacle(
                f"every response is {column[0]:g}, so the best intercept is infinite", []
            )
        if recession.any() and (direction := _separation(X, recession, signs)) is not None:
            return _separated(regression, direction, names)
    return None


def _in_margins(
    regression: Regression, margins: Any, X: Floats, names: Sequence[str], signs: Ints
) -> Obstacle | None:
    """The same for a family that ties rows or columns together: see `Family.margins`."""
    k = max(regression.shape[1] - 1, 1)
    further = margins.shape[1] - k * len(X)
    check_memory(40 * margins.shape[0] * k * X.shape[1], "The unpenalised columns", "the terms")
    parts = [margins[:, c * len(X) : (c + 1) * len(X)] @ X for c in range(k)]
    M = np.hstack([*parts, margins[:, k * len(X) :].toarray()])
    if not M.shape[1]:
        return None
    names, signs = [*names] * k + [INTERCEPT] * further, np.append([signs] * k, [0] * further)
    square = np.vstack([M, np.zeros((max(M.shape[1] - len(M), 0), M.shape[1]))])
    if (direction := _dependence(square)) is not None:
        terms = _involved(direction, names)
        reason = "never differ, alone or combined, among the rows that are compared with each other"
        return Obstacle(f"the columns {listing(terms)} {reason}", terms)
    direction = _separation(M, np.ones(len(M), dtype=int), signs)
    return None if direction is None else _separated(regression, direction, names)


def _separated(regression: Regression, direction: Floats, names: Sequence[str]) -> Obstacle:
    terms, so = _involved(direction, names), "so the best coefficients are infinite"
    return Obstacle(f"{regression.family.separated} by {listing(terms)}, {so}", terms, True)


def positive(signed: Floats) -> bool:
    """Return whether some combination of the columns is above 0 in every row."""
    from scipy.optimize import linprog

    for rows in (signed[:: 1 + len(signed) // (20 * signed.shape[1] + 200)], signed):
        program = linprog(np.zeros(rows.shape[1]), -rows, -np.ones(len(rows)), bounds=(None, None))
        if not program.success:
            return False
    return True


def square_if_wide(X: Floats) -> Floats:
    """Return no more columns than rows, with the same span."""
    return np.transpose(np.linalg.qr(X.T, mode="r")) if X.shape[1] > len(X) else X


def _dependence(X: Floats) -> Floats | None:
    """Return a combination of these unit columns that vanishes."""
    R, order = scipy.linalg.qr(triangular(X), mode="r", pivoting=True)
    rank = int(np.sum(np.abs(np.diag(R)) > _TOLERANCE))
    if rank == X.shape[1]:
        return None
    direction = np.zeros(X.shape[1])
    direction[order[rank]] = -1
    direction[order[:rank]] = scipy.linalg.solve_triangular(R[:rank, :rank], R[:rank, rank])
    return direction


def _separation(X: Floats, recession: Any, signs: Ints) -> Floats | None:
    """Return a direction in which no row's likelihood ever falls (Konis, 2007).

    If some rows of full rank allow none, all the rows allow none, so a few are tried first.
    """
    count = 20 * X.shape[1] + 200
    while count < len(X):
        some = np.linspace(0, len(X) - 1, count).astype(int)
        if (
            _dependence(X[some]) is None
            and _recession_direction(X[some], recession[some], signs) is None
        ):
            return None
        count *= 10
    return _recession_direction(X, recession, signs)


def _recession_direction(X: Floats, recession: Floats, signs: Ints) -> Floats | None:
    from scipy.optimize import linprog

    X = X / np.abs(X).max(axis=0)
    moving, still = (X * recession[:, None])[recession != 0], X[recession == 0]
    if X.shape[1] > _FEW and _has_logistic_fit(np.vstack([moving, still, -still])):
        return None
    bounds = np.column_stack([np.where(signs > 0, 0, -1), np.where(signs < 0, 0, 1)])
    best = linprog(
        -moving.sum(axis=0), -moving, np.zeros(len(moving)), still, np.zeros(len(still)), bounds
    )
    return best.x if best.success and -best.fun > 1e-6 else None


def _has_logistic_fit(M: Floats) -> bool:
    """Return whether Newton's method finds a finite maximum of the sum of log expit(M d).

    Then no direction raises some of M d and lowers none. That is far quicker than a linear program.
    """
    margins = np.zeros(len(M))
    for _ in range(_MOST_STEPS):
        misses = expit(-margins)
        rows = M * np.sqrt(misses * (1 - misses))[:, None]
        root, failed = scipy.linalg.lapack.dpotrf(rows.T @ rows)
        if failed:
            return False
        margins += (step := M @ scipy.linalg.cho_solve((root, False), misses @ M))
        if not np.abs(step).max() > 1e-6:
            return bool(np.abs(margins).max() < 30)
    return False


def _involved(direction: Floats, names: Sequence[str]) -> list[str]:
    size = np.abs(direction)
    used = [name for name, part in zip(names, size, strict=True) if part > 1e-6 * size.max()]
    return [name for name in dict.fromkeys(used) if name != INTERCEPT] or used
