"""Block coordinate descent on a quadratic, straight from the columns of X."""

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import entry_point, helper


@helper
def _dot(data: Floats, rows: Ints, start: int, stop: int, u: Floats, c: int) -> float:
    total = 0.0
    if len(rows):
        for i in range(start, stop):
            total += data[i] * u[c, rows[i]]
    else:
        for i in range(stop - start):
            total += data[start + i] * u[c, i]
    return total


@helper
def _add(
    data: Floats, rows: Ints, start: int, stop: int, d: float, h: Floats, u: Floats, c: int
) -> None:
    if len(rows):
        for i in range(start, stop):
            u[c, rows[i]] += d * data[i] * h[c, rows[i]]
    else:
        for i in range(stop - start):
            u[c, i] += d * data[start + i] * h[c, i]


@entry_point()
def sweep(
    M: tuple[Floats, Ints, Ints],
    centring: tuple[Floats, Floats, Floats, Floats],
    h: Floats,
    groups: tuple[Ints, Ints, Floats],
    penalty: tuple[Floats, Floats, Floats, Floats],
    lam: float,
    w: Floats,
    g: Floats,
    count: int,
) -> None:
    """Take a proximal gradient step in each group in turn, `count` times, changing w in place.

    w and its gradient g are flat, with k responses for each term; h has a row for each response.
    The matrix is (M - center) / scale, where M is CSC, or dense if it has no row numbers. The
    centring enters only through two sums for each response, so a sparse column stays sparse.
    """
    data, rows, starts = M
    center, scale, column_sums, total = centring
    members, edges, curvature = groups
    l1, l2, lower, upper = penalty
    k = len(h)
    u, u_sum, shift, z = np.zeros(h.shape), np.zeros(k), np.zeros(k), np.empty(len(w))
    for _ in range(count):
        for group in range(len(curvature)):
            if curvature[group] <= 0:
                continue
            t, length = 1 / curvature[group], 0.0
            entries = members[edges[group] : edges[group + 1]]
            for e in entries:
                j, c = e // k, e % k
                change = (
                    _dot(data, rows, starts[j], starts[j + 1], u, c) - shift[c] * column_sums[e]
                )
                change -= center[e] * (u_sum[c] - shift[c] * total[c])
                z[e] = w[e] - t * (g[e] + change / scale[j])
                # Only single entries have bounds other than 0, and those are imposed below.
                if len(entries) > 1:
                    z[e] = min(max(z[e], lower[e]), upper[e])
                length += z[e] * z[e]
            threshold = t * lam * l1[entries[0]]
            kept = 1 - threshold / np.sqrt(length) if length > threshold * threshold else 0.0
            for e in entries:
                new = min(max(z[e] * kept / (1 + t * lam * l2[e]), lower[e]), upper[e])
                if new != w[e]:
                    j, c = e // k, e % k
                    d, w[e] = (new - w[e]) / scale[j], new
                    _add(data, rows, starts[j], starts[j + 1], d, h, u, c)
                    u_sum[c] += d * column_sums[e]
                    shift[c] += d * center[e]
