"""A smooth's curve, from its coefficients."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesreg import plots
from bayesreg.arrays import Floats
from bayesreg.design import Recipe, Smooth
from bayesreg.design.transforms import basis
from bayesreg.errors import InputError, listing
from bayesreg.results.info import ModelInfo
from bayesreg.results.summary import checked_prob

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 200


def plot(
    info: ModelInfo,
    name: str | None,
    w: Floats,
    mode: Floats | None,
    prob: float,
    ax: "Axes | None",
) -> "Axes":
    """w has the shape (draws, terms)."""
    chosen, label = _named(info.recipe, name), f"effect on the {info.family.predictor}"
    curves = {smooth.name: _curve(smooth, w, checked_prob(prob), mode) for smooth in chosen}
    return plots.smooths(curves, prob, ax, x=chosen[0].variable, y=label)


def _named(recipe: Recipe, name: str | None) -> list[Smooth]:
    """Return the curves of `s(x)`, of x or of `s(x):g`. With one such part it needs no name."""
    if not recipe.smooths:
        raise InputError("The model has no smooth. A formula adds one as s(x).")
    groups = list(dict.fromkeys(smooth.group for smooth in recipe.smooths))
    name = groups[0] if name is None and len(groups) == 1 else name
    named = [smooth for smooth in recipe.smooths if name in (smooth.name, smooth.group)]
    if not (named := named or [smooth for smooth in recipe.smooths if smooth.variable == name]):
        raise InputError(f"Name one of the smooths, {listing(groups, 12)}, not {name!r}.")
    return named


def _curve(smooth: Smooth, w: Floats, prob: float, mode: Floats | None) -> pd.DataFrame:
    """Return the `mean`, `lower`, `upper` and any `mode` along x."""
    knots = smooth.learned["knots"]
    x = np.union1d(np.linspace(knots[0], knots[-1], _POINTS), knots)
    columns = basis(x, **smooth.learned)
    draws = columns @ w[:, smooth.positions].T
    lower, upper = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=1)
    table = pd.DataFrame({"mean": draws.mean(axis=1), "lower": lower, "upper": upper}, x)
    return table if mode is None else table.assign(mode=columns @ mode[smooth.positions])
