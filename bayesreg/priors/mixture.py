"""A prior as a scale mixture of normals: what it tells the Gibbs engine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma

from bayesreg.arrays import Floats, Ints
from bayesreg.hyper import Distribution, GammaPower, HalfT, Setting


class LocalScale(NamedTuple):
    """Any continuous law on positive numbers, as two NumPy functions.

    `draw(rng, size)` gives independent draws. `log_density(x)` gives the log density at each
    entry of an array, up to a constant.
    """

    draw: Callable[[np.random.Generator, int], Floats]
    log_density: Callable[[Floats], Floats]


# A normal with this local scale is a Laplace with scale 1.
RAYLEIGH = GammaPower(1.0, 0.5, 2.0)


def as_local_scale(law: LocalScale | HalfT | GammaPower) -> LocalScale:
    """Return a simple law as its two NumPy functions."""
    if isinstance(law, HalfT):
        df, scale = law[:2]
        return LocalScale(
            lambda rng, size: scale * np.abs(rng.standard_t(df, size)),
            lambda x: -(df + 1) / 2 * np.log1p((x / scale) ** 2 / df),
        )
    if isinstance(law, GammaPower):
        shape, rate, power = law

        def draw(rng: np.random.Generator, size: int) -> Floats:
            """A Gamma(a) is a Gamma(a + 1) times U^(1 / a), whose logarithm cannot underflow."""
            logs = np.log(rng.gamma(shape + 1, 1 / rate, size)) - rng.exponential(1 / shape, size)
            return np.exp(np.minimum(logs / power, 700))

        return LocalScale(draw, lambda x: (shape * power - 1) * np.log(x) - rate * x**power)
    return law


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

    inclusion: float | Beta | Floats  # or a number for each term
    is_g_prior: bool = False  # whether the slab is Zellner's, which has its own moves


class Chi:
    """A group of d terms shares a chi variable with d + 1 degrees of freedom."""


class Net(NamedTuple):
    """The variances that make an elastic net: see `engines/gibbs/kernels/net.py`."""

    l1_ratio: float


@dataclass(frozen=True, eq=False)
class Mixture:
    """w[j] ~ N(0, (scale local[j] / divisors[j])^2), times sigma if `relative`.

    The local scales are independent, each with the law `local`, or all 1 if that is None.
    A list of laws stands for their product. With a `shape`, which is a NumPyro distribution,
    `local` is a function from that learned number to the law.
    Terms with the same label in `groups` share one, or with a `group_scale` each has its own, times
    one for its group under that law. With several responses or classes, `by_term`
    says whether a term's coefficients all share one, or each has its own.
    A `sparse` prior is one that shrinks most terms to nearly nothing: its draws also hold
    the local scales, and the engine spends more effort on trading one term for another.

    With a `slab`, the law of one more scale c, the product s = scale local[j] is replaced by
    (s^-2 + c^-2)^-1/2.
    """

    scale: Setting
    relative: bool | None
    divisors: Floats
    local: Any = None  # a LocalScale, HalfT or GammaPower, a list of those, a Spike, Chi or Net
    sparse: bool = False
    slab: GammaPower | None = None
    groups: Ints | None = None
    shape: Distribution | None = None
    # From the draws of `scale` and `local_scale` to those of the variables that stand for them.
    sites: Callable[[np.random.Generator, dict[str, Floats]], dict[str, Floats]] | None = None
    by_term: bool | None = None
    group_scale: HalfT | GammaPower | None = None

    @property
    def shares(self) -> bool:
        """Whether groups of terms share a local scale."""
        return self.groups is not None and self.group_scale is None

    def laws(self, shape: float = 1.0) -> tuple[Any, ...]:
        """Return the laws whose product is a local scale, at this value of any shape."""
        local = self.local if self.shape is None else self.local(shape)
        return tuple(local) if type(local) in (list, tuple) else (local,)

    @property
    def has_simple_laws(self) -> bool:
        """Whether `as_local_scale` takes each of its `laws`."""
        if self.shape is not None and not callable(self.local):
            return False
        return all(type(law) in (LocalScale, HalfT, GammaPower) for law in self.laws())

    def group_of_each(self, size: int, width: int = 1) -> Ints:
        """Return each coefficient's group, numbered from 0, for terms that each have `width`."""
        if not (self.shares or self.by_term):
            return np.arange(size * width)
        labels: Any = self.groups if self.shares else np.arange(size)
        return np.unique(labels, return_inverse=True)[1].repeat(width)
