"""New rows as terms, a chunk at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesreg.arrays import Bools, Floats, Records
from bayesreg.data.columns import densified, gaps, is_numeric
from bayesreg.data.sources import as_table, is_partitioned, is_table, is_unnamed
from bayesreg.data.table import Table, count
from bayesreg.errors import InputError, listing, option, warn
from bayesreg.formula import roles
from bayesreg.formula.grouping import Grouping, memberships
from bayesreg.formula.parts import Matrix, Part, assemble, spread
from bayesreg.formula.rows import any_gap
from bayesreg.formula.vectors import plain_array, total_offset, vector

Chunk = tuple[Floats | sparse.csr_array, Floats | None, Records | None, Bools]


@dataclass(eq=False, repr=False)
class NewRows:
    """`matrix` holds the terms if they were given as an array; else `parts` makes them."""

    table: Table
    parts: tuple[Part, ...]
    offset_terms: tuple[Part, ...]
    groupings: tuple[Grouping, ...]
    matrix: Any
    offset: Floats | None
    source: Table  # with all its columns
    warned: bool = False

    def __post_init__(self) -> None:
        for grouping in self.groupings:
            grouping.check_spelling(self.table)

    @property
    def index(self) -> pd.Index:
        return self.table.frame.index

    def __len__(self) -> int:
        return len(self.table)

    def trials(self, fitted: str | bool, given: Any) -> Floats | None:
        """Return each row's trials: as given, or from the column that the fit named, if any."""
        if fitted is False and given is not None:
            name = option("trials=", "--trials")
            raise InputError(f"The model was fitted without {name}, so new rows take none.")
        if given is None and not (isinstance(fitted, str) and fitted in self.source.columns):
            return None
        trials = vector(self.source, fitted if given is None else given, "trials")
        if (wrong := ~np.isnan(trials) & ((trials < 0) | (trials != trials.round()))).any():
            raise InputError(f"Trials must be 0, 1, 2, ...: see {self.source.where(wrong)}.")
        return trials

    def precisions(self, fitted: str | bool) -> Floats:
        """Return each row's, from the column of weights that the fit named."""
        values = vector(self.source, fitted, "weights") if fitted in self.source.columns else None
        if values is None or not (values > 0).all():
            raise InputError(
                "In the units of y, a row's mean depends on its precision weight. Each row needs a "
                "positive one, in the column that the fit named as its weights."
            )
        return values

    def strata(self, known: Sequence[str], columns: Sequence[str], given: Any) -> Floats:
        """Return each row's position among the `known` strata, or NaN. Without those it is 0."""
        name = option("strata=", "--strata")
        if not known:
            if given is not None:
                raise InputError(f"The model was fitted without {name}, so new rows take none.")
            return np.zeros(len(self))
        if given is None and not (columns and set(columns) <= set(self.source.columns)):
            where = f"Add {listing(columns)} to them, or give" if columns else "Give"
            raise InputError(
                f"Each stratum has its own survival curve, and the new rows have none. {where} "
                f"each row's stratum with {name}."
            )
        given = roles.StrataColumns(columns) if given is None else given
        return roles.strata_codes(self.source, given, known)

    def chunks(self, size: int) -> Iterator[Chunk]:
        """Yield `(X, offset, Z, complete)` for each `size` rows. Their numbers are all finite."""
        incomplete = np.zeros(len(self), dtype=bool)
        causes: dict[str, Bools] = {}
        for start in range(0, len(self), size):
            table = self.table.take(rows := slice(start, start + size))
            offset = None if self.offset is None else self.offset[rows].copy()
            if self.matrix is None:
                causes |= (missing := gaps(table.frame))
                lost = any_gap(missing, len(table))
                X = _assembled(self.parts, table, lost)
            else:
                X, lost = self.matrix[rows].astype(np.float64), any_gap({}, len(table))
            if self.offset_terms:
                terms = _assembled(self.offset_terms, table, lost).sum(axis=1)
                offset = terms if offset is None else offset + terms
            X = X if isinstance(X, np.ndarray) else X.tocsr()
            lost |= _blanked(X)
            if offset is not None:
                lost |= _blanked(offset[:, None])
            Z = memberships(self.groupings, table, partial(_assembled, table=table, lost=lost))
            for grouping in self.groupings:
                lost |= _blanked(Z[grouping.name]["values"]) | grouping.unlabelled(table)
            incomplete[rows] = lost
            if rows.stop >= len(self) and incomplete.any() and not self.warned:
                self.warned, source = True, f" in {listing(causes)}" if causes else ""
                warn(
                    f"No prediction for {incomplete.sum():,} of {count(len(self), 'new row')}, "
                    f"because of values that are missing or not finite{source}: "
                    f"{self.table.where(incomplete)}."
                )
            yield X, offset, Z, ~lost


def read(
    new: Any, columns: list[str], array_names: Callable[[], list[str]], of_arrays: bool
) -> tuple[Table, Any]:
    """Return a table with named columns, or a numeric matrix and a table that labels its rows."""
    if is_partitioned(new):
        raise InputError("Only predict() maps over partitions. Bring these rows into memory.")
    if isinstance(new, pd.Series):
        is_one_row = bool(columns) and set(columns) <= set(new.index)
        new = new.to_frame().T.infer_objects() if is_one_row else new.to_frame()
    if is_table(new) and not (is_unnamed(new) and of_arrays):
        return as_table(new), None
    names = array_names()
    X = new if is_table(new) or sparse.issparse(new) else plain_array(new, "the new rows")
    X = X.reshape((-1, 1) if len(names) == 1 else (1, -1)) if X.ndim < 2 else X
    if X.ndim != 2 or X.shape[1] != len(names):
        raise InputError(
            f"The new rows have shape {X.shape}, but the model needs "
            f"{count(len(names), 'column')}: {listing(names)}."
        )
    if is_table(X) or not is_numeric(X.dtype):
        return as_columns(X, names), None
    table = Table(pd.DataFrame(index=pd.RangeIndex(X.shape[0])), labelled=False)
    return table, sparse.csr_array(X) if sparse.issparse(X) else X


def as_columns(X: Any, names: list[str]) -> Table:
    return Table(pd.DataFrame(densified(X)).set_axis(names, axis="columns"), labelled=is_table(X))


def offset(table: Table, fitted: Mapping[str, str | bool], given: dict[str, Any]) -> Floats | None:
    """Return offset + log(exposure): each as given, or else from the column that the fit named."""
    for role, column in fitted.items():
        if given[role] is None and isinstance(column, str) and column in table.frame.columns:
            given[role] = column
    only_exposure = fitted["offset"] is False and fitted["exposure"] is not False
    if only_exposure and given["exposure"] is None and given["offset"] is not None:
        # An exposure is an offset that is logged, so a lone offset can stand in for it.
        return vector(table, given["offset"], "offset")
    for role, column in fitted.items():
        name = option(f"{role}=", f"--{role}")
        if column is False and given[role] is not None:
            raise InputError(
                f"The model was fitted without an {role} given as {name}, so new rows take none."
            )
        if column is not False and given[role] is None:
            where = f"Add the column {column!r}, or give" if isinstance(column, str) else "Give"
            raise InputError(
                f"The model was fitted with an {role}, and the new rows have none. "
                f"{where} each row's {role} with {name}."
            )
    shift, exposure = (None if v is None else vector(table, v, role) for role, v in given.items())
    return total_offset(shift, exposure, table)


def _assembled(parts: Sequence[Part], table: Table, lost: Bools) -> Matrix:
    if lost.all():
        return np.zeros((len(table), sum(part.width for part in parts)))
    if lost.any():
        return spread(assemble(parts, table.take(~lost)), ~lost)
    return assemble(parts, table)


def _blanked(X: Floats | sparse.csr_array) -> Bools:
    """Zero the values that are not finite, in place, and return which rows had any."""
    values = X if isinstance(X, np.ndarray) else X.data
    values[wrong := ~np.isfinite(values)] = 0.0
    if isinstance(X, np.ndarray):
        return np.asarray(wrong.any(axis=1))
    return np.diff(np.append(0, np.cumsum(wrong))[X.indptr]) > 0
