"""A model posed as a target for the samplers, and the choice of sampler."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg

from bayesreg import hyper
from bayesreg.errors import InputError
from bayesreg.fitting.pilot import pilot
from bayesreg.fitting.rows import Rows
from bayesreg.fitting.spec import Spec
from bayesreg.priors import ScaledPrior
from bayesreg.proximal import solve
from bayesreg.sampling.target import Draws, Guess, Run, Target

# Draws from a target, given a seed. Targets after the first may differ only in their data.
Sampler = Callable[[Target, int | None], Draws]


def target(spec: Spec) -> Target:
    data, intercept = spec.data, spec.recipe.intercept
    if spec.block.size + intercept == 0:
        raise InputError("The model has no term and no intercept, so there is nothing to sample.")
    if spec.family.quadratic and data.tall:
        X, y = data.factor()
        weights = offset = None
        if intercept:
            X = scipy.linalg.block_diag(np.sqrt(data.n), X)
            y = np.concatenate([np.zeros_like(y[:1]), y])
    else:
        X = np.column_stack([np.ones((len(spec.rows.y), int(intercept))), data.matrix])
        y, weights, offset = spec.rows.y, spec.rows.weights, spec.rows.offset
        if weights is not None:
            used = weights > 0
            X, y, weights = X[used], y[used], weights[used]
            offset = None if offset is None else offset[used]
        if spec.family.quadratic and weights is not None:
            X, y, weights = (X.T * weights**0.5).T, (y.T * weights**0.5).T, None
    return Target(
        X=X,
        y=y,
        weights=weights,
        offset=offset,
        n=data.n,
        family=spec.family,
        noise=spec.noise,
        prior=spec.resolved,
        block=spec.penalised,
        penalised=np.flatnonzero(spec.block.factors > 0) + intercept,
        signs=np.concatenate([np.zeros(int(intercept), dtype=int), spec.block.signs]),
        intercept=intercept,
    )


def intercept_prior(spec: Spec) -> tuple[Any, float]:
    """The mean and sd of a proper normal prior on theta[0], for simulating from the model.

    It sits at the fit without terms, and is as wide as y, or 1 in a family without a sigma.
    """
    width = spec.y_sd if "sigma" in spec.settings else 1.0
    if spec.family.quadratic:
        return np.zeros(spec.block.shape[1:]), width
    if not spec.family.discrete:
        return spec.data.y_moments[0], width
    rows = spec.rows
    mean = (rows.weighted(rows.y).sum(axis=0) + 0.5) / (rows.n + 1)
    offset = 0.0 if rows.offset is None else np.average(rows.offset, weights=rows.weights)
    return spec.family.link(mean) - offset, width


def choose(posed: Target, run: Run, name: str) -> tuple[str, Sampler]:
    """The engine that the user named, or for "auto" Gibbs where it applies, and otherwise NUTS."""
    from bayesreg.sampling import gibbs

    if name not in ("auto", "nuts", "gibbs"):
        raise InputError(f"sampler must be 'auto', 'nuts' or 'gibbs', not {name!r}.")
    prior = posed.prior
    has_nuts = prior.has_distribution and prior.continuous
    for_nuts = run.target_accept is not None or run.max_tree_depth is not None
    if name == "nuts" and not has_nuts:
        raise InputError(
            f"{prior.name} has no smooth density, so NUTS cannot sample it. Use sampler='gibbs', "
            "or a continuous prior such as Horseshoe()."
        )
    if name == "gibbs" or not has_nuts or (name == "auto" and not for_nuts):
        obstacle = gibbs.obstacle(posed)
        if obstacle is None and for_nuts:
            raise InputError("target_accept and max_tree_depth belong to NUTS, not to Gibbs.")
        if obstacle is None:
            return "gibbs", lambda given, seed: gibbs.sample(given, replace(run, seed=seed))
        if name == "gibbs" or not has_nuts:
            raise InputError(obstacle)
    from bayesreg.sampling.nuts import Nuts

    sigma = posed.noise.get("sigma", 1.0)
    nuts = Nuts(posed, run, _y_sd(posed) if hyper.is_learned(sigma) else sigma)
    return "nuts", lambda given, seed: nuts.sample(given, guess(given), seed)


def guess(posed: Target) -> Guess:
    """The mode if the prior's scale is fixed, and otherwise the pilot fit."""
    family, first = posed.family, int(posed.intercept)
    # Half an observation more of each kind keeps the intercept finite whatever y is.
    y = (posed.y * posed.n + 0.5) / (posed.n + 1) if family.discrete else posed.y
    fitted = posed.intercept and not family.quadratic
    rows = Rows(posed.X[:, first:], y, posed.weights, posed.offset, posed.n, family, fitted)
    column_sd = np.sqrt(rows.weighted(rows.X**2).sum(axis=0) / posed.n)
    fit, noise = pilot(rows, posed.noise, column_sd, _y_sd(posed), posed.intercept)
    prior, own = posed.prior, posed.penalised - first
    theta = fit.w.copy()
    lam = None if prior.has_lambda else 0.0
    if isinstance(prior, ScaledPrior) and not hyper.is_learned(prior.scale):
        lam = prior.lam(prior.scale, noise.get("sigma", 1.0), posed.n)
    if lam is not None and len(own) == len(theta) > 0 and (penalty := prior.penalty(posed.block)):
        fit = solve(rows.problem(penalty, noise), lam)
        theta = fit.w
    if posed.intercept:
        theta = np.concatenate([np.broadcast_to(fit.intercept, (1, *y.shape[1:])), theta])
    return Guess(theta, noise)


def _y_sd(posed: Target) -> float:
    spread = np.sqrt(np.sum(posed.y**2) / posed.n) if posed.family.quadratic else np.std(posed.y)
    return float(spread) or 1.0
