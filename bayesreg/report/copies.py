"""Columns that are near-copies of each other, and what each such pair does together.

If standardised columns a and b have correlation r near +1 or -1, the data settle only the sum
w_a + sign(r) w_b. Each term's own interval may cover zero while that of the sum does not.
"""

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats, Ints
from bayesreg.design.standardise import Standardised
from bayesreg.results import Posterior, display

LEAST_CORRELATION = 0.85
# All pairs would cost n p^2, so only the leading terms are compared with every other.
MOST_SEARCHED = 200
MOST_PAIRS = 10


def near_copies(data: Standardised, posterior: Posterior) -> tuple[pd.DataFrame, int]:
    """A row for each of the pairs with the largest joint effect, and the number of pairs found."""
    about, w = posterior._about, posterior._parameters.w
    size = np.sqrt(np.einsum("dtr,dtr->t", w, w)) * about.column_sd
    first, second, r = _pairs(data, display.leading(size[data.kept], MOST_SEARCHED))
    sd, means = about.column_sd, w.mean(axis=0) * about.column_sd[:, None]
    joint = np.abs(means[first] + np.sign(r)[:, None] * means[second])
    rows = {}
    for i in np.argsort(-joint.max(axis=1), kind="stable")[:MOST_PAIRS]:
        a, b, k = first[i], second[i], joint[i].argmax()
        name = f"{about.recipe.terms[a]} and {about.recipe.terms[b]}"
        name += f": {about.recipe.responses[k]}" * about.several
        rows[name] = _row(w[:, a, k] * sd[a], w[:, b, k] * sd[b], r[i])
    return pd.DataFrame.from_dict(rows, orient="index"), len(r)


def _pairs(data: Standardised, searched: Ints) -> tuple[Ints, Ints, Floats]:
    """Each pair's two positions among the terms, in order, and its correlation."""
    Z, weights = (data.factor()[0], None) if data.reduced else (data.matrix, data.design.weights)
    leading = Z[:, searched].T if weights is None else Z[:, searched].T * weights
    length = np.sqrt(data.n) * data.sd / data.scale
    r = leading @ Z / length / length[searched, None]
    row, other = np.nonzero(np.abs(r) >= LEAST_CORRELATION)
    own = searched[row]
    once = (own < other) | ~np.isin(other, searched)
    first, second = np.sort([own[once], other[once]], axis=0)
    return data.kept[first], data.kept[second], r[row, other][once]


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
