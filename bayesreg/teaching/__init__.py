"""What a lecture on regularisation needs beside the fits: a picture, a race and a look."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

import pandas as pd

from bayesreg import internal, proximal
from bayesreg.engines import modes
from bayesreg.errors import InputError
from bayesreg.model import Model
from bayesreg.plots import balls, slides
from bayesreg.plots.style import GREY, PRIORS
from bayesreg.priors.base import Prior
from bayesreg.teaching.plane import Plane

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["colour", "geometry", "history", "style"]


def geometry(
    model: Model, lam: float | None = None, *, budget: float | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the ball R(w) <= budget, and the contour of the loss that touches it at the mode.

    The model has two terms and the Gaussian family. `lam` and `budget` are as for `Model.map`.
    The axes are the coefficients as the penalty sees them: by default, of standardised columns.
    """
    space = Plane.of(model)
    mode = model.map(lam, budget=budget)
    w = space.standardised(mode.coef.to_numpy())
    return balls.geometry(
        space.ball(mode.budget),
        space.contours(),
        space.contour_through(w),
        w,
        space.least_squares,
        ax,
        labels=space.labels,
        colour=colour(internal.regression(model).blocks[0].prior),
    )


def history(model: Model, lam: float | None = None, *, iterations: int = 200) -> pd.DataFrame:
    """How far `proximal gradient` and `FISTA` are above the least objective, by iteration.

    Both start at w = 0 and run as Beck and Teboulle (2009) give them, with no restart. The least
    objective is that of `model.map(lam)`, whose own solver is faster than either.
    """
    if isinstance(iterations, bool) or not hasattr(iterations, "__index__") or iterations < 1:
        raise InputError(f"iterations must be a whole number, 1 or more, not {iterations!r}.")
    if internal.needs_passes(internal.regression(model)):
        raise InputError("history needs the rows themselves: read the table into memory.")
    lam = model.map(lam).lam
    problem = modes.with_problem(internal.regression(model), [lam])[1]
    best = proximal.solve(problem, lam)
    eta = problem.X @ best.w + best.intercept
    penalty, multiplier = problem.penalty.at(lam)
    least = problem.loss.value(eta) + multiplier * penalty.value(best.w)
    gaps = {
        name: proximal.history(problem, lam, iterations, accelerate) - least
        for name, accelerate in (("proximal gradient", False), ("FISTA", True))
    }
    # Once a solver has arrived, rounding can put it a hair below the least objective.
    return pd.DataFrame(gaps, pd.RangeIndex(1, iterations + 1, name="iteration")).clip(lower=0)


def colour(prior: Prior) -> str:
    """Return the colour that stands for this kind of prior in every figure.

    The Gaussian, Laplace, elastic-net, bridge, horseshoe, spike-and-slab and double Pareto priors
    each have one, which the package's plots use for nothing else. Any other prior is grey.
    """
    if not isinstance(prior, Prior):
        raise InputError(f"prior must be a prior, such as Laplace(), not {prior!r}.")
    return PRIORS.get(type(prior).__name__, GREY)


def style(*, terms: Iterable[str] = ()) -> AbstractContextManager[None]:
    """Within `with style():`, figures are slide-sized and their colours suit colour-blind readers.

    Save the figure inside the block. matplotlib's settings are put back when it ends.

    In a plot of a path, a term has the colour of its place in the model. The `terms` have that of
    their place in this list instead, and so keep it from one model to another.
    """
    names = tuple(terms) if isinstance(terms, Iterable) else (terms,)
    if isinstance(terms, str) or not all(isinstance(name, str) for name in names):
        raise InputError(f"terms must be a list of names, such as ['age', 'bmi'], not {terms!r}.")
    return slides.settings(names)
