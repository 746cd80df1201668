"""Surrogates for a likelihood, fitted so that they are close enough to propose from.

With many rows the surrogate is normal. Each row's score and curvature are averaged over the
posterior of its linear predictor, as in Gaussian variational Bayes. That centres the remainder,
which an expansion about the mode does not. Other counts have a negative binomial.
Nothing here bears on exactness, since every proposal is corrected: see `kernels/corrected.py`.
"""

from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bayesreg import families
from bayesreg.arrays import Floats
from bayesreg.design.reduce import triangle
from bayesreg.families.augmentation import Augmentation
from bayesreg.proximal import L2, solve
from bayesreg.regression import Regression
from bayesreg.sampling.gibbs import tuning
from bayesreg.sampling.gibbs.chain import Chain
from bayesreg.sampling.gibbs.workspace import pose
from bayesreg.threads import serial_blas

_LEAST_OBSERVATIONS, _PER_COLUMN, _MOST_COLUMNS = 400, 10, 300
_PILOT, _MOST_ROUNDS = 150, 25
# An sd of the remainder that lets about half the proposals through, and its rise at 3 sd in any
# one coefficient. Above that a chain would linger in a tail, as that of a level with few events.
_LARGEST_SD, _LARGEST_RISE = 1.0, 1.1
_NODES, _NODE_WEIGHTS = np.array([-(3**0.5), 0, 3**0.5]), np.array([1, 4, 1]) / 6
_CHUNK = 16


class NormalSurrogate(NamedTuple):
    normal: Regression  # with a row for each column, and sigma 1
    noise: dict[str, Any]  # any dispersion
    width: float  # of a slice in its logarithm


_fitted: WeakKeyDictionary[Regression, NormalSurrogate | None] = WeakKeyDictionary()


def normal_surrogate(dense: Regression) -> NormalSurrogate | None:
    """Return None if the rows are too few, or the likelihood too far from normal."""
    columns, kind = dense.shape[0], dense.family.augmentation
    enough = dense.likelihood.n >= max(_LEAST_OBSERVATIONS, _PER_COLUMN * columns)
    exponential = kind not in (None, Augmentation.NONE, Augmentation.GAMMA)
    plain = not (dense.random or dense.likelihood.scaled_intercepts)
    if not (exponential and enough and plain and columns <= _MOST_COLUMNS):
        return None
    if dense not in _fitted:
        with np.errstate(all="ignore"), serial_blas():
            _fitted[dense] = _fit(dense)
    return _fitted[dense]


def centre_count_surrogates(chain: Chain) -> None:
    """Centre each count's at its fitted mean, by running an uncorrected chain until it settles."""
    data, order = chain.workspace.data, chain.workspace.order
    columns, before = data.columns[:-1, : len(data.weights)], np.full(len(data.weights), np.inf)
    for _ in range(_MOST_ROUNDS):
        with serial_blas():
            chain.warm_up(10)
            eta = chain.draw(20)["theta"][:, order, 0] @ columns + data.offset
        data.centres[:] = means = np.exp(eta.clip(-100, 100)).mean(axis=0)
        if data.augmentation == Augmentation.POISSON:
            stabilised = 2 * means**0.5
        else:
            root = chain.state.noise["dispersion"] ** 0.5
            stabilised = 2 * np.arcsinh(root * means**0.5) / root
        # This is the squared change in posterior sds, of which chance gives some to each direction.
        if data.weights @ (stabilised - before) ** 2 < 4 + min(columns.shape):
            return
        before = stabilised


def _fit(dense: Regression) -> NormalSurrogate | None:
    X, likelihood = np.asarray(dense.X), dense.likelihood
    noise, sizes = likelihood.first_guess(), np.einsum("ij,ij->j", X, X) / len(X)
    mean = solve(dense.problem(L2(sizes), noise), 0.01 / likelihood.total).w
    spread = np.zeros(len(X))
    for _ in range(3):
        noise, width = _dispersion(dense, X @ mean, noise)
        if (fitted := _normal(dense, X @ mean, spread, noise)) is None:
            return None
        normal = fitted
        chain = Chain(workspace := pose(normal), tuning.schedule(workspace), 0)
        chain.warm_up(20)
        draws = chain.draw(_PILOT)["theta"][..., 0]
        root: Any = np.linalg.qr(draws - (mean := draws.mean(axis=0)), mode="r")
        spread = np.linalg.norm(X @ root.T, axis=1) / _PILOT**0.5
    R, first = np.asarray(normal.X), int(dense.intercept)
    # A prior that pulls this hard may make a second mode, where the dispersion absorbs an effect.
    pull = (normal.likelihood.y[:, 0] - R @ mean) @ R[:, first:] @ mean[first:]
    if likelihood.learned and pull > likelihood.n / 4:
        return None
    covariance = np.linalg.inv(R.T @ R + np.diag(sizes) / 100)
    axes = 3 * covariance / np.sqrt(covariance.diagonal())[:, None]
    tails = _remainders(dense, normal, np.vstack([mean, mean + axes, mean - axes]), noise, spread)
    sd = _remainders(dense, normal, draws[-48:], noise).std()
    close = sd < _LARGEST_SD and tails.max() - tails[0] < _LARGEST_RISE
    return NormalSurrogate(normal, noise, width) if close else None


def _normal(
    dense: Regression, eta: Floats, spread: Floats, noise: dict[str, Any]
) -> Regression | None:
    likelihood, family = dense.likelihood, dense.family
    nodes = eta[:, None] + spread[:, None] * _NODES
    score, h = (
        likelihood.rowwise(f, nodes, noise) @ _NODE_WEIGHTS
        for f in (family.score, family.curvature)
    )
    working = eta + score / (h := h.clip(1e-10))
    if not (np.isfinite(working) & (h < 1e100)).all():
        return None
    R = triangle(dense.X, working, h).uncentred()
    rows = {"offset": None, "weights": None, "given": {}, "settings": {"sigma": 1.0}}
    plain = replace(likelihood, family=families.named("gaussian"), y=R[:, -1:], **rows)  # type: ignore[arg-type]
    return replace(dense, X=R[:, :-1], likelihood=plain)


def _dispersion(
    dense: Regression, eta: Floats, noise: dict[str, Any]
) -> tuple[dict[str, Any], float]:
    """Return the best dispersion, and about 6 sd of its logarithm."""
    if not dense.likelihood.learned:
        return noise, 0.0
    from scipy.optimize import minimize_scalar

    def loss(x: float) -> float:
        return -dense.likelihood.log_density(eta[:, None], {"dispersion": np.exp(x)}) - x

    best = minimize_scalar(loss, bounds=(-20, 10), options={"xatol": 0.01})
    curvature = (loss(best.x - 0.1) + loss(best.x + 0.1) - 2 * best.fun) / 0.01
    return {"dispersion": np.exp(best.x)}, 6 / max(curvature, 1.0) ** 0.5


def _remainders(
    dense: Regression,
    normal: Regression,
    points: Floats,
    noise: dict[str, Any],
    spread: Floats | None = None,
) -> Floats:
    """Return that of each point. With a `spread`, each row's loss is averaged over so many sd."""

    def loss(eta: Floats) -> Floats:
        return dense.likelihood.rowwise(dense.family.loss, eta, noise).sum(axis=0)

    def averaged(eta: Floats) -> Floats:
        if spread is None:
            return loss(eta)
        return _NODE_WEIGHTS @ [loss(eta + node * spread[:, None]) for node in _NODES]

    chunks = np.array_split(points, -(-len(points) // _CHUNK))
    misfits = np.sum((normal.likelihood.y - normal.X @ points.T) ** 2, axis=0)
    return misfits / 2 - np.concatenate([averaged(dense.X @ x.T) for x in chunks])
