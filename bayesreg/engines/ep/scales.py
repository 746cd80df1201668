"""What a regression learns beside its coefficients, as one vector with no bounds."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln, expit, log_expit

from bayesreg import hyper
from bayesreg.arrays import Floats
from bayesreg.hyper import HalfT, Setting
from bayesreg.priors.mixture import Beta
from bayesreg.regression import Regression
from bayesreg.threads import running_jax

_GRID = np.linspace(-60, 60, 601)


class _Unknown(NamedTuple):
    """A number is `lower` plus an exponential, or a logistic share of the way up to `upper`."""

    name: str
    law: Setting  # or None, if it is flat
    lower: float = 0.0
    upper: float = np.inf
    typical: float | None = None

    @classmethod
    def of(cls, name: str, law: Setting, typical: float | None = None) -> "_Unknown":
        if isinstance(law, HalfT):
            return cls(name, law, typical=typical)
        if isinstance(law, hyper.Uniform):
            return cls(name, law, *law, typical)
        law = hyper.as_distribution(law)
        ends = law.support.lower_bound, getattr(law.support, "upper_bound", np.inf)
        return cls(name, law, float(ends[0]), float(ends[1]), typical)

    def value(self, z: Floats) -> Floats:
        span = self.upper - self.lower
        return self.lower + (np.exp(z) if np.isinf(span) else span * expit(z.clip(-30, 30)))

    def log_density(self, z: Floats) -> Floats:
        law, span = self.law, self.upper - self.lower
        if isinstance(law, Beta | hyper.Uniform):
            a, b = law if isinstance(law, Beta) else (1, 1)
            return a * log_expit(z) + b * log_expit(-z) - betaln(a, b)
        slope = z if np.isinf(span) else np.log(span) + log_expit(z) + log_expit(-z)
        if isinstance(law, HalfT):
            kernel = -(law.df + 1) / 2 * np.log1p((np.exp(z) / law.scale) ** 2 / law.df)
            return slope + kernel + np.log(2 / law.scale / law.df**0.5) - betaln(0.5, law.df / 2)
        if law is None:
            return slope
        with running_jax():
            return slope + np.fmax(law.log_prob(self.value(z)), -np.inf)

    def start(self) -> float:
        """Return about where it is `typical`, or else where its prior peaks."""
        if self.typical is None or not self.lower < self.typical < self.upper:
            return _GRID[np.argmax(self.log_density(_GRID))]
        return float(np.interp(self.typical, self.value(_GRID), _GRID))


class Scales:
    """The family's parameters, the priors' scales, and the random effects' covariances."""

    def __init__(self, dense: Regression) -> None:
        self.dense, self.unknowns = dense, list(_unknowns(dense))
        self.names = np.array([unknown.name for unknown in self.unknowns], dtype=str)

    def values(self, z: Floats) -> dict[str, Any]:
        """Return the scales by site, from an array whose last axis is the vector."""
        each = [x.value(z[..., j]) for j, x in enumerate(self.unknowns)]
        values = np.reshape(each, (-1, *z.shape[:-1]))
        named = {x.name: np.moveaxis(values[self.names == x.name], 0, -1) for x in self.unknowns}
        vectors = self.dense.likelihood.nuisance
        return {name: v if name in vectors else v[..., 0][()] for name, v in named.items()}

    def log_prior(self, z: Floats) -> Floats:
        return sum((x.log_density(z[:, j]) for j, x in enumerate(self.unknowns)), np.zeros(len(z)))

    def starts(self) -> list[Floats]:
        """A prior that is too narrow for an effect gives sigma two modes, a low and a high one."""
        start, is_sigma = np.array([x.start() for x in self.unknowns]), self.names == "sigma"
        narrow = (
            b.prior.may_be_too_narrow and not b.prior.flat(b).all() for b in self.dense.blocks
        )
        return [start, start - 5 * is_sigma] if is_sigma.any() and any(narrow) else [start]


def _unknowns(dense: Regression) -> Iterator[_Unknown]:
    likelihood = dense.likelihood
    laws, guesses = likelihood.hyperpriors(), likelihood.first_guess()
    for name in likelihood.learned:
        yield _Unknown.of(name, laws[name], guesses[name])
    for name, values in likelihood.nuisance.items():
        for typical in values:
            law = hyper.Gamma(2.0, 2 / typical).distribution() if likelihood.proper else None
            yield _Unknown(name, law, typical=typical)
    for block in (block for block in dense.blocks if block.prior.learns_scale):
        yield _Unknown.of(block.site("scale"), vars(block.prior)["scale"])
    for random in dense.random:
        for name in random.learned:
            if name in random.scales:
                yield _Unknown.of(name, random.scales[name])
            else:
                yield _Unknown(name, random.partials[name], -1.0, 1.0)
