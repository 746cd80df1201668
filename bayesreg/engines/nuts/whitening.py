"""Coordinates u in which the coefficients are nearly independent standard normals.

Take the likelihood to be normal, exp(-|t - R c|^2 / (2 sigma^2)), and the prior to be normal with
its true variances. Then c given the scales is normal, with a mean m and a covariance C C', and
c = m + C u. Because m and C follow the scales, neither correlated columns nor the funnel between
a scale and its coefficients reaches the sampler. The approximations only choose the coordinates:
the density stays exact.

Each map here is for one column of eta. It returns c, and log |dc / du| up to a constant.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax.nn import log_sigmoid, softplus
from jax.scipy.linalg import solve_triangular

from bayesreg.arrays import Floats, Traced

_FAR = 1e100
# The lower and the upper end of each coefficient's range, unless all are infinite.
Bounds = tuple[Floats, Floats] | None


class Local(NamedTuple):
    """What is known near the mode about the coefficients that have a prior or a bound."""

    R: Floats
    t: Floats
    center: Floats
    variance: Floats  # of the prior, at some value of its scales
    lower: Floats
    upper: Floats


class Spectral(NamedTuple):
    """For variances that are all one multiple of fixed ones: a single SVD serves every multiple.

    C is the symmetric root, so u keeps the axes along which a Laplace prior has its kinks. Other
    coefficients, with scales of their own, are placed first, with these integrated out. That only
    damps the likelihood along each singular vector, so it too needs no new factorisation.
    """

    sd: Floats
    V: Floats
    singular: Floats
    coupling: Floats  # the other columns and t, along the left singular vectors

    @classmethod
    def of(cls, local: Local, size: int) -> tuple["Spectral", Local]:
        """Return the map of the first `size` coefficients, and what they cannot explain."""
        sd, others = np.sqrt(local.variance[:size]), np.column_stack([local.R[:, size:], local.t])
        U, singular, Vt = np.linalg.svd(local.R[:, :size] * sd, full_matrices=False)
        left = others - U @ (coupling := U.T @ others)
        rest = Local(left[:, :-1], left[:, -1], *(values[size:] for values in local[2:]))
        return cls(sd, Vt.T, singular, coupling), rest

    def marginal(self, variance: Traced, sigma: Traced) -> Traced:
        """Return the rows [R t] that these coefficients, integrated out, leave to the others."""
        signal = variance * (self.singular / (self.sd[0] * sigma)) ** 2
        return self.coupling / jnp.sqrt(1 + signal)[:, None]

    def __call__(
        self, u: Traced, variance: Traced, sigma: Traced, others: Traced
    ) -> tuple[Traced, Traced]:
        """`variance` is that of the first coefficient."""
        unseen = self.V.shape[0] - self.V.shape[1]
        multiple = jnp.sqrt(variance) / self.sd[0]
        root = ((self.singular / sigma) ** 2 + multiple**-2) ** -0.5
        pull = self.singular * (self.coupling[:, -1] - self.coupling[:, :-1] @ others)
        along = u @ self.V
        seen = root * along + (root / sigma) ** 2 * pull
        c = self.V @ (seen - multiple * along) + multiple * u if unseen else self.V @ seen
        return self.sd * c, jnp.sum(jnp.log(root)) + unseen * jnp.log(multiple)


class Triangular(NamedTuple):
    """For any variances: a Cholesky factor at every step.

    Under bounds the coefficients are placed one at a time, from the last, each inside its bounds
    and given those before it, as in the GHK simulator.
    """

    hessian: Floats
    pull: Floats
    bounds: Bounds

    @classmethod
    def of(cls, local: Local, bounds: Bounds) -> "Triangular":
        return cls(local.R.T @ local.R, local.R.T @ local.t, bounds)

    def __call__(
        self, u: Traced, variance: Traced, sigma: Traced, rows: Traced
    ) -> tuple[Traced, Traced]:
        """`rows` are further rows [R t] of the likelihood."""
        more = rows[:, :-1].T @ rows
        hessian, pull = (self.hessian + more[:, :-1]) / sigma**2, self.pull + more[:, -1]
        L = jnp.linalg.cholesky(hessian + jnp.diag(1 / variance + 1e-13 * jnp.diag(hessian)))
        shifted = u + solve_triangular(L, pull / sigma**2, lower=True)
        if self.bounds is None:
            return solve_triangular(L, shifted, lower=True, trans=1), -jnp.log(jnp.diag(L)).sum()

        def place(c: Traced, entry: Traced) -> tuple[Traced, Traced]:
            j, column, target, u_j, lower, upper = entry
            mean = (target - u_j - column @ c) / column[j]
            value, log_slope = confine(u_j, mean, 1 / column[j], lower, upper)
            return c.at[j].set(value), log_slope

        entries = (jnp.arange(len(u)), L.T, shifted, u, *self.bounds)
        c, log_slopes = jax.lax.scan(place, jnp.zeros_like(u), entries, reverse=True)
        return c, log_slopes.sum()


class Diagonal(NamedTuple):
    """For too many coefficients to factor at every step: each is whitened given the others."""

    curvature: Floats
    center: Floats
    bounds: Bounds

    @classmethod
    def of(cls, local: Local, bounds: Bounds) -> "Diagonal":
        return cls(np.sum(local.R**2, axis=0), local.center, bounds)

    def __call__(
        self, u: Traced, variance: Traced, sigma: Traced, rows: Traced
    ) -> tuple[Traced, Traced]:
        curvature = (self.curvature + jnp.sum(rows[:, :-1] ** 2, axis=0)) / sigma**2
        precision = curvature + 1 / variance
        mean, sd = self.center * curvature / precision, precision**-0.5
        if self.bounds is None:
            return mean + sd * u, jnp.log(sd).sum()
        c, log_slopes = confine(u, mean, sd, *self.bounds)
        return c, log_slopes.sum()


class Free(NamedTuple):
    """The coefficients with a flat prior and no bound, given all the others."""

    center: Floats
    slope: Floats
    root: Floats

    @classmethod
    def of(cls, rows: Floats) -> "Free":
        """From the leading rows of the triangular factor of [free columns, other columns, t]."""
        count = len(rows)
        root = scipy.linalg.solve_triangular(rows[:, :count], np.eye(count))
        return cls(root @ rows[:, -1], root @ rows[:, count:-1], root)

    def __call__(self, u: Traced, others: Traced, sigma: Traced) -> tuple[Traced, Traced]:
        return self.center - self.slope @ others + sigma * self.root @ u, len(u) * jnp.log(sigma)


def confine(
    u: Traced, mean: Traced, sd: Traced, lower: Traced, upper: Traced
) -> tuple[Traced, Traced]:
    """A smooth stand-in for the quantile map from N(0, 1) to a truncated N(mean, sd^2).

    Far from the bounds it is mean + sd u. If the mean lies k sds outside them, the truncated
    normal is an exponential with rate k at the nearer bound, and the map shrinks to match.
    """

    def standardise(bound: Traced, otherwise: float) -> Traced:
        finite = jnp.isfinite(bound)
        return jnp.where(finite, (jnp.where(finite, bound, 0.0) - mean) / sd, otherwise)

    a, b = standardise(lower, -_FAR), standardise(upper, _FAR)
    nearest = _soft_clip(0.0, a, b)
    rate = jnp.sqrt(1 + nearest**2)
    a, b = rate * (a - nearest), rate * (b - nearest)
    log_slope = log_sigmoid(u - a) + log_sigmoid(b - u) + jnp.log(-jnp.expm1(a - b))
    value = mean + sd * (nearest + _soft_clip(u, a, b) / rate)
    return jnp.clip(value, lower, upper), log_slope + jnp.log(sd / rate)


def _soft_clip(u: Traced, a: Traced, b: Traced) -> Traced:
    return u + softplus(a - u) - softplus(u - b)
