"""A spike-and-slab whose slab is Zellner's g-prior: N(0, g sigma^2 (X'X)^-1) for the terms in it.

With k terms that explain the sum of squares S, the log Bayes factor against none is

    (S g / (1 + g) / sigma^2 - k log(1 + g)) / 2.

The subset holds those terms, with the Cholesky factor L of their X'X, and L^-1 X'y. Terms that
depend on each other have no such prior, and are never in together. g is the squared scale.
"""

import math
from typing import Any

from numpy.random import Generator

from bayesreg.compiled import kernel, routine
from bayesreg.engines.gibbs.kernels import visits
from bayesreg.engines.gibbs.kernels.columns import column_dot, column_product, inner
from bayesreg.engines.gibbs.kernels.density import FIXED, log_density_at
from bayesreg.engines.gibbs.kernels.latent import refresh
from bayesreg.engines.gibbs.kernels.linear import dot, solve_lower, solve_upper
from bayesreg.engines.gibbs.kernels.spike import EAGERNESS, log_odds_of, threshold
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem
from bayesreg.engines.gibbs.kernels.variates import WINDOW, normal, slice_sampler

# A column that the others, and the flat ones, fit to this share of its square depends on them.
_DEPENDENT = 1e-10


@routine
def update_model(rng: Generator, own: Subproblem, b: int) -> None:
    """Scan the groups, swap neighbours, and then draw g, sigma and the coefficients."""
    state, starts, local = own.state, own.neighbours.starts, own.state.local
    own.subset.summary.count = 0
    for group in range(len(starts) - 1):
        j, stop = starts[group], starts[group + 1]
        if local[j] and _append(own, j, stop) == -math.inf:  # as a start may be
            _remove(own, j, stop)
            _mark(own, j, stop, False)
    scan, group = visits.begin(rng, own, b, 0.0, EAGERNESS), -1
    for _ in range(len(starts)):
        group = visits.following(rng, scan, group)
        if group < 0:
            break
        j, stop, log_q = starts[group], starts[group + 1], visits.log_rate(scan, group)
        _remove(own, j, stop)
        odds = log_odds_of(state, b) + own.hierarchy.log_odds[j] + _append(own, j, stop)
        if scan.age:
            visits.learn(scan, group, log_q, local[j] > 0, 1 / (1 + math.exp(-odds)))
        _mark(own, j, stop, odds > threshold(rng, -log_q))
        if not local[j]:
            _remove(own, j, stop)
    for pair in own.neighbours.pairs:
        if local[pair[0]] != local[pair[1]]:
            _swap(rng, own, pair[int(local[pair[1]])], pair[int(local[pair[0]])])
    _draw(rng, own, b)


@kernel
def _swap(rng: Generator, own: Subproblem, inside: int, outside: int) -> None:
    log_odds = own.hierarchy.log_odds
    _remove(own, inside, inside + 1)
    gain = _append(own, outside, outside + 1) + log_odds[outside]
    _remove(own, outside, outside + 1)
    if gain - _append(own, inside, inside + 1) - log_odds[inside] > threshold(rng, 0.0):
        _remove(own, inside, inside + 1)
        _append(own, outside, outside + 1)
        own.state.local[inside], own.state.local[outside] = 0.0, 1.0


@kernel
def _mark(own: Subproblem, start: int, stop: int, is_in: bool) -> None:
    for j in range(start, stop):
        own.state.local[j] = is_in


@kernel
def _g(own: Subproblem) -> float:
    return own.state.scales[0].scale ** 2


@kernel
def _append(own: Subproblem, start: int, stop: int) -> float:
    """Add a range of terms to the subset, and return their log Bayes factor given its others."""
    system, subset, g, gain = own.system, own.subset, _g(own), 0.0
    for j in range(start, stop):
        count = subset.summary.count
        if count >= min(len(subset.factor), system.dof):
            return -math.inf
        row = subset.factor[count]
        for i in range(count):
            row[i] = column_product(system.columns, subset.members[i], j)
        solve_lower(subset.factor, row, count)
        left = system.squares[j] - dot(row, row, count)
        whole = system.squares[j]
        for loadings in system.loadings:
            whole += loadings[j] ** 2
        if not left > _DEPENDENT * whole:
            return -math.inf
        row[count], subset.members[count], subset.summary.count = math.sqrt(left), j, count + 1
        score = column_dot(system.columns, j, system.response) - dot(row, subset.solved, count)
        subset.solved[count] = score / row[count]
        gain += (score / own.state.noise.sigma) ** 2 / left * g / (1 + g) - math.log1p(g)
    return gain / 2


@kernel
def _remove(own: Subproblem, start: int, stop: int) -> None:
    """Take any of this range out of the subset. The members after it are appended anew."""
    members, summary = own.subset.members, own.subset.summary
    count, is_moved = summary.count, False
    for i in range(count):
        if start <= members[i] < stop:
            summary.count, is_moved = summary.count if is_moved else i, True
        elif is_moved:
            _append(own, members[i], members[i] + 1)


@kernel
def _draw(rng: Generator, own: Subproblem, b: int) -> None:
    system, state, subset, count = own.system, own.state, own.subset, own.subset.summary.count
    explained = dot(subset.solved, subset.solved, count)
    left = inner(system.columns, system.response, system.response) - explained
    left, density = max(left, 1e-14 * explained), own.hierarchy.priors[b].scale
    given = density, state.scales[b].scale, count, explained / state.noise.sigma**2
    state.scales[b].scale *= math.exp(_scale(rng, WINDOW, given))
    if own.hierarchy.sigma.kind != FIXED:
        misfit = (left + explained / (1 + _g(own))) / state.noise.sigma**2
        at = own.hierarchy.sigma, state.noise.sigma, system.dof, misfit
        state.noise.sigma *= math.exp(_sigma(rng, WINDOW, at))
    kept = 1 - 1 / (1 + _g(own))
    for i in range(count):
        noise = math.sqrt(kept) * state.noise.sigma * normal(rng)
        subset.solved[i] = kept * subset.solved[i] + noise
    solve_upper(subset.factor, subset.solved, count)
    for j in range(len(state.local)):
        state.w[j] = 0.0
    for i in range(count):
        state.w[subset.members[i]] = subset.solved[i]
    refresh(system, state.w)


@slice_sampler
def _scale(step: float, given: Any) -> float:
    density, scale, count, explained = given
    spread = 1 + scale**2 * math.exp(2 * step)
    return (
        log_density_at(density, scale, step) - (count * math.log(spread) + explained / spread) / 2
    )


@slice_sampler
def _sigma(step: float, given: Any) -> float:
    density, sigma, dof, misfit = given
    return log_density_at(density, sigma, step) - dof * step - misfit * math.exp(-2 * step) / 2
