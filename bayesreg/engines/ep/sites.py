"""Expectation propagation at fixed scales (Minka, 2001), with all the sites updated together.

There is a site for each coefficient whose prior is not normal, and then for each row whose
likelihood is not. Each is the normal factor that gives its variable the tilted mean and variance.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.arrays import Floats, Ints
from bayesreg.engines.ep.normal import Columns, Normal, normal_of
from bayesreg.engines.ep.tilted import Cavity, Factors, Moments, tilted_rows
from bayesreg.priors import ScaledPrior
from bayesreg.regression import Regression
from bayesreg.regression.structures import Known
from bayesreg.threads import stop_if_cancelled

_LOG_2_PI = np.log(2 * np.pi)
_MOST_ITERATIONS = 100
# Over its variable's precision. A site with none at all could leave the normal improper.
_LEAST_PRECISION = 1e-9


class Sites(NamedTuple):
    """The factors exp(shift x - precision x^2 / 2)."""

    shift: Floats
    precision: Floats

    @classmethod
    def matching(cls, tilted: Moments, cavity: Cavity) -> "Sites":
        total = tilted.sd**-2
        precision = np.maximum(total - cavity.precision, _LEAST_PRECISION * total)
        slope = (tilted.mean - cavity.centre) * total - cavity.slope
        return cls(slope + precision * cavity.centre, precision)

    def cavity(self, mean: Floats, variance: Floats) -> Cavity:
        """Return what is left of these marginals without the sites."""
        precision = np.maximum(1 / variance - self.precision, 1e-14 / variance)
        return Cavity(mean, self.precision * mean - self.shift, precision)


class Solution(NamedTuple):
    sites: Sites
    cavity: Cavity
    tilted: Moments
    mean: Floats  # of all the normal's variables
    variances: Floats  # of the coefficients
    log_evidence: float
    converged: bool

    @property
    def sd(self) -> Floats:
        """That of each site's variable under the normal."""
        return (self.cavity.precision + self.sites.precision) ** -0.5


@dataclass(frozen=True, eq=False)
class Problem:
    """A dense regression that learns nothing, given its `noise`."""

    fixed: Regression
    noise: dict[str, Any]
    columns: Columns

    @cached_property
    def factors(self) -> Factors:
        """The prior of each of the dense columns."""
        size = self.fixed.shape[0]
        table = np.tile([[0], [0], [-np.inf], [np.inf]], self.columns.X.shape[1])
        for block in self.fixed.blocks:
            prior, unit = block.prior, 1.0
            if isinstance(prior, ScaledPrior):
                sigma = self.noise.get("sigma", 1.0) if prior.relative else 1.0
                unit = (prior.scale * sigma) ** prior.power
            own: Any = prior.penalty(block)
            values = own.l1 / unit, own.l2 / unit, own.lower, own.upper
            for row, value in zip(table, values, strict=True):
                row[block.columns] = value
        for random in self.fixed.random:
            if isinstance(random.structure, Known):
                table[1, size : (size := size + random.size)] = random.root().item() ** -2
        return Factors(*table)

    @cached_property
    def bent(self) -> Ints:
        """The coefficients that have a site."""
        return np.flatnonzero(~self.factors.is_normal)

    @cached_property
    def spread(self) -> Any:
        each = [x.spread() for x in self.fixed.random if not isinstance(x.structure, Known)]
        return sparse.block_diag(each, "csr") if each else np.empty((0, 0))

    @cached_property
    def effects(self) -> dict[str, Any]:
        """By site, the sparse matrix that gives a random block's u from the normal's variables."""
        known, start = self.fixed.shape[0], self.columns.X.shape[1]
        every, maps = sparse.eye_array(start + self.columns.Z.shape[1], format="csr"), {}
        for x in self.fixed.random:
            if isinstance(x.structure, Known):
                maps[x.site] = x.spread(np.eye(1)) @ every[known : (known := known + x.size)]
            else:
                maps[x.site] = x.spread() @ every[start : (start := start + x.size)]
        return maps

    @property
    def has_row_sites(self) -> bool:
        return not self.fixed.likelihood.is_quadratic

    def log_likelihood(self, eta: Floats) -> Floats:
        """Return each row's log-likelihood, at each of the values in its row of eta."""
        likelihood = self.fixed.likelihood
        return likelihood.rowwise(likelihood.family.log_likelihood, eta, self.noise)

    def row_sites(self, sites: Sites) -> Sites:
        """Return the rows' sites, which in least squares are the likelihood itself."""
        if self.has_row_sites:
            return Sites(*(values[len(self.bent) :] for values in sites))
        likelihood = self.fixed.likelihood
        at_0 = np.zeros(likelihood.shape), self.noise
        return Sites(likelihood.score(*at_0)[:, 0], likelihood.curvature(*at_0)[:, 0])

    def precisions(self, sites: Sites) -> Floats:
        """Return the precision of each coefficient's site, or of its normal prior."""
        d = self.factors.l2.copy()
        d[self.bent] = sites.precision[: len(self.bent)]
        return d

    def normal(self, sites: Sites) -> Normal:
        h = self.row_sites(sites).precision
        return normal_of(self.columns, self.spread, h, self.precisions(sites))

    def at_sites(self, normal: Normal, x: Floats) -> Floats:
        """Return the sites' variables, from the normal's."""
        own = x[self.bent]
        return np.concatenate([own, normal.times(x)]) if self.has_row_sites else own

    def solved(self, start: Solution | None, tolerance: float) -> tuple[Solution, Normal]:
        """Iterate from the cavities of a nearby problem, or else from broad ones.

        They have converged when an update would move no mean or sd by `tolerance` sds. The
        quadrature gets finer as they go on, since its own error could keep them moving.
        """
        cavity, mean, sd = self._broad() if start is None else (start.cavity, *start.tilted[1:3])
        sites = Sites.matching(self._tilted(cavity, mean, sd), cavity)
        damping, before = 1.0, np.zeros(1)
        for iteration in range(1, 1 + _MOST_ITERATIONS):
            stop_if_cancelled()
            normal = self.normal(sites)
            x = self._pulled(normal, sites.shift[: len(self.bent)], self.row_sites(sites).shift)
            rows = normal.eta_variances() if self.has_row_sites else np.empty(0)
            mean = self.at_sites(normal, x)
            variance = np.append(normal.variances[self.bent], rows).clip(1e-100)
            cavity, sd = sites.cavity(mean, variance), variance**0.5
            tilted = self._tilted(cavity, mean, sd, iteration // 12)
            step = np.subtract(Sites.matching(tilted, cavity), sites)
            change = self._change(normal, Sites(*step), sites, tilted, mean, sd)
            converged = change < tolerance
            if converged or iteration == _MOST_ITERATIONS:
                break
            # In units of each marginal. An update that undoes the last one calls for damping.
            direction = np.append((step[0] - step[1] * mean) * sd, step[1] * variance).clip(-1, 1)
            undone = -np.sum(direction * before) / (np.sum(before**2) + 1e-300)
            damping = float(np.clip(damping / (1 + max(undone, -0.3)), 0.05, 1))
            sites, before = Sites(*(sites + damping * step)), direction
        evidence = self._log_evidence(normal, x, tilted, sd)
        return Solution(sites, cavity, tilted, x, normal.variances, evidence, converged), normal

    def _pulled(self, normal: Normal, on_priors: Floats, on_rows: Floats) -> Floats:
        """Return how far these shifts of the sites move the mean."""
        pull = normal.transposed(on_rows)
        pull[self.bent] += on_priors
        return normal.solve(pull)

    def _change(
        self, normal: Normal, step: Sites, sites: Sites, tilted: Moments, mean: Floats, sd: Floats
    ) -> float:
        """Each of many rows changes its own marginal little, so their sum counts too."""
        each = np.abs([(tilted.mean - mean) / sd, tilted.sd / sd - 1]).max(initial=0)
        if not self.has_row_sites:
            return float(each)
        own, slopes = len(self.bent), step.shift - step.precision * mean
        moves = self.at_sites(normal, self._pulled(normal, slopes[:own], slopes[own:])) / sd
        shares = np.abs([step.precision, sites.precision])[:, own:] @ sd[own:] ** 2
        return float(max(each, np.abs(moves).max(), shares[0] / (1 + shares[1])))

    def _tilted(self, cavity: Cavity, mean: Floats, sd: Floats, doublings: int = 0) -> Moments:
        own, factors = len(self.bent), Factors(*(values[self.bent] for values in self.factors))
        parts = [factors.tilted(Cavity(*(values[:own] for values in cavity)))]
        if self.has_row_sites:
            rows = Cavity(*(values[own:] for values in cavity))
            parts.append(tilted_rows(self.log_likelihood, rows, mean[own:], sd[own:], doublings))
        return Moments(*np.hstack(parts))

    def _broad(self) -> tuple[Cavity, Floats, Floats]:
        likelihood, rows = self.fixed.likelihood, len(self.columns.X) * self.has_row_sites
        unit = 3 * (likelihood.row_sd if "sigma" in self.noise else 1.0)
        sd = np.append(unit / self.fixed.by_column("column_sd")[self.bent], np.full(rows, unit))
        mean = np.append(0.0 * self.bent, np.full(rows, likelihood.null_intercept()[0]))
        return Cavity(mean, 0 * sd, sd**-2), mean, sd

    def _log_evidence(self, normal: Normal, x: Floats, tilted: Moments, sd: Floats) -> float:
        """It is the normal's mass, times the mean of each true factor over its site.

        Each site is scaled to be 1 at the mean, so no large numbers cancel.
        """
        likelihood, factors, size = self.fixed.likelihood, self.factors, normal.X.shape[1]
        squares = factors.l2 * factors.is_normal @ x[:size] ** 2 + x[size:] @ x[size:]
        total = (size * _LOG_2_PI - normal.log_det - squares) / 2 - factors.log_normaliser()
        total += np.sum(tilted.log_mass - np.log(sd) - _LOG_2_PI / 2)
        if not self.has_row_sites:
            eta = normal.times(x)[:, None]
            total += likelihood.log_density(eta, self.noise) - likelihood.n * _LOG_2_PI / 2
        if likelihood.scaled_intercepts:  # at two values of eta that have its mean spread
            eta, spread = normal.times(x), sd[len(self.bent) :]
            spread = np.outer(spread * (-1) ** np.arange(len(spread)), [-1, 1])
            total += likelihood.log_intercept_prior(eta[:, None] + spread)
        return float(total)
