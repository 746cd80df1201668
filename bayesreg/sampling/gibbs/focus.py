"""The few terms among thousands that warm-up saw take an effect, as a regression of their own.

On wide data the slow part is the change from one small set of terms to another, and most of a
full sweep goes on terms that never take part. The focus is fixed once warm-up ends, so its
sweeps are Gibbs steps like any other.
"""

from dataclasses import replace

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.sampling.gibbs.kernels.law import FIXED, Law
from bayesreg.sampling.gibbs.kernels.linear import padded
from bayesreg.sampling.gibbs.kernels.state import Neighbours
from bayesreg.sampling.gibbs.kernels.sweep import Schedule
from bayesreg.sampling.gibbs.neighbours import correlated_pairs
from bayesreg.sampling.gibbs.problem import Problem, lone_terms


def focus_size(problem: Problem) -> int:
    """A tenth of the terms, up to 500, or 0 if there are too few for a focus to pay."""
    size = len(lone_terms(problem.neighbours.starts)) // 10
    selects = problem.mixture.sparse and problem.mixture.local is not None
    return min(size, 500) if selects and size >= 50 else 0


def choose_focus(problem: Problem, theta: Floats) -> Problem | None:
    """Terms are ranked by their mean size beside the largest effect in the same draw."""
    size = focus_size(problem)
    if not size:
        return None
    candidates = lone_terms(problem.neighbours.starts)
    lengths = np.sqrt(np.einsum("ij,ij->i", problem.data.columns, problem.data.columns))
    effects = np.abs(theta[..., problem.order[candidates]]) * lengths[candidates]
    effects /= np.maximum(effects.max(axis=-1, keepdims=True), 1e-300)
    return narrowed(problem, np.sort(candidates[np.argsort(-effects.mean(axis=(0, 1)))[:size]]))


def narrowed(problem: Problem, terms: Ints) -> Problem:
    """These terms and the unpenalised columns. Its `order` refers to the problem's own columns.

    Whatever the other terms also depend on is held fixed.
    """
    data, prior, system = problem.data, problem.prior, problem.system
    kept = np.concatenate([terms, np.arange(problem.terms, len(data.columns))])
    columns = padded(len(kept), len(data.weights))
    columns[:] = data.columns[kept]
    own = np.arange(len(terms))
    return replace(
        problem,
        data=data._replace(columns=columns, df=_held(data.df)),
        prior=prior._replace(
            multipliers=prior.multipliers[terms],
            scale=_held(prior.scale),
            slab=_held(prior.slab),
            sigma=_held(prior.sigma),
            inclusion=(0.0, 0.0),
        ),
        neighbours=Neighbours(correlated_pairs(columns, own), np.arange(len(terms) + 1)),
        system=system._replace(
            columns=columns,
            loadings=np.ascontiguousarray(system.loadings[:, kept]),
            squares=system.squares[kept[kept < len(system.squares)]],
        ),
        order=kept[:-1],
        term_order=own,
    )


def within_focus(schedule: Schedule) -> Schedule:
    return schedule._replace(interweave=False, sigma=False, whole=int(schedule.spikes))


def _held(law: Law) -> Law:
    return law._replace(kind=FIXED)
