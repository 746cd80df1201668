"""The terms in order of importance, the leading ones in words, and their ratios."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesreg import internal
from bayesreg.internal import display
from bayesreg.results import Posterior

_ENDS = ["median", "lower", "upper"]
_LEADS = 5


class Lead(NamedTuple):
    sentence: str
    is_clear: bool  # whether its interval excludes no effect
    is_suggested: bool
    inclusion: float
    curve: tuple[str, str] | None  # a smooth's part of the formula, and the response


@dataclass(frozen=True, eq=False)
class Ranking:
    """Each table has the most important terms first. A smooth is one term."""

    terms: pd.DataFrame  # every one that is estimated, in the model's order
    leading: pd.DataFrame
    others: pd.DataFrame  # the summary's rows that are no terms, and the smooths' slopes
    effects: pd.DataFrame  # all the terms, or in the multinomial family their contrasts
    slopes: pd.DataFrame  # those of them that are no smooths
    ratios: pd.DataFrame | None  # of the mean's leading slopes, as text
    leads: list[Lead]
    reference: str | None
    suggested: set[str]

    @classmethod
    def of(cls, posterior: Posterior, selection: internal.Selection | None) -> "Ranking":
        info, summary = internal.info(posterior), posterior.summary()
        is_term = summary.index.isin(info.recipe.terms, level=0)
        terms = internal.whole_smooths(posterior, summary[is_term])
        others = summary[~summary.index.isin(terms.index)]
        groups = selection.order[: selection.suggested_size or 0] if selection else []
        curves = {smooth.name: smooth.group for smooth in info.recipe.smooths}
        group_of = dict(zip(info.recipe.terms, info.recipe.groups, strict=True)) | curves
        suggested = {term for term in terms.index.unique(0) if group_of[term] in groups}
        reference = internal.classes.for_ratios(info)
        effects = _by_importance(info, terms)
        is_suggested = effects.index.isin(suggested, level=0)
        rank = np.argsort(np.argsort(~is_suggested, kind="stable"))
        leading = effects[rank < max(display.MOST_ROWS, is_suggested.sum())]
        if reference is not None:
            effects = posterior.summary(reference=reference)
            effects = effects[effects.index.isin(info.recipe.terms, level=0)]
            effects = _by_importance(info, internal.whole_smooths(posterior, effects, reference))
        effects = effects[internal.sd_of(info, effects.index) > 0]
        slopes = effects[~effects.index.isin(list(curves), level=0)]
        own = slopes[~_of_parameters(info, slopes)][: display.MOST_ROWS]
        ratios = _ratios(info, own) if info.family.ratio and len(own) else None
        leads = []
        for key, row in effects[:_LEADS].iterrows():
            term, response = key if isinstance(key, tuple) else (key, info.predicted[0])
            words = internal.sentence(posterior, str(term), response, row, reference)
            curve = (curves[term], response) if term in curves else None
            is_clear = not row["lower"] <= 0 <= row["upper"]
            words += " It may well be flat." if curve and not is_clear else ""
            inclusion = row.get("inclusion", np.nan)
            leads.append(Lead(words, is_clear, term in suggested, inclusion, curve))
        estimated = terms[internal.sd_of(info, terms.index) > 0]
        return cls(estimated, leading, others, effects, slopes, ratios, leads, reference, suggested)


def _by_importance(info: Any, table: pd.DataFrame) -> pd.DataFrame:
    """Order by any probability of inclusion, and then by the mean effect of one sd.

    The terms of a parameter's formula are on another scale, so they take turns with the mean's.
    """
    size = np.abs(table["mean"].to_numpy()) * internal.sd_of(info, table.index)
    inclusion = table["inclusion"].fillna(-1) if "inclusion" in table else np.zeros(len(table))
    table = table.iloc[np.lexsort((-size, -inclusion))]
    kinds = _of_parameters(info, table)
    return table.iloc[np.lexsort((kinds, table.groupby(kinds).cumcount()))]


def _of_parameters(info: Any, table: pd.DataFrame) -> Any:
    starts = tuple(f"{name}~" for name in info.recipe.predictor_names if name)
    return np.array([x.startswith(starts) for x in table.index.get_level_values(0)], dtype=bool)


def _ratios(info: Any, table: pd.DataFrame) -> pd.DataFrame:
    """A level has no ratio per sd."""
    logs, units = table[_ENDS].to_numpy(), internal.sd_of(info, table.index, True)
    levels = np.array(info.recipe.terms)[info.recipe.indicators]
    per_sd = ["{} ({} to {})".format(*display.ratios(row)) for row in logs * units[:, None]]
    ratios = pd.DataFrame(map(display.ratios, logs), table.index, _ENDS)
    is_level = table.index.isin(levels, level=0)
    return ratios if is_level.all() else ratios.assign(per_sd=np.where(is_level, "", per_sd))
