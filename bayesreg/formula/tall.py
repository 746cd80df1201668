"""A table in partitions, kept as the triangular factor of its rows and a subsample of them.

Each partition gives the factor of its own rows, and these merge up a tree: the tall-skinny QR of
Demmel, Grigori, Hoemmen and Langou (2012), with each part's mean carried beside its factor. That
serves least squares. Any other likelihood starts from the subsample, and makes further passes.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import isclose
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from bayesreg.arrays import Floats, Ints
from bayesreg.data.dask_arrays import side_by_side
from bayesreg.data.partitions import Partitions
from bayesreg.data.sources import is_dask
from bayesreg.data.subsample import Subsample, drawn, quota
from bayesreg.data.table import Table, count
from bayesreg.errors import InputError, listing, warn
from bayesreg.formula import notes
from bayesreg.formula.design import Design, ReducedTable
from bayesreg.formula.interventions import binary_columns
from bayesreg.formula.options import Options
from bayesreg.formula.parsing import AllOthers
from bayesreg.formula.plan import Plan
from bayesreg.formula.reader import Dealer, Piece, Reader, importance
from bayesreg.formula.reduce import QRStatistics, merge, triangle
from bayesreg.formula.survey import survey
from bayesreg.formula.verbatim import verbatim_columns
from bayesreg.formula.weights import FRACTIONAL, WeightSums, is_untyped, type_in_force
from bayesreg.memory import check_memory
from bayesreg.threads import cores

# A subsample has about so many entries, but enough rows for each term to estimate a curvature.
SUBSAMPLE_CELLS, _ROWS_FOR_A_TERM = 2**21, 10
# The number of some rows, their total weight, and the result of a pass over them.
_Worked = tuple[int, float, Any]


@dataclass(frozen=True, eq=False, repr=False)
class TallTable(ReducedTable):
    """A reduced table that can read its partitions again."""

    reader: Reader
    partitions: Partitions
    subsample: Subsample

    @cached_property
    def rows(self) -> Design:
        """The subsample's design. Its weights are the table's own."""
        return self.reader.design(self.subsample.frame)

    @property
    def stand_in(self) -> Design:
        """The same, with weights that stand for all the rows."""
        weights = self.rows.weights_or_ones * self.subsample.weights
        return replace(self.rows, weights=weights, weight_type=FRACTIONAL)

    @cached_property
    def at_random(self) -> Design:
        """Those of its rows that are a simple random sample, on which the model is checked."""
        return self.reader.design(self.subsample.frame[self.subsample.at_random])

    def coded(self, rows: Design, code: Callable[[Design], Design]) -> "TallTable":
        """Return it with a family's response, as that has coded these `rows` of the subsample."""
        own = replace(self, recipe=rows.recipe, reader=replace(self.reader, code=code))
        return replace(own, untyped=self.untyped and rows.trials is self.rows.trials)

    def with_subsampled_response(self) -> "TallTable":
        """Return it with the moments of the coded y in its triangle. They only set defaults."""
        rows, whole, p = self.stand_in.pooled(), self.statistics, len(self.recipe.terms)
        own = triangle(rows.X[:, :0], rows.y_less_offset, rows.weights)
        R = block_diag(whole.R[:p, :p], own.R * np.sqrt(whole.n / own.n))
        return replace(self, statistics=QRStatistics(self.sums, np.r_[whole.mean[:p], own.mean], R))

    def normalised(self) -> "TallTable":
        if self.weight_type != "sampling":
            return self
        factor = self.n / self.sums.total
        reader = replace(self.reader, weight_factor=self.reader.weight_factor * factor)
        return replace(self, statistics=self.statistics.times(factor), reader=reader)

    def over(
        self,
        work: Callable[[Piece, Ints], Any],
        merge: Callable[[list[Any]], Any],
        folds: int = 1,
        seed: int | None = 0,
    ) -> Any:
        """Merge the `work` of every piece, which is also told each row's random fold."""
        job = partial(_worked, self.reader, work, folds, np.random.SeedSequence(seed).entropy)
        whole = self.partitions.reduce(job, self.reader.columns, partial(_counted, merge))
        rows, total, found = whole or (0, 0.0, None)
        is_same_weight = isclose(total * self.reader.weight_factor, self.sums.total)
        if rows != self.sums.rows or not is_same_weight:
            raise InputError("The data have changed since the model was made. Make it again.")
        return found

    def subsampled(self, sizes: Callable[[Piece], Floats], most: int | None = None) -> Subsample:
        """Return another subsample, in one more pass."""
        terms = len(self.recipe.terms)
        most = min(most, 10 * _most_rows(terms)) if most else _most_rows(terms)
        return drawn(self.partitions, self.reader.columns, sizes, most, self.reader.pieces)

    def folds(self, count: int, seed: int | None) -> list[QRStatistics]:
        """Return the triangles of the rows dealt at random into folds, in one more pass."""
        _check_memory(self.reader, self.partitions, count)
        return self.over(partial(_by_fold, count), _merged_by_fold, count, seed)

    def __repr__(self) -> str:
        return f"<TallTable: {len(self.partitions)} partitions, {len(self.recipe.terms)} terms>"


class _Reduction(NamedTuple):
    statistics: QRStatistics
    subsample: Subsample
    sums: WeightSums  # of the weights without any trials
    lost: Counter[str]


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
    recipe = table.recipe.for_arrays(columns)
    return replace(table, recipe=recipe, reader=replace(table.reader, recipe=recipe))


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
    tied = [role for role in ("strata", "cluster") if role in plan.options.vectors]
    if tied or any(formula.random for formula in (plan.formula, *plan.others.values())):
        raise InputError(
            "Random effects, strata and clusters tie rows together, and so need the rows "
            "themselves: read the table into memory."
        )
    given = replace(given, vectors=plan.options.vectors | given.vectors)
    first, counts = survey(plan, partitions)
    recipe, responses = replace(plan, options=given).learn(first, counts)
    recipe = replace(recipe, verbatim=verbatim_columns(recipe, first, first))
    reader, most = Reader(plan, recipe, responses), _most_rows(len(recipe.terms))
    _check_memory(reader, partitions, 1)
    job = partial(_reduced, reader, each := quota(partitions, most))
    whole = partitions.reduce(job, reader.columns, partial(_merged, most), partial(_merged, each))
    if whole is None or not (statistics := whole.statistics).n:
        raise InputError("The data have no complete rows with any weight.")
    plan.check_levels(recipe, max(whole.sums.rows, whole.sums.total))
    said = [f"Read in {count(len(partitions), 'partition')}."]
    if dropped := whole.lost.pop("", 0):
        said.append(
            f"Dropped {dropped:,} of {count(dropped + whole.sums.rows, 'row')} with missing "
            f"or infinite values in {listing(name for name, _ in whole.lost.most_common())}."
        )
        warn(said[-1])
    said += notes.describe(recipe, whole.sums.rows, given)
    weight_type = type_in_force(given.weight_type, whole.sums)
    recipe = replace(recipe, binary=binary_columns(reader.design(whole.subsample.frame)))
    parts = replace(reader, recipe=recipe, weight_type=weight_type), partitions, whole.subsample
    untyped = is_untyped(given.weight_type, whole.sums)
    return TallTable(recipe, statistics, weight_type, tuple(said), *parts, untyped=untyped)


def _most_rows(terms: int) -> int:
    return max(SUBSAMPLE_CELLS // (terms + 20), _ROWS_FOR_A_TERM * terms)


def _check_memory(reader: Reader, partitions: Partitions, folds: int) -> None:
    """The tasks at work and those waiting to be merged each hold a factor for every fold."""
    width = len(reader.recipe.terms) + len(reader.responses)
    size = 8 * width**2 * folds * min(len(partitions) + 4, 16 + 4 * cores())
    check_memory(size, f"the factors of {width:,} columns", "the terms or the folds")


def _reduced(reader: Reader, most: int, chunks: Iterator[Table], number: int) -> Iterator[Any]:
    lost: Counter[str] = Counter()
    rng, options = np.random.default_rng([1, number]), reader.plan.options
    is_enough = options.quadratic and not (reader.recipe.predictors or reader.recipe.joined_by)
    for source, design, weights in reader.pieces(chunks, lost):
        reduced = triangle(design.X, design.y_less_offset, weights)
        sizes = np.ones(len(source)) if weights is None else weights
        if not is_enough or options.robust or options.weight_type == "sampling":
            sizes = sizes * importance(design, reduced)
        yield _Reduction(reduced, Subsample.of(source, sizes, rng, most), design.sums, Counter())
    none = Subsample.of(Table(pd.DataFrame()), np.empty(0), rng, most)
    yield _Reduction(triangle(np.empty((0, 0)), np.empty(0)), none, WeightSums.of(None, 0), lost)


def _merged(most: int, parts: list[_Reduction]) -> _Reduction:
    triangles, subsamples, sums, lost = zip(*parts, strict=True)
    totals: Any = sum(sums[1:], sums[0]), sum(lost, Counter())
    return _Reduction(merge(triangles), Subsample.joined(subsamples, most), *totals)


def _worked(
    reader: Reader, work: Any, folds: int, entropy: Any, chunks: Iterator[Table], number: int
) -> Iterator[_Worked]:
    dealer = Dealer(folds, np.random.default_rng([entropy, number]))
    for piece in reader.pieces(chunks):
        rows = len(piece.source)
        total = rows if piece.weights is None else piece.weights.sum()
        yield rows, total, work(piece, dealer.deal(rows))


def _counted(merge: Any, parts: list[_Worked]) -> _Worked:
    rows, totals, found = zip(*parts, strict=True)
    return sum(rows), sum(totals), merge(list(found))


def _by_fold(count: int, piece: Piece, fold: Ints) -> list[QRStatistics]:
    X, y, w = piece.design.X, piece.design.y_less_offset, piece.design.weights
    masks = (fold == k for k in range(count))
    return [triangle(X[mask], y[mask], None if w is None else w[mask]) for mask in masks]


def _merged_by_fold(parts: list[list[QRStatistics]]) -> list[QRStatistics]:
    return [merge(fold) for fold in zip(*parts, strict=True)]
