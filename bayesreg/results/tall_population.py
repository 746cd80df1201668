"""An average over a table in partitions, in one pass.

The pass gives it exactly in one draw. A subsample gives how it changes from that draw to each
other one, and its error is a small share of that change.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.data.partitions import Partitions
from bayesreg.data.sources import is_partitioned
from bayesreg.data.subsample import balanced, drawn
from bayesreg.data.table import Table, require
from bayesreg.errors import InputError, listing
from bayesreg.formula import TallTable
from bayesreg.formula.reader import Piece
from bayesreg.results.parameters import Parameters
from bayesreg.results.partitioned import columns_to_read
from bayesreg.results.population import Population, Setting, by_names

_MOST_ROWS = 30_000
# Takes a population and a stride of its draws, and gives an array (..., groups, outputs, draws).
Averaged = Callable[[Population, int], Floats]


def is_tall(rows: Any) -> bool:
    return isinstance(rows, TallTable) or is_partitioned(rows)


@dataclass(frozen=True, eq=False)
class TallPopulation:
    subsample: Population
    _of_rows: Callable[[Any], Population]
    _over: Callable[[Any, Any], Any]  # merges some work on the rows of each chunk

    @classmethod
    def of(cls, draws: Parameters, rows: Any, absent: Setting, options: dict[str, Any]) -> Any:
        """The arguments are those of a `Population`. Groups take a pass more, to find them."""
        columns = (x for k, x in options.items() if k in ("weights", "offset", "exposure"))
        if not all(x is None or np.isscalar(x) for x in columns):
            raise InputError("In partitions, give weights, offset and exposure as columns' names.")
        by = by_names(options)
        of_rows = partial(Population.of, draws, absent=absent, options=options)
        found: Any
        if isinstance(rows, TallTable):
            some = rows.subsample
            if by:
                of_rows(rows.rows)  # which refuses an unknown column before the pass
                some = rows.subsampled(partial(_of_groups, by))
            found, over = rows.reader.design(some.frame), partial(_over_own, rows)
        else:
            require(by, (partitions := Partitions.of(rows)).columns)
            used = columns_to_read(partitions, draws.info.recipe, *options.values(), *by)
            some = drawn(partitions, used, lambda chunk: balanced(chunk.frame[by]), _MOST_ROWS)
            found, over = Table(some.frame), partial(_over_new, partitions, used)
        own = of_rows(found)
        return cls(replace(own, weights=own.weights * some.weights), of_rows, over)

    def shift(self, work: Averaged) -> Floats:
        """Return what to add to the subsample's averages."""
        stride = self.subsample.target.draws.count
        found = self._over(partial(_sums, self._of_rows, work, stride), _merged)
        if missed := found.keys() - set(keys := self.subsample.keys):
            raise InputError(
                f"The group {listing(min(missed))} is too rare to average in partitions."
            )
        sums, sizes = zip(*(found.get(key, (np.nan, 0.0)) for key in keys), strict=True)
        whole = np.stack(np.broadcast_arrays(*sums), axis=-3) / np.reshape(sizes, (-1, 1, 1))
        return whole - work(self.subsample, stride)


def _of_groups(by: list[str], piece: Piece) -> Floats:
    frame: pd.DataFrame = piece.source.frame
    return balanced(frame[by]) * (1.0 if piece.weights is None else piece.weights)


def _over_own(table: TallTable, work: Any, merge: Any) -> Any:
    return table.over(lambda piece, _: work(piece.design), merge)


def _over_new(partitions: Partitions, columns: list[str], work: Any, merge: Any) -> Any:
    def of_chunks(chunks: Iterator[Table], _: int) -> Iterator[Any]:
        return map(work, chunks)

    return partitions.reduce(of_chunks, columns, merge)


def _sums(of_rows: Any, work: Averaged, stride: int, rows: Any) -> dict[Any, Any]:
    own = of_rows(rows)
    if not (sizes := own.sizes()).any():
        return {}
    groups = zip(own.keys, np.moveaxis(work(own, stride), -3, 0), sizes, strict=True)
    return {key: (mean * size, size) for key, mean, size in groups if size}


def _merged(parts: list[dict[Any, Any]]) -> dict[Any, Any]:
    keys = dict.fromkeys(key for part in parts for key in part)
    return {k: tuple(map(sum, zip(*(x[k] for x in parts if k in x), strict=True))) for k in keys}
