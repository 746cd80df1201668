"""Which columns of a fit are labels that keep their spelling, and which are numbers."""

import pandas as pd
from pandas.api.types import infer_dtype

from bayesreg.data.numerals import as_labels, oddly_spelt, twins_in
from bayesreg.data.table import Table
from bayesreg.errors import InputError, listing
from bayesreg.formula import levels
from bayesreg.formula.expressions import columns_of
from bayesreg.formula.plan import Plan
from bayesreg.formula.recipe import Recipe


def with_labels(plan: Plan, table: Table) -> Table:
    """Spell the factors as the file does. One that also serves as a number stays one if it can."""
    spelt = set(oddly_spelt(table, plan.factor_columns))
    for mention in plan.mentions if spelt else ():
        if isinstance(mention.source, str) and mention in plan.factors:
            continue
        for name in spelt.intersection(columns_of(mention.source)):
            if not (twins := twins_in(table, name)):
                spelt.remove(name)
            elif mention.source == name:
                raise InputError(
                    f"The formula takes {name!r} both as labels and as numbers, and it has "
                    f"{listing(twins[:2])}, which are one number but two labels. Spell them alike, "
                    "or put the numbers in a column of their own."
                )
    return as_labels(table, spelt)


def verbatim_columns(recipe: Recipe, source: Table, rows: Table) -> tuple[str, ...]:
    """Return the columns whose labels had a spelling, unless `C(g, levels=)` gave them another."""
    names = dict.fromkeys([*recipe.text_columns, *recipe.strata_columns])
    columns = {x: (rows if x in rows.frame else source).frame[x] for x in names}
    spelt = [x for x in names if x in (source.numerals or ()) or _is_text(columns[x])]
    renamed = {
        x.source
        for x in recipe.factors.values()
        if x.source in spelt and not set(levels.levels_of(x.values(rows))) <= set(x.levels or ())
    }
    return tuple(name for name in spelt if name not in renamed)


def _is_text(column: pd.Series) -> bool:
    return infer_dtype(getattr(column.dtype, "categories", column), skipna=True) == "string"
