"""A few data sets simulated from the posterior, kept for the predictive check."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayesreg import plots
from bayesreg.arrays import Floats
from bayesreg.design import Design
from bayesreg.errors import InputError, listing
from bayesreg.results.about import About
from bayesreg.results.inference_data import observations
from bayesreg.results.prediction import Parameters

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
        if draws.about.n <= _MOST_ROWS and len(rows := observations(design)) == draws.about.n:
            own = design.take(rows)
        else:
            shares = None if design.weights is None else design.weights / draws.about.n
            count = int(np.clip(draws.about.n, min(len(design.y), _MOST_ROWS), _MOST_ROWS))
            own = design.take(rng.choice(len(design.y), count, shares is not None, shares))
        some = np.linspace(0, draws.count - 1, _COUNT).astype(int)
        y = own.y.reshape(len(own.y), -1).T
        eta = np.stack([draws.eta(own.X, own.offset, k, some) for k in range(len(y))])
        noise = {name: values[some] for name, values in draws.noise.items()}
        return cls(y, draws.family.mean(eta).mean(axis=-1), draws.family.simulate(rng, eta, noise))

    def plot(self, about: About, response: str | None, ax: "Axes | None") -> "Axes":
        responses = about.recipe.responses
        if response not in (None, *responses):
            raise InputError(f"There is no response {response!r}, only {listing(responses)}.")
        k = 0 if response is None else responses.index(response)
        if about.family_name == "binomial":
            # Any model with an intercept gets the share of ones right, so look within bands.
            return plots.binned_check(self.observed[k], self.simulated[k], self.expected[k], ax)
        return plots.predictive_check(self.observed[k], self.simulated[k], ax, label=responses[k])
