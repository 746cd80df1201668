"""Survival curves from a baseline hazard, and their predictive check."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg import plots
from bayesreg.arrays import Floats, Ints
from bayesreg.errors import DataWarning, InputError, listing, option, warn
from bayesreg.families.risk_sets import RiskSets, merge_ties
from bayesreg.formula import Design, NewRows
from bayesreg.results import summary
from bayesreg.results.info import ModelInfo
from bayesreg.results.parameters import Parameters

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The positions of the two entries that `curves` adds to a baseline.
_BEFORE, _UNKNOWN = -2, -1
_GROUPS, _POINTS, _MOST_CURVES = 3, 200, 10


def checked_times(info: ModelInfo, times: Any) -> Floats:
    name = option("times=", "--times")
    if not info.is_survival:
        raise InputError(
            f"{name} is for survival, and the family is {info.family_name}, with no Surv()."
        )
    values = np.atleast_1d(times)
    numeric = values.ndim == 1 and values.size and values.dtype.kind in "fiu"
    if not (numeric and (values >= 0).all() and len(set(values.tolist())) == len(values)):
        raise InputError(f"{name} must be different numbers from 0 up, not {times!r}.")
    if "time" not in info.baseline:
        return values
    asked, _, ends = _comparable(info, values)
    if (late := asked > ends.max()).any():
        raise InputError(
            f"Follow-up ends at {ends.max():g}, so the data say nothing of survival to "
            f"{listing(values[late].tolist(), 4)}."
        )
    return values


def entries(info: ModelInfo, rows: NewRows, times: Floats, strata: Any) -> Ints:
    """Return the baseline's entry that is in force for each row at each time."""
    recipe, stratum, (times, time, end) = info.recipe, _axis(info)[1], _comparable(info, times)
    codes = rows.strata(recipe.strata, recipe.strata_columns, strata)
    table = np.full((len(end) + 1, len(times)), _UNKNOWN)
    for s in np.unique(codes[~np.isnan(codes)]).astype(int):
        start, stop = np.searchsorted(stratum, [s, s + 1])
        passed = np.searchsorted(time[start:stop], times, side="right")
        table[s] = np.select([times > end[s], passed == 0], [_UNKNOWN, _BEFORE], start + passed - 1)
    at = table[np.nan_to_num(codes, nan=-1).astype(int)]
    if (blank := (at == _UNKNOWN).any(axis=1)).any():
        warn(
            "Survival is left blank where a stratum is missing, or its follow-up has ended: "
            f"{rows.source.where(blank)}."
        )
    return at


def curves(eta: Floats, log_cumulative_hazard: Floats, at: Ints) -> Floats:
    """Return survival, of shape (rows, times), by any draws."""
    ends = np.multiply.outer([-np.inf, np.nan], np.ones(log_cumulative_hazard.shape[1:]))
    with np.errstate(over="ignore"):
        return np.exp(-np.exp(eta + np.concatenate([log_cumulative_hazard, ends])[at]))


def plot(predict: Callable[..., Any], info: ModelInfo, prob: float, ax: "Axes | None") -> "Axes":
    checked_times(info, 0)
    if len(predict(strata=None)) > _MOST_CURVES:
        raise InputError(f"The plot has a curve for each row, and takes at most {_MOST_CURVES}.")
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # of curves that end early
        if "time" in info.baseline:
            table = predict(times=np.unique([0, *info.baseline["time"], *info.baseline["end"]]))
        else:
            table = predict(times=np.linspace(0, info.baseline["end"][0], _POINTS))
    names = (name if isinstance(name, str) else f"row {name}" for name in table.index)
    rows = (row.unstack() for _, row in table.iterrows())
    return plots.survival(dict(zip(names, rows, strict=True)), prob, ax)


def plot_typical(draws: Parameters, design: Any, ax: "Axes | None") -> "Axes":
    """Draw survival at the terms' means in each stratum, or else for rows of low to high risk."""
    info, etas = draws.info, {"the terms at their means": np.zeros(draws.count)}
    if design is not None and not info.recipe.strata:
        some = slice(None, None, 1 + draws.count // 50)
        risk = draws.eta(design.X, design.offset, design.Z, some)
        order = np.argsort(risk.mean(axis=(1, 2)))
        rows = design.take(order[(np.array([0.1, 0.5, 0.9]) * len(order)).astype(int)])
        names = [f"a row at the {percent}th percentile of risk" for percent in (10, 50, 90)]
        etas = dict(zip(names, draws.eta(rows.X, rows.offset, rows.Z)[:, 0], strict=True))
    (time, stratum, end), tables = _axis(info), {}
    for s, own in enumerate(info.recipe.strata[:_MOST_CURVES] or [""]):
        at = np.flatnonzero(stratum == s)
        at = at[np.unique(np.linspace(0, len(at) - 1, min(len(at), _POINTS)).astype(int))]
        steps = np.concatenate([[_BEFORE], at, at[-1:] if len(at) else [_BEFORE]])
        for name, eta in etas.items():
            values = curves(eta, draws.noise[draws.family.variables[-1]], steps)
            table = summary.by_row(values, 0.95, False)
            tables[own or name] = table.set_axis([0, *time[at], end[s]])
    return plots.survival(tables, 0.95, ax)


def check(rows: Design, eta: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Return Kaplan-Meier curves for thirds of the predicted risk, their times, and replicas.

    A replica keeps the risk sets, and gives each event to a group in proportion to its hazards,
    which is all that the partial likelihood says. eta has shape (rows, replicas).
    """
    assert rows.follow_up is not None and rows.strata is not None
    weights = rows.weights_or_ones
    risk = RiskSets.of(rows.follow_up, rows.y, rows.strata, weights)
    # Strata have baselines of their own, and are pooled only in the curves.
    pooled = RiskSets.of(rows.follow_up, rows.y, 0 * rows.strata, weights)
    members, count = _thirds(eta), len(pooled.time)
    first_steps = np.searchsorted(pooled.at, np.arange(count))
    at_risk = np.array([pooled.sums(member)[first_steps] for member in members])
    when = np.searchsorted(pooled.time, risk.time)[risk.at]

    def curve(times: Ints, events: Floats) -> Floats:
        by_time = np.array([np.bincount(times, each, count + 1)[:count] for each in events])
        return np.cumprod((1 - by_time / np.maximum(at_risk, 1e-300)).clip(0), axis=1)

    def replica(column: Floats) -> Floats:
        sums = np.cumsum([risk.sums(m * np.exp(column - column.max())) for m in members], axis=0)
        chosen = (rng.random(len(when)) * sums[-1] > sums).sum(axis=0)
        return curve(when, risk.size * (chosen == np.arange(len(members))[:, None]))

    some = np.unique(np.linspace(0, count - 1, _POINTS).astype(int))
    observed = curve(pooled.last, members * pooled.event * weights)
    simulated = np.stack([replica(column) for column in eta.T], axis=-1)
    # A group's curve ends with its follow-up.
    ended = np.where(np.cumsum(at_risk[:, ::-1], axis=1)[:, ::-1] > 1e-12, 0, np.nan)[:, some]
    observed, simulated = observed[:, some], simulated[:, some]
    return observed + ended, pooled.time[some] + ended, simulated + ended[..., None]


def check_times(rows: Design, eta: Floats, latent: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the same where times are simulated. Both arrays have the shape (rows, replicas)."""
    order, members = np.lexsort((-rows.events, rows.y)), _thirds(-eta)
    times = np.quantile(rows.y, np.linspace(0, 1, _POINTS), method="lower")
    at_risk = members[:, order][:, ::-1].cumsum(axis=1)[:, ::-1]
    curves = np.cumprod(1 - (members * rows.events)[:, order] / at_risk.clip(1), axis=1)
    ended = np.where(members @ (rows.y[:, None] >= times) > 0, 0, np.nan)
    observed = curves[:, np.searchsorted(rows.y[order], times, side="right") - 1]
    survivors = np.tensordot(members, latent[:, None] > times[:, None], 1)
    simulated = survivors / members.sum(axis=1)[:, None, None]
    return observed + ended, times + ended, simulated + ended[..., None]


def _thirds(risk: Floats) -> Floats:
    """Return a row of indicators for each group, by the mean over the replicas."""
    mean = risk.mean(axis=1).round(9)
    edges = np.unique(np.quantile(mean, np.arange(1, _GROUPS) / _GROUPS))
    group = np.unique(np.searchsorted(edges, mean), return_inverse=True)[1]
    return np.eye(group.max() + 1)[group].T


def _comparable(info: ModelInfo, times: Floats) -> list[Floats]:
    """Return these times, the events' and the strata's last, equal where only rounding differs."""
    time, _, end = _axis(info)
    # An infinite time is after all follow-up, as any that is large enough is.
    merged = merge_ties(np.concatenate([np.minimum(times, 2 * end.max() + 1), time, end]))
    return np.split(merged, [len(times), len(times) + len(time)])


def _axis(info: ModelInfo) -> tuple[Floats, Ints, Floats]:
    time, stratum, end = (np.array(info.baseline[name]) for name in ("time", "stratum", "end"))
    return time, stratum, end
