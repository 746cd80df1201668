"""From a design and the user's arguments to a regression."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg import families, hyper
from bayesreg.arrays import Floats
from bayesreg.errors import InputError, listing, warn
from bayesreg.families.arguments import coded
from bayesreg.families.base import LOGISTIC_VARIANCE
from bayesreg.families.likelihood import Likelihood
from bayesreg.families.parameters import at_precisions
from bayesreg.formula import Design, ReducedTable, TallTable, check_products, check_splines
from bayesreg.priors import Block, Uniform
from bayesreg.priors.block import REST
from bayesreg.priors.curvature import Curvature
from bayesreg.regression import contrasts, default, estimates, groupings
from bayesreg.regression.arguments import Arguments
from bayesreg.regression.random_block import RandomBlock
from bayesreg.regression.regression import Regression
from bayesreg.regression.rows import with_reduced_rows, with_rows, with_sparse_rows, with_subsample
from bayesreg.regression.structures import with_known_levels
from bayesreg.regression.units import Units, moments

# The key of the terms whose penalty factor is 0.
UNPENALISED = "(unpenalised)"
# The fields of a block whose terms move the logarithm of a parameter, or its log-odds.
_OF_A_LOGARITHM: dict[str, Any] = dict.fromkeys(("noise_sd", "residual_sd", "y_sd", "eta_sd"), 1.0)
_OF_LOG_ODDS = _OF_A_LOGARITHM | {"noise_sd": 2.0, "can_separate": True}
_OF_LOG_ODDS |= dict.fromkeys(("residual_sd", "eta_sd"), LOGISTIC_VARIANCE**0.5)


def build(design: Design | ReducedTable, prior: Any, family_name: str, *others: Any) -> Regression:
    """Return the regression, and warn of any constant terms. `others` are for `Arguments.of`."""
    family = families.named(family_name).of(design.recipe, {})
    design = coded(design, family)
    arguments = Arguments.of(design.recipe, prior, family, *others)
    if isinstance(design, Design) and design.Z is not None:
        design = with_known_levels(design, arguments.random)
    regression = from_arguments(design, arguments)
    if isinstance(design, Design) and design.Z is not None:
        structured = [block.grouping.name for block in regression.random if block.structure]
        groupings.check(design.with_weight(), regression.likelihood, structured)
    for block in regression.blocks:
        _check_signs_are_kept(block)
    if regression.likelihood.has_shift:
        contrasts.check(regression)
    # The default's posterior centres its products, so only its modes warn of them.
    check_formula(regression, products=arguments.named is None)
    if arguments.named is not None:
        named = replace(arguments, named=default.named_terms(regression, regression.rest))
        regression = replace(regression, arguments=named)
    terms, kept = design.recipe.terms, regression.units.kept
    if constant := [terms[j] for j in np.delete(np.arange(len(terms)), kept)]:
        kind = "Constant columns" if design.recipe.intercept else "Columns of zeros"
        warn(f"{kind} are set aside, with coefficient 0: {listing(constant)}.")
    return estimates.with_held_estimates(regression)


def from_arguments(design: Design | ReducedTable, arguments: Arguments) -> Regression:
    """Return the regression of a coded design, without any check."""
    # A prior in the user's units needs no sd, so a constant column keeps what it says.
    located = np.array([_is_located(p) for p in arguments.priors.values()])
    return _build(design, arguments, located[arguments.owners] & (arguments.factors > 0))


def on_rows(whole: Regression, design: Design | ReducedTable, sampled: bool = False) -> Regression:
    """Return the same model on other rows, which are standardised afresh.

    A column that is constant in those rows is kept if its prior has something to say about it:
    its centre, its place among neighbours, or its uncertainty if the model is `sampled`.
    """
    stand_in = np.zeros(len(whole.recipe.terms))
    for block in whole.blocks:
        prior = block.prior
        informs = prior.basis(block) is not None or _is_located(prior)
        kept = block.take(informs | (sampled & ~prior.flat(block)))
        stand_in[kept.positions] = whole.units.sd[kept.positions]
    arguments = whole.arguments if sampled else replace(whole.arguments, named=None, unstated=())
    return _build(design, arguments, stand_in, whole.random)


def _build(
    design: Design | ReducedTable,
    arguments: Arguments,
    stand_in: Any,
    random: tuple[RandomBlock, ...] = (),
) -> Regression:
    """Any `random` blocks come from other rows, and keep their priors and their units."""
    design, family, recipe = design.normalised(), arguments.family, design.recipe
    p, rows = len(recipe.terms), design.pooled() if isinstance(design, Design) else design
    sums, rows = rows.sums, rows.with_weight() if isinstance(rows, Design) else rows
    sparse = isinstance(rows, Design) and not (isinstance(rows.X, np.ndarray) or recipe.predictors)
    sparse &= not any(getattr(prior, "covariance", None) for prior in arguments.priors.values())
    shrinks = design.tall or isinstance(design, ReducedTable)
    reduces = family.reduces(recipe) and shrinks and not (sparse or recipe.groupings)
    reduced = rows.triangle() if reduces or isinstance(rows, TallTable) else None
    center, sd = moments(rows, reduced)
    # Sampling weights have been scaled to sum to n.
    total, n = sums.total, sums.observations(design.weight_type)
    y_sd = float(np.sqrt(np.mean(sd[p:] ** 2) * total / n))
    level = family.location(center[p:])
    sd = np.where(sd[:p] > 0, sd[:p], stand_in)
    empty = np.empty((0, len(level)))
    likelihood = Likelihood(family, empty, None, None, None, n, total, arguments.settings, y_sd)
    likelihood = replace(likelihood, predictors=recipe.predictor_names[1:])
    if design.weight_type == "precision" and "sigma" not in arguments.settings:
        likelihood = replace(likelihood, total=n, weight_unit=total / n)
    facts = _facts(rows, likelihood)
    blocks = _blocks(rows, arguments, likelihood, sd, facts)
    if isinstance(rows, Design):
        given = rows, arguments.random, facts["eta_sd"]
        random = random or tuple(RandomBlock.of(x, *given) for x in recipe.groupings)
        random = tuple(block.on(rows.Z) for block in random)
    units = Units.of(recipe, blocks, center[:p], sd, level)
    regression = Regression(empty, likelihood, blocks, random, units, design, arguments)
    if reduces and reduced is not None:
        return with_reduced_rows(regression, reduced)
    if isinstance(rows, TallTable):
        return with_subsample(regression)
    if not (sparse and isinstance(rows, Design)):
        return with_rows(regression)
    return with_sparse_rows(regression, rows)


def _is_located(prior: Any) -> bool:
    """Return whether it is stated in the user's units."""
    return any(getattr(prior, name, None) is not None for name in ("loc", "covariance"))


def _facts(rows: Design | ReducedTable, likelihood: Likelihood) -> dict[str, Any]:
    """Return the fields of a `Block` that describe the response, which defaults depend on."""
    family = likelihood.family
    facts: dict[str, Any] = {
        "n": likelihood.n,
        "can_separate": likelihood.can_separate,
        "design": rows,
    }
    facts["mean_weight"] = likelihood.total / likelihood.n
    if "sigma" in likelihood.settings:
        sigma = likelihood.settings["sigma"]
        facts["y_sd"] = (likelihood.y_sd or 1.0) if hyper.is_learned(sigma) else sigma
        return facts | {"eta_sd": likelihood.row_sd}
    rows = rows.stand_in.pooled() if isinstance(rows, TallTable) else rows
    assert isinstance(rows, Design)
    means = np.average(rows.y.reshape(len(rows.y), -1), axis=0, weights=rows.weights)
    mean = family.smoothed(means, likelihood.n).mean() or 1.0
    facts["noise_sd"] = family.row_variance(mean) ** 0.5
    typical = at_precisions(likelihood.first_guess(), likelihood.weight_unit)
    facts["residual_sd"] = family.residual_variance(mean, typical) ** 0.5
    return facts | {"eta_sd": max(1.0, facts["residual_sd"])}


def _blocks(
    rows: Design | ReducedTable,
    arguments: Arguments,
    likelihood: Likelihood,
    sd: Floats,
    facts: dict[str, Any],
) -> tuple[Block, ...]:
    """Return a block for each prior that has a term with a positive `sd`."""
    kept = np.flatnonzero(sd)
    owners = np.where(arguments.factors == 0, len(arguments.priors), arguments.owners)[kept]
    blocks = []
    for owner, (key, prior) in enumerate([*arguments.priors.items(), (UNPENALISED, Uniform())]):
        if not len(columns := np.flatnonzero(owners == owner)):
            continue
        at, standardize = kept[columns], arguments.standardize
        if standardize is None:
            standardize = arguments.priors.get(key, arguments.priors[REST]).standardize
        in_own_units = _is_located(prior) or isinstance(prior, Curvature)
        standardize = bool(standardize) and not in_own_units
        scale = sd[at] if standardize else np.ones(len(at))
        column_sd = sd[at] / scale * np.sqrt(likelihood.total / likelihood.n)
        columns = columns + rows.recipe.intercept
        by_term = at, columns, arguments.factors[at], arguments.signs[at], scale, column_sd
        block = Block(key, prior, rows.recipe, *by_term, standardized=standardize, **facts)
        if predictor := rows.recipe.predictor_names[rows.recipe.predictor_of[at].min()]:
            if prior.flat_tails:
                raise InputError(f"{prior.name} is shaped for the mean, and not for {predictor}.")
            own = _OF_LOG_ODDS if predictor == "zero" else _OF_A_LOGARITHM
            block = replace(block, predictor=predictor, **own)
        blocks.append(_with_root(block).resolved())
    return tuple(blocks)


def _with_root(block: Block) -> Block:
    """Under a covariance the prior sees the block's columns times a root of it."""
    if (K := getattr(block.prior, "covariance", None)) is None:
        return block
    if terms := block.take((block.signs != 0) | (block.factors != 1)).terms:
        raise InputError(
            f"Under a covariance, {listing(terms)} can have no sign or penalty factor."
        )
    root = K.root(block.terms)
    column_sd = np.linalg.norm(block.column_sd[:, None] * root, axis=0).clip(1e-150)
    return replace(block, root=root, column_sd=column_sd)


def check_formula(regression: Regression, at_lam_0: bool = False, products: bool = True) -> None:
    units = regression.units
    mean, sd, penalised = units.center, units.sd, np.zeros(len(units.sd), dtype=bool)
    for block in regression.blocks:
        penalised[block.positions] = ~block.prior.flat(block) & (block.key != REST or not at_lam_0)
    check_splines(regression.recipe, mean, penalised)
    if products and not at_lam_0:
        check_products(regression.recipe, mean, sd, penalised)


def _check_signs_are_kept(block: Block) -> None:
    """Ask the prox itself, since a penalty may have ignored the signs that it was given."""
    if not block.signs.any() or (penalty := block.prior.penalty(block)) is None:
        return
    signs = np.broadcast_to(block.spread(block.signs), block.shape)
    crossed = signs * penalty.prox(-1.0 * signs, 1e-6) < 0
    if terms := block.take(crossed.reshape(block.size, -1).any(axis=1)).terms:
        raise InputError(
            f"{block.prior.name} cannot hold {listing(terms)} to a sign. Give those terms a prior "
            "of their own, such as Laplace()."
        )
