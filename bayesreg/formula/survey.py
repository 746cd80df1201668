"""Learning the recipe of a table in partitions from a few of its rows.

Those rows are the first to show each level of each factor. The recipe that they give is the one
that all the rows would, so long as the formula learns nothing else from the data.
"""

import ast
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from bayesreg.data.partitions import Partitions
from bayesreg.data.table import Table
from bayesreg.errors import InputError, exclusion
from bayesreg.formula import allowed, syntax
from bayesreg.formula.expressions import Expression, columns_of
from bayesreg.formula.parsing import Mention
from bayesreg.formula.plan import Plan
from bayesreg.formula.rows import CompleteRows
from bayesreg.formula.variables import as_numeric

MOST_LEVELS = 2000


def survey(plan: Plan, partitions: Partitions) -> Table:
    """Return those rows, in one pass over the columns that may be factors. Numbers need none."""
    header = Table(partitions.header).select(plan.columns)
    kinds = {name: dtype.kind for name, dtype in header.frame.dtypes.items()}
    unsure = [
        x for x in plan.mentions if x in plan.factors or kinds.get(x.source, "O") not in "fiub"
    ]
    if not unsure:
        return header
    for mention in unsure:
        if isinstance(mention.source, Expression):
            _check_by_partition(mention.name, mention.source)
    # A level counts only if a complete row has it, and that takes every column to tell.
    needed = list(dict.fromkeys(name for x in unsure for name in columns_of(x.source)))
    columns = plan.columns if plan.options.missing == "drop" else needed
    work, merge = partial(_first_rows, plan, unsure, columns), partial(_merge, plan, unsure)
    rows = partitions.reduce(work, list(dict.fromkeys(columns + plan.options.named)), merge)
    if rows is None:
        raise InputError("The data have no complete rows with any weight.")
    filler = {name: np.zeros(len(rows), bool if kinds[name] == "b" else float) for name in kinds}
    return Table(pd.DataFrame(filler | dict(rows.items())))


def _check_by_partition(name: str, expression: Expression) -> None:
    if part := expression.unsaved_part():
        raise InputError(
            f"On a table in partitions a formula is limited to the functions that can be saved, "
            f"since others may depend on all the rows, and {part} is not one. Compute it as a "
            "column first."
        )
    if any(map(allowed.learns_from_rows, ast.walk(syntax.parse(expression.text)))):
        raise InputError(
            f"{name} learns from all the rows, which a table in partitions never holds together. "
            "Columns are standardised for the prior in any case. For a curve, use poly(x, degree, "
            "raw=True), or a spline with knots=, lower_bound= and upper_bound=."
        )


def _first_rows(
    plan: Plan, unsure: list[Mention], columns: list[str], chunks: Iterator[Table], number: int
) -> pd.DataFrame | None:
    first = None
    for chunk in chunks:
        used = plan.settled(chunk.select(columns))
        rows = CompleteRows.of(chunk, used, plan.options, {}, whole=False).with_weight
        if len(rows):
            first = _merge(plan, unsure, [first, _distinct(plan, unsure, rows)])
    return first


def _merge(
    plan: Plan, unsure: list[Mention], parts: list[pd.DataFrame | None]
) -> pd.DataFrame | None:
    if not (frames := [part for part in parts if part is not None]):
        return None
    frame = pd.concat(frames, ignore_index=True)
    for name in frame.select_dtypes(exclude="category"):  # concat keeps only equal categories
        if all(part[name].dtype == "category" for part in frames):
            frame[name] = union_categoricals([part[name] for part in frames], ignore_order=True)
    return _distinct(plan, unsure, plan.settled(Table(frame)))


def _distinct(plan: Plan, unsure: list[Mention], table: Table) -> pd.DataFrame:
    """Return the first row, and each row that is the first to show a level."""
    keep = np.arange(len(table)) == 0
    for mention in unsure:
        values = as_numeric(mention, table, None)[1]
        if values.ndim == 1 and (mention in plan.factors or values.dtype.kind not in "fiubM"):
            if (is_new := ~values.duplicated().to_numpy()).sum() > MOST_LEVELS:
                raise InputError(
                    f"{mention.name!r} has more than {MOST_LEVELS:,} different values, too many "
                    "for a factor of a table in partitions. If they are names, ids or dates, "
                    f"leave {exclusion('the column')}."
                )
            keep |= is_new
    return table.frame[keep]
