"""The check of the model that the workflow's functions share."""

from typing import Any

from bayesreg.errors import InputError, option
from bayesreg.formula import Design
from bayesreg.model import Model
from bayesreg.regression import Regression


def regression_of(model: Any, caller: str) -> Regression:
    if not isinstance(model, Model):
        raise InputError(f"{caller} takes a bayesreg.Model, not a {type(model).__name__}.")
    return model._regression


def rows_of(regression: Regression, caller: str) -> Design:
    """Return the design, unless the table was only ever reduced."""
    if not isinstance(regression.design, Design):
        if not hasattr(regression.design, "folds"):
            raise InputError(
                f"{caller} needs rows, and sums of squares have none. To choose terms, sample "
                "under SpikeSlab() and read credible_sets()."
            )
        raise InputError(
            f"{caller} needs each row, and this table was reduced without keeping them. Use "
            f"{option('cross_validate(model)', 'bayesreg path --cv')}, or fit a sample of the rows "
            "in memory."
        )
    return regression.design
