"""Sentences that say how a table was read. They stay short however wide it is."""

import numpy as np

from bayesreg.data.columns import floats
from bayesreg.data.numerals import clash_in
from bayesreg.data.spelling import is_missing_mark
from bayesreg.data.table import Table, count
from bayesreg.errors import listing, offers, option, quoted
from bayesreg.formula.grouping import Grouping
from bayesreg.formula.options import Options
from bayesreg.formula.recipe import Recipe
from bayesreg.formula.roles import columns_named

MOST_FACTORS = 20
FEW_VALUES = 10


def describe(recipe: Recipe, n: int, options: Options) -> list[str]:
    """Return sentences on the rows, the response, the terms and the other columns in use."""
    terms = len(recipe.terms) - sum(len(smooth.curved) for smooth in recipe.smooths)
    notes = [f"{count(n, 'row')} and {count(terms, 'term')}."]
    for name, labels in zip(recipe.responses, recipe.labels or (), strict=False):
        if labels is not None and len(labels) == 2 and not recipe.joined_by:
            zero, one = map(quoted, labels)
            notes.append(f"Response {quoted(name)}: {one} counts as 1 and {zero} as 0.")
    others = [x.name for x in recipe.variables if x.levels is None and not x.is_smooth]
    if numeric := list(dict.fromkeys([*recipe.plain_columns, *others])):
        notes.append(f"Numeric: {listing(numeric, most=12)}.")
    if recipe.dates:
        notes.append(f"Dates, which as numbers are days since 1970: {listing(recipe.dates)}.")
    notes += _factor_notes(recipe)
    if recipe.smooths:
        knots = (f"{smooth.group} with {smooth.size} knots" for smooth in recipe.smooths)
        notes.append(f"Smooths: {', '.join(dict.fromkeys(knots))}.")
    notes += map(_grouping_note, recipe.groupings)
    for role, given in options.vectors.items():
        if names := columns_named(given):
            notes.append(f"{role.capitalize()}: column{'s' * (len(names) > 1)} {listing(names)}.")
    if options.exclude:
        notes.append(f"Excluded: {listing(options.exclude)}.")
    return notes


def integer_hints(recipe: Recipe, table: Table) -> list[str]:
    """Point out plain columns that may be codes. With two values it would make no difference."""
    names = recipe.plain_columns
    head = floats(table.frame.iloc[:50][names])
    whole = np.flatnonzero((head == np.round(head)).all(axis=0))
    values = np.sort(floats(table.frame[[names[j] for j in whole]]), axis=0)
    distinct = 1 + (values[1:] != values[:-1]).sum(axis=0)
    few = (distinct > 2) & (distinct <= min(FEW_VALUES, len(table) // 2))
    codes = [names[j] for j in whole[few & (values == np.round(values)).all(axis=0)]]
    if not codes:
        return []
    hint = f"Read as numbers, though with only a few whole values: {listing(codes)}."
    if offers("--factor"):
        hint += f" If those are codes, name the column in {option('factors=', '--factor')}."
    return [hint]


def twin_hints(recipe: Recipe, table: Table) -> list[str]:
    """Point out plain columns in which one number is spelt in two ways, as codes may be."""
    if not (names := [name for name in recipe.plain_columns if clash_in(table, name)]):
        return []
    twins = listing(clash_in(table, names[0]))
    return [f"Read as numbers, so that {twins} are equal: {listing(names)}."]


def _grouping_note(grouping: Grouping) -> str:
    levels, varying = count(len(grouping.levels), "level"), " + ".join(grouping.varying)
    if grouping.time:
        series = f"{grouping.series[-1] + 1:,} series, in steps of {grouping.clock}"
        return f"Autoregression along {quoted(grouping.time.name)}: {levels} in {series}."
    return f"Grouping factor {quoted(grouping.name)}: {levels}, in ({varying} | {grouping.name})."


def _factor_notes(recipe: Recipe) -> list[str]:
    grouping = {id(x) for each in recipe.groupings for x in each.factors}
    factors = {name: x for name, x in recipe.factors.items() if id(x) not in grouping}
    baselines = recipe.baselines
    notes = []
    for name, factor in list(factors.items())[:MOST_FACTORS]:
        levels = factor.levels or ()
        coding = f"baseline {quoted(baselines[name])}" if name in baselines else "no baseline"
        notes.append(f"Factor {quoted(name)}: {count(len(levels), 'level')}, {coding}.")
        if marks := [level for level in levels if is_missing_mark(level)]:
            notes[-1] += f" {listing(marks)} counts as a level; only an empty cell is missing."
    if len(factors) > MOST_FACTORS:
        notes.append(f"And {count(len(factors) - MOST_FACTORS, 'more factor')}.")
    return notes
