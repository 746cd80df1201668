"""The one form in which every engine takes a model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array

from bayesreg import hyper, proximal
from bayesreg.arrays import Floats, Ints
from bayesreg.families.base import Family, Noise
from bayesreg.families.likelihood import SPREADS, Likelihood
from bayesreg.formula import Design, Recipe, ReducedTable
from bayesreg.priors import Block, Prior, ScaledPrior
from bayesreg.priors.block import REST, Key
from bayesreg.proximal import L2, Columns, Penalty, Problem, Solution, beside
from bayesreg.proximal.columns import dense, take
from bayesreg.regression import contrasts
from bayesreg.regression.arguments import Arguments
from bayesreg.regression.random_block import RandomBlock
from bayesreg.regression.units import Units
from bayesreg.regression.working import Working


@dataclass(frozen=True, eq=False)
class Regression:
    """eta = intercept + X w + Z u, under a likelihood, with a prior for each block of w and of u.

    The coefficients are `theta`, of shape (columns, k): the intercept if there is one, then w.
    The intercept has a flat prior, as has any column that is in no block. It is eta at the centre
    of the columns, less `units.level`, so in plain least squares its mode is 0. Each prior's centre
    is part of the likelihood, so w is measured from there.

    X is standardised, and has only the rows with weight. If it is `reduced` it has a few rows
    with the same sums of squares. Under the default prior, the X that is sampled is the terms'
    columns times a `basis`, which may be wider than it is tall: see `default`.
    """

    X: Columns
    intercept: bool
    likelihood: Likelihood
    blocks: tuple[Block, ...]
    random: tuple[RandomBlock, ...]
    units: Units
    reduced: bool
    # What it was built from, which serves other rows and other scales.
    design: Design | ReducedTable
    arguments: Arguments
    basis: Any = None  # sparse, with a row for each term that is estimated

    @property
    def recipe(self) -> Recipe:
        return self.design.recipe

    @property
    def family(self) -> Family:
        return self.likelihood.family

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of theta."""
        return self.X.shape[1] + self.intercept, self.likelihood.y.shape[1]

    @property
    def terms(self) -> list[str]:
        """The terms that are estimated, in the order of w."""
        return [self.recipe.terms[j] for j in self.units.kept]

    @property
    def rest(self) -> Block | None:
        """The block that lam moves, unless it has no terms."""
        return next((block for block in self.blocks if block.key == REST), None)

    @property
    def row_shares(self) -> Floats:
        """The weights that make the rows' sum of a column's squares its variance."""
        weights = self.likelihood.multipliers
        return (
            np.ones(self.X.shape[0]) if weights is None else weights[:, 0]
        ) / self.likelihood.total

    def by_term(self, theta: Floats) -> Floats:
        """Return theta, of shape (..., columns, k), with a row for each term."""
        if self.basis is None:
            return theta
        first, c = np.split(theta, [theta.shape[-2] - self.basis.shape[1]], axis=-2)
        return np.ascontiguousarray(np.concatenate([first, _by_column(self.basis.dot, c)], axis=-2))

    def in_basis(self, w: Floats) -> Floats:
        """Return coefficients of the basis that give w. Those of any further columns are 0."""
        from scipy.sparse.linalg import splu

        if self.basis is None:
            return w
        terms, columns = self.basis.shape
        c = _by_column(splu(self.basis[:, :terms]).solve, w)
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
        fit = self.X @ theta[int(self.intercept) :]
        fit = (
            sum((block.fit(effects[block.site]) for block in self.random), fit) if effects else fit
        )
        return fit + theta[0] * self.likelihood.ones if self.fits_intercept else fit

    @property
    def has_intercept(self) -> bool:
        """Whether results show one, and not the family's baseline in its place."""
        return self.family.shows_intercept(self.recipe)

    @property
    def has_baseline(self) -> bool:
        return self.recipe.intercept and not self.has_intercept

    @property
    def fits_intercept(self) -> bool:
        """Whether a solver must look for the intercept."""
        return self.intercept and (bool(self.random) or not self.likelihood.is_quadratic)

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
        if prior.relative and prior.power == 2:
            sigma = 1.0  # it cancels
        if hyper.is_learned(sigma):
            return None
        return prior.lam(prior.scale, sigma, self.likelihood.total)

    def penalty_of(self, block: Block) -> Penalty | None:
        """Return a block's penalty. One that depends on sigma has none while that is learned."""
        sigma = self.likelihood.settings.get("sigma", 1.0)
        if not block.prior.penalty_needs_sigma:
            return block.prior.penalty(block)
        return None if hyper.is_learned(sigma) else block.prior.penalty(replace(block, sigma=sigma))

    def penalty(self) -> Penalty | None:
        """Return the sum of the blocks' penalties, if each has one and, but for REST, a lambda."""
        summands = []
        for block in self.blocks:
            penalty, lam = self.penalty_of(block), self.lam(block)
            if penalty is None or (lam is None and block.key != REST):
                return None
            weight = () if block.key == REST else (lam or 0.0, True)
            summands.append(proximal.Summand(block.columns, penalty, *weight))
        unknown = self.likelihood.learned + [x for block in self.random for x in block.learned]
        return None if self.random and unknown else self.add_up(summands)

    def add_up(self, summands: list[proximal.Summand]) -> Penalty:
        """Return the sum of penalties on the columns of X, and of ridge on the random effects."""
        size, effects = self.X.shape[1], sum(block.size for block in self.random)
        ridge = proximal.Summand(size + np.arange(effects), L2(), 1 / self.likelihood.total, True)
        return proximal.add_up(summands + [ridge] * bool(effects), size + effects + self._has_ones)

    def problem(self, penalty: Penalty, noise: Noise | None = None) -> Problem:
        """Return the problem for the proximal core, by default with the likelihood's settings.

        Random effects follow w as further coefficients v, where a level's u is root v / sigma.
        Beside other predictors the intercept is not in every row, so it is the last coefficient.
        """
        loss = self.likelihood.loss(self.likelihood.settings if noise is None else noise)
        Z = [block.indicators(root) for block, root in self._relative_roots()]
        if self._has_ones:
            Z.append(csr_array(self.likelihood.ones))
        X = beside(self.X, Z) if Z else self.X
        return Problem(X, loss, penalty, self.fits_intercept and not self._has_ones)

    @property
    def _has_ones(self) -> bool:
        return self.intercept and bool(self.likelihood.predictors)

    @property
    def term_columns(self) -> slice:
        """The columns of X that hold terms. In the dense form the intercept's comes before them."""
        count = len(self.units.kept) if self.basis is None else self.basis.shape[1]
        return slice(self.X.shape[1] - count, self.X.shape[1])

    def theta(self, solution: Solution) -> Floats:
        w = solution.w[: self.X.shape[1]].reshape(self.X.shape[1], self.shape[1])
        intercept = solution.w[-1] if self._has_ones else solution.intercept
        return np.vstack([np.ones((int(self.intercept), w.shape[1])) * intercept, w])

    def to_user(self, theta: Floats, lam: float | None = None) -> tuple[Floats, Floats]:
        """Return w and the intercept as `Units.to_user` does, for draws or the mode at `lam`."""
        if self.likelihood.has_shift:
            theta = contrasts.centred(self, theta, lam)
        w, intercept = self.units.to_user(self.by_term(theta))
        return w, self.family.without_shift(intercept) if self.has_intercept else 0 * intercept

    def effects(self, solution: Solution) -> dict[str, Floats]:
        """Return each u by its site."""
        effects: dict[str, Floats] = {}
        start = self.X.shape[1]
        for block, root in self._relative_roots():
            v = solution.w[start : (start := start + block.size)]
            u = v.reshape(-1, len(root), block.classes).mT.reshape(block.shape) @ root.T
            effects[block.site] = u
        return effects

    def reported_effects(self, solution: Solution) -> dict[str, Floats]:
        """Return each u in the user's units, by the name of its grouping factor."""
        effects = self.effects(solution)
        return {block.grouping.name: block.reported(effects[block.site]) for block in self.random}

    def _relative_roots(self) -> list[tuple[RandomBlock, Floats]]:
        sigma = self.likelihood.settings.get("sigma", 1.0)
        return [(block, block.root() / sigma) for block in self.random]

    def dense(self) -> "Regression":
        """Return the same posterior with a dense X whose first column is the intercept's.

        Then eta is X theta. In a quadratic family the weights are folded into X and y.
        """
        X, likelihood = self.columns(np.arange(self.X.shape[1])), self.likelihood
        y, first, random = likelihood.y, int(self.intercept), self.random
        if first and self.reduced:
            X = scipy.linalg.block_diag(np.sqrt(likelihood.total), X)
            y = np.vstack([np.zeros(y.shape[1]), y])
        elif first:
            X = np.hstack([likelihood.ones, X])
        if likelihood.is_quadratic and (weights := likelihood.multipliers) is not None:
            X, y = X * weights**0.5, y * weights**0.5
            random = tuple(replace(block, values=block.values * weights**0.5) for block in random)
            likelihood = replace(likelihood, weights=None, precisions=None)
        blocks = tuple(replace(block, columns=block.columns + first) for block in self.blocks)
        plain = replace(self, X=X, intercept=False, likelihood=replace(likelihood, y=y))
        return replace(plain, blocks=blocks, random=random)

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
    return np.moveaxis(mapped.reshape(-1, *moved.shape[1:]), 0, -2)


def _weighted(X: Floats, h: Floats, working: Floats) -> list[tuple[Floats, Floats]]:
    return [Working(X, *column).rows for column in zip(h.T, working.T, strict=True)]
