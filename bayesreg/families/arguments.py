"""Whether a family takes what the user has given it, and which family would."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bayesreg import families, hyper
from bayesreg.arrays import Bools
from bayesreg.errors import InputError, listing, offers, option, warn
from bayesreg.families.base import Family
from bayesreg.formula import Design, Recipe, ReducedTable, TallTable
from bayesreg.hyper import Setting

# No exposure is as large as exp() of the first, and exp() overflows soon after the second.
_UNLIKELY_OFFSET, _LARGEST_OFFSET = 50, 700


def coded(design: Design | ReducedTable, family: Family) -> Design | ReducedTable:
    """Return the design with its response as the family codes it."""
    if design.weight_type == "precision" and "precisions" not in family.takes:
        raise InputError(
            f"Precision weights need a free variance, which the {family.name} family lacks. Use "
            "'frequency' for counts of rows, or 'sampling' for survey weights. A count's period "
            f"or population is its {option('exposure=', '--exposure')}."
        )
    recipe = design.recipe
    given = {"trials": recipe.trials, "strata": recipe.strata}
    given |= {name: recipe.joined_by == name for name in ("Surv", "censored")}
    for name in (name for name in given if given[name] and name not in family.takes):
        takers = (other for other in families.NAMES if name in families.named(other).takes)
        owner = next(takers, "gaussian")
        remedy = f"Use the {owner} family ({families.as_option(owner)})."
        raise InputError(
            f"The {family.name} family takes no {name}. "
            + (remedy if offers("--family") else "Leave that out of the formula.")
        )
    responses = 1 if recipe.joined_by in family.takes else len(recipe.responses)
    if responses > 1 and not family.several:
        raise InputError(f"The {family.name} family takes one response. Fit a model for each.")
    for predictor in recipe.predictors:
        _check_predictor(predictor.name, family, responses)
    if isinstance(design, Design):
        with_two_axes = design.with_response(design.y.reshape(len(design.y), -1))
        return _with_one_axis(family.code(with_two_axes))
    if not isinstance(design, TallTable):
        return design
    if not family.pointwise:
        raise InputError(
            f"The {family.name} family compares each row with others, and so needs the rows "
            "themselves: read the table into memory."
        )
    # A parameter's formula may be centred on the rows, and no family that has one reads trials.
    rows = family.code(design.stand_in if recipe.predictors else design.rows)
    table = design.coded(rows, partial(_coded_like, family, rows.recipe))
    return table if family.reduces(recipe) else table.with_subsampled_response()


def _coded_like(family: Family, fitted: Recipe, design: Design) -> Design:
    return replace(_with_one_axis(family.code_like(design, fitted)), recipe=fitted)


def _with_one_axis(design: Design) -> Design:
    return design if design.y.shape[1] > 1 else design.with_response(design.y[:, 0])


def _check_predictor(name: str, family: Family, responses: int) -> None:
    if name not in family.predictors:
        raise InputError(
            f"In the {family.name} family, {name!r} takes no formula: only "
            f"{listing(family.predictors) or 'the mean'} does."
        )
    if responses > 1:
        raise InputError(f"A formula for {name} takes one response. Fit a model for each.")


def checked_settings(family: Family, settings: Mapping[str, Setting]) -> dict[str, Setting]:
    for name, setting in settings.items():
        if setting is not None and name not in family.parameters:
            owners = listing(families.owners(name))
            raise InputError(f"The {family.name} family has no {name}. It belongs to {owners}.")
    given = {**family.held, **{k: v for k, v in settings.items() if v is not None}}
    for name in given.keys() & {"zero", "quantile"}:
        hyper.check_probability(name, given[name], name in family.held)
    return {name: hyper.checked(name, given.get(name)) for name in family.parameters}


def check_log_offset(design: Design) -> None:
    """Under a log link, catch an exposure that was given as the offset without its logarithm."""
    if design.offset is None:
        return
    largest = design.offset[design.weights_or_ones > 0].max()
    message = (
        f"The offset reaches {largest:.4g}, and exp() of it multiplies the expected response. "
        f"If it is an exposure, give its logarithm, or use {option('exposure=', '--exposure')}."
    )
    if largest > _LARGEST_OFFSET:
        raise InputError(message)
    if largest > _UNLIKELY_OFFSET:
        warn(message)


def check_events(design: Design) -> None:
    """Refuse the arguments of Surv, unless they are times and then whether the event was seen."""
    *times, event = design.recipe.responses
    *others, labels = design.recipe.labels or (None,)
    if any(others):
        raise InputError(f"The times in {listing(times)} must be numbers, and not labels.")
    codes = labels or np.unique(design.y[design.weights_or_ones > 0, -1]).tolist()
    if not set(codes) <= {0, 1, "0", "1", "False", "True"} or codes[0] in ("1", "True"):
        raise InputError(
            f"The event {event!r} must be 0 for censored and 1 for seen, or a boolean, and it "
            f"holds {listing(codes, 4)}. Write the value that is the event in place of the "
            f"dots: Surv({', '.join(times)}, {event} == ...)."
        )


def refuse_values(family: str, needs: str, wrong: Bools, design: Design) -> None:
    if wrong.any():
        response = design.recipe.responses[np.argwhere(wrong)[0, 1]]
        raise InputError(
            f"The {family} family needs {needs}, but {response!r} holds "
            f"{listing(np.unique(design.y[wrong]).tolist(), 4)}."
        )


def refuse_rows(fault: str, wrong: Bools, design: Design) -> None:
    if wrong.any():
        raise InputError(f"{fault}: see the rows labelled {listing(design.rows[wrong], 4)}.")
