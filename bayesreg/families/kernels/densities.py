"""Compiled twins of some families' log-likelihood and score, each named after its family.

The Gibbs engine calls one in every sweep. A family without a twin has its NumPy methods called.
"""

import math
from typing import NamedTuple

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import entry_point, inlined, kernel, routine, vectorised
from bayesreg.families.kernels.elementary import exp, log1p
from bayesreg.families.kernels.risk_sums import gather, scatter
from bayesreg.families.kernels.special import digamma, log_normal_tail, log_t_tail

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
    rows.value[0] = _amounts(rows, 1 / rows.parameters[0])


@kernel
def _amounts(rows: Rows, shape: float) -> float:
    """Return the gamma log-likelihood of the rows above 0, and set their score."""
    score, total = rows.score[0], 0.0
    constant = math.log(shape / (2 * math.pi)) / 2 - 1 / (12 * shape)  # by Stirling
    if shape < 1e3:
        constant = shape * (math.log(shape) - 1) - math.lgamma(shape)
    for i, weight in enumerate(rows.weights):
        gap = rows.floats[0, i] - rows.eta[0, i] if rows.y[0, i] else 0.0
        score[i] = weight * shape * math.expm1(gap)
        total += weight * (constant + shape * gap) - score[i] if rows.y[0, i] else 0.0
    return total


@inlined
def _two_part(rows: Rows) -> tuple[float, float, float]:
    """Return the log-odds of `zero`, the dispersion, and the counts' terms that hold only that."""
    dispersion, total = rows.parameters[1] if rows.ints[0, 0] else 1e-30, 0.0
    for k in range(rows.floats.shape[1] * rows.ints[0, 0]):
        total += rows.floats[1, k] * _log_rising(rows.floats[0, k], 1 / dispersion)
    return math.log(rows.parameters[0]) - math.log1p(-rows.parameters[0]), dispersion, total


@inlined
def _count(y: float, eta: float, dispersion: float) -> tuple[float, float, float, float]:
    """Return the log density and the score of a count, and those of a 0."""
    mean = exp(eta)
    at_0, slope = -log1p(mean * dispersion) * (1 / dispersion), -mean / (1 + mean * dispersion)
    return y * eta + at_0 * (1 + y * dispersion), y + slope * (1 + y * dispersion), at_0, slope


@inlined
def _inflated(y: float, eta: float, logit: float, dispersion: float) -> tuple[float, float, float]:
    """Return a row's log density with the odds of a count as 1, its score, and P(structural)."""
    value, slope, at_0, _ = _count(y, eta, dispersion)
    gain, structural = _logistic(logit - at_0)
    is_zero = 1.0 if y == 0 else 0.0
    return value + is_zero * gain, (1 - is_zero * structural) * slope, is_zero * structural


@_by_row
def zero_inflated(rows: Rows) -> None:
    (y, weights), n = (rows.y[0], rows.weights), len(rows.weights)
    eta, score, (constant, dispersion, total) = rows.eta[0], rows.score[0], _two_part(rows)
    others, slopes, (loss, zero) = eta[n:], score[n:], _logistic(constant)
    for i in range(n - len(others)):
        value, slope, _ = _inflated(y[i], eta[i], constant, dispersion)
        total, score[i] = total + weights[i] * (value - loss), weights[i] * slope
    for i in range(len(others)):
        value, slope, structural = _inflated(y[i], eta[i], constant + others[i], dispersion)
        loss, zero = _logistic(constant + others[i])
        total += weights[i] * (value - loss)
        score[i], slopes[i] = weights[i] * slope, weights[i] * (structural - zero)
    rows.value[0] = total


@inlined
def _hurdle(rows: Rows, constant: float) -> float:
    """Return the log-likelihood of which rows are 0, and set the score of any predictor."""
    y, weights, n, total = rows.y[0], rows.weights, len(rows.weights), 0.0
    others, slopes, loss = rows.eta[0][n:], rows.score[0][n:], _logistic(constant)[0]
    for i in range(n - len(others)):
        total += weights[i] * ((constant if y[i] == 0 else 0.0) - loss)
    for i in range(len(others)):
        logit, is_zero = constant + others[i], 1.0 if y[i] == 0 else 0.0
        loss, zero = _logistic(logit)
        total += weights[i] * (is_zero * logit - loss)
        slopes[i] = weights[i] * (is_zero - zero)
    return total


@_by_row
def hurdle_counts(rows: Rows) -> None:
    y, eta, score, (constant, dispersion, total) = (
        rows.y[0],
        rows.eta[0],
        rows.score[0],
        _two_part(rows),
    )
    total += _hurdle(rows, constant)
    for i in range(len(y)):
        value, slope, x, slope_at_0 = _count(y[i], eta[i], dispersion)
        chance = exp(x)
        odds = chance / (1 - chance if x < -1e-3 else -x * (1 + x / 2 * (1 + x / 3 * (1 + x / 4))))
        total += rows.weights[i] * (value + log1p(odds)) if y[i] else 0.0
        score[i] = rows.weights[i] * (slope + slope_at_0 * odds) if y[i] else 0.0
    rows.value[0] = total


@_by_row
def hurdle_gamma(rows: Rows) -> None:
    total = _hurdle(rows, math.log(rows.parameters[0]) - math.log1p(-rows.parameters[0]))
    rows.value[0] = total + _amounts(rows, 1 / rows.parameters[1])


@routine
def beta(rows: Rows) -> None:
    eta, score, n, total = rows.eta[0], rows.score[0], len(rows.weights), 0.0
    size = 1 / rows.parameters[0]
    whole, slope = math.lgamma(size), digamma(size)
    for i, weight in enumerate(rows.weights):
        if len(eta) > n:
            size = math.exp(-eta[n + i]) / rows.parameters[0]
            whole, slope = math.lgamma(size), digamma(size)
        a, b = size / (1 + math.exp(-eta[i])), size / (1 + math.exp(eta[i]))
        of_a, of_b = rows.floats[0, i], rows.floats[1, i]
        total += weight * (whole - math.lgamma(a) - math.lgamma(b) + a * of_a + b * of_b)
        of_a, of_b = of_a - digamma(a), of_b - digamma(b)
        score[i] = weight * a * b / size * (of_a - of_b)
        if len(eta) > n:
            score[n + i] = -weight * (size * slope + a * of_a + b * of_b)
    rows.value[0] = total


@routine
def censored(rows: Rows) -> None:
    """`floats` has the side on which each row is censored, or 0. Any df follows sigma."""
    eta, score, n, total = rows.eta[0], rows.score[0], len(rows.weights), 0.0
    df = rows.parameters[1] if len(rows.parameters) > 1 else 0.0
    constant = -math.log(2 * math.pi) / 2
    if df:
        constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(math.pi * df) / 2
    sigma, log_sigma = rows.parameters[0], math.log(rows.parameters[0])
    for i, weight in enumerate(rows.weights):
        if len(eta) > n:
            log_sigma = math.log(rows.parameters[0]) + eta[n + i]
            sigma = math.exp(log_sigma)
        side, z = rows.floats[0, i], (rows.y[0, i] - eta[i]) / sigma
        density = constant - ((df + 1) / 2 * math.log1p(z**2 / df) if df else z**2 / 2)
        value, slope = density - log_sigma, z * (df + 1) / (df + z**2) if df else z
        if side:
            value = log_t_tail(side * z, df, density) if df else log_normal_tail(side * z)
            slope = side * math.exp(density - value)
        total, score[i] = total + weight * value, weight * slope / sigma
        if len(eta) > n:
            score[n + i] = weight * (slope * z - (side == 0))
    rows.value[0] = total


@_by_row
def quantile(rows: Rows) -> None:
    sigma, level, h = rows.parameters[0], rows.parameters[1], rows.parameters[2]
    y, weights, eta, score, total = rows.y[0], rows.weights, rows.eta[0], rows.score[0], 0.0
    constant = math.lgamma(h / sigma) - math.lgamma(level * h / sigma)
    constant -= math.lgamma((1 - level) * h / sigma)
    for i in range(len(y)):
        loss, above = _logistic((y[i] - eta[i]) * (1 / h))
        total += weights[i] * (constant - ((level - 1) * (y[i] - eta[i]) + h * loss) * (1 / sigma))
        score[i] = weights[i] * (level - 1 + above) * (1 / sigma)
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
