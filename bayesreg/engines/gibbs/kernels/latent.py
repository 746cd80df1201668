"""A family's latent precisions, and the normal regression that they leave.

First come the moves that are made with the precisions integrated out.
"""

import math
from typing import Any

from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.compiled import instead_of, kernel, routine
from bayesreg.engines.gibbs.kernels.columns import (
    Lazy,
    Sparse,
    add_fit,
    add_predictor,
    column,
    project,
)
from bayesreg.engines.gibbs.kernels.density import FIXED, log_density_at
from bayesreg.engines.gibbs.kernels.linear import add, assign, dot, multiply
from bayesreg.engines.gibbs.kernels.polya_gamma import polya_gamma
from bayesreg.engines.gibbs.kernels.scales import log_stretched, stretch, stretching
from bayesreg.engines.gibbs.kernels.separating import logistic_loss, move_large_terms
from bayesreg.engines.gibbs.kernels.state import Observations, State, System
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem
from bayesreg.engines.gibbs.kernels.variates import WINDOW, gamma, normal, slice_sampler
from bayesreg.families.base import LOGISTIC_VARIANCE


@routine
def gamma_precisions(rng: Generator, own: Subproblem, _: int) -> None:
    data, noise, fit = own.data, own.state.noise, own.system.residual
    set_predictor(own)
    df, density = own.state.parameters, own.hierarchy.parameters[0].density
    if density.kind != FIXED:
        df[0] *= math.exp(_df(rng, WINDOW, (data, density, df[0], noise.sigma, fit)))
    for i in range(len(data.weights)):
        y = data.columns[-1, i]
        error = (y - data.offset[i] - fit[i]) / noise.sigma
        rate = (df[0] / data.precisions[i] + error**2) / 2
        # A row of weight 2 has the sum of two rows' precisions.
        precision = gamma(rng, data.weights[i] * (df[0] + 1) / 2) / rate
        set_row(data, own.system, own.spare, i, precision, y)


@routine
def logistic_precisions(rng: Generator, own: Subproblem, _: int) -> None:
    data, fit = own.data, own.system.residual
    set_predictor(own)
    # The precisions pin the size of a logistic fit, the more so the better it separates.
    flat = len(own.state.w) - len(own.state.local)
    given = data, fit, (own.hierarchy, own.state, stretching(own.hierarchy, own.state, flat))
    factor = math.exp(_size(rng, min(WINDOW, 20 / math.sqrt(len(fit))), given))
    stretch(own.hierarchy, own.state, factor)
    assign(fit, factor, fit, len(fit))
    if len(data.columns) <= len(own.state.w):  # they are sparse
        move_large_terms(own.system.columns, rng, own, _spread(data, fit, 1.0))
    pull, centre = _towards_centre(rng, data, fit)
    for i in range(len(data.weights)):
        weight = data.weights[i]
        precision = polya_gamma(rng, data.offset[i] + fit[i], weight) + weight * pull
        working = weight * (data.columns[-1, i] - 0.5 + pull * centre) / precision
        set_row(data, own.system, own.spare, i, precision, working)


@kernel
def _towards_centre(rng: Generator, data: Observations, fit: Floats) -> tuple[float, float]:
    """Return the precision and the value of a pseudo-observation of each eta.

    With v for var(eta) over the logistic's variance, the prior of m scaled intercepts is
    (1 + v)^(-m / 2). That is a mixture of exp(-u v / 2) over a chi-squared u, and v is a sum of
    squares about a centre that has a flat prior.
    """
    if not data.scaled_intercepts:
        return 0.0, 0.0
    total, mean, v = _spread(data, fit, 1.0)
    precision = 2 * gamma(rng, data.scaled_intercepts / 2) / (1 + v) / LOGISTIC_VARIANCE
    return precision / total, mean + normal(rng) / math.sqrt(precision)


@kernel
def _spread(data: Observations, fit: Floats, factor: float) -> tuple[float, float, float]:
    """Return the total weight, and the mean and v of the offset plus a multiple of the fit."""
    total, mean, squares = 0.0, 0.0, 0.0
    for i in range(len(data.weights)):
        total += data.weights[i]
        mean += data.weights[i] * (data.offset[i] + factor * fit[i])
    for i in range(len(data.weights)):
        squares += data.weights[i] * (data.offset[i] + factor * fit[i] - mean / total) ** 2
    return total, mean / total, squares / total / LOGISTIC_VARIANCE


@kernel
def set_predictor(own: Subproblem) -> None:
    """Put X w in the residual's place, until `set_row` restores that."""
    fit = own.system.residual
    assign(fit, 0.0, own.data.columns[-1], len(fit))
    add_predictor(own.system.columns, own.data.columns, 1.0, own.state.w, fit)


@kernel
def set_row(
    data: Observations, system: System, roots: Floats, i: int, precision: float, working: float
) -> None:
    """Keep the root of a row's precision, and its working response and residual times that."""
    roots[i] = math.sqrt(max(precision, 1e-300))
    system.response[i] = roots[i] * (working - data.offset[i])
    system.residual[i] = roots[i] * (working - data.offset[i] - system.residual[i])


@routine
def reweight_rows(_: Generator, own: Subproblem, __: int) -> None:
    reweight(own.system.columns, own.data.columns, own.spare, own.system, own.state.local)


def _reweight_all(
    columns: Floats, original: Floats, roots: Floats, system: System, local: Floats
) -> None:
    basis = columns[len(system.squares) :]
    _reweight_flat(basis, original, roots, system)
    for j in range(len(system.squares)):
        multiply(columns[j], 1.0, roots, original[j], len(roots))
        project(columns[j], basis, len(system.loadings), system.loadings, j)
        system.squares[j] = dot(columns[j], columns[j], len(roots))


@instead_of(_reweight_all, Lazy)
def _reweight_dense(
    columns: Lazy, original: Floats, roots: Floats, system: System, local: Floats
) -> None:
    _reweight_flat(columns.basis, original, roots, system)
    assign(columns.roots, 1.0, roots, len(roots))
    columns.held[0] = columns.held[1] = -1
    for j in range(len(local)):
        if local[j]:
            column(columns, j)


def _reweight_any(
    columns: Any, original: Floats, roots: Floats, system: System, local: Floats
) -> None:
    _reweight_dense(columns, original, roots, system, local)


@instead_of(_reweight_any, Sparse)
def reweight(
    columns: Sparse, original: Floats, roots: Floats, system: System, local: Floats
) -> None:
    """Multiply the rows by `roots`, and project the flat columns out."""
    _reweight_flat(columns.basis, original, roots, system)
    values, rows = columns.values, columns.rows
    for j in range(len(local)):
        start, stop = columns.starts[j], columns.starts[j + 1]
        for i in range(start, stop):
            values[i] = columns.original[i] * roots[rows[i]]
        squares = dot(values[start:], values[start:], stop - start)
        for a in range(len(columns.basis)):
            loading = 0.0
            for i in range(start, stop):
                loading += values[i] * columns.basis[a, rows[i]]
            system.loadings[a, j], squares = loading, squares - loading**2
        system.squares[j] = max(squares, 0.0)


@kernel
def _reweight_flat(basis: Floats, original: Floats, roots: Floats, system: System) -> None:
    """Find their basis by modified Gram-Schmidt, and take it out of the response."""
    loadings, rows, first = system.loadings, len(roots), len(system.squares)
    for a in range(len(loadings)):
        multiply(basis[a], 1.0, roots, original[len(original) - 1 - len(loadings) + a], rows)
        project(basis[a], basis, a, loadings, first + a)
        loadings[a, first + a] = math.sqrt(dot(basis[a], basis[a], rows))
        assign(basis[a], 1 / loadings[a, first + a], basis[a], rows)
        add(system.residual, -dot(basis[a], system.residual, rows), basis[a], rows)
    project(system.response, basis, len(loadings), loadings, first + len(loadings))


@kernel
def refresh(system: System, w: Floats) -> None:
    """Compute the residual afresh. Interweaving multiplies its rounding error."""
    assign(system.residual, 1.0, system.response, len(system.residual))
    add_fit(system.residual, -1.0, system.columns, w, len(system.squares))


@kernel
def draw_flat(rng: Generator, system: System, state: State) -> None:
    """The coefficients with a flat prior, given the others, by back substitution."""
    w, first = state.w, len(system.squares)
    for a in range(len(system.loadings) - 1, -1, -1):
        loadings, j = system.loadings[a], first + a
        others = dot(loadings, w, first) + dot(loadings[j + 1 :], w[j + 1 :], len(w) - j - 1)
        w[j] = (loadings[-1] - others + state.noise.sigma * normal(rng)) / loadings[j]


@slice_sampler
def _df(step: float, given: Any) -> float:
    data, density, start, sigma, fit = given
    df, total = start * math.exp(step), log_density_at(density, start, step)
    constant = -math.log(2) / 2 - 1 / (4 * df)  # the limit, where the difference loses its digits
    if df < 1e4:
        constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(df) / 2
    for i in range(len(data.weights)):
        error = (data.columns[-1, i] - data.offset[i] - fit[i]) / sigma
        loss = (df + 1) / 2 * math.log1p(data.precisions[i] * error**2 / df)
        total += data.weights[i] * (constant - loss)
    return total


@slice_sampler
def _size(step: float, given: Any) -> float:
    data, fit, prior = given
    factor, total = math.exp(step), log_stretched(step, prior)
    if data.scaled_intercepts:
        total -= data.scaled_intercepts / 2 * math.log1p(_spread(data, fit, factor)[2])
    for i in range(len(data.weights)):
        total -= data.weights[i] * logistic_loss(
            data.columns[-1, i], data.offset[i] + factor * fit[i]
        )
    return total
