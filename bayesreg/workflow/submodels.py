"""How much predictive density each submodel loses, by leave-one-out importance weights.

The weights are the reference's, and they carry over to its projections (Piironen, Paasiniemi and
Vehtari, 2020).
"""

from dataclasses import dataclass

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
_ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Submodels:
    search: Search
    draws: Parameters

    @property
    def projector(self) -> Projector:
        return self.search.projector

    def reference(self, draws: Ints | slice = _ALL, rows: Ints | slice = _ALL) -> Reference:
        units = self.projector.regression.units
        w, level = units.from_user(self.draws.w[draws], self.draws.intercept[draws])
        eta = np.tensordot(self.projector.X[rows], w.T, (1, 1)) + level.T
        return Reference(eta, {name: values[draws] for name, values in self.draws.noise.items()})

    def order(self, size: int) -> list[str]:
        """By a search towards the posterior's mean prediction."""
        even = np.full(self.draws.count, 1 / self.draws.count)
        eta = [self._average(self.reference(rows=rows), even, rows).eta for rows in self._chunks()]
        noise = {name: values.mean(keepdims=True) for name, values in self.draws.noise.items()}
        return list(self.search.forward(Reference(np.concatenate(eta), noise), size))[-1][0]

    def loo(self) -> tuple[Floats, Floats]:
        """The reference's leave-one-out log density of each row, and its Pareto k."""
        by_size = []
        for rows in self._chunks():
            each = self.projector.log_likelihood(self.reference(rows=rows), rows)
            log_weights, k = smoothed(each)
            by_size.append([logsumexp(each + log_weights, axis=1), k])
        elpd_i, k = np.hstack(by_size)
        return elpd_i, k

    def along(self, order: list[str]) -> Floats:
        """The differences from the reference, as rows by sizes, for one order of the groups."""
        count = min(PROJECTED_DRAWS, self.draws.count)
        reference = self.reference(np.linspace(0, self.draws.count - 1, count).astype(int))
        each = self.projector.log_likelihood(reference)
        log_weights, by_size, fit = smoothed(each)[0], [], None
        for size in range(len(order) + 1):
            fit = self.projector.fit(reference, self.search.columns(order[:size]), fit)
            pointwise = self.projector.log_likelihood(self.projector.predictions(reference, fit))
            by_size.append(logsumexp(pointwise + log_weights, axis=1))
        return (by_size - logsumexp(each + log_weights, axis=1)).T

    def searched_without(self, rows: Ints, size: int) -> Floats:
        """The same for these rows, with the search repeated for each as if it were left out.

        Each search projects only the mean prediction, so the reference is reduced to its mean too.
        """
        reference, by_size = self.reference(), np.empty((len(rows), size + 1))
        precisions = self.projector.rows.precisions
        for i, out in zip(rows, by_size, strict=True):
            row = slice(i, i + 1)
            left_out = reference._replace(eta=reference.eta[row])
            weights = np.exp(smoothed(self.projector.log_likelihood(left_out, row))[0][0])
            mean = self._average(reference, weights, _ALL)
            if "sigma" in mean.noise:
                spread = ((left_out.eta - mean.eta[row])[0] ** 2).mean(axis=0) @ weights
                spread *= 1 if precisions is None else precisions[i]
                mean.noise["sigma"] = np.sqrt(mean.noise["sigma"] ** 2 + spread)
            for k, (_, fit) in enumerate(self.search.forward(mean, size)):
                out[k] = self._at(self.projector.predictions(mean, fit), row) - self._at(mean, row)
        return by_size

    def _at(self, point: Reference, row: slice) -> float:
        return self.projector.log_likelihood(point._replace(eta=point.eta[row]), row).item()

    def _average(self, given: Reference, weights: Floats, rows: slice) -> Reference:
        """Return one draw, with the weighted mean of the expected responses."""
        projector, family = self.projector, self.projector.family
        mean = (projector.mean(given.eta, rows) @ weights)[..., None]
        if family.discrete:
            mean = np.clip(mean, 1e-15, family.mean(np.array(700.0)) * (1 - 1e-15))
        noise = {name: np.array([weights @ values]) for name, values in given.noise.items()}
        return Reference(family.link(mean) - projector.offset[rows], noise)

    def _chunks(self) -> list[slice]:
        step = max(1, _CHUNK_CELLS // self.draws.intercept.size)
        return [slice(start, start + step) for start in range(0, len(self.projector.X), step)]
