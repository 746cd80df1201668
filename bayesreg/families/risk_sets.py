"""Sums over the rows at risk at each event, in time O(n) after one sort.

The event times are numbered by stratum and then by time, so each row is at risk over one run of
them. Under Efron's (1977) rule, d tied events are d steps, and at step l each tied row is at risk
by 1 - l / d.

Times that differ only by rounding, as 0.4 - 0.1 and 0.7 - 0.4 do, are one time.
The relative tolerance is that of R's `coxph`. Here it is relative to the time itself and not to the
mean time, so neither the unit nor a long tail merges early times. Nor is it relative to more than
the times' range, so that calendar times stay apart. Whole numbers always do.
"""

from typing import Any, NamedTuple

import numpy as np

from bayesreg.arrays import Bools, Floats, Ints, Traced
from bayesreg.memory import check_memory

_GRID = 2.0**28
# Where rows leave a traced total, a sum below this share of the largest hazard is unknown.
_LEAST_SUM = 1e-27
_TOLERANCE = np.finfo(float).eps ** 0.5
# What rounding leaves of a difference that should be 0, relative to the median time.
_RESIDUE = 1e-14
# The range counts as at least this share of a time, since it may itself be only rounding.
_LEAST_SHARE = 1e-3


class RiskSets(NamedTuple):
    """Arrays by row, by event time, and by step."""

    first: Ints  # the row survives the event times from first up to, but not including, last
    last: Ints  # which, if the row ends in an event, is that event's time
    event: Floats
    weights: Floats
    time: Floats
    stratum: Ints
    opens: Bools  # whether the time is the first of its stratum
    at: Ints  # the step's event time
    share: Floats  # by which the tied rows are still at risk
    size: Floats  # the weight of the step's event
    leaving: Ints  # the rows whose first is not 0

    @classmethod
    def of(cls, follow_up: Floats, event: Floats, strata: Ints, weights: Floats) -> "RiskSets":
        """Whole weights are repeated rows. Otherwise a step has the mean of the tied weights."""
        times, ranks = np.unique(follow_up, return_inverse=True)
        keys, ends = strata[:, None] * len(times) + ranks.reshape(-1, 2), event * weights > 0
        events = np.unique(keys[ends, 1])
        first, last = np.searchsorted(events, keys, side="right").T
        first, last = first.copy(), last - ends
        tied = np.bincount(last[ends], weights[ends])
        steps = np.bincount(last[ends]) if (weights % 1).any() else tied.astype(int)
        check_memory(64 * steps.sum(), "A step for each event", "the weights")
        at = np.repeat(np.arange(len(events)), steps)
        share = (steps.cumsum()[at] - np.arange(len(at))) / steps[at]
        stratum = events // len(times)
        by_time = times[events % len(times)], stratum, np.diff(stratum, prepend=-1) > 0
        by_step = at, share, (tied / steps)[at]
        return cls(first, last, 1.0 * ends, weights, *by_time, *by_step, np.flatnonzero(first))

    def sums(self, values: Traced, xp: Any = np) -> Traced:
        """Return the weighted sum over each step's risk set. The last axis is the row's."""
        if xp is np:
            return self._transfer(True, values * self.weights, len(self.at))
        return self.weights.max() * self._traced(values * self.weights / self.weights.max(), xp)

    def accrued(self, hazards: Floats) -> Floats:
        """Return each row's sum of the hazards of the steps at which it is at risk."""
        return self._transfer(False, hazards, len(self.first))

    def cumulative(self, hazards: Floats) -> Floats:
        """Return the total of the steps' hazards up to each event time, within its stratum."""
        times = np.arange(len(self.time))
        first = np.maximum.accumulate(times * self.opens)
        return self._replace(first=first, last=times + 1, event=0.0 * times).accrued(hazards)

    def pairs(self) -> tuple[Ints, Ints]:
        """Return events and rows at risk beside them: enough pairs to imply all the others.

        One event stands for each time. While each is at risk at the time before, they form a chain,
        and a row need only be paired with the last link that it meets.
        """
        events, times = np.flatnonzero(self.event), np.arange(len(self.time))
        chosen = np.empty(len(times), dtype=int)
        chosen[self.last[events]] = events
        linked = self.first[chosen[1:]] <= times[:-1]
        breaks, final = times[:-1][~linked], self.last - 1 + self.event.astype(int)
        rows = np.flatnonzero(final >= self.first)
        low, high = (np.searchsorted(breaks, end[rows]) for end in (self.first, final))
        check_memory(32 * (high - low).sum(), "The check of the flat terms", "the rows")
        spanning, starts = np.repeat(rows, high - low), (high - low).cumsum() - high
        within = breaks[np.arange(len(spanning)) - np.repeat(starts, high - low)]
        higher = chosen[final[rows]], chosen[within], chosen[:-1][linked], events
        lower = rows, spanning, chosen[1:][linked], chosen[self.last[events]]
        return np.concatenate(higher), np.concatenate(lower)

    def _transfer(self, to_steps: bool, values: Floats, size: int) -> Floats:
        from bayesreg.families.kernels.risk_sums import transfer

        layout = self.first, self.last, self.event, self.opens, self.at, self.share
        rows = np.ascontiguousarray(np.atleast_2d(values))
        transfer(layout, to_steps, rows, sums := np.empty((len(rows), size)))
        return sums.reshape(*values.shape[:-1], size)

    def _traced(self, values: Traced, xp: Any) -> Traced:
        """Return the sums in JAX, as running totals, of values from 0 to 1.

        If rows leave the total, each value is cut into two parts whose sums are exact, and a rest.
        """
        bins, parts = xp.zeros(len(self.time) + 1), [values]
        for grid in (_GRID, _GRID**2) if len(self.leaving) else ():
            parts[-1:] = [coarse := xp.floor(parts[-1] * grid) / grid, parts[-1] - coarse]
        sums = self.share * bins.at[self.last].add(values * self.event)[self.at]
        for part in parts:
            change = bins.at[self.last].add(part)
            change = change.at[self.first[self.leaving]].add(-part[self.leaving])
            sums += xp.cumsum(change[::-1])[::-1][self.at + 1]
        return xp.where(sums > _LEAST_SUM * bool(len(self.leaving)), sums, 0.0)


def merge_ties(times: Floats) -> Floats:
    """Return finite times, of any shape, with each run of nearly equal ones at its least."""
    distinct, at = np.unique(times, return_inverse=True)
    sizes = np.abs(distinct)
    scales = np.minimum(sizes, np.ptp(distinct) + _LEAST_SHARE * sizes)[1:]
    tolerance = np.minimum(_TOLERANCE * scales + _RESIDUE * np.median(sizes), 0.5)
    opens = np.append(True, np.diff(distinct) > tolerance)
    return distinct[opens][opens.cumsum() - 1][at].reshape(times.shape)
