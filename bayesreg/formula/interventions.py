"""Rows in which a column is set to other values, from which average effects are made."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesreg.arrays import Floats
from bayesreg.data.columns import as_numbers, densified, floats, with_columns
from bayesreg.data.table import Table
from bayesreg.errors import InputError, listing, warn
from bayesreg.formula import levels, syntax
from bayesreg.formula.dates import as_dates
from bayesreg.formula.design import Design
from bayesreg.formula.expressions import Expression, columns_in, columns_of, numbers
from bayesreg.formula.grouping import Grouping
from bayesreg.formula.new_rows import NewRows
from bayesreg.formula.recipe import Recipe
from bayesreg.formula.slopes import Axis
from bayesreg.formula.variables import Variable
from bayesreg.formula.vectors import vector

_CELLS = 2**16


def fitted_rows(design: Design, recipe: Recipe) -> NewRows:
    """Return the rows that have weight, as a prediction takes them, with their whole offset."""
    rows, table = design.with_weight(), design.table
    if table is None:
        table = Table(pd.DataFrame(index=rows.rows))
        matrix = rows.X if isinstance(rows.X, np.ndarray) else sparse.csr_array(rows.X)
    else:
        table, matrix = table if rows is design else table.take(design.copies > 0), None
    source, offset = table, rows.offset
    match [x for x in (recipe.offset, recipe.exposure, *recipe.offset_terms) if x]:
        case [str(name)] if offset is not None and name not in recipe.columns:  # the whole offset
            source = with_columns(table, {name: np.exp(offset) if recipe.exposure else offset})
    return NewRows(table, recipe.parts, (), recipe.groupings, matrix, offset, source)


def binary_columns(design: Design) -> tuple[str, ...]:
    """Return the columns that hold both 0 and 1 in the rows with weight, and nothing else."""
    X, names, kept = design.X, np.array(design.recipe.columns, object), design.weights_or_ones > 0
    if design.table is not None:
        names = names[[name in design.recipe.numeric_columns for name in names]]
        X = floats(design.table.frame[names])
    found, step = np.zeros(len(names), dtype=bool), max(1, _CELLS // len(kept))
    if isinstance(X, np.ndarray):  # The first rows rule out most columns of amounts.
        possible = np.flatnonzero(np.isin(X[np.flatnonzero(kept)[:8]], (0, 1)).all(axis=0))
        blocks: Any = (possible[i : i + step] for i in range(0, len(possible), step))
    else:
        blocks = [slice(None)]
    for block in blocks:
        ones, nonzero = (marks[kept].sum(axis=0) for marks in (X[:, block] == 1, X[:, block] != 0))
        found[block] = (ones == nonzero) & (ones > 0) & (ones < kept.sum())
    return tuple(names[found])


@dataclass(frozen=True, eq=False)
class Column:
    """One of the columns that the terms or the offset are made from, in some rows.

    The rows stay in their own groups, unless this column does nothing but label those.
    """

    name: str
    recipe: Recipe
    rows: NewRows

    def __post_init__(self) -> None:
        recipe, name = self.recipe, self.name
        if name in recipe.strata_columns:
            raise InputError(f"Each stratum of {name!r} has its own baseline: use by={name!r}.")
        if not (self._is_in_terms or name in recipe.columns):
            raise InputError(
                f"No term is made from a column {name!r}. Name a column of the data as it "
                f"stands: the model uses {listing(recipe.columns, 12)}."
            )
        for variable in [*self._variables, *self._offsets]:
            variable.check_row_wise()

    @cached_property
    def values(self) -> pd.Series:
        return column_of(self.rows, self.recipe, self.name)

    @cached_property
    def levels(self) -> dict[str, Any] | None:
        """A value for each level, the baseline first, unless the column holds amounts."""
        if not self._is_in_terms:
            raise InputError(
                f"{self.name!r} is only a grouping factor: see random_effects(), or name the "
                "levels to compare in values=."
            )
        seen = self.values.dropna().drop_duplicates()
        factor = next((x for x in self._variables if x.source == self.name and x.levels), None)
        if factor is None and seen.dtype.kind in "fiubM":
            return {"0": 0.0, "1": 1.0} if self._is_binary(seen) else None
        names = sorted(
            levels.levels_of(seen) if factor is None else factor.levels or (),
            key=lambda name: factor is None or name != factor.baseline,
        )
        found = dict(zip(levels.positions(seen, names), seen, strict=True))
        return {name: found.get(i, name) for i, name in enumerate(names)}

    @property
    def is_plain(self) -> bool:
        """Whether every term is linear in the column."""
        return all(x.source == self.name for x in [*self._variables, *self._offsets])

    def around(self) -> tuple[pd.Series, pd.Series, Floats]:
        """Return values just below and above each row's, and the distances between them."""
        computed = [x for x in [*self._variables, *self._offsets] if x.source != self.name]
        return Axis(self.name, self.values, self._table).around(computed)

    def set_to(self, values: Any) -> NewRows:
        """Return the rows with this value, or with one for each, in the column."""
        rows, recipe, name, dtype = self.rows, self.recipe, self.name, self.values.dtype
        is_level = np.ndim(values) == 0 and values in getattr(dtype, "categories", ())
        new = pd.Series(values, pd.RangeIndex(len(rows)), dtype if is_level else None)
        table = with_columns(self._table, {name: new.array})
        table = as_numbers(table, {name} - {*recipe.text_columns})
        table = as_dates(table, {name: recipe.dates[name]} if name in recipe.dates else {})
        offset, matrix = 0.0 if rows.offset is None else rows.offset, rows.matrix
        computed = [x for part in rows.offset_terms for x in getattr(part, "variables", ())]
        for x in (x for x in self._offsets if x not in computed):
            with np.errstate(invalid="ignore"):
                offset = offset + numbers(x.values(table)) - numbers(x.values(self._table))
        if matrix is not None and name in recipe.columns:
            matrix = _with_column(matrix, recipe.columns.index(name), floats(table.frame[name]))
        table, groupings = self._in_own_groups(table)
        offsets = np.broadcast_to(offset, len(rows))
        return replace(rows, table=table, groupings=groupings, matrix=matrix, offset=offsets)

    @property
    def _is_in_terms(self) -> bool:
        return bool(self._variables or self._offsets or self.name in self.recipe.plain_columns)

    def _is_binary(self, seen: pd.Series) -> bool:
        if self.recipe.binary is not None:
            return self.name in self.recipe.binary
        return seen.dtype.kind == "b" or set(seen) == {0, 1}

    def _in_own_groups(self, table: Table) -> tuple[Table, tuple[Grouping, ...]]:
        """Return the table with a copy of the labels that the column gives, and their groupings."""
        labels = {}

        def kept(factor: Variable) -> Variable:
            if self.name not in columns_of(factor.source) or not self._is_in_terms:
                return factor
            labels[copy := f"`{factor.name}`"] = pd.Series(factor.values(self._table)).array
            return replace(factor, source=copy)

        groupings = [
            replace(x, factors=tuple(map(kept, x.factors)), time=x.time and kept(x.time))
            for x in self.rows.groupings
        ]
        return with_columns(table, labels), tuple(groupings)

    @cached_property
    def _table(self) -> Table:
        return with_columns(self.rows.table, {self.name: self.values.array})

    @cached_property
    def _variables(self) -> list[Variable]:
        """Those of the terms and the random slopes that are made from the column."""
        parts = *self.recipe.parts, *(part for x in self.recipe.groupings for part in x.parts)
        used = {x.name: x for part in parts for x in getattr(part, "variables", ())}
        return [x for x in used.values() if self.name in columns_of(x.source)]

    @cached_property
    def _offsets(self) -> list[Variable]:
        """The summands of the offset that are made from the column."""
        recipe, name = self.recipe, self.name
        summands = [x for part in recipe.offset_terms for x in part.variables]
        if recipe.offset == name:
            summands.append(Variable(name, name))
        if recipe.exposure == name:
            log = f"log({syntax.quoted(name)})"
            summands.append(Variable(log, Expression(log, (name,))))
        return [x for x in summands if name in columns_of(x.source)]


def _with_column(X: Any, at: int, values: Floats) -> Any:
    parts = [X[:, :at], values[:, None], X[:, at + 1 :]]
    return sparse.hstack(parts, "csr") if sparse.issparse(X) else np.hstack(parts)


def weights_in(table: Table, recipe: Recipe, given: Any = None) -> Floats:
    """Return those `given`, or weight times trials from such of the fit's columns as are there."""
    weights, present = np.ones(len(table)), set(table.columns)
    fitted = [name for name in (recipe.weights, recipe.trials) if name in present]
    for each in fitted if given is None else [given]:
        weights *= vector(table, each, "weights")
    names = columns_in(recipe.counts)
    if given is None and names and present.issuperset(names):
        counted = as_numbers(table.select(names), names)
        weights *= sum(numbers(x.values(counted)) for x in recipe.counts)
    if (weights < 0).any():
        raise InputError(f"Weights and trials cannot be negative: see {table.where(weights < 0)}.")
    if (lost := ~np.isfinite(weights)).any():
        warn(f"The average leaves out {table.where(lost)}, whose weights or trials are missing.")
    return np.where(lost, 0, weights)


def column_of(rows: NewRows, recipe: Recipe, name: str) -> pd.Series:
    """Return a column of the rows, which need not be one that the model uses."""
    if rows.matrix is not None and name in recipe.columns:
        return pd.Series(
            densified(rows.matrix[:, [recipe.columns.index(name)]]).ravel(), rows.index
        )
    table = rows.table if name in rows.table.columns else rows.source
    if name not in table.columns:
        raise InputError(
            f"The rows have no column {name!r}. A fit keeps only those that its terms use, so "
            "for any other, give the data."
        )
    numeric = [name] if name in (recipe.offset, recipe.exposure) else []
    return as_numbers(table.select([name]), numeric).frame[name]
