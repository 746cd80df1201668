"""From a table in memory and a plan to a design."""

from dataclasses import replace

from bayesreg.data.columns import with_columns
from bayesreg.data.numerals import clash_in
from bayesreg.data.table import Table
from bayesreg.data.totals import check_totals
from bayesreg.errors import InputError, warn
from bayesreg.formula import levels, notes, roles
from bayesreg.formula.dates import first_dates
from bayesreg.formula.design import Design
from bayesreg.formula.expressions import columns_in
from bayesreg.formula.grouping import memberships
from bayesreg.formula.interventions import binary_columns
from bayesreg.formula.parts import Columns, Matrix, check_size, gaps_in
from bayesreg.formula.plan import Plan
from bayesreg.formula.rows import CompleteRows
from bayesreg.formula.verbatim import verbatim_columns, with_labels
from bayesreg.formula.weights import WeightSums, as_counts, is_untyped, type_in_force


def build(plan: Plan, source: Table, given: tuple[Columns, Matrix] | None = None) -> Design:
    """`given` has the terms and their matrix, if those are not to be made from the table."""
    check_size(len(source), len(plan.predictors), len(plan.predictors))
    used = plan.typed(with_labels(plan, source.select(plan.columns)))
    gaps = {} if given is None else gaps_in(given[1], given[0].terms)
    rows = CompleteRows.of(source, used, plan.options, gaps)
    if not (n := len(rows.with_weight)):
        raise InputError("Every weight is 0, so there is nothing to fit.")
    doubts = _doubts_of_totals(plan, source, used, rows)
    weight_type = plan.options.weight_type
    counts = None if rows.weights is None else as_counts(rows.weights, weight_type)
    recipe, responses = plan.learn(rows.with_weight, counts)
    plan.check_levels(recipe, n if counts is None else max(n, counts.sum()))
    y = rows.matrix(responses)
    sums = WeightSums.of(rows.weights, n)
    if (named := plan.options.vectors.get("strata")) is not None:
        known = levels.levels_of(roles.strata_labels(source, named))
        recipe = replace(recipe, strata=known, strata_columns=tuple(roles.columns_named(named)))
    recipe = replace(recipe, verbatim=verbatim_columns(recipe, source, rows.with_weight))
    if given is None:
        X, hints = rows.matrix(recipe.parts), notes.integer_hints(recipe, rows.table)
        hints += notes.twin_hints(recipe, source)
    else:
        X, hints, recipe = given[1], [], replace(recipe, parts=given[:1])
        X = X[rows.kept] if rows.gaps else X
    date_column, dates = first_dates(source, [*recipe.dates, *source.columns])
    recipe = replace(recipe, date_column=date_column)
    described = notes.describe(recipe, len(y), plan.options)
    design = Design(
        X,
        y if y.shape[1] > 1 else y[:, 0],
        rows.weights,
        rows.offset_with(recipe.offset_terms),
        rows.table.frame.index,
        recipe,
        (*source.notes, *doubts, *rows.notes, *described, *hints),
        type_in_force(weight_type, sums),
        memberships(recipe.groupings, rows.table, rows.matrix),
        rows.trials,
        None if rows.strata is None else rows.strata.astype(int),
        clusters=None if rows.clusters is None else rows.clusters.astype(int),
        dates=None if dates is None else dates[rows.kept],
        table=None if recipe.is_plain else _copy(rows.table.select(recipe.columns)),
        untyped=is_untyped(weight_type, sums),
        merged=() if recipe.labels else clash_in(source, recipe.responses[0]),
    )
    return replace(design, recipe=replace(recipe, binary=binary_columns(design)))


def _doubts_of_totals(plan: Plan, source: Table, used: Table, rows: CompleteRows) -> list[str]:
    """Refuse a file's row of totals, or warn of a row that may be one."""
    vectors = {name: source.frame[name] for name in plan.options.named if name not in used.frame}
    responses = columns_in(plan.formula.responses)
    doubts = list(check_totals(source, with_columns(used, vectors), responses, rows.kept))
    for doubt in () if source.lines is None else doubts:  # read_table has warned already.
        warn(doubt)
    return doubts


def _copy(table: Table) -> Table:
    """The user may go on to change their frame."""
    return replace(table, frame=table.frame.copy(), numerals=None)
