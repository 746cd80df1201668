"""Times to an event, some of them censored: Cox's (1972) partial likelihood.

The partial likelihood does not change with a shift of eta, so an intercept would be unbounded. Let
a be the mean over the D events of the log of their risk sets' sums, less its value at eta = 0. The
factor exp(D (a - exp(a))) pins the intercept, and integrates over it to a constant, since a moves
with it one for one. So the engines see an ordinary intercept, the mode and the posterior of w are
exactly those of the partial likelihood, and a result gets the baseline hazard in its place.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.errors import InputError, listing
from bayesreg.families.arguments import check_events, refuse_rows
from bayesreg.families.base import Family, Noise
from bayesreg.families.poisson import Poisson
from bayesreg.families.risk_sets import RiskSets, merge_ties
from bayesreg.formula import Design, Recipe
from bayesreg.hyper import Distribution
from bayesreg.proximal import Hessian

# Beyond this many event times, the baseline is kept at only some of them.
MOST_TIMES = 2000


class Cox(Family):
    """The hazard is that of the row's stratum times exp(eta). y says whether the event was seen."""

    name = "cox"
    equation = "hazard(t) = baseline(t) exp(η), by the partial likelihood with Efron's ties"
    ratio = "hazard ratio"
    effect_scale = "ratio"
    description = "a Cox regression of {}, whose posterior is that of the partial likelihood"
    remedies = "more terms, a smooth, or strata() for a factor whose effect changes with time"
    predictor = "log of the hazard"
    separated = "the events are perfectly ordered"
    takes = ("Surv", "strata")
    baseline, own_checks = "log_cumulative_hazard", ("hazards",)
    pointwise = generative = False
    stratified = separable = True

    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        import jax.numpy as jnp

        from bayesreg.families.densities import Unnormalised

        return Unnormalised(partial(self.log_likelihood, eta=eta, noise=noise, xp=jnp), eta.shape)

    def log_likelihood(self, y: Floats, eta: Floats, noise: Noise, xp: Any = np) -> Floats:
        """Return terms whose weighted sum is the log-likelihood. One alone means nothing."""
        a = _mean_log_sum(noise["risk"], eta[:, 0], xp) - noise["null"]
        return y * (eta - xp.exp(a))

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return y - self.curvature(y, eta, noise)

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Each row's expected events."""
        risk, (hazards, sums, level) = noise["risk"], _hazards(eta, noise)
        return (level * hazards * risk.accrued(risk.size / sums))[:, None]

    def hessian(self, y: Floats, eta: Floats, noise: Noise, weights: Floats) -> Hessian:
        hazards, sums, level = _hazards(eta, noise)
        factor = level * weights.flat[0] / noise["risk"].weights[0]
        return _RiskCovariance(noise["risk"], hazards, sums, factor)

    def tables(self, y: Floats, weights: Floats, given: Noise) -> tuple[Floats, Ints] | None:
        """The risk sets, each array at the start of a row, and four rows of room."""
        risk = given["risk"]
        sizes, longest = [len(risk.opens), len(risk.at)], max(2 * len(y), len(risk.at))
        floats, ints = np.zeros((8, longest)), np.zeros((5, longest), dtype=int)
        arrays: Any = risk.first, risk.last, risk.opens, risk.at, sizes
        arrays += risk.event, risk.share, risk.size, [given["null"]]
        for row, values in zip([*ints, *floats], arrays, strict=False):
            row[: len(values)] = values
        return floats, ints

    def by_rows(self, likelihood: Any, eta: Floats) -> tuple[Family, Any]:
        """Given the baseline hazard, each row's event is a Poisson count."""
        expected = self.curvature(likelihood.y, eta, likelihood.given)
        return Poisson(), (np.log(expected.clip(1e-100)) - eta)[..., None]

    def row_terms(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Their derivatives are the score residuals of Lin and Wei (1989)."""
        risk, (_, sums, level) = noise["risk"], _hazards(eta, noise)
        tied = np.bincount(risk.at, risk.size)
        logs = np.bincount(risk.at, risk.size * np.log(sums / level)) / tied
        own = eta - eta.max() - logs[risk.last.clip(max=len(logs) - 1), None]
        return y * own - self.curvature(y, eta, noise)

    def with_intercept(self, draws: Noise, intercept: Floats) -> dict[str, Floats]:
        return {self.baseline: draws[self.baseline] + intercept}

    def scored_rows(self, train: Any, test: Any) -> Any:
        return train | test

    def total_deviance(self, rows: Design, eta: Floats, noise: Noise) -> Floats:
        risk = _risk_sets(rows)
        events = risk.weights * risk.event
        sums = np.array([_mean_log_sum(risk, column, np) for column in eta[:, 0].T])
        return 2 * (events.sum() * sums - events @ eta[:, 0])

    def in_place_of_intercept(self, eta: Floats, noise: Noise, shift: Traced, rng: Any) -> Traced:
        """Given w, a step's hazard is gamma under the prior that gives the partial likelihood.

        See Kalbfleisch (1978). Without `rng` it is that law's mean, the usual estimate.
        """
        risk, sums = noise["risk"], _hazards(eta, noise)[1]
        events = risk.size if rng is None else rng.gamma(risk.size)
        cumulative = risk.cumulative(events / sums)[noise["kept"]]
        return np.log(np.maximum(cumulative, np.finfo(float).tiny)) - eta.max() + shift

    def baseline_axis(self, given: Noise, recipe: Recipe) -> dict[str, list[Any]]:
        risk, kept = given["risk"], given["kept"]
        by_time = {"time": risk.time[kept], "stratum": risk.stratum[kept], "end": given["ends"]}
        return {name: values.tolist() for name, values in by_time.items()}

    def shares(self, rows: Design, eta: Floats, noise: Noise) -> tuple[Floats, Floats]:
        """By Cox and Snell (1968), a row's expected events are exponential, or censored."""
        given, y = self.bind(rows), rows.y[:, None]
        expected = np.stack([self.curvature(y, x[:, None], given) for x in eta[:, 0].T], axis=-1)
        weights = rows.weights_or_ones
        share = -np.expm1(-expected * (weights @ y) / np.tensordot(weights, expected, 1))
        return share, np.where(y[..., None], share, 1.0)

    def measures(self) -> list[str]:
        return ["c_index"]

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def link(self, mean: Floats) -> Floats:
        return 0 * mean

    def row_variance(self, mean: float) -> float:
        return 1 / mean

    def residual_variance(self, mean: float, noise: Noise) -> float:
        return np.pi**2 / 6

    def free_directions(self, flat: int, recipe: Recipe) -> int:
        return flat - 1

    def margins(self, y: Floats, noise: Noise) -> Any:
        unit, (higher, lower) = sparse.eye_array(len(y), format="csr"), noise["risk"].pairs()
        return (unit[higher] - unit[lower])[higher != lower]

    def bind(self, rows: Design) -> dict[str, Any]:
        assert rows.follow_up is not None and rows.strata is not None
        risk, ends = _risk_sets(rows), np.zeros(len(rows.recipe.strata) or 1)
        np.maximum.at(ends, rows.strata, rows.follow_up[:, 1])
        null = _mean_log_sum(risk, np.zeros(len(rows.y)), np)
        return {"risk": risk, "null": null, "kept": _kept(risk), "ends": ends}

    def code(self, design: Design) -> Design:
        recipe, y, n = design.recipe, design.y, len(design.y)
        times, names = recipe.responses[:-1], recipe.responses
        if len(names) not in (2, 3):
            raise InputError(
                f"The cox family needs a time and an event, not {listing(names)}: write "
                "Surv(time, event) ~ ... or Surv(start, stop, event) ~ ..., or give y the columns."
            )
        check_events(design)
        weighted, is_negative = design.weights_or_ones > 0, (y[:, :-1] < 0).any(axis=1)
        refuse_rows(f"No time in {listing(times)} can be negative", is_negative & weighted, design)
        follow_up = np.full((n, 2), -np.inf)
        follow_up[:, -len(times) :] = merge_ties(y[:, :-1])
        backwards = f"{times[0]!r} must be before {times[-1]!r}, by more than rounding"
        refuse_rows(backwards, (follow_up[:, 0] >= follow_up[:, 1]) & weighted, design)
        outcome = f"Surv({', '.join(names)})"
        coded = design.with_response(
            y[:, -1:], responses=(outcome,), labels=None, outcome=outcome, intercept=True
        )
        strata = np.zeros(n, dtype=int) if design.strata is None else design.strata
        note = f"{y[weighted, -1].sum():,.0f} of {weighted.sum():,} rows end in an event."
        return replace(coded, notes=(*design.notes, note), follow_up=follow_up, strata=strata)

    def moved(self, recipe: Recipe, k: int, predictor: str = "") -> str:
        return "the hazard of the event"

    def predicts(self, recipe: Recipe) -> str:
        return "the hazard ratio against a row whose terms are at their means"


@dataclass(frozen=True, eq=False)
class _RiskCovariance(Hessian):
    """The expected events on the diagonal, less the covariance of the risk sets' means."""

    risk: RiskSets
    hazards: Floats
    sums: Floats
    factor: float

    def __matmul__(self, V: Floats) -> Floats:
        risk, weighted = self.risk, V.T * self.hazards
        means = risk.sums(weighted) / self.sums
        means -= (means @ risk.size / risk.size.sum())[:, None]
        means *= (steps := risk.size / self.sums)
        product = V.T * risk.accrued(steps) - risk.accrued(means)
        product *= self.factor * self.hazards * risk.weights
        return product.T


def _risk_sets(rows: Design) -> RiskSets:
    assert rows.follow_up is not None and rows.strata is not None
    weights = rows.weights_or_ones
    if not rows.y @ weights:
        raise InputError("Every time is censored. With no event there is nothing to fit.")
    return RiskSets.of(rows.follow_up, rows.y, rows.strata, weights)


def _mean_log_sum(risk: RiskSets, eta: Traced, xp: Any) -> Traced:
    """It is inf if a risk set's hazards are lost in the rounding of the largest."""
    sums = risk.sums(xp.exp(eta - eta.max()), xp)
    logs = xp.where(sums > 0, xp.log(xp.where(sums > 0, sums, 1.0)), xp.inf)
    return eta.max() + risk.size @ logs / risk.size.sum()


def _hazards(eta: Floats, noise: Noise) -> tuple[Floats, Floats, float]:
    """Return the rows' hazards over the largest, their sums by step, and exp(a)."""
    risk, top = noise["risk"], eta.max()
    sums = np.maximum(risk.sums(hazards := np.exp(eta[:, 0] - top)), 1e-300)
    return hazards, sums, np.exp(top + np.average(np.log(sums), 0, risk.size) - noise["null"])


def _kept(risk: RiskSets) -> Ints:
    """Return event times at even steps of each stratum's events, and of its average survival."""
    if len(risk.time) <= MOST_TIMES:
        return np.arange(len(risk.time))
    survival = np.exp(-risk.cumulative(risk.size / risk.sums(np.ones(len(risk.event)))))
    events, closes = risk.cumulative(risk.size), np.roll(risk.opens, -1)
    share = events / events[closes][risk.opens.cumsum() - 1]
    levels = np.floor(np.array([survival, share]) * max(MOST_TIMES // 2 // closes.sum(), 200))
    return np.flatnonzero(risk.opens | closes | np.diff(levels, prepend=np.inf).any(axis=0))
