"""Predictions for new rows, a chunk at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesreg.arrays import Floats, Records
from bayesreg.design import Design, NewRows
from bayesreg.families.base import Family, Noise
from bayesreg.memory import check_memory
from bayesreg.results import partitioned
from bayesreg.results.info import ModelInfo
from bayesreg.results.random_effects import EffectDraws, fit_at
from bayesreg.tables.sources import is_partitioned
from bayesreg.threads import in_threads

COLUMNS = ["mean", "lower", "upper", "pred_lower", "pred_upper"]
_CHUNK_CELLS = 2**22
_PIECE_CELLS = 2**18


class Parameters:
    """Draws of a model's parameters, with the chains run together."""

    def __init__(self, info: ModelInfo, posterior: Any) -> None:
        self.info, self.family = info, info.family
        self.count = posterior.sizes["chain"] * posterior.sizes["draw"]
        shape = (self.count, len(info.recipe.terms), len(info.recipe.responses))
        self.w = posterior["w"].values.reshape(shape)
        self.intercept = np.zeros((self.count, shape[2]))
        if info.recipe.intercept:
            self.intercept = posterior["intercept"].values.reshape(self.count, -1)
        # These have the draw as their last axis, as eta has.
        self.noise = {
            name: np.moveaxis(np.concatenate(posterior[name].values), 0, -1)
            for name in self.family.parameters
        }
        self.effects = [EffectDraws(grouping, posterior) for grouping in info.recipe.groupings]

    def eta(
        self, X: Any, offset: Floats | None, Z: Records = None, draws: Any = slice(None)
    ) -> Floats:
        """Return the linear predictor, of shape (rows, k, draws)."""
        w = self.w[draws]
        eta = np.stack([X @ w[..., k].T for k in range(w.shape[2])], axis=1)
        eta += self.intercept[draws].T
        for factor in self.effects:
            eta[:, 0] += factor.fit(Z, draws)
        return eta if offset is None else eta + offset[:, None, None]

    def log_likelihood(self, design: Design, mean: bool = False) -> Floats:
        """Return that of one observation of each row, by draw, or the log of its `mean` density."""

        def work(X: Any, offset: Floats | None, Z: Records, y: Floats, *weights: Any) -> Floats:
            each = pointwise(self.family, y, self.eta(X, offset, Z), self.noise, *weights)
            return logsumexp(each, axis=1, keepdims=True) - np.log(self.count) if mean else each

        values = np.empty((len(design.y), 1 if mean else self.count))
        arrays = design.X, design.offset, design.Z, design.y, design.powers, design.precisions
        in_pieces(work, values, self.intercept.size, *arrays)
        return values


def pointwise(
    family: Family,
    y: Floats,
    eta: Floats,
    noise: Noise,
    powers: Floats | None,
    precisions: Floats | None,
) -> Floats:
    """Return the log-likelihood, of shape (rows, draws), from eta of shape (rows, k, draws)."""
    values = family.log_likelihood(y.reshape(len(y), -1, 1), eta, by_row(noise, precisions))
    return values.sum(axis=1) * (1 if powers is None else powers[:, None])


def by_row(noise: Noise, precisions: Floats | None) -> Noise:
    """Return the family's parameters with each row's own sigma, for an eta with three axes."""
    if precisions is None:
        return noise
    return {**noise, "sigma": noise["sigma"] / precisions[:, None, None] ** 0.5}


def at_point(
    info: ModelInfo,
    estimates: tuple[Floats, Floats, dict[str, Floats]],
    new: Any,
    offset: Any,
    exposure: Any,
) -> Any:
    """`estimates` holds w, the intercept and the random effects."""
    if is_partitioned(new):
        on_rows = partial(at_point, info, estimates)
        return partitioned.predict(on_rows, info.recipe, new, offset, exposure)

    def expected(X: Any, shift: Floats | None, Z: Records) -> Floats:
        eta = X @ estimates[0] + estimates[1] + fit_at(estimates[2], Z)
        return info.family.mean(eta if shift is None else eta + shift[:, None])

    responses = list(info.recipe.responses)
    rows = info.recipe.rows(new, offset=offset, exposure=exposure)
    frame = pd.DataFrame(
        by_chunks(rows, info, expected, (len(responses),), 1), rows.index, responses
    )
    frame.attrs["scale"] = info.scale_of_predictions()
    return frame if info.several else frame.iloc[:, 0]


def intervals(draws: Parameters, prob: float, new: Any, offset: Any, exposure: Any) -> pd.DataFrame:
    info, family = draws.info, draws.family
    responses = info.recipe.responses
    if is_partitioned(new):
        on_rows = partial(intervals, draws, prob)
        return partitioned.predict(on_rows, info.recipe, new, offset, exposure)

    def summarise(X: Any, shift: Floats | None, Z: Records) -> Floats:
        eta = draws.eta(X, shift, Z)
        mean, new = (
            family.mean(eta),
            _ends(family.replicate(eta, draws.noise), prob, family.discrete),
        )
        return np.stack([mean.mean(axis=-1), *_ends(mean, prob, False), *new], axis=-1)

    shape = (len(responses), len(COLUMNS))
    rows = info.recipe.rows(new, offset=offset, exposure=exposure)
    values = by_chunks(rows, info, summarise, shape, draws.intercept.size)
    columns = pd.MultiIndex.from_product([responses, COLUMNS]) if info.several else COLUMNS
    frame = pd.DataFrame(values.reshape(-1, len(columns)), rows.index, columns)
    frame.attrs["scale"] = info.scale_of_predictions()
    return frame


def by_chunks(
    rows: NewRows,
    info: ModelInfo,
    work: Callable[[Any, Floats | None, Records], Floats],
    shape: tuple[int, ...],
    cost: int,
) -> Floats:
    """`work(X, offset, Z)` takes `cost` numbers a row and gives `shape`. NaN if incomplete."""
    values = np.empty((len(rows.index), *shape))
    start = 0
    for *arrays, complete in rows.chunks(max(1, _CHUNK_CELLS // (len(info.recipe.terms) + 20))):
        out = values[start : start + len(complete)]
        in_pieces(work, out, cost, *arrays)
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
    ordered, last = np.sort(draws), draws.shape[-1] - 1
    position = (1 - prob) / 2 * last
    below = round(position) if discrete else int(position)
    if discrete:
        return ordered[..., below], ordered[..., last - below]
    share = position - below
    lower = (1 - share) * ordered[..., below] + share * ordered[..., below + 1]
    return lower, (1 - share) * ordered[..., last - below] + share * ordered[..., last - below - 1]


def draws(
    given: Parameters, posterior: Any, new: Any, offset: Any, exposure: Any, seed: int | None
) -> Any:
    import xarray as xr

    info, family = given.info, given.family
    responses = list(info.recipe.responses)
    rows = info.recipe.rows(new, offset=offset, exposure=exposure)
    shape = (len(responses), given.count)
    check_memory(8 * 4 * len(rows.index) * shape[0] * shape[1], "The predictive draws", "the rows")
    eta = by_chunks(rows, info, given.eta, shape, given.count)
    y = family.simulate(np.random.default_rng(seed), np.nan_to_num(eta), given.noise)
    sizes = (posterior.sizes["chain"], posterior.sizes["draw"], *eta.shape[:2])
    predictions = xr.Dataset(
        {
            name: (("chain", "draw", "row", "response"), np.moveaxis(values, -1, 0).reshape(sizes))
            for name, values in {"mean": family.mean(eta), "y": y + 0 * eta}.items()
        },
        {"row": rows.index.to_flat_index().to_numpy(), "response": responses},
        {"scale": info.scale_of_predictions()},
    ).assign_coords(chain=posterior["chain"], draw=posterior["draw"])
    return predictions if info.several else predictions.squeeze("response", drop=True)
