"""The responses of new rows, on which a fit is tested."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.arrays import Bools
from bayesreg.data.columns import as_numbers, gaps, with_types
from bayesreg.data.numerals import as_labels
from bayesreg.data.table import Table
from bayesreg.errors import InputError, listing, warn
from bayesreg.formula import roles
from bayesreg.formula.design import Design
from bayesreg.formula.expressions import columns_in
from bayesreg.formula.new_rows import NewRows
from bayesreg.formula.parts import Product, assemble
from bayesreg.formula.recipe import Recipe
from bayesreg.formula.rows import any_gap
from bayesreg.formula.variables import Variable
from bayesreg.formula.vectors import beside, vector


def observed(
    rows: NewRows, recipe: Recipe, usable: Bools, given: dict[str, Any], weight_type: str
) -> tuple[Design, Bools]:
    """Return the design, without terms, of those `usable` rows that are complete, and their mask.

    Its y is as the formula gives it, and is yet to be coded by a family. `given` may have `y`, and
    `weights`, `trials` and `strata` in place of the fit's columns for them.
    """
    variables, source = _responses(recipe), rows.source
    table = _columns(source, recipe, variables, given.get("y"))
    named = recipe.weights if recipe.weights in source.columns else None
    weights = named if given.get("weights") is None else given["weights"]
    if weights is None and recipe.weights:
        warn("The fit had weights, and these rows have none, so all count alike. Give weights=.")
    by_row = {
        "weights": None if weights is None else vector(source, weights, "weights"),
        "trials": None if recipe.counts else rows.trials(recipe.trials, given.get("trials")),
        "strata": _strata(rows, recipe, given.get("strata")),
    }
    vectors = {f"the {role}": ~np.isfinite(v) for role, v in by_row.items() if v is not None}
    missing = {name: mask for name, mask in (gaps(table.frame) | vectors).items() if mask.any()}
    if (lost := any_gap(missing, len(table)) & usable).any():
        warn(f"No score for {table.where(lost)}, where {listing(missing)} is missing.")
    if by_row["weights"] is not None and (wrong := by_row["weights"] < 0).any():
        raise InputError(f"No weight can be negative, as it is in {table.where(wrong)}.")
    kept = usable & ~lost & (True if by_row["weights"] is None else by_row["weights"] > 0)
    if kept.sum() < 2:
        raise InputError("The test data have fewer than two complete rows.")
    table = table.take(kept)
    y: Any = assemble([Product(x.name, (x,)) for x in variables], table)
    if (wrong := ~np.isfinite(y).all(axis=1)).any():
        raise InputError(f"{variables[0].name} is not finite in {table.where(wrong)}.")
    labels = tuple(x.levels for x in variables)
    names = tuple(x.name for x in variables)
    uncoded = replace(recipe, responses=names, labels=labels if any(labels) else None, outcome=None)
    own: Any = {role: None if v is None else v[kept] for role, v in by_row.items()}
    own["strata"] = None if own["strata"] is None else own["strata"].astype(int)
    own |= {"offset": None, "weight_type": weight_type}
    return Design(np.empty((len(y), 0)), y, rows=table.frame.index, recipe=uncoded, **own), kept


def _responses(recipe: Recipe) -> tuple[Variable, ...]:
    """Return the formula's left side. A file that does not record it is taken to have columns."""
    for variable in recipe.observed:
        variable.check_row_wise()
    if recipe.observed:
        return recipe.observed
    names = (recipe.outcome,) if recipe.outcome else recipe.responses
    labels = (recipe.responses,) if recipe.outcome else recipe.labels or (None,) * len(names)
    if any("(" in name for name in names) or recipe.joined_by:
        raise InputError(
            f"This file does not record which columns {listing(names)} is made from, so new rows "
            "cannot be scored. It is from version 0.2.0 or before, or its response uses a "
            "function that cannot be saved. Fit again."
        )
    pairs = zip(names, labels, strict=True)
    return tuple(Variable(x, x).with_positions(own) if own else Variable(x, x) for x, own in pairs)


def _columns(source: Table, recipe: Recipe, variables: tuple[Variable, ...], y: Any) -> Table:
    names = columns_in(variables)
    if y is not None:
        source = beside(source, y, "y")
        if len(source.columns) != len(names):
            raise InputError(f"y must have a column for each of {listing(names)}.")
        if set(source.columns) != set(names):
            source.frame.columns = names
    elif recipe.formula is None and not set(names) <= set(source.columns):
        raise InputError("The model is of arrays, so give the test rows as a pair: data=(X, y).")
    plain = {x.source: x.levels for x in variables if isinstance(x.source, str)}
    labels = [name for name, levels in plain.items() if levels]
    table = as_labels(source.select(names, "the test data"), labels)
    return with_types(as_numbers(table, plain.keys() - labels), labels)


def _strata(rows: NewRows, recipe: Recipe, given: Any) -> Any:
    """Rows are compared only within their strata, which need not be among the fitted ones."""
    columns = roles.StrataColumns(recipe.strata_columns)
    if recipe.strata and (given is not None or (columns and {*columns} <= {*rows.source.columns})):
        return roles.strata_codes(rows.source, columns if given is None else given)
    rows.strata(recipe.strata, columns, given)  # which refuses them, or the lack of them
    return None
