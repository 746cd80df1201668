"""New rows as terms, a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesreg.arrays import Bools, Floats
from bayesreg.design.expressions import Expression
from bayesreg.design.missing import any_gap
from bayesreg.design.parts import Part, assemble
from bayesreg.design.vectors import adopt_index, plain_array, total_offset, vector
from bayesreg.errors import InputError, listing, option, warn
from bayesreg.tables.columns import as_numbers, gaps, is_numeric
from bayesreg.tables.sources import as_table, is_partitioned, is_table, is_unnamed
from bayesreg.tables.table import Table, count

if TYPE_CHECKING:
    from bayesreg.design.recipe import Recipe

Chunk = tuple[Floats | sparse.csr_array, Floats | None, Bools]


@dataclass(eq=False, repr=False)
class NewRows:
    """`matrix` holds the terms if they were given as an array; else `parts` makes them."""

    table: Table
    parts: tuple[Part, ...]
    matrix: Any
    offset: Floats | None
    warned: bool = False

    @property
    def index(self) -> pd.Index:
        return self.table.frame.index

    def __len__(self) -> int:
        return len(self.table)

    def chunks(self, size: int) -> Iterator[Chunk]:
        """`(X, offset, complete)` for each `size` rows. Incomplete rows are filled with zeros."""
        incomplete = np.zeros(len(self), dtype=bool)
        causes: dict[str, None] = {}
        for start in range(0, len(self), size):
            rows = slice(start, start + size)
            if self.matrix is None:
                X, lost = self._from_table(self.table.take(rows), causes)
            else:
                X, lost = _finite(self.matrix[rows].astype(np.float64))
            offset = None if self.offset is None else self.offset[rows].copy()
            if offset is not None:
                lost |= ~np.isfinite(offset)
                offset[lost] = 0.0
            incomplete[rows] = lost
            if rows.stop >= len(self):
                self._warn(incomplete, causes)
            yield X, offset, ~lost

    def _from_table(self, table: Table, causes: dict[str, None]) -> tuple[Floats, Bools]:
        found = gaps(table.frame)
        causes.update(dict.fromkeys(found))
        if not found:
            return _finite(assemble(self.parts, table))
        lost = any_gap(found, len(table))
        X = np.zeros((len(table), sum(part.width for part in self.parts)))
        if not lost.all():
            X[~lost], lost[~lost] = _finite(assemble(self.parts, table.take(~lost)))
        return X, lost

    def _warn(self, incomplete: Bools, causes: dict[str, None]) -> None:
        if incomplete.any() and not self.warned:
            self.warned = True
            source = f" in {listing(causes)}" if causes else ""
            warn(
                f"No prediction for {incomplete.sum():,} of {count(len(self), 'new row')}, because "
                f"of values that are missing or not finite{source}: {self.table.where(incomplete)}."
            )


def new_rows(recipe: "Recipe", new: Any, offset: Any, exposure: Any) -> NewRows:
    _check_repeatable(recipe)
    if is_partitioned(new):
        raise InputError("Only predict() maps over partitions. Bring these rows into memory.")
    table, matrix = _read(recipe, new)
    table = adopt_index(table, {"offset": offset, "exposure": exposure})
    shift = _offset(recipe, table, {"offset": offset, "exposure": exposure})
    if matrix is None:
        table = table.select(recipe.columns, "the new rows")
        table = as_numbers(table, recipe.numeric_columns)
    return NewRows(table, recipe.parts, matrix, shift)


def _check_repeatable(recipe: "Recipe") -> None:
    for variable in recipe.variables:
        if isinstance(variable.source, Expression) and not variable.source.row_by_row:
            raise InputError(
                f"{variable.name} depends on other rows, so on new rows it would not mean what it "
                "did in the fit. Use center() or scale(), or compute it as a column of the data."
            )


def _read(recipe: "Recipe", new: Any) -> tuple[Table, Any]:
    """A table with the recipe's columns, or one that only labels the rows of a matrix of terms."""
    columns = recipe.columns
    if isinstance(new, pd.Series):
        is_one_row = bool(columns) and set(columns) <= set(new.index)
        new = new.to_frame().T.infer_objects() if is_one_row else new.to_frame()
    is_frame = isinstance(new, pd.DataFrame)
    if is_table(new) and not (is_unnamed(new) and recipe.formula is None):
        return as_table(new), None
    names = recipe.array_names()
    X = new if is_frame else _matrix(new, len(names))
    if X.ndim != 2 or X.shape[1] != len(names):
        raise InputError(
            f"The new rows have shape {X.shape}, but the model needs "
            f"{count(len(names), 'column')}: {listing(names)}."
        )
    if not is_frame and recipe.array_columns is None and is_numeric(X.dtype):
        return Table(pd.DataFrame(index=pd.RangeIndex(X.shape[0])), labelled=False), X
    frame = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
    return Table(frame.set_axis(list(names), axis="columns"), labelled=is_frame), None


def _matrix(new: Any, p: int) -> Any:
    X = new if sparse.issparse(new) else plain_array(new, "the new rows")
    if X.ndim < 2:
        X = X.reshape((-1, 1) if p == 1 else (1, -1))
    return sparse.csr_array(X) if sparse.issparse(X) else X


def _offset(recipe: "Recipe", table: Table, given: dict[str, Any]) -> Floats | None:
    """offset + log(exposure): each as given, or else from the column that the fit named."""
    fitted = {"offset": recipe.offset, "exposure": recipe.exposure}
    for role, column in fitted.items():
        if given[role] is None and isinstance(column, str) and column in table.frame.columns:
            given[role] = column
    only_exposure = recipe.offset is False and recipe.exposure is not False
    if only_exposure and given["exposure"] is None and given["offset"] is not None:
        # An exposure is an offset that is logged, so a lone offset can stand in for it.
        return vector(table, given["offset"], "offset")
    for role, column in fitted.items():
        if column is False and given[role] is not None:
            raise InputError(f"The model was fitted without an {role}, so new rows take none.")
        if column is not False and given[role] is None:
            where = f"Add the column {column!r}, or give" if isinstance(column, str) else "Give"
            raise InputError(
                f"The model was fitted with an {role}, and the new rows have none. "
                f"{where} each row's {role} with {option(f'{role}=', f'--{role}')}."
            )
    offset, exposure = (None if v is None else vector(table, v, role) for role, v in given.items())
    return total_offset(offset, exposure, table)


def _finite(X: Any) -> tuple[Any, Bools]:
    """Zero the values that are not finite, in place, and say which rows had any."""
    if not sparse.issparse(X):
        lost = ~np.isfinite(X).all(axis=1)
        X[lost] = 0.0
        return X, lost
    bad = np.flatnonzero(~np.isfinite(X.data))
    X.data[bad] = 0.0
    lost = np.zeros(X.shape[0], dtype=bool)
    lost[np.searchsorted(X.indptr, bad, side="right") - 1] = True
    return X, lost
