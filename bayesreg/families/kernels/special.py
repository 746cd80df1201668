"""Special functions that compiled code lacks."""

import math

from bayesreg.compiled import kernel


@kernel
def digamma(x: float) -> float:
    """Take ten steps of the recurrence, and then the asymptotic series."""
    total, inverse = 0.0, 1 / (x + 10)
    for k in range(10):
        total -= 1 / (x + k)
    series = inverse**2 * (1 - inverse**2 / 10 + inverse**4 / 21) / 12
    return total - math.log(inverse) - inverse / 2 - series


@kernel
def log_normal_tail(z: float) -> float:
    """Return log P(Z > z), by the asymptotic series where that would underflow."""
    if z < 30:
        return math.log(math.erfc(z / math.sqrt(2.0)) / 2)
    u = 1 / z**2
    series = 1 - u * (1 - 3 * u * (1 - 5 * u))
    return -(z**2) / 2 + math.log(series / (z * math.sqrt(2 * math.pi)))


@kernel
def log_t_tail(z: float, df: float, log_density: float) -> float:
    """Return log P(t > z), given the log density there, by the incomplete beta function."""
    if z**2 * (df + 2) < 3 * df:
        share = math.exp(log_density) * z * _fraction(0.5, df / 2, z**2 / (df + z**2))
        return math.log(0.5 - share)
    tail = log_density + math.log(abs(z) / df * _fraction(df / 2, 0.5, df / (df + z**2)))
    return tail if z > 0 else math.log1p(-math.exp(tail))


@kernel
def _fraction(a: float, b: float, x: float) -> float:
    """Sum the continued fraction of DLMF 8.17.22 by the recurrence of its convergents."""
    above, below, value = 0.0, 1.0, 1.0
    for m in range(500):
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        above, below, old = value + odd * above, 1 + odd * below, value
        scale = 1 / (below + even)
        above, below, value = above * scale, below * scale, (above + even * value) * scale
        if abs(value - old) < 1e-14 * value:
            break
    return value
