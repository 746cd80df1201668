"""The share of pairs of rows that predictions put in the order of their outcomes.

Leaving a row out moves its prediction against its own outcome, so predictions from different fits
must never be ranked together. Here the two rows of a pair are always predicted by one fit, which
saw neither (Airola et al., 2011, Computational Statistics and Data Analysis 55, 1828-1844).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.formula import Design

# A matrix product may round equal rows differently.
TIED = 1e-12
# The weight of pairs within a group, where no fold holds two groups and so there are no others.
_LEAST_SHARE = 1e-4

Measure = Callable[[Floats], Floats]


class Order(NamedTuple):
    """A row outlasts the times from `first` up to `last`, the time of its own `event` if any."""

    first: Ints
    last: Ints
    event: Floats

    @classmethod
    def of_classes(cls, y: Floats) -> "Order":
        """The highest class has its event first."""
        last = (int(y.max()) - y).astype(int)
        return cls(0 * last, last, np.ones(len(y)))

    def within(self, cells: Ints) -> "Order":
        """Return the order in which rows of different cells cannot be compared."""
        ends = np.stack([self.first, self.last]) + cells * (self.last.max() + 1)
        first, last = np.unique(ends, return_inverse=True)[1].reshape(2, -1)
        return Order(first, last, self.event)


class FoldPairs(NamedTuple):
    """The pairs within each fold, given by a label for each held-out row.

    Rows of one of the `units` always meet, but two units meet only with probability `share`. So
    that is the weight of a pair within a unit: a group, or the trials of one row.
    """

    folds: Ints
    units: Ints | None = None
    share: float = 1.0

    @classmethod
    def of(cls, design: Design, groups: Ints | None, rows: Ints, folds: Ints) -> "FoldPairs":
        """`rows` are the held-out ones among those of the `design` and its `groups`."""
        if groups is None and design.trials is None:
            return cls(folds)
        every = np.arange(len(design.y)) if groups is None else groups
        cells, units = np.unique([folds, every[rows]], axis=1, return_inverse=True)
        others = len(np.unique(every[design.weights_or_ones > 0])) - 1
        share = (cells.shape[1] / len(np.unique(folds)) - 1) / max(others, 1)
        return cls(folds, units.ravel(), share if groups is None else max(share, _LEAST_SHARE))

    def concordance(self, score: Floats, order: Order, rows: Ints) -> Measure:
        """`score` and `order` are by observation, and `rows` has the row of each."""
        in_folds = _counter(score, order.within(self.folds[rows]))
        if self.units is None:
            return lambda W: _share(in_folds(W), W)
        in_units = _counter(score, order.within(self.units[rows]))
        return lambda W: _share(in_folds(W) - (1 - self.share) * in_units(W), W)


def of_one_fit(score: Floats, order: Order) -> Measure:
    count = _counter(score, order)
    return lambda W: _share(count(W), W)


def swaps(score: Floats, left_out: Floats, order: Order, rows: Ints, weights: Floats) -> Floats:
    """Return what leaving out each pair does to its concordance, summed for each observation.

    `score` is by row and draw, and `left_out` has the importance weights that leave out each row.
    The product of two rows' weights leaves out both. The result has two rows: the weight of the
    pairs that are gained less those that are lost, and the weight of all the pairs.
    """
    paired, fitted = (left_out * score) @ left_out.T, dense_ranks(score.mean(axis=1))
    change = compared(paired, paired.T) - np.sign(fitted[:, None] - fitted)
    first, last, event = order
    outlasts = event[:, None] * (first <= last[:, None]) * (last[:, None] < last)
    outcomes = outlasts - outlasts.T
    return np.stack([outcomes * change[np.ix_(rows, rows)] / 2, np.abs(outcomes)]) @ weights


def with_swaps(fitted: Measure, swapped: Floats, weights: Floats) -> Measure:
    """Return the leave-pair-out concordance, from that of the fit to all rows and its `swaps`.

    Other weights change both rows of a pair, and so to first order count twice.
    """
    at_weights = np.divide(*(swapped @ weights))
    return lambda W: fitted(W) + 2 * np.divide(*(swapped @ W.T)) - at_weights


def with_refitting(se: float, estimate: float, fitted: float) -> float:
    """Return the standard error of a held-out concordance, from that with the fits held fixed.

    Each row also moves the others' predictions. That adds nothing where the fit is firm, and about
    doubles the variance on noise. So the variance grows by the share of the `fitted` concordance's
    excess over 1/2 that is lost on leaving out, but by no more than the square of that loss.
    """
    loss = max(fitted - estimate, 0)
    return float(np.sqrt(se**2 + min(se**2 * loss / max(fitted - 0.5, TIED), loss**2)))


def compared(a: Floats, b: Floats) -> Floats:
    """Return the sign of a - b, which is 0 for a tie."""
    return np.sign(a - b) * ~np.isclose(a, b, TIED, 0)


def dense_ranks(score: Floats) -> Ints:
    order, ranks = np.argsort(score), np.empty(len(score), dtype=int)
    ranks[order] = np.append(0, compared(score[order[1:]], score[order[:-1]]) != 0).cumsum()
    return ranks


def _share(counts: Floats, W: Floats) -> Floats:
    concordant, pairs = counts
    return concordant / np.where(pairs > 1e-12 * W.sum(axis=1) ** 2 / W.shape[1], pairs, np.nan)


def _counter(score: Floats, order: Order) -> Measure:
    """Weigh the rows that outlast an event and score lower, with ties as a half, and then all.

    A lower rank first differs from the event's in a bit that is 0, so the rows are counted a bit
    at a time.
    """
    (first, last, event), ranks = order, dense_ranks(score)
    events, times = np.flatnonzero(event), last.max() + 1

    def outlasting(W: Floats, keys: Ints, chosen: Ints, wanted: Ints) -> Floats:
        """Return the weight of the pairs of a chosen event and a row that has its wanted key."""
        total: Floats = np.zeros((len(W), len(chosen)))
        for sign, end in (1, first), (-1, last):
            by_end = np.argsort(cells := keys * times + end)
            passed = np.searchsorted(cells[by_end], wanted * times + last[chosen], side="right")
            total += sign * np.pad(W[:, by_end].cumsum(axis=1), [(0, 0), (1, 0)])[:, passed]
        return np.sum(total * W[:, chosen], axis=1)

    def count(W: Floats) -> Floats:
        lower = outlasting(W, ranks, events, ranks[events]) / 2
        for keys in (ranks >> bit for bit in range(int(ranks.max()).bit_length())):
            odd = events[keys[events] % 2 == 1]
            lower += outlasting(W, keys, odd, keys[odd] - 1)
        return np.stack([lower, outlasting(W, 0 * ranks, events, 0 * events)])

    return count
