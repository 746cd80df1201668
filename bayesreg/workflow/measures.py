"""Measures of held-out predictions. Each takes many sets of weights at once, for the bootstrap."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from bayesreg.arrays import Floats, Ints
from bayesreg.design import Design
from bayesreg.errors import InputError, listing, option
from bayesreg.families.base import Family
from bayesreg.families.risk_sets import RiskSets

# The best value of each: the largest, the least, or the nearest to a number.
BEST = {"rmse": 0, "r2": np.inf, "auc": np.inf, "brier": 0}
BEST |= {"calibration_slope": 1, "accuracy": np.inf, "c_index": np.inf}

Measure = Callable[[Floats], Floats]


class Outcomes(NamedTuple):
    """Observations of one response. A row of many trials is two: its successes and its failures."""

    family: Family
    design: Design
    rows: Ints  # of the design
    y: Floats  # a number, or a class's position
    weights: Floats

    @classmethod
    def of(cls, family: Family, design: Design, response: int = 0) -> "Outcomes":
        every, rows = design.y.reshape(len(design.y), -1), np.arange(len(design.y))
        y: Floats = every.argmax(axis=1) * 1.0 if family.contrasts else every[:, response]
        weights = design.weights_or_ones
        if design.trials is None:
            return cls(family, design, rows, y, weights)
        counts, rows = np.append(y, design.trials - y), np.tile(rows, 2)
        y = np.repeat([1.0, 0.0], len(y))
        return cls(family, design, rows, y, weights[rows] * counts)


def names_for(family: Family) -> list[str]:
    if not family.pointwise:
        return ["c_index"]
    if not family.classes:
        return ["rmse", "r2", "calibration_slope"]
    if not family.categorical:
        return ["auc", "brier", "calibration_slope", "accuracy"]
    return ["auc" if family.contrasts else "c_index", "brier", "accuracy"]


def check(family: Family, name: str) -> None:
    if name not in (known := names_for(family)):
        raise InputError(
            f"{option('measure', '--measure')} must be one of {listing(known)} in the "
            f"{family.name} family, or be left out for the deviance. It is {name!r}."
        )


def measure(name: str, seen: Outcomes, predicted: Floats) -> Measure:
    """Return the measure as a function of weights of shape (sets, observations).

    `predicted` has a row for each of the design's, and a column for each class or else one.
    """
    family, y, p = seen.family, seen.y, predicted[seen.rows]
    if name == "calibration_slope":
        return _slope(family, y, p[:, 0])
    if not family.pointwise:
        design = seen.design
        assert design.follow_up is not None and design.strata is not None
        if not y.any():
            return lambda W: np.full(len(W), np.nan)
        risk = RiskSets.of(design.follow_up, y, design.strata, np.full(len(y), 0.5))
        return _concordance(p[:, 0], risk.first, risk.last, risk.event)
    if name in ("rmse", "r2"):
        squares, centred = (y - p[:, 0]) ** 2, y - np.average(y, weights=seen.weights)
        if name == "rmse":
            return lambda W: np.sqrt(_mean(W, squares))
        return lambda W: 1 - _mean(W, squares) / (_mean(W, centred**2) - _mean(W, centred) ** 2)
    indicators = y[:, None] == np.arange(max(p.shape[1], 2))
    if name == "brier":
        errors = np.sum((indicators[:, -p.shape[1] :] - p) ** 2, axis=1)
        return lambda W: _mean(W, errors)
    if name == "accuracy":
        right = y == (p.argmax(axis=1) if family.categorical else p[:, 0] > 0.5)
        return lambda W: _mean(W, right)
    if name == "c_index":
        return _ranking(p @ np.arange(p.shape[1]), y)
    each = [
        _ranking(score, own) for score, own in zip(p.T, indicators.T[-p.shape[1] :], strict=True)
    ]
    return lambda W: np.mean([one(W) for one in each], axis=0)


def _mean(W: Floats, values: Floats) -> Floats:
    return W @ values / W.sum(axis=1)


def _slope(family: Family, y: Floats, p: Floats) -> Measure:
    """Regress y on the prediction, on the scale of the link, by Newton's method."""
    mean: Callable[[Floats], Floats]
    variance: Callable[[Floats], Floats]
    if family.additive:
        x, mean, variance = p, np.asarray, np.ones_like
    elif family.classes:
        x, mean, variance = logit(p.clip(1e-12, 1 - 1e-12)), expit, lambda m: m * (1 - m)
    else:
        x, mean, variance = np.log(p), np.exp, np.asarray

    def slope(W: Floats) -> Floats:
        eta, total = np.tile(x, (len(W), 1)), np.ones(len(W))
        for _ in range(50):
            h, r = W * variance(mu := mean(eta)), W * (y - mu)
            centred = x - (h @ x / h.sum(axis=1))[:, None]
            step = np.sum(r * centred, axis=1) / np.sum(h * centred**2, axis=1)
            change = (r.sum(axis=1) / h.sum(axis=1))[:, None] + step[:, None] * centred
            share = 1 if family.additive else 1 / np.maximum(1, np.abs(change).max(axis=1) / 8)
            eta, total = eta + change * np.reshape(share, (-1, 1)), total + share * step
            if not (np.abs(step) > 1e-8 * (1 + np.abs(total))).any():
                break
        return np.where(np.abs(step) > 1e-6 * (1 + np.abs(total)), np.nan, total)

    return slope


def _ranking(score: Floats, y: Floats) -> Measure:
    """The concordance with classes in an order, as if the highest had its event first."""
    last = (int(y.max()) - y).astype(int)
    return _concordance(score, 0 * last, last, np.ones(len(y)))


def _concordance(score: Floats, first: Ints, last: Ints, event: Floats) -> Measure:
    """The share of rows that outlast an event and score lower, with ties as a half.

    A row outlasts the times from `first` up to `last`, the time of its own event. A lower rank
    first differs from the event's in a bit that is 0, so the rows are counted a bit at a time.
    """
    # A matrix product may round equal rows differently.
    order, ranks = np.argsort(score), np.empty(len(score), dtype=int)
    ranks[order] = np.append(0, ~np.isclose(score[order[1:]], score[order[:-1]], 1e-12, 0)).cumsum()
    events, times = np.flatnonzero(event), last.max() + 1

    def outlasting(W: Floats, keys: Ints, chosen: Ints, wanted: Ints) -> Floats:
        """Return the weight of the pairs of a chosen event and a row that has its wanted key."""
        total: Floats = np.zeros((len(W), len(chosen)))
        for sign, end in (1, first), (-1, last):
            by_end = np.argsort(cells := keys * times + end)
            passed = np.searchsorted(cells[by_end], wanted * times + last[chosen], side="right")
            total += sign * np.pad(W[:, by_end].cumsum(axis=1), [(0, 0), (1, 0)])[:, passed]
        return np.sum(total * W[:, chosen], axis=1)

    def concordance(W: Floats) -> Floats:
        lower = outlasting(W, ranks, events, ranks[events]) / 2
        for keys in (ranks >> bit for bit in range(int(ranks.max()).bit_length())):
            odd = events[keys[events] % 2 == 1]
            lower += outlasting(W, keys, odd, keys[odd] - 1)
        pairs = outlasting(W, 0 * ranks, events, 0 * events)
        return lower / np.where(pairs > 1e-12 * W.sum(axis=1) ** 2 / len(score), pairs, np.nan)

    return concordance
