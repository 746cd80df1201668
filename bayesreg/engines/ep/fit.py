"""The whole approximation: a mixture of solutions over the learned scales."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.engines.ep import joint, shapes
from bayesreg.engines.ep.integration import integrate
from bayesreg.engines.ep.marginals import Component, Terms
from bayesreg.engines.ep.normal import Columns
from bayesreg.engines.ep.scales import Scales
from bayesreg.engines.ep.sites import Problem, Solution
from bayesreg.engines.run import Draws, Run
from bayesreg.errors import InputError, option
from bayesreg.regression import Regression
from bayesreg.results.approximation import Marginals
from bayesreg.threads import in_threads

_FOR_SHARES, _ROUNDS = 4000, 3
# For each of many solutions, whose errors partly cancel.
_TOLERANCE = 5e-3


class Errors(NamedTuple):
    """Estimates of how far the ends of 95% intervals are off, in posterior sds."""

    terms: Floats  # and then the intercept; NaN for one that was not looked at
    scales: float
    effects: dict[str, float]  # by site: the root mean square over the levels


class EPFit:
    """`start` is the fit of a model that differs only in its scales."""

    def __init__(self, dense: Regression, start: "EPFit | None" = None) -> None:
        self.dense, self.scales, self.columns = dense, Scales(dense), Columns.of(dense)
        self.terms = Terms(dense, self.columns.X.shape[1] + self.columns.Z.shape[1])
        self._tried: list[tuple[Floats, Component]] = []
        self._start: Solution | None = None if start is None else start.typical.solution
        self.integral = integrate(self._log_density, self.scales.starts())
        self._points = np.array([z for z, _ in self._tried])
        z, at = self.integral.draws(_FOR_SHARES, np.random.default_rng(0), self._points)
        self.mixture = [x._replace(share=len(own) / len(at)) for x, own in self._parts(at)]
        self.medians = np.median(z, axis=0)
        self.typical: Component = self._solved(self.medians, True) if z.size else self.mixture[0]  # type: ignore[assignment]
        at_medians = self.typical.problem, self.typical.solution, self.typical.normal
        self.shapes, self.of_effects = shapes.omitted(*at_medians, self.terms.matrix)

    def _solved(self, z: Floats, is_needed: bool = False) -> Component | None:
        """Start from the nearest solution so far. Scales that are far out may have none."""
        fixed = self.dense.given(values := self.scales.values(z))
        nuisance = {name: values[name] for name in fixed.likelihood.nuisance}
        problem = Problem(fixed, fixed.likelihood.settings | nuisance, self.columns)
        known = [
            (np.sum((at - z) ** 2), x.solution) for at, x in self._tried if x.solution.converged
        ]
        start = min(known, key=lambda pair: pair[0], default=(0, self._start))[1]
        with suppress(np.linalg.LinAlgError, ValueError), np.errstate(all="ignore"):
            solution, normal = problem.solved(start, _TOLERANCE if z.size else _TOLERANCE / 3)
            if np.isfinite(solution.log_evidence):
                evidence = solution.log_evidence + shapes.in_evidence(problem, solution, normal)
                kept = normal if is_needed or not z.size else None
                return Component(problem, solution, self.terms.variances(normal), evidence, kept)
        if is_needed or not self._tried:
            raise InputError(
                "Expectation propagation broke down, as the terms are too close to dependent for "
                f"so weak a prior. Use a stronger one, or leave {option('sampler', '--sampler')} "
                "out, for exact draws."
            )
        return None

    def _log_density(self, z: Floats) -> Floats:
        found = in_threads(self._solved, list(z))
        self._tried += [(at, x) for at, x in zip(z, found, strict=True) if x]
        return [x.log_evidence if x else -np.inf for x in found] + self.scales.log_prior(z)

    def _parts(self, at: Ints) -> list[joint.Part]:
        return [(self._tried[k][1], np.flatnonzero(at == k)) for k in np.unique(at)]

    @cached_property
    def marginals(self) -> Marginals:
        """The marginals of the terms and then of the intercept, in the user's units."""
        return self.terms.marginals(self.mixture, self.shapes)

    @property
    def errors(self) -> Errors:
        unconverged = sum(x.share for x in self.mixture if not x.solution.converged)
        effects = {k: float(np.mean(v.moves**2) ** 0.5) for k, v in self.of_effects.items()}
        scales = np.inf if unconverged > 0.01 else self.integral.error
        return Errors(self.shapes.left, scales, effects)

    def draws_of_scales(self, run: Run) -> tuple[dict[str, Floats], Ints]:
        """Return the scales by site, and the solution from which each draw's coefficients come."""
        rng = np.random.default_rng(run.seed)
        z, at = self.integral.draws(run.chains * run.draws, rng, self._points)
        return self.scales.values(z.reshape(run.chains, run.draws, z.shape[1])), at

    def draws(self, run: Run) -> Draws:
        """The run needs a seed if these are to go with `draws_of_scales`."""
        scales, at = self.draws_of_scales(run)
        x, terms = joint.normal_draws(parts := self._parts(at), run), self.terms
        is_shaped = self.shapes.moves > 0.02
        is_shaped[terms.is_plain] |= np.isin(terms.columns, self.typical.problem.bent)
        for _ in range(_ROUNDS * is_shaped.any()):
            joint.move(x, parts, terms, self.marginals, np.flatnonzero(is_shaped))
        theta, effects = joint.by_block(x, parts, run)
        return Draws(theta, scales | effects, list(scales))

    def typical_draws(self, run: Run) -> Draws:
        """Return draws of the normal, with the scales at their medians."""
        parts: list[joint.Part] = [(self.typical, np.arange(run.chains * run.draws))]
        theta, effects = joint.by_block(joint.normal_draws(parts, run), parts, run)
        scales = self.scales.values(np.tile(self.medians, (run.chains, run.draws, 1)))
        return Draws(theta, scales | effects, list(scales))
