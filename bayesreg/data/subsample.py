"""Some rows of a table in partitions, with the weights that make their sums those of all the rows.

This is priority sampling (Duffield, Lund and Thorup, 2007). A row's priority is its size over a
uniform number, and the highest are kept. So subsamples of parts merge into one of the whole.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from bayesreg.arrays import Bools, Floats
from bayesreg.data.partitions import Partitions
from bayesreg.data.table import Table
from bayesreg.errors import InputError

# A value that is alone in its chunk counts as so many times an even share of that chunk.
RARITY = 20
_LEAST_QUOTA = 5000


@dataclass(frozen=True, eq=False)
class Subsample:
    """Each row is here because its priority is above its threshold."""

    frame: pd.DataFrame
    sizes: Floats
    priorities: Floats
    thresholds: Floats

    @classmethod
    def of(cls, table: Table, sizes: Floats, rng: np.random.Generator, most: int) -> "Subsample":
        priorities = sizes / (1 - rng.random(len(sizes)))
        return cls(table.frame, sizes, priorities, np.zeros(len(sizes)))._thinned(most)

    @classmethod
    def joined(cls, parts: Sequence["Subsample"], most: int) -> "Subsample":
        filled = [part for part in parts if len(part.frame)] or parts[:1]
        arrays = np.hstack([[x.sizes, x.priorities, x.thresholds] for x in filled])
        return cls(stacked([part.frame for part in filled]), *arrays)._thinned(most)

    @property
    def weights(self) -> Floats:
        """One over the probability with which each row was kept."""
        return np.maximum(self.thresholds / self.sizes, 1.0)

    @property
    def at_random(self) -> Bools:
        """Marks the rows that are a simple random sample of the table."""
        return self.priorities >= self.sizes * self.weights.max()

    def _thinned(self, most: int) -> "Subsample":
        threshold = 0.0
        if len(self.sizes) > most:
            threshold = np.partition(self.priorities, -most - 1)[-most - 1]
        at = np.flatnonzero(self.priorities > threshold)
        thresholds = np.maximum(self.thresholds[at], threshold)
        return Subsample(self.frame.take(at), self.sizes[at], self.priorities[at], thresholds)


def quota(partitions: Partitions, most: int) -> int:
    """Return how many rows one partition keeps. Many of those wait in memory to be merged."""
    return min(most, max(4 * most // len(partitions), _LEAST_QUOTA))


def drawn(
    partitions: Partitions,
    columns: list[str],
    sizes: Callable[[Any], Floats],
    most: int,
    pieces: Callable[[Iterator[Table]], Iterator[Any]] = iter,
) -> Subsample:
    """Return at most so many rows, in one pass. A row of size 0 is never among them.

    `sizes` is given each chunk, or else each of the `pieces`, whose rows are its `source`.
    """
    each = quota(partitions, most)
    within, between = (partial(Subsample.joined, most=count) for count in (each, most))
    found = partitions.reduce(partial(_of_chunks, pieces, sizes, each), columns, between, within)
    if found is None:
        raise InputError("The data have no rows.")
    return found


def _of_chunks(
    pieces: Any, sizes: Any, most: int, chunks: Iterator[Table], number: int
) -> Iterator[Subsample]:
    rng = np.random.default_rng([2, number])
    for piece in pieces(chunks):
        rows = piece if isinstance(piece, Table) else piece.source
        yield Subsample.of(rows, sizes(piece), rng, most)


def balanced(columns: pd.DataFrame) -> Floats:
    """Return sizes that give each distinct row of these columns its share, and a rare one more."""
    if columns.empty:
        return np.ones(len(columns))
    cells = columns.groupby(list(columns), observed=True, sort=False, dropna=False).ngroup()
    counts = np.bincount(cells)
    if len(counts) > len(cells) / RARITY:  # they are amounts
        return np.ones(len(cells))
    return (1 + len(cells) / len(counts) / counts * (1 + RARITY / counts))[cells]


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    frame = pd.concat(frames, ignore_index=True)
    for name in frame.select_dtypes(exclude="category"):  # concat keeps only equal categories
        if all(part[name].dtype == "category" for part in frames):
            frame[name] = union_categoricals([part[name] for part in frames], ignore_order=True)
    return frame
