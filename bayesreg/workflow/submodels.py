"""How much predictive density each submodel loses, by leave-one-out importance weights.

The weights are the reference's, and they carry over to its projections (Piironen, Paasiniemi and
Vehtari, 2020).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from bayesreg.arrays import Floats, Ints
from bayesreg.results.loo import without_tied_tails
from bayesreg.results.prediction import Parameters
from bayesreg.workflow.folds import counts_copies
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

    @cached_property
    def copies(self) -> Floats:
        """How many observations each row is. As in `loo`, a fractional weight is a power."""
        weights = self.projector.weights
        return weights if counts_copies(weights) else np.ones_like(weights)

    def reference(self, draws: Ints | slice = _ALL, rows: Ints | slice = _ALL) -> Reference:
        data = self.projector.spec.data
        w = self.draws.w[draws]
        w = w if len(data.kept) == w.shape[1] else w[:, data.kept]
        level = self.draws.intercept[draws] + data.center @ w
        eta = np.tensordot(self.projector.X[rows] * data.scale, w, (1, 1)) + level
        return Reference(eta, {name: values[draws] for name, values in self.draws.noise.items()})

    def order(self, size: int) -> list[str]:
        """By a search towards the posterior's mean prediction."""
        even = np.full(self.draws.count, 1 / self.draws.count)
        eta = [self._average(self.reference(rows=rows), even, rows).eta for rows in self._chunks()]
        noise = {name: values.mean(keepdims=True) for name, values in self.draws.noise.items()}
        return list(self.search.forward(Reference(np.concatenate(eta), noise), size))[-1][0]

    def loo(self) -> tuple[Floats, Floats]:
        """The reference's leave-one-out log density of each row, and its Pareto k."""
        found = []
        for rows in self._chunks():
            each = self._log_likelihood(self.reference(rows=rows), rows)
            log_weights, k = _smoothed(each)
            found.append([logsumexp(each + log_weights, axis=1), k])
        elpd_i, k = np.hstack(found)
        return elpd_i, k

    def along(self, order: list[str]) -> Floats:
        """The differences from the reference, as rows by sizes, for one order of the groups."""
        count = min(PROJECTED_DRAWS, self.draws.count)
        reference = self.reference(np.linspace(0, self.draws.count - 1, count).astype(int))
        each = self._log_likelihood(reference)
        log_weights, found, fit = _smoothed(each)[0], [], None
        for size in range(len(order) + 1):
            fit = self.projector.fit(reference, self.search.columns(order[:size]), fit)
            own = self._log_likelihood(self.projector.predictions(reference, fit))
            found.append(logsumexp(own + log_weights, axis=1))
        return (found - logsumexp(each + log_weights, axis=1)).T

    def searched_without(self, rows: Ints, size: int) -> Floats:
        """The same for these rows, with the search repeated for each as if it were left out.

        Each search projects only the mean prediction, so the reference is reduced to its mean too.
        """
        reference, found = self.reference(), np.empty((len(rows), size + 1))
        for i, out in zip(rows, found, strict=True):
            row = slice(i, i + 1)
            own = reference._replace(eta=reference.eta[row])
            weights = np.exp(_smoothed(self._log_likelihood(own, row))[0][0])
            mean = self._average(reference, weights, _ALL)
            if "sigma" in mean.noise:
                spread = weights @ ((own.eta - mean.eta[row])[0] ** 2).mean(axis=1)
                mean.noise["sigma"] = np.sqrt(mean.noise["sigma"] ** 2 + spread)
            for k, (_, fit) in enumerate(self.search.forward(mean, size)):
                out[k] = self._at(self.projector.predictions(mean, fit), row) - self._at(mean, row)
        return found

    def _at(self, point: Reference, row: slice) -> float:
        return self._log_likelihood(point._replace(eta=point.eta[row]), row).item()

    def _log_likelihood(self, given: Reference, rows: slice = _ALL) -> Floats:
        power = (self.projector.weights / self.copies)[rows, None]
        return power * self.projector.log_likelihood(given, rows)

    def _average(self, given: Reference, weights: Floats, rows: slice) -> Reference:
        """One draw, with the weighted mean of the expected responses."""
        projector, family = self.projector, self.projector.spec.family
        mean = (weights @ projector.mean(given.eta, rows))[:, None]
        if family.discrete:
            mean = np.clip(mean, 1e-15, family.mean(np.array(700.0)) * (1 - 1e-15))
        noise = {name: np.array([weights @ values]) for name, values in given.noise.items()}
        return Reference(family.link(mean) - projector.offset[rows, None, None], noise)

    def _chunks(self) -> list[slice]:
        step = max(1, _CHUNK_CELLS // self.draws.intercept.size)
        return [slice(start, start + step) for start in range(0, len(self.copies), step)]


def _smoothed(log_likelihood: Floats) -> tuple[Floats, Floats]:
    """Pareto-smoothed log weights that leave out each row, normalised, and each row's k."""
    from arviz_stats.base import array_stats

    log_weights, k = array_stats.psislw(without_tied_tails(log_likelihood))
    return log_weights - logsumexp(log_weights, axis=1, keepdims=True), k
