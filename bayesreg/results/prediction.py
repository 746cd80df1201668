"""Predictions for new rows, a chunk at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats, Records
from bayesreg.data.sources import is_partitioned
from bayesreg.errors import InputError, option
from bayesreg.families.base import Noise
from bayesreg.formula import NewRows
from bayesreg.memory import check_memory
from bayesreg.results import partitioned, survival, wording
from bayesreg.results.info import ModelInfo
from bayesreg.results.parameters import Parameters, by_row, in_pieces

COLUMNS = ["mean", "lower", "upper", "pred_lower", "pred_upper"]
_CHUNK_CELLS = 2**22


class Request(NamedTuple):
    """The arguments of a prediction, beside the new rows."""

    offset: Any = None
    exposure: Any = None
    trials: Any = None
    strata: Any = None
    times: Any = None


class Target:
    """What is predicted for some rows: a column for each response, class or time."""

    def __init__(self, info: ModelInfo, rows: NewRows, request: Request) -> None:
        recipe, family = info.recipe, info.family
        self.info, self.family, self.rows = info, family, rows
        self.labels = pd.Index(info.predicted)
        self.several, self.scale = (
            len(self.labels) > 1,
            wording.scale_of_predictions(info, request.times),
        )
        self.trials, self.entries = rows.trials(recipe.trials, request.trials), None
        if request.times is not None:
            self.labels = pd.Index(survival.checked_times(info, request.times), name="time")
            self.entries = survival.entries(info, rows, self.labels.to_numpy(), request.strata)
            self.several = True
        elif request.strata is not None:
            raise InputError(f"Strata matter only to survival: give {option('times=', '--times')}.")
        self.simulates = family.pointwise and (recipe.trials is False or self.trials is not None)

    @classmethod
    def of(cls, info: ModelInfo, new: Any, request: Request) -> "Target":
        rows = info.recipe.rows(new, offset=request.offset, exposure=request.exposure)
        return cls(info, rows, request)

    def expected(self, eta: Floats, noise: Noise, entries: Any) -> Floats:
        if entries is None:
            return self.family.expected(eta, noise)
        return survival.curves(eta, noise[self.family.variables[-1]], entries)

    def by_chunks(self, work: Callable[..., Floats], shape: tuple[int, ...], cost: int) -> Floats:
        """`work(X, offset, Z, entries, trials)` takes `cost` numbers a row and gives `shape`.

        An incomplete row has NaN.
        """
        values, start = np.empty((len(self.rows), *shape)), 0
        size = max(1, _CHUNK_CELLS // (len(self.info.recipe.terms) + 20))
        for *arrays, complete in self.rows.chunks(size):
            some = slice(start, start := start + len(complete))
            arrays += [None if v is None else v[some] for v in (self.entries, self.trials)]
            in_pieces(work, values[some], cost, *arrays)
            values[some][~complete] = np.nan
        return values

    def frame(self, values: Floats, columns: Any) -> pd.DataFrame:
        frame = pd.DataFrame(values.reshape(-1, len(columns)), self.rows.index, columns)
        frame.attrs["scale"] = self.scale
        return frame


def at_point(mode: Parameters, new: Any, request: Request) -> Any:
    if is_partitioned(new):
        return partitioned.predict(partial(at_point, mode), mode.info.recipe, new, request)
    target = Target.of(mode.info, new, request)

    def expected(X: Any, shift: Floats | None, Z: Records, entries: Any, _: Any) -> Floats:
        return target.expected(mode.eta(X, shift, Z), mode.noise_at(X, Z), entries)[..., 0]

    frame = target.frame(target.by_chunks(expected, target.labels.shape, 1), target.labels)
    return frame if target.several else frame.iloc[:, 0]


def intervals(draws: Parameters, prob: float, new: Any, request: Request) -> pd.DataFrame:
    info, family = draws.info, draws.family
    if is_partitioned(new):
        return partitioned.predict(partial(intervals, draws, prob), info.recipe, new, request)
    target = Target.of(info, new, request)
    names = COLUMNS if target.simulates and not info.has_classes else COLUMNS[:3]

    def summarise(X: Any, shift: Floats | None, Z: Records, entries: Any, trials: Any) -> Floats:
        eta, noise = draws.eta(X, shift, Z), draws.noise_at(X, Z)
        mean = target.expected(eta, noise, entries)
        parts = [mean.mean(axis=-1), *_ends(mean, prob, False)]
        if names == COLUMNS:
            y = _new_y(family.replicate, eta, noise, trials)
            parts += _ends(y, prob, family.discrete)
        return np.stack(parts, axis=-1)

    count = len(target.labels)
    values = target.by_chunks(summarise, (count, len(names)), count * draws.count)
    return target.frame(
        values, pd.MultiIndex.from_product([target.labels, names]) if target.several else names
    )


def _new_y(draw: Callable[..., Floats], eta: Floats, noise: Noise, trials: Any) -> Floats:
    """A row whose trials are missing has NaN."""
    if trials is None:
        return draw(eta, noise)
    return draw(eta, by_row(noise, None, np.nan_to_num(trials))) + 0 * trials[:, None, None]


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


def draws(given: Parameters, posterior: Any, new: Any, request: Request, seed: int | None) -> Any:
    import xarray as xr

    target, family = Target.of(given.info, new, request), given.family
    size = 8 * 4 * len(target.rows) * len(target.labels) * given.count
    check_memory(size, "The predictive draws", "the rows")
    shape = given.intercept.shape[::-1]
    eta = target.by_chunks(lambda *arrays: given.eta(*arrays[:3]), shape, given.count)
    blank, eta = 0 * eta[:, :1], np.nan_to_num(eta)
    noise = dict(given.noise)
    for name in given.info.recipe.predictor_names[1:]:
        each = partial(lambda x, X, _, Z, *__: given.noise_at(X, Z)[x], name)
        noise[name] = np.nan_to_num(
            target.by_chunks(each, shape, given.count), nan=given.noise[name].mean()
        )
    named = {"mean": target.expected(eta, noise, target.entries)}
    if target.simulates:
        simulate = partial(family.simulate, np.random.default_rng(seed))
        named["y"] = family.positions(_new_y(simulate, eta, noise, target.trials))
    axis = target.labels.name or "response"
    sizes = (posterior.sizes["chain"], posterior.sizes["draw"])

    def labelled(values: Floats, by_label: bool) -> tuple[Any, Floats]:
        values = np.moveaxis(values + blank, -1, 0).reshape(*sizes, *values.shape[:2])
        dims = "chain", "draw", "row"
        return ((*dims, axis), values) if by_label else (dims, values[..., 0])

    by_label = {"mean": target.several, "y": target.several and not given.info.has_classes}
    coords = {"row": target.rows.index.to_flat_index().to_numpy()}
    coords |= {axis: target.labels.tolist()} if target.several else {}
    variables = {name: labelled(values, by_label[name]) for name, values in named.items()}
    predictions = xr.Dataset(variables, coords, {"scale": target.scale})
    return predictions.assign_coords(chain=posterior["chain"], draw=posterior["draw"])
