"""Scans that visit the terms that are in the model, and of the others only a random few.

A group is large if its local scale is above a limit. A large one is always visited, and a small
one with a probability q of its own. A move that is reversible once the prior of the large scales is
divided by q then makes the visit reversible. q follows each group's chance of being large, as in
Griffin, Latuszynski and Steel (2021). Those are learned in warm-up, and bear only on the mixing.
"""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import inlined, kernel
from bayesreg.engines.gibbs.kernels.linear import total
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem, backwards, nth
from bayesreg.engines.gibbs.kernels.variates import exponential


class Scan(NamedTuple):
    """q is 1 - exp(-eagerness (chance + floor)), where the floor is the block's mean chance."""

    chances: Floats
    local: Floats
    starts: Ints
    first: int
    stop: int
    back: Any
    limit: float
    eagerness: float
    floor: float
    age: int


@inlined
def begin(rng: Generator, own: Subproblem, b: int, limit: float, eagerness: float) -> Scan:
    (chances, ages), prior = own.visits, own.hierarchy.priors[b]
    ages[b] += ages[b] > 0
    first, stop, local, starts = (
        prior.group_start,
        prior.group_stop,
        own.state.local,
        own.neighbours.starts,
    )
    floor, back = (
        total(chances[first:], stop - first) / (stop - first),
        backwards(rng, own.reversible),
    )
    return Scan(chances, local, starts, first, stop, back, limit, eagerness, floor, ages[b])


@kernel
def following(rng: Generator, scan: Scan, last: int) -> int:
    """Return the next group to visit, or -1 if there is none. The first follows -1."""
    left = exponential(rng) / scan.eagerness
    done = scan.first if last < 0 else 1 + nth(last, scan.first, scan.stop, scan.back)
    for k in range(done, scan.stop):
        group = nth(k, scan.first, scan.stop, scan.back)
        left -= scan.chances[group] + scan.floor
        if left < 0 or scan.local[scan.starts[group]] > scan.limit:
            return group
    return -1


@kernel
def log_rate(scan: Scan, group: int) -> float:
    """Return log q."""
    hazard = scan.eagerness * (scan.chances[group] + scan.floor)
    return 0.0 if hazard > 29 else math.log(-math.expm1(-hazard))


@kernel
def learn(scan: Scan, group: int, log_q: float, was_large: bool, chance: float) -> None:
    """Average over about the last quarter of the scans so far."""
    weight = min(0.5, 4 / (scan.age + 8) * (1.0 if was_large else math.exp(-log_q)))
    scan.chances[group] += weight * (chance - scan.chances[group])
