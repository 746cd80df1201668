"""How much predictive density each submodel loses, by leave-one-out importance weights.

The weights are the reference's, and they carry over to its projections (Piironen, Paasiniemi and
Vehtari, 2020).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayesreg.arrays import Floats, Ints
from bayesreg.results.loo import smoothed
from bayesreg.results.parameters import Parameters
from bayesreg.workflow.projection import Projector, Reference
from bayesreg.workflow.search import Search

# A loss is a difference from the reference on the same draws, so a few hundred are enough.
PROJECTED_DRAWS = 400
_CHUNK_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class Submodels:
    search: Search

    @property
    def projector(self) -> Projector:
        return self.search.projector

    @property
    def draws(self) -> Parameters:
        return self.projector.draws

    def order(self, size: int) -> list[str]:
        """By a search towards the posterior's mean prediction."""
        projector, even = self.projector, np.full(self.draws.count, 1 / self.draws.count)
        parts = [projector.average(projector.reference(rows=x), even, x) for x in self._chunks()]

        def joined(arrays: list[Any]) -> Any:
            return np.concatenate(arrays) if np.ndim(arrays[0]) == 3 else arrays[0]

        noise = {name: joined([x.noise[name] for x in parts]) for name in parts[0].noise}
        mean = Reference(joined([x.eta for x in parts]), joined([x.effects for x in parts]), noise)
        return list(self.search.forward(mean, size))[-1][0]

    def loo(self) -> tuple[Floats, Floats]:
        """The reference's leave-one-out log density of each row, and its Pareto k."""
        by_size = []
        for rows in self._chunks():
            each = self.projector.log_likelihood(self.projector.reference(rows=rows), rows)
            log_weights, k = smoothed(each)
            by_size.append([logsumexp(each + log_weights, axis=1), k])
        elpd_i, k = np.hstack(by_size)
        return elpd_i, k

    def along(self, order: list[str]) -> Floats:
        """The differences from the reference, as rows by sizes, for one order of the groups."""
        count = min(PROJECTED_DRAWS, self.draws.count)
        reference = self.projector.reference(self.draws.evenly(count))
        each = self.projector.log_likelihood(reference)
        log_weights, by_size, fit = smoothed(each)[0], [], None
        for size in range(len(order) + 1):
            fit = self.projector.fit(reference, self.search.columns(order[:size]), fit)
            pointwise = self.projector.log_likelihood(self.projector.predictions(reference, fit)[0])
            by_size.append(logsumexp(pointwise + log_weights, axis=1))
        return (by_size - logsumexp(each + log_weights, axis=1)).T

    def searched_without(self, rows: Ints, size: int) -> Floats:
        """The same for these rows, with the search repeated for each as if it were left out.

        Each search projects only the mean prediction, so the reference is reduced to its mean too.
        """
        reference, by_size = self.projector.reference(), np.empty((len(rows), size + 1))
        precisions = self.projector.rows.precisions
        for i, out in zip(rows, by_size, strict=True):
            row = slice(i, i + 1)
            left_out = reference.at(row)
            weights = np.exp(smoothed(self.projector.log_likelihood(left_out, row))[0][0])
            mean = self.projector.average(reference, weights)
            if "sigma" in mean.noise:
                spread = ((left_out.eta - mean.eta[row])[0] ** 2).mean(axis=0) @ weights
                spread *= 1 if precisions is None else precisions[i]
                sigma = np.sqrt(mean.noise["sigma"] ** 2 + spread)
                mean = mean._replace(noise={**mean.noise, "sigma": sigma})
            for k, (_, fit) in enumerate(self.search.forward(mean, size)):
                projected = self.projector.predictions(mean, fit)[0]
                out[k] = self._at(projected, row) - self._at(mean, row)
        return by_size

    def _at(self, point: Reference, row: slice) -> float:
        return self.projector.log_likelihood(point.at(row), row).item()

    def _chunks(self) -> list[slice]:
        step = max(1, _CHUNK_CELLS // self.draws.intercept.size)
        return [slice(start, start + step) for start in range(0, len(self.projector.roots), step)]
