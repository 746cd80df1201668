"""Coefficients by class, without the shift that the classes share and that the data cannot see.

They are given against a reference class, or else against the mean over the classes. The draws keep
the shift, since the prior acts on them as they are. In other families nothing here has any effect.
"""

from typing import Any

from bayesreg.arrays import Floats
from bayesreg.errors import InputError, listing
from bayesreg.results.info import ModelInfo


def reference_class(info: ModelInfo, given: Any = None) -> str | None:
    """Return the class that is `given`, or else any that the model names."""
    if info.has_shift:
        return info.recipe.reference if given is None else info.predicted[info.column_of(given)]
    if given is not None:
        raise InputError(f"reference= is for the multinomial family, not the {info.family_name}.")
    return None


def without_shift(info: ModelInfo, values: Floats, reference: str | None) -> Floats:
    """Return values whose last axis is the class, less the reference's or less their mean."""
    column = None if reference is None else info.column_of(reference)
    return info.family.without_shift(values, column)


def for_ratios(info: ModelInfo) -> str | None:
    """Return the class that odds ratios are against, where the user names none."""
    return info.predicted[0] if info.has_shift else None


def draws_without_shift(info: ModelInfo, draws: Any, reference: str | None) -> Any:
    """Return a Dataset of draws with `w` and any `intercept` treated so."""
    names = [name for name in ("w", "intercept") if name in draws and info.has_shift]
    return draws.assign(
        {x: draws[x].copy(data=without_shift(info, draws[x].values, reference)) for x in names}
    )


def of_modes(info: ModelInfo, values: Floats) -> Floats:
    """Return them against any class that the model names. Centring would lose their zeros."""
    reference = reference_class(info)
    return values if reference is None else without_shift(info, values, reference)


def note(info: ModelInfo, sampled: bool = False, given: Any = None) -> list[str]:
    """Say what the coefficients are measured against."""
    if (reference := reference_class(info, given)) is not None:
        return [f"Each class is against {listing([reference])}."]
    if sampled and info.has_shift:
        return ["Each class is against the mean of the classes."]
    return []
