"""Refusals of a posterior that has infinite mass, which a sampler would not always show."""

from typing import Any

import numpy as np
from scipy.linalg.lapack import dpstrf

from bayesreg import hyper
from bayesreg.arrays import Floats
from bayesreg.errors import InputError, NoNoiseError, listing, option
from bayesreg.formula import weights
from bayesreg.priors import Block
from bayesreg.regression import identify
from bayesreg.regression.regression import Regression

# Log-odds for one sd of a column that no proper posterior reaches, short of a scale as large.
_RUN_OFF = 1e9


def check(regression: Regression, dense: Regression) -> None:
    """`dense` is the regression's dense form."""
    stated = [
        block for block in regression.blocks if block.key not in regression.arguments.unstated
    ]
    identify.check(regression, "The posterior is improper under a flat prior", stated)
    if levelled := [block for block in regression.blocks if block.prior.flat_tails]:
        _check_flat_tails(regression, levelled)
    flat = regression.units.first + sum(block.prior.flat(block).sum() for block in dense.blocks)
    # Where a scale is learned, `intercepts` has seen to separation.
    if dense.likelihood.can_separate and not any(b.prior.learns_scale for b in dense.blocks):
        _check_tails_hold_separation(dense, dense.family.free_directions(flat, dense.recipe))
    if dense.likelihood.settings.get("sigma", 0) is None:
        dense.likelihood.hyperpriors()  # refuses a constant response
        if dense.likelihood.n < flat - 0.5:
            raise InputError(
                f"The weights sum to {dense.likelihood.n:.3g}, and so few observations cannot "
                f"determine sigma beside {flat} coefficients with a flat prior. {weights.remedy()}"
            )
        if isinstance(dense.X, np.ndarray):  # a sparse one shows an exact fit in its draws
            _check_noise_is_left(dense)


def _check_flat_tails(regression: Regression, blocks: list[Block]) -> None:
    name = blocks[0].prior.name
    heavy = option("GeneralizedDoublePareto()", "--prior generalized-double-pareto")
    if regression.likelihood.has_shift:
        raise InputError(
            f"Under the flat tails of {name}, nothing holds the shift that all the classes share, "
            f"so the posterior is improper. Use {heavy}."
        )
    columns = np.concatenate([block.columns for block in blocks])
    terms = [term for block in blocks for term in block.terms]
    free = regression.columns(columns), terms, np.concatenate([block.signs for block in blocks])
    consequence = f"The posterior is improper under the flat tails of {name}"
    identify.check(regression, consequence, None, free, f"Use {heavy}, or only the mode.")
    if any(regression.lam(block) is None for block in blocks):
        raise InputError(
            f"{name} has flat tails, and so no normalising constant from which to learn its scale "
            f"or sigma. Fix them with {option('model.at(lam)', '--lam')}, or use {heavy}."
        )


def check_draws(regression: Regression, theta: Floats, sigma: Floats | None) -> None:
    """Refuse draws that have run off because only some rows are separated, or fit exactly."""
    likelihood, sums = regression.likelihood, regression.design.sums
    for block in regression.blocks if likelihood.can_separate else ():
        if np.isfinite(block.prior.tail_index()) and not likelihood.scaled_intercepts:
            size = np.abs(theta[:, -1, block.columns]).min(axis=-1) * block.column_sd
            if terms := block.take(size.max(axis=0) > _RUN_OFF).terms:
                raise InputError(
                    f"The coefficients of {listing(terms)} ran off to infinity. They separate the "
                    "classes in some rows, where flat priors and the heavy tails of "
                    f"{block.prior.name} leave the posterior improper. Give the flat terms a wide "
                    f"Gaussian prior, or use {option('Laplace()', '--prior laplace')}."
                )
    if sigma is None or not (np.median(sigma, axis=1) < 1e-12 * (likelihood.y_sd or 1.0)).any():
        return
    cause = f"many values of {listing(regression.recipe.responses)} are fitted exactly"
    remedy = "Check that it is not among the terms. For many ties, use counts or classes. Or give"
    if likelihood.weights is not None and len(np.unique(likelihood.y)) > 0.9 * sums.rows:
        cause = "a few rows hold most of the weight, and count as that many exact repeats"
        sampling = regression.design.weight_type == "sampling"
        remedy = f"{'Trim the largest weights.' if sampling else weights.remedy()} Or give"
    raise NoNoiseError(f"Sigma fell to 0, because {cause}. {remedy} {option('sigma=', '--sigma')}.")


def _check_tails_hold_separation(dense: Regression, flat: int) -> None:
    """With m flat coefficients, those that keep the classes apart fill a volume like |w|^m."""
    for block in dense.blocks:
        if flat and not block.prior.has_mean:
            _check_no_term_separates(dense, block)
    if not (heavy := [b for b in dense.blocks if b.prior.tail_index() <= flat]):
        return
    X = np.array(dense.columns(np.arange(dense.shape[0])))
    light = [block for block in dense.blocks if block not in heavy]
    for block in light:
        if (basis := block.prior.basis(block)) is not None:
            X[:, block.columns] = X[:, block.columns] @ basis
    X = np.delete(X, np.hstack([np.arange(0), *(b.columns[~b.prior.flat(b)] for b in light)]), 1)
    signed = dense.family.signed_rows(
        dense.likelihood.y, dense.likelihood.given, identify.square_if_wide(X)
    )
    if any(map(identify.positive, signed)):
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
            f"With all the terms, {dense.family.separated}. Beside {beside}, the heavy tails of "
            f"{heavy[0].prior.name} can then leave the posterior improper. To hold it, {remedy}"
            "let the prior learn its scale."
        )


def _check_no_term_separates(dense: Regression, block: Block) -> None:
    family, X, y = dense.family, dense.columns(block.columns), dense.likelihood.y
    above, below = family.separates(y, dense.likelihood.given, X)
    if terms := block.take((above & (block.signs >= 0)) | (below & (block.signs <= 0))).terms:
        raise InputError(
            f"{family.separated.capitalize()} by {listing(terms)}, and under the heavy "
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
    largest = scales.get(max(scales, key=lambda block: block.size, default=None))  # type: ignore[arg-type]
    allowed = largest.df if isinstance(largest, hyper.HalfT) and not tall else 0
    X = np.asarray(dense.X)
    if X.shape[1] > len(X) == likelihood.n and not tied:  # the usual case needs no copy of X
        gram = X @ X.T
        if likelihood.n - dpstrf(gram, 1e-10 * gram.diagonal().max())[2] < allowed + 0.5:
            return
    X = identify.square_if_wide(
        np.delete(X, np.hstack([b.columns for b in tied]), 1) if tied else X
    )
    y: Any = likelihood.y
    X = X[: len(y)]
    levels: Any = 0
    if dense.random:  # the largest factor's intercepts, or its first slopes, are fitted too
        block = max(dense.random, key=lambda block: block.shape[0])
        Z = block.indicators()[: len(y), :: block.shape[1]]
        squares = Z.power(2).sum(axis=0)[:, None]
        X, y = (v - Z @ (Z.T @ v / squares.clip(1e-300)) for v in (X, y))
        levels = np.count_nonzero(squares)
    w, _, rank, _ = np.linalg.lstsq(X, y, rcond=1e-13)
    exact = np.linalg.norm(y - X @ w) <= 1e-11 * likelihood.y_sd * np.sqrt(likelihood.n)
    if exact and likelihood.n - rank - levels > allowed + 0.5:
        advice = "Check that the response is not among the terms"
        if not tall or any(block.structure for block in dense.random):
            advice = "Repeated rows, and weights, count as repeats without noise: keep one of each"
        raise NoNoiseError(
            f"The terms fit {listing(dense.recipe.responses)} exactly, so the posterior of sigma "
            f"piles up at 0. {advice}, or give {option('sigma=', '--sigma')}."
        )
