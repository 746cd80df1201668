"""Flat intercepts and cutpoints that widen with the linear predictor.

If eta is s times as spread out as the noise, the cutpoints that fit the data are about s times as
far apart. So under a flat prior each of m cutpoints multiplies the mass of large fits by s, and a
learned scale runs away. Here they are flat in units of s, which gives the posterior the factor

    s^-m,      s^2 = 1 + var(eta) / (pi^2 / 3).

Intercepts and flat terms do the same harm wherever the data do not hold an unpenalised fit: where
some rows can be separated, or there are fewer than two for each term. There they count in m too.
"""

from dataclasses import replace

import numpy as np

from bayesreg.regression import estimates
from bayesreg.regression.regression import Regression


def scaled(regression: Regression, dense: Regression) -> Regression:
    """Return `dense`, the form that is sampled, with its m: 0 unless a block learns its scale."""
    family, likelihood = dense.family, dense.likelihood
    if not (likelihood.can_separate and any(block.prior.learns_scale for block in dense.blocks)):
        return dense
    flat = dense.shape[0] - sum(int(np.sum(~b.prior.flat(b))) for b in dense.blocks)
    columns = 1 if likelihood.has_shift else dense.shape[1]
    count = family.free_directions(flat, dense.recipe) * columns
    if not count or (not likelihood.nuisance and estimates.has_room(regression)):
        return dense
    return replace(dense, likelihood=replace(likelihood, scaled_intercepts=count))
