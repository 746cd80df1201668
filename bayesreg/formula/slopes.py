"""Whether the terms have a slope in a column, and over what step to take it.

Both are told from the values of the terms, so any function in a formula is covered.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats, Ints
from bayesreg.data.columns import floats
from bayesreg.data.table import Table
from bayesreg.errors import InputError
from bayesreg.formula import levels
from bayesreg.formula.expressions import columns_of, numbers
from bayesreg.formula.variables import Variable

_DAY = pd.Timedelta(days=1)
# A slope is a difference over this share of the column's range, or up to 10^_SHRINKS times less.
_STEP, _SHRINKS = 1e-6, 10
# Slopes agree to this share of their size, and a jump is at least this share of a term's range.
_TOLERANCE = 1e-4
# The search for jumps takes up to so many intervals, and cuts each into parts so many times.
_INTERVALS, _PARTS, _CUTS = 1000, 16, 6
_CHUNK = 2**14


@dataclass(frozen=True, eq=False)
class Axis:
    """A column of numbers or dates, along which the rows of a table are moved."""

    name: str
    values: pd.Series
    table: Table

    def around(self, variables: Sequence[Variable]) -> tuple[pd.Series, pd.Series, Floats]:
        """Return values just below and above each row's, within the range, and their distances."""
        if not len(rows := np.flatnonzero(np.isfinite(self._x))):
            raise InputError("The data have no complete row to average over.")
        low, high = float(self._x[rows].min()), float(self._x[rows].max())
        least = 1 / 86400 if self._is_date else 0
        step = np.full(len(self._x), max(_STEP * (high - low or abs(high) or 1.0), least))
        sides = np.array([-1 * (self._x > low), self._x < high]) if low < high else [[-1], [1]]
        sides = np.broadcast_to(sides, (2, len(step)))
        for variable in variables:
            size = self._refuse_jumps(variable, rows)
            for some in np.array_split(rows, -(-len(rows) // _CHUNK)):
                typical = size / (high - low or np.inf)
                step[some] = self._steps(variable, some, step[some], sides[:, some], typical)
        below, above = (self._as_values(self._x + step * side) for side in sides)
        return below, above, floats((above - below) / _DAY if self._is_date else above - below)

    def _refuse_jumps(self, variable: Variable, rows: Ints) -> float:
        """Follow the most unusual part of each interval: across a jump, its rise does not shrink.

        The intervals lie between the rows' values. Some rows also cross the whole range, since a
        jump may move with another column. It returns the range of the variable.
        """
        distinct, first = np.unique(self._x[rows], return_index=True)
        knots = np.unique(np.linspace(0, len(distinct) - 1, _INTERVALS + 1).round().astype(int))
        crossing = rows[:: len(rows) // _INTERVALS + 1]
        whole = np.tile(distinct[[0, -1]], (len(crossing), 1))
        ends = np.vstack([np.column_stack([distinct[knots[:-1]], distinct[knots[1:]]]), whole])
        rows, rises = np.append(rows[first[knots[:-1]]], crossing), []
        each, size = np.arange(len(rows)), 0.0
        for _ in range(_CUTS):
            grid = np.linspace(ends[:, 0], ends[:, 1], _PARTS + 1, axis=1)
            values = self._at(variable, rows.repeat(_PARTS + 1), grid.ravel())
            changes = np.nan_to_num(np.diff(values.reshape(*grid.shape, -1), axis=1))
            part = np.abs(changes - np.median(changes, 1, keepdims=True)).max(axis=2).argmax(axis=1)
            ends = np.column_stack([grid[each, part], grid[each, part + 1]])
            rises.append(np.abs(changes[each, part]).max(axis=1))
            size = max(size, float(np.abs(changes).sum(axis=1).max()))
        # Towards a pole the rise grows, and the rows on either side still have a slope.
        jumps = (rises[-1] > _TOLERANCE * size) & np.isclose(rises[-1], rises[-3], 0.1, 0)
        if jumps.any():
            raise InputError(
                f"{variable.name} jumps at {self._shown(ends[jumps].mean(axis=1)[0])}, so there is "
                "no slope. plot_effect() shows the whole curve. For the effect of a step, make it "
                "a column of 0 and 1, and fit again."
            )
        return size

    def _steps(
        self, variable: Variable, rows: Ints, step: Floats, sides: Floats, typical: float
    ) -> Floats:
        """Shrink each row's step until a tenth of it gives the same slope on both sides."""
        x, here = self._x[rows], self._at(variable, rows, self._x[rows])

        def slopes(some: Ints, steps: Floats) -> Floats:
            ends = x[some] + steps * sides[:, some]
            rises = np.array([self._at(variable, rows[some], end) - here[some] for end in ends])
            with np.errstate(all="ignore"):
                return np.where(sides[:, some, None], rises / (ends - x[some])[..., None], 0)

        def largest(values: Floats) -> Floats:
            return np.abs(values).max(axis=(0, 2))

        floor = _TOLERANCE * typical + 100 * np.spacing(np.abs(here).max(axis=1)) / step
        open_ = np.flatnonzero(~np.isnan(here).any(axis=1))
        coarse, growing = slopes(open_, step[open_]), np.zeros(len(open_), dtype=bool)
        for _ in range(_SHRINKS):
            fine = slopes(open_, step[open_] / 10)
            left = ~(largest(fine - coarse) <= _TOLERANCE * largest(fine) + floor[open_])
            growing = ~(largest(fine) < largest(coarse))[left]
            open_, coarse = open_[left], fine[:, left]
            step[open_] /= 10
            if not len(open_):
                break
        if growing.any():
            raise InputError(
                f"The slope of {variable.name} is infinite at {self._shown(x[open_[growing][0]])}, "
                "so it has no average. plot_effect() shows the whole curve. Or give data without "
                "such rows."
            )
        return step

    def _at(self, variable: Variable, rows: Ints, x: Floats) -> Floats:
        """Return the variable's columns with these rows moved to x. NaN stands for not finite."""
        frame = self.table.frame[list(columns_of(variable.source))].iloc[rows]
        frame = frame.reset_index(drop=True).assign(**{self.name: self._as_values(x)})
        values = variable.values(Table(frame))
        if variable.levels is not None:
            codes, distinct = pd.factorize(pd.Series(values))
            values = np.append(levels.positions(distinct.tolist(), variable.levels), np.nan)[codes]
        values = numbers(values).reshape(len(x), variable.width if variable.levels is None else 1)
        return np.where(np.isfinite(values), values, np.nan)

    @property
    def _is_date(self) -> bool:
        return bool(self.values.dtype.kind == "M")

    @cached_property
    def _x(self) -> Floats:
        return floats((self.values - self.values.min()) / _DAY if self._is_date else self.values)

    def _as_values(self, x: Floats) -> pd.Series:
        return self.values.min() + pd.Series(x) * _DAY if self._is_date else pd.Series(x)

    def _shown(self, x: float) -> str:
        if self._is_date:
            return f"{self.name} = {(self.values.min() + x * _DAY).round('s')}"
        return f"{self.name} = {round(x, 6 - int(np.log10(np.nanmax(np.abs(self._x)) or 1))):g}"
