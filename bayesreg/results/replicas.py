"""A few data sets simulated from the posterior, kept for the predictive check."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayesreg import plots
from bayesreg.arrays import Floats
from bayesreg.design import Design
from bayesreg.results.info import ModelInfo
from bayesreg.results.prediction import Parameters, by_row

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COUNT = 40
_MOST_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Replicas:
    observed: Floats  # response, row
    expected: Floats  # response, row
    simulated: Floats  # response, row, replica

    @classmethod
    def of(cls, draws: Parameters, design: Design) -> "Replicas":
        rng = np.random.default_rng(0)
        if design.powers is None and design.copies.sum() <= _MOST_ROWS:
            rows = design.take(design.observations())
        else:
            shares = design.copies if design.powers is None else design.powers
            count = int(np.clip(draws.info.n, min(len(design.y), _MOST_ROWS), _MOST_ROWS))
            again = bool(design.powers is not None or shares.max() > 1)
            rows = design.take(rng.choice(len(design.y), count, again, shares / shares.sum()))
        some = np.linspace(0, draws.count - 1, _COUNT).astype(int)
        eta = draws.eta(rows.X, rows.offset, rows.Z, some)
        noise = by_row({name: v[..., some] for name, v in draws.noise.items()}, rows.precisions)
        expected, simulated = draws.family.mean(eta), draws.family.simulate(rng, eta, noise)
        return cls(rows.y.reshape(len(eta), -1).T, expected.mean(-1).T, simulated.swapaxes(0, 1))

    def plot(self, info: ModelInfo, response: str | None, ax: "Axes | None") -> "Axes":
        responses, k = info.recipe.responses, info.column_of(response)
        if info.family.classes:
            # Any model with an intercept gets the share of ones right, so look within bands.
            return plots.binned_check(self.observed[k], self.simulated[k], self.expected[k], ax)
        return plots.predictive_check(self.observed[k], self.simulated[k], ax, label=responses[k])
