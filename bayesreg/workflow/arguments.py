"""Checks of the arguments that the workflow's functions share."""

from numbers import Integral
from typing import Any

from bayesreg.errors import InputError
from bayesreg.fitting.spec import Spec
from bayesreg.model import Model


def spec_of(model: Any, caller: str, *, rows: bool = False) -> Spec:
    """What the model holds. With `rows`, a table that was only ever reduced is refused."""
    if not isinstance(model, Model):
        raise InputError(f"{caller} takes a bayesreg.Model, not a {type(model).__name__}.")
    if rows and not model._spec.data.has_rows:
        raise InputError(
            f"{caller} needs each row, and this table was reduced without keeping them. "
            "Use cross_validate(model), or fit a sample of the rows in memory."
        )
    return model._spec


def whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")
    return int(value)


def checked_seed(seed: Any) -> int | None:
    return None if seed is None else whole("seed", seed, 0)
