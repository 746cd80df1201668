"""Whether the data can tell a grouping factor's effects from the rest of the model."""

from collections.abc import Container

import numpy as np

from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.errors import InputError, NoNoiseError, listing, offers, option, warn
from bayesreg.families.likelihood import Likelihood
from bayesreg.formula import Design, Grouping


def check(design: Design, likelihood: Likelihood, structured: Container[str]) -> None:
    """Refuse random effects that cannot be estimated, and warn of those that barely can.

    The `structured` factors may have a level for each row.
    """
    if design.y.ndim > 1 and design.recipe.outcome is None:
        raise InputError("Random effects take one response. Fit a model for each response.")
    if design.weight_type == "sampling":
        raise InputError(
            "Under sampling weights the variances of random effects have no honest estimate "
            "without weights for the groups too. Leave out the weights or the random effects."
        )
    assert design.Z is not None
    for grouping in design.recipe.groupings:
        level, values = design.Z[grouping.name]["level"], design.Z[grouping.name]["values"]
        if not (grouping.predictor or grouping.name in structured):
            _check_response(design, likelihood, grouping, level)
        never = np.ptp(values, axis=0) == 0 if grouping.intercept else ~values.any(axis=0)
        if idle := [grouping.varying[j] for j in np.flatnonzero(never) if j >= grouping.intercept]:
            raise InputError(
                f"{listing(idle)} has one value in every row, so it has no slope to vary by "
                f"{grouping.name!r}. Leave it out of the random effects."
            )
        if still := _slopes(grouping, _is_constant(values, level)):
            warn(
                f"{listing(still)} never varies within a level of {grouping.name!r}, so no level "
                "shows a slope of its own, and the slopes' sd follows mostly from its prior. Keep "
                f"it as an ordinary term, beside (1 | {grouping.name})."
            )


def _check_response(design: Design, likelihood: Likelihood, grouping: Grouping, at: Ints) -> None:
    name, learns_sigma = grouping.name, "sigma" in likelihood.learned
    if not (learns_sigma or (likelihood.family.classes and design.trials is None)):
        return
    given = f", or give {option('sigma=', '--sigma')} if the noise is known"
    given *= learns_sigma and offers("--sigma")
    if len(grouping.levels) == len(at):
        raise InputError(
            f"{name!r} has a level for every row, so its effects cannot be told from the noise. "
            f"Leave them out{given}."
        )
    if grouping.intercept and _is_constant(design.y.reshape(len(at), -1), at).all():
        raise (NoNoiseError if learns_sigma else InputError)(
            f"The response never varies within a level of {name!r}, so the levels' effects would "
            "fit it exactly. Keep one row for each level, and leave the random effects out."
        )


def _is_constant(values: Floats, level: Ints) -> Bools:
    """Return, for each column, whether it has one value within every level."""
    one = np.empty((level.max() + 1, values.shape[1]))
    one[level] = values
    return np.asarray((one[level] == values).all(axis=0))


def _slopes(grouping: Grouping, chosen: Bools) -> list[str]:
    """Without an intercept, a term that is constant within levels only scales their effects."""
    return [grouping.varying[j] for j in np.flatnonzero(chosen)[1:]] if grouping.intercept else []
