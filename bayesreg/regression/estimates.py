"""Plug-in estimates, which do not depend on lambda: of the family's parameters, and of scales.

A mode holds sigma, df or a dispersion at these, and likewise the learned scale of every block
that lam does not move.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import scipy.linalg

from bayesreg import hyper
from bayesreg.arrays import Floats
from bayesreg.memory import check_memory
from bayesreg.priors import Block, Prior, ScaledPrior
from bayesreg.priors.block import REST, Key
from bayesreg.proximal import L1, lambda_max, solve
from bayesreg.regression import identify
from bayesreg.regression.regression import Regression
from bayesreg.threads import running_jax

# An exact fit suggests sigma 0. This share of y's sd stands in for it.
EXACT_FIT_SIGMA = 1e-3
_MOST_UNPENALISED = 2000

_found: WeakKeyDictionary[Regression, tuple[dict[str, Any], dict[Key, Prior]]] = WeakKeyDictionary()


def with_plugin_estimates(regression: Regression) -> Regression:
    """Return the regression in which nothing is learned but the scale that lam sets."""
    learned = [b for b in regression.blocks if b.key != REST and _learns_scale(b.prior)]
    if not (learned or regression.likelihood.learned):
        return regression
    if regression not in _found:
        regression.likelihood.hyperpriors()  # refuses a constant response
        identify.check(regression, "The fit has no solution", [])
        theta, noise = first_fit(regression)
        _found[regression] = noise, _block_scales(regression, learned, theta, noise)
    return regression.fixed(*_found[regression])


def first_fit(regression: Regression) -> tuple[Floats, dict[str, Any]]:
    """Return theta, and a value for each of the family's parameters: its own, if it is fixed.

    With rows to spare this is joint maximum likelihood without a penalty. Otherwise it is the
    scaled lasso (Sun and Zhang, 2012), whose lambda is sqrt(2 log(p) / n) times the root mean
    square of the rows' scores.
    """
    noise, penalised = regression.likelihood.first_guess(), not has_room(regression)
    penalty = L1(regression.by_column("column_sd"))
    problem = regression.problem(penalty, noise)
    fit = solve(problem, lambda_max(problem) if penalised else 0.0)
    for _ in range(10 if penalised else 200):
        before, noise = noise, _noise_estimates(regression, regression.theta(fit), noise)
        settled = all(np.allclose(noise[name], before[name], 1e-6, 0) for name in noise)
        if not penalised and (settled or regression.family.quadratic):
            break
        lam = _universal_lam(regression, regression.theta(fit), noise) if penalised else 0.0
        fit = solve(regression.problem(penalty, noise), lam, fit)
    return regression.theta(fit), noise


def has_room(regression: Regression) -> bool:
    """Return whether the rows bear an unpenalised fit of all the terms."""
    p = regression.X.shape[1]
    needed = min(2 * p + 2, p + 11) if regression.family.quadratic else 2 * p + 2
    if regression.likelihood.n < needed or p > _MOST_UNPENALISED:
        return False
    X = regression.columns(np.arange(p))
    return identify.obstacle(regression, X, [""] * p, np.zeros(p, dtype=int)) is None


def _universal_lam(regression: Regression, theta: Floats, noise: dict[str, Any]) -> float:
    likelihood, sigma = regression.likelihood, noise.get("sigma", 1.0)
    weights = 1.0 if likelihood.multipliers is None else likelihood.multipliers
    scores = likelihood.rowwise(regression.family.score, regression.eta(theta), noise) * sigma**2
    spread = np.sqrt(np.sum(scores**2 / weights) / (likelihood.total * theta.shape[1]))
    spread = max(spread, EXACT_FIT_SIGMA * (likelihood.row_sd if "sigma" in noise else 1))
    return spread * np.sqrt(2 * np.log(regression.X.shape[1] + 1) / likelihood.total)


def _noise_estimates(
    regression: Regression, theta: Floats, noise: dict[str, Any]
) -> dict[str, Any]:
    """A quadratic family's sigma is corrected for the coefficients in the fit."""
    from scipy.optimize import minimize_scalar

    likelihood, eta, noise = regression.likelihood, regression.eta(theta), dict(noise)
    y_sd, k = likelihood.y_sd or 1.0, theta.shape[1]
    for name in likelihood.learned:
        values, unit = np.array(noise[name], dtype=float), y_sd if name == "sigma" else 1.0
        if regression.family.quadratic:
            used = np.count_nonzero(theta[int(regression.intercept) :]) / k + regression.intercept
            squares = -2 * likelihood.log_density(eta, {name: 1.0}) / k
            values[()] = np.sqrt(squares / max(likelihood.n - used, 1))
        for index in () if regression.family.quadratic else np.ndindex(values.shape):

            def loss(log_value: float, name: str = name, at: Any = (values, index, unit)) -> float:
                at[0][at[1]] = at[2] * np.exp(log_value)
                return -likelihood.log_density(eta, noise | {name: at[0]})

            bounds = np.log(regression.family.ranges.get(name, (1e-6, 1e3)))
            loss(minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-9}).x)
        if name == "sigma" and values < 1e-10 * y_sd:
            values[()] = EXACT_FIT_SIGMA * y_sd
        noise[name] = values if values.ndim else float(values)
    return noise


def _learns_scale(prior: Prior) -> bool:
    return isinstance(prior, ScaledPrior) and hyper.is_learned(prior.scale)


def _block_scales(
    regression: Regression, learned: list[Block], theta: Floats, noise: dict[str, Any]
) -> dict[Key, Prior]:
    """Return those blocks' priors at the scales that maximise the marginal likelihood.

    For this the likelihood and every prior are taken to be normal, and flat columns are integrated
    out. For Gaussian priors in the Gaussian family that is REML at the given sigma. The variance
    of the block that lam moves is estimated along with the others, and then discarded.
    A hyperprior that the user gave to a named block counts too.
    """
    from scipy.optimize import minimize

    if not learned:
        return {}
    rows, columns = regression.X.shape
    check_memory(32 * rows * columns, "An estimate of the scales", "the rows or terms")
    dense, sigma = regression.dense(), noise.get("sigma", 1.0)
    stated = [b.key for b in learned if not hyper.is_default(getattr(b.prior, "scale", None))]
    blocks = [block for block in dense.blocks if block.prior.has_lambda]
    parts = [_kernels(dense, blocks, *pair) for pair in dense.normal_approximation(theta, noise)]

    def deviance(log_sd: Floats) -> tuple[float, Floats]:
        total, slope, variance = 0.0, np.zeros(len(blocks)), np.exp(2 * log_sd)
        for kernels, t in parts:
            root = scipy.linalg.cho_factor(np.eye(len(t)) + np.tensordot(variance, kernels, 1))
            inverse = scipy.linalg.cho_solve(root, np.eye(len(t)))
            solved = inverse @ t / sigma
            total += 2 * np.log(np.diag(root[0])).sum() + t @ solved / sigma
            slope += 2 * variance * np.tensordot(kernels, inverse - np.outer(solved, solved))
        for b, block in enumerate(blocks):
            if block.key in stated:
                below, above = (_log_hyperprior(block, log_sd[b] + h, sigma) for h in (-1e-7, 1e-7))
                total, slope[b] = total - below - above, slope[b] - (above - below) / 1e-7
        return total, slope

    bounds = np.array([_log_sd_bounds(block, sigma) for block in blocks])
    options = {"ftol": 1e-14, "gtol": 1e-8}
    best = minimize(deviance, bounds.mean(axis=1), jac=True, bounds=bounds, options=options).x
    sd = {block.key: float(sigma * np.exp(x)) for block, x in zip(blocks, best, strict=True)}
    return {
        b.key: b.prior.with_values(scale=b.prior.scale_for(sd[b.key], b), relative=False)
        for b in learned
        if isinstance(b.prior, ScaledPrior)
    }


def _kernels(dense: Regression, blocks: list[Block], A: Floats, t: Floats) -> tuple[Floats, Floats]:
    """Return each block's covariance of t at sd 1, and t, with the flat columns projected out."""
    both: Any = np.column_stack([A, t])
    both = np.linalg.qr(both, mode="r") if len(both) > both.shape[1] else both
    flat = [both[:, np.delete(np.arange(A.shape[1]), np.hstack([b.columns for b in blocks]))]]
    for block in blocks:
        if (basis := block.prior.basis(block)) is not None:
            flat.append(both[:, block.columns] @ basis[:, block.prior.flat(block)])
    Q = scipy.linalg.orth(np.hstack(flat))
    both = both - Q @ (Q.T @ both)
    roots = (both[:, b.columns] / b.factors ** (1 / getattr(b.prior, "power", 1)) for b in blocks)
    return np.array([root @ root.T for root in roots]), both[:, -1]


def _scale_at(block: Block, log_sd: float, sigma: float) -> float:
    """Return the value of a block's `scale` at which its coefficients' sd is sigma exp(log_sd)."""
    assert isinstance(block.prior, ScaledPrior)
    return block.prior.scale_for(sigma * np.exp(log_sd), block) / sigma ** bool(
        block.prior.relative
    )


def _log_hyperprior(block: Block, log_sd: float, sigma: float) -> float:
    assert isinstance(block.prior, ScaledPrior)
    scale = _scale_at(block, log_sd, sigma)
    with running_jax():
        return float(block.prior.scale.log_prob(scale)) + np.log(scale)


def _log_sd_bounds(block: Block, sigma: float) -> Floats:
    """Return the range of log(sd / sigma) for a block's coefficients: a point if it is fixed."""
    from scipy.optimize import brentq

    def log_sd(scale: float) -> float:
        return brentq(lambda x: np.log(_scale_at(block, x, sigma) / float(scale)), -99, 99)

    prior, ends = block.prior, np.log(block.typical_sd) + np.array([-12.0, 12.0])
    if block.key == REST or not isinstance(prior, ScaledPrior):
        return ends
    if not _learns_scale(prior):
        return np.full(2, log_sd(prior.scale))
    support = getattr(prior.scale, "support", None)
    lower, upper = getattr(support, "lower_bound", 0), getattr(support, "upper_bound", np.inf)
    lower, upper = log_sd(lower) if lower else -np.inf, log_sd(upper) if upper < np.inf else np.inf
    return np.clip(ends, lower + 1e-6, upper - 1e-6)
