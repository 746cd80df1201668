"""Sums between rows and the steps at which they are at risk, without a subtraction.

A fit that nearly orders the events has hazards fifty orders of magnitude apart, and a running total
from which rows leave would lose the small ones. A row that is at risk from the start of its stratum
never leaves a total taken backward in time. One that enters late goes into a binary tree over the
times, at a cost of their logarithm. The arguments are named as in `RiskSets`.
"""

import numpy as np

from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.compiled import entry_point, helper

# first, last, event, opens, at and share.
Layout = tuple[Ints, Ints, Floats, Bools, Ints, Floats]


@helper
def gather(layout: Layout, values: Floats, work: Floats, sums: Floats) -> None:
    """Set each step's sum of the rows' values. `work` has two rows of twice the times."""
    first, last, event, opens, at, share = layout
    times, tree, running = len(opens), work[0], work[1]
    for t in range(2 * times):
        tree[t] = running[t] = 0.0
    for i in range(len(values)):
        if event[i]:
            running[times + last[i]] += values[i]
        low, high = first[i] + times, last[i] + times
        if low < high and opens[first[i]]:
            running[last[i] - 1] += values[i]
            continue
        while low < high:
            tree[low] += values[i] * (low & 1)
            tree[high - 1] += values[i] * (high & 1)
            low, high = (low + 1) >> 1, high >> 1
    for t in range(times - 1, 0, -1):
        running[t - 1] += 0.0 if opens[t] else running[t]
    for node in range(2, 2 * times):
        tree[node] += tree[node >> 1]
    for s in range(len(at)):
        sums[s] = running[at[s]] + tree[times + at[s]] + share[s] * running[times + at[s]]


@helper
def scatter(layout: Layout, values: Floats, work: Floats, sums: Floats) -> None:
    """Set each row's sum of the steps' values: the transpose of `gather`."""
    first, last, event, opens, at, share = layout
    times, tree, running = len(opens), work[0], work[1]
    for t in range(2 * times):
        tree[t] = running[t] = 0.0
    for s in range(len(at)):
        tree[times + at[s]] += values[s]
        running[times + at[s]] += share[s] * values[s]
    for t in range(times):
        running[t] = tree[times + t] + (0.0 if opens[t] else running[t - 1])
    for node in range(times - 1, 0, -1):
        tree[node] = tree[2 * node] + tree[2 * node + 1]
    for i in range(len(sums)):
        total = running[times + last[i]] if event[i] else 0.0
        low, high = first[i] + times, last[i] + times
        if low < high and opens[first[i]]:
            total, low = total + running[last[i] - 1], high
        while low < high:
            total += tree[low] * (low & 1) + tree[high - 1] * (high & 1)
            low, high = (low + 1) >> 1, high >> 1
        sums[i] = total


@entry_point()
def transfer(layout: Layout, to_steps: bool, values: Floats, sums: Floats) -> None:
    """Fill each row of `sums` from that of `values`: from rows to steps, or back."""
    work = np.empty((2, 2 * len(layout[3])))
    for j in range(len(values)):
        if to_steps:
            gather(layout, values[j], work, sums[j])
        else:
            scatter(layout, values[j], work, sums[j])
