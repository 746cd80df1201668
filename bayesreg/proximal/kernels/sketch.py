"""A copy of X in 16-bit integers, which is read four times as fast."""

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import entry_point

LEVELS = 32767


@entry_point(reorder=True)
def quantise(Xt: Floats, steps: Floats, codes: Ints) -> None:
    """Round each row of Xt to whole multiples of its step."""
    for j in range(len(Xt)):
        inverse = 1 / steps[j]
        for i in range(Xt.shape[1]):
            codes[j, i] = np.int32(np.rint(Xt[j, i] * inverse))


@entry_point(reorder=True)
def multiply(codes: Ints, r: Floats, out: Floats) -> None:
    """out = codes @ r, summed in single precision."""
    for j in range(len(codes)):
        total = np.float32(0)
        for i in range(len(r)):
            total += np.float32(codes[j, i]) * r[i]
        out[j] = total
