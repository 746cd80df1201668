"""The posterior of a table in partitions: drawn under a normal surrogate, and then corrected.

The surrogate is the likelihood's expansion about a point in the posterior's bulk. What it leaves
out is a sum of small remainders, most of it from a few rows. One pass finds those rows, and they
give each draw its importance weight. Under the sandwich there is no true likelihood to correct to.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesreg import hyper, proximal
from bayesreg.arrays import Floats
from bayesreg.engines.chains import CutShort
from bayesreg.engines.choice import Sampler, choose
from bayesreg.engines.run import Draws, Run, resampled
from bayesreg.errors import InputError, listing, option
from bayesreg.formula import TallTable
from bayesreg.formula.reader import Piece
from bayesreg.regression import Regression, default, estimates, passes, proper, sandwich
from bayesreg.regression.expansion import Coordinates, Expansion, Rows
from bayesreg.regression.passes import Fit, Passes
from bayesreg.threads import running_jax

_MOST_MOVES, _PROBES, _STEP = 15, 3, 1e-3
# A term is in doubt if, so many sds out, the surrogate's log density is so far off. That is a level
# with about eight events. So are the worst terms if the weights keep less than this share of draws.
_SDS, _FAR_OFF, _LEAST_SHARE = 2.5, 1.2, 0.25


def are_needed(regression: Regression) -> bool:
    is_tall = isinstance(regression.design, TallTable)
    return passes.are_needed(regression) or (is_tall and sandwich.is_asked(regression))


@dataclass(frozen=True, eq=False)
class Surrogate:
    regression: Regression
    expansion: Expansion  # of the likelihood times the priors of the family's parameters
    is_sandwich: bool = False

    @classmethod
    def of(cls, regression: Regression, run: Run, sampler: str) -> "Surrogate":
        """Move the expansion to the mean of a short run, until it is within that run's bulk."""
        if sampler == "ep":
            raise InputError(
                "In partitions the exact samplers cost no more than expectation propagation, and "
                f"are corrected by the true likelihood. Leave {option('sampler', '--sampler')} out."
            )
        proper.check(regression, default.applied(regression, regression.dense()))
        if sandwich.is_asked(regression) and (adjusted := sandwich.in_passes(regression)):
            return cls(regression, adjusted, True)
        own, theta, _ = estimates.on_subsample(regression)
        point, rows = own.start(theta), own.rows()
        for short in Run(100, 2, seed=run.seed).spawn(_MOST_MOVES):
            found = cls(regression, _with_priors(regression, own.expansion(point)))
            drawn = choose(dense := found.dense, short, "auto")[1](dense, short.seed).dense().theta
            step = found.expansion.completed(dense.by_term(drawn).mean(axis=(0, 1))) - point
            if abs(step @ found.expansion.hessian @ step) < len(point) / 2:
                break
            point = point + step * rows.share_of(point, step)
        return found

    @property
    def dense(self) -> Regression:
        """The regression that the engines take."""
        sigma = self.expansion.coordinates.noise_at(self.expansion.point).get("sigma", 1.0)
        return self.expansion.surrogate(default.applied(self.regression), float(sigma))

    def corrected(self, engine: Sampler, dense: Regression, seed: int | None) -> Draws:
        try:
            draws = engine(dense, seed)
        except CutShort as cut:
            raise CutShort(self._corrected(dense, cut.draws.dense(), seed)) from None
        return self._corrected(dense, draws.dense(), seed)

    def mode(self, fixed: Regression, lam: float, mean: Floats) -> Fit:
        """Return the mode of the sampled regression at fixed scales, from the posterior mean."""
        own, penalty = Passes.of(fixed, fixed.likelihood.settings), passes.whole_penalty(fixed)
        fit = own.fit(penalty, self.expansion, mean, lam)
        theta = fit.regression.theta(proximal.solve(fit.problem, lam, fit.solution))
        fit = own.fit(penalty, self.expansion, theta, lam)
        if self.is_sandwich:
            return fit
        return passes.finished(fit.regression, [fit.solution], passes.descended)[0]

    def _corrected(self, dense: Regression, draws: Draws, seed: int | None) -> Draws:
        expansion, rng = self.expansion, np.random.default_rng(seed)
        coordinates, centre = expansion.coordinates, expansion.point
        points = expansion.completed(dense.by_term(draws.theta))
        normal = rng.standard_normal((*points.shape[:2], len(expansion.spread)))
        points[..., coordinates.size :] += normal @ expansion.spread.T
        variables = draws.variables | coordinates.parameters(points)
        latent = [*self.regression.likelihood.learned, *draws.latent]
        draws = replace(draws, variables=variables, latent=latent, surrogate=self)
        flat, own = points.reshape(-1, len(centre)), Passes(self.regression, coordinates)
        if self.is_sandwich:
            is_rough = self.regression.likelihood.is_working
            return replace(draws, doubts=[] if is_rough else self._doubts(own.rows(), flat, 1.0))
        probes = flat[rng.integers(len(flat), size=_PROBES)] - centre
        rows = own.rows(own.table.subsampled(partial(_sizes, own.on_piece(), centre, probes)))
        logs = rows.remainders(centre, flat) + _prior_remainders(self.regression, expansion, flat)
        weights = np.exp(logs - logs.max(initial=-1e300)).reshape(points.shape[:2])
        weights = weights.clip(1e-300, max(weights.mean() * weights.size**0.5, 1e-300))
        share = 1 / np.mean((weights / weights.mean()) ** 2) * np.isfinite(logs).any()
        # Each chain keeps its order, so that its diagnostics see the repeats.
        chosen = np.array([resampled(x / x.sum(), len(x), rng) for x in weights])
        at = np.arange(len(weights))[:, None], chosen
        return replace(
            draws,
            theta=draws.theta[at],
            variables={name: values[at] for name, values in variables.items()},
            stats={name: values[at] for name, values in draws.stats.items()},
            doubts=self._doubts(rows, flat, share),
        )

    def _doubts(self, rows: Rows, points: Floats, share: float) -> list[str]:
        """Move each entry out along its marginal, with the others following."""
        coordinates, gaps = rows.coordinates, points - (mean := points.mean(axis=0))
        shifted = self.regression.family.without_shift(coordinates.theta(gaps))
        gaps[:, : coordinates.size] = shifted.reshape(len(gaps), -1)
        moves = _SDS * gaps.T @ gaps / len(gaps) / gaps.std(axis=0).clip(1e-300)[:, None]
        found = rows.remainders(self.expansion.point, np.vstack([mean, mean + moves, mean - moves]))
        errors = np.abs(found[1:] - found[0]).reshape(2, -1).max(axis=0)
        names = np.append(np.repeat(self.regression.names, coordinates.shape[1]), coordinates.names)
        count = max(np.sum(~(errors < _FAR_OFF)), 3 * (share < _LEAST_SHARE))
        if not (terms := list(dict.fromkeys(names[np.argsort(-errors)[:count]].tolist()))):
            return []
        return [
            f"The intervals of {listing(terms)} are not reliable. In partitions the posterior is "
            "corrected from a normal likelihood, and there the likelihood is far from normal, as "
            "for a level with few events. Merge such levels, or fit in memory."
        ]


def _sizes(on_piece: Any, centre: Floats, probes: Floats, piece: Piece) -> Floats:
    """Return each row's third and fourth differences along the probes."""
    rows, total = on_piece(piece), 1e-30
    [middle] = rows.terms(centre[None])
    for probe in probes:
        a, b, c, d = rows.terms(centre + np.outer([-2, -1, 1, 2], probe))
        total += np.abs(d - a - 2 * (c - b)) + np.abs(a + d - 4 * (b + c) + 6 * middle)
    sizes = np.nan_to_num(total, nan=1e30, posinf=1e30)
    return np.asarray(sizes + np.median(sizes))


def _log_priors(regression: Regression, coordinates: Coordinates, points: Floats) -> Floats:
    """Return the free parameters' log prior, on the scales of their links. A nuisance's is flat."""
    total, laws = np.zeros(len(points)), regression.likelihood.hyperpriors()
    for name, values in coordinates.parameters(points).items():
        each = np.log(values * (1 - values) if name == "zero" else values)
        if name in laws:
            with running_jax():
                each += np.asarray(hyper.as_distribution(laws[name]).log_prob(values))
        total += each.reshape(len(points), -1).sum(axis=1)
    return total


def _prior_derivatives(regression: Regression, expansion: Expansion) -> tuple[Floats, Floats]:
    size, point = expansion.coordinates.size, expansion.point
    steps = _STEP * np.eye(len(point) - size, len(point), size)
    points = point + np.vstack([0 * point, steps, -steps])
    logs = _log_priors(regression, expansion.coordinates, points)
    above, below = np.nan_to_num(logs[1:] - logs[0], posinf=0, neginf=0).reshape(2, -1)
    slope, curvature = (above - below) / (2 * _STEP), -(above + below) / _STEP**2
    return np.pad(slope, (size, 0)), np.pad(curvature, (size, 0))


def _with_priors(regression: Regression, expansion: Expansion) -> Expansion:
    g, h = _prior_derivatives(regression, expansion)
    return replace(
        expansion, gradient=expansion.gradient + g, hessian=expansion.hessian + np.diag(h)
    )


def _prior_remainders(regression: Regression, expansion: Expansion, points: Floats) -> Floats:
    (g, h), steps = _prior_derivatives(regression, expansion), points - expansion.point
    exact = np.fmax(_log_priors(regression, expansion.coordinates, points), -np.inf)
    return exact - steps @ g + steps**2 @ h / 2
