"""What total variation and the nuclear norm share: they weigh their terms together."""

import numpy as np
from numpy.typing import ArrayLike

from bayesreg.arrays import Ints
from bayesreg.proximal.penalties.base import Penalty, factor_array
from bayesreg.proximal.penalties.separable import Box


class Joint(Penalty):
    """One `factor` times a norm of the `terms` whose factor is not 0. The rest are free."""

    def __init__(self, factors: ArrayLike | None = None) -> None:
        weights = factor_array(factors)
        self.terms: Ints | slice = slice(None) if factors is None else np.flatnonzero(weights)
        self.factor = float(weights.max(initial=0.0)) or 1.0

    def at_zero(self) -> Box:
        return Box()
