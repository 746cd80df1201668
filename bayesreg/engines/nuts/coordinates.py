"""Chooses a regression's whitening, from the curvature of its likelihood near the mode."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.engines.model import Scales, has_local_scales, is_whitened, support
from bayesreg.engines.nuts.effects import EffectsMap
from bayesreg.engines.nuts.whitening import Diagonal, Free, Local, Spectral, Triangular
from bayesreg.families.gaussian import Gaussian
from bayesreg.hyper import Distribution
from bayesreg.priors import Block, Prior
from bayesreg.proximal import solve
from bayesreg.proximal.columns import triangular
from bayesreg.regression import Regression, estimates, scales
from bayesreg.regression.random_block import RandomBlock

# Beyond this many coefficients a Cholesky factor at every step costs more than it saves.
MOST_TO_FACTOR = 128

# A block's latent sites, and the distribution of its w at some value of those.
Probed = tuple[dict[str, Floats], Distribution]


class Coordinates(NamedTuple):
    """The map from u to theta. Its arrays have a leading axis for the column of eta.

    theta falls into three parts, in this `order`, and each is placed given those after it: the
    `free` coefficients, the largest block that has a single scale, and the `rest`. Beside random
    effects a small theta is all in the rest, and its likelihood is in `rows`, which follow them.
    """

    free: Free
    spectral: Spectral | None
    rest: Triangular | Diagonal | None
    stretch: Floats  # of the prior variances
    order: Ints
    bases: list[Floats | None]  # by block
    effects: EffectsMap | None
    rows: Floats | None
    axes: Floats | None  # if given, the arrays are for the columns of theta times these
    dispersion: Floats | None  # sigma^2 as a line in a learned dispersion: its intercept and slope
    curvature: Floats  # the likelihood's in each coefficient alone, times sigma^2

    def __call__(
        self, u: Traced, z: list[Traced], dense: Regression, given: Scales
    ) -> tuple[Traced, list[Traced], Traced]:
        """Return theta and the random effects, and the log of the Jacobian and of their prior."""
        sigma, roots = given.noise.get("sigma", 1.0), [block.root(jnp) for block in given.random]
        if self.dispersion is not None:
            sigma = jnp.sqrt(self.dispersion[0] + self.dispersion[1] * given.noise["dispersion"])
        if self.effects is None:
            theta, log_det = self._theta(u, dense.blocks, given.priors, sigma, None)
            effects = [block.coloured(x, jnp) for block, x in zip(given.random, z, strict=True)]
            return theta, effects, log_det - sum(jnp.sum(standard**2) for standard in z) / 2
        rows = None if self.rows is None else self.effects.reweight(self.rows, roots, sigma)
        theta, log_det = self._theta(u, dense.blocks, given.priors, sigma, rows)
        effects, more = self.effects(z, dense.X @ theta, dense, roots, sigma)
        return theta, effects, log_det + more

    def _theta(
        self,
        u: Traced,
        blocks: tuple[Block, ...],
        priors: list[Distribution],
        sigma: Traced,
        moving: Traced | None,
    ) -> tuple[Traced, Traced]:
        """Return theta, and the log of the Jacobian, from u of shape (k, columns)."""
        variance = jnp.full(u.shape, jnp.inf)
        for block, prior in zip(blocks, priors, strict=True):
            variance = variance.at[:, block.columns].set(_variances(prior, block))
        if self.axes is not None:
            variance = jnp.broadcast_to(variance.mean(axis=0), u.shape)
        first = self.free.center.shape[1]
        last = first + (0 if self.spectral is None else self.spectral.sd.shape[1])

        def one(parts: Any, u: Traced, variance: Traced) -> tuple[Traced, Traced]:
            free, spectral, rest, stretch = parts
            variance, c, log_det = variance[self.order] * stretch, u[last:], 0.0
            if rest is not None:
                rows = jnp.zeros((0, len(c) + 1)) if moving is None else moving
                rows = rows if spectral is None else spectral.marginal(variance[first], sigma)
                c, log_det = rest(c, variance[last:], sigma, rows)
            if spectral is not None:
                block, more = spectral(u[first:last], variance[first], sigma, c)
                c, log_det = jnp.concatenate([block, c]), log_det + more
            flat, more = free(u[:first], c, sigma)
            return jnp.zeros_like(u).at[self.order].set(jnp.concatenate([flat, c])), log_det + more

        c, log_det = jax.vmap(one)(self[:4], u, variance)
        theta = c.T if self.axes is None else c.T @ self.axes.T
        for block, basis in zip(blocks, self.bases, strict=True):
            if basis is not None:
                theta = theta.at[block.columns].set(basis @ theta[block.columns])
        return theta, log_det.sum()


class Near(NamedTuple):
    """A point near the mode, and the likelihood there as in `Regression.normal_approximation`."""

    theta: Floats
    unshrunk: Floats  # a first fit, which owes nothing to the priors
    noise: dict[str, Any]
    pairs: list[tuple[Floats, Floats]]
    effects: EffectsMap | None = None
    random: tuple[RandomBlock, ...] = ()  # at their estimates


def near_mode(dense: Regression) -> Near:
    """Return the mode at fixed scales, or a first fit. One eta's effects are integrated out."""
    # Half an observation more of each kind keeps any intercept finite.
    y = dense.family.smoothed(dense.likelihood.y, dense.likelihood.n)
    likelihood = replace(dense.likelihood, y=y)
    is_plain = not (dense.random or likelihood.predictors)
    if dense.shape[1] > 1 or is_plain or any(block.structure for block in dense.random):
        theta, unshrunk, noise = _first_mode(replace(dense, likelihood=likelihood, random=()))
        return Near(theta, unshrunk, noise, dense.normal_approximation(theta, noise))
    # A narrow prior would inflate the sds. One without a scale counts as flat here.
    blocks = tuple(
        replace(b, prior=Prior()) if b.prior.may_be_too_narrow else b for b in dense.blocks
    )
    marginal = estimates.marginal_likelihood(replace(dense, likelihood=likelihood, blocks=blocks))
    fitted = marginal.dense.given(scales.maximise(marginal, 0.03 / likelihood.n))
    point = scales.point_of(fitted)
    noise = dict(point.noise)
    if not dense.random:
        theta = np.linalg.lstsq(np.asarray(dense.X), marginal.fit(point))[0]
        return Near(theta, theta, noise, dense.normal_approximation(theta, noise))
    roots = [block.root() for block in point.random]
    effects, rows = EffectsMap.of(dense, marginal.fit(point), noise, roots)
    plain = replace(likelihood, y=rows[:, -1:], offset=None, weights=None, precisions=None)
    settings = {"sigma": noise.get("sigma", 1.0)}
    plain = replace(plain, family=Gaussian(), predictors=(), settings=settings)
    theta, unshrunk, _ = _first_mode(replace(dense, X=rows[:, :-1], likelihood=plain, random=()))
    return Near(theta, unshrunk, noise, [(rows[:, :-1], rows[:, -1])], effects, fitted.random)


def _first_mode(dense: Regression) -> tuple[Floats, Floats, dict[str, Any]]:
    """The whitening takes a Newton step from here on all the rows, so some of them will do."""
    dense = estimates.thinned(dense) or dense
    first, noise = estimates.first_fit(dense)
    fixed = dense.fixed(noise)
    penalty, lam = fixed.penalty(), fixed.lam(fixed.rest)
    if penalty is None or lam is None:
        return first, first, noise
    return fixed.theta(solve(fixed.problem(penalty), lam)), first, noise


def choose_coordinates(dense: Regression, near: Near, probed: list[Probed]) -> Coordinates:
    """Return the map that suits the posterior near the mode."""
    theta, _, noise, pairs, effects, _ = near
    axes = dense.class_axes(theta)
    if axes is not None and any(is_whitened(name) for sites, _ in probed for name in sites):
        # Each class has its own local scales, which a rotation would mix.
        axes, pairs = None, dense.normal_approximation(theta, noise, by_class=True)
    theta = theta if axes is None else theta @ axes
    curvature = np.array([np.einsum("ij,ij->j", A, A) for A, _ in pairs])
    center, bases = theta.T.copy(), [block.prior.basis(block) for block in dense.blocks]
    variance, lower, upper = (np.full(center.shape, end) for end in (np.inf, -np.inf, np.inf))
    is_fixed, single = np.zeros(len(theta), dtype=bool), np.arange(0)
    for block, basis, (sites, prior) in zip(dense.blocks, bases, probed, strict=True):
        at = block.columns
        if basis is not None:
            center[:, at] = np.linalg.solve(basis, theta[at]).T
            pairs = [(_in_basis(A, at, basis), t) for A, t in pairs]
        lower[:, at], upper[:, at] = (end.reshape(len(at), -1).T for end in support(prior, block))
        variance[:, at], is_fixed[at] = _variances(prior, block), not sites
        proper = at[np.isfinite(variance[0, at])]
        unbounded = np.isinf([lower[:, at], upper[:, at]]).all()
        if unbounded and not has_local_scales(sites) and len(proper) > len(single):
            single = proper
    bounded = (np.isfinite(lower) | np.isfinite(upper)).any(axis=0)
    part = np.where(np.isinf(variance[0]) & ~bounded, 0, 2)
    if follows := effects is not None and len(theta) <= MOST_TO_FACTOR:
        part[:], single = 2, single[:0]
    part[single] = 1
    # A coefficient that presses on its bound is placed before those that follow it: it goes last.
    room = np.minimum(center - lower, upper - center)[-1] * np.linalg.norm(pairs[-1][0], axis=0)
    order, first, size = np.lexsort((-room, part)), int(np.sum(part == 0)), len(single)

    def one(column: int, A: Floats, t: Floats) -> tuple[Any, ...]:
        R = triangular(np.column_stack([A[:, order], t]))
        known = (values[column, order[first:]] for values in (center, variance, lower, upper))
        local = Local(R[first:, first:-1], R[first:, -1], *known)
        stretch = np.where(is_fixed[order[first:]], _stretch(local, noise.get("sigma", 1.0)), 1.0)
        local = local._replace(variance=local.variance * stretch, R=local.R * (not follows))
        spectral, local = Spectral.of(local, size) if size else (None, local)
        kind = Triangular if len(local.center) <= MOST_TO_FACTOR else Diagonal
        bounds = (local.lower, local.upper) if bounded.any() else None
        rest = kind.of(local, bounds) if len(local.center) else None
        return Free.of(R[:first]), spectral, rest, np.append(np.ones(first), stretch)

    parts = [one(column, *pair) for column, pair in enumerate(pairs)]
    free, spectral, rest, stretch = jax.tree.map(lambda *leaves: np.stack(leaves), *parts)
    rows = np.column_stack([pairs[0][0][:, order], pairs[0][1]]) if follows else None
    line = _dispersion_line(dense, near) if "dispersion" in dense.likelihood.learned else None
    return Coordinates(
        free, spectral, rest, stretch, order, bases, effects, rows, axes, line, curvature
    )


def _dispersion_line(dense: Regression, near: Near) -> Floats:
    """A dispersion adds to the variance of each row's eta, so it can be followed as sigma is."""
    likelihood, fitted = dense.likelihood, near.noise["dispersion"]
    h = likelihood.working(dense.eta(near.unshrunk), near.noise)[0]
    share = min(fitted * h.sum() / (likelihood.n * h.shape[1]), 1.0)
    return np.array([1 - share, share / fitted])


def _in_basis(A: Floats, columns: Ints, basis: Floats) -> Floats:
    A = A.copy()
    A[:, columns] = A[:, columns] @ basis
    return A


def _variances(prior: Distribution, block: Block) -> Traced:
    """Return the variances, as (k, terms). If a proper one has none, its scale stands in."""
    while hasattr(prior, "base_dist") and not _has_variance(prior):
        prior = prior.base_dist
    variance = getattr(prior, "scale", block.unit) ** 2
    if _has_variance(prior):
        variance = jnp.where(jnp.isfinite(prior.variance), prior.variance, variance)
    variance = jnp.broadcast_to(variance, block.shape).reshape(block.size, -1)
    return jnp.where(block.prior.flat(block), jnp.inf, variance.T)


def _has_variance(prior: Distribution) -> bool:
    try:
        return prior.variance is not None
    except NotImplementedError:
        return False


def _stretch(local: Local, sigma: float) -> Floats:
    """Return how much wider than its variance a fixed prior is, where the data hold a coefficient.

    At the mode the prior's slope balances the likelihood's, g, so the normal prior with the same
    mode has variance c / g. In a Laplace prior's tail that is far more than its own.
    """
    slope = local.R.T @ (local.t - local.R @ local.center) / sigma**2
    with np.errstate(divide="ignore", invalid="ignore"):
        matched = np.abs(local.center / slope) / local.variance
    return np.fmax(1, np.fmin(matched, np.abs(local.center) / np.sqrt(local.variance)))
