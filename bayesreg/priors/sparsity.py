"""What the sparse priors share: the expected number of effects, and the form of their sites."""

import math
from numbers import Real
from typing import Any

from bayesreg.arrays import Traced
from bayesreg.errors import InputError, option
from bayesreg.hyper import Distribution
from bayesreg.priors.block import Block


def positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def expected_share(expected: float | None, block: Block) -> float:
    """The share of the groups expected to be non-zero: by default five of them, or half."""
    groups = int(block.groups.max()) + 1
    if expected is None:
        return min(5 / groups, 0.5)
    if expected >= groups:
        raise InputError(
            f"{option('expected', '--expected')} must be below the number of penalised groups, "
            f"which is {groups}, not {expected:g}. A factor counts as one group."
        )
    return expected / groups


def local_scales(block: Block) -> Traced:
    import numpyro
    import numpyro.distributions as dist

    return numpyro.sample("local_scale", dist.HalfCauchy(1.0).expand([block.size]).to_event(1))


def normal(sd: Traced, block: Block) -> Distribution:
    """w given one sd for each term, which its penalty factor divides."""
    import numpyro
    import numpyro.distributions as dist

    sd = numpyro.deterministic("prior_sd", sd / block.factors)
    return dist.Normal(0.0, block.spread(sd), validate_args=False)
