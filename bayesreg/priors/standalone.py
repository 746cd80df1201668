"""A library prior inside a hand-written NumPyro model."""

import numpy as np
from numpy.typing import ArrayLike

from bayesreg.arrays import Traced
from bayesreg.errors import InputError
from bayesreg.priors.base import Prior
from bayesreg.priors.block import Block


def sample_coefficients(
    name: str,
    prior: Prior,
    shape: tuple[int, int] | ArrayLike,
    *,
    sigma: Traced = 1.0,
    penalty_factors: ArrayLike | None = None,
) -> Traced:
    """Sample a coefficient for each column of a standardised matrix of this shape.

    Call it inside a NumPyro model. The coefficients are the site `name`, and the prior's own
    sites are `name_scale` and so on. `sigma` is the scale of the noise, which a relative scale is
    multiplied by; in a logistic model, 2 is the usual stand-in. `penalty_factors` holds a positive
    number for each column. For a prior that sees the design, give the matrix itself as `shape`.
    """
    import numpyro
    import numpyro.distributions as dist

    X = np.asarray(shape, dtype=float) if np.ndim(shape) == 2 else None
    sizes = np.asarray(shape if X is None else X.shape)
    if sizes.shape != (2,) or sizes.dtype.kind not in "iu" or sizes.min() < 1:
        raise InputError("shape must be the numbers of rows and columns, as in X.shape.")
    factors = np.asarray(np.ones(sizes[1]) if penalty_factors is None else penalty_factors, float)
    if factors.shape != (sizes[1],) or not ((factors > 0) & np.isfinite(factors)).all():
        raise InputError(
            f"penalty_factors must hold a positive number for each of the {sizes[1]} columns. "
            "Give an unpenalised column a site of its own."
        )
    block = Block.plain(name, prior, float(sizes[0]), sizes[1], factors=factors, design=X)
    with numpyro.handlers.scope(prefix=name, divider="_"):
        given = block.prior.distribution(block, sigma)
    if type(given) is dist.Normal:
        # Non-centred, which spares NUTS the funnel between coefficients and their scales.
        standard = numpyro.sample(f"{name}_standard", dist.Normal().expand(block.shape).to_event(1))
        return numpyro.deterministic(name, given.loc + given.scale * standard)
    return numpyro.sample(
        name, given if given.event_shape else given.expand(block.shape).to_event(1)
    )
