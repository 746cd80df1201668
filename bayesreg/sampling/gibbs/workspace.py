"""A dense regression in the form that the kernels take, shared by all its chains."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from bayesreg.arrays import Floats, Ints, Record, Records
from bayesreg.families.augmentation import Augmentation
from bayesreg.priors import Block
from bayesreg.priors.mixture import Beta, Mixture, Spike
from bayesreg.regression import Regression
from bayesreg.regression.random_block import RandomBlock
from bayesreg.sampling.gibbs.densities import Local, density_of, local_density
from bayesreg.sampling.gibbs.kernels.density import DENSITY, FIXED, SPIKE, ScaleDensity
from bayesreg.sampling.gibbs.kernels.linear import padded
from bayesreg.sampling.gibbs.kernels.state import (
    PRIOR,
    Hierarchy,
    Neighbours,
    Observations,
    System,
)
from bayesreg.sampling.gibbs.neighbours import correlated_pairs
from bayesreg.sampling.gibbs.tables import POINTS


@dataclass(frozen=True, eq=False)
class Workspace:
    blocks: list[tuple[Block, Mixture]]  # all but the flat ones
    data: Observations
    hierarchy: Hierarchy
    neighbours: Neighbours
    system: System  # if a sweep rewrites the rows, only the sizes of its arrays count
    order: Ints  # the regression's column for each of the kernels'
    swappable: Ints  # the terms of sparse priors that have a local scale to themselves
    random: tuple[RandomBlock, ...]
    shapes: list[Floats | None]  # by block, the edges of any learned shape's cells

    @property
    def terms(self) -> int:
        return len(self.hierarchy.multipliers)

    @property
    def priors(self) -> Records:
        return self.hierarchy.priors

    @property
    def sparse(self) -> bool:
        return any(mixture.sparse for _, mixture in self.blocks)

    @property
    def augmented(self) -> bool:
        return self.data.augmentation != Augmentation.NONE


def pose(dense: Regression) -> Workspace:
    """Order the terms by block and by group, and put the columns with a flat prior last."""
    blocks = [(b, m) for b in dense.blocks if (m := b.prior.mixture(b)) is not None]
    columns: list[int] = []
    multipliers: list[Floats] = [np.empty(0)]
    log_odds: list[Floats] = [np.empty(0)]
    sizes, swappable = [np.zeros(1, int)], [np.empty(0)]
    for block, mixture in blocks:
        groups = mixture.group_of_each(block.size)
        by_group, counts = np.argsort(groups, kind="stable"), np.bincount(groups)
        columns += block.columns[by_group].tolist()
        multipliers.append(np.broadcast_to(mixture.divisors, block.size)[by_group] ** -2.0)
        by_term = isinstance(mixture.local, Spike) and isinstance(mixture.local[0], np.ndarray)
        log_odds.append(logit(mixture.local[0][by_group]) if by_term else np.zeros(block.size))
        sizes.append(counts)
        selects = mixture.sparse and mixture.local is not None
        swappable.append(selects & (counts[groups[by_group]] == 1))
    order = np.concatenate([columns, np.delete(np.arange(dense.shape[0]), columns)]).astype(int)
    settings, y = dense.likelihood.hyperpriors(), dense.likelihood.y
    data = _observations(dense, order, density_of(settings.get("df", 1.0)))
    sigma = density_of(settings.get("sigma", 1.0))
    if sigma.kind != FIXED:
        # Below the rounding error of y, a residual means nothing.
        floor = math.log(max(1e-15 * float(np.abs(y).max()), 1e-300))
        sigma = sigma._replace(lower=max(sigma.lower, min(floor, sigma.centre)))
    locals_ = [local_density(mixture) for _, mixture in blocks]
    priors = _priors(blocks, locals_)
    alone, starts = np.flatnonzero(np.concatenate(swappable)), np.concatenate(sizes).cumsum()
    neighbours = neighbours_of(priors, data.columns, alone, starts)
    tables = np.concatenate(
        [*(x.tables for x in locals_ if len(x.tables)), np.zeros((1, 2, POINTS))]
    )
    log_masses = np.concatenate([np.empty(0), *(x.log_masses for x in locals_)])
    by_terms = np.concatenate(multipliers), np.concatenate(log_odds)
    hierarchy = Hierarchy(priors, *by_terms, tables, log_masses, as_record(sigma))
    lasting = data.augmentation == Augmentation.NONE and not dense.random
    system = _system(data, len(columns), dense.likelihood.n, lasting)
    others = order, alone, dense.random, [local.edges for local in locals_]
    return Workspace(blocks, data, hierarchy, neighbours, system, *others)


def neighbours_of(priors: Records, columns: Floats, alone: Ints, starts: Ints) -> Neighbours:
    """Pair the terms that are `alone` within each block, and note its range of pairs and groups."""
    pairs = np.empty((0, 2), np.int32)
    for prior in priors:
        prior["pair_start"], start, stop = len(pairs), prior["start"], prior["stop"]
        within = alone[(start <= alone) & (alone < stop)]
        pairs = np.vstack([pairs, correlated_pairs(columns, within)])
        prior["pair_stop"] = len(pairs)
        prior["group_start"], prior["group_stop"] = np.searchsorted(starts, [start, stop])
    return Neighbours(pairs, starts)


def as_record(density: ScaleDensity) -> Record:
    return np.array([tuple(density)], DENSITY)[0]


def _priors(blocks: list[tuple[Block, Mixture]], locals_: list[Local]) -> Records:
    priors = np.zeros(len(blocks), PRIOR)
    priors["stop"] = np.cumsum([block.size for block, _ in blocks])
    priors["start"][1:] = priors["stop"][:-1]
    priors["nodes"] = [len(local.tables) for local in locals_]
    priors["table"] = priors["nodes"].cumsum() - priors["nodes"]
    for prior, (_, mixture), (local, *_) in zip(priors, blocks, locals_, strict=True):
        prior["relative"], prior["local"] = bool(mixture.relative), tuple(local)
        by_term = local.kind not in (FIXED, SPIKE) and mixture.groups is None
        prior["shrunk"] = mixture.sparse and by_term
        prior["scale"] = tuple(density_of(mixture.scale))
        prior["slab_scale"] = tuple(density_of(mixture.slab or math.inf))
        if isinstance(mixture.local, Spike) and isinstance(mixture.local.inclusion, Beta):
            prior["a"], prior["b"] = mixture.local.inclusion
    return priors


def _observations(dense: Regression, order: Ints, df: ScaleDensity) -> Observations:
    likelihood, count = dense.likelihood, len(dense.likelihood.y)
    columns = padded(len(order) + 1, count)
    columns[np.argsort(order), :count] = np.asarray(dense.X).T
    columns[-1, :count] = likelihood.y[:, 0]
    given = (likelihood.weights, 1.0), (likelihood.precisions, 1.0), (likelihood.offset, 0.0)
    weights, precisions, offset = (
        np.full(count, none) if v is None else v[:, 0].astype(float) for v, none in given
    )
    augmentation = int(dense.family.augmentation or 0)
    return Observations(augmentation, columns, weights, precisions, offset, as_record(df))


def _system(data: Observations, first: int, n: float, lasting: bool) -> System:
    """If the rows are `lasting`, the flat columns, from `first` on, are projected out in place."""
    columns = data.columns
    flat = len(columns) - 1 - first
    loadings, squares = np.zeros((flat, len(columns))), np.zeros(first)
    if lasting:
        basis = np.linalg.qr(columns[first:-1].T)[0]
        loadings[:] = (columns @ basis).T
        columns -= loadings.T @ basis.T
        squares[:] = np.einsum("ij,ij->i", columns[:first], columns[:first])
    return System(columns, loadings, squares, np.zeros(columns.shape[1]), float(n - flat))
