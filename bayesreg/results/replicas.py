"""A few data sets simulated from the posterior, kept for the predictive check."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayesreg import plots
from bayesreg.arrays import Floats
from bayesreg.families.base import Noise
from bayesreg.formula import Design
from bayesreg.results import survival, wording
from bayesreg.results.info import ModelInfo
from bayesreg.results.parameters import Parameters

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COUNT = 40
_MOST_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Replicas:
    """Each class counts as a response. So does each survival curve, with times as `expected`."""

    observed: Floats  # response, row
    expected: Floats  # response, row
    simulated: Floats  # response, row, replica

    @classmethod
    def of(cls, draws: Parameters, design: Design) -> "Replicas":
        rng, some = np.random.default_rng(0), draws.evenly(_COUNT)
        if draws.info.predictive_check == "hazards":
            rows = design.with_weight()
            eta = draws.eta(rows.X, rows.offset, rows.Z, some)
            return cls(*survival.check(rows, eta[:, 0], rng))
        if design.powers is None and design.copies.sum() <= _MOST_ROWS:
            rows = design.take(design.observations())
        else:
            shares = design.copies if design.powers is None else design.powers
            count = int(np.clip(draws.info.n, min(len(design.y), _MOST_ROWS), _MOST_ROWS))
            if design.powers is None and shares.max() == 1:
                rows = design.take(rng.choice(np.flatnonzero(shares), count, replace=False))
            else:
                rows = design.take(rng.choice(len(shares), count, p=shares / shares.sum()))
        return cls.at(draws.info, rows, *draws.on(rows, some))

    @classmethod
    def at(cls, info: ModelInfo, rows: Design, eta: Floats, noise: Noise) -> "Replicas":
        """A quantile's observations are whether each row is below it."""
        rng, family, count = np.random.default_rng(1), info.family, len(info.predicted)
        if info.is_survival:
            latent = info.part(None).family.simulate(rng, eta, noise)
            return cls(*survival.check_times(rows, eta[:, 0], latent[:, 0]))
        if info.predictive_check == "below":
            fit, made = eta.mean(axis=-1).T, rng.random(eta.shape) < noise["quantile"]
            return cls(1.0 * (rows.y <= fit), fit, 1.0 * made.swapaxes(0, 1))
        observed, simulated = (
            family.indicators(y, count).swapaxes(0, 1)
            for y in (rows.y.reshape(len(eta), -1), family.simulate(rng, eta, noise))
        )
        expected = family.expected(eta, noise).mean(-1).T
        return cls(observed, expected if rows.trials is None else expected * rows.trials, simulated)

    def plot(self, info: ModelInfo, response: str | None, ax: "Axes | None") -> "Axes":
        k = info.column_of(response, predicted=True)
        if info.is_survival:
            x = info.outcomes[0] if info.predictive_check == "times" else "time"
            return plots.survival_check(self.observed, self.simulated, self.expected, ax, x)
        observed, simulated, mean = arrays = self.observed[k], self.simulated[k], self.expected[k]
        if info.predictive_check == "below":
            return plots.binned_check(*arrays, ax, label="rows at or below it", of="quantile")
        if info.predictive_check == "bands":
            # Any model with an intercept gets the share of ones right, so look within bands.
            return plots.binned_check(*arrays, ax, label=wording.outcome(info, k))
        label = info.predicted[k]
        if info.has_counts and (info.recipe.trials or info.recipe.has_offset):
            # Counts over unlike exposures differ so widely that any model would seem to fit them.
            label = f"Pearson residual of {label}"
            observed, simulated = pearson(observed, mean), pearson(simulated, mean[:, None])
        return plots.predictive_check(observed, simulated, ax, label=label)


def pearson(counts: Floats, mean: Floats) -> Floats:
    """Return residuals over a Poisson's sd. Other counts are compared with their own replicas."""
    return (counts - mean) / np.sqrt(np.maximum(mean, 1e-3))
