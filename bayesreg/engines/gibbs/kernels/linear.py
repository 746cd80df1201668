"""Linear algebra on the leading entries of arrays that are allocated once.

Triangular matrices are lower and stored by rows, which BLAS reads as upper.
"""

import math

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import kernel, scipy_routine, vectorised

_syrk = scipy_routine("blas", "dsyrk", 10)
_potrf = scipy_routine("lapack", "dpotrf", 5)
# Fortran takes every argument by address.
_UPPER, _PLAIN = (np.frombuffer(letter, np.uint8) for letter in (b"U", b"N"))
_ONE = np.ones(1)


def padded(count: int, rows: int) -> Floats:
    """Zeros for `count` columns, each filling whole vector registers from a cache line's start."""
    width = -(-rows // 16) * 16
    room = np.zeros(count * width + 8)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + count * width].reshape(count, width)


@vectorised
def dot(a: Floats, b: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@vectorised
def total(a: Floats, size: int) -> float:
    found = 0.0
    for i in range(size):
        found += a[i]
    return found


@vectorised
def add(target: Floats, times: float, source: Floats, size: int) -> None:
    for i in range(size):
        target[i] += times * source[i]


@vectorised
def assign(target: Floats, times: float, source: Floats, size: int) -> None:
    for i in range(size):
        target[i] = times * source[i]


@vectorised
def multiply(target: Floats, times: float, a: Floats, b: Floats, size: int) -> None:
    for i in range(size):
        target[i] = times * a[i] * b[i]


@kernel
def add_outer_products(gram: Floats, vectors: Floats, size: int, count: int, ints: Ints) -> None:
    """gram += v v' for the first `count` vectors v."""
    ints[0], ints[1], ints[2] = size, count, gram.shape[1]
    n, k, stride = ints.ctypes.data, ints[1:].ctypes.data, ints[2:].ctypes.data
    upper, plain, one = _UPPER.ctypes.data, _PLAIN.ctypes.data, _ONE.ctypes.data
    _syrk(upper, plain, n, k, one, vectors.ctypes.data, stride, one, gram.ctypes.data, stride)


@kernel
def cholesky(matrix: Floats, size: int, ints: Ints) -> bool:
    """Factor in place, and say whether that succeeded."""
    ints[0], ints[1] = size, matrix.shape[1]
    n, stride, status = ints.ctypes.data, ints[1:].ctypes.data, ints[2:].ctypes.data
    _potrf(_UPPER.ctypes.data, n, matrix.ctypes.data, stride, status)
    return ints[2] == 0


@kernel
def rotate_in(factor: Floats, vector: Floats, size: int) -> None:
    """Make L the factor of L L' + v v' by Givens rotations, which destroy v."""
    for j in range(size):
        length = math.sqrt(factor[j, j] ** 2 + vector[j] ** 2)
        cos, sin = factor[j, j] / length, vector[j] / length
        for i in range(j, size):
            old = factor[i, j]
            factor[i, j] = cos * old + sin * vector[i]
            vector[i] = cos * vector[i] - sin * old


@kernel
def solve_lower(factor: Floats, x: Floats, size: int) -> None:
    for i in range(size):
        x[i] = (x[i] - dot(factor[i], x, i)) / factor[i, i]


@kernel
def solve_upper(factor: Floats, x: Floats, size: int) -> None:
    for i in range(size - 1, -1, -1):
        x[i] /= factor[i, i]
        add(x, -x[i], factor[i], i)
