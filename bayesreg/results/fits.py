"""What a posterior keeps of its model while it stays in the process that sampled it."""

from typing import NamedTuple

from bayesreg.arrays import Floats
from bayesreg.regression import Regression


class Fit(NamedTuple):
    regression: Regression
    # The draws of the random effects' scales and partial correlations, by their NumPyro sites.
    covariances: dict[str, Floats]
