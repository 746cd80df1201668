"""The prior of Lewandowski, Kurowicka and Joe (2009) on the correlations of random effects."""

from dataclasses import dataclass

from bayesreg.priors import sparsity
from bayesreg.priors.base import Prior
from bayesreg.priors.mixture import Beta


@dataclass(frozen=True)
class LKJ(Prior):
    """p(R) is proportional to det(R)^(concentration - 1), for a correlation matrix R.

    At 1 it is uniform, and larger values favour weak correlations. Its key in `prior={...}` is the
    name of a grouping factor.
    """

    concentration: float = 1.0

    description = "is on the correlations among a level's random effects."
    equation = "p(R) ∝ det(R)^(concentration - 1)"

    def __post_init__(self) -> None:
        sparsity.positive("concentration", self.concentration)

    def partial(self, size: int, given: int) -> Beta:
        """Return the law of (1 + r) / 2, for a partial correlation r given that many other terms.

        Those of terms i > j given the terms before j are independent, and determine R.
        """
        shape = float(self.concentration + (size - 2 - given) / 2)
        return Beta(shape, shape)
