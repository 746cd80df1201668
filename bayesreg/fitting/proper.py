"""Refusals of a posterior that has infinite mass, which a sampler would not always show."""

import numpy as np

from bayesreg import hyper
from bayesreg.arrays import Floats
from bayesreg.errors import InputError, listing
from bayesreg.fitting import identify
from bayesreg.fitting.spec import Spec
from bayesreg.sampling.target import Draws, Target


def check(spec: Spec, posed: Target) -> None:
    spec.check_identified(spec.flat, "The posterior is improper under a flat prior", spec.basis)
    if spec.block.can_separate and posed.block.size:
        _check_tails_hold_separated_classes(spec, posed)
    _check_noise_is_left(spec, posed)


def check_draws(spec: Spec, draws: Draws) -> None:
    """Sigma can also vanish where only some rows fit exactly, if heavy tails excuse the rest."""
    sigma = draws.variables.get("sigma")
    if sigma is not None and (np.median(sigma, axis=1) < 1e-12 * spec.y_sd).any():
        raise InputError(
            f"Sigma fell to 0, because many values of {listing(spec.recipe.responses)} are fitted "
            "exactly. If it has many ties, use a family for counts or classes, or give sigma=."
        )


def _check_tails_hold_separated_classes(spec: Spec, posed: Target) -> None:
    """With m flat coefficients, those that keep the classes apart fill a volume like |w|^m."""
    flat = int(posed.intercept + spec.flat.sum())
    if flat and not posed.prior.has_mean:
        _check_no_term_separates(posed)
    if flat < posed.prior.tail_index():
        return
    if any(identify.separable(posed.X, y) for y in posed.y.reshape(len(posed.X), -1).T):
        free = spec.block.take(spec.block.factors == 0).terms
        beside, remedy = "a flat intercept", ""
        if free:
            beside = f"flat priors on {listing(free)}"
            remedy = "give those terms a small positive penalty factor, or "
        raise InputError(
            f"The terms can separate the classes perfectly. Beside {beside}, the heavy tails of "
            f"{posed.prior.name} can then leave the posterior improper. To hold it, {remedy}"
            "use a Laplace or SpikeSlab prior whose scale is fixed or HalfNormal."
        )


def _check_no_term_separates(posed: Target) -> None:
    X = posed.X[:, posed.penalised]
    for y in posed.y.reshape(len(X), -1).T:
        ones, zeros = X[y == 1], X[y == 0]
        above = (ones.min(axis=0) > zeros.max(axis=0)) & (posed.block.signs >= 0)
        below = (ones.max(axis=0) < zeros.min(axis=0)) & (posed.block.signs <= 0)
        if terms := posed.block.take(above | below).terms:
            raise InputError(
                f"The classes are perfectly separated by {listing(terms)}, and under the heavy "
                f"tails of {posed.prior.name} that leaves the posterior improper. Use "
                "RegularizedHorseshoe() or Laplace()."
            )


def _check_noise_is_left(spec: Spec, posed: Target) -> None:
    """An exact fit with d rows to spare has a likelihood like sigma^-d.

    A half-t scale that is relative to sigma gives back as many powers as it has degrees of freedom.
    """
    scale = getattr(posed.prior, "scale", None)
    held_to_sigma = getattr(posed.prior, "relative", False) and not hyper.is_learned(scale)
    if spec.settings.get("sigma", 0) is not None or held_to_sigma:
        return
    y = posed.y if posed.offset is None else (posed.y.T - posed.offset).T
    misfit, rank = _least_squares(posed.X, y)
    spare = posed.n - rank
    allowed = scale.df if isinstance(scale, hyper.HalfT) and not spec.data.tall else 0
    if misfit <= 1e-11 * spec.y_sd * np.sqrt(posed.n) and spare > allowed + 0.5:
        advice = "Check that the response is not among the terms"
        if not spec.data.tall:
            advice = "Repeated rows, and weights, count as repeats without noise: keep one of each"
        raise InputError(
            f"The terms fit {listing(spec.recipe.responses)} exactly, so the posterior of sigma "
            f"piles up at 0. {advice}, or give sigma=."
        )


def _least_squares(X: Floats, y: Floats) -> tuple[float, int]:
    """The residual's length and the rank."""
    X = identify.square_if_wide(X)
    w, _, rank, _ = np.linalg.lstsq(X, y, rcond=1e-13)
    return float(np.linalg.norm(y - X @ w)), int(rank)
