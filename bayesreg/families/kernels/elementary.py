"""exp and log1p as plain arithmetic, which a loop can vectorise as it cannot a call to libm.

Each takes out a power of 2 and sums a series, to within a few units of the last place.
"""

import math

import numpy as np

from bayesreg.compiled import inlined, reinterpreted

_LOG_2, _ROOT_2 = math.log(2), math.sqrt(2)
_EXP = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_ATANH = tuple(1 / k for k in range(21, 0, -2))
_BIAS, _MANTISSA = 1023, 52


@inlined
def exp(x: float) -> float:
    """It is 0 below -708 and infinite above 709."""
    k = np.floor(min(max(x, -708.0), 709.0) / _LOG_2 + 0.5)
    rest, total = x - k * _LOG_2, 0.0
    for coefficient in _EXP:
        total = total * rest + coefficient
    total *= reinterpreted(np.int64(np.int32(k) + _BIAS) << _MANTISSA)
    return 0.0 if x < -708 else math.inf if x > 709 else total


@inlined
def log1p(x: float) -> float:
    """For x from 0 up. With 1 + x = 2^k m, log m is 2 atanh((m - 1) / (m + 1))."""
    k = (reinterpreted((1 + x) / _ROOT_2) >> _MANTISSA) - _BIAS + 1
    m = reinterpreted(reinterpreted(1 + x) - (k << _MANTISSA))
    s, total = (m - 1 if k else x) / (m + 1), 0.0
    for coefficient in _ATANH:
        total = total * (s * s) + coefficient
    return 2 * s * total + np.int32(k) * _LOG_2 if x < math.inf else x
