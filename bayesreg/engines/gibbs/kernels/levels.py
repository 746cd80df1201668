"""One grouping factor's effects u, given the rest of the model: integrated out, or drawn.

The rows enter through two sums for each level: A = Z'Z and b = Z'e, where e is the residual without
these effects. Let K be the root of their prior covariance over sigma, and L L' = I + K'A K. Then
u = K L^-T (L^-1 K'b + sigma z) for standard normal z, and with u integrated out the log-likelihood
gains |L^-1 K'b|^2 / (2 sigma^2) - log det L. Rows are already times the roots of their precisions.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import kernel
from bayesreg.engines.gibbs.kernels import structured
from bayesreg.engines.gibbs.kernels.linear import assign, dot, solve_lower, solve_upper
from bayesreg.engines.gibbs.kernels.variates import normal


class Factor(NamedTuple):
    """Views of one factor. The arrays by level have room for more than its q terms."""

    level: Ints  # of each row
    values: Floats  # (q, rows)
    u: Floats  # (terms, levels)
    A: Floats  # (terms, terms, levels), lower triangle
    structure: structured.Structure


class LevelSums(NamedTuple):
    """Room for the largest factor."""

    b: Floats  # (terms, levels)
    mixed: Floats  # (terms, levels)
    mixing: Floats  # (terms, terms, levels)
    K: Floats
    L: Floats
    work: Floats  # (terms, terms)
    solved: Floats


@kernel
def add_effects(target: Floats, times: float, factor: Factor, u: Floats) -> None:
    """target += times Z u."""
    level = factor.level
    for j in range(len(factor.values)):
        values, effects = factor.values[j], u[j]
        for i in range(len(level)):
            target[i] += times * values[i] * effects[level[i]]


@kernel
def sum_by_level(factor: Factor, column: Floats, sums: Floats, terms: int) -> None:
    """Set `sums` to Z' column, for the first few terms."""
    level = factor.level
    for j in range(terms):
        values, own = factor.values[j], sums[j]
        for k in range(factor.u.shape[1]):
            own[k] = 0.0
        for i in range(len(level)):
            own[level[i]] += values[i] * column[i]


@kernel
def form_A(factor: Factor) -> None:
    for j in range(len(factor.values)):
        sum_by_level(factor, factor.values[j], factor.A[j], j + 1)


@kernel
def set_root(root: Floats, scales: Floats, partials: Floats, size: int, times: float) -> None:
    """Write the Cholesky factor for these sds and partial correlations, multiplied by `times`."""
    for i in range(size):
        left = times * scales[i]
        for j in range(i):
            root[i, j], root[j, i] = left * partials[i, j], 0.0
            left *= math.sqrt(1 - partials[i, j] ** 2)
        root[i, i] = left


@kernel
def _factor_level(A: Floats, sums: LevelSums, level: int, size: int) -> None:
    """Set L, and `solved` to L^-1 K'b."""
    K, L, AK = sums.K, sums.L, sums.work
    for j in range(size):
        sums.solved[j] = 0.0
        for i in range(size):
            AK[i, j] = 0.0
            for k in range(j, size):
                AK[i, j] += A[max(i, k), min(i, k), level] * K[k, j]
            sums.solved[j] += K[i, j] * sums.b[i, level]
    for i in range(size):
        for j in range(i + 1):
            entry = 1.0 if i == j else 0.0
            for k in range(i, size):
                entry += K[k, i] * AK[k, j]
            for k in range(j):
                entry -= L[i, k] * L[j, k]
            # No pivot of I + K'AK is below 1, whatever rounding makes of it.
            L[i, j] = math.sqrt(max(entry, 1.0)) if i == j else entry / L[j, j]
        for k in range(i):
            sums.solved[i] -= L[i, k] * sums.solved[k]
        sums.solved[i] /= L[i, i]


@kernel
def integrate(factor: Factor, sums: LevelSums) -> tuple[float, float]:
    """Return the sums over the levels of |L^-1 K'b|^2 and of log det L.

    A logarithm costs more than all the rest for one term, so it is taken of long products.
    """
    A, size = factor.A, len(factor.values)
    if factor.structure.kind:
        return structured.integrate(factor.structure, A[0, 0], sums.b, sums.K[0, 0], sums.mixed)
    K, b, explained, log_det, product = sums.K, sums.b, 0.0, 0.0, 1.0
    for level in range(A.shape[2]):
        if size == 1:
            det = 1 + K[0, 0] ** 2 * A[0, 0, level]
            explained += (K[0, 0] * b[0, level]) ** 2 / det
        elif size == 2:
            first = A[0, 0, level] * K[0, 0] + A[1, 0, level] * K[1, 0]
            second = A[1, 0, level] * K[0, 0] + A[1, 1, level] * K[1, 0]
            pivot = max(1 + K[0, 0] * first + K[1, 0] * second, 1.0)
            slope, lead = K[1, 1] * second / pivot, K[0, 0] * b[0, level] + K[1, 0] * b[1, level]
            last = max(1 + K[1, 1] ** 2 * A[1, 1, level] - slope**2 * pivot, 1.0)
            explained += lead**2 / pivot + (K[1, 1] * b[1, level] - slope * lead) ** 2 / last
            det = pivot * last
        else:
            _factor_level(A, sums, level, size)
            det = 1.0
            for j in range(size):
                explained += sums.solved[j] ** 2
                log_det += 2 * math.log(sums.L[j, j])
        product *= det
        if product > 1e100:
            log_det, product = log_det + math.log(product), 1.0
    return explained, (log_det + math.log(product)) / 2


@kernel
def draw_effects(rng: Generator, factor: Factor, sums: LevelSums, sigma: float) -> None:
    size, root, A, u = len(factor.values), sums.K[0, 0], factor.A, factor.u
    if factor.structure.kind:
        structured.draw(rng, factor.structure, A[0, 0], sums.b, root, sigma, sums.mixed, u[0])
        return
    for level in range(u.shape[1]):
        if size == 1:
            sd = root / math.sqrt(1 + root**2 * A[0, 0, level])
            u[0, level] = sd * (sd * sums.b[0, level] + sigma * normal(rng))
            continue
        _factor_level(A, sums, level, size)
        for j in range(size):
            sums.solved[j] += sigma * normal(rng)
        solve_upper(sums.L, sums.solved, size)
        for j in range(size):
            u[j, level] = dot(sums.K[j], sums.solved, size)


@kernel
def form_mixing(factor: Factor, sums: LevelSums) -> None:
    """Set each level's H = K (I + L)^-T L^-1 K'.

    Then M = I - Z H Z' has M'M = (I + Z K K'Z')^-1 (Andrews, 1968), so the rows times M are a
    regression with independent errors from which u has been integrated out.
    """
    root, L, left, A, size = sums.K[0, 0], sums.L, sums.work, factor.A, len(factor.values)
    if factor.structure.kind:
        structured.form_mixing(factor.structure, A[0, 0], root, sums.mixing)
        return
    for level in range(A.shape[2]):
        if size == 1:
            pivot = math.sqrt(1 + root**2 * A[0, 0, level])
            sums.mixing[0, 0, level] = root**2 / (pivot * (1 + pivot))
            continue
        _factor_level(A, sums, level, size)
        for i in range(size):
            assign(left[i], 1.0, sums.K[i], size)
            solve_lower(L, left[i], size)
        for j in range(size):
            L[j, j] += 1
        for i in range(size):
            solve_upper(L, left[i], size)
            for j in range(size):
                sums.mixing[j, i, level] = dot(sums.K[j], left[i], size)


@kernel
def whiten(column: Floats, by_level: Floats, factor: Factor, sums: LevelSums) -> None:
    """Multiply the column by M, given Z' column."""
    size = len(factor.values)
    if factor.structure.kind:
        structured.mix(factor.structure, by_level, sums.mixing, factor.u.shape[1], sums.mixed[0])
    for j in range(0 if factor.structure.kind else size):
        for level in range(factor.u.shape[1]):
            total = 0.0
            for k in range(size):
                total += sums.mixing[j, k, level] * by_level[k, level]
            sums.mixed[j, level] = total
    add_effects(column, -1.0, factor, sums.mixed)
