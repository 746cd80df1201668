"""The sweeps of a chain with a focus: several over a few terms, before each over all."""

from numpy.random import Generator

from bayesreg.arrays import Ints
from bayesreg.compiled import entry_point, kernel
from bayesreg.sampling.gibbs.kernels.columns import add_fit
from bayesreg.sampling.gibbs.kernels.latent import NONE, draw_flat
from bayesreg.sampling.gibbs.kernels.linear import assign
from bayesreg.sampling.gibbs.kernels.state import State
from bayesreg.sampling.gibbs.kernels.subproblem import Subproblem, make_moves
from bayesreg.sampling.gibbs.kernels.sweep import FRESH_RESIDUAL, Trace, record, refresh

FOCUS_SWEEPS = 8


@kernel
def _enter(full: Subproblem, focus: Subproblem, members: Ints) -> None:
    """Pose the regression on the focus, with the other terms' fit as a known part of the mean."""
    w, inner = full.state.w, focus.state
    for i, j in enumerate(members):
        inner.w[i] = w[j]
    for i in range(len(inner.local)):
        inner.local[i] = full.state.local[members[i]]
    if full.data.augmentation == NONE:
        response = focus.system.columns[-1]
        assign(response, 1.0, full.system.residual, len(response))
        add_fit(response, 1.0, focus.system.columns, inner.w, len(focus.system.squares))
        return
    offset = focus.data.offset
    assign(offset, 1.0, full.data.offset, len(offset))
    add_fit(offset, 1.0, full.data.columns, w, len(w))
    add_fit(offset, -1.0, focus.data.columns, inner.w, len(inner.w))


@kernel
def _leave(state: State, inner: State, members: Ints) -> None:
    for i, j in enumerate(members):
        state.w[j] = inner.w[i]
    for i in range(len(inner.local)):
        state.local[members[i]] = inner.local[i]


@entry_point(allocates=False)
def advance(
    rng: Generator,
    full: Subproblem,
    focus: Subproblem,
    members: Ints,
    done: int,
    thin: int,
    trace: Trace,
) -> None:
    """The two share their residual, sigma and global scales."""
    for row in range(len(trace.w)):
        for turn in range(thin):
            if full.data.augmentation == NONE and turn % FRESH_RESIDUAL == 0:
                refresh(full.system, full.state.w)
            _enter(full, focus, members)
            for step in range(FOCUS_SWEEPS + 1):
                if step == FOCUS_SWEEPS:
                    _leave(full.state, focus.state, members)
                own = focus if step < FOCUS_SWEEPS else full
                make_moves(rng, own, 0, done + row * thin + turn)
                draw_flat(rng, own.system, own.state)
        record(full.hierarchy, full.state, trace, row)
