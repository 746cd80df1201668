"""The cells of a text file or a worksheet, before anything is known about their meaning."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg.arrays import Bools, Ints


class Hole(NamedTuple):
    """A worksheet's cell that looks empty and is not: it is merged, or is a formula not yet run."""

    row: int
    column: int
    cause: str


@dataclass(frozen=True)
class Grid:
    """Rows of uneven length: `cells` end to end as text, with each row's `lengths` and line number.

    A text file has a `sep`, and may say which cells were `quoted`. A worksheet has its typed
    `values`, rows by columns, and its text serves only to find the table.
    """

    path: Path
    cells: pa.Array
    lengths: Ints
    lines: Ints
    notes: Sequence[str] = ()
    sep: str | None = None
    encoding: str | None = None
    quoted: pa.Array | None = None
    values: Any = None
    holes: Sequence[Hole] = ()

    def filled(self) -> Bools:
        """Return which cells hold anything, rows by columns."""
        filled = np.arange(self.lengths.max(initial=0)) < self.lengths[:, None]
        filled[filled.copy()] = np.asarray(self.cells.is_valid())
        return filled

    def replacing(self, marks: Collection[str], text: str | None) -> "Grid":
        """Return the grid with this text in each cell that is a mark."""
        if not marks:
            return self
        is_mark = np.asarray(pc.is_in(self.cells, pa.array(list(marks), self.cells.type)))
        cells = pc.if_else(pa.array(is_mark), pa.scalar(text, self.cells.type), self.cells)
        if self.values is None:
            return replace(self, cells=cells)
        values = np.where(is_mark.reshape(self.values.shape), text or "", self.values)
        return replace(self, cells=cells, values=values)

    def row(self, i: int) -> pa.Array:
        return self.cells.slice(self.lengths[:i].sum(), self.lengths[i])

    def column(self, rows: Ints, j: int) -> pa.Array:
        return self.columns(rows, [j])[j]

    def columns(self, rows: Ints, columns: Iterable[int]) -> dict[int, pa.Array]:
        lengths = self.lengths[rows]
        starts = np.cumsum(self.lengths)[rows] - lengths
        return {j: self.cells.take(pa.array(starts + j, mask=lengths <= j)) for j in columns}
