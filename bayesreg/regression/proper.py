"""Refusals of a posterior that has infinite mass, which a sampler would not always show."""

import numpy as np

from bayesreg import hyper
from bayesreg.arrays import Floats
from bayesreg.design import weights
from bayesreg.errors import InputError, NoNoiseError, listing, option
from bayesreg.priors import Block
from bayesreg.regression import identify
from bayesreg.regression.regression import Regression


def check(regression: Regression, dense: Regression) -> None:
    """`dense` is the regression's dense form."""
    identify.check(regression, "The posterior is improper under a flat prior")
    flat = regression.intercept + sum(block.prior.flat(block).sum() for block in dense.blocks)
    if regression.family.classes:
        _check_tails_hold_separated_classes(dense, flat)
    if dense.likelihood.settings.get("sigma", 0) is None:
        dense.likelihood.hyperpriors()  # refuses a constant response
        if dense.likelihood.n < flat - 0.5:
            raise InputError(
                f"The weights sum to {dense.likelihood.n:.3g}, and so few observations cannot "
                f"determine sigma beside {flat} coefficients with a flat prior. {weights.remedy()}"
            )
        _check_noise_is_left(dense)


def check_draws(regression: Regression, sigma: Floats | None) -> None:
    """Sigma can also vanish where only some rows fit exactly, if heavy tails excuse the rest."""
    likelihood, sums = regression.likelihood, regression.design.sums
    if sigma is None or not (np.median(sigma, axis=1) < 1e-12 * (likelihood.y_sd or 1.0)).any():
        return
    cause = f"many values of {listing(regression.recipe.responses)} are fitted exactly"
    remedy = "If it has many ties, use a family for counts or classes, or give"
    if likelihood.weights is not None and len(np.unique(likelihood.y)) > 0.9 * sums.rows:
        cause = "a few rows hold most of the weight, and count as that many exact repeats"
        sampling = regression.design.weight_type == "sampling"
        remedy = f"{'Trim the largest weights.' if sampling else weights.remedy()} Or give"
    raise NoNoiseError(f"Sigma fell to 0, because {cause}. {remedy} {option('sigma=', '--sigma')}.")


def _check_tails_hold_separated_classes(dense: Regression, flat: int) -> None:
    """With m flat coefficients, those that keep the classes apart fill a volume like |w|^m."""
    for block in dense.blocks:
        if flat and not block.prior.has_mean:
            _check_no_term_separates(dense, block)
    if not (heavy := [block for block in dense.blocks if block.prior.tail_index() <= flat]):
        return
    light = [b.columns[~b.prior.flat(b)] for b in dense.blocks if b not in heavy]
    X = np.delete(np.asarray(dense.X), np.hstack([np.arange(0), *light]), axis=1)
    if any(identify.separable(X, y) for y in dense.likelihood.y.T):
        free = [
            t for b in dense.blocks if not b.prior.has_lambda for t in b.take(b.prior.flat(b)).terms
        ]
        beside, remedy = "a flat intercept", ""
        if free:
            beside = f"flat priors on {listing(free)}"
            remedy = (
                "give those terms a wide Gaussian prior or a small positive penalty factor, or "
            )
        raise InputError(
            f"The terms can separate the classes perfectly. Beside {beside}, the heavy tails of "
            f"{heavy[0].prior.name} can then leave the posterior improper. To hold it, {remedy}"
            "use a Laplace or SpikeSlab prior whose scale is fixed or HalfNormal."
        )


def _check_no_term_separates(dense: Regression, block: Block) -> None:
    X = dense.columns(block.columns)
    for y in dense.likelihood.y.T:
        ones, zeros = X[y == 1], X[y == 0]
        above = (ones.min(axis=0) > zeros.max(axis=0)) & (block.signs >= 0)
        below = (ones.max(axis=0) < zeros.min(axis=0)) & (block.signs <= 0)
        if terms := block.take(above | below).terms:
            raise InputError(
                f"The classes are perfectly separated by {listing(terms)}, and under the heavy "
                f"tails of {block.prior.name} that leaves the posterior improper. Use "
                f"{option('RegularizedHorseshoe()', '--prior regularized-horseshoe')} or "
                f"{option('Laplace()', '--prior laplace')}."
            )


def _check_noise_is_left(dense: Regression) -> None:
    """An exact fit with d observations to spare has a likelihood like sigma^-d.

    A half-t scale that is relative to sigma gives back as many powers as it has degrees of freedom.
    A fixed one shrinks its block with sigma, so that block takes no part.
    """
    likelihood, tall = dense.likelihood, dense.design.tall
    scales = {block: getattr(block.prior, "scale", None) for block in dense.blocks}
    tied = [
        b for b in scales if getattr(b.prior, "relative", 0) and not hyper.is_learned(scales[b])
    ]
    X = np.asarray(dense.X)
    X = identify.square_if_wide(
        np.delete(X, np.hstack([b.columns for b in tied]), 1) if tied else X
    )
    w, _, rank, _ = np.linalg.lstsq(X, likelihood.y, rcond=1e-13)
    largest = scales.get(max(scales, key=lambda block: block.size, default=None))  # type: ignore[arg-type]
    allowed = largest.df if isinstance(largest, hyper.HalfT) and not tall else 0
    exact = np.linalg.norm(likelihood.y - X @ w) <= 1e-11 * likelihood.y_sd * np.sqrt(likelihood.n)
    if exact and likelihood.n - rank > allowed + 0.5:
        advice = "Check that the response is not among the terms"
        if not tall:
            advice = "Repeated rows, and weights, count as repeats without noise: keep one of each"
        raise NoNoiseError(
            f"The terms fit {listing(dense.recipe.responses)} exactly, so the posterior of sigma "
            f"piles up at 0. {advice}, or give {option('sigma=', '--sigma')}."
        )
