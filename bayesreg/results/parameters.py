"""A posterior's draws as arrays, and what they say about rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayesreg.arrays import Floats, Records
from bayesreg.design import Design
from bayesreg.families.base import Family, Noise, at_precisions
from bayesreg.results.info import ModelInfo
from bayesreg.results.random_effects import EffectDraws
from bayesreg.threads import in_threads

_PIECE_CELLS = 2**18


class Parameters:
    """Draws of a model's parameters, with the chains run together."""

    def __init__(self, info: ModelInfo, posterior: Any) -> None:
        self.info, self.family = info, info.family
        self.count = posterior.sizes["chain"] * posterior.sizes["draw"]
        shape = (self.count, len(info.recipe.terms), len(info.recipe.responses))
        self.w = posterior["w"].values.reshape(shape)
        self.intercept = info.centring(self.w)
        if info.has_intercept:
            self.intercept = posterior["intercept"].values.reshape(self.count, -1)
        # These have the draw as their last axis, as eta has.
        self.noise = {
            name: np.moveaxis(np.concatenate(posterior[name].values), 0, -1)
            for name in (*self.family.parameters, *filter(None, [self.family.baseline]))
            if name in posterior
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

    def change(self, X: Any, Z: Records, new_X: Any, new_Z: Records, draws: slice) -> Floats:
        """Return how eta moves with the terms. A difference of two etas could lose its digits."""
        moved, w = new_X - X, self.w[draws]
        change = np.stack([moved @ w[..., k].T for k in range(w.shape[2])], axis=1)
        for factor in self.effects:
            change[:, 0] += factor.fit(new_Z, draws) - factor.fit(Z, draws)
        return change

    def mean(self, design: Design) -> Floats:
        """Return the posterior mean of each row's prediction, of shape (rows, outputs)."""

        def work(*arrays: Any) -> Floats:
            return self.family.expected(self.eta(*arrays), self.noise).mean(axis=-1)

        values = np.empty((len(design.y), len(self.info.predicted)))
        in_pieces(work, values, self.count * values.shape[1], design.X, design.offset, design.Z)
        return values

    def log_likelihood(self, design: Design, mean: bool = False) -> Floats:
        """Return that of one observation of each row, by draw, or the log of its `mean` density."""

        def work(X: Any, offset: Floats | None, Z: Records, y: Floats, *weights: Any) -> Floats:
            each = pointwise(self.family, y, self.eta(X, offset, Z), self.noise, *weights)
            return logsumexp(each, axis=1, keepdims=True) - np.log(self.count) if mean else each

        values = np.empty((len(design.y), 1 if mean else self.count))
        weights = design.powers, design.precisions, design.trials
        in_pieces(
            work, values, self.intercept.size, design.X, design.offset, design.Z, design.y, *weights
        )
        return values


def pointwise(
    family: Family,
    y: Floats,
    eta: Floats,
    noise: Noise,
    powers: Floats | None,
    precisions: Floats | None,
    trials: Floats | None = None,
) -> Floats:
    """Return the log-likelihood, of shape (rows, draws), from eta of shape (rows, k, draws)."""
    values = family.log_likelihood(y.reshape(len(y), -1, 1), eta, by_row(noise, precisions, trials))
    return values.sum(axis=1) * (1 if powers is None else powers[:, None])


def by_row(noise: Noise, precisions: Floats | None, trials: Floats | None = None) -> Noise:
    """Return the parameters with each row's own precision or trials, for an eta with three axes."""
    if trials is not None:
        return {**noise, "trials": trials[:, None, None]}
    return noise if precisions is None else at_precisions(noise, precisions[:, None, None])


def in_pieces(work: Callable[..., Floats], out: Floats, cost: int, *arrays: Any) -> None:
    """Fill `out` with `work` on a few rows of the arrays at a time, in threads."""
    arrays = tuple(array.tocsr() if hasattr(array, "tocsr") else array for array in arrays)
    step = max(1, _PIECE_CELLS // cost)

    def fill(start: int) -> None:
        rows = slice(start, start + step)
        out[rows] = work(*(None if array is None else array[rows] for array in arrays))

    in_threads(fill, range(0, len(out), step))
