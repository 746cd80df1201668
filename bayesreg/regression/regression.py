"""The one form in which every engine takes a model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesreg import hyper, proximal
from bayesreg.arrays import Floats, Ints
from bayesreg.families.base import Family, Noise
from bayesreg.families.likelihood import SPREADS, Likelihood
from bayesreg.formula import Design, Recipe, ReducedTable
from bayesreg.priors import Block, Prior, ScaledPrior
from bayesreg.priors.block import REST, Key
from bayesreg.proximal import L2, Columns, Penalty, Problem, Solution, Summand, beside
from bayesreg.proximal.columns import dense, scaled_rows, take
from bayesreg.proximal.penalties.base import as_matrix
from bayesreg.regression import contrasts
from bayesreg.regression.arguments import Arguments
from bayesreg.regression.random_block import RandomBlock
from bayesreg.regression.units import Units
from bayesreg.regression.working import Working

INTERCEPT = "(intercept)"


@dataclass(frozen=True, eq=False)
class Regression:
    """eta = X theta + Z u, under a likelihood, with a prior for each block of theta and of u.

    theta has the shape (columns, k). The intercept's column comes first, and like any column in no
    block it has a flat prior. The intercept is eta at the centre of the other columns, less
    `units.level`. Each prior's centre is part of the likelihood, so theta is measured from there.

    X is standardised. Its rows are any that give the design's likelihood: those with weight, or in
    least squares a few with the same sums of squares. Under the default prior, the X that is
    sampled is that one times a `basis`, which may be wider than it is tall: see `default`.
    """

    X: Columns
    likelihood: Likelihood
    blocks: tuple[Block, ...]
    random: tuple[RandomBlock, ...]
    units: Units
    # What it was built from, which serves other rows and other scales.
    design: Design | ReducedTable
    arguments: Arguments
    basis: Any = None  # sparse
    # Whether the solver may take its quicker way with the intercept, as its column is as built.
    is_centred: bool = True

    @property
    def recipe(self) -> Recipe:
        return self.design.recipe

    @property
    def family(self) -> Family:
        return self.likelihood.family

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of theta."""
        return self.X.shape[1], self.likelihood.y.shape[1]

    @property
    def names(self) -> list[str]:
        """The intercept and the terms that are estimated, in the order of theta."""
        return [INTERCEPT] * self.units.first + [self.recipe.terms[j] for j in self.units.kept]

    @property
    def rest(self) -> Block | None:
        """The block that lam moves, unless it has no terms."""
        return next((block for block in self.blocks if block.key == REST), None)

    @property
    def row_shares(self) -> Floats:
        """The weights that make the rows' sum of a column's squares its variance."""
        weights = self.likelihood.multipliers
        own = np.ones(self.X.shape[0]) if weights is None else weights[:, 0]
        return own / self.likelihood.total

    def by_term(self, theta: Floats) -> Floats:
        """Return theta, of shape (..., columns, k), with a row for each term."""
        return theta if self.basis is None else _by_column(self.basis.dot, theta)

    def from_user(self, w: Floats, intercept: Any) -> Floats:
        """Return a theta that gives these. Any further columns of the basis have 0."""
        from scipy.sparse.linalg import splu

        theta = self.units.from_user(w, intercept)
        if self.basis is None:
            return theta
        terms, columns = self.basis.shape
        c = _by_column(splu(self.basis[:, :terms]).solve, theta)
        return np.pad(c, [(0, 0)] * (w.ndim - 2) + [(0, columns - terms), (0, 0)])

    def by_column(self, name: str) -> Floats:
        """Return one of the blocks' arrays for all the columns of X: 0 for one in no block."""
        values = np.zeros(self.X.shape[1])
        for block in self.blocks:
            values[block.columns] = getattr(block, name)
        return values

    def columns(self, chosen: Ints) -> Floats:
        """Return some columns of X, dense."""
        every = np.array_equal(chosen, np.arange(self.X.shape[1]))
        return dense(self.X if every else take(self.X, chosen))

    def eta(self, theta: Floats, effects: Mapping[str, Floats] | None = None) -> Floats:
        """Return the linear predictor, without its offset. `effects` has each u by its site."""
        parts = (block.fit(effects[block.site]) for block in self.random) if effects else ()
        return sum(parts, self.X @ theta)

    @property
    def has_intercept(self) -> bool:
        """Whether results show one, and not the family's baseline in its place."""
        return self.family.shows_intercept(self.recipe)

    @property
    def has_baseline(self) -> bool:
        return self.recipe.intercept and not self.has_intercept

    def fixed(self, noise: Noise, priors: Mapping[Key, Prior] | None = None) -> "Regression":
        """Return the regression with these values of the family's parameters, and these priors."""
        settings, priors = {**self.likelihood.settings, **noise}, dict(priors or {})
        blocks = tuple(replace(b, prior=priors.get(b.key, b.prior)) for b in self.blocks)
        given = replace(self.arguments, settings=settings, priors=self.arguments.priors | priors)
        likelihood = replace(self.likelihood, settings=settings)
        return replace(self, likelihood=likelihood, blocks=blocks, arguments=given)

    def given(self, values: Mapping[str, Any]) -> "Regression":
        """Return the regression with the parameters and scales of these sites fixed."""
        noise = {name: values[name] for name in self.likelihood.settings if name in values}
        priors: dict[Key, Prior] = {}
        for block in self.blocks:
            if isinstance(prior := block.prior, ScaledPrior):
                names = (name for name in prior.learned_settings if block.site(name) in values)
                if own := {name: values[block.site(name)] for name in names}:
                    priors[block.key] = prior.with_fixed(**own)
        random = tuple(block.fixed(values) for block in self.random)
        fixed = self.fixed(noise, priors)
        spreads = values.get(SPREADS, self.likelihood.spreads)
        return replace(fixed, random=random, likelihood=replace(fixed.likelihood, spreads=spreads))

    def lam(self, block: Block | None) -> float | None:
        """Return the lambda that a block's scale implies, unless that or sigma is learned."""
        if block is None or not block.prior.has_lambda:
            return 0.0
        prior, sigma = block.prior, self.likelihood.settings.get("sigma", 1.0)
        if not isinstance(prior, ScaledPrior) or hyper.is_learned(prior.scale):
            return None
        if prior.relative and 2**prior.power == self.likelihood.loss_unit({"sigma": 2}):
            sigma = 1.0  # it cancels
        if hyper.is_learned(sigma):
            return None
        return prior.lam(prior.scale, sigma, self.likelihood.divisor(sigma))

    def penalty_of(self, block: Block) -> Penalty | None:
        """Return a block's penalty. One that depends on sigma has none while that is learned."""
        sigma = self.likelihood.settings.get("sigma", 1.0)
        if not block.prior.penalty_needs_sigma:
            return block.prior.penalty(block)
        if hyper.is_learned(sigma):
            return None
        weight = self.likelihood.divisor(sigma) / self.likelihood.n
        return block.prior.penalty(replace(block, sigma=sigma, mean_weight=weight))

    def penalty(self) -> Penalty | None:
        """Return the sum of the blocks' penalties, if each has one and, but for REST, a lambda."""
        summands = []
        for block in self.blocks:
            penalty, lam = self.penalty_of(block), self.lam(block)
            if penalty is None or (lam is None and block.key != REST):
                return None
            weight = () if block.key == REST else (lam or 0.0, True)
            summands.append(Summand(block.columns, penalty, *weight))
        unknown = self.likelihood.learned + [x for block in self.random for x in block.learned]
        return None if self.random and unknown else self.add_up(summands)

    @property
    def _skipped(self) -> int:
        """The number of columns that the solver is not given: 1 if it has its own intercept."""
        return self.units.first * (self.is_centred and not self.likelihood.predictors)

    def add_up(self, summands: list[Summand]) -> Penalty:
        """Return the sum of penalties on the columns of X, and of ridge on the random effects."""
        size = self.X.shape[1] - self._skipped
        summands = [summand._replace(terms=summand.terms - self._skipped) for summand in summands]
        if effects := sum(block.size for block in self.random):
            ridge = L2(), 1 / self.likelihood.total, True
            summands.append(Summand(size + np.arange(effects), *ridge))
        return proximal.add_up(summands, size + effects)

    def problem(self, penalty: Penalty, noise: Noise | None = None) -> Problem:
        """Return the problem for the proximal core, by default with the likelihood's settings.

        Random effects follow as further coefficients v, where a level's u is root v / sigma.
        Without them, least squares on centred columns has an intercept of 0.
        """
        loss = self.likelihood.loss(self.likelihood.settings if noise is None else noise)
        X = take(self.X, slice(self._skipped, None))
        Z = [block.indicators() @ spread for block, spread in self._relative_spreads()]
        has_own = self._skipped and (Z or not self.likelihood.is_quadratic)
        return Problem(beside(X, Z) if Z else X, loss, penalty, bool(has_own))

    def theta(self, solution: Solution) -> Floats:
        return self.from_solver(solution.w, solution.intercept)

    def solution(self, theta: Floats, problem: Problem) -> Solution:
        """Return theta as a start for the solver."""
        level = theta[: self._skipped].sum(axis=0).reshape(problem.shape[1:]) * problem.intercept
        return Solution(self.for_solver(theta), level, 0.0, np.inf)

    def from_solver(self, values: Floats, intercept: Any = 0.0) -> Floats:
        """Return values for the `problem`'s coefficients in the shape of theta."""
        own = as_matrix(values)[: self.X.shape[1] - self._skipped]
        return np.vstack([np.ones((self._skipped, own.shape[1])) * intercept, own])

    def for_solver(self, theta: Floats) -> Floats:
        """Return the `problem`'s coefficients at theta, with no random effects."""
        w = np.pad(theta[self._skipped :], [(0, sum(x.size for x in self.random)), (0, 0)])
        return w[:, 0] if w.shape[1] == 1 else w

    def to_user(self, theta: Floats, lam: float | None = None) -> tuple[Floats, Floats]:
        """Return w and the intercept as `Units.to_user` does, for draws or the mode at `lam`."""
        if self.likelihood.has_shift:
            theta = contrasts.centred(self, theta, lam)
        w, intercept = self.units.to_user(self.by_term(theta))
        return w, self.family.without_shift(intercept) if self.has_intercept else 0 * intercept

    def effects(self, solution: Solution) -> dict[str, Floats]:
        """Return each u by its site."""
        effects: dict[str, Floats] = {}
        start = self.X.shape[1] - self._skipped
        for block, spread in self._relative_spreads():
            v = solution.w[start : (start := start + block.size)]
            effects[block.site] = block.effects(v, spread)
        return effects

    def reported_effects(self, solution: Solution) -> dict[str, Floats]:
        """Return each u in the user's units, by the name of its grouping factor."""
        effects = self.effects(solution)
        return {block.grouping.name: block.reported(effects[block.site]) for block in self.random}

    def _relative_spreads(self) -> list[tuple[RandomBlock, Any]]:
        settings = self.likelihood.settings
        return [(x, x.spread() / self.likelihood.loss_unit(settings) ** 0.5) for x in self.random]

    def dense(self) -> "Regression":
        """Return the same posterior with a dense X, and in least squares with no weights."""
        return replace(self, X=dense(self.X)).unweighted()

    def unweighted(self) -> "Regression":
        """Return the same posterior with any weights of least squares folded into its rows."""
        likelihood, weights = self.likelihood, self.likelihood.multipliers
        if weights is None or not likelihood.is_quadratic:
            return replace(self, is_centred=False)
        roots = weights**0.5
        likelihood = replace(likelihood, y=likelihood.y * roots, weights=None, precisions=None)
        random = tuple(replace(block, values=block.values * roots) for block in self.random)
        X = scaled_rows(self.X, roots)
        return replace(self, X=X, likelihood=likelihood, random=random, is_centred=False)

    def normal_approximation(
        self, theta: Floats, noise: Noise, by_class: bool = False
    ) -> list[tuple[Floats, Floats]]:
        """Return (A, t) for each column of eta: near theta the loss is |t - A theta|^2 / 2 sigma^2.

        The regression must be dense. With `class_axes`, the pairs are for theta times those,
        unless they are `by_class`, which ignores how the classes' errors are correlated.
        """
        X, likelihood = np.asarray(self.X), self.likelihood
        if likelihood.is_quadratic and likelihood.spreads is None:
            return [(X, y) for y in likelihood.y.T]
        if by_class or not likelihood.has_shift:
            return _weighted(X, *likelihood.working(X @ theta, noise))
        axes, h = likelihood.principal_curvatures(eta := X @ theta, noise)
        h = h.clip(1e-10)
        working = eta @ axes + likelihood.score(eta, noise) @ axes / h
        # Along the first axis the likelihood is flat, and the model pins the flat directions.
        flat, pins = contrasts.flat_directions(self), np.zeros(X.shape)
        pins[: flat.shape[1]] = flat.T
        return [(pins, np.zeros(len(X))), *_weighted(X, h, working)]

    def class_axes(self, theta: Floats) -> Floats | None:
        """Return the principal axes of the curvature across contrasts, the common shift first."""
        if not self.likelihood.has_shift:
            return None
        axes = self.likelihood.principal_curvatures(self.eta(theta), {})[0]
        return np.column_stack([np.full(len(axes), len(axes) ** -0.5), axes])


def _by_column(function: Any, theta: Floats) -> Floats:
    """Apply a linear map of the columns' axis to an array of shape (..., columns, k)."""
    moved = np.moveaxis(theta, -2, 0)
    mapped = function(moved.reshape(len(moved), -1))
    return np.ascontiguousarray(np.moveaxis(mapped.reshape(-1, *moved.shape[1:]), 0, -2))


def _weighted(X: Floats, h: Floats, working: Floats) -> list[tuple[Floats, Floats]]:
    return [Working(X, *column).rows for column in zip(h.T, working.T, strict=True)]
