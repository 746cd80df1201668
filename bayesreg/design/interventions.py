"""Rows in which one column is set to other values, from which average effects are made."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesreg.arrays import Bools, Floats, Records
from bayesreg.design import levels, syntax
from bayesreg.design.design import Design
from bayesreg.design.expressions import columns_of
from bayesreg.design.new_rows import NewRows
from bayesreg.design.recipe import Recipe
from bayesreg.design.variables import Variable
from bayesreg.errors import InputError, listing, warn
from bayesreg.tables.columns import floats
from bayesreg.tables.table import Table

# A slope is a difference over this share of the column's spread.
_STEP = 1e-6
# The functions and operators that can jump, and those that end at 0.
_JUMPS = {"round", "floor", "ceil", "sign", "astype", "dt", "Compare", "FloorDiv", "Mod"}
_POLES = {"log", "log2", "log10", "sqrt", "power", "Div", "Pow"}


def fitted_rows(design: Design) -> NewRows:
    """Return the rows that have weight, as a prediction takes them. Their offsets stay fixed."""
    recipe, rows, table = design.recipe, design.with_weight(), design.table
    if table is None:
        table = Table(pd.DataFrame(index=rows.rows))
        matrix = rows.X if isinstance(rows.X, np.ndarray) else sparse.csr_array(rows.X)
    else:
        table, matrix = table if rows is design else table.take(design.copies > 0), None
    return NewRows(table, recipe.parts, (), recipe.groupings, matrix, rows.offset, table)


@dataclass(frozen=True, eq=False)
class Column:
    """One of the columns that the terms are made from, in some rows."""

    name: str
    recipe: Recipe
    rows: NewRows
    fitted: NewRows | None  # which say whether it is 0 or 1, where they are known

    def __post_init__(self) -> None:
        factors = {x.source for grouping in self.recipe.groupings for x in grouping.factors}
        if self.name in factors:
            raise InputError(f"{self.name!r} is a grouping factor: see random_effects().")
        if not (self._variables or self.name in self.recipe.plain_columns):
            raise InputError(
                f"No term is made from a column {self.name!r}. Name a column of the data as it "
                f"stands: the model uses {listing(self.recipe.columns, 12)}."
            )

    @cached_property
    def values(self) -> pd.Series:
        return column_of(self.rows, self.recipe, self.name)

    @cached_property
    def levels(self) -> dict[str, Any] | None:
        """A value for each level, the baseline first, unless the column holds amounts."""
        seen = self.values.dropna().drop_duplicates()
        factor = next((x for x in self._variables if x.source == self.name and x.levels), None)
        usual = seen if self.fitted is None else column_of(self.fitted, self.recipe, self.name)
        if factor is None and (seen.dtype.kind == "b" or set(usual.unique()) == {0, 1}):
            return {"0": 0.0, "1": 1.0}
        if factor is None and seen.dtype.kind in "fiuM":
            return None
        names = sorted(
            levels.levels_of(seen) if factor is None else factor.levels or (),
            key=lambda name: factor is None or name != factor.baseline,
        )
        found = dict(zip(levels.positions(seen, names), seen, strict=True))
        return {name: found.get(i, name) for i, name in enumerate(names)}

    def around(self) -> tuple[pd.Series, pd.Series, Floats]:
        """Return values just below and above each row's, and the distances between them.

        They stay within the rows' range, and under a log or a root on their side of 0.
        """
        x, day = self.values, pd.Timedelta(days=1)
        is_date, stepped = (
            x.dtype.kind == "M",
            [x for x in self._variables if x.levels or _uses(x, _JUMPS)],
        )
        v = floats((x - x.min()) / day if is_date else x)
        low, high = np.nanmin(v), np.nanmax(v)
        step = np.full(len(v), _STEP * (high - low or abs(high) or 1.0))
        if is_date:
            step = step.clip(1 / 86400)
        elif any(_uses(variable, _POLES) for variable in self._variables):
            # Nearer to 0 than this, a value is 0 but for rounding.
            step = np.where(np.abs(v) > 1e-6 * step, step.clip(0, np.abs(v) / 1e4), step)
        below, above = (
            v - step * ((v > low) | (low == high)),
            v + step * ((v < high) | (low == high)),
        )
        if stepped:
            warn(
                f"{listing(x.name for x in stepped)} may jump as {self.name!r} moves, and a slope "
                "leaves any jump out. plot_effect() shows the whole curve."
            )
            step = np.where((v + 2 * step > high) & (low < high), -step, step)
            below, above = v + step, v + 2 * step
        ends = [pd.Series(end, x.index) for end in (below, above)]
        if not is_date:
            return ends[0], ends[1], above - below
        ends = [x.min() + end * day for end in ends]
        return ends[0], ends[1], floats((ends[1] - ends[0]) / day)

    def chunks(self, values: Any, size: int) -> Iterator[tuple[Any, Records, Bools]]:
        """Yield X, Z and which rows are complete, with the column set to a value or one each."""
        rows, at = self.rows, self.values.index
        if rows.matrix is None:
            same_kind = isinstance(self.values.dtype, pd.CategoricalDtype) and np.ndim(values) == 0
            known = same_kind and values in self.values.dtype.categories
            frame = rows.table.frame.copy(deep=False)
            frame[self.name] = pd.Series(values, at, self.values.dtype if known else None).array
            rows = replace(rows, table=replace(rows.table, frame=frame))
        new, start = floats(pd.Series(values, at)) if rows.matrix is not None else None, 0
        for X, _, Z, complete in replace(rows, warned=True, offset_terms=()).chunks(size):
            if new is not None:
                unit = sparse.eye_array(1, X.shape[1], k=self.recipe.columns.index(self.name))
                column = np.nan_to_num(new[start : (start := start + X.shape[0]), None])
                X = X - X @ unit.T @ unit + sparse.csr_array(column) @ unit
            yield X, Z, complete

    @cached_property
    def _variables(self) -> list[Variable]:
        offsets = [x for part in self.recipe.offset_terms for x in part.variables]
        used = (x for x in self.recipe.variables if x not in offsets)
        return list({x.name: x for x in used if self.name in columns_of(x.source)}.values())


def column_of(rows: NewRows, recipe: Recipe, name: str) -> pd.Series:
    """Return a column of the rows, which need not be one that the model uses."""
    if rows.matrix is not None and name in recipe.columns:
        values = rows.matrix[:, [recipe.columns.index(name)]]
        return pd.Series(
            np.ravel(values.toarray() if sparse.issparse(values) else values), rows.index
        )
    table = rows.table if name in rows.table.columns else rows.source
    if name not in table.columns:
        raise InputError(
            f"The rows have no column {name!r}. A fit keeps only those that its terms use, so "
            "for any other, give the data."
        )
    return table.frame[name]


def _uses(variable: Variable, names: set[str]) -> bool:
    nodes = () if isinstance(variable.source, str) else ast.walk(syntax.parse(variable.source.text))
    return any(getattr(x, "attr", getattr(x, "id", type(x).__name__)) in names for x in nodes)
