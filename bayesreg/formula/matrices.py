"""From arrays to a design. A plain numeric matrix is checked in one pass and not rebuilt."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesreg.data.columns import densified, is_numeric
from bayesreg.data.sources import as_table, is_table, is_unnamed
from bayesreg.data.table import Table, count
from bayesreg.errors import InputError
from bayesreg.formula.build import build
from bayesreg.formula.design import Design
from bayesreg.formula.names import unique_names
from bayesreg.formula.options import Options
from bayesreg.formula.parts import Columns, Matrix
from bayesreg.formula.plan import Plan
from bayesreg.formula.vectors import adopt_index, beside, plain_array
from bayesreg.memory import check_memory

# Below this a copy is cheap, and protects the model from later changes to the user's array.
COPY_BELOW_BYTES = 32_000_000


def from_arrays(X: Any, y: Any, intercept: bool, options: Options) -> Design:
    X = X.to_frame() if isinstance(X, pd.Series) else X
    if is_table(X) and not is_unnamed(X):
        return _design(as_table(X), y, intercept, options)
    X = X if is_table(X) or sparse.issparse(X) else plain_array(X, "X")
    if X.ndim not in (1, 2):
        raise InputError(f"X must have a row for each observation, and has shape {X.shape}.")
    X = X.reshape((X.shape[0], 1)) if X.ndim == 1 else X
    names, options = tuple([f"x{j}" for j in range(X.shape[1])]), options.by_position()
    baselines = bool(options.reference) and not options.reference.keys().isdisjoint(names)
    names_columns = options.named or options.factors or options.exclude or baselines
    if options.like_mean:  # each column is then two terms, which are dense in any case
        X, names_columns = densified(X), True
    if not (is_table(X) or names_columns) and is_numeric(X.dtype):
        table = Table(pd.DataFrame(index=pd.RangeIndex(X.shape[0])), labelled=False)
        return _design(table, y, intercept, options, (Columns(names), _as_floats(X)))
    if sparse.issparse(X):
        raise InputError(
            "A sparse X is used as it stands, and must hold real numbers. Code its factors and "
            "select its columns beforehand, and give weights, offset and exposure as arrays."
        )
    frame = pd.DataFrame(X).set_axis(names, axis="columns")
    return _design(Table(frame, labelled=is_table(X)), y, intercept, options)


def _design(
    table: Table,
    y: Any,
    intercept: bool,
    options: Options,
    given: tuple[Columns, Matrix] | None = None,
) -> Design:
    """Return the design of y on the table's columns, or else on the `given` matrix."""
    table = adopt_index(table, {"y": y, **options.vectors})
    columns, responses = table.frame.columns.tolist(), beside(table, y, "y")
    names = responses.frame.columns.tolist()
    if len(set(names)) < len(names):
        responses.select(names, "y")  # which names the repeats
    for name in set(names).intersection(columns).difference(options.exclude, options.named):
        if table.frame[name].equals(responses.frame[name]):
            raise InputError(f"The response {name!r} is also a column of X. Drop it from X.")
    taken = set(columns) if given is None else set(names).intersection(given[0].terms)
    added = unique_names(names, taken)
    if added != names:
        responses.frame.columns = added
    plan = Plan.of_arrays(dict(zip(names, added, strict=True)), added + columns, intercept, options)
    if given is not None:
        return build(plan, responses, given)
    design = build(plan, replace(table, frame=pd.concat([responses.frame, table.frame], axis=1)))
    return replace(design, recipe=design.recipe.for_arrays(columns))


def _as_floats(X: Any) -> Matrix:
    if sparse.issparse(X):
        check_memory(12 * X.nnz, "a copy of the sparse X", "the rows or the columns")
        X = sparse.csc_array(X.astype(np.float64, copy=False), copy=X.format == "csc")
        X.sum_duplicates()
        return X
    if X.dtype == np.float64 and X.nbytes >= COPY_BELOW_BYTES and X.flags.forc:
        view = X.view()
        view.flags.writeable = False
        return view
    what = f"a float64 copy of X ({count(X.shape[0], 'row')}, {count(X.shape[1], 'column')})"
    check_memory(8 * X.size, what, "the rows or the columns")
    return X.astype(np.float64)
