"""The terms in order of importance, and their ratios with enough digits to read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesreg import internal
from bayesreg.internal import display
from bayesreg.results import Posterior

_ENDS = ["median", "lower", "upper"]


@dataclass(frozen=True, eq=False)
class Ranking:
    """Each table has the leading terms, the most important first. A smooth is one term."""

    terms: pd.DataFrame  # every one that is estimated, in the model's order
    leading: pd.DataFrame
    others: pd.DataFrame  # the summary's rows that are no terms, and the smooths' slopes
    effects: (
        pd.DataFrame
    )  # all the terms by importance, or in the multinomial family their contrasts
    ratios: pd.DataFrame | None  # as text
    reference: str | None
    suggested: set[str]

    @classmethod
    def of(cls, posterior: Posterior, selection: internal.Selection | None) -> "Ranking":
        info, summary = internal.info(posterior), posterior.summary()
        groups = selection.order[: selection.suggested_size or 0] if selection else []
        pairs = zip(info.recipe.terms, info.recipe.groups, strict=True)
        suggested = {term for term, group in pairs if group in groups}
        is_term = summary.index.isin(info.recipe.terms, level=0)
        suggested |= {smooth.name for smooth in info.recipe.smooths if smooth.group in groups}
        terms = internal.whole_smooths(posterior, summary[is_term])
        others = summary[~summary.index.isin(terms.index)]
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
        effects = effects.assign(per_sd=effects["mean"] * internal.sd_of(info, effects.index))
        some = effects[effects.index.isin(leading.index.get_level_values(0), level=0)]
        ratios = _ratios(info, some[: len(leading)]) if info.family.ratio and len(some) else None
        estimated = terms[internal.sd_of(info, terms.index) > 0]
        return cls(estimated, leading, others, effects, ratios, reference, suggested)


def _by_importance(info: Any, table: pd.DataFrame) -> pd.DataFrame:
    """Order by any probability of inclusion, and then by the mean effect of one sd."""
    size = np.abs(table["mean"].to_numpy()) * internal.sd_of(info, table.index)
    inclusion = table["inclusion"].fillna(-1) if "inclusion" in table else np.zeros(len(table))
    return table.iloc[np.lexsort((-size, -inclusion))]


def _ratios(info: Any, table: pd.DataFrame) -> pd.DataFrame:
    logs = table[_ENDS].to_numpy()
    per_sd = (
        f"{a} ({b} to {c})"
        for a, b, c in map(_digits, logs * internal.sd_of(info, table.index)[:, None])
    )
    return pd.DataFrame(map(_digits, logs), table.index, _ENDS).assign(per_sd=list(per_sd))


def _digits(logs: Any) -> list[str]:
    """Return ratios with three digits in the largest departure from 1, and two in their range."""
    with np.errstate(over="ignore"):
        ratios, finest = np.exp(logs), min(np.abs(logs).max() / 10, np.ptp(logs)) or 0.1
    if finest >= 0.01:
        return list(map(display.number, ratios))
    return [
        f"{ratio:.{min(2 - int(np.log10(finest)), 15) + 1}g}" if ratio != 1 else "1"
        for ratio in ratios
    ]
