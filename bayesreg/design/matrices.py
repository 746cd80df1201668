"""From arrays to a design. A plain numeric matrix is checked in one pass and not rebuilt."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesreg.arrays import Bools, Floats
from bayesreg.design import notes
from bayesreg.design.build import CompleteRows, Plan, build, code_responses, for_predictors
from bayesreg.design.design import Design
from bayesreg.design.formula import AllOthers
from bayesreg.design.options import Options
from bayesreg.design.parts import Columns
from bayesreg.design.recipe import Recipe
from bayesreg.design.vectors import adopt_index, beside, plain_array
from bayesreg.errors import InputError
from bayesreg.memory import check_memory
from bayesreg.tables.columns import gaps, is_numeric, matrix_gaps, settle
from bayesreg.tables.sources import as_table, is_table, is_unnamed
from bayesreg.tables.table import Table, count

# Below this a copy is cheap, and protects the model from later changes to the user's array.
COPY_BELOW_BYTES = 32_000_000


def from_arrays(X: Any, y: Any, intercept: bool, options: Options) -> Design:
    if isinstance(X, pd.Series):
        X = X.to_frame()
    if is_unnamed(X):
        return _from_unnamed(X, y, intercept, options)
    if is_table(X):
        return _from_table(as_table(X), y, intercept, options)
    X = _two_dimensional(X)
    table = Table(pd.DataFrame(index=pd.RangeIndex(X.shape[0])), labelled=False)
    responses = _responses(adopt_index(table, {"y": y, **options.vectors}), y)
    names_columns = for_predictors(options, responses.frame.columns).names_columns
    if sparse.issparse(X) and (names_columns or not is_numeric(X.dtype)):
        raise InputError(
            "A sparse X is used as it stands, and must hold real numbers. Code its factors and "
            "select its columns beforehand, and give weights, offset and exposure as arrays."
        )
    if names_columns or not is_numeric(X.dtype):
        return _from_unnamed(X, y, intercept, options)
    return _from_matrix(X, responses, intercept, options)


def _from_unnamed(X: Any, y: Any, intercept: bool, options: Options) -> Design:
    frame = pd.DataFrame(X).set_axis(_default_names(X.shape[1]), axis="columns")
    table = Table(frame, labelled=isinstance(X, pd.DataFrame))
    return _from_table(table, y, intercept, options.by_position())


def _from_table(table: Table, y: Any, intercept: bool, options: Options) -> Design:
    table = adopt_index(table, {"y": y, **options.vectors})
    columns = table.frame.columns.tolist()
    plan = Plan.of(AllOthers(()), columns, options)
    plan = replace(plan, text=None, formula=replace(plan.formula, intercept=intercept))
    responses = _responses(table, y)
    for name in set(responses.frame.columns).intersection(plan.columns):
        if table.frame[name].equals(responses.frame[name]):
            raise InputError(f"The response {name!r} is also a column of X. Drop it from X.")
    design = build(plan, table, responses)
    return replace(design, recipe=design.recipe.for_arrays(columns))


def _from_matrix(given: Any, responses: Table, intercept: bool, options: Options) -> Design:
    names = _default_names(given.shape[1])
    X = _float_sparse(given) if sparse.issparse(given) else _float_dense(given)
    found = _sparse_gaps(X, names) if sparse.issparse(X) else matrix_gaps(X, names)
    found |= {name: mask | found.get(name, False) for name, mask in gaps(responses.frame).items()}
    rows = CompleteRows.of(responses, responses, found, options)
    coded, labels = code_responses(dict(rows.table.frame.items()), rows.table, options.reference)
    recipe = Recipe(
        (Columns(names),),
        responses=tuple(responses.frame.columns),
        labels=labels,
        intercept=intercept,
        offset=options.recalled("offset"),
        exposure=options.recalled("exposure"),
    )
    said = (*rows.notes, *notes.describe(recipe, len(rows.table), options))
    X = X if isinstance(rows.kept, slice) else X[rows.kept]
    return rows.design(X, coded, recipe, said)


def _responses(table: Table, y: Any) -> Table:
    responses = beside(table, y, "y")
    return settle(responses.select(responses.frame.columns, "y"))


def _default_names(p: int) -> tuple[str, ...]:
    return tuple([f"x{j}" for j in range(p)])


def _two_dimensional(X: Any) -> Any:
    if not sparse.issparse(X):
        X = plain_array(X, "X")
    if X.ndim not in (1, 2):
        raise InputError(f"X must have a row for each observation, and has shape {X.shape}.")
    return X.reshape((X.shape[0], 1)) if X.ndim == 1 else X


def _float_dense(X: Any) -> Floats:
    is_contiguous = X.flags.c_contiguous or X.flags.f_contiguous
    if X.dtype == np.float64 and X.nbytes >= COPY_BELOW_BYTES and is_contiguous:
        view = X.view()
        view.flags.writeable = False
        return view
    what = f"a float64 copy of X ({count(X.shape[0], 'row')}, {count(X.shape[1], 'column')})"
    check_memory(8 * X.size, what, "the rows or the columns")
    return X.astype(np.float64)


def _float_sparse(X: Any) -> sparse.csc_array:
    check_memory(12 * X.nnz, "a copy of the sparse X", "the rows or the columns")
    X = sparse.csc_array(X.astype(np.float64, copy=False), copy=X.format == "csc")
    X.sum_duplicates()
    return X


def _sparse_gaps(X: sparse.csc_array, names: tuple[str, ...]) -> dict[str, Bools]:
    bad = np.flatnonzero(~np.isfinite(X.data))
    columns = np.searchsorted(X.indptr, bad, side="right") - 1
    found = {names[j]: np.zeros(X.shape[0], dtype=bool) for j in np.unique(columns)}
    for row, j in zip(X.indices[bad], columns, strict=True):
        found[names[j]][row] = True
    return found
