"""Average effects: set a column in every row, predict, and average over the rows in each draw.

This is g-computation, or the average marginal effect. The rows are taken as given, so the doubt is
only that of the posterior.
"""

from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesreg import plots
from bayesreg.arrays import Floats
from bayesreg.errors import InputError, listing, warn
from bayesreg.formula.responses import log_of_base
from bayesreg.results import display, summary
from bayesreg.results.info import ModelInfo
from bayesreg.results.parameters import Parameters
from bayesreg.results.population import Population

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS, _MOST_CURVES = 30, 10
# So many draws serve to tell how far the prior has moved an effect.
_LIFTED_DRAWS = 20
# A plot thins the draws, to no fewer than 400, until it needs only so many predictions.
_MOST_PLOTTED = 2e8


def table(populations: list[Population], scale: str, prob: float) -> pd.DataFrame:
    """Return a row for each contrast, group and output. Each population has its own draws."""
    if scale not in ("difference", "ratio"):
        raise InputError(f"scale must be 'difference' or 'ratio', not {scale!r}.")
    first, ratio = _checked(populations), scale == "ratio"
    name, levels, what = first.column.name, first.column.levels, first.target.scale
    if ratio and (log_bases := _log_bases(first.draws.info)).any():
        populations = [replace(each, log_bases=log_bases) for each in populations]
        what += " with its logarithm undone"
    if levels is None:
        _check_not_binary(first)
        values, names = None, [f"{name}: {'per unit' if ratio else 'slope'}"]
    else:
        values, (baseline, *others) = list(levels.values()), levels
        names = [f"{name}: {x} {'/' if ratio else '-'} {baseline}" for x in others]
    if not names:
        raise InputError(f"{name!r} has only one level in these rows, so there is no contrast.")
    base, change = np.concatenate([each.changes(values) for each in populations], axis=-1)
    if ratio and (np.minimum(base, base + change * (levels is not None)) <= 0).any():
        raise InputError(
            "A ratio needs an expected response that is positive in every draw. Use "
            "scale='difference', or a family with a log link."
        )

    def measured(base: Floats, change: Floats) -> Floats:
        """A ratio is on the log scale."""
        if not ratio:
            return change
        return change / base if levels is None else np.log1p((change / base).clip(1e-9 - 1))

    rows = _summary(effects := measured(base, change), prob, ratio)
    rows.index = _index({"contrast": names}, first)
    if (moves := first.draws.info.moves) is not None:
        count = first.draws.count
        stride = max(count // _LIFTED_DRAWS, 1)
        lifted = measured(*replace(populations[0], lift=-moves).changes(values, stride))
        _check_moves(effects, np.median(effects[..., :count:stride] - lifted, axis=-1), rows.index)
    rows.attrs["scale"] = f"the {scale} in {what}, averaged over the rows"
    if np.ptp(first.weights):
        rows.attrs["scale"] += " by their weights"
    return rows


def plot(populations: list[Population], prob: float, ax: "Axes | None") -> "Axes":
    first = _checked(populations)
    column, levels = first.column, first.column.levels
    if levels is None:
        ends = column.values.min(), column.values.max()
        grid = [*(ends[0] + (ends[1] - ends[0]) * np.linspace(0, 1, _POINTS)[:-1]), ends[1]]
    else:
        grid = list(levels.values())
    index = _index({"at": range(len(grid))}, first)
    if len(index) > _MOST_CURVES * len(grid):
        raise InputError(f"The plot takes {_MOST_CURVES} curves, one for each group and outcome.")
    cost = len(grid) * len(first.target.rows) * len(first.target.labels) * first.draws.count
    stride = int(np.clip(cost / _MOST_PLOTTED, 1, max(first.draws.count // 400, 1)))
    means = np.concatenate([each.means(grid, stride) for each in populations], axis=-1)
    rows, count = _summary(means, prob, False), len(index) // len(grid)
    names = [""] if index.nlevels == 1 else display.labels(index.droplevel(0)[:count])
    at = grid if levels is None else list(levels)
    curves = {name: rows[i::count].set_axis(at) for i, name in enumerate(names)}
    title = ", ".join(map(str, index.names[1:]))
    words = {"x": column.name, "y": first.target.scale.removeprefix("the "), "title": title}
    return plots.effect(curves, levels is not None, prob, ax, **words)


def contrast(info: ModelInfo, draws: Parameters, weights: Any, prob: float, exp: bool) -> Any:
    """Return a row for a combination of coefficients, or one for each response if it names none."""
    if not (isinstance(weights, dict | pd.Series) and len(weights := dict(weights))):
        raise InputError("A contrast is a dict of weights by term, such as {'a': 1, 'b': -1}.")
    terms = [*info.recipe.terms, *["(intercept)"] * info.has_intercept]
    by_response = {isinstance(key, tuple) for key in weights}
    if by_response == {True, False} or (info.has_shift and by_response == {False}):
        example = {(terms[0], info.predicted[-1]): 1, (terms[0], info.predicted[0]): -1}
        raise InputError(f"Name the response or class in every key, as in {example}.")
    total: Any = 0.0
    moved: Any = 0.0
    words = ""
    for key, weight in weights.items():
        term, k = (
            (key[0], [info.column_of(key[1])]) if isinstance(key, tuple) else (key, slice(None))
        )
        if term not in terms or term in info.not_estimated:
            raise InputError(f"{term!r} is not among the estimated terms, {listing(terms, 12)}.")
        if not (isinstance(weight, int | float | np.number) and np.isfinite(weight)):
            raise InputError(f"The weight of {key!r} must be a finite number, not {weight!r}.")
        values = draws.intercept if term == "(intercept)" else draws.w[:, terms.index(term)]
        total = total + weight * values[:, k]
        if info.moves is not None and term != "(intercept)":
            moved = moved + weight * info.moves[terms.index(term), k]
        size, name = f"{abs(weight):g} " * int(abs(weight) != 1), display.labels(pd.Index([key]))[0]
        words += f" {'-' if weight < 0 else '+'} {size}{name}"
    index = info.index((words.removeprefix(" +").strip(),))
    index = index if by_response == {False} else index.get_level_values(0)[:1]
    _check_moves(total.T, moved, index)
    return _summary(total.T, prob, exp).set_axis(
        index.set_names("contrast", level=0 if index.nlevels > 1 else None)
    )


def _check_moves(draws: Floats, moves: Any, index: pd.Index) -> None:
    """Warn if the prior has moved any row by more than its sd. The draws' last axis is the draw."""
    sds = np.ravel(draws.std(axis=-1))
    sizes = np.divide(np.ravel(moves), sds, np.zeros(len(sds)), where=sds > 0)
    if abs(size := sizes[at := np.abs(sizes).argmax()]) > 1:
        warn(
            f"The prior has moved {display.labels(index)[at]!r} {'up' if size > 0 else 'down'} by "
            f"about {abs(size):.2g} posterior sds from what the data alone say. To estimate it "
            "without shrinkage, name its terms in the formula and leave out prior=, or give them "
            "Uniform() in a dict of priors."
        )


def _log_bases(info: ModelInfo) -> Floats:
    """Return `log_of_base` for each response, or refuse a transform whose ratios mean nothing."""
    logs = {name: info.family.log_base(log_of_base(info.recipe, name)) for name in info.outcomes}
    if wrong := [name for name, log in logs.items() if log is None]:
        raise InputError(
            f"{wrong[0]} is a transform, so a ratio of its averages is no ratio of the response. "
            "Use scale='difference', or fit the response as it stands under a log link, or its "
            "log() in the Gaussian or Student-t family."
        )
    return np.array(list(logs.values()))


def _check_not_binary(population: Population) -> None:
    """Refuse a slope at 0 or 1, if the column may have been 0/1 and its contrast would differ."""
    column, linear = population.column, population.draws.family.additive
    unknown = column.recipe.binary is None and not (linear and column.is_plain)
    if unknown and column.values.dropna().isin([0, 1]).all():
        raise InputError(
            f"This posterior does not record whether {column.name!r} was 0 or 1 in the fit. Give "
            f"rows with more of its values, and by={column.name!r} to keep them apart."
        )


def _checked(populations: list[Population]) -> Population:
    """Return the first, having checked that all have its groups."""
    first = populations[0]
    if any(each.labels != first.labels for each in populations):
        raise InputError("The imputed tables have different groups under by=. Give the data.")
    return first


def _index(leading: dict[str, Any], population: Population) -> pd.Index:
    target, labels = population.target, population.labels
    outputs = [(x,) for x in target.labels] if target.several else [()]
    groups = list(zip(*labels.values(), strict=True)) or [()]
    keys = [(a, *b, *c) for a, b, c in product(*leading.values(), groups, outputs)]
    names = [*leading, *labels, *[target.labels.name or "response"] * target.several]
    index = pd.MultiIndex.from_tuples(keys, names=names)
    return index if len(names) > 1 else index.get_level_values(0)


def _summary(values: Floats, prob: float, exp: bool) -> pd.DataFrame:
    """The last axis is the draw. A row with a missing draw is blank."""
    draws = values.reshape(-1, values.shape[-1]).T
    rows = summary.describe(np.nan_to_num(draws)[None], summary.checked_prob(prob), "eti", exp)
    rows.loc[np.isnan(draws).any(axis=0)] = np.nan
    return rows
