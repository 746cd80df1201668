"""The contract between a prior and the engines."""

import copy
import math
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import stdtrit

from bayesreg import hyper
from bayesreg.arrays import Bools, Floats, Traced
from bayesreg.errors import InputError, listing
from bayesreg.hyper import Distribution, HalfT, Setting
from bayesreg.priors.block import Block
from bayesreg.priors.mixture import Mixture
from bayesreg.proximal import Penalty

# A subclass states its density by defining any one of these.
_DENSITY_METHODS = {"distribution", "given_scale", "given_sigma"}


class Prior:
    """A prior on the coefficients w of the standardised columns.

    A subclass declares what it has, and gets the engines that need no more than that:

    - `distribution` gives NUTS, `numpyro_model` and `calibrate`;
    - `penalty` gives `map`, `path` and `cross_validate`;
    - `mixture` gives the Gibbs engine.
    """

    # The default for NUTS.
    target_accept: ClassVar[float] = 0.85
    # The attributes whose values may change without a new compilation.
    traced: ClassVar[tuple[str, ...]] = ()
    # Whether the prior is on the scale of the user's columns unless they ask otherwise.
    standardize: ClassVar[bool] = True
    # Whether its penalty has a lambda, and so a path.
    has_lambda: ClassVar[bool] = True
    # Whether all its variables are continuous, as NUTS needs.
    continuous: ClassVar[bool] = True
    # Whether its tails are light enough for w to have a mean.
    has_mean: ClassVar[bool] = True
    # Whether its density levels off far from zero, so that it has infinite mass and no normaliser.
    flat_tails: ClassVar[bool] = False
    # Whether its penalty reads `block.error_variance`, so that a mode must fix sigma.
    penalty_needs_sigma: ClassVar[bool] = False
    # Whether its mode sets coefficients to exactly zero.
    selects: ClassVar[bool] = False
    # For reports: the density in symbols, and the words that follow "The ... prior".
    equation: ClassVar[str] = ""
    description: ClassVar[str] = ""

    def distribution(self, block: Block, sigma: Traced) -> Distribution:
        """Return w's NumPyro distribution, after `numpyro.sample` for any variables of its own.

        `block` holds the prior's terms, and the result must broadcast to `block.shape`.
        `sigma` is the noise scale, or 1 in a family without one.
        """
        raise InputError(f"{self.name} has no density for NUTS or NumPyro. Use sampler='gibbs'.")

    def augmented(self, block: Block, sigma: Traced) -> Distribution:
        """Return the same prior as `distribution`, through any further variables that help NUTS.

        The draws leave out those whose names begin with the word "whitened".
        """
        return self.distribution(block, sigma)

    def penalty(self, block: Block) -> Penalty | None:
        """Return R(w), if the prior has a mode."""
        return None

    def mixture(self, block: Block) -> Mixture | None:
        """Return the prior as a mixture of normals, if the Gibbs engine can take it."""
        return None

    def resolve(self, block: Block) -> Self:
        """Return the prior with its defaults settled for these terms, or raise an InputError."""
        return self

    def basis(self, block: Block) -> Floats | None:
        """Return B in w = B c, if the prior treats the entries of c alike, and not those of w."""
        return None

    def flat(self, block: Block) -> Bools:
        """Mark the entries of c (of w, without a basis) along which the prior has infinite mass."""
        return np.zeros(block.size, dtype=bool)

    def tail_index(self) -> float:
        """Return the order from which the joint moments of w are infinite, at a fixed scale."""
        return math.inf

    def refit_basis(self, w: Floats, response: int) -> Floats:
        """Return columns that span the coefficients with the structure of one response's mode.

        `w` has shape (terms, responses). A refit stays in this span.
        """
        return (np.arange(len(w))[:, None] == np.flatnonzero(w[:, response])).astype(float)

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def learns_scale(self) -> bool:
        return hyper.is_learned(getattr(self, "scale", 1.0))

    @property
    def may_be_too_narrow(self) -> bool:
        """Whether the noise may absorb an effect for it. A default scale grows to suit any."""
        return not hyper.is_default(getattr(self, "scale", None))

    @property
    def has_distribution(self) -> bool:
        return type(self).distribution is not Prior.distribution

    @property
    def has_nuts(self) -> bool:
        return self.has_distribution and self.continuous

    @property
    def has_path(self) -> bool:
        return self.has_lambda and type(self).penalty is not Prior.penalty

    def overrides_density(self, method: str) -> bool:
        """Return whether a subclass has a density of its own, but inherits this method."""
        for kind in type(self).__mro__:
            if method in vars(kind):
                break
            if _DENSITY_METHODS & set(vars(kind)):
                return True
        return False

    def centre(self, block: Block) -> Floats | None:
        """Return each term's centre, if the prior has a `loc`. It then works in the user's units.

        The engines see w less the centre, so the other methods describe a prior about 0.
        """
        return None

    def settings(self) -> dict[str, str]:
        """Return each setting in words, such as `{"scale": "~ half-t(3, 1)"}`."""
        return {}

    def with_values(self, **values: Any) -> Self:
        """A copy with other attributes. They are not checked, so they may be JAX tracers."""
        changed = copy.copy(self)
        for name, value in values.items():
            object.__setattr__(changed, name, value)
        return changed


@dataclass(frozen=True)
class ScaledPrior(Prior):
    """A prior with one overall scale: a number, a NumPyro distribution, or None (learned).

    With `relative=True` the scale is multiplied by sigma. By default None is relative, and a
    number or a distribution is absolute. None stands for a half-t hyperprior under which the
    median R^2 is about 0.4, however many terms there are.

    If it has a penalty, its density is proportional to exp(-R(w) / scale^power), and its mode
    is the penalised fit at lam = steepness sigma^2 / (n scale^power).
    """

    scale: Setting = None
    relative: bool | None = field(default=None, kw_only=True)

    power: ClassVar[float] = 1
    # The slope of -log p at 0 and scale 1, where that is not the penalty's.
    steepness: ClassVar[float] = 1.0
    traced: ClassVar[tuple[str, ...]] = ("scale",)
    # The degrees of freedom of the default half-t hyperprior.
    tail: ClassVar[float] = 3.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", hyper.checked("scale", self.scale))
        if self.relative not in (None, True, False):
            raise InputError(f"relative must be True, False or None, not {self.relative!r}.")

    def given_scale(self, scale: Traced, block: Block) -> Distribution:
        """The distribution of w at this absolute scale."""
        raise InputError(f"{self.name} defines no given_scale(), so it has no density.")

    def distribution(self, block: Block, sigma: Traced) -> Distribution:
        resolved = self if self.scale is not None else self.resolve(block)
        scale = hyper.sample("scale", resolved.scale)
        return resolved.given_sigma(scale * sigma if resolved.relative else scale, block, sigma)

    def given_sigma(self, scale: Traced, block: Block, sigma: Traced) -> Distribution:
        """The same, for a prior whose shape depends on sigma as well."""
        return self.given_scale(scale, block)

    def resolve(self, block: Block) -> Self:
        if self.scale is not None:
            return self.with_values(relative=bool(self.relative))
        if self.relative is False:
            raise InputError(
                "A learned scale with relative=False has no default that suits every unit of y. "
                "Give scale a NumPyro distribution, or leave relative out."
            )
        median = self.scale_for(block.typical_sd * block.y_sd, block) / block.y_sd
        hyperprior = HalfT(self.tail, float(median / stdtrit(self.tail, 0.75)))
        return self.with_values(scale=hyperprior, relative=True)

    @property
    def has_distribution(self) -> bool:
        return any(getattr(type(self), x) is not getattr(ScaledPrior, x) for x in _DENSITY_METHODS)

    @property
    def learned_settings(self) -> list[str]:
        return ["scale"] if self.learns_scale else []

    def with_fixed(self, **values: Any) -> Self:
        """Return the prior with its scale at this value, and any other learned setting held."""
        return self.with_values(**values)

    def scale_for(self, sd: float, block: Block) -> float:
        """Return the scale at which the root mean square of the coefficients is typically `sd`."""
        return sd

    def settings(self) -> dict[str, str]:
        return {"scale / sigma" if self.relative else "scale": hyper.describe(self.scale)}

    def lam(self, scale: float, sigma: float, n: float) -> float:
        """The lambda whose penalised fit is the mode, when `scale` takes this value."""
        absolute = scale * sigma if self.relative else scale
        return self.steepness * sigma**2 / (n * absolute**self.power)

    def at(self, lam: float, sigma: float, n: float) -> Self:
        """The prior, with a fixed absolute scale, whose mode is the penalised fit at `lam`."""
        scale = (self.steepness * sigma**2 / (n * lam)) ** (1 / self.power)
        return self.with_fixed(scale=scale, relative=False)


@dataclass(frozen=True)
class LocatedPrior(ScaledPrior):
    """A scaled prior that may have a centre, `loc`: a number, or a dict by term or group.

    With a `loc`, even 0, the prior and its scale are in the user's units.
    """

    loc: Any = field(default=None, kw_only=True)

    def centre(self, block: Block) -> Floats | None:
        if self.loc is None:
            return None
        centre = block.by_term("loc", self.loc, 0.0)
        if not np.isfinite(centre).all():
            raise InputError("loc must be finite.")
        if signed := block.take(centre * block.signs != 0).terms:
            raise InputError(
                f"A prior that is centred away from 0 cannot hold {listing(signed)} to a sign. "
                "Leave the sign out, or use Uniform(lower, upper)."
            )
        return centre

    def settings(self) -> dict[str, str]:
        loc = f"= {self.loc!s}" if np.isscalar(self.loc) else "set by term"
        return ({} if self.loc is None else {"loc": loc}) | super().settings()
