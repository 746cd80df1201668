"""The contract between a prior and the engines."""

import copy
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import stdtrit

from bayesreg import hyper
from bayesreg.arrays import Bools, Floats, Traced
from bayesreg.errors import InputError
from bayesreg.hyper import Distribution, HalfT, Setting
from bayesreg.priors.block import Block
from bayesreg.proximal import Penalty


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
    # The density and the penalty in plain text, for reports.
    equation: ClassVar[str] = ""

    def distribution(self, block: Block, sigma: Traced) -> Distribution:
        """The NumPyro distribution of w, after `numpyro.sample` for any variables of its own.

        `block` holds the penalised terms, and the result must broadcast to `block.shape`.
        `sigma` is the noise scale, or 1 in a family without one.
        """
        raise InputError(f"{self.name} has no density for NUTS or NumPyro. Use sampler='gibbs'.")

    def penalty(self, block: Block) -> Penalty | None:
        """R(w), if the prior has a mode. Here `block` also holds the terms whose factor is 0."""
        return None

    def mixture(self, block: Block) -> Any:
        """The prior as a mixture of normals, if the Gibbs engine can take it."""
        return None

    def resolve(self, block: Block) -> Self:
        """The prior with its defaults settled for these penalised terms, or an InputError."""
        return self

    def basis(self, block: Block) -> Floats | None:
        """B in w = B c, if the prior treats the entries of c alike, and not those of w."""
        return None

    def flat(self, block: Block) -> Bools:
        """The entries of c (of w, without a basis) along which the density has infinite mass."""
        return np.zeros(block.size, dtype=bool)

    def tail_index(self) -> float:
        """Once resolved, the order from which several coefficients together have no moments."""
        return hyper.tail_index(getattr(self, "scale", None))

    def face(self, w: Floats, response: int, block: Block) -> Floats:
        """Columns that span the coefficients with the same structure as one response's mode.

        `w` is terms by responses, and `block` is as for `penalty`. A refit stays in this span.
        """
        return unit_columns((w[:, response] != 0) | (block.factors == 0))

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def has_distribution(self) -> bool:
        return type(self).distribution is not Prior.distribution

    def settings(self) -> dict[str, str]:
        """Each setting in words, such as `{"scale": "~ half-t(3, 1)"}`."""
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
    is the penalised fit at lam = sigma^2 / (n scale^power).
    """

    scale: Setting = None
    relative: bool | None = field(default=None, kw_only=True)

    power: ClassVar[int] = 1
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
        return resolved.given_scale(scale * sigma if resolved.relative else scale, block)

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

    def scale_for(self, sd: float, block: Block) -> float:
        """Return the scale at which the root mean square of the coefficients is typically `sd`."""
        return sd

    def settings(self) -> dict[str, str]:
        return {"scale / sigma" if self.relative else "scale": hyper.describe(self.scale)}

    def lam(self, scale: float, sigma: float, n: float) -> float:
        """The lambda whose penalised fit is the mode, when `scale` takes this value."""
        return sigma**2 / (n * (scale * sigma if self.relative else scale) ** self.power)

    def at(self, lam: float, sigma: float, n: float) -> Self:
        """The prior, with a fixed absolute scale, whose mode is the penalised fit at `lam`."""
        return self.with_values(scale=(sigma**2 / (n * lam)) ** (1 / self.power), relative=False)


def unit_columns(chosen: Bools) -> Floats:
    """These columns of the identity matrix."""
    return (np.arange(len(chosen))[:, None] == np.flatnonzero(chosen)).astype(float)
