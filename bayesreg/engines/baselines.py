"""What stands in the intercept's place in a result: cutpoints, or a baseline hazard."""

from typing import Any

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.engines.run import Draws
from bayesreg.families.parameters import linked
from bayesreg.proximal import Solution
from bayesreg.regression import Regression


def origin(regression: Regression) -> Floats:
    """Return the terms' values at which a result's predictors are 0.

    Those are their means for a hazard ratio, and in the formula of a parameter.
    """
    units = regression.units
    return units.center * (~units.in_mean | (not regression.family.pointwise))


def intercepts(regression: Regression, w: Floats, noise: Any) -> dict[str, Any]:
    """Return the other predictors' intercepts, from the user's w, of shape (..., terms)."""
    recipe, centres = regression.recipe, origin(regression)
    return {
        x.intercept: linked(x.name, noise[x.name])
        + x.offset(0.0)
        - w @ (centres * recipe.terms_of(x.name))
        for x in recipe.predictors
    }


def of_mode(regression: Regression, solution: Solution) -> dict[str, Floats]:
    if not regression.has_baseline:
        return {}
    theta = regression.theta(solution)
    eta, shift = regression.eta(theta, regression.effects(solution)), _shift(regression, theta)
    return {regression.family.variables[-1]: _baseline(regression, eta, {}, shift, None)}


def of_draws(regression: Regression, draws: Draws, seed: int | None) -> dict[str, Floats]:
    if not regression.has_baseline:
        return {}
    name, theta = regression.family.variables[-1], draws.theta
    rng, shifts, values = np.random.default_rng(seed), _shift(regression, theta), []
    names = [block.site for block in regression.random] + [*regression.likelihood.nuisance]
    for at in np.ndindex(shifts.shape):
        named = {x: draws.variables[x][at] for x in names}
        eta = regression.eta(theta[at], named)
        values.append(_baseline(regression, eta, named, shifts[at], rng))
    return {name: np.reshape(values, (*shifts.shape, -1))}


def _baseline(regression: Regression, eta: Floats, noise: Any, shift: Floats, rng: Any) -> Floats:
    at_rows = regression.likelihood.at_rows(eta, noise)
    return regression.family.in_place_of_intercept(*at_rows, shift, rng)


def _shift(regression: Regression, theta: Floats) -> Floats:
    """Return the engine's eta less the result's."""
    w, intercept = regression.units.to_user(regression.by_term(theta.copy()))
    return (intercept + origin(regression) @ w)[..., 0]
