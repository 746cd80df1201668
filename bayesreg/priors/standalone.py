"""A library prior inside a hand-written NumPyro model."""

import numpy as np

from bayesreg.arrays import Traced
from bayesreg.errors import InputError
from bayesreg.priors.base import Prior
from bayesreg.priors.block import Block


def sample_coefficients(
    name: str, prior: Prior, shape: tuple[int, int], *, sigma: Traced = 1.0
) -> Traced:
    """Sample a coefficient for each column of a standardised matrix of this shape.

    Call it inside a NumPyro model. The coefficients are the site `name`, and the prior's own
    sites are `name_scale` and so on. `sigma` is the scale of the noise, which a relative scale is
    multiplied by; in a logistic model, 2 is the usual stand-in.
    """
    import numpyro
    import numpyro.distributions as dist

    sizes = np.asarray(shape)
    if sizes.shape != (2,) or sizes.dtype.kind not in "iu" or sizes.min() < 1:
        raise InputError("shape must be the numbers of rows and columns, as in X.shape.")
    block = Block.plain(name, prior, float(sizes[0]), sizes[1])
    with numpyro.handlers.scope(prefix=name, divider="_"):
        given = block.prior.distribution(block, sigma)
    if type(given) is dist.Normal:
        # Non-centred, which spares NUTS the funnel between coefficients and their scales.
        standard = numpyro.sample(f"{name}_standard", dist.Normal().expand(block.shape).to_event(1))
        return numpyro.deterministic(name, given.loc + given.scale * standard)
    return numpyro.sample(
        name, given if given.event_shape else given.expand(block.shape).to_event(1)
    )
