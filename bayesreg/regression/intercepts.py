"""Flat intercepts and cutpoints that widen with the linear predictor.

If eta is s times as spread out as the noise, the cutpoints that fit the data are about s times as
far apart. So under a flat prior each of m cutpoints multiplies the mass of large fits by s, and a
learned scale runs away. Here they are flat in units of s, which gives the posterior the factor

    s^-m,      s^2 = 1 + var(eta) / (pi^2 / 3).

Intercepts and flat terms do the same harm where the classes can be separated, and count in m there.
"""

from dataclasses import replace

import numpy as np

from bayesreg.regression import identify
from bayesreg.regression.regression import Regression


def scaled(dense: Regression) -> Regression:
    """Return the dense form with its m, which is 0 unless some block learns its scale."""
    family, likelihood = dense.family, dense.likelihood
    if not (family.separable and any(block.learns_scale for block in dense.blocks)):
        return dense
    flat = dense.shape[0] - sum(int(np.sum(~b.prior.flat(b))) for b in dense.blocks)
    count = family.free_directions(flat, dense.recipe)
    if count and not likelihood.nuisance:
        splits = identify.separable_splits(dense, np.asarray(dense.X))
        count = min(flat * splits, count) if family.contrasts else count * splits
    return replace(dense, likelihood=replace(likelihood, scaled_intercepts=count))
