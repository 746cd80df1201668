"""Times that differ only by rounding, as 0.4 - 0.1 and 0.7 - 0.4 do, are one time.

The relative tolerance is that of R's `coxph`. Here it is relative to the time itself and not to the
mean time, so neither the unit nor a long tail merges early times. Nor is it relative to more than
the times' range, so that calendar times stay apart. Whole numbers always do.
"""

import numpy as np

from bayesreg.arrays import Floats

_TOLERANCE = np.finfo(float).eps ** 0.5
# What rounding leaves of a difference that should be 0, relative to the median time.
_RESIDUE = 1e-14
# The range counts as at least this share of a time, since it may itself be only rounding.
_LEAST_SHARE = 1e-3


def merge_ties(times: Floats) -> Floats:
    """Return finite times, of any shape, with each run of nearly equal ones at its least."""
    distinct, at = np.unique(times, return_inverse=True)
    sizes = np.abs(distinct)
    scales = np.minimum(sizes, np.ptp(distinct) + _LEAST_SHARE * sizes)[1:]
    tolerance = np.minimum(_TOLERANCE * scales + _RESIDUE * np.median(sizes), 0.5)
    opens = np.append(True, np.diff(distinct) > tolerance)
    return distinct[opens][opens.cumsum() - 1][at].reshape(times.shape)
