"""Modes and paths, all from the proximal core."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg import hyper, proximal
from bayesreg.arrays import Floats
from bayesreg.errors import InputError
from bayesreg.families import Noise
from bayesreg.fitting import identify
from bayesreg.fitting.spec import Spec
from bayesreg.priors import ScaledPrior
from bayesreg.proximal import L1, Problem, Solution
from bayesreg.results import Mode, Path


def mode(spec: Spec, lam: float | None, budget: float | None, refit: bool) -> Mode:
    if lam is not None and budget is not None:
        raise InputError("Give lam= or budget=, not both: each determines the other.")
    if budget is not None:
        budget = non_negative("budget", budget)
        solution = proximal.solve_budget(problem(spec, asked="budget"), budget)
    elif lam is None:
        lam = _own_lam(spec)
        solution = proximal.solve(problem(spec, [lam]), lam)
    else:
        lam = non_negative("lam", lam)
        solution = proximal.solve(problem(spec, [lam], "lam" if lam else None), lam)
    found = as_mode(spec, _refitted(spec, solution) if refit else solution)
    return found if budget is None else replace(found, budget=budget)


def path(spec: Spec, lams: Any) -> Path:
    lams = grid(spec, lams)
    solutions = proximal.solve_path(problem(spec, lams, "path"), lams)
    w, intercept = spec.to_user(
        np.array([s.w for s in solutions]), np.array([s.intercept for s in solutions], dtype=float)
    )
    about = spec.about()
    kkt = np.array([s.kkt for s in solutions])
    return Path(lams, about.by_lam(lams, w), intercept, kkt, about)


def grid(spec: Spec, lams: Any, count: int = 100) -> Floats:
    """The user's lambdas, checked, or the default ones."""
    if lams is None:
        ratio = 1e-3 if spec.data.tall else 1e-2
        return proximal.default_lams(problem(spec, asked="path"), count, ratio)
    values = np.atleast_1d(np.array(lams, dtype=object))
    if values.ndim != 1 or len(values) == 0:
        raise InputError("lams must be a list of one or more numbers.")
    return np.array([non_negative("Each lambda", value) for value in values])


def problem(
    spec: Spec,
    lams: Sequence[float] | Floats = (),
    asked: str | None = None,
    noise: Noise | None = None,
) -> Problem:
    """The problem for these lambdas, if it has a solution. `asked` names what needs a lambda."""
    prior = spec.prior
    if spec.penalty is None:
        raise InputError(
            f"{prior.name} has no penalty, so it has no mode and no path. Use sample() for its "
            "posterior, or a prior such as Laplace() for a sparse mode."
        )
    if asked and not prior.has_lambda:
        raise InputError(
            f"{prior.name} has no lambda, so it has no {asked}. Call map() without arguments, "
            "or use Gaussian() or Laplace()."
        )
    if prior.has_lambda and 0 in lams:
        spec.check_identified(np.ones(spec.block.size, dtype=bool), "There is no mode at lam 0")
    else:
        spec.check_identified(spec.flat, "There is no mode under a flat prior", spec.basis)
    if noise is None:
        noise = {} if spec.family.quadratic else spec.held
    return spec.rows.problem(spec.penalty, noise)


def as_mode(spec: Spec, solution: Solution) -> Mode:
    assert spec.penalty is not None
    budget = float(spec.penalty.value(solution.w))
    w, intercept = spec.to_user(solution.w.copy(), solution.intercept)
    return Mode.of(spec.about(), w, intercept, solution.lam, budget, solution.kkt)


def at(spec: Spec, lam: float, sigma: float | None) -> Spec:
    """The model whose scales are fixed so that its posterior mode is the fit at `lam`."""
    lam = non_negative("lam", lam)
    problem(spec, asked="at()")
    if lam == 0:
        raise InputError("At lam 0 the prior is flat: use Uniform(), or a positive lam.")
    if not isinstance(scaled := spec.prior, ScaledPrior):
        raise InputError(f"{spec.prior.name} has no scale for at() to set. Subclass ScaledPrior.")
    if sigma is not None:
        if "sigma" not in spec.settings:
            raise InputError(f"The {spec.family.name} family has no sigma: call at(lam) alone.")
        if hyper.is_learned(sigma):
            raise InputError("at() fixes sigma, so sigma must be a number.")
        spec = replace(spec, settings=spec.settings | {"sigma": hyper.checked("sigma", sigma)})
    prior = scaled.at(lam, spec.held.get("sigma", 1.0), spec.data.n)
    return replace(spec, prior=prior, settings=spec.held)


def non_negative(name: str, value: Any) -> float:
    try:
        number = math.nan if isinstance(value, str | bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise InputError(f"{name} must be a finite number, 0 or more, not {value!r}.")
    return number


def fixed_lam(spec: Spec) -> float | None:
    """The lambda that the model's own scales imply, unless one of them is learned."""
    prior, sigma = spec.resolved, spec.settings.get("sigma", 1.0)
    if not prior.has_lambda:
        return 0.0
    if not isinstance(prior, ScaledPrior) or hyper.is_learned(prior.scale):
        return None
    if prior.relative and prior.power == 2:
        sigma = 1.0  # it cancels
    return None if hyper.is_learned(sigma) else prior.lam(prior.scale, sigma, spec.data.n)


def _own_lam(spec: Spec) -> float:
    lam = fixed_lam(spec)
    if lam is None:
        problem(spec)
        raise InputError(
            "The prior's scale or sigma is learned, so no one lambda belongs to this model. "
            "Pass lam=, choose one with cross_validate(model), or read sample().mode."
        )
    return lam


def _refitted(spec: Spec, solution: Solution) -> Solution:
    """The unpenalised fit within the structure that the penalty chose, a response at a time."""
    if not spec.prior.has_lambda or spec.block.size == 0:
        return solution
    block, rows = spec.block, spec.rows
    w = solution.w.reshape(block.size, -1)
    fits = []
    for k, y in enumerate(rows.y.reshape(len(rows.y), -1).T):
        face = spec.resolved.face(w, k, block)
        terms = block.terms
        lead = np.abs(face).argmax(axis=0) if face.size else np.zeros(0, dtype=int)
        used = np.flatnonzero(face.any(axis=1))
        own = replace(rows, X=rows.columns(used).X @ face[used], y=y)
        if reason := identify.obstacle(own, [terms[j] for j in lead], block.signs[lead]):
            raise InputError(f"The refit has no solution: {reason}. Use a larger lam.")
        noise = {} if spec.family.quadratic else spec.held
        fit = proximal.solve(own.problem(L1(None, block.signs[lead]), noise), 0.0)
        fits.append(replace(fit, w=face @ fit.w))
    intercept = np.array([fit.intercept for fit in fits], dtype=float).reshape(block.shape[1:])
    w = np.column_stack([fit.w for fit in fits]).reshape(block.shape)
    return Solution(w=w, intercept=intercept, lam=solution.lam, kkt=max(fit.kkt for fit in fits))
