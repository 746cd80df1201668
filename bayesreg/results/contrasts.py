"""Linear combinations of coefficients, and whether the prior has moved such an answer."""

from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.errors import InputError, listing, warn
from bayesreg.results import display, summary
from bayesreg.results.parameters import Parameters


def contrast(draws: Parameters, weights: Any, prob: float, exp: bool) -> Any:
    """Return a row for a combination of coefficients, or one for each response if it names none."""
    if not (isinstance(weights, dict | pd.Series) and len(weights := dict(weights))):
        raise InputError("A contrast is a dict of weights by term, such as {'a': 1, 'b': -1}.")
    info, terms = draws.info, draws.info.coefficients
    by_response = {isinstance(key, tuple) for key in weights}
    if by_response == {True, False} or (info.has_shift and by_response == {False}):
        example = {(terms[0], info.predicted[-1]): 1, (terms[0], info.predicted[0]): -1}
        raise InputError(f"Name the response or class in every key, as in {example}.")
    total: Any = 0.0
    moved: Any = 0.0
    words = ""
    for key, weight in weights.items():
        term = key[0] if isinstance(key, tuple) else key
        k = [info.column_of(key[1])] if isinstance(key, tuple) else slice(None)
        if term not in terms or term in info.not_estimated:
            raise InputError(f"{term!r} is not among the estimated terms, {listing(terms, 12)}.")
        if not (isinstance(weight, int | float | np.number) and np.isfinite(weight)):
            raise InputError(f"The weight of {key!r} must be a finite number, not {weight!r}.")
        values = draws.intercept if term == "(intercept)" else draws.w[:, terms.index(term)]
        total = total + weight * values[:, k]
        if info.moves is not None and term != "(intercept)":
            moved = moved + weight * info.moves[terms.index(term), k]
        size = "" if abs(weight) == 1 else f"{abs(weight):g} "
        words += f" {'-' if weight < 0 else '+'} {size}{display.labels(pd.Index([key]))[0]}"
    index = info.index((words.removeprefix(" +").strip(),))
    index = index if by_response == {False} else index.get_level_values(0)[:1]
    check_moves(total.T, moved, index)
    index = index.set_names("contrast", level=0 if index.nlevels > 1 else None)
    return summary.by_row(total.T, prob, exp).set_axis(index)


def check_moves(draws: Floats, moves: Any, index: pd.Index) -> None:
    """Warn if the prior has moved any row by more than its sd. The draws' last axis is the draw."""
    sds = np.ravel(draws.std(axis=-1))
    sizes = np.divide(np.ravel(moves), sds, np.zeros(len(sds)), where=sds > 0)
    if abs(size := sizes[at := np.abs(sizes).argmax()]) > 1:
        warn(
            f"The prior has moved {display.labels(index)[at]!r} {'up' if size > 0 else 'down'} by "
            f"about {abs(size):.2g} posterior sds from what the data alone say. To estimate it "
            "without shrinkage, name its terms in the formula and leave out prior=, or give them "
            "Uniform() in a dict of priors."
        )
