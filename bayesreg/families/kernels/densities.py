"""Compiled twins of some families' log-likelihood and score, each named after its family.

The Gibbs engine calls one in every sweep. A family without a twin has its NumPy methods called.
"""

import math
from typing import NamedTuple

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import entry_point, inlined, kernel, routine, vectorised
from bayesreg.families.kernels.elementary import exp, log1p
from bayesreg.families.kernels.risk_sums import gather, scatter

# A routine whose sum over the rows may be taken in any order, and so in vectors.
_by_row = entry_point(reorder=True, allocates=False, from_python=False)


class Rows(NamedTuple):
    """A twin sets `value`, up to a constant, and `score`. Each class has a row of y and of eta."""

    y: Floats
    weights: Floats
    eta: Floats  # with its offset
    parameters: Floats
    floats: Floats  # these two are the family's own: see `Family.tables`
    ints: Ints
    value: Floats
    score: Floats


@inlined
def _logistic(x: float) -> tuple[float, float]:
    """Return log(1 + exp(x)) and its derivative."""
    odds = exp(-abs(x))
    return max(x, 0.0) + log1p(odds), (1.0 if x > 0 else odds) / (1 + odds)


@routine
def gaussian(rows: Rows) -> None:
    """Any spreads follow sigma among the parameters, and its predictor follows the mean's."""
    (k, n), spreads, total = rows.y.shape, rows.parameters[1:], 0.0
    typical = 1.0
    for spread in spreads:
        typical *= spread ** (1 / k)
    for c in range(k):
        eta, score = rows.eta[c], rows.score[c]
        sigma = rows.parameters[0] * (spreads[c] / typical if len(spreads) else 1.0)
        total -= rows.floats[0, 0] * math.log(sigma)
        for i, weight in enumerate(rows.weights):
            precision = (math.exp(-2 * eta[n + i]) if len(eta) > n else 1.0) / sigma**2
            square = precision * (rows.y[c, i] - eta[i]) ** 2
            total -= weight * square / 2
            score[i] = weight * precision * (rows.y[c, i] - eta[i])
            if len(eta) > n:
                total, score[n + i] = total - weight * eta[n + i], weight * (square - 1)
    rows.value[0] = total


@_by_row
def binomial(rows: Rows) -> None:
    y, weights, eta, score, total = rows.y[0], rows.weights, rows.eta[0], rows.score[0], 0.0
    for i in range(len(y)):
        loss, p = _logistic(eta[i])
        total, score[i] = total + weights[i] * (y[i] * eta[i] - loss), weights[i] * (y[i] - p)
    rows.value[0] = total


@_by_row
def poisson(rows: Rows) -> None:
    y, weights, eta, score, total = rows.y[0], rows.weights, rows.eta[0], rows.score[0], 0.0
    for i in range(len(y)):
        mean = exp(eta[i])
        total, score[i] = total + weights[i] * (y[i] * eta[i] - mean), weights[i] * (y[i] - mean)
    rows.value[0] = total


@_by_row
def negative_binomial(rows: Rows) -> None:
    y, eta, score, size = rows.y[0], rows.eta[0], rows.score[0], 1 / rows.parameters[0]
    for i in range(len(y)):
        score[i] = exp(eta[i])
    total = log_negative_binomial(y, rows.weights, score, rows.floats, size)
    for i in range(len(y)):
        total += rows.weights[i] * y[i] * eta[i]
        score[i] = rows.weights[i] * size * (y[i] - score[i]) / (size + score[i])
    rows.value[0] = total


@vectorised
def log_negative_binomial(
    y: Floats, weights: Floats, means: Floats, counts: Floats, size: float
) -> float:
    """Return the terms that hold the size. `counts` has the values of y, and their weights."""
    total = 0.0
    for k in range(counts.shape[1]):
        total += counts[1, k] * _log_rising(counts[0, k], size)
    for i in range(len(weights)):
        total -= weights[i] * (y[i] + size) * log1p(means[i] * (1 / size))
    return total


@kernel
def _log_rising(y: float, size: float) -> float:
    """Return log(Gamma(y + size) / (Gamma(size) size^y)), by Stirling where that would cancel."""
    if size < 1e3:
        return math.lgamma(y + size) - math.lgamma(size) - y * math.log(size)
    return (y + size - 0.5) * math.log1p(y / size) - y + (1 / (y + size) - 1 / size) / 12


@routine
def gamma(rows: Rows) -> None:
    shape, score, total = 1 / rows.parameters[0], rows.score[0], 0.0
    constant = math.log(shape / (2 * math.pi)) / 2 - 1 / (12 * shape)  # by Stirling
    if shape < 1e3:
        constant = shape * (math.log(shape) - 1) - math.lgamma(shape)
    for i, weight in enumerate(rows.weights):
        gap = rows.floats[0, i] - rows.eta[0, i]
        score[i] = weight * shape * math.expm1(gap)
        total += weight * (constant + shape * gap) - score[i]
    rows.value[0] = total


@routine
def multinomial(rows: Rows) -> None:
    y, eta, score, loss = rows.y, rows.eta, rows.score, 0.0
    for i, weight in enumerate(rows.weights):
        top, odds = eta[0, i], 0.0
        for c in range(len(y)):
            top = max(top, eta[c, i])
        for c in range(len(y)):
            score[c, i] = math.exp(eta[c, i] - top)
            odds, loss = odds + score[c, i], loss - weight * y[c, i] * (eta[c, i] - top)
        loss += weight * math.log(odds)
        for c in range(len(y)):
            score[c, i] = weight * (y[c, i] - score[c, i] / odds)
    rows.value[0] = -loss


@routine
def ordinal(rows: Rows) -> None:
    eta, cuts, counts, loss = rows.eta[0], rows.floats[-1], rows.floats[-2], 0.0
    for c in range(len(cuts)):
        cuts[c] = 0.0
        for k, gap in enumerate(rows.parameters):
            cuts[c] += rows.floats[k, c] * gap
    for k, gap in enumerate(rows.parameters):
        loss -= counts[k] * math.log(-math.expm1(-gap))
    for i, weight in enumerate(rows.weights):
        y = int(rows.y[0, i])
        below = _logistic(cuts[y - 1] - eta[i]) if y > 0 else (0.0, 0.0)
        above = _logistic(eta[i] - cuts[y]) if y < len(cuts) else (0.0, 0.0)
        loss += weight * (below[0] + above[0])
        rows.score[0, i] = weight * (below[1] - above[1])
    rows.value[0] = -loss


@routine
def cox(rows: Rows) -> None:
    y, eta, score, ints, floats = rows.y[0], rows.eta[0], rows.score[0], rows.ints, rows.floats
    times, steps, null = ints[4, 0], ints[4, 1], floats[3, 0]
    layout = ints[0], ints[1], floats[0], ints[2, :times], ints[3, :steps], floats[1]
    size, hazards, sums, work = floats[2], floats[4, : len(y)], floats[5], floats[6:]
    top, events, fit, logs = eta[0], 0.0, 0.0, 0.0
    for i in range(len(y)):
        top = max(top, eta[i])
    for i, weight in enumerate(rows.weights):
        hazards[i], fit = weight * math.exp(eta[i] - top), fit + weight * y[i] * eta[i]
    gather(layout, hazards, work, sums)
    for s in range(steps):
        events, logs = events + size[s], logs + size[s] * math.log(sums[s])
        sums[s] = size[s] / sums[s]
    level = math.exp(top + logs / events - null) if logs > -math.inf else math.inf
    scatter(layout, sums, work, score)
    for i, weight in enumerate(rows.weights):
        score[i] = weight * y[i] - level * hazards[i] * score[i]
    rows.value[0] = fit - events * level
