"""What printed results and reports say about their model."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesreg.data.table import count
from bayesreg.errors import listing, option
from bayesreg.families.parameters import scale_of
from bayesreg.priors.block import REST
from bayesreg.results.info import ModelInfo

_EFFECTS = {"typical": " in a typical group", "population": " over the population of groups"}
_WEIGHTS = {
    "precision": "With precision weights, the noise and predictive intervals are for weight 1.",
    "sampling": "With sampling weights, n is the effective sample size.",
}


def marked(info: ModelInfo, table: pd.DataFrame) -> pd.DataFrame:
    """Return a table by term for printing, with words for the terms that were set aside."""
    shown, rows = table.astype(object), table.index.isin(info.not_estimated, level=0)
    shown.iloc[rows] = np.nan
    shown.iloc[rows, 0] = "not estimated"
    return shown


def set_aside_note(info: ModelInfo) -> list[str]:
    """Name those terms, which a table or plot of the leading ones may not reach."""
    terms = info.not_estimated
    return [f"Constant in the data, so not estimated: {listing(terms, 4)}."] if terms else []


def zeros_note(info: ModelInfo, w: ArrayLike, lam: float) -> list[str]:
    """Warn against selecting by modes w, flattened on the last axis, if they can have zeros."""
    sparse = any(block.selects and (lam > 0 or block.name != REST) for block in info.blocks)
    if not (sparse or (np.asarray(w)[..., info.flat_sd > 0] == 0).any()):
        return []
    either = f"{option('select()', '--select')} or {option('SpikeSlab()', '--prior spike-slab')}"
    return [f"Zeros in the mode are no way to select terms: use {either}."]


def local_note(info: ModelInfo, lam: float, started: bool = False) -> list[str]:
    """Say how a mode was reached, if its penalty may have several, and then any remedy."""
    if all(block.convex or (block.name == REST and lam == 0) for block in info.blocks):
        is_convex = info.family.is_convex(info.recipe)
        return [] if is_convex else ["The loss is not convex, so a mode is a local one."]
    route = "the given start" if started else "the fit with no terms, as lambda fell"
    route = "the posterior mean" if info.mode_at_medians else route
    note = f"The penalty is not convex, so a mode is a local one, reached from {route}."
    if started or info.default:  # the default's map() is the lasso
        return [note]
    return [note, f"{option('map(lam, start=)')} may find another."]


def prior_notes(info: ModelInfo) -> list[str]:
    """State each block's prior and its units, and then the family's parameters."""

    def stated(settings: dict[str, str]) -> str:
        return ", ".join(map(" ".join, settings.items()))

    notes = list(info.default)
    for block in info.blocks:
        prior = [block.prior, block.units if block.settings else "", stated(block.settings)]
        subject = block.subject(len(info.blocks) == 1)
        notes.append(f"Prior on {subject}: {'; '.join(filter(None, prior))}.")
    for block in info.random:
        prior = [stated(block.settings), *filter(None, [block.description])]
        notes.append(f"Prior on the {block.size:,} levels of {block.name}: {'; '.join(prior)}.")
    if info.scaled_intercepts:
        flat = "cutpoints" if info.cuts else "intercept" if info.has_intercept else "flat terms"
        notes.append(f"Prior on the {flat}: flat, in units of the linear predictor's spread.")
    for name in info.recipe.predictor_names[1:]:
        notes.append(f"The terms of {name} move its {scale_of(name)}. ({name}) is at their means.")
    return [*notes, f"Noise: {stated(info.noise)}."] if info.noise else notes


def caveats(info: ModelInfo) -> list[str]:
    """Return each reason to read the table with care, other than the sampler's problems."""
    return [
        *set_aside_note(info),
        *info.warnings,
        *info.remarks,
        *filter(None, [info.separation, _WEIGHTS.get(info.weight_type), _sandwich(info)]),
    ]


def _sandwich(info: ModelInfo) -> str:
    by = info.recipe.cluster
    by = f", clustered by {listing([by])}" if isinstance(by, str) else ", by cluster" if by else ""
    return f"The intervals match the sandwich estimate{by}." if info.recipe.robust else ""


def loo_problems(info: ModelInfo) -> list[str]:
    """Return the reason not to trust LOO, if its bias is half of a clear difference or more."""
    if not abs(bias := info.loo_bias) >= 2:
        return []
    is_sampled = info.weight_type == "sampling"
    cause = "these sampling weights" if is_sampled else "the sandwich's intervals"
    fault = f"too {'high' if bias > 0 else 'low'} by about {abs(bias):.0f}"
    return [f"Under {cause}, LOO's elpd is {fault}. Use {option('kfold(model)')}."]


def heading(info: ModelInfo) -> str:
    recipe = info.recipe
    what = recipe.formula or " + ".join(info.outcomes) + " ~ X"
    for predictor in recipe.predictors:
        what += f", {predictor.name} ~ {'the same' if predictor.like_mean else predictor.formula}"
    what = what if len(what) <= 70 else what[:67] + "..."
    terms = count(len(recipe.terms) - len(info.bases), "term")
    model = f"{info.family_name} family{info.family.event(recipe)}, {info.prior_name} prior"
    n = f"{round(info.n, 4):,.10g}" + (" trials" if recipe.trials else "")
    return f"{what}; {model}, n = {n}, {terms}"


def outcome(info: ModelInfo, k: int) -> str:
    """Return what the k-th output is the mean or the share of, such as `y` or `died = yes`."""
    if info.has_classes:
        return f"{info.outcomes[0]} = {info.predicted[k]}"
    is_event = info.family.classes and info.recipe.trials is False
    return f"{info.outcomes[k]} = {info.recipe.events[k]}" if is_event else info.outcomes[k]


def scale_of_predictions(
    info: ModelInfo, times: Any = None, effects: str = "own", part: str | None = None
) -> str:
    """Return what a predicted mean is, in words."""
    what = info.part(part).words
    what = what if times is None else "the probability of surviving beyond each time"
    return what + _EFFECTS.get(effects, "") if info.recipe.groupings else what


def approximation_note(is_approximate: bool) -> list[str]:
    return ["The posterior is approximate, by expectation propagation."] if is_approximate else []
