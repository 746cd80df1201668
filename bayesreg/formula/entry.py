"""The two ways in. Each gives a `Design`, or for data in partitions a table without rows."""

from typing import Any

from bayesreg.data.sources import as_table, is_partitioned
from bayesreg.errors import InputError
from bayesreg.formula import matrices, tall
from bayesreg.formula.build import build
from bayesreg.formula.design import Design
from bayesreg.formula.options import Options
from bayesreg.formula.parsing import AllOthers
from bayesreg.formula.plan import Plan
from bayesreg.formula.vectors import adopt_index


def from_formula(formula: str | AllOthers, data: Any, **options: Any) -> Design | tall.TallTable:
    """Return the design of a formula on a frame, a file or a folder. See `Options.of`."""
    if not isinstance(formula, str | AllOthers):
        raise InputError(
            f"The formula must be text such as 'y ~ x1 + x2', not {type(formula).__name__}. "
            "The data come second; for arrays, use Model.from_arrays(X, y)."
        )
    chosen = Options.of(**options)
    if is_partitioned(data):
        return tall.from_formula(formula, data, chosen)
    table = adopt_index(as_table(data), chosen.vectors)
    return build(Plan.of(formula, table.columns, chosen), table)


def from_arrays(X: Any, y: Any, intercept: bool = True, **options: Any) -> Design | tall.TallTable:
    """Return the design with X's columns as terms, named x0, x1, ... unless X has names."""
    if y is None or isinstance(y, str):
        raise InputError("y must hold the response's values. To name a column, use a formula.")
    route = tall.from_arrays if is_partitioned(X) else matrices.from_arrays
    return route(X, y, bool(intercept), Options.of(**options))
