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

from bayesreg.arrays import Floats
from bayesreg.design import notes
from bayesreg.design.build import Plan, code_responses, matrix
from bayesreg.design.design import ReducedTable
from bayesreg.design.formula import AllOthers
from bayesreg.design.missing import any_gap, check_policy, refuse_gaps
from bayesreg.design.options import Options
from bayesreg.design.recipe import Recipe
from bayesreg.design.reduce import QRStatistics, merge, triangle
from bayesreg.design.survey import survey
from bayesreg.design.vectors import check_not_negative, total_offset, vector
from bayesreg.design.weights import settled_type
from bayesreg.errors import InputError, listing, warn
from bayesreg.memory import check_memory
from bayesreg.tables.columns import as_numbers, gaps, settle
from bayesreg.tables.dask_arrays import side_by_side
from bayesreg.tables.partitions import Partitions
from bayesreg.tables.sources import is_dask
from bayesreg.tables.table import Table, count
from bayesreg.threads import cores

_DESIGN_CELLS = 2**22


@dataclass(frozen=True)
class Reduction:
    """A triangle for each fold, the rows that were kept and dropped, and the gaps by column."""

    triangles: list[QRStatistics]
    kept: int
    dropped: int
    gaps: Counter[str]


@dataclass(frozen=True, eq=False, repr=False)
class TallTable(ReducedTable):
    """A reduced table that can read its partitions again."""

    plan: Plan
    partitions: Partitions

    def folds(self, count: int, seed: int | None) -> list[QRStatistics]:
        """Return the rows dealt at random into folds, in one more pass."""
        dealt = _reduce(self.plan, self.partitions, self.recipe, count, seed).triangles
        sums = merge(dealt).sums
        if not np.isclose(sums.observations(self.weight_type), self.n, 1e-12):
            raise InputError("The data have changed since the model was made. Make it again.")
        return dealt

    def __repr__(self) -> str:
        return f"<TallTable: {len(self.partitions)} partitions, {len(self.recipe.terms)} terms>"


def from_formula(formula: str | AllOthers, data: Any, options: Options) -> TallTable:
    arrays = {role: v for role, v in options.vectors.items() if not isinstance(v, str)}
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
    plan = Plan.of(AllOthers(tuple(responses)), partitions.columns, named)
    plan = replace(plan, text=None, formula=replace(plan.formula, intercept=intercept))
    table = _tall(plan, partitions, options)
    added = {*responses, *named.named} - set(options.named)
    columns = [name for name in partitions.columns if name not in added]
    return replace(table, recipe=table.recipe.for_arrays(columns))


def _joined(X: Any, y: dict[str, Any], options: Options) -> tuple[Any, Options, list[str]]:
    """One frame with every array as a column, the options that name them, and the responses."""
    arrays = {f"the {role}": v for role, v in options.vectors.items() if not isinstance(v, str)}
    frame, names = side_by_side(X, y | arrays)
    if wide := [key for key in arrays if len(names[key]) != 1]:
        raise InputError(f"{wide[0].capitalize()} must be one number for each row.")
    vectors = {role: names.get(f"the {role}", [v])[0] for role, v in options.vectors.items()}
    return frame, replace(options, vectors=vectors), names.get("y", [])


def _tall(plan: Plan, partitions: Partitions, given: Options) -> TallTable:
    check_policy(given.missing)
    recipe = survey(plan, partitions)
    recipe = replace(recipe, offset=given.recalled("offset"), exposure=given.recalled("exposure"))
    if recipe.labels:
        raise InputError(
            f"The response {listing(recipe.responses)} holds labels. A table in partitions serves "
            "only the Gaussian family: for the binomial, bring a sample of the rows into memory."
        )
    whole = _reduce(plan, partitions, recipe, 1, 0)
    if whole.kept == 0:
        raise InputError("The data have no complete rows.")
    if whole.triangles[0].n == 0:
        raise InputError("Every weight is 0, so there is nothing to fit.")
    plan.check_levels(recipe, max(whole.kept, whole.triangles[0].n))
    said = [f"Read in {count(len(partitions), 'partition')}."]
    if whole.dropped:
        said.append(
            f"Dropped {whole.dropped:,} of {count(whole.dropped + whole.kept, 'row')} with missing "
            f"or infinite values in {listing(name for name, _ in whole.gaps.most_common())}."
        )
        warn(said[-1])
    said += notes.describe(recipe, whole.kept, given)
    weight_type = settled_type(given.weight_type, whole.triangles[0].sums)
    return TallTable(recipe, whole.triangles[0], weight_type, tuple(said), plan, partitions)


def _reduce(
    plan: Plan, partitions: Partitions, recipe: Recipe, folds: int, seed: int | None
) -> Reduction:
    width = sum(part.width for part in recipe.parts) + len(recipe.responses)
    # The tasks at work and those waiting to be merged each hold a factor for every fold.
    held = folds * min(len(partitions) + 4, 16 + 4 * cores())
    check_memory(8 * width**2 * held, f"the factors of {width:,} columns", "the terms or the folds")
    entropy = np.random.SeedSequence(seed).entropy
    columns = list(dict.fromkeys([*plan.columns, *plan.options.named]))
    work = partial(_reduce_partition, plan, recipe, columns, folds, entropy)
    return partitions.reduce(work, columns, _merge)


def _reduce_partition(
    plan: Plan,
    recipe: Recipe,
    columns: list[str],
    folds: int,
    entropy: Any,
    chunks: Iterator[Table],
    number: int,
) -> Reduction:
    rng = np.random.default_rng([entropy, number])
    width = sum(part.width for part in recipe.parts)
    empty = triangle(np.empty((0, width)), np.empty((0, len(recipe.responses))))
    total = Reduction([empty] * folds, 0, 0, Counter())
    size = max(_DESIGN_CELLS // (width + 1), 2 * width)
    for chunk in chunks:
        table, lost = _complete(plan, recipe, chunk.select(columns), total.gaps)
        total = replace(total, dropped=total.dropped + lost)
        for start in range(0, len(table), size):
            X, y, weights = _numbers(plan, recipe, table.take(slice(start, start + size)))
            parts = _deal(X, y, weights, folds, rng)
            total = _merge([total, Reduction(parts, len(y), 0, Counter())])
    return total


def _complete(plan: Plan, recipe: Recipe, table: Table, tally: Counter[str]) -> tuple[Table, int]:
    """The complete rows and how many others there were. Their gaps are added to the `tally`."""
    table = as_numbers(table, {*recipe.numeric_columns, *plan.options.named})
    table = settle(table, {*recipe.text_columns, *plan.factor_columns})
    if not (found := gaps(table.frame)):
        return table, 0
    if plan.options.missing == "raise":
        refuse_gaps(found, table)
    tally.update({name: int(mask.sum()) for name, mask in found.items()})
    lost = any_gap(found, len(table))
    return table.take(~lost), int(lost.sum())


def _numbers(plan: Plan, recipe: Recipe, table: Table) -> tuple[Floats, Floats, Floats | None]:
    """X, y less its offset, and the weights."""
    vectors = {role: vector(table, name, role) for role, name in plan.options.vectors.items()}
    check_not_negative(vectors.get("weights"), table)
    y = code_responses(plan.responses(table, None), table)[0]
    offset = total_offset(vectors.get("offset"), vectors.get("exposure"), table)
    return matrix(recipe, table), y if offset is None else (y.T - offset).T, vectors.get("weights")


def _deal(
    X: Floats, y: Floats, weights: Floats | None, folds: int, rng: np.random.Generator
) -> list[QRStatistics]:
    if folds == 1:
        return [triangle(X, y, weights)]
    fold = rng.permutation(np.arange(len(y)) + rng.integers(folds)) % folds
    masks = (fold == k for k in range(folds))
    return [
        triangle(X[rows], y[rows], None if weights is None else weights[rows]) for rows in masks
    ]


def _merge(parts: list[Reduction]) -> Reduction:
    return Reduction(
        [merge(fold) for fold in zip(*(part.triangles for part in parts), strict=True)],
        sum(part.kept for part in parts),
        sum(part.dropped for part in parts),
        sum((part.gaps for part in parts), Counter()),
    )
