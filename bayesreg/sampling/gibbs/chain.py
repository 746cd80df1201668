"""One chain: a dispersed start, and draws under the names of the NumPyro sites."""

import math
from typing import Any

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.priors.mixture import Beta, Spike
from bayesreg.sampling.gibbs.focus import within_focus
from bayesreg.sampling.gibbs.kernels.block import empty_block
from bayesreg.sampling.gibbs.kernels.law import FIXED, Law
from bayesreg.sampling.gibbs.kernels.linear import padded
from bayesreg.sampling.gibbs.kernels.state import SCALARS, State, System
from bayesreg.sampling.gibbs.kernels.sweep import Level, Schedule, Trace, advance
from bayesreg.sampling.gibbs.problem import Problem


class Chain:
    def __init__(self, problem: Problem, schedule: Schedule, seed: Any) -> None:
        self.problem, self.schedule = problem, schedule
        self.rng = np.random.default_rng(seed)
        self.state = _start(problem, self.rng)
        self.focus: Problem | None = None
        self.thin = 1
        self.sweeps = 0
        # Whether draws hold the local scales, which warm-up has no use for.
        self.per_term = False

    def warm_up(self, count: int) -> None:
        self._advance(count, 0)

    def draw(self, count: int) -> dict[str, Any]:
        problem = self.problem
        recorded = problem.terms if self.per_term and problem.mixture.sparse else 0
        trace = self._advance(count, recorded)
        theta = trace.w[:, np.argsort(problem.order)]
        theta[:, 0] += problem.intercept_mean
        draws = {"theta": theta} | {name: trace.scalars[name] for name in _learned(problem)}
        if recorded:
            local = trace.local[:, problem.term_order]
            spike = isinstance(problem.mixture.local, Spike)
            draws |= {"included": local.astype(np.int8)} if spike else {"local_scale": local}
            draws["prior_sd"] = trace.prior_sd[:, problem.term_order]
        return draws

    def _advance(self, count: int, recorded: int) -> Trace:
        """Working arrays live only for this call, so a waiting chain holds no copy of the data."""
        problem, focus, rows = self.problem, self.focus, self.problem.data.columns.shape[1]
        trace = Trace(
            np.empty((count, len(problem.order))),
            np.empty(count, SCALARS),
            *np.empty((2, count, recorded), np.float32),
        )
        residual, spare = padded(2, rows)
        full = inner = _level(problem, self.state, self.schedule, residual, problem.augmented)
        if focus is not None:
            own = State(np.empty(len(focus.order)), np.empty(focus.terms), self.state.scalars)
            inner = _level(focus, own, within_focus(self.schedule), residual, True)
        members = problem.order[:0] if focus is None else focus.order
        block = empty_block(problem.terms, rows)
        advance(self.rng, full, inner, members, block, spare, self.sweeps, self.thin, trace)
        self.sweeps += count * self.thin
        return trace


def _level(
    problem: Problem, state: State, schedule: Schedule, residual: Floats, written: bool
) -> Level:
    """Data that the kernels only read are shared among the chains."""
    data, system = problem.data, problem.system._replace(residual=residual)
    if written:
        columns = padded(*system.columns.shape)
        columns[:] = system.columns
        data = data._replace(offset=data.offset.copy())
        system = System(
            columns, system.loadings.copy(), system.squares.copy(), residual, system.dof
        )
    return Level(data, problem.prior, problem.neighbours, system, state, schedule)


def _laws(problem: Problem) -> dict[str, Law]:
    prior = problem.prior
    return {
        "sigma": prior.sigma,
        "df": problem.data.df,
        "scale": prior.scale,
        "slab_scale": prior.slab,
    }


def _learned(problem: Problem) -> list[str]:
    names = [name for name, law in _laws(problem).items() if law.kind != FIXED]
    return [*names, "inclusion"] if problem.prior.inclusion[0] > 0 else names


def _start(problem: Problem, rng: np.random.Generator) -> State:
    """Each scale is within a factor of e^2 of its prior's centre, and a spike is a prior draw.

    With more rows than terms, the global scale may start much higher. Terms that matter only
    together are found at once from there, and slowly from below.
    """
    scalars = np.ones(1, SCALARS)[0]
    for name, law in _laws(problem).items():
        above = 6.0 if name == "scale" and problem.terms < problem.system.dof else 2.0
        value = law.centre if law.kind == FIXED else _dispersed(law, rng, above, None)
        scalars[name] = math.exp(value)
    law, spike = problem.prior.local, problem.mixture.local
    if isinstance(spike, Spike):
        share = spike.inclusion
        scalars["inclusion"] = rng.beta(*share) if isinstance(share, Beta) else share
        sizes = np.diff(problem.neighbours.starts)
        local = np.repeat(rng.random(len(sizes)) < scalars["inclusion"], sizes).astype(float)
    elif law.kind == FIXED:
        local = np.ones(problem.terms)
    else:
        local = np.exp(_dispersed(law, rng, 2.0, problem.terms))
    return State(np.zeros(len(problem.order)), local, scalars)


def _dispersed(law: Law, rng: np.random.Generator, above: float, size: int | None) -> Any:
    return rng.uniform(max(law.centre - 2, law.lower), min(law.centre + above, law.upper), size)
