"""A dense regression in the form that the kernels take, shared by all its chains."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import logit

from bayesreg.arrays import Floats, Ints, Record, Records
from bayesreg.families.augmentation import Augmentation
from bayesreg.priors import Block
from bayesreg.priors.mixture import Beta, Chi, Mixture, Net, Spike
from bayesreg.proximal import SparseColumns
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
from bayesreg.sampling.gibbs.sparse import sparse_system
from bayesreg.sampling.gibbs.tables import POINTS, guides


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
    corrected: bool = False  # whether its sweeps are only proposals
    steps: dict[Any, Records] = field(default_factory=dict, init=False)  # by schedule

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
    def has_sparse_columns(self) -> bool:
        return not isinstance(self.system.columns, np.ndarray)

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
    data = observations(dense, order)
    sigma = density_of(settings.get("sigma", 1.0))
    if sigma.kind != FIXED:
        # Below the rounding error of y, a residual means nothing.
        floor = math.log(max(1e-15 * float(np.abs(y).max()), 1e-300))
        sigma = sigma._replace(lower=max(sigma.lower, min(floor, sigma.centre)))
    locals_ = [local_density(mixture) for _, mixture in blocks]
    priors = _priors(blocks, locals_)
    alone, starts = np.flatnonzero(np.concatenate(swappable)), np.concatenate(sizes).cumsum()
    if isinstance(dense.X, SparseColumns):
        # Interweaving stands in for the move of a scale with all of w integrated out.
        priors["shrunk"] = [
            _has_own_locals(p["local"]["kind"], m) for p, (_, m) in zip(priors, blocks, strict=True)
        ]
        system = sparse_system(dense, order, len(columns))
        neighbours = neighbours_of(priors, dense.X.matrix[:, order].T, alone, starts)
    else:
        neighbours = neighbours_of(priors, data.columns, alone, starts)
        lasting = data.augmentation == Augmentation.NONE and not dense.random
        system = _system(data, len(columns), dense.likelihood.n, lasting)
    tables = np.concatenate(
        [*(x.tables for x in locals_ if len(x.tables)), np.zeros((1, 2, POINTS))]
    )
    log_masses = np.concatenate([np.empty(0), *(x.log_masses for x in locals_)])
    by_terms = np.concatenate(multipliers), np.concatenate(log_odds)
    hierarchy = Hierarchy(priors, *by_terms, tables, guides(tables), log_masses, as_record(sigma))
    others = order, alone, dense.random, [local.edges for local in locals_]
    return Workspace(
        blocks,
        data,
        hierarchy,
        neighbours,
        system,
        *others,
        data.size_ratio < math.inf,
    )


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
        prior["shrunk"] = mixture.sparse and _has_own_locals(local.kind, mixture)
        prior["by_size"] = isinstance(mixture.local, Chi)
        prior["scale"] = tuple(density_of(mixture.scale))
        prior["slab_scale"] = tuple(density_of(mixture.slab or math.inf))
        if isinstance(mixture.local, Net):
            # To every other move it is a block with a fixed, absolute scale and slab.
            prior["l1_ratio"], prior["net"] = mixture.local.l1_ratio, prior["scale"]
            prior["net_relative"], prior["relative"] = prior["relative"], False
            prior["scale"]["kind"] = FIXED
        if isinstance(mixture.local, Spike) and isinstance(mixture.local.inclusion, Beta):
            prior["a"], prior["b"] = mixture.local.inclusion
    return priors


def _has_own_locals(kind: int, mixture: Mixture) -> bool:
    return kind not in (FIXED, SPIKE) and mixture.groups is None


def observations(dense: Regression, order: Ints) -> Observations:
    """Return the rows with their columns in this order. Those of a sparse X are left out."""
    likelihood, y, settings = (
        dense.likelihood,
        dense.likelihood.y[:, 0],
        dense.likelihood.hyperpriors(),
    )
    columns = padded(1 if isinstance(dense.X, SparseColumns) else len(order) + 1, len(y))
    if isinstance(dense.X, np.ndarray):
        columns[np.argsort(order), : len(y)] = dense.X.T
    columns[-1, : len(y)] = y
    given = (likelihood.weights, 1.0), (likelihood.precisions, 1.0), (likelihood.offset, 0.0)
    weights, precisions, offset = (
        np.full(len(y), none) if v is None else v[:, 0].astype(float) for v, none in given
    )
    augmentation = int(dense.family.augmentation or 0)
    counts: Floats = np.empty((2, 0))
    if augmentation == Augmentation.NEGATIVE_BINOMIAL:
        values, which = np.unique(y, return_inverse=True)
        counts = np.array([values, np.bincount(which, weights)])
    parameter = as_record(density_of(settings.get("df", settings.get("dispersion", 1.0))))
    rows = columns, weights, precisions, offset
    others = counts, size_ratio(dense), y + 0.5, likelihood.scaled_intercepts
    return Observations(augmentation, *rows, parameter, *others)


def size_ratio(dense: Regression) -> float:
    """Return a surrogate's size over its mean. More gives shorter steps, and fewer rejections.

    It is infinite, but for Poisson counts and for large negative binomial ones.
    """
    kind, ratio = dense.family.augmentation, float(np.clip(2 * min(dense.X.shape) ** 0.5, 6, 40))
    if kind == Augmentation.NEGATIVE_BINOMIAL and not dense.random:
        return ratio if dense.likelihood.y.mean() > 4 * ratio else math.inf
    return ratio if kind == Augmentation.POISSON else math.inf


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
    return System(
        columns, loadings, squares, columns[-1], np.zeros(columns.shape[1]), float(n - flat)
    )
