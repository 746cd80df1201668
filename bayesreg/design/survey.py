"""Learning the recipe of a table in partitions from a few of its rows.

Those rows are the first to show each level of each factor. The recipe that they give is the one
that all the rows would, so long as the formula learns nothing else from the data.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from bayesreg.design.build import Plan
from bayesreg.design.expressions import Expression
from bayesreg.design.missing import any_gap
from bayesreg.design.parts import columns_of, values_of
from bayesreg.design.recipe import Recipe
from bayesreg.design.syntax import Syntax
from bayesreg.design.variables import Variable
from bayesreg.design.vectors import code_response
from bayesreg.errors import InputError, option
from bayesreg.tables.columns import gaps, is_numeric, settle
from bayesreg.tables.partitions import Partitions
from bayesreg.tables.table import Table

MOST_LEVELS = 2000


def survey(plan: Plan, partitions: Partitions) -> Recipe:
    """One pass over the columns that may be factors. Plain numeric columns need none."""
    header = Table(partitions.header).select(plan.columns)
    kinds = {name: dtype.kind for name, dtype in header.frame.dtypes.items()}
    unsure = [
        variable
        for variable in plan.variables.values()
        if variable.is_factor or kinds.get(variable.source, "O") not in "fiub"
    ]
    for variable in unsure:
        _check_by_partition(variable)
    rows = header
    if unsure:
        # A level counts only if a complete row has it, and that takes every column to tell.
        drops = plan.options.missing == "drop"
        own = [name for variable in unsure for name in columns_of(variable.source)]
        columns = list(dict.fromkeys([*plan.columns, *plan.options.named] if drops else own))
        work = partial(_first_rows, unsure, plan.factor_columns, columns)
        found = partitions.reduce(work, columns, partial(_merge, unsure, plan.factor_columns))
        if found is None:
            raise InputError("The data have no complete rows.")
        filler = {
            name: np.zeros(len(found), bool if kinds[name] == "b" else float) for name in kinds
        }
        rows = Table(pd.DataFrame(filler | dict(found.items())))
    labels = tuple(code_response(*item)[1] for item in plan.responses(rows, None).items())
    return replace(plan.recipe(rows, None), labels=labels if any(labels) else None)


def _check_by_partition(variable: Variable) -> None:
    if not isinstance(variable.source, Expression):
        return
    if (part := variable.source.beyond_list()) is not None:
        raise InputError(
            f"On a table in partitions a formula is limited to the functions that can be saved, "
            f"since others may depend on all the rows, and {part} is not one. Compute it as a "
            "column first."
        )
    if Syntax.parse(variable.source.text).learns_from_rows():
        raise InputError(
            f"{variable.name} learns from all the rows, which a table in partitions never holds "
            "together. Columns are standardised for the prior in any case. For a curve, use "
            "poly(x, degree, raw=True), or bs or cr with knots=, lower_bound= and upper_bound=."
        )


def _first_rows(
    variables: list[Variable],
    factors: set[str],
    columns: list[str],
    chunks: Iterator[Table],
    number: int,
) -> pd.DataFrame | None:
    found = None
    for chunk in chunks:
        table = settle(chunk.select(columns), factors)
        table = table.take(~any_gap(gaps(table.frame), len(table)))
        if len(table):
            found = _merge(variables, factors, [found, _distinct(variables, table.frame)])
    return found


def _merge(
    variables: list[Variable], factors: set[str], parts: list[pd.DataFrame | None]
) -> pd.DataFrame | None:
    frames = [part for part in parts if part is not None]
    if not frames:
        return None
    frame = pd.concat(frames, ignore_index=True)
    for name in frame.columns:
        if all(isinstance(part[name].dtype, pd.CategoricalDtype) for part in frames):
            frame[name] = union_categoricals([part[name] for part in frames], ignore_order=True)
    return _distinct(variables, settle(Table(frame), factors).frame)


def _distinct(variables: list[Variable], frame: pd.DataFrame) -> pd.DataFrame:
    """The first row, and each row that is the first to show a level."""
    keep = np.arange(len(frame)) == 0
    for variable in variables:
        source = variable.source
        values = values_of(source if isinstance(source, str) else source.learn(frame, None), frame)
        if np.ndim(values) == 1 and (variable.is_factor or not is_numeric(values.dtype)):
            is_new = ~pd.Series(values).duplicated().to_numpy()
            if is_new.sum() > MOST_LEVELS:
                raise InputError(
                    f"{variable.name!r} has more than {MOST_LEVELS:,} different values, too many "
                    "for a factor of a table in partitions. If they are names, ids or dates, "
                    f"leave the column out with {option('exclude=', '--exclude')}."
                )
            keep |= is_new
    return frame[keep]
