"""What is predicted for some rows, and the one pass over them that all predictions make.

`predict` summarises the draws of each row, an average sums the rows in each draw, and a measure of
performance takes each row's mean. Each gets the rows a piece at a time, so none holds them all.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesreg.arrays import Bools, Floats, Records
from bayesreg.errors import InputError, option
from bayesreg.families.base import Noise
from bayesreg.families.parameters import varied, with_mean_zero
from bayesreg.formula import Design, NewRows, Recipe
from bayesreg.formula.responses import log_of_base
from bayesreg.results import survival, wording
from bayesreg.results.info import ModelInfo
from bayesreg.results.parameters import Parameters, by_row
from bayesreg.results.random_effects import normal_nodes
from bayesreg.threads import in_threads

_CHUNK_CELLS, _PIECE_CELLS, _MOST_PIECES = 2**21, 2**18, 32


class Request(NamedTuple):
    """The arguments of a prediction, beside the new rows."""

    offset: Any = None
    exposure: Any = None
    trials: Any = None
    strata: Any = None
    times: Any = None
    effects: str = "own"
    back_transform: bool = False
    part: str | None = None  # "" is the response as it is observed

    def recipe(self, info: ModelInfo) -> Recipe:
        """Return how to read the rows. Only their own effects need their levels."""
        if self.effects not in ("own", "typical", "population"):
            raise InputError(
                f"effects must be 'own', 'typical' or 'population', not {self.effects!r}."
            )
        return info.recipe if self.effects == "own" else info.recipe.without_levels()


class Piece(NamedTuple):
    """A run of the rows, whose numbers are finite even where they are not `complete`."""

    at: slice
    X: Any
    offset: Floats
    Z: Records
    complete: Bools


class Target:
    """The expected response of some rows in each draw, with a column for each output or time."""

    def __init__(
        self, draws: Parameters, rows: NewRows, request: Request, fitted: Design | None = None
    ) -> None:
        """`fitted` has the rows' precisions and limits, if they are the fit's own."""
        info, self.recipe = draws.info, request.recipe(draws.info)
        self.info, self.rows, self.draws = info, rows, draws.under(request.effects)
        self.labels, times = pd.Index(info.predicted), request.times
        self.several = len(self.labels) > 1 or times is not None
        self.part = info.part(request.part)
        self.scale = wording.scale_of_predictions(info, times, request.effects, request.part)
        self.trials, self.entries = rows.trials(info.recipe.trials, request.trials), None
        if times is not None:
            times = survival.checked_times(info, times)
            self.labels = pd.Index(times, name="time")
            self.part = info.family.survival(info.recipe, times) or self.part
        if times is not None and info.baseline.get("time"):
            self.entries = survival.entries(info, rows, times, request.strata)
        elif request.strata is not None:
            raise InputError(f"Strata matter only to survival: give {option('times=', '--times')}.")
        self.family = self.part.family
        self.limits = self.family.limits(info.recipe, rows.source, fitted)
        has_trials = info.recipe.trials is False or self.trials is not None
        self.simulates = self.family.generative and has_trials and times is None
        self.log_bases: Floats | None = None
        self.is_linear = self.family.additive  # whether what is predicted is eta
        self._fitted = fitted
        self.precisions: Floats | None = None  # where the expected response depends on them
        if self.limits is not None and info.weight_type == "precision":
            self._use_precisions()
        if request.back_transform:
            self.undo_logarithms(up_to_a_factor=False)

    @classmethod
    def of(cls, draws: Parameters, new: Any, request: Request, absent: Any = None) -> "Target":
        """`absent` has a value for some columns, in case the new rows lack them."""
        given = {"offset": request.offset, "exposure": request.exposure, "absent": absent}
        return cls(draws, request.recipe(draws.info).rows(new, **given), request)

    def undo_logarithms(self, up_to_a_factor: bool) -> None:
        """Predict y in place of log(y). A ratio needs that only up to a factor, if at all."""
        recipe, family = self.info.recipe, self.family
        logs = {name: family.log_base(log_of_base(recipe, name)) for name in self.info.outcomes}
        if wrong := [name for name, log in logs.items() if log is None]:
            raise InputError(
                f"{wrong[0]} is a transform that cannot be undone in an average, so it has no "
                "ratios either. Use scale='difference' as it stands. Or fit the plain response "
                "under a log link, or its log() in the Gaussian or Student-t family."
            )
        if not (any(logs.values()) or up_to_a_factor):
            name = option("back_transform", "--back-transform")
            raise InputError(f"{name} undoes log() in a response, and this model has none.")
        if not any(logs.values()) or self.log_bases is not None:
            return
        if any(effects.grouping.predictor for effects in self.draws.unknown):
            raise InputError("Over the random effects of sigma, y has no finite mean.")
        self.log_bases = np.array(list(logs.values()))[:, None]
        self.counts_noise = bool(recipe.predictors) or not up_to_a_factor
        self.is_linear, self.scale = False, f"{self.scale} with its logarithm undone"
        if self.counts_noise and self.info.weight_type == "precision":
            self._use_precisions()

    def _use_precisions(self) -> None:
        own, column = self._fitted, self.info.recipe.weights
        self.precisions = self.rows.precisions(column) if own is None else own.precisions

    def map(self, work: Callable[..., Any], cost: int, *others: NewRows) -> Iterator[Any]:
        """Yield `work` of each piece of the rows, and of the same rows of any `others`.

        It runs in threads, and may make `cost` numbers for each row.
        """
        terms, start = len(self.recipe.terms), 0
        step = max(1, _PIECE_CELLS // max(cost, 1))
        size = max(1, _CHUNK_CELLS // (terms + 20) // (1 + len(others)))
        if any(x.part_across_rows() for x in self.recipe.variables):
            size = len(self.rows)  # x - x.mean() has its fitted values only on all those rows
        for chunks in zip(*(rows.chunks(size) for rows in (self.rows, *others)), strict=True):
            count = len(chunks[0][-1])
            for first in range(0, count, step * _MOST_PIECES):
                starts = range(first, min(first + step * _MOST_PIECES, count), step)
                parts = (slice(i, min(i + step, count)) for i in starts)
                jobs = [[_piece(chunk, part, start) for chunk in chunks] for part in parts]
                yield from in_threads(lambda pieces: work(*pieces), jobs)
            start += count

    def by_row(self, work: Callable[[Piece], Floats], shape: tuple[int, ...], cost: int) -> Floats:
        """Return `work` for every row, which gives each an array of this shape, or NaN."""
        values = np.empty((len(self.rows), *shape))
        for piece, found in self.map(lambda piece: (piece, work(piece)), cost):
            values[piece.at] = found
            values[piece.at][~piece.complete] = np.nan
        return values

    def means(self) -> Floats:
        """Return the mean over the draws, of shape (rows, outputs)."""
        cost = len(self.labels) * self.draws.count
        return self.by_row(lambda x: self.expected(x).mean(axis=-1), self.labels.shape, cost)

    def expected(self, piece: Piece, some: slice = slice(None), eta: Any = None) -> Floats:
        """Return it as (rows, outputs, draws), by default at the piece's own eta."""
        draws, (_, X, offset, Z, _) = self.draws, piece
        eta = draws.eta(X, offset, Z, some) if eta is None else eta
        if self.is_linear:
            return eta
        noise = self._known(draws.noise_at(X, offset, Z, some), piece)
        spreads = draws.spreads(Z, some)
        nodes, weights = normal_nodes(eta.shape[1])
        if "zero" in spreads:  # in which every part is linear
            noise = with_mean_zero(noise, [spreads["zero"] * z for z in nodes], weights)
        averaged = self.info.family.moving_the_mean(spreads)
        total: Any = 0.0
        for at in product(range(len(weights)), repeat=len(averaged)):
            moves = {x: spreads[x] * nodes[i, :, None] for x, i in zip(averaged, at, strict=True)}
            given = eta + moves.pop("") if "" in moves else eta, varied(noise, moves)
            total = total + weights[list(at)].prod() * self._expected(piece.at, *given)
        return np.asarray(total)

    def new_y(self, piece: Piece, rng: np.random.Generator | None = None) -> Floats:
        """Return a new observation for each draw. Without `rng`, rows share their random numbers.

        A row whose trials are missing has NaN.
        """
        eta, noise = self.draws.in_new_groups(piece.X, piece.offset, piece.Z, rng)
        eta, noise = self.part.view(eta, self._known(noise, piece))
        trials = None if self.trials is None else self.trials[piece.at]
        noise = noise if trials is None else by_row(noise, None, {"trials": np.nan_to_num(trials)})
        y = self.family.simulate(rng, eta, noise) if rng else self.family.replicate(eta, noise)
        return self._undone(y) if trials is None else y + 0 * trials[:, None, None]

    def frame(self, values: Floats, columns: Any) -> pd.DataFrame:
        frame = pd.DataFrame(values.reshape(-1, len(columns)), self.rows.index, columns)
        frame.attrs["scale"] = self.scale
        return frame

    def _known(self, noise: Noise, piece: Piece) -> Noise:
        limits = () if self.limits is None else self.limits[piece.at].T
        known = dict(zip(("lower", "upper"), limits, strict=False))
        return by_row(noise, None if self.precisions is None else self.precisions[piece.at], known)

    def _expected(self, rows: slice, eta: Floats, noise: Noise) -> Floats:
        if self.entries is not None:
            return survival.curves(eta, noise[self.family.variables[-1]], self.entries[rows])
        mean = self.part.expected(eta, noise)
        if self.log_bases is not None and self.counts_noise:
            mean = mean + self.family.back_transform_bias(self.log_bases, noise)
        return self._undone(mean)

    def _undone(self, y: Floats) -> Floats:
        if self.log_bases is None:
            return y
        with np.errstate(over="ignore"):
            return np.where(self.log_bases, np.exp(y * self.log_bases), y)


def _piece(chunk: Any, part: slice, start: int) -> Piece:
    X, offset, Z, complete = (None if values is None else values[part] for values in chunk)
    assert complete is not None
    offset = np.zeros(len(complete)) if offset is None else offset
    return Piece(slice(start + part.start, start + part.stop), X, offset, Z, complete)
