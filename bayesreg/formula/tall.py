"""A table in partitions, reduced to the triangular factor that least squares needs.

Each partition gives the factor of its own rows, and these merge up a tree: the tall-skinny QR of
Demmel, Grigori, Hoemmen and Langou (2012), with each part's mean carried beside its factor.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesreg.arrays import Ints
from bayesreg.data.columns import as_numbers, settle
from bayesreg.data.dask_arrays import side_by_side
from bayesreg.data.partitions import Partitions
from bayesreg.data.sources import is_dask
from bayesreg.data.table import Table, count
from bayesreg.errors import InputError, listing, warn
from bayesreg.formula import notes
from bayesreg.formula.dates import as_dates
from bayesreg.formula.design import ReducedTable
from bayesreg.formula.options import Options
from bayesreg.formula.parsing import AllOthers
from bayesreg.formula.parts import Product
from bayesreg.formula.plan import Plan
from bayesreg.formula.recipe import Recipe
from bayesreg.formula.reduce import QRStatistics, merge, triangle
from bayesreg.formula.rows import CompleteRows
from bayesreg.formula.survey import survey
from bayesreg.formula.verbatim import verbatim_columns
from bayesreg.formula.weights import is_untyped, settled_type
from bayesreg.memory import check_memory
from bayesreg.threads import cores

_DESIGN_CELLS = 2**22


@dataclass(frozen=True)
class Reduction:
    """A triangle for each fold, the rows that were kept and dropped, and the gaps by column."""

    triangles: list[QRStatistics]
    kept: int
    dropped: int
    gaps: Counter[str]


class _Dealer:
    """Deals rows in shuffled rounds, of one to each fold.

    A row's fold is then the same however the rows are cut into chunks, which the terms decide.
    """

    def __init__(self, folds: int, rng: np.random.Generator) -> None:
        self.folds, self._rng, self._left = folds, rng, np.arange(0)

    def deal(self, rows: int) -> Ints:
        rounds = self._rng.random((rows // self.folds + 1, self.folds)).argsort(axis=1)
        dealt, self._left = np.split(np.append(self._left, rounds), [rows])
        return dealt


@dataclass(frozen=True)
class Reducer:
    """What turns partitions into triangles. Each worker is sent a copy."""

    plan: Plan
    recipe: Recipe
    responses: list[Product]

    def reduce(self, partitions: Partitions, folds: int, seed: int | None) -> Reduction:
        width = len(self.recipe.terms) + len(self.responses)
        # The tasks at work and those waiting to be merged each hold a factor for every fold.
        size = 8 * width**2 * folds * min(len(partitions) + 4, 16 + 4 * cores())
        check_memory(size, f"the factors of {width:,} columns", "the terms or the folds")
        work = partial(self._partition, folds, np.random.SeedSequence(seed).entropy)
        columns = dict.fromkeys(self.plan.columns + self.plan.options.named)
        return partitions.reduce(work, list(columns), _merge)

    def _partition(self, folds: int, entropy: Any, chunks: Iterator[Table], at: int) -> Reduction:
        dealer, width = _Dealer(folds, np.random.default_rng([entropy, at])), len(self.recipe.terms)
        empty = triangle(np.empty((0, width)), np.empty((0, len(self.responses))))
        total = Reduction([empty] * folds, 0, 0, Counter())
        size = max(_DESIGN_CELLS // (width + 1), 2 * width)
        for chunk in chunks:
            for start in range(0, len(chunk), size):
                rows = self._complete(some := chunk.take(slice(start, start + size)))
                dealt = self._deal(rows, dealer) if len(rows.with_weight) else [empty] * folds
                kept, gaps = len(rows.table), Counter({k: v.sum() for k, v in rows.gaps.items()})
                total = _merge([total, Reduction(dealt, kept, len(some) - kept, gaps)])
        return total

    def _complete(self, chunk: Table) -> CompleteRows:
        plan, recipe = self.plan, self.recipe
        used = as_numbers(chunk.select(plan.columns), recipe.numeric_columns)
        factors = {*recipe.text_columns, *plan.factor_columns}.difference(recipe.dates)
        used = settle(as_dates(used, recipe.dates), factors)
        return CompleteRows.of(chunk, used, plan.options, {}, whole=False)

    def _deal(self, rows: CompleteRows, dealer: _Dealer) -> list[QRStatistics]:
        X, y, w = rows.matrix(self.recipe.parts), rows.matrix(self.responses), rows.weights
        if (offset := rows.offset_with(self.recipe.offset_terms)) is not None:
            y -= offset[:, None]
        if dealer.folds == 1:
            return [triangle(X, y, w)]
        fold = dealer.deal(len(y))
        masks = (fold == k for k in range(dealer.folds))
        return [triangle(X[mask], y[mask], None if w is None else w[mask]) for mask in masks]


@dataclass(frozen=True, eq=False, repr=False)
class TallTable(ReducedTable):
    """A reduced table that can read its partitions again."""

    reducer: Reducer
    partitions: Partitions

    def folds(self, count: int, seed: int | None) -> list[QRStatistics]:
        """Return the rows dealt at random into folds, in one more pass."""
        dealt = self.reducer.reduce(self.partitions, count, seed).triangles
        if not np.isclose(merge(dealt).sums.observations(self.weight_type), self.n, 1e-12):
            raise InputError("The data have changed since the model was made. Make it again.")
        return dealt

    def __repr__(self) -> str:
        return f"<TallTable: {len(self.partitions)} partitions, {len(self.recipe.terms)} terms>"


def from_formula(formula: str | AllOthers, data: Any, options: Options) -> TallTable:
    arrays = [role for role, given in options.vectors.items() if not isinstance(given, str)]
    if arrays and not is_dask(data):
        raise InputError(f"With a folder of files, give {listing(arrays)} as a column's name.")
    frame, named = _joined(data, {}, options)[:2] if arrays else (data, options)
    partitions = Partitions.of(frame)
    return _tall(Plan.of(formula, partitions.columns, named), partitions, options)


def from_arrays(X: Any, y: Any, intercept: bool, options: Options) -> TallTable:
    if not is_dask(X):
        raise InputError("A folder of files needs a formula, as in Model('y ~ .', folder).")
    options = options if hasattr(X, "columns") else options.by_position()
    frame, named, responses = _joined(X, {"y": y}, options)
    partitions = Partitions.of(frame)
    plan = Plan.of_arrays({name: name for name in responses}, partitions.columns, intercept, named)
    table = _tall(plan, partitions, options)
    added = {*responses, *named.named} - set(options.named)
    columns = [name for name in partitions.columns if name not in added]
    return replace(table, recipe=table.recipe.for_arrays(columns))


def _joined(X: Any, y: dict[str, Any], options: Options) -> tuple[Any, Options, list[str]]:
    """Return a frame with every array as a column, options that name them, and the responses."""
    arrays = {f"the {role}": v for role, v in options.vectors.items() if not isinstance(v, str)}
    frame, names = side_by_side(X, y | arrays)
    if wide := [key for key in arrays if len(names[key]) != 1]:
        raise InputError(f"{wide[0].capitalize()} must be one number for each row.")
    vectors = {role: names.get(f"the {role}", [v])[0] for role, v in options.vectors.items()}
    return frame, replace(options, vectors=vectors), names.get("y", [])


def _tall(plan: Plan, partitions: Partitions, given: Options) -> TallTable:
    """In the plan's options each array has become a column. In those `given` it has not."""
    if plan.formula.random:
        raise InputError("Random effects need the rows themselves: read the table into memory.")
    joined = plan.formula.responses[0].wrapper in ("Surv", "censored")
    if {"trials", "strata"} & plan.options.vectors.keys() or joined or plan.options.robust:
        raise InputError(
            "Trials, strata, censoring, Surv() and robust intervals need the rows: read the table "
            "into memory."
        )
    given = replace(given, vectors=plan.options.vectors | given.vectors)
    recipe, responses = replace(plan, options=given).learn(first := survey(plan, partitions), None)
    recipe = replace(recipe, verbatim=verbatim_columns(recipe, first, first))
    recipe = replace(recipe, weights=given.recalled("weights"))
    if recipe.labels:
        raise InputError(
            f"The response {listing(recipe.responses)} holds labels. A table in partitions serves "
            "only the Gaussian family: for the binomial, bring a sample of the rows into memory."
        )
    reducer = Reducer(plan, recipe, responses)
    whole = reducer.reduce(partitions, 1, 0)
    if (statistics := whole.triangles[0]).n == 0:
        raise InputError("The data have no complete rows with any weight.")
    plan.check_levels(recipe, max(statistics.sums.rows, statistics.n))
    said = [f"Read in {count(len(partitions), 'partition')}."]
    if whole.dropped:
        said.append(
            f"Dropped {whole.dropped:,} of {count(whole.dropped + whole.kept, 'row')} with missing "
            f"or infinite values in {listing(name for name, _ in whole.gaps.most_common())}."
        )
        warn(said[-1])
    said += notes.describe(recipe, whole.kept, given)
    weight_type = settled_type(given.weight_type, statistics.sums)
    untyped = is_untyped(given.weight_type, statistics.sums)
    return TallTable(
        recipe, statistics, weight_type, tuple(said), reducer, partitions, untyped=untyped
    )


def _merge(parts: list[Reduction]) -> Reduction:
    return Reduction(
        [merge(fold) for fold in zip(*(part.triangles for part in parts), strict=True)],
        sum(part.kept for part in parts),
        sum(part.dropped for part in parts),
        sum((part.gaps for part in parts), Counter()),
    )
