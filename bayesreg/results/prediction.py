"""Predictions for each of some new rows."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.data.sources import is_partitioned
from bayesreg.memory import check_memory
from bayesreg.results import partitioned
from bayesreg.results.parameters import Parameters
from bayesreg.results.target import Piece, Request, Target

COLUMNS = ["mean", "lower", "upper", "pred_lower", "pred_upper"]


def at_point(mode: Parameters, new: Any, request: Request) -> Any:
    if is_partitioned(new):
        return partitioned.predict(partial(at_point, mode), mode.info, new, request)
    target = Target.of(mode, new, request)
    frame = target.frame(target.means(), target.labels)
    return frame if target.several else frame.iloc[:, 0]


def intervals(draws: Parameters, prob: float, new: Any, request: Request) -> pd.DataFrame:
    if is_partitioned(new):
        return partitioned.predict(partial(intervals, draws, prob), draws.info, new, request)
    target = Target.of(draws, new, request)
    names = COLUMNS if target.simulates and not draws.info.has_classes else COLUMNS[:3]

    def summarise(piece: Piece) -> Floats:
        mean = target.expected(piece)
        parts = [mean.mean(axis=-1), *_ends(mean, prob, False)]
        if names == COLUMNS:
            parts += _ends(target.new_y(piece), prob, target.family.discrete)
        return np.stack(parts, axis=-1)

    count = len(target.labels)
    values = target.by_row(summarise, (count, len(names)), count * draws.count)
    columns = pd.MultiIndex.from_product([target.labels, names]) if target.several else names
    return target.frame(values, columns)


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

    target, entropy = Target.of(given, new, request), np.random.default_rng(seed).integers(2**63)
    outputs, axis = len(target.labels), target.labels.name or "response"
    size = 8 * 4 * len(target.rows) * outputs * given.count
    check_memory(size, "The predictive draws", "the rows")

    def simulated(piece: Piece) -> Floats:
        rng = np.random.default_rng([entropy, piece.at.start])
        return target.family.positions(target.new_y(piece, rng))

    def labelled(work: Any, by_label: bool) -> tuple[Any, Floats]:
        shape, dims = (outputs if by_label else 1, given.count), ("chain", "draw", "row")
        values = np.moveaxis(target.by_row(work, shape, outputs * given.count), -1, 0)
        values = values.reshape(*posterior["w"].shape[:2], *values.shape[1:])
        return ((*dims, axis), values) if by_label else (dims, values[..., 0])

    variables = {"mean": labelled(target.expected, target.several)}
    if target.simulates:
        variables["y"] = labelled(simulated, target.several and not given.info.has_classes)
    coords = {"row": target.rows.index.to_flat_index().to_numpy()}
    coords |= {axis: target.labels.tolist()} if target.several else {}
    predictions = xr.Dataset(variables, coords, {"scale": target.scale})
    return predictions.assign_coords(chain=posterior["chain"], draw=posterior["draw"])
