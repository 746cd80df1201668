"""The log-likelihood of independent rows to second order, and the regression that it implies.

A point holds theta by term, flattened, and then the family's free parameters on the scales of their
links. Derivatives beyond the family's own score are central differences. A row depends only on its
own eta, so one shift of a whole column of eta gives every row's curvature.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from bayesreg import families
from bayesreg.arrays import Floats, Ints
from bayesreg.families.base import Noise
from bayesreg.families.likelihood import Likelihood
from bayesreg.families.parameters import linked, unlinked
from bayesreg.families.surrogate import Correlated
from bayesreg.regression.regression import Regression

_STEP, _CELLS = 1e-4, 2**21
# Of a step in the logarithm of a parameter.
_LONGEST = 2.0


@dataclass(frozen=True, eq=False)
class Coordinates:
    """What the entries of a point are. `noise` has the fixed parameters, and the others' shapes."""

    shape: tuple[int, int]
    noise: Noise
    free: tuple[str, ...]

    @property
    def size(self) -> int:
        """That of theta."""
        return self.shape[0] * self.shape[1]

    @property
    def names(self) -> list[str]:
        """The parameter of each entry after theta's."""
        return [name for name in self.free for _ in range(np.size(self.noise[name]))]

    def point(self, theta: Floats, noise: Noise) -> Floats:
        return np.hstack([theta.ravel(), *(linked(x, np.asarray(noise[x])) for x in self.free)])

    def theta(self, points: Floats) -> Floats:
        return points[..., : self.size].reshape(*points.shape[:-1], *self.shape)

    def parameters(self, points: Floats) -> dict[str, Any]:
        """Return the free ones, with any leading axes of the points."""
        own, names = points[..., self.size :], np.array(self.names, dtype=str)
        shapes = {x: own.shape[:-1] + np.shape(self.noise[x]) for x in self.free}
        return {x: unlinked(x, own[..., names == x]).reshape(shapes[x])[()] for x in self.free}

    def noise_at(self, point: Floats) -> Noise:
        return {**self.noise, **self.parameters(point)}


@dataclass(frozen=True, eq=False)
class Rows:
    """The log-likelihood of some rows in memory, as a function of a point."""

    X: Floats
    likelihood: Likelihood
    coordinates: Coordinates

    def terms(self, points: Floats) -> Iterator[Floats]:
        """Yield each row's log-likelihood, for each point."""
        for point, eta in zip(points, self._etas(points), strict=True):
            yield self._terms(eta, point)

    def gradients(self, points: Floats) -> Floats:
        size, found = self.coordinates.size, np.empty(points.shape)
        for some in self._batches(points):
            etas = self._times(points[some])
            for at, point, eta in zip(found[some], points[some], etas, strict=True):
                at[size:] = [slopes.sum() for slopes in self._in_parameters(eta.T, point)]
                eta[:] = self._score(eta.T, point).T
            slopes = (etas.reshape(-1, len(self.X)) @ self.X).reshape(*etas.shape[:2], -1)
            found[some, :size] = slopes.swapaxes(1, 2).reshape(len(etas), -1)
        return found

    def scores(self, point: Floats) -> Floats:
        """Return each row's gradient."""
        [eta], n = self._etas(point[None]), len(self.likelihood.y)
        each = self.X[:, :, None] * self._score(eta, point)[:, None]
        of_theta = each.reshape(-1, n, self.coordinates.size).sum(axis=0)
        return np.column_stack([of_theta, *self._in_parameters(eta, point)])

    def hessian(self, point: Floats) -> Floats:
        """Return minus the second derivatives."""
        (p, k), size, n = self.coordinates.shape, self.coordinates.size, len(self.likelihood.y)
        [eta], parts = self._etas(point[None]), self.X.reshape(-1, n, p)
        H = np.zeros((len(point), len(point)))
        sigma = np.min(self.coordinates.noise_at(point).get("sigma", 1.0))
        for a, c in np.ndindex(len(parts), k):
            move, step = np.zeros((len(parts), n, k)), _STEP * (1.0 if a else sigma)
            move[a, :, c] = step
            low, high = (self._score(eta + x * move.reshape(eta.shape), point) for x in (-1, 1))
            h = ((low - high) / (2 * step)).reshape(move.shape)
            for b, d in (pair for pair in np.ndindex(len(parts), k) if pair >= (a, c)):
                gram = _gram(parts[a], h[b, :, d], parts[b], (a, c) == (b, d))
                H[c:size:k, d:size:k] += gram
                H[d:size:k, c:size:k] += gram.T * ((a, c) != (b, d))
        steps = _STEP * np.eye(len(point))
        for i in range(size, len(point)):
            change = self._score(eta, point - steps[i]) - self._score(eta, point + steps[i])
            H[i, :size] = H[:size, i] = (self.X.T @ change).ravel() / (2 * _STEP)
        for i, j in combinations_with_replacement(range(size, len(point)), 2):
            corners = (
                (a * b, point + a * steps[i] + b * steps[j]) for a in (-5, 5) for b in (-5, 5)
            )
            mixed = sum(sign * self._terms(eta, corner) for sign, corner in corners)
            H[i, j] = H[j, i] = -np.sum(mixed) / (50 * _STEP) ** 2
        return H

    def remainders(self, centre: Floats, points: Floats) -> Floats:
        """Return how far the log-likelihood at each point is above its expansion at the centre."""
        [base], steps = self.terms(centre[None]), points - centre
        quadratic = steps @ self.gradients(centre[None])[0]
        quadratic -= np.sum(steps @ self.hessian(centre) * steps, axis=1) / 2
        exact = np.array([np.sum(terms - base) for terms in self.terms(points)])
        return np.nan_to_num(exact - quadratic, nan=-np.inf)

    def share_of(self, point: Floats, step: Floats) -> float:
        """Return how much of a Newton step to take: less, if the curvature grows along it."""
        slope = self.gradients(point[None])[0] @ step
        longest = np.abs(step[self.coordinates.size :]).max(initial=_LONGEST)
        for share in _LONGEST / longest * 0.5 ** np.arange(60):
            base, near, far = self.terms(point + np.outer([0, share / 8, share], step))
            loss = share * slope - np.sum(far - base)
            start = share * slope / 8 - np.sum(near - base)
            if loss <= max(0.01, 1.5 / share * 64 * abs(start)):
                break
        return float(share)

    def _batches(self, points: Floats) -> list[slice]:
        count = 1 + _CELLS // (len(self.X) * self.coordinates.shape[1])
        return [slice(start, start + count) for start in range(0, len(points), count)]

    def _times(self, points: Floats) -> Floats:
        """Return eta, of shape (points, k, rows)."""
        theta = self.coordinates.theta(points).swapaxes(1, 2)
        return (theta.reshape(-1, theta.shape[2]) @ self.X.T).reshape(*theta.shape[:2], -1)

    def _etas(self, points: Floats) -> Iterator[Floats]:
        return (eta.T for some in self._batches(points) for eta in self._times(points[some]))

    def _terms(self, eta: Floats, point: Floats) -> Floats:
        likelihood, noise = self.likelihood, self.coordinates.noise_at(point)
        with np.errstate(all="ignore"):
            return likelihood.rowwise(likelihood.family.log_likelihood, eta, noise).sum(axis=1)

    def _score(self, eta: Floats, point: Floats) -> Floats:
        return self.likelihood.score(eta, self.coordinates.noise_at(point))

    def _in_parameters(self, eta: Floats, point: Floats) -> Iterator[Floats]:
        for at in range(self.coordinates.size, len(point)):
            step = _STEP * (np.arange(len(point)) == at)
            yield (self._terms(eta, point + step) - self._terms(eta, point - step)) / (2 * _STEP)


def _gram(A: Floats, h: Floats, B: Floats, is_own: bool) -> Floats:
    if is_own and h.min() >= 0:  # half the work
        A = A * np.sqrt(h)[:, None]
        return A.T @ A
    return A.T @ (B * h[:, None])


@dataclass(frozen=True, eq=False)
class Expansion:
    """At `point + d` the log-likelihood is about `gradient @ d - d @ hessian @ d / 2`."""

    coordinates: Coordinates
    point: Floats
    gradient: Floats
    hessian: Floats

    @cached_property
    def spread(self) -> Floats:
        """A root of the free parameters' covariance given theta."""
        size = self.coordinates.size
        return _roots(self.hessian[size:, size:])[1]

    @cached_property
    def followers(self) -> Floats:
        """How the whole point moves with theta, when the free parameters stay at their best."""
        size = self.coordinates.size
        return np.vstack([np.eye(size), -self.spread @ self.spread.T @ self.hessian[size:, :size]])

    def completed(self, theta: Floats) -> Floats:
        """Return the point at which the free parameters are best, for each theta."""
        size = self.coordinates.size
        best = np.append(np.zeros(size), self.spread @ self.spread.T @ self.gradient[size:])
        moves = theta.reshape(*theta.shape[:-2], -1) - self.point[:size]
        return self.point + best + moves @ self.followers.T

    def slope(self, theta: Floats) -> Floats:
        """Return the gradient in theta there."""
        return self.coordinates.theta(
            self.gradient - self.hessian @ (self.completed(theta) - self.point)
        )

    def pinned(self, terms: Ints) -> "Expansion":
        """Return it with curvature along the shift that the classes share, in these terms.

        Where neither the likelihood nor a penalty sees that, a solver would follow rounding errors.
        """
        H, k = self.hessian.copy(), self.coordinates.shape[1]
        for own in (slice(j * k, (j + 1) * k) for j in terms):
            H[own, own] += H[own, own].trace() / k**2
        return replace(self, hessian=H)

    def surrogate(self, regression: Regression, sigma: float) -> Regression:
        """Return the regression with this for its likelihood, on a row for each column.

        The free parameters are integrated out. `sigma` is that to which priors are relative.
        """
        (p, k), theta = self.coordinates.shape, self.coordinates.theta(self.point)
        H = sigma**2 * self.followers.T @ self.hessian @ self.followers
        g = sigma**2 * self.followers.T @ self.gradient
        X, inverse = _roots(np.einsum("icjc->ij", H.reshape(p, k, p, k)) / k)
        family, g = families.named("gaussian"), (inverse.T @ g.reshape(p, k)).ravel()
        if k > 1:
            both = np.kron(inverse, np.eye(k))
            root, inverse = _roots(both.T @ H @ both, alike=True)
            family, g = Correlated(root.T @ root, regression.family), inverse @ inverse.T @ g
        own = regression.likelihood
        y = X @ theta + g.reshape(p, k)
        normal = Likelihood(
            family, y, None, None, None, own.n, own.total, {"sigma": sigma}, own.y_sd
        )
        X = np.asfortranarray(X if regression.basis is None else X @ regression.basis)
        return replace(regression, X=X, likelihood=normal, is_centred=False)


def inverse_of(H: Floats) -> Floats:
    """Return a generalised inverse."""
    return (root := _roots(H)[1]) @ root.T


def _roots(H: Floats, alike: bool = False) -> tuple[Floats, Floats]:
    """Return R, for which R'R is H with any negative curvature turned over, and its inverse.

    Directions in which H is lost in rounding get rows of zeros. Unless the entries' sizes are
    `alike`, that is judged after scaling.
    """
    sizes = np.ones(len(H)) if alike else np.sqrt(np.abs(H.diagonal())).clip(1e-100)
    values, vectors = np.linalg.eigh(H / np.outer(sizes, sizes))
    values = np.sqrt(np.abs(values)) * (np.abs(values) > (1e-7 if alike else 1e-13))
    inverses = np.divide(1, values, np.zeros(len(H)), where=values > 0)
    return (vectors * values).T * sizes, vectors * inverses / sizes[:, None]
