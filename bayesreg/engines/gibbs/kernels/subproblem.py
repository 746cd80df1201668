"""All that a move is given, and the order in which moves are made."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Floats, Records
from bayesreg.compiled import call, kernel
from bayesreg.engines.gibbs.kernels.state import (
    Hierarchy,
    Neighbours,
    Observations,
    State,
    System,
    Visits,
)
from bayesreg.engines.gibbs.kernels.subset import Subset
from bayesreg.engines.gibbs.kernels.variates import uniform

# A step calls the routine at `address` on a block. With a positive `period` it does so in every
# sweep whose number is a multiple of that, and with a negative one in all the other sweeps.
STEP = np.dtype([(name, np.int64) for name in ("address", "block", "period")])


class Subproblem(NamedTuple):
    """A regression and a chain's place in it."""

    data: Observations
    hierarchy: Hierarchy
    neighbours: Neighbours
    system: System
    state: State
    visits: Visits
    subset: Subset
    spare: Floats  # room for one column
    steps: Records
    # Whether a sweep must satisfy detailed balance, so that it can serve as a proposal. Each move
    # is a sequence of reversible steps, and then takes them forwards or backwards by a fair coin.
    reversible: bool


@kernel
def backwards(rng: Generator, reversible: bool) -> bool:
    return reversible and uniform(rng) < 0.5


@kernel
def nth(k: int, start: int, stop: int, back: bool) -> int:
    """Return k itself or, going `back`, the entry of its range that is as far from the end."""
    return start + stop - 1 - k if back else k


@kernel
def make_moves(rng: Generator, own: Subproblem, first: int, index: int) -> None:
    """Make the moves of sweep number `index`, from step `first` on."""
    back = backwards(rng, own.reversible)
    for k in range(first, len(own.steps)):
        step = own.steps[nth(k, first, len(own.steps), back)]
        if (index % abs(step.period) == 0) == (step.period > 0):
            call(step.address, (rng, own, step.block))
