"""Learning the recipe of a table in partitions from a few of its rows.

Those rows are the first to show each level of each factor. Where a transform learns from the data,
they are joined by its columns' extremes and by a subsample, which is weighted to have the columns'
true means and variances (Deville and Särndal, 1992).
"""

import ast
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.data.partitions import Partitions
from bayesreg.data.subsample import Subsample, quota, stacked
from bayesreg.data.table import Table
from bayesreg.errors import InputError, exclusion
from bayesreg.formula import allowed, syntax
from bayesreg.formula.expressions import Expression, columns_in
from bayesreg.formula.parsing import Mention
from bayesreg.formula.plan import Plan
from bayesreg.formula.reduce import QRStatistics, merge, triangle
from bayesreg.formula.rows import CompleteRows
from bayesreg.formula.variables import evaluated

MOST_LEVELS, MOST_LEARNED_FROM = 2000, 100_000
_NEGLIGIBLE, _WEIGHT = 1e-12, "(weight)"


class _Seen(NamedTuple):
    first: pd.DataFrame
    subsample: Subsample
    moments: QRStatistics  # of the columns that are learned from


class _Sought(NamedTuple):
    """The variables whose levels are to be found, and the columns that transforms learn from."""

    plan: Plan
    variables: list[Mention]
    amounts: list[str]


def survey(plan: Plan, partitions: Partitions) -> tuple[Table, Floats | None]:
    """Return those rows and their weights, in one pass. Plain numbers need none."""
    header = Table(partitions.header).select(plan.columns)
    kinds = {name: dtype.kind for name, dtype in header.frame.dtypes.items()}
    unsure = [
        x for x in plan.mentions if x in plan.factors or kinds.get(x.source, "O") not in "fiub"
    ]
    if not unsure:
        return header, None
    learners = [x for x in unsure if isinstance(x.source, Expression) and _learns(x.source)]
    amounts = [name for name in columns_in(learners) if kinds[name] in "fiu"]
    # A level counts only if a complete row has it, and that takes every column to tell.
    columns = plan.columns if plan.options.missing == "drop" else columns_in(unsure)
    sought = _Sought(plan, [x for x in unsure if x not in learners], amounts)
    most = MOST_LEARNED_FROM if learners else 0
    work = partial(_seen, sought, columns, each := quota(partitions, most))
    merges = (partial(_merge, sought, count) for count in (most, each))
    seen = partitions.reduce(work, list(dict.fromkeys(columns + plan.options.named)), *merges)
    if seen is None:
        raise InputError("The data have no complete rows with any weight.")
    rows, weights = seen.first, None
    if learners:
        if len(seen.subsample.frame) >= seen.moments.sums.rows:  # it has every row already
            rows = rows[:0]
        weights = np.append(np.full(len(rows), _NEGLIGIBLE), _calibrated(plan, seen, amounts))
        rows = plan.typed(Table(stacked([rows, seen.subsample.frame[rows.columns]]))).frame
    filler = {name: np.zeros(len(rows), bool if kinds[name] == "b" else float) for name in kinds}
    return Table(pd.DataFrame(filler | dict(rows.items()))), weights


def _learns(expression: Expression) -> bool:
    if part := expression.unsaved_part():
        raise InputError(
            f"On a table in partitions a formula is limited to the functions that can be saved, "
            f"since others may depend on all the rows, and {part} is not one. Compute it as a "
            "column first."
        )
    return any(map(allowed.learns_from_rows, ast.walk(syntax.parse(expression.text))))


def _seen(
    sought: _Sought, columns: list[str], most: int, chunks: Iterator[Table], number: int
) -> Iterator[_Seen]:
    (plan, _, amounts), rng = sought, np.random.default_rng([0, number])
    for chunk in chunks:
        used = plan.typed(chunk.select(columns))
        rows = CompleteRows.of(chunk, used, plan.options, {}, whole=False)
        if not len(table := rows.with_weight):
            continue
        weights = np.ones(len(table)) if rows.weights is None else rows.weights[rows.weights > 0]
        x = table.frame[amounts].to_numpy(float)
        sizes = weights * (1 + np.sum((x - x.mean(0)) ** 2 / x.var(0).clip(1e-300), axis=1))
        subsample = Subsample.of(Table(table.frame.assign(**{_WEIGHT: weights})), sizes, rng, most)
        yield _Seen(_distinct(sought, table), subsample, triangle(x, x[:, :0], weights))


def _merge(sought: _Sought, most: int, parts: list[_Seen]) -> _Seen:
    first, subsamples, moments = zip(*parts, strict=True)
    rows = _distinct(sought, sought.plan.typed(Table(stacked(first))))
    return _Seen(rows, Subsample.joined(subsamples, most), merge(moments))


def _calibrated(plan: Plan, seen: _Seen, amounts: list[str]) -> Floats:
    whole, frame = seen.moments, seen.subsample.frame
    sd = np.linalg.norm(whole.R, axis=0) / np.sqrt(whole.n)
    z = ((frame[amounts].to_numpy(float) - whole.mean) / sd.clip(1e-150))[:, sd > 0]
    Z = np.column_stack([np.ones(len(z)), z, z**2 - 1])
    weights = frame[_WEIGHT].to_numpy() * seen.subsample.weights
    if len(frame) < whole.sums.rows:
        missed = whole.n * np.eye(Z.shape[1])[0] - weights @ Z
        factors = 1 + Z @ np.linalg.lstsq(Z.T * weights @ Z, missed)[0]
        weights = weights * factors.clip(_NEGLIGIBLE)
    are_counts = plan.options.weight_type in (None, "frequency")
    return weights if are_counts else weights * whole.sums.rows / whole.n


def _distinct(sought: _Sought, table: Table) -> pd.DataFrame:
    """Return the first row, each that is the first to show a level, and the amounts' extremes."""
    keep, x = np.arange(len(table)) == 0, table.frame[sought.amounts].to_numpy(float)
    keep[x.argmin(axis=0)] = keep[x.argmax(axis=0)] = True
    for mention in sought.variables:
        values = evaluated(mention, table, None)[1]
        is_factor = mention in sought.plan.factors
        if values.ndim == 1 and (is_factor or values.dtype.kind not in "fiubM"):
            if (is_new := ~values.duplicated().to_numpy()).sum() > MOST_LEVELS:
                raise InputError(
                    f"{mention.name!r} has more than {MOST_LEVELS:,} different values, too many "
                    "for a factor of a table in partitions. If they are names, ids or dates, "
                    f"leave {exclusion('the column')}."
                )
            keep |= is_new
    return table.frame[keep]
