"""Measures of held-out predictions. Each takes many sets of weights at once, for the bootstrap."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.errors import InputError, listing, option
from bayesreg.families.base import Family, Noise
from bayesreg.families.risk_sets import RiskSets
from bayesreg.formula import Design
from bayesreg.workflow import concordance
from bayesreg.workflow.concordance import FoldPairs, Measure, Order

# The best value of each: the largest, the least, or the nearest to a number.
BEST = {"rmse": 0, "r2": np.inf, "deviance_explained": np.inf, "auc": np.inf, "brier": 0}
BEST |= {"calibration_slope": 1, "accuracy": np.inf, "c_index": np.inf, "check_loss": 0}
OF_RANKS = ("auc", "c_index")
# Each is 1 less the mean of its `errors` over that of a model with no terms.
SHARES = ("r2", "deviance_explained")


class Outcomes(NamedTuple):
    """Observations of one response. A row of many trials is two: its successes and its failures."""

    family: Family
    design: Design
    rows: Ints  # of the design
    y: Floats  # a number, or a class's position
    weights: Floats
    noise: Noise  # the family's parameters, on which a deviance may depend

    @classmethod
    def of(
        cls, family: Family, design: Design, response: int = 0, noise: Noise | None = None
    ) -> "Outcomes":
        every, rows = design.y.reshape(len(design.y), -1), np.arange(len(design.y))
        y: Floats = family.positions(every)[:, response]
        weights = design.weights_or_ones
        own = {k: v[response] if np.ndim(v) else v for k, v in (noise or {}).items()}
        if design.trials is None:
            return cls(family, design, rows, y, weights, own)
        counts, rows = np.append(y, design.trials - y), np.tile(rows, 2)
        y = np.repeat([1.0, 0.0], len(y))
        return cls(family, design, rows, y, weights[rows] * counts, own)

    @property
    def offset(self) -> Floats:
        offset = self.design.offset
        return np.zeros(len(self.y)) if offset is None else offset[self.rows]


class LeftOutPairs(NamedTuple):
    """The predictions of the fit to all the rows, and for each ranking its `concordance.swaps`."""

    fitted: Floats
    swaps: Floats


# How a rank measure pairs the rows. With None, one fit predicted them all.
Pairs = FoldPairs | LeftOutPairs | None


def check(family: Family, name: str) -> None:
    if name not in (known := [x for x in family.measures() if x in BEST]):
        raise InputError(
            f"{option('measure', '--measure')} must be one of {listing(known)} in the "
            f"{family.name} family, or be left out for the deviance. It is {name!r}."
        )


def measure(name: str, seen: Outcomes, predicted: Floats, pairs: Pairs = None) -> Measure:
    """Return the measure as a function of weights of shape (sets, observations).

    `predicted` has a row for each of the design's, and a column for each class or else one.
    """
    if name in OF_RANKS:
        return _concordance(seen, predicted, pairs)
    y, p = seen.y, predicted[seen.rows]
    if name == "calibration_slope":
        return _slope(seen, p[:, 0])
    if name == "rmse":
        squares = errors(name, seen, p[:, 0])
        return lambda W: np.sqrt(_mean(W, squares))
    if name in SHARES:
        own, null = errors(name, seen, p[:, 0]), null_error(name, seen)
        return lambda W: 1 - _mean(W, own) / null(W)
    if name in ("check_loss", "share_below"):
        loss = seen.family.deviance(y[:, None], p, seen.noise)
        return lambda W: _mean(W, loss if name == "check_loss" else 1.0 * (y <= p[:, 0]))
    if name == "brier":
        indicators = y[:, None] == np.arange(max(p.shape[1], 2))
        squares = np.sum((indicators[:, -p.shape[1] :] - p) ** 2, axis=1)
        return lambda W: _mean(W, squares)
    right = y == (p.argmax(axis=1) if p.shape[1] > 1 else p[:, 0] > 0.5)
    return lambda W: _mean(W, right)


def errors(name: str, seen: Outcomes, p: Floats) -> Floats:
    """Return each observation's deviance or squared error, at its predicted mean."""
    if name != "deviance_explained":
        return (seen.y - p) ** 2
    eta = seen.family.link(seen.family.inside(p))
    return seen.family.deviance(seen.y[:, None], eta[:, None], seen.noise)


def null_error(name: str, seen: Outcomes) -> Measure:
    """The mean of the `errors` of a model with only an intercept and any offset or exposure.

    For the deviance it is fitted by Newton's method. For squares its residuals have a mean of 0,
    and other weights move its predictions along `direction`.
    """
    family, offset = seen.family, seen.offset
    if name == "deviance_explained":
        eta = offset + family.link(seen.weights @ seen.y / (seen.weights @ family.mean(offset)))
        for _ in range(30):
            slope = seen.weights @ family.score(seen.y, eta, seen.noise)
            curvature = seen.weights @ family.curvature(seen.y, eta, seen.noise)
            eta = eta + np.clip(slope / curvature, -1, 1)
        null = errors(name, seen, family.mean(eta))
        return lambda W: _mean(W, null)
    y = seen.y - offset * family.has_identity_link
    direction = family.mean_slope(family.mean(offset - offset.max()))
    residuals = y - direction * (seen.weights @ y) / (seen.weights @ direction)

    def mean_square(W: Floats) -> Floats:
        refitted = residuals - np.outer(W @ residuals / (W @ direction), direction)
        return np.sum(W * refitted**2, axis=1) / W.sum(axis=1)

    return mean_square


def rankings(
    family: Family, design: Design, predicted: Floats
) -> Iterator[tuple[Outcomes, Floats, Floats]]:
    """Yield a score by row and the outcome that it should rank: for each response, or class.

    Ordered classes have one score, the expected rank. `predicted` may have an axis for the draw.
    """
    if not set(OF_RANKS).intersection(family.measures()):
        return
    responses = family.positions(design.y.reshape(len(design.y), -1)).shape[1]
    for k, own in enumerate(np.split(predicted, responses, axis=1)):
        seen = Outcomes.of(family, design, k)
        yield from ((seen, *ranking) for ranking in family.rankings(seen.y, own))


def _concordance(seen: Outcomes, predicted: Floats, pairs: Pairs) -> Measure:
    """The mean over the rankings."""
    if not seen.y.any():
        return lambda W: np.full(len(W), np.nan)
    each = []
    scored = pairs.fitted if isinstance(pairs, LeftOutPairs) else predicted
    for k, (score, y) in enumerate(seen.family.rankings(seen.y, scored)):
        order = order_of(seen, y)
        if isinstance(pairs, FoldPairs):
            each.append(pairs.concordance(score[seen.rows], order, seen.rows))
            continue
        one = concordance.of_one_fit(score[seen.rows], order)
        each.append(concordance.with_swaps(one, pairs.swaps[k], seen.weights) if pairs else one)
    return lambda W: np.mean([one(W) for one in each], axis=0)


def order_of(seen: Outcomes, y: Floats) -> Order:
    """Return that of the classes y, or of the rows' times if they have any."""
    if (design := seen.design).follow_up is None:
        return Order.of_classes(y)
    strata = np.zeros(len(y), dtype=int) if design.strata is None else design.strata
    risk = RiskSets.of(design.follow_up, design.events, strata, np.full(len(y), 0.5))
    return Order(risk.first, risk.last, risk.event)


def _mean(W: Floats, values: Floats) -> Floats:
    return W @ values / W.sum(axis=1)


def _slope(seen: Outcomes, p: Floats) -> Measure:
    """Regress y on the linear predictor by Newton's method. Any offset keeps its slope of 1."""
    family, y = seen.family, seen.y
    mean, variance, start = family.mean, family.mean_slope, family.link(family.inside(p))
    if np.ptp(x := start - seen.offset) <= concordance.TIED * np.abs(start).max():
        return lambda W: np.full(len(W), np.nan)

    def slope(W: Floats) -> Floats:
        eta, total = np.tile(start, (len(W), 1)), np.ones(len(W))
        for _ in range(50):
            h, r = W * variance(mu := mean(eta)), W * (y - mu)
            centred = x - (h @ x / h.sum(axis=1))[:, None]
            step = np.sum(r * centred, axis=1) / np.sum(h * centred**2, axis=1)
            change = (r.sum(axis=1) / h.sum(axis=1))[:, None] + step[:, None] * centred
            longest = 0.0 if family.has_identity_link else np.abs(change).max(axis=1)
            share = 1 / np.maximum(1, longest / 8)
            eta, total = eta + change * np.reshape(share, (-1, 1)), total + share * step
            if not (np.abs(step) > 1e-8 * (1 + np.abs(total))).any():
                break
        return np.where(np.abs(step) > 1e-6 * (1 + np.abs(total)), np.nan, total)

    return slope
