"""Predictions for new rows, a chunk at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.design import NewRows, check_memory
from bayesreg.design.sources import is_partitioned
from bayesreg.results import partitioned
from bayesreg.results.about import About
from bayesreg.threads import in_threads

COLUMNS = ["mean", "lower", "upper", "pred_lower", "pred_upper"]
_CHUNK_CELLS = 2**22
_PIECE_CELLS = 2**18


class Parameters:
    """Draws of a model's parameters, with the chains run together."""

    def __init__(self, about: About, posterior: Any) -> None:
        self.about, self.family = about, about.family
        self.count = posterior.sizes["chain"] * posterior.sizes["draw"]
        shape = (self.count, len(about.recipe.terms), len(about.recipe.responses))
        self.w = posterior["w"].values.reshape(shape)
        self.intercept = np.zeros((self.count, shape[2]))
        if about.recipe.intercept:
            self.intercept = posterior["intercept"].values.reshape(self.count, -1)
        self.noise = {name: posterior[name].values.ravel() for name in self.family.parameters}

    def eta(self, X: Any, offset: Floats | None, response: int, draws: Any = slice(None)) -> Floats:
        """The linear predictor, as rows by draws."""
        eta = X @ self.w[draws, :, response].T
        eta += self.intercept[draws, response]
        return eta if offset is None else eta + offset[:, None]

    def log_likelihood(self, X: Any, y: Floats, offset: Floats | None) -> Floats:
        """As rows by draws, summed over the responses."""
        total: Any = 0.0
        for k, column in enumerate(y.reshape(len(y), -1).T):
            total += self.family.log_likelihood(column[:, None], self.eta(X, offset, k), self.noise)
        return total


def at_point(
    about: About, w: Floats, intercept: Floats, new: Any, offset: Any, exposure: Any
) -> Any:
    if is_partitioned(new):
        on_rows = partial(at_point, about, w, intercept)
        return partitioned.predict(on_rows, about.recipe, new, offset, exposure)

    def expected(X: Any, shift: Floats | None) -> Floats:
        eta = (X @ w + intercept).reshape(X.shape[0], -1)
        return about.family.mean(eta if shift is None else eta + shift[:, None])

    responses = list(about.recipe.responses)
    rows = about.recipe.rows(new, offset=offset, exposure=exposure)
    frame = pd.DataFrame(
        by_chunks(rows, about, expected, (len(responses),), 1), rows.index, responses
    )
    frame.attrs["scale"] = about.scale_of_predictions()
    return frame if about.several else frame.iloc[:, 0]


def intervals(draws: Parameters, prob: float, new: Any, offset: Any, exposure: Any) -> pd.DataFrame:
    about, family = draws.about, draws.family
    responses = about.recipe.responses
    if is_partitioned(new):
        on_rows = partial(intervals, draws, prob)
        return partitioned.predict(on_rows, about.recipe, new, offset, exposure)

    def summarise(X: Any, shift: Floats | None) -> Floats:
        found = []
        for k in range(len(responses)):
            eta = draws.eta(X, shift, k)
            predicted = _ends(family.replicate(eta, draws.noise), prob, family.discrete)
            mean = family.mean(eta)
            found.append([mean.mean(axis=1), *_ends(mean, prob, False), *predicted])
        return np.transpose(found, (2, 0, 1))

    shape = (len(responses), len(COLUMNS))
    rows = about.recipe.rows(new, offset=offset, exposure=exposure)
    values = by_chunks(rows, about, summarise, shape, draws.count)
    columns = pd.MultiIndex.from_product([responses, COLUMNS]) if about.several else COLUMNS
    frame = pd.DataFrame(values.reshape(-1, len(columns)), rows.index, columns)
    frame.attrs["scale"] = about.scale_of_predictions()
    return frame


def by_chunks(
    rows: NewRows,
    about: About,
    work: Callable[[Any, Floats | None], Floats],
    shape: tuple[int, ...],
    cost: int,
) -> Floats:
    """`work(X, offset)`, which takes `cost` numbers a row and gives `shape`. NaN if incomplete."""
    values = np.empty((len(rows.index), *shape))
    start = 0
    for X, shift, complete in rows.chunks(max(1, _CHUNK_CELLS // (len(about.recipe.terms) + 20))):
        out = values[start : start + len(complete)]
        in_pieces(work, out, cost, X, shift)
        out[~complete] = np.nan
        start += len(complete)
    return values


def in_pieces(work: Callable[..., Floats], out: Floats, cost: int, *arrays: Any) -> None:
    """Fill `out` with `work` on a few rows of the arrays at a time, in threads."""
    arrays = tuple(array.tocsr() if hasattr(array, "tocsr") else array for array in arrays)
    step = max(1, _PIECE_CELLS // cost)

    def fill(start: int) -> None:
        rows = slice(start, start + step)
        out[rows] = work(*(None if array is None else array[rows] for array in arrays))

    in_threads(fill, range(0, len(out), step))


def _ends(draws: Floats, prob: float, discrete: bool) -> tuple[Floats, Floats]:
    """Each row's equal-tailed interval. Sorting is several times quicker than `np.quantile`."""
    ordered, last = np.sort(draws, axis=1), draws.shape[1] - 1
    position = (1 - prob) / 2 * last
    below = round(position) if discrete else int(position)
    if discrete:
        return ordered[:, below], ordered[:, last - below]
    share = position - below
    lower = (1 - share) * ordered[:, below] + share * ordered[:, below + 1]
    return lower, (1 - share) * ordered[:, last - below] + share * ordered[:, last - below - 1]


def draws(
    given: Parameters, posterior: Any, new: Any, offset: Any, exposure: Any, seed: int | None
) -> Any:
    import xarray as xr

    about, family = given.about, given.family
    responses = list(about.recipe.responses)
    rows = about.recipe.rows(new, offset=offset, exposure=exposure)
    shape = (len(responses), given.count)
    check_memory(8 * 4 * len(rows.index) * shape[0] * shape[1], "The predictive draws", "the rows")

    def linear(X: Any, shift: Floats | None) -> Floats:
        return np.stack([given.eta(X, shift, k) for k in range(len(responses))], axis=1)

    eta = by_chunks(rows, about, linear, shape, given.count)
    y = family.simulate(np.random.default_rng(seed), np.nan_to_num(eta), given.noise)
    sizes = (posterior.sizes["chain"], posterior.sizes["draw"], *eta.shape[:2])
    found = xr.Dataset(
        {
            name: (("chain", "draw", "row", "response"), np.moveaxis(values, -1, 0).reshape(sizes))
            for name, values in {"mean": family.mean(eta), "y": y + 0 * eta}.items()
        },
        {"row": rows.index.to_flat_index().to_numpy(), "response": responses},
        {"scale": about.scale_of_predictions()},
    ).assign_coords(chain=posterior["chain"], draw=posterior["draw"])
    return found if about.several else found.squeeze("response", drop=True)
