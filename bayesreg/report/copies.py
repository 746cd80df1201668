"""Columns that are near-copies of each other, and what each such pair does together.

If standardised columns a and b have correlation r near +1 or -1, the data settle only the sum
w_a + sign(r) w_b. Each term's own interval may cover zero while that of the sum does not.
"""

import numpy as np
import pandas as pd

from bayesreg import internal
from bayesreg.arrays import Floats, Ints
from bayesreg.internal import Regression, display
from bayesreg.results import Posterior

LEAST_CORRELATION = 0.85
# All pairs would cost n p^2, so only the leading terms are compared with every other.
MOST_SEARCHED = 200
MOST_PAIRS = 10


def near_copies(regression: Regression, posterior: Posterior) -> tuple[pd.DataFrame, int]:
    """A row for each of the pairs with the largest joint effect, and the number of pairs found."""
    info, w = internal.info(posterior), internal.parameters(posterior).w
    size = np.sqrt(np.einsum("dtr,dtr->t", w, w)) * info.column_sd
    searched = display.leading(size[regression.units.kept], MOST_SEARCHED)
    first, second, r = _pairs(regression, searched)
    listed = info.shown(pd.Index(info.recipe.terms))
    both = listed[first] & listed[second]
    first, second, r = first[both], second[both], r[both]
    sd, means = info.column_sd, w.mean(axis=0) * info.column_sd[:, None]
    joint = np.abs(means[first] + np.sign(r)[:, None] * means[second])
    rows = {}
    for i in np.argsort(-joint.max(axis=1), kind="stable")[:MOST_PAIRS]:
        a, b, k = first[i], second[i], joint[i].argmax()
        name = f"{info.recipe.terms[a]} and {info.recipe.terms[b]}"
        name += f": {info.recipe.responses[k]}" if info.several else ""
        rows[name] = _row(w[:, a, k] * sd[a], w[:, b, k] * sd[b], r[i])
    return pd.DataFrame.from_dict(rows, orient="index"), len(r)


def _pairs(regression: Regression, searched: Ints) -> tuple[Ints, Ints, Floats]:
    """Each pair's two positions among the terms, in order, and its correlation."""
    likelihood, units = regression.likelihood, regression.units
    leading = regression.columns(units.first + searched)
    leading = leading if likelihood.multipliers is None else leading * likelihood.multipliers
    length = np.sqrt(likelihood.total) * (units.sd / units.scale)[units.kept]
    r = (regression.X.T @ leading)[units.first :].T / length / length[searched, None]
    row, other = np.nonzero(np.abs(r) >= LEAST_CORRELATION)
    column = searched[row]
    once = (column < other) | ~np.isin(other, searched)
    first, second = np.sort([column[once], other[once]], axis=0)
    return units.kept[first], units.kept[second], r[row, other][once]


def _row(a: Floats, b: Floats, r: float) -> dict[str, float | str]:
    joint = a + np.sign(r) * b
    lower, upper = np.quantile([a, b, joint], [0.025, 0.975], axis=1)
    clear = (lower > 0) | (upper < 0)
    alone = ["neither", "one", "both"][clear[:2].sum()]
    return {
        "correlation": r,
        "joint effect": joint.mean(),
        "lower": lower[2],
        "upper": upper[2],
        "clear of zero": "only together" if alone == "neither" and clear[2] else alone,
    }
