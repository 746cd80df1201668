"""Modes and paths, all from the proximal core."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayesreg import hyper, proximal
from bayesreg.engines import baselines, local_modes, optimality, prior_forms, smooths
from bayesreg.engines.describe import describe
from bayesreg.errors import InputError, option, warn
from bayesreg.priors import Block, ScaledPrior
from bayesreg.priors.block import REST
from bayesreg.proximal import L1, Problem, Solution, Summand
from bayesreg.proximal.penalties.separable import Separable
from bayesreg.regression import Regression, identify, passes
from bayesreg.regression.construction import check_formula
from bayesreg.regression.estimates import with_plugin_estimates
from bayesreg.results import Mode, Path, classes
from bayesreg.results.info import ModelInfo

_REMEDY_IF_INFINITE = (
    "Use a larger lambda, or a prior that never lets go, such as SpikeSlabLasso() or Bridge()."
)


def mode(
    regression: Regression, lam: float | None, budget: float | None, refit: bool, start: Any = None
) -> Mode:
    if lam is not None and budget is not None:
        raise InputError("Give lam= or budget=, not both: each determines the other.")
    again: Any  # how a table in partitions takes each further step
    if budget is not None:
        budget = non_negative("budget", budget)
        regression, problem = with_problem(regression, asked="budget")
        if not problem.penalty.convex:
            raise InputError(
                "Under a penalty that is not convex, the best fit within a budget may be the "
                "penalised fit at no lambda at all. Give lam=, and read that mode's budget."
            )
        solution, again = proximal.solve_budget(problem, budget), partial(_within, budget)
    else:
        asked = "lam" if lam else None
        lam = _own_lam(regression) if lam is None else non_negative("lam", lam)
        regression, problem = with_problem(regression, [lam], asked)
        first = None if start is None else local_modes.starting_point(regression, problem, start)
        solution = proximal.solve(problem, lam, None if problem.penalty.convex else first)
        again = None if start is None else passes.descended
    if reason := local_modes.why_infinite(regression, problem, solution):
        raise InputError(f"{reason} {_REMEDY_IF_INFINITE}")
    solution = _refitted(regression, problem, solution) if refit else solution
    if passes.are_needed(regression):
        regression, problem, solution, _ = passes.finished(regression, [solution], again)[0]
    result = as_mode(regression, problem, solution, describe(regression))
    conditions = None if refit else result._optimality
    result = replace(result, _optimality=conditions, _started=start is not None)
    estimates = regression.theta(solution), regression.effects(solution)
    for warning in smooths.too_stiff(regression, result._hyperparameters, *estimates):
        warn(warning)
    return result if budget is None else replace(result, budget=budget)


def _within(budget: float, problem: Problem, _: Solution) -> Solution:
    return proximal.solve_budget(problem, budget)


def path(regression: Regression, lams: Any, count: int = 100, whole: bool = False) -> Path:
    """Without `lams`, there are `count` of them, or fewer if the mode runs off to infinity.

    A `whole` path goes on from there, as far as the solver takes it.
    """
    if passes.are_needed(regression):
        return as_path(*along(regression, lams, count, whole))
    regression, solutions, reasons = _solutions(regression, lams, count, whole)
    return _path([regression] * len(solutions), solutions, reasons)


def along(
    regression: Regression, lams: Any, count: int = 100, whole: bool = False
) -> tuple[list[passes.Fit], list[str]]:
    """Return the fit to a table in partitions at each lambda, and why the fits end early."""
    regression, solutions, reasons = _solutions(regression, lams, count, whole)
    return passes.finished(regression, solutions), reasons


def as_path(fits: Sequence[passes.Fit], reasons: Sequence[str] = ()) -> Path:
    return _path([fit.regression for fit in fits], [fit.solution for fit in fits], reasons)


def _solutions(
    regression: Regression, lams: Any, count: int, whole: bool
) -> tuple[Regression, list[Solution], list[str]]:
    """Return the regression at its plug-in estimates, its solutions, and why they end early."""
    if lams is not None:
        values = np.atleast_1d(np.array(lams, dtype=object))
        if values.ndim != 1 or len(values) == 0:
            raise InputError("lams must be a list of one or more numbers.")
        lams = [non_negative("Each lambda", value) for value in values]
    regression, problem = with_problem(regression, lams or (), "path")
    reasons: list[str] = []

    def is_finite(solution: Solution) -> bool:
        reasons.extend(filter(None, [local_modes.why_infinite(regression, problem, solution)]))
        return not reasons

    grid, ratio = lams, 1e-3 if regression.design.tall else 1e-2
    if lams is None and passes.are_needed(regression):
        grid = passes.default_lams(regression, problem, count, ratio)
    solutions = proximal.solve_path(problem, grid, count, ratio, None if whole else is_finite)
    if reasons and (lams or not solutions):
        raise InputError(f"{reasons[0]} {_REMEDY_IF_INFINITE}")
    return regression, solutions, reasons


def _path(regressions: list[Regression], solutions: list[Solution], reasons: Sequence[str]) -> Path:
    """There is a regression for each solution. They differ only in their nuisance parameters."""
    regression = regressions[0]
    in_user_units = (regression.to_user(regression.theta(s), s.lam) for s in solutions)
    w, intercept = map(np.array, zip(*in_user_units, strict=True))
    lams, kkt = np.array([(s.lam, s.kkt) for s in solutions]).T
    info = describe(regression)
    by_lam = list(map(regression.reported_effects, solutions))
    effects = {name: np.stack([each[name] for each in by_lam], axis=-1) for name in by_lam[0]}
    w, intercept = classes.of_modes(info, w), classes.of_modes(info, intercept)
    effects = {
        k: classes.of_modes(info, u.swapaxes(-1, -2)).swapaxes(-1, -2) for k, u in effects.items()
    }
    intercept = intercept if info.several else intercept[:, 0]
    each = list(map(baselines.of_mode, regressions, solutions)) if info.cuts else [{}]
    cuts = {name: np.stack([one[name] for one in each], axis=-1) for name in each[0]}
    ending = [f"The path ends early. {reason}" for reason in reasons]
    return Path(lams, info.by_lam(lams, w), intercept, kkt, info, effects, cuts, ending)


def with_problem(
    regression: Regression, lams: Sequence[float] = (), asked: str | None = None
) -> tuple[Regression, Problem]:
    """Return the regression at its plug-in estimates, and its problem, if these lams solve it.

    `asked` names what needs a lambda.
    """
    _check_has_mode(regression, asked)
    rest, others = regression.rest, [block for block in regression.blocks if block.key != REST]
    check_prior_forms(others)
    if rest is not None and rest.prior.has_lambda and 0 in lams:
        check_formula(regression, at_lam_0=True)
        free = regression.columns(rest.columns), rest.terms, rest.signs
        identify.check(regression, "There is no mode at lam 0", others, free)
    else:
        identify.check(regression, "There is no mode under a flat prior")
    # Least squares does not depend on sigma, unless another block's lambda does.
    needs_sigma = any(block.prior.has_lambda for block in others)
    needs_sigma |= any(block.prior.penalty_needs_sigma for block in regression.blocks)
    if needs_sigma or regression.random or not regression.likelihood.is_quadratic:
        regression = with_plugin_estimates(regression)
    penalty = regression.penalty()
    assert penalty is not None
    return regression, regression.problem(penalty)


def as_mode(regression: Regression, problem: Problem, solution: Solution, info: ModelInfo) -> Mode:
    w, intercept = regression.to_user(regression.theta(solution), solution.lam)
    settings = regression.likelihood.settings.items()
    fixed = {k: v for k, v in settings if not hyper.is_learned(v) and np.ndim(v) == 0}
    fixed |= baselines.intercepts(regression, w[:, 0], fixed)
    fixed |= {k: v for block in regression.random for k, v in block.statistics().items()}
    fixed |= smooths.degrees_of_freedom(regression, {})
    return replace(
        Mode.of(info, w, intercept, solution.lam, _budget(regression, solution), solution.kkt),
        _baseline=baselines.of_mode(regression, solution),
        _optimality=optimality.conditions(regression, problem, solution),
        _effects=regression.reported_effects(solution),
        _hyperparameters={name: float(value) for name, value in fixed.items()},
    )


def _budget(regression: Regression, solution: Solution) -> float:
    """Return R(w) for the block that lam moves, in the shape that it has at this lam."""
    if (rest := regression.rest) is None or (penalty := regression.penalty_of(rest)) is None:
        return 0.0
    w = regression.theta(solution)[rest.columns].reshape(rest.shape)
    return penalty.at(solution.lam or 1e-100)[0].value(w)


def check_prior_forms(blocks: Sequence[Block]) -> None:
    """Refuse a user's prior whose scale would give the lambda of some other density."""
    for block in blocks:
        if prior_forms.is_users(block.prior) and (fault := prior_forms.penalty_fault(block)):
            raise InputError(fault)


def at(regression: Regression, lam: float, sigma: float | None = None) -> Regression:
    """Return the regression whose scales are fixed so that its posterior mode is that at `lam`."""
    lam, rest = non_negative("lam", lam), regression.rest
    prior = regression.arguments.priors[REST] if rest is None else rest.prior
    _check_has_mode(regression, "at()")
    check_prior_forms(regression.blocks)
    identify.check(regression, "There is no mode under a flat prior")
    if lam == 0:
        raise InputError(
            f"At lam 0 the prior is flat: use {option('Uniform()', '--prior uniform')}, or a "
            f"positive {option('lam', '--lam')}."
        )
    if not isinstance(prior, ScaledPrior):
        raise InputError(f"{prior.name} has no scale for at() to set. Subclass ScaledPrior.")
    if sigma is not None:
        if "sigma" not in regression.likelihood.settings:
            raise InputError(
                f"The {regression.family.name} family has no sigma: call at(lam) alone."
            )
        if hyper.is_learned(sigma):
            raise InputError("at() fixes sigma, so sigma must be a number.")
        regression = regression.fixed({"sigma": hyper.checked("sigma", sigma)})
    regression = with_plugin_estimates(regression)
    fitted = regression.likelihood.settings.get("sigma", 1.0)
    scaled = prior.at(lam, fitted, regression.likelihood.divisor(fitted))
    stated = replace(regression, arguments=replace(regression.arguments, named=None, unstated=()))
    return stated.fixed({}, {REST: scaled})


def non_negative(name: str, value: Any) -> float:
    try:
        number = math.nan if isinstance(value, str | bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise InputError(f"{name} must be a finite number, 0 or more, not {value!r}.")
    return number


def _check_has_mode(regression: Regression, asked: str | None) -> None:
    if regression.arguments.named is not None:
        check_formula(regression)
    priors, lasso = regression.arguments.priors, option("Laplace()", "--prior laplace")
    for block in regression.blocks:
        prior = block.prior
        if block.key != REST and prior.has_path and not isinstance(prior, ScaledPrior):
            raise InputError(f"{prior.name} has no scale, so only lam can set it: give it to '.'.")
        if prior.penalty(block) is None:
            raise InputError(
                f"{prior.name} has no penalty, so it has no mode and no path. Use "
                f"{option('sample()', 'bayesreg fit')} for its posterior, or a prior such as "
                f"{lasso} for a sparse mode."
            )
        if prior_forms.is_users(prior):
            prior_forms.check_penalty(block)
    if asked and not priors[REST].has_path:
        raise InputError(
            f"{priors[REST].name} has no lambda, so it has no {asked}. Call map() without "
            f"arguments, or use a prior such as {lasso}."
        )
    if asked and len(priors) > 1 and regression.rest is None:
        raise InputError(
            f"Lambda moves the prior of the terms that have none of their own. There are no such "
            f"terms, so there is no {asked}. Leave out the prior that lambda should move."
        )


def _own_lam(regression: Regression) -> float:
    if (lam := regression.lam(regression.rest)) is None:
        _check_has_mode(regression, None)
        raise InputError(
            "The prior's scale or sigma is learned, so no one lambda belongs to this model. "
            "Pass lam=, choose one with cross_validate(model), or read sample().mode."
        )
    check_prior_forms(regression.blocks)
    return lam


def _refitted(regression: Regression, problem: Problem, solution: Solution) -> Solution:
    """Return the fit at lam 0 within the structure that lam chose, a response at a time."""
    rest, likelihood = regression.rest, regression.likelihood
    if rest is None or not rest.prior.has_lambda:
        return solution
    if likelihood.has_shift or passes.are_needed(regression):
        raise InputError(
            "refit takes a response at a time, from rows in memory, and here the classes or the "
            "partitions are fitted together. Put the terms that were kept in a model under "
            "Uniform()."
        )
    w, fits, first = regression.theta(solution), [], regression.units.first
    others = [block for block in regression.blocks if block is not rest]
    for k in range(w.shape[1]):
        basis = rest.prior.refit_basis(w[rest.columns], k)
        lead = rest.columns[np.abs(basis).argmax(axis=0)] if basis.size else np.arange(0)
        used = basis.any(axis=1)
        X = regression.columns(rest.columns[used]) @ basis[used]
        signs, y = regression.by_column("signs")[lead].astype(int), likelihood.y[:, k : k + 1]
        one = replace(regression, likelihood=replace(likelihood, y=y))
        names = [regression.names[j] for j in lead]
        identify.check(
            one, "The refit has no solution", others, (X, names, signs), "Use a larger lam."
        )
        start = first + len(lead)
        summands = [Summand(np.arange(first, start), L1(None, signs))]
        for block in others:
            penalty = regression.penalty_of(block)
            if penalty is None or (w.shape[1] > 1 and not isinstance(penalty, Separable)):
                raise InputError(f"refit cannot keep {block.prior.name} across several responses.")
            terms, start = start + np.arange(block.size), start + block.size
            summands.append(Summand(terms, penalty, regression.lam(block) or 0.0, True))
        kept = np.hstack([np.arange(0), *(block.columns for block in others)])
        ones, beside = map(regression.columns, (np.arange(first), kept))
        one = replace(one, X=np.hstack([ones, X, beside]))
        fit = proximal.solve(one.problem(one.add_up(summands)), 0.0)
        level, own, rows = np.split(one.theta(fit), [first, first + len(lead)])
        back = np.argsort(np.concatenate([np.arange(first), rest.columns, kept]))
        refitted = regression.for_solver(np.vstack([level, basis @ own, rows])[back])
        if effects := sum(block.size for block in regression.random):
            refitted[-effects:] = fit.w[-effects:]
        fits.append(replace(fit, w=refitted))
    w = np.column_stack([fit.w for fit in fits]).reshape(problem.shape)
    intercept = np.reshape([fit.intercept for fit in fits], problem.shape[1:])
    return Solution(w, intercept, solution.lam, max(fit.kkt for fit in fits))
