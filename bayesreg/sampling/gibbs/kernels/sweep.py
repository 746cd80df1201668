"""The order of the moves, and the one compiled function that Python calls."""

import math
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numba
from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.sampling.gibbs.kernels.block import Block
from bayesreg.sampling.gibbs.kernels.joint import draw_jointly
from bayesreg.sampling.gibbs.kernels.latent import NONE, augment, draw_flat
from bayesreg.sampling.gibbs.kernels.linear import add, assign
from bayesreg.sampling.gibbs.kernels.local import update_intercept, update_locals
from bayesreg.sampling.gibbs.kernels.scales import interweave, update_sigma
from bayesreg.sampling.gibbs.kernels.spike import update_spikes
from bayesreg.sampling.gibbs.kernels.state import (
    Hierarchy,
    Neighbours,
    Rows,
    State,
    System,
    shared_variance,
    variance,
)
from bayesreg.sampling.gibbs.kernels.swaps import swap_neighbours


class Schedule(NamedTuple):
    """Which moves a sweep makes. Every `whole`-th one draws all of w at once, unless that is 0."""

    locals: bool
    spikes: bool
    swaps: bool
    interweave: bool
    sigma: bool
    active: bool
    whole: int


class Trace(NamedTuple):
    """Room for the kept draws, a row for each."""

    w: Floats
    scalars: Floats
    local: Floats
    prior_sd: Floats


def _compile(sources: int) -> Callable[..., int]:
    """Numba's cache overlooks changes in other files, but it does key on a closure's contents."""

    @numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
    def advance(
        rng: Generator,
        data: Rows,
        prior: Hierarchy,
        neighbours: Neighbours,
        system: System,
        state: State,
        block: Block,
        spare: Floats,
        schedule: Schedule,
        done: int,
        thin: int,
        trace: Trace,
    ) -> int:
        """Fill the trace with every `thin`-th sweep, after `done` earlier ones."""
        w, rows = state.w, len(system.residual)
        for kept in range(len(trace.w)):
            if data.augmentation == NONE:
                assign(system.residual, 1.0, system.columns[-1], rows)
                for j in range(len(system.squares)):
                    add(system.residual, -w[j], system.columns[j], rows)
            for sweep in range(done + kept * thin, done + (kept + 1) * thin):
                if data.augmentation != NONE:
                    augment(rng, data, prior, system, state, spare)
                whole = schedule.whole > 0 and sweep % schedule.whole == 0
                if whole or schedule.active:
                    draw_jointly(rng, prior, system, state, block, whole)
                update_intercept(rng, prior, system, state)
                if schedule.locals:
                    update_locals(rng, prior, system, state)
                if schedule.spikes:
                    update_spikes(rng, prior, neighbours.starts, system, state, block)
                if schedule.swaps:
                    swap_neighbours(rng, prior, neighbours.pairs, system, state)
                if schedule.interweave:
                    interweave(rng, prior, system, state, block, spare)
                if schedule.sigma:
                    update_sigma(rng, prior, system, state)
                draw_flat(rng, system, state)
            assign(trace.w[kept], 1.0, w, len(w))
            trace.scalars[kept] = state.scalars
            shared = shared_variance(prior.relative, state.scalars)
            for j in range(trace.local.shape[1]):
                v = variance(shared, prior.multipliers[j], state.local[j])
                trace.local[kept, j], trace.prior_sd[kept, j] = state.local[j], math.sqrt(v)
        return sources

    return advance


advance = _compile(
    zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
)
