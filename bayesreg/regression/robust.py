"""The two parts of the sandwich estimate H^-1 J H^-1, at the unpenalised fit.

H is the likelihood's curvature, and J the variance of its score. They are for theta alone: as it
moves, the family's parameters and any random effects follow.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from scipy import sparse
from scipy.special import stdtrit

from bayesreg.arrays import Floats, Ints
from bayesreg.families.base import Noise
from bayesreg.families.parameters import linked, unlinked
from bayesreg.formula import Design
from bayesreg.formula.reader import Piece
from bayesreg.proximal import solve
from bayesreg.regression import estimates, passes, scales
from bayesreg.regression.expansion import Expansion, inverse_of
from bayesreg.regression.marginal import MarginalLikelihood
from bayesreg.regression.regression import Regression
from bayesreg.regression.working import Working, factorised

_STEP, _LARGEST_FACTOR, _EXPLAINED = 1e-3, 2.5, 0.05
# With fewer clusters an interval widens as Student's t does. With more, a row's leverage will do.
_ENOUGH_CLUSTERS, _MANY_CLUSTERS = 30, 2000


class Sandwich(NamedTuple):
    """H and J are in the directions of theta that count, which are the columns of the `basis`."""

    rows: Regression  # at the estimates of all but theta
    theta: Floats
    basis: Floats
    H: Floats
    J: Floats
    power: float  # to which the likelihood was raised
    effects: Floats  # how far the standardised random effects fall as each row of theta rises
    # For each parameter, on the scale of its link: its slopes in theta, and the factor for its sd.
    parameters: dict[str, tuple[Floats, float]]


def estimated(rows: Regression, power: float = 1.0) -> Sandwich:
    """The family's curvature may be only a bound, and its rows may share a baseline.

    So H and J come from differences, in which any baseline follows.
    """
    (fixed, theta, v, eta), likelihood = _unpenalised(rows), rows.likelihood
    noise, X = rows.family.blurred(fixed.likelihood.settings), np.asarray(rows.X)
    axes, h = likelihood.principal_curvatures(eta, noise)
    Z = sparse.hstack(
        [sparse.csr_array(X[:, :0]), *(x.indicators() @ x.spread() for x in fixed.random)], "csr"
    )
    B, leverages = _followers(fixed, X, Z, h.mean(axis=1))
    X, units = X - Z @ B, np.eye(axes.shape[1])
    free = [] if likelihood.is_quadratic or likelihood.is_working else _interior(rows, noise)

    def terms(eta: Floats, noise: Noise) -> Floats:
        return likelihood.rowwise(rows.family.row_terms, eta, noise).sum(axis=1)

    def slopes(eta: Floats, noise: Noise) -> Floats:
        own = (_difference(terms, eta, noise, 0.0, name).sum() for name in free)
        return np.append(X.T @ likelihood.score(eta, noise) @ axes, list(own))

    changes, scores, size = [], [], X.shape[1] * len(units)
    moves: Any = ((np.outer(column, axis), None) for column in X.T for axis in axes.T)
    for move, name in chain(moves, ((0 * eta, name) for name in free)):
        length = np.sqrt(np.sum((move @ axes) ** 2 * h) / likelihood.n) or 1.0
        step = move / length, name
        changes.append(-length * _difference(slopes, eta, noise, *step))
        scores.append(length * _difference(terms, eta, fixed.likelihood.settings, *step))
    whole, clusters = (np.array(changes) + np.transpose(changes)) / 2, clusters_of(rows)
    inverse = np.linalg.pinv(whole[size:, size:])
    alone = np.vstack([np.eye(size), -inverse @ whole[size:, :size]])
    totals = _totals(rows, np.transpose(scores))
    H, J = alone.T @ whole @ alone + np.kron(B.T @ B, units), totals @ alone
    # The prior of an effect is one more row: of a cluster, if its own rows are all in that one.
    owners = np.full(len(B), -1) if clusters is None else _owners(Z, np.resize(clusters, len(X)))
    inside, outside = owners >= 0, B[owners < 0]
    np.add.at(J, owners[inside], (B[:, :, None] * (v @ axes)[:, None]).reshape(-1, size)[inside])
    hidden = _hidden(rows, X, h, np.linalg.inv(H), leverages, power)
    J = _corrected(rows, J, hidden, len(theta), float(leverages.sum()))
    J += np.kron(outside.T @ outside, units)
    modelled = np.sqrt(np.abs(inverse.diagonal()))
    ratios = np.linalg.norm(totals[:, size:] @ inverse, axis=0) / modelled
    parameters = dict(zip(free, zip(alone[size:], ratios, strict=True), strict=True))
    return Sandwich(fixed, theta, np.kron(np.eye(len(theta)), axes), H, J, power, B, parameters)


def over_partitions(regression: Regression) -> Expansion:
    """Return the expansion with the curvature H J^-1 H, in one pass beyond the unpenalised fit."""
    own, point = estimates.over_all_rows(regression)
    H, J = own.table.over(partial(_of_piece, own.on_piece(), point), passes.summed)
    rows, p, inverse = own.rows(), own.coordinates.shape[0], inverse_of(H)
    eta, noise = rows.X @ own.coordinates.theta(point), own.coordinates.noise_at(point)
    copies, design = own.table.subsample.weights, own.table.rows
    is_sampled = design.weight_type == "sampling"
    copies = copies * _copies_in(design) / design.weights_or_ones**is_sampled
    h = rows.likelihood.curvature(eta, noise)
    J += _hidden_by_rows(rows.X, h, inverse, 1 / np.resize(copies, len(h)))
    wanted = H @ inverse_of(J * small_sample_factor(regression, p)) @ H
    return Expansion(own.coordinates, point, 0 * point, wanted)


def _of_piece(on_piece: Any, point: Floats, piece: Piece, _: Ints) -> tuple[Floats, Floats]:
    rows = on_piece(piece)
    scores = rows.scores(point) / np.sqrt(_copies_in(piece.design))[:, None]
    blurred = replace(
        rows.coordinates, noise=rows.likelihood.family.blurred(rows.coordinates.noise)
    )
    return replace(rows, coordinates=blurred).hessian(point), scores.T @ scores


def steadied(found: Sandwich, shrunk: int) -> Sandwich:
    """Return it with the same standard errors, and correlations that are nearer the model's.

    A prior that holds some coefficients near 0 conditions the others on them. With few independent
    scores for each, chance correlations would then explain away shrunk / scores of a variance.
    """
    clusters = clusters_of(found.rows)
    scores = _copies(found.rows).sum() if clusters is None else clusters.max()
    if shrunk <= _EXPLAINED * scores:
        return found
    kept, own = np.sqrt(_EXPLAINED * scores / shrunk), np.linalg.inv(found.H)
    sandwich = own @ found.J @ own
    ratios = np.sqrt(sandwich.diagonal() / own.diagonal())
    blend = kept * sandwich + (1 - kept) * own * np.outer(ratios, ratios)
    return found._replace(J=found.H @ blend @ found.H)


def small_sample_factor(regression: Regression, terms: float) -> float:
    likelihood = regression.likelihood
    return regression.family.sandwich_factor(terms, likelihood.n, likelihood.settings)


def _design(rows: Regression) -> Any:
    """Return that of the likelihood's own rows, with any trials apart from the weights."""
    design: Any = rows.design
    bare = replace(design, X=np.empty((len(design.y), 0)), Z=None)
    return bare.take(design.pooled().weights_or_ones > 0)


def clusters_of(rows: Regression) -> Ints | None:
    labels = _design(rows).clusters
    return None if labels is None else np.unique(labels, return_inverse=True)[1]


def _totals(rows: Regression, scores: Floats) -> Floats:
    """Return independent scores: the clusters', or the rows', each for all its copies."""
    if (clusters := clusters_of(rows)) is not None:
        return np.transpose([np.bincount(clusters, column) for column in scores.T])
    return scores / np.sqrt(_copies(rows))[:, None]


def _copies(rows: Regression) -> Floats:
    return _copies_in(_design(rows))


def _copies_in(design: Design) -> Floats:
    is_count = design.weight_type not in ("sampling", "precision")
    return design.weights_or_ones if is_count else np.ones(len(design.y))


def _owners(Z: Any, clusters: Ints) -> Ints:
    """Return the cluster that has all the rows of each column, or -1."""
    rows, columns = Z.nonzero()
    low, high = np.full(Z.shape[1], clusters.max() + 1), np.full(Z.shape[1], -1)
    np.minimum.at(low, columns, clusters[rows])
    np.maximum.at(high, columns, clusters[rows])
    return np.where(low == high, low, -1)


def _hidden(
    rows: Regression, X: Floats, h: Floats, inverse: Floats, more: Floats, power: float
) -> Floats:
    """Return the part of J that the fit hides, as the model expects it.

    A row or a cluster pulls the fit towards itself, by its leverage. `more` is the effects' part.
    """
    if (clusters := clusters_of(rows)) is None or clusters.max() >= _MANY_CLUSTERS:
        is_sampled = _design(rows).weight_type == "sampling"
        shares = (rows.likelihood.row_weights / power) ** is_sampled / _copies(rows)
        return _hidden_by_rows(X, h, inverse, np.resize(shares, len(X)), more)
    hidden, labels = np.zeros_like(inverse), np.resize(clusters, len(X))
    for at, own in _by_axis(X, h):
        for some in np.split(np.argsort(labels), np.bincount(labels).cumsum()[:-1]):
            gram = X[some].T * own[some] @ X[some]
            hidden[at] += gram @ inverse[at] @ gram
    return hidden


def _hidden_by_rows(
    X: Floats, h: Floats, inverse: Floats, shares: Floats, more: Floats | float = 0.0
) -> Floats:
    hidden = np.zeros_like(inverse)
    for at, own in _by_axis(X, h):
        leverages = own * np.sum(X @ inverse[at] * X, axis=1) + more
        hidden[at] = X.T * (leverages * shares * own) @ X
    return hidden


def _by_axis(X: Floats, h: Floats) -> Iterator[tuple[Any, Floats]]:
    """Yield, for each column of h, its entries in a matrix over the flattened theta, and itself."""
    for c, own in enumerate(h.T):
        at = c + h.shape[1] * np.arange(X.shape[1])
        yield np.ix_(at, at), own


def _corrected(
    rows: Regression, scores: Floats, hidden: Floats, terms: int, effects: float
) -> Floats:
    """Return J from independent scores, corrected for a small sample.

    `robust` has Stata's factors, and keeps the doubt about a level with one row, or one cluster.
    """
    J, n, clusters = scores.T @ scores, _copies(rows).sum(), clusters_of(rows)
    factor = min(small_sample_factor(rows, terms + effects), _LARGEST_FACTOR)
    if not rows.recipe.robust or (clusters is None and rows.likelihood.is_working):
        return factor * (J + hidden)
    if clusters is None:
        factor *= n / max(n - terms - effects, n / 4)
    else:
        count = len(scores)
        own, enough = stdtrit([min(count, _ENOUGH_CLUSTERS) - 1, _ENOUGH_CLUSTERS - 1], 0.975)
        factor *= count / (count - 1) * (n - 1) / max(n - terms, n / 4) * (own / enough) ** 2
    # The larger of the two, along the axes that they share.
    shares, V = scipy.linalg.eigh(hidden, both := factor * J + hidden)
    return (both @ V) * np.maximum(shares, 1 - shares) @ (both @ V).T


def _unpenalised(rows: Regression) -> tuple[Regression, Floats, Floats, Floats]:
    """Return the regression at its estimates, theta, the standardised effects, and eta."""
    if not rows.random:
        theta, noise = estimates.maximum_likelihood(rows)
        return rows.fixed(noise), theta, theta[:0], rows.eta(theta)
    dense = replace(rows, blocks=()).dense()
    fixed = rows.given(scales.maximise(MarginalLikelihood(dense, np.asarray(dense.X), []), 1e-7))
    fit = solve(fixed.problem(fixed.add_up([])), 0.0)
    theta, count = fixed.theta(fit), sum(block.size for block in rows.random)
    unit = fixed.likelihood.loss_unit(fixed.likelihood.settings)
    v = fit.w[-count:].reshape(count, -1) / unit**0.5
    return fixed, theta, v, fixed.eta(theta, fixed.effects(fit))


def _followers(fixed: Regression, X: Floats, Z: Any, h: Floats) -> tuple[Floats, Floats]:
    """Return the ridge regression of X on Z, and about how far Z fits each row to itself."""
    _, ZX, ZZ = Working(X, h, 0 * h).grams(Z)
    slopes = factorised(ZZ, [block.size for block in fixed.random]).solve(ZX)
    return slopes, np.minimum(h * (Z.power(2) @ (1 / (1 + ZZ.diagonal()))), 1)


def _difference(function: Any, eta: Floats, noise: Noise, move: Any, name: str | None) -> Floats:
    """Return its derivative along a move of eta, or in a parameter on the scale of its link."""

    def at(step: float) -> Floats:
        moved = {} if name is None else {name: unlinked(name, linked(name, noise[name]) + step)}
        return function(eta + step * move, {**noise, **moved})

    return (at(_STEP) - at(-_STEP)) / (2 * _STEP)


def _interior(rows: Regression, noise: Noise) -> list[str]:
    """Return the learned parameters whose estimates are not at an end of their range."""
    likelihood = rows.likelihood
    ends = {name: np.multiply(*likelihood.range_of(name)) for name in likelihood.learned}
    inside = (
        k
        for k, (low, high) in ends.items()
        if np.all((100 * low < noise[k]) & (noise[k] < 0.99 * high))
    )
    return [name for name in inside if np.ndim(noise[name]) == 0]
