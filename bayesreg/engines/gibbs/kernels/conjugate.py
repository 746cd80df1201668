"""A joint draw of all the coefficients by conjugate gradients (Nishimura and Suchard, 2023).

With B the columns times their prior sd over sigma, the draw is the solution of (I + B'B) u = B'(y /
sigma + e) + z, for standard normal e and z. The prior is thus the preconditioner. Dividing by the
diagonal as well deals with the few large terms. It needs only products with X, which stays sparse.
"""

import math

from numpy.random import Generator

from bayesreg.compiled import routine
from bayesreg.engines.gibbs.kernels.columns import add_column, add_fit, column_dot, inner
from bayesreg.engines.gibbs.kernels.linear import add, assign, dot
from bayesreg.engines.gibbs.kernels.state import is_bounded, shared_variance, variance
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem
from bayesreg.engines.gibbs.kernels.variates import normal

# Of the error in the energy norm, where a posterior sd is 1.
_TOLERANCE = 1e-7
_MOST_ITERATIONS = 20_000


@routine
def draw_by_conjugate_gradients(rng: Generator, own: Subproblem, _: int) -> None:
    hierarchy, system, state, vector = own.hierarchy, own.system, own.state, own.spare
    columns, residual, w, sigma = system.columns, system.residual, state.w, state.noise.sigma
    terms, rows, sd, room = len(state.local), len(vector), own.subset.sd, own.subset.by_term
    rest, direction, product, change = room[0], room[1], room[2], room[3]
    # Errors that are projected like the columns: their loadings are those of a further column.
    entries = rows - len(columns.loadings)
    for i in range(entries):
        vector[i] = sigma * normal(rng)
    for a in range(len(columns.loadings)):
        vector[entries + a] = dot(columns.basis[a], vector, entries)
    add(vector, 1.0, residual, rows)
    for b in range(len(hierarchy.priors)):
        shared = shared_variance(hierarchy, state, b)
        for j in range(hierarchy.priors[b].start, hierarchy.priors[b].stop):
            sd[j] = math.sqrt(variance(shared, hierarchy.multipliers[j], state.local[j])) / sigma
            sd[j] *= not is_bounded(hierarchy, j)
            rest[j] = direction[j] = change[j] = 0.0
            if sd[j]:
                pull = sd[j] * column_dot(columns, j, vector) - w[j] / sd[j]
                rest[j] = pull / sigma + normal(rng)
    size = math.inf
    for _ in range(_MOST_ITERATIONS):
        if not dot(rest, rest, terms) > _TOLERANCE**2:
            break
        before, size = size, 0.0
        for j in range(terms):
            product[j] = rest[j] / (1 + sd[j] ** 2 * system.squares[j])
            size += product[j] * rest[j]
        for j in range(terms):
            direction[j] = product[j] + size / before * direction[j]
            product[j] = sd[j] * direction[j]
        assign(vector, 0.0, residual, rows)
        add_fit(vector, 1.0, columns, product, terms)
        length = size / (dot(direction, direction, terms) + inner(columns, vector, vector))
        for j in range(terms):
            if sd[j]:
                rest[j] -= length * (direction[j] + sd[j] * column_dot(columns, j, vector))
                change[j] += length * product[j] * sigma
    else:
        state.noise.sigma = math.nan  # which spoils every later draw, so that the run fails
    for j in range(terms):
        w[j] += change[j]
        add_column(columns, j, -change[j], residual)
