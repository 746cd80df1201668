"""What a posterior keeps of its model while it stays in the process that sampled it."""

from typing import NamedTuple

from bayesreg.arrays import Floats
from bayesreg.regression import Regression


class Fit(NamedTuple):
    regression: Regression
    # The draws of those NumPyro sites that the posterior holds in another form.
    sites: dict[str, Floats]
