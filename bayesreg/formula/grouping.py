"""The random effects of one grouping factor: its levels, and the terms that vary among them."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Bools, Ints, Records
from bayesreg.data.columns import densified, label
from bayesreg.data.spelling import is_missing_mark
from bayesreg.data.table import Table
from bayesreg.errors import InputError, listing, warn
from bayesreg.formula import levels
from bayesreg.formula.clock import Clock, labels
from bayesreg.formula.names import prefixed, site, without_slash
from bayesreg.formula.parts import Matrix, Part
from bayesreg.formula.variables import Variable


@dataclass(frozen=True)
class Grouping:
    """In `(x | a:b)` the `factors` are a and b, and a level is a cell of theirs that has rows.

    `cells` has, for each factor, its position in every level. The `varying` terms are the
    intercept, if there is one, and those of the `parts`. Terms with one label in `sets` are
    correlated.

    In `ar1(t | g)` a level is one of the `times` in a series, which is a cell of the factors. The
    levels are in order of series and then of their `steps` on the `clock`.
    """

    name: str
    factors: tuple[Variable, ...]
    cells: tuple[tuple[int, ...], ...]
    intercept: bool
    parts: tuple[Part, ...]
    sets: tuple[int, ...]
    predictor: str = ""
    variance: float = 1.0  # of a level's effect, in its sd squared: the mean of any K's diagonal
    time: Variable | None = None
    clock: Clock | None = None
    steps: tuple[int, ...] = ()
    times: tuple[str, ...] = ()

    @classmethod
    def of_series(cls, factors: Sequence[Variable], time: Variable, table: Table) -> "Grouping":
        if time.suffixes is not None or (times := _times(time, table)).dtype.kind not in "fiuM":
            raise InputError(f"The times of ar1 are numbers or dates, which {time.name!r} is not.")
        clock = Clock.of(times)
        each = [*(_positions(factor, table)[0] for factor in factors), clock.steps(times)]
        distinct, first = np.unique(each, axis=1, return_index=True)
        *cells, steps = map(tuple, distinct.tolist())
        own = cls("ar1", tuple(factors), tuple(cells), intercept=True, parts=(), sets=(0,))
        own = replace(own, time=time, clock=clock, steps=steps)
        if max(np.bincount(own.series)) < 2:
            raise InputError("No series of ar1 has two times, so nothing tells its rho.")
        return replace(own, times=tuple(labels(times.iloc[first])))

    @classmethod
    def of(
        cls,
        factors: Sequence[Variable],
        terms: Sequence[tuple[bool, tuple[Part, ...], bool]],
        table: Table,
    ) -> "Grouping":
        """Each of the formula's `terms` has an intercept or not, parts, and correlations or not."""
        sets: list[int] = []
        for intercept, parts, correlated in (terms := sorted(terms, key=lambda term: not term[0])):
            size = intercept + sum(part.width for part in parts)
            sets += [len(sets) + j * (not correlated) for j in range(size)]
        cells = np.unique([_positions(factor, table)[0] for factor in factors], axis=1).tolist()
        name, parts = ":".join(x.name for x in factors), tuple(x for t in terms for x in t[1])
        grouping = cls(name, tuple(factors), tuple(map(tuple, cells)), terms[0][0], parts, (*sets,))
        if len(set(grouping.varying)) < len(sets):
            raise InputError(
                f"A term varies by {name!r} twice. (x | {name}) has an intercept of its own: to "
                f"leave it out write (0 + x | {name})."
            )
        if not sets:
            raise InputError(f"Nothing varies by {name!r}. For intercepts write (1 | {name}).")
        if len(grouping.levels) < 2:
            raise InputError(
                f"The grouping factor {name!r} has only one level, {listing(grouping.levels)}, so "
                "there is no variation among levels to learn. Leave its random effects out."
            )
        return grouping

    @cached_property
    def levels(self) -> list[str]:
        pairs = zip(self.factors, self.cells, strict=True)
        names: list[Any] = [np.array(x.levels, dtype=object)[list(at)] for x, at in pairs]
        return list(map(":".join, zip(*names, *filter(None, [self.times]), strict=True)))

    @cached_property
    def series(self) -> Ints:
        """That of each level of an autoregression, from 0 up."""
        changes = np.diff(np.reshape(self.cells, (-1, len(self.steps))), axis=1).any(axis=0)
        return np.append(0, changes.cumsum())

    @property
    def varying(self) -> list[str]:
        return ["1"] * self.intercept + [term for part in self.parts for term in part.terms]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The positions (i, j), with i > j, of every two terms that are correlated."""
        return [(i, j) for i, own in enumerate(self.sets) for j in range(i) if self.sets[j] == own]

    def label(self, *terms: int) -> str:
        """Return `x|g` for one of the varying terms, or `1,x|g` for two."""
        if self.steps:
            return self.name
        varying, factor = (self.varying[j] for j in sorted(terms)), (x.name for x in self.factors)
        return prefixed(self.predictor, f"{','.join(varying)}|{':'.join(factor)}")

    @property
    def site(self) -> str:
        """The name of the effects among the draws."""
        return site("effects", self.name)

    @property
    def axes(self) -> dict[str, list[str]]:
        """The names of the effects' two axes, and their labels."""
        return {site("level", self.name): self.levels, site("varying", self.name): self.varying}

    @property
    def statistics(self) -> list[str]:
        """The names of the sds and then the correlations, such as `sd 1|g` and `cor 1,x|g`."""
        sds = [f"sd {self.label(j)}" for j in range(len(self.sets))]
        correlations = [f"cor {self.label(*pair)}" for pair in self.pairs]
        others = [f"rho {self.name}"] if self.steps else correlations
        return list(map(without_slash, sds + others))

    def places(self, table: Table) -> dict[str, Ints]:
        """Return each row's `level`, and in an autoregression its `series` and `step`.

        A new cell is a negative number that depends on its label. A new time's level is -1.
        """
        if not (self.time and self.clock):
            return {"level": self._cell_of(table, self.cells)}
        firsts = np.flatnonzero(np.diff(self.series, prepend=-1))
        series = self._cell_of(table, [np.array(x)[firsts] for x in self.cells]) * bool(self.cells)
        step = self.clock.steps(_times(self.time, table))
        known = pd.MultiIndex.from_arrays([self.series, self.steps])
        level = known.get_indexer(pd.MultiIndex.from_arrays([series, step]))
        return {"level": level, "series": series, "step": step}

    def _cell_of(self, table: Table, cells: Any) -> Ints:
        if not self.factors:
            return np.full(len(table), -1)
        positions, values = zip(*(_positions(x, table) for x in self.factors), strict=True)
        known = pd.MultiIndex.from_arrays(cells)
        level = known.get_indexer(pd.MultiIndex.from_arrays(positions)).astype(np.int64)
        new = pd.MultiIndex.from_arrays([column[level < 0] for column in values])
        codes, distinct = new.factorize() if len(new) else (level[:0], [])
        names = (repr((self.name, *map(label, cell))).encode() for cell in distinct)
        digests = [int(hashlib.sha256(name).hexdigest()[:15], 16) for name in names]
        level[level < 0] = -1 - np.array(digests, dtype=np.int64)[codes]
        return level

    def unlabelled(self, table: Table) -> Bools:
        """Return the rows whose label is no new level but a mark such as `NA`."""
        rows = np.zeros(len(table), dtype=bool)
        for at, values in (_positions(factor, table) for factor in self.factors):
            rows[at < 0] |= np.array(list(map(is_missing_mark, values[at < 0])), dtype=bool)
        return rows

    def check_spelling(self, table: Table) -> None:
        """Warn of a new level that looks like a misspelling of a fitted one."""
        for factor in self.factors:
            at, values = _positions(factor, table)
            new = set(map(label, values[at < 0].dropna().unique()))
            every = [*(factor.levels or ()), *sorted(new)] if new else []
            twins = levels.twins(every)
            numbers = {float(x) for x in twins if x in new}
            of_new = [x for x in twins if float(x) in numbers]
            alike = list(dict.fromkeys(levels.near_duplicates(every) + of_new))
            if new.intersection(alike) and not new.issuperset(alike):
                warn(
                    f"Of the levels {listing(alike)} of {factor.name!r}, only some were fitted. "
                    "The others are predicted as new levels: correct them if they are misspelt."
                )


def memberships(
    groupings: Sequence[Grouping], table: Table, matrix: Callable[[Sequence[Part]], Matrix]
) -> Records:
    """Return Z in eta = X w + Z u, without its zeros. `matrix` gives the values of some parts.

    It has a record for each row, with a field for each grouping factor. That holds the row's
    `places`, and the `values` of the terms that vary. Without groupings it is None.
    """
    if not groupings:
        return None
    places = [grouping.places(table) for grouping in groupings]
    fields = [
        (x.name, [*((name, np.int64) for name in own), ("values", float, (len(x.sets),))])
        for x, own in zip(groupings, places, strict=True)
    ]
    Z = np.ones(len(table), fields)
    for grouping, own in zip(groupings, places, strict=True):
        for name, values in own.items():
            Z[grouping.name][name] = values
        if grouping.parts:
            Z[grouping.name]["values"][:, int(grouping.intercept) :] = densified(
                matrix(grouping.parts)
            )
    return Z


def _positions(factor: Variable, table: Table) -> tuple[Ints, pd.Index]:
    """Return each row's position among the factor's levels, -1 if it has none, and its value."""
    codes, distinct = pd.factorize(pd.Series(factor.values(table)), use_na_sentinel=False)
    is_verbatim = factor.source in table.verbatim
    at = np.array(levels.positions(distinct.tolist(), factor.levels or (), is_verbatim), np.int64)
    return at[codes], distinct[codes]


def _times(time: Variable, table: Table) -> pd.Series:
    return pd.Series(time.values(table), name=time.name)
