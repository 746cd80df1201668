"""The effects of a grouping factor's levels: in predictions, tables and plots."""

import math
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesreg import plots
from bayesreg.arrays import Floats, Ints, Records
from bayesreg.errors import InputError, listing
from bayesreg.formula import Grouping, Recipe
from bayesreg.results import classes, display, forecasts, summary
from bayesreg.results.info import ModelInfo

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Of each factor, this many effects, evenly spaced, are checked for convergence.
_MOST_CHECKED, _MOST_SERIES = 16, 6


class EffectDraws:
    """One factor's draws, with the chains run together."""

    def __init__(self, grouping: Grouping, posterior: Any, is_mode: bool) -> None:
        self.grouping, self._posterior, self._is_mode = grouping, posterior, is_mode
        u = np.asarray(posterior[grouping.site])
        self.u = u.reshape(-1, *u.shape[2:4], math.prod(u.shape[4:]))

    def fit(self, Z: Records, draws: Any = slice(None)) -> Floats:
        """Return Z u, of shape (rows, k, draws).

        A new level's effects come from the population, or in a mode are 0. Times are forecast.
        """
        own = Z[self.grouping.name]
        level, values = own["level"], own["values"]
        u = self.u[draws][:, level.clip(0)]
        new, rows = np.unique(level[level < 0], return_inverse=True)
        if len(new) and self.grouping.clock:
            given = own[level < 0], self.u[:, :, 0], self._roots[:, 0, 0], self.rho
            u[:, level < 0, 0] = forecasts.effects_at(self.grouping, *given, self._is_mode)[draws]
        elif len(new):
            u[:, level < 0] = 0.0 if self._is_mode else self._of_new_levels(new)[draws][:, rows]
        return np.einsum("diqk,iq->ikd", u, values)

    def variance(self, Z: Records, draws: Any) -> Floats:
        """Return that of Z u over the population of levels, of shape (rows, 1, draws)."""
        spread = np.einsum("iq,dqr->idr", Z[self.grouping.name]["values"], self._roots[draws])
        return self.grouping.variance * np.sum(spread**2, axis=-1)[:, None]

    def _of_new_levels(self, levels: Ints) -> Floats:
        """Each label seeds its own draws, so rows share them only if they share the level."""
        shape = len(self.u), *self.u.shape[2:]
        z = np.array([np.random.default_rng(-level).standard_normal(shape) for level in levels])
        return np.einsum("dij,ldjk->dlik", self._roots * self.grouping.variance**0.5, z)

    @property
    def rho(self) -> Floats:
        last = self.grouping.statistics[-1]
        return np.asarray(self._posterior[last]).ravel() if self.grouping.clock else np.zeros(1)

    @property
    def typical_root(self) -> Floats:
        """A root of the posterior mean of the effects' covariance."""
        variances, V = np.linalg.eigh((self._roots @ self._roots.mT).mean(axis=0))
        return V * np.sqrt(variances.clip(0))

    @cached_property
    def _roots(self) -> Floats:
        size = self.u.shape[2]
        values = [np.asarray(self._posterior[name]).ravel() for name in self.grouping.statistics]
        correlation = np.tile(np.eye(size), (len(self.u), 1, 1))
        for (i, j), draws in zip(self.grouping.pairs, values[size:], strict=False):
            correlation[:, i, j] = draws
        variances, V = np.linalg.eigh(correlation)
        return np.transpose(values[:size])[..., None] * V * np.sqrt(variances.clip(0))[:, None]


@cache
def normal_nodes(size: int) -> tuple[Floats, Floats]:
    """Return points and weights that average over so many independent standard normals.

    For one, the trapezoid rule is good to 1e-3 for a logit with an sd of up to 8, and for exp() up
    to 4.5. For more, they are Sobol's points, with their mirror images.
    """
    if size == 1:
        weights = np.exp(-((z := np.linspace(-8, 8, 49)) ** 2) / 2)
        return z[:, None], weights / weights.sum()
    from scipy.stats import norm, qmc

    z = norm.ppf(qmc.Sobol(size, scramble=False).random(128) + 1 / 256)
    z = np.vstack([z, -z])
    return z @ np.linalg.inv(np.linalg.cholesky(z.T @ z / len(z))).T, np.full(len(z), 1 / len(z))


def grouping_named(recipe: Recipe, name: str | None) -> Grouping:
    """Return the grouping factor of this name, which may be left out if there is only one."""
    known = {grouping.name: grouping for grouping in recipe.groupings}
    if not known:
        raise InputError("The model has no random effects. A formula adds them as in (1 | g).")
    if name is None and len(known) == 1:
        return recipe.groupings[0]
    if name not in known:
        raise InputError(f"Name one of the grouping factors, {listing(known, 12)}, not {name!r}.")
    return known[name]


def index(grouping: Grouping, recipe: Recipe) -> pd.MultiIndex:
    """Return labels for u, flattened."""
    axes = {"level": grouping.levels, "term": grouping.varying}
    if len(recipe.responses) > 1:
        axes["response"] = list(recipe.responses)
    return pd.MultiIndex.from_product(list(axes.values()), names=list(axes))


def table(info: ModelInfo, factor: str | None, posterior: Any, prob: float) -> pd.DataFrame:
    grouping = grouping_named(info.recipe, factor)
    u = classes.without_shift(info, posterior[grouping.site].values, classes.reference_class(info))
    rows = summary.describe(u.reshape(*u.shape[:2], -1), summary.checked_prob(prob), "eti", False)
    return rows.set_axis(index(grouping, info.recipe))


def plot(
    info: ModelInfo,
    factor: str | None,
    posterior: Any,
    term: str | None,
    prob: float,
    ax: "Axes | None",
) -> "Axes":
    grouping = grouping_named(info.recipe, factor)
    term = grouping.varying[0] if term is None else str(term)
    if term not in grouping.varying:
        raise InputError(f"{term!r} is not among the terms that vary, {listing(grouping.varying)}.")
    rows: Any = table(info, factor, posterior, prob).xs(term, level="term")
    if grouping.clock:
        return _plot_series(grouping, rows, prob, ax)
    rows.index = display.labels(rows.index)
    what = "intercept" if term == "1" else f"coefficient of {term}"
    label = f"{what} by {grouping.name}, less the population's"
    return plots.caterpillar(rows, prob, ax, label=label)


def _plot_series(grouping: Grouping, rows: pd.DataFrame, prob: float, ax: "Axes | None") -> "Axes":
    """Draw the first few series against their times, for the first of any classes."""
    assert grouping.time and grouping.clock
    rows, series = rows[:: len(rows) // len(grouping.times)], np.array(grouping.series)
    times = pd.Index(grouping.times)
    times = pd.to_datetime(times, utc=True) if grouping.clock.unit else times.astype(float)
    rows = rows.set_axis(times)
    firsts = np.flatnonzero(np.diff(series, prepend=-1))[:_MOST_SERIES]
    names = (grouping.levels[at].removesuffix(f":{grouping.times[at]}") for at in firsts)
    curves = {name: rows[series == s] for s, name in enumerate(names)}
    shown = f", in {len(curves)} of {series[-1] + 1} series" if len(curves) <= series[-1] else ""
    label = f"the {grouping.name} term{shown}"
    return plots.smooths(curves, prob, ax, x=grouping.time.name, y=label)


def checked(info: ModelInfo, grouping: Grouping, posterior: Any) -> tuple[pd.Index, Floats]:
    """Return labels, and draws as (chain, draw, row), of the effects whose chains are checked."""
    u = posterior[grouping.site].values
    u = u.reshape(*u.shape[:4], -1)[..., -1]
    count, size = u[0, 0].size, u.shape[-1]
    some = np.unique(np.linspace(0, count - 1, _MOST_CHECKED).astype(int))
    names = [f"({grouping.label(j % size)} at {grouping.levels[j // size]})" for j in some]
    return summary.labelled(info, names), u[..., some // size, some % size]
