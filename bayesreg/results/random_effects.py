"""The effects of a grouping factor's levels: in predictions, tables and plots."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesreg import plots
from bayesreg.arrays import Floats, Ints, Records
from bayesreg.design import Grouping, Recipe
from bayesreg.errors import InputError, listing
from bayesreg.results import summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Of each factor, this many effects, evenly spaced, are checked for convergence.
_MOST_CHECKED = 16


class EffectDraws:
    """One factor's draws, with the chains run together."""

    def __init__(self, grouping: Grouping, posterior: Any) -> None:
        self.grouping, self._posterior = grouping, posterior
        u = posterior[grouping.site].values
        self.u = u.reshape(-1, *u.shape[2:])

    def fit(self, Z: Records, draws: Any = slice(None)) -> Floats:
        """Return Z u, of shape (rows, draws). A new level's effects come from the population."""
        level, values = Z[self.grouping.name]["level"], Z[self.grouping.name]["values"]
        u = self.u[draws][:, level.clip(0)]
        new, rows = np.unique(level[level < 0], return_inverse=True)
        if len(new):
            u[:, level < 0] = self._of_new_levels(new)[draws][:, rows]
        return np.einsum("diq,iq->id", u, values)

    def _of_new_levels(self, levels: Ints) -> Floats:
        """Each label seeds its own draws, so rows share them only if they share the level."""
        shape = len(self.u), self.u.shape[2]
        z = np.array([np.random.default_rng(-level).standard_normal(shape) for level in levels])
        return np.einsum("dij,ldj->dli", self._roots, z)

    @cached_property
    def _roots(self) -> Floats:
        size = self.u.shape[2]
        values = [self._posterior[name].values.ravel() for name in self.grouping.statistics]
        correlation = np.tile(np.eye(size), (len(self.u), 1, 1))
        for (i, j), draws in zip(self.grouping.pairs, values[size:], strict=True):
            correlation[:, i, j] = draws
        variances, V = np.linalg.eigh(correlation)
        return np.transpose(values[:size])[..., None] * V * np.sqrt(variances.clip(0))[:, None]


def fit_at(effects: Mapping[str, Floats], Z: Records | None) -> Any:
    """Return Z u for estimates of shape (levels, q, ...), with a new level's effects at 0.

    The result has the shape (rows, 1, ...), and is 0 without random effects.
    """
    total: Any = 0.0
    for name, u in effects.items():
        assert Z is not None
        level, values = Z[name]["level"], Z[name]["values"]
        total += np.einsum("iq...,iq->i...", u[level.clip(0)], values * (level >= 0)[:, None])
    return total[:, None] if effects else total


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


def index(grouping: Grouping) -> pd.MultiIndex:
    """Return labels for u, flattened."""
    return pd.MultiIndex.from_product([grouping.levels, grouping.varying], names=["level", "term"])


def table(grouping: Grouping, posterior: Any, prob: float) -> pd.DataFrame:
    u = posterior[grouping.site].values
    rows = summary.describe(u.reshape(*u.shape[:2], -1), summary.checked_prob(prob), "eti", False)
    return rows.set_axis(index(grouping))


def plot(
    grouping: Grouping, posterior: Any, term: str | None, prob: float, ax: "Axes | None"
) -> "Axes":
    term = grouping.varying[0] if term is None else str(term)
    if term not in grouping.varying:
        raise InputError(f"{term!r} is not among the terms that vary, {listing(grouping.varying)}.")
    rows: Any = table(grouping, posterior, prob).xs(term, level="term")
    what = "intercept" if term == "1" else f"coefficient of {term}"
    return plots.caterpillar(
        rows, prob, ax, label=f"{what} by {grouping.name}, less the population's"
    )


def checked(grouping: Grouping, posterior: Any) -> tuple[pd.Index, Floats]:
    """Return labels, and draws as (chain, draw, row), of the effects whose chains are checked."""
    u = posterior[grouping.site].values
    count, size = u[0, 0].size, u.shape[-1]
    some = np.unique(np.linspace(0, count - 1, _MOST_CHECKED).astype(int))
    names = [f"({grouping.label(j % size)} at {grouping.levels[j // size]})" for j in some]
    return pd.Index(names, name="term"), u[..., some // size, some % size]
