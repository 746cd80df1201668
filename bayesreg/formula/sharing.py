"""One set of centres, knots and bases for several versions of a table, such as its imputations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesreg.data.table import Table
from bayesreg.errors import InputError
from bayesreg.formula.design import Design
from bayesreg.formula.expressions import Expression
from bayesreg.formula.interventions import fitted_rows
from bayesreg.formula.parts import Part, Product
from bayesreg.formula.variables import Variable
from bayesreg.formula.weights import as_counts


def with_shared_terms(designs: Sequence[Design]) -> list[Design]:
    """Return each with its transforms learned from all the tables, which together count as one."""
    rows = [fitted_rows(design, design.recipe).table.frame for design in designs]
    stacked, recipe = Table(pd.concat(rows, ignore_index=True)), designs[0].recipe
    counts = [as_counts(design.weights_or_ones, design.weight_type) for design in designs]
    weights = np.concatenate(counts) / len(designs)
    sources = {
        x.name: x.source.learn(stacked, weights)
        for x in recipe.variables
        if isinstance(x.source, Expression) and x.source.learned
    }

    def variable(own: Variable) -> Variable:
        source, values = sources.get(own.name, (own.source, ()))
        if np.ndim(values) == 2 and np.shape(values)[1] != own.width:
            raise InputError(f"{own.name} has too few different values for its basis. Lower k.")
        return replace(own, source=source)

    def shared(parts: Sequence[Part]) -> Any:
        return tuple(
            replace(x, variables=tuple(map(variable, x.variables))) if isinstance(x, Product) else x
            for x in parts
        )

    def rebuilt(design: Design) -> Design:
        groupings = tuple(replace(x, parts=shared(x.parts)) for x in design.recipe.groupings)
        own = replace(design.recipe, parts=shared(design.recipe.parts), groupings=groupings)
        rows = fitted_rows(design, own)
        [(X, _, Z, _)] = rows.chunks(len(rows))
        X = X if isinstance(X, np.ndarray) else sparse.csc_array(X)
        return replace(design.with_weight(), X=X, Z=Z, recipe=own, table=rows.table)

    return list(map(rebuilt, designs))
