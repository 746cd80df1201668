"""The marginals of the user's terms: tilted densities, mixed over the scales."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.arrays import Floats
from bayesreg.engines.ep.normal import Normal
from bayesreg.engines.ep.shapes import Shapes
from bayesreg.engines.ep.sites import Problem, Solution
from bayesreg.engines.ep.tilted import Cavity, Factors
from bayesreg.regression import Regression
from bayesreg.results.approximation import Marginals
from bayesreg.threads import in_threads

# In sds about the mean.
_GRID, _BATCH = np.sinh(np.linspace(-3, 3, 129)), 256


class Terms:
    """The terms and then the intercept, as a `matrix` times the normal's variables plus a `shift`.

    One that is a `multiple` of one coefficient has that one's tilted density. Others are normal.
    """

    def __init__(self, dense: Regression, size: int) -> None:
        units, count = dense.units, dense.units.first + len(dense.units.kept)
        every = sparse.eye_array(count, format="csr")
        matrix = every if dense.basis is None else dense.basis.tocsr()
        for at, root in units.roots:
            matrix += every[at].T @ sparse.csr_array(root - np.eye(len(at))) @ every[at] @ matrix
        places = units.kept, units.first + np.arange(len(units.kept))
        w = sparse.csr_array((1 / units.scale[units.kept], places), (len(units.sd), count)) @ matrix
        intercept = matrix[: units.first].sum(axis=0) - units.center @ w
        self.matrix = sparse.vstack([w, sparse.csr_array(intercept[None])], "csr")
        self.matrix.resize(len(units.sd) + 1, size)
        self.shift = np.append(*dense.to_user(np.zeros(dense.shape)))
        lengths, sums = np.diff(self.matrix.indptr), self.matrix.sum(axis=1)
        self.is_plain = (lengths == 1) & (sums > 0)
        self.multiple = np.where(self.is_plain, sums, lengths > 0)
        self.columns = self.matrix[self.is_plain].indices
        self.mixed = self.matrix[~self.is_plain].toarray()

    def variances(self, normal: Normal) -> Floats:
        """Return each one's, over the square of its `multiple`."""
        variances = np.empty(len(self.shift))
        variances[self.is_plain] = normal.variances[self.columns]
        variances[~self.is_plain] = np.vecdot(self.mixed, normal.solve(self.mixed.T).T)
        return variances.clip(1e-200)

    def marginals(self, mixture: Sequence["Component"], shapes: Shapes) -> Marginals:
        shares = np.array([component.share for component in mixture])
        cavities, factors, means, sds = zip(*map(self._tilted, mixture), strict=True)
        mean = shares @ means
        sd = np.sqrt(shares @ (np.square(sds) + (means - mean) ** 2))
        grid = (mean[:, None] + np.outer(sd, _GRID)).clip(*factors[0][2:, :, None])
        cdf, is_corrected = np.zeros(grid.shape), shapes.moves > 1e-3

        def fill(start: int) -> None:
            widths, own = np.diff(grid[rows := slice(start, start + _BATCH)]), is_corrected[rows]
            x, total = grid[rows, 1:] - widths / 2, np.zeros(widths.shape)
            omitted = Shapes(*(values[rows][own] for values in shapes))
            for k, share in enumerate(shares):
                logs = Cavity(*cavities[k][:, rows]).log_density(x)
                logs += Factors(*factors[k][:, rows]).log_density(x)
                masses = np.exp(logs - logs.max(axis=1, keepdims=True)) * widths + 1e-300
                z = (x[own] - means[k][rows][own, None]) / sds[k][rows][own, None]
                masses[own] *= omitted.factor(z)
                total += masses * (share / masses.sum(axis=1, keepdims=True))
            cdf[rows, 1:] = total.cumsum(axis=1)

        in_threads(fill, range(0, len(grid), _BATCH))
        return Marginals(mean, sd, grid, cdf / cdf[:, -1:]).moved(self.multiple, self.shift)

    def _tilted(self, component: "Component") -> tuple[Floats, Floats, Floats, Floats]:
        """Return each one's cavity, prior, mean and sd, over its `multiple`."""
        problem, solution, variances, *_ = component
        mean, sd = self.matrix @ solution.mean / self.multiple.clip(1e-300), variances**0.5
        cavity = np.array([mean, 0 * mean, 1 / variances])
        factors = np.tile([[0], [0], [-np.inf], [np.inf]], len(mean))
        has_site = np.isin(self.columns, problem.bent)
        rows, columns = np.flatnonzero(self.is_plain)[has_site], self.columns[has_site]
        sites = np.searchsorted(problem.bent, columns)
        cavity[:, rows] = [values[sites] for values in solution.cavity]
        factors[:, rows] = [values[columns] for values in problem.factors]
        mean[rows], sd[rows] = solution.tilted.mean[sites], solution.tilted.sd[sites]
        return cavity, factors, mean, sd


class Component(NamedTuple):
    """The solution at one value of the scales, and its share of the whole."""

    problem: Problem
    solution: Solution
    variances: Floats  # as in `Terms`
    log_evidence: float
    kept: Normal | None  # since many would fill the memory
    share: float = 1.0

    @property
    def normal(self) -> Normal:
        return self.kept or self.problem.normal(self.solution.sites)
