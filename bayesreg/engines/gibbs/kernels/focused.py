"""The sweeps over a few terms that come before each sweep over all."""

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Ints
from bayesreg.compiled import kernel
from bayesreg.engines.gibbs.kernels.columns import add_fit
from bayesreg.engines.gibbs.kernels.latent import draw_flat
from bayesreg.engines.gibbs.kernels.linear import assign
from bayesreg.engines.gibbs.kernels.state import State
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem, make_moves

FOCUS_SWEEPS = 8


@kernel
def _enter(full: Subproblem, focus: Subproblem, members: Ints) -> None:
    """Pose the regression on the focus, with the other terms' fit as a known part of the mean."""
    w, inner = full.state.w, focus.state
    for i, j in enumerate(members):
        inner.w[i] = w[j]
    for i in range(len(inner.local)):
        inner.local[i] = full.state.local[members[i]]
    if not full.data.augmented:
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


@kernel
def sweep(rng: Generator, full: Subproblem, focus: tuple[Subproblem, Ints], index: int) -> None:
    """The two share their residual, sigma and global scales."""
    own, members = focus
    _enter(full, own, members)
    for _ in range(FOCUS_SWEEPS):
        make_moves(rng, own, np.int64(0), index)
        draw_flat(rng, own.system, own.state)
    _leave(full.state, own.state, members)
