"""Chooses a target's whitening, from the curvature of its likelihood near the mode."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.hyper import Distribution
from bayesreg.sampling.density import support
from bayesreg.sampling.target import Guess, Target
from bayesreg.sampling.whitening import Diagonal, Free, Local, Spectral, Triangular

# Beyond this many coefficients a Cholesky factor at every step costs more than it saves.
MOST_TO_FACTOR = 128


class Coordinates(NamedTuple):
    """The map from u to theta. Its arrays have a leading axis for the response."""

    free: Free
    rest: Spectral | Triangular | Diagonal | None
    order: Ints  # the entries of theta, free ones first
    stretch: Floats  # of the prior variances of the rest
    basis: Floats | None

    def __call__(
        self, u: Traced, target: Target, prior: Distribution | None, sigma: Traced
    ) -> tuple[Traced, Traced]:
        """theta, and the log of the Jacobian, from u of responses by coefficients."""
        count = self.free.center.shape[1]
        variance = jnp.full(u.shape, jnp.inf)
        if prior is not None:
            variance = variance.at[:, target.penalised].set(_variances(prior, target))

        def one(own: Any, u: Traced, variance: Traced) -> tuple[Traced, Traced]:
            free, rest, stretch = own
            c, log_det = u[count:], 0.0
            if rest is not None:
                c, log_det = rest(c, variance[self.order[count:]] * stretch, sigma)
            others, more = free(u[:count], c, sigma)
            return jnp.zeros_like(u).at[self.order].set(
                jnp.concatenate([others, c])
            ), log_det + more

        c, log_det = jax.vmap(one)((self.free, self.rest, self.stretch), u, variance)
        theta = c.T
        if self.basis is not None:
            theta = theta.at[target.penalised].set(self.basis @ theta[target.penalised])
        return theta.reshape(len(theta), *target.y.shape[1:]), log_det.sum()


def coordinates(
    target: Target, guess: Guess, prior: Distribution | None, sites: dict[str, Any]
) -> Coordinates:
    """`prior` is w's distribution at some value of its own `sites`."""
    basis = target.prior.basis(target.block) if prior is not None else None
    X, center = target.X, guess.theta.reshape(len(guess.theta), -1).copy()
    if basis is not None:
        X = X.copy()
        X[:, target.penalised] = X[:, target.penalised] @ basis
        center[target.penalised] = np.linalg.solve(basis, center[target.penalised])
    variance, lower, upper = _limits(target, prior)
    bounded = (np.isfinite(lower) | np.isfinite(upper)).any(axis=0)
    free = np.isinf(variance[0]) & ~bounded
    # A coefficient that presses on its bound is placed before those that follow it: it goes last.
    room = np.minimum(center.T - lower, upper - center.T)[0] * np.linalg.norm(X, axis=0)
    order = np.lexsort((-room, ~free))
    count = int(free.sum())
    local_scales = any(np.size(site) > 1 for site in sites.values())

    def one(response: int, root: Floats, t: Floats) -> tuple[Any, ...]:
        R: Any = np.linalg.qr(np.column_stack([root[:, None] * X[:, order], t]), mode="r")
        own = (part[response, order[count:]] for part in (center.T, variance, lower, upper))
        local = Local(R[count:, count:-1], R[count:, -1], *own)
        stretch = np.ones_like(local.center) if sites else _stretch(local, guess)
        local = local._replace(variance=local.variance * stretch)
        return Free.of(R[:count]), _whitening(local, bool(bounded.any()), local_scales), stretch

    parts = [one(k, *pair) for k, pair in enumerate(_normal_likelihood(target, guess))]
    free_part, rest, stretch = jax.tree.map(lambda *leaves: np.stack(leaves), *parts)
    return Coordinates(free_part, rest, order, stretch, basis)


def _whitening(local: Local, bounded: bool, local_scales: bool) -> Any:
    if len(local.center) == 0:
        return None
    if not (bounded or local_scales):
        return Spectral.of(local)
    return (Triangular if len(local.center) <= MOST_TO_FACTOR else Diagonal).of(local, bounded)


def _normal_likelihood(target: Target, guess: Guess) -> list[tuple[Floats, Floats]]:
    """For each response, the roots of the rows' curvatures, and the working response times them."""
    y = target.y.reshape(len(target.y), -1)
    if target.family.quadratic:
        return [(np.ones(len(y)), column) for column in y.T]
    fit = target.X @ guess.theta.reshape(len(guess.theta), -1)
    eta = fit if target.offset is None else fit + target.offset[:, None]
    sigma = guess.noise.get("sigma", 1.0)
    curvature = np.maximum(target.family.curvature(y, eta, guess.noise), 1e-10 / sigma**2)
    working = fit + target.family.score(y, eta, guess.noise) / curvature
    weights = 1.0 if target.weights is None else target.weights[:, None]
    roots = sigma * np.sqrt(weights * curvature)
    return list(zip(roots.T, (roots * working).T, strict=True))


def _limits(target: Target, prior: Distribution | None) -> tuple[Floats, Floats, Floats]:
    """Each coefficient's prior variance and bounds, as responses by coefficients."""
    responses = len(target.block.recipe.responses)
    variance = np.full((responses, len(target.signs)), np.inf)
    lower = np.tile(np.where(target.signs > 0, 0, -np.inf), (responses, 1))
    upper = np.tile(np.where(target.signs < 0, 0, np.inf), (responses, 1))
    if prior is not None:
        columns = target.penalised
        own = (end.reshape(len(columns), -1).T for end in support(prior, target.block.shape))
        lower[:, columns] = np.maximum(lower[:, columns], next(own))
        upper[:, columns] = np.minimum(upper[:, columns], next(own))
        variance[:, columns] = _variances(prior, target)
    return variance, lower, upper


def _variances(prior: Distribution, target: Target) -> Traced:
    """As responses by terms. Where a proper prior has no variance, its scale stands in."""
    while hasattr(prior, "base_dist") and not _has_variance(prior):
        prior = prior.base_dist
    variance = getattr(prior, "scale", target.block.unit) ** 2
    if _has_variance(prior):
        variance = jnp.where(jnp.isfinite(prior.variance), prior.variance, variance)
    variance = jnp.broadcast_to(variance, target.block.shape).reshape(target.block.size, -1)
    return jnp.where(target.prior.flat(target.block), jnp.inf, variance.T)


def _has_variance(prior: Distribution) -> bool:
    try:
        return prior.variance is not None
    except NotImplementedError:
        return False


def _stretch(local: Local, guess: Guess) -> Floats:
    """How much wider than its variance a fixed prior is, where the data hold a coefficient.

    At the mode the prior's slope balances the likelihood's, g, so the normal prior with the same
    mode has variance c / g. In a Laplace prior's tail that is far more than its own.
    """
    slope = local.R.T @ (local.t - local.R @ local.center) / guess.noise.get("sigma", 1.0) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        matched = np.abs(local.center / slope) / local.variance
    return np.fmax(1, np.fmin(matched, np.abs(local.center) / np.sqrt(local.variance)))
