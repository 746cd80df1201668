"""The limits of a censored response."""

from collections.abc import Sequence

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.data.columns import as_numbers
from bayesreg.data.table import Table
from bayesreg.errors import InputError
from bayesreg.formula.expressions import columns_in, numbers
from bayesreg.formula.recipe import Recipe


def limits_of(names: Sequence[str], values: Floats) -> Floats:
    """Return each row's lower and upper limit, from columns with names such as `upper=12`."""
    limits = np.tile([-np.inf, np.inf], (len(values), 1))
    limits[:, [int(name.startswith("upper")) for name in names]] = values
    return limits


def limits_in(table: Table, recipe: Recipe) -> Floats:
    """Return the limits of new rows, of shape (n, 2)."""
    if not recipe.limits:
        raise InputError("The formula of the limits could not be saved. Make them columns.")
    names = columns_in(recipe.limits)
    table = as_numbers(table.select(names, "the new rows"), names)
    values = np.column_stack([numbers(x.values(table)) for x in recipe.limits])
    limits = limits_of([x.name for x in recipe.limits], values)
    if (wrong := ~(limits[:, 0] < limits[:, 1])).any():
        raise InputError(f"The limits are missing or in the wrong order in {table.where(wrong)}.")
    return limits
