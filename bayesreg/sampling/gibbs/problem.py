"""A target in the form that the kernels take, shared by all its chains."""

import math
from dataclasses import dataclass

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.families.augmentation import Augmentation
from bayesreg.priors.mixture import Beta, Mixture, Spike
from bayesreg.sampling.gibbs.kernels.law import FIXED
from bayesreg.sampling.gibbs.kernels.linear import padded
from bayesreg.sampling.gibbs.kernels.state import Hierarchy, Neighbours, Rows, System
from bayesreg.sampling.gibbs.laws import law_of, local_law
from bayesreg.sampling.gibbs.neighbours import correlated_pairs
from bayesreg.sampling.target import Target


@dataclass(frozen=True, eq=False)
class Problem:
    mixture: Mixture
    data: Rows
    prior: Hierarchy
    neighbours: Neighbours
    system: System  # with latent precisions, only the sizes of its arrays count
    order: Ints  # the target's column for each of the kernels'
    term_order: Ints  # the kernels' term for each of the target's
    intercept_mean: float  # of a normal prior, which the kernels see centred at 0

    @property
    def terms(self) -> int:
        return len(self.term_order)

    @property
    def augmented(self) -> bool:
        return self.data.augmentation != Augmentation.NONE


def mixture_of(target: Target) -> Mixture | None:
    if target.block.size == 0:
        return Mixture(1.0, False, np.empty(0))
    return target.prior.mixture(target.block)


def pose(target: Target, mixture: Mixture) -> Problem:
    terms = target.block.size
    groups = mixture.local.groups if isinstance(mixture.local, Spike) else np.arange(terms)
    by_group = np.argsort(groups, kind="stable")
    others = np.setdiff1d(np.arange(target.X.shape[1]), target.penalised)
    order = np.concatenate([target.penalised[by_group], others])
    mean, sd = target.intercept_prior or (0.0, 1.0)
    data = _rows(target, order, float(mean))
    first = terms + (target.intercept_prior is not None)
    system = _system(data, first, target.n)
    starts = np.concatenate([[0], np.cumsum(np.bincount(groups))]).astype(np.int64)
    alone = lone_terms(starts) if mixture.sparse and mixture.local is not None else starts[:0]
    neighbours = Neighbours(correlated_pairs(data.columns, alone), starts)
    prior = _hierarchy(target, mixture, by_group, sd)
    return Problem(
        mixture, data, prior, neighbours, system, order, np.argsort(by_group), float(mean)
    )


def lone_terms(starts: Ints) -> Ints:
    """The terms that are a group by themselves."""
    return starts[:-1][np.diff(starts) == 1]


def _rows(target: Target, order: Ints, intercept_mean: float) -> Rows:
    count, augmentation = len(target.y), target.family.augmentation()
    columns = padded(len(order) + 1, count)
    columns[np.argsort(order), :count], columns[-1, :count] = target.X.T, target.y
    weights = np.ones(count) if target.weights is None else np.array(target.weights, dtype=float)
    offset = intercept_mean * np.array(target.X[:, 0], dtype=float)
    if target.offset is not None:
        offset += target.offset
    df = law_of(target.noise.get("df", 1.0))
    return Rows(int(augmentation), columns, weights, offset, df)


def _system(data: Rows, first: int, n: float) -> System:
    """Without latent precisions, the flat columns, from `first` on, are projected out in place."""
    columns, count = data.columns, len(data.weights)
    flat = len(columns) - 1 - first
    loadings, squares = np.zeros((flat, len(columns))), np.zeros(first)
    if data.augmentation == Augmentation.NONE:
        columns[-1, :count] -= data.offset
        columns[:, :count] *= np.sqrt(data.weights)
        basis = np.linalg.qr(columns[first:-1].T)[0]
        loadings[:] = (columns @ basis).T
        columns -= loadings.T @ basis.T
        squares[:] = np.einsum("ij,ij->i", columns[:first], columns[:first])
    return System(columns, loadings, squares, np.zeros(columns.shape[1]), float(n - flat))


def _hierarchy(target: Target, mixture: Mixture, by_group: Ints, intercept_sd: float) -> Hierarchy:
    local, table = local_law(mixture.local)
    inclusion = mixture.local.inclusion if isinstance(mixture.local, Spike) else None
    a, b = inclusion if isinstance(inclusion, Beta) else (0.0, 0.0)
    sigma = law_of(target.noise.get("sigma", 1.0))
    if sigma.kind != FIXED:
        # Below the rounding error of y, a residual means nothing.
        floor = math.log(max(1e-15 * float(np.abs(target.y).max()), 1e-300))
        sigma = sigma._replace(lower=max(sigma.lower, min(floor, sigma.centre)))
    divisors: Floats = np.broadcast_to(mixture.divisors, by_group.shape).astype(float)
    return Hierarchy(
        multipliers=divisors[by_group] ** -2,
        relative=bool(mixture.relative),
        intercept_variance=float(intercept_sd) ** 2,
        local=local,
        table=table,
        scale=law_of(mixture.scale),
        slab=law_of(mixture.slab or math.inf),
        sigma=sigma,
        inclusion=(float(a), float(b)),
    )
