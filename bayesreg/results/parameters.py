"""A posterior's draws as arrays, and what they say about rows."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayesreg.arrays import Floats, Ints, Records
from bayesreg.families.base import Family, Noise, Part
from bayesreg.families.parameters import at_precisions, varied
from bayesreg.formula import Design
from bayesreg.results.info import ModelInfo
from bayesreg.results.random_effects import EffectDraws
from bayesreg.sparse_draws import SparseDraws, held
from bayesreg.threads import in_threads

_PIECE_CELLS, _FEW = 2**18, 400


class Parameters:
    """Draws of a model's parameters, with the chains run together. A mode is one draw."""

    def __init__(
        self, info: ModelInfo, posterior: Mapping[str, Any], is_mode: bool = False
    ) -> None:
        """Each of the posterior's arrays starts with the axes (chain, draw)."""
        self.info, self.family, recipe = info, info.family, info.recipe
        self.count = math.prod(posterior["w"].shape[:2])
        self._w, self._shape = held(posterior["w"]), (len(recipe.terms), len(recipe.responses))
        if info.has_intercept:
            self.intercept = np.asarray(posterior["intercept"]).reshape(self.count, -1)
        else:
            self.intercept = info.centring(self.w)
        # These have the draw as their last axis, as eta has.
        self.noise = {
            name: np.moveaxis(np.concatenate(np.asarray(posterior[name])), 0, -1)
            for name in self.family.variables
            if name in posterior
        }
        self.effects = [EffectDraws(grouping, posterior, is_mode) for grouping in recipe.groupings]
        self.unknown: list[EffectDraws] = []  # the effects that are to be averaged over

    @classmethod
    def of_modes(
        cls, info: ModelInfo, w: Floats, intercept: Any, effects: Noise, noise: Noise
    ) -> "Parameters":
        """w has the shape (modes, terms, k). The effects and noise have the mode last."""
        named = {x.site: effects[x.name] for x in info.recipe.groupings}
        named |= {k: np.broadcast_to(v, (*np.shape(v)[:-1], len(w))) for k, v in noise.items()}
        arrays = {name: np.moveaxis(values, -1, 0) for name, values in named.items()}
        arrays |= {"w": w, "intercept": np.asarray(intercept)}
        return cls(info, {name: values[None] for name, values in arrays.items()}, True)

    @cached_property
    def w(self) -> Floats:
        """Of shape (draws, terms, k)."""
        return np.asarray(self._w).reshape(self.count, *self._shape)

    def some(self, draws: Any) -> Floats:
        """Return `w[draws]`, without filling in the zeros of the others."""
        if isinstance(self._w, SparseDraws):
            return self._w.matrix[draws].toarray().reshape(-1, *self._shape)
        return self.w[draws]

    def evenly(self, count: int) -> Ints:
        """Return the positions of so many draws, at even steps."""
        return np.linspace(0, self.count - 1, count).astype(int)

    def thinned(self, most: int) -> "Parameters":
        """Return at most so many of the draws, or all if they have random effects."""
        if self.effects:
            return self
        some, changed = slice(None, None, -(-self.count // most)), copy.copy(self)
        changed._w = changed.w = self.some(some)
        changed.count, changed.intercept = len(changed.w), self.intercept[some]
        changed.noise = {name: values[..., some] for name, values in self.noise.items()}
        return changed

    def under(self, effects: str) -> "Parameters":
        """Return them for rows with their "own" effects, or "typical" ones, or the "population"."""
        if effects == "own":
            return self
        changed = copy.copy(self)
        changed.effects, changed.unknown = [], self.effects if effects == "population" else []
        return changed

    @property
    def typical_noise(self) -> Noise:
        """The medians of the family's parameters, without any baseline."""
        names = self.noise.keys() & self.family.parameters
        return {name: np.median(self.noise[name], axis=-1) for name in names}

    def spreads(self, Z: Records, draws: Any = slice(None)) -> dict[str, Floats]:
        """Return the sd of the `unknown` effects in each predictor, of shape (rows, 1, draws)."""
        total: dict[str, Any] = defaultdict(float)
        for effects in self.unknown:
            total[effects.grouping.predictor] += effects.variance(Z, draws)
        return {name: variance**0.5 for name, variance in total.items()}

    def in_new_groups(self, X: Any, offset: Any, Z: Records, rng: Any) -> tuple[Floats, Noise]:
        """Return eta and the parameters with the `unknown` effects drawn.

        Without `rng`, the rows share their random numbers.
        """
        eta, shared = self.eta(X, offset, Z), np.random.default_rng(1)
        moves = {}
        for name, sd in self.spreads(Z).items():
            z = rng.standard_normal(eta.shape) if rng else shared.normal(size=eta.shape[1:])
            moves[name] = sd * z
        return eta + moves.pop("", 0.0), varied(self.noise_at(X, offset, Z), moves)

    def eta(
        self, X: Any, offset: Floats | None, Z: Records = None, draws: Any = slice(None)
    ) -> Floats:
        """Return the mean's linear predictor, of shape (rows, k, draws)."""
        eta = self._fit(X, Z, draws)
        eta += self.intercept[draws].T
        return eta if offset is None else eta + offset[:, None, None]

    def noise_at(
        self, X: Any, offset: Floats | None = None, Z: Records = None, draws: Any = slice(None)
    ) -> Noise:
        """Return the family's parameters, for each row where they have a predictor."""
        shift, etas = 0.0 if offset is None else offset[:, None, None], {}
        for x in self.info.recipe.predictors:
            level = self.info.centring(self.w[draws], x.name).T + x.offset(shift)
            etas[x.name] = self._fit(X, Z, draws, x.name) + level
        return varied({name: values[..., draws] for name, values in self.noise.items()}, etas)

    def on(self, rows: Design, draws: Any = slice(None)) -> tuple[Floats, Noise]:
        """Return eta and the parameters of these rows, with all that is known of each."""
        terms = rows.X, rows.offset, rows.Z, draws
        return self.eta(*terms), by_row(self.noise_at(*terms), rows.precisions, rows.known)

    def remarks(self, design: Design) -> list[str]:
        some = slice(None, None, 1 + self.count // _FEW)
        return self.family.remarks(self.on(design.spread_evenly(5 * _FEW), some)[1])

    def change(self, X: Any, Z: Records, new_X: Any, new_Z: Records, draws: slice) -> Floats:
        """Return how eta moves with the terms. A difference of two etas could lose its digits."""
        return self._fit(new_X - X, new_Z, draws) - self.random_part(Z, draws)

    def _fit(self, X: Any, Z: Records, draws: Any, predictor: str = "") -> Floats:
        if isinstance(self._w, SparseDraws) and self._shape[1] == 1:
            used = np.unique((W := self._w.matrix[draws]).indices)
            product = W[:, used] @ X[:, used].T
            fit = (product if isinstance(product, np.ndarray) else product.toarray()).T[:, None]
        else:
            w = self.some(draws)
            if self.info.recipe.predictors:
                w = w * self.info.recipe.terms_of(predictor)[:, None]
            fit = np.stack([X @ w[..., k].T for k in range(w.shape[2])], axis=1)
        return fit + self.random_part(Z, draws, predictor) if self.effects else fit

    def random_part(self, Z: Records, draws: Any, predictor: str = "") -> Any:
        return sum(x.fit(Z, draws) for x in self.effects if x.grouping.predictor == predictor)

    def mean(self, design: Design, part: Part | None = None) -> Floats:
        """Return the posterior mean of each row's prediction, of shape (rows, outputs)."""
        expected, outputs = (part or self.family).expected, len(self.info.predicted)
        return self._in_pieces(lambda rows: expected(*self.on(rows)).mean(axis=-1), design, outputs)

    def log_likelihood(self, design: Design, mean: bool = False) -> Floats:
        """Return that of one observation of each row, by draw, or the log of its `mean` density."""

        def work(rows: Design) -> Floats:
            each = pointwise(self.family, rows, *self.on(rows))
            return logsumexp(each, axis=1, keepdims=True) - np.log(self.count) if mean else each

        return self._in_pieces(work, design, 1 if mean else self.count)

    def _in_pieces(self, work: Callable[[Design], Floats], design: Design, width: int) -> Floats:
        rows = replace(design, X=design.X.tocsr()) if hasattr(design.X, "tocsr") else design
        values, cost = np.empty((len(design.y), width)), self.count * len(self.info.predicted)
        in_pieces(lambda at: work(rows.take(at)), values, cost, np.arange(len(values)))
        return values


def pointwise(family: Family, rows: Design, eta: Floats, noise: Noise) -> Floats:
    """Return the log-likelihood, of shape (rows, draws), from eta of shape (rows, k, draws)."""
    values = family.log_likelihood(rows.y.reshape(len(rows.y), -1, 1), eta, noise).sum(axis=1)
    return values if rows.powers is None else values * rows.powers[:, None]


def by_row(noise: Noise, precisions: Floats | None, known: Mapping[str, Floats]) -> Noise:
    """Return the parameters with each row's precision and `Design.known`, for eta's three axes."""
    noise = {**noise, **{name: values[:, None, None] for name, values in known.items()}}
    return noise if precisions is None else at_precisions(noise, precisions[:, None, None])


def in_pieces(work: Callable[..., Floats], out: Floats, cost: int, *arrays: Any) -> None:
    """Fill `out` with `work` on a few rows of the arrays at a time, in threads."""
    arrays = tuple(array.tocsr() if hasattr(array, "tocsr") else array for array in arrays)
    step = max(1, _PIECE_CELLS // cost)

    def fill(start: int) -> None:
        rows = slice(start, start + step)
        out[rows] = work(*(None if array is None else array[rows] for array in arrays))

    in_threads(fill, range(0, len(out), step))
