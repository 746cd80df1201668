"""A prior as a scale mixture of normals: what it tells the Gibbs engine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from bayesreg.arrays import Floats, Ints
from bayesreg.hyper import Distribution, HalfT, Setting


class LocalScale(NamedTuple):
    """Any continuous law on positive numbers, as two NumPy functions.

    `draw(rng, size)` gives independent draws. `log_density(x)` gives the log density at each
    entry of an array, up to a constant.
    """

    draw: Callable[[np.random.Generator, int], Floats]
    log_density: Callable[[Floats], Floats]


class GammaPower(NamedTuple):
    """The law of x when x^power is Gamma(shape, rate)."""

    shape: float
    rate: float
    power: float

    def distribution(self) -> Distribution:
        import numpyro.distributions as dist

        root = dist.transforms.PowerTransform(1 / self.power)
        return dist.TransformedDistribution(dist.Gamma(self.shape, self.rate), root)


class Beta(NamedTuple):
    """The beta distribution with mean a / (a + b)."""

    a: float
    b: float

    @property
    def geometric_mean(self) -> float:
        return float(np.exp(digamma(self.a) - digamma(self.a + self.b)))

    def distribution(self) -> Distribution:
        import numpyro.distributions as dist

        return dist.Beta(self.a, self.b)

    def __str__(self) -> str:
        return f"Beta({self.a:.4g}, {self.b:.4g})"


class Spike(NamedTuple):
    """Each group's local scale is 1 with probability `inclusion`, and otherwise 0."""

    inclusion: float | Beta


@dataclass(frozen=True, eq=False)
class Mixture:
    """w[j] ~ N(0, (scale local[j] / divisors[j])^2), times sigma if `relative`.

    The local scales are independent, each with the law `local`, or all 1 if that is None.
    Terms with the same label in `groups` share one.
    A `sparse` prior is one that shrinks most terms to nearly nothing: its draws also hold
    the local scales, and the engine spends more effort on trading one term for another.

    With a `slab`, the law of one more scale c, the product s = scale local[j] is replaced by
    (s^-2 + c^-2)^-1/2.
    """

    scale: Setting
    relative: bool | None
    divisors: Floats
    local: LocalScale | HalfT | GammaPower | Spike | None = None
    sparse: bool = False
    slab: GammaPower | None = None
    groups: Ints | None = None

    def group_of_each(self, size: int) -> Ints:
        """Return each term's group, numbered from 0."""
        return np.arange(size) if self.groups is None else np.unique(self.groups, True, True)[-1]
