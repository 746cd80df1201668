"""Joint draws that have the marginals.

Moving each term to its own quantile would spoil every combination that the data pin down, such as
the sum of two copies. So each move carries the other variables along their regression on that
term, and a few rounds of such moves bring all the marginals close.
"""

from typing import Any

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.engines.ep.marginals import Component, Terms
from bayesreg.engines.run import Run
from bayesreg.results.approximation import Marginals
from bayesreg.threads import in_threads

_BATCH = 128
# A component, and the draws that are taken from it.
Part = tuple[Component, Ints]


def normal_draws(parts: list[Part], run: Run) -> Floats:
    """Return draws of the normal's variables, one in each row."""
    x = np.empty((run.chains * run.draws, len(parts[0][0].solution.mean)))
    streams = np.random.default_rng(run.seed).spawn(len(parts))

    def draw(k: int) -> None:
        component, at = parts[k]
        x[at] = component.solution.mean + component.normal.draw(streams[k], len(at)).T

    in_threads(draw, range(len(parts)))
    return x


def move(x: Floats, parts: list[Part], terms: Terms, marginals: Marginals, rows: Ints) -> None:
    """Add the multiple of these terms' moves that leaves them nearest to their quantiles."""
    matrix, shares = terms.matrix[rows], (np.arange(len(x)) + 0.5) / len(x)
    gaps, moves = np.ascontiguousarray(matrix @ x.T), np.empty(x.shape)

    def measure(start: int) -> None:
        own, at = gaps[some := slice(start, start + _BATCH)], rows[some]
        wanted = np.empty(own.shape)
        np.put_along_axis(wanted, np.argsort(own), marginals.take(at).quantiles(shares), 1)
        own[:] = wanted - terms.shift[at, None] - own

    def carry(part: Part) -> tuple[Any, Any]:
        component, at = part
        precisions = 1 / (component.variances * terms.multiple**2)[rows, None]
        pulls = gaps[:, at] * precisions
        moves[at] = (own := component.normal.solve(matrix.T @ pulls)).T
        return np.vdot(pulls, moved := matrix @ own), np.vdot(moved * precisions, moved)

    in_threads(measure, range(0, len(rows), _BATCH))
    along, length = np.sum(in_threads(carry, parts), axis=0)
    moves *= along / (length or 1.0)
    x += moves


def by_block(x: Floats, parts: list[Part], run: Run) -> tuple[Floats, dict[str, Floats]]:
    """Return theta, with any draw beyond a bound reflected in it, and each u by its site."""
    first, shape = parts[0][0].problem, (run.chains, run.draws)
    for j in np.flatnonzero(np.isfinite(ends := np.array(first.factors[2:])).any(axis=0)):
        x[:, j] = (2 * x[:, j].clip(*ends[:, j]) - x[:, j]).clip(*ends[:, j])
    effects: dict[str, Floats] = {b.site: np.empty((*shape, *b.shape)) for b in first.fixed.random}
    for component, at in parts:
        for site, matrix in component.problem.effects.items():
            effects[site].reshape(len(x), -1)[at] = x[at] @ matrix.T
    return np.ascontiguousarray(x[:, : first.fixed.shape[0]]).reshape(*shape, -1, 1), effects
