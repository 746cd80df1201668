"""A dense regression in the form that the kernels take, shared by all its chains."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logit

from bayesreg.arrays import Floats, Ints, Records
from bayesreg.engines.gibbs.densities import Local, density_of, local_density, parameters_of
from bayesreg.engines.gibbs.effects import kernel_effects
from bayesreg.engines.gibbs.kernels.density import DENSITY, FIXED, SPIKE
from bayesreg.engines.gibbs.kernels.mixed import RandomEffects
from bayesreg.engines.gibbs.kernels.state import PRIOR, Hierarchy, Neighbours, Observations, System
from bayesreg.engines.gibbs.kernels.subset import MOST_SPARSE
from bayesreg.engines.gibbs.neighbours import correlated_pairs
from bayesreg.engines.gibbs.rows import Correction, kernel_rows
from bayesreg.engines.gibbs.tables import POINTS, guides
from bayesreg.priors import Block, Uniform
from bayesreg.priors.mixture import Beta, Chi, Mixture, Net, Spike
from bayesreg.proximal import SparseColumns
from bayesreg.regression import Regression

# A uniform prior between bounds is a normal one with this sd.
_FLAT_SD = 1e60
# Up to so many rows or columns, stacked classes are quicker dense.
_MOST_DENSE = 200
# Of more groups than this, scans visit some, and only so many seek neighbours.
FEW = 500


@dataclass(frozen=True, eq=False)
class Workspace:
    regression: Regression
    blocks: list[tuple[Block, Mixture]]  # without their flat terms
    hierarchy: Hierarchy
    parameters: dict[str, Any]  # by name, the index of each among the hierarchy's
    neighbours: Neighbours
    order: Ints  # the entry of the flattened theta for each of the kernels' columns
    swappable: Ints  # the first columns of the lone terms of sparse priors
    shapes: list[Floats | None]  # by block, the edges of any learned shape's cells
    data: Observations
    system: System  # if a sweep rewrites the rows, only the sizes of its arrays count
    correction: Correction | None  # if its sweeps are only proposals
    effects: RandomEffects | None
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
    def is_wide(self) -> bool:
        """Whether it pays to learn which few of many groups matter."""
        return self.sparse and len(self.neighbours.starts) > FEW + 1

    @property
    def is_mostly_zeros(self) -> bool:
        """Whether nearly all of its many terms have a spike."""
        spiked = self.priors[self.priors["local"]["kind"] == SPIKE]
        return self.is_wide and int(sum(spiked["stop"] - spiked["start"])) > 0.9 * len(self.order)

    @property
    def is_lazy(self) -> bool:
        is_dense = not (self.effects or self.has_sparse_columns)
        return self.data.augmented and self.is_mostly_zeros and is_dense

    @property
    def has_sparse_columns(self) -> bool:
        return not isinstance(self.system.columns, np.ndarray)

    @property
    def is_piecewise(self) -> bool:
        """Whether the global scales must move without all of w integrated out."""
        return self.has_sparse_columns or bool(np.isfinite(self.hierarchy.bounds).any())

    def at_curvature(self, curvature: Floats) -> "Workspace":
        """Return the workspace with the working Gaussian whose rows have these precisions."""
        given = self.regression, self.order, self.terms
        return replace(self, **_rows(*given, curvature, self.has_sparse_columns))

    def paired(self, seeds: Ints) -> "Workspace":
        """Return the workspace with the neighbours of these columns, each within its own block."""
        X: Any = self.system.columns if self.has_sparse_columns else self.data.columns
        if self.has_sparse_columns:
            X = csr_array((X.values, X.rows.astype(np.int64), X.starts))
        pairs, priors = np.empty((0, 2), np.int32), self.priors.copy()
        for prior in priors:
            within = (
                x[(prior["start"] <= x) & (x < prior["stop"])] for x in (self.swappable, seeds)
            )
            prior["pair_start"] = len(pairs)
            prior["pair_stop"] = len(pairs := np.vstack([pairs, correlated_pairs(X, *within)]))
        hierarchy = self.hierarchy._replace(priors=priors)
        return replace(self, hierarchy=hierarchy, neighbours=self.neighbours._replace(pairs=pairs))


def mixtures(dense: Regression) -> list[tuple[Block, Mixture | None]]:
    """Return the blocks and their mixtures, without the terms that have neither prior nor bound."""
    found: list[tuple[Block, Mixture | None]] = []
    for block in dense.blocks:
        if type(block.prior) is not Uniform:
            found.append((block, block.prior.mixture(block)))
        elif len(bounded := np.flatnonzero(np.isfinite(bounds_of(block)).any(axis=1))):
            found.append((block.take(bounded), Mixture(_FLAT_SD, False, np.ones(1))))
    return found


def is_g_prior(blocks: list[tuple[Any, Any]]) -> bool:
    return any(isinstance(m.local, Spike) and m.local.is_g_prior for _, m in blocks)


def needs_dense(blocks: list[tuple[Any, Any]]) -> bool:
    """Return whether a move factors more columns than the subset of a sparse X may hold."""
    return is_g_prior(blocks) or any(isinstance(m.local, Net) or m.group_scale for _, m in blocks)


def bounds_of(block: Block) -> Floats:
    """Return the ends of each term's range, as a row."""
    if isinstance(block.prior, Uniform):
        return np.column_stack(block.prior.bounds(block))
    return np.where(block.signs[:, None] * [1, -1] > 0, 0, [-np.inf, np.inf])


def width_of(mixture: Mixture, k: int) -> int:
    """Return the `width` of a PRIOR."""
    is_shared = mixture.by_term or mixture.shares
    return k if is_shared and not isinstance(mixture.local, Chi | None) else 1


def pose(dense: Regression, curvature: Floats | None = None) -> Workspace:
    """Order the terms by block and by group, and put the columns with a flat prior last."""
    blocks, k = [(b, m) for b, m in mixtures(dense) if m is not None], dense.shape[1]
    parts: list[Any] = [(np.empty(0, int), np.empty(0), np.empty(0), np.empty((0, 2)), [0], [])]
    parts += [_by_column(block, mixture, k) for block, mixture in blocks]
    joined = map(np.concatenate, zip(*parts, strict=True))
    columns, multipliers, log_odds, bounds, sizes, lone = joined
    order = np.append(columns, np.delete(np.arange(dense.shape[0] * k), columns))
    sparse = isinstance(dense.X, SparseColumns)
    is_by_class = curvature is not None and curvature.ndim == 2 and k > 1
    if is_by_class and k * min(dense.X.shape) > _MOST_DENSE and not (dense.random or sparse):
        has_locals = any(mixture.local is not None for _, mixture in blocks)
        sparse = has_locals and sizes.max() <= min(MOST_SPARSE, k * min(dense.X.shape))
        sparse &= not needs_dense(blocks)
    locals_ = [local_density(mixture) for _, mixture in blocks]
    priors = _priors(blocks, locals_, k, sparse or np.isfinite(bounds).any())
    each = [x.tables for x in locals_ if len(x.tables)]
    tables = np.concatenate([*each, np.zeros((1, 2, POINTS))])
    log_masses = np.concatenate([np.empty(0), *(x.log_masses for x in locals_)])
    sigma, parameters, named = parameters_of(dense.likelihood, curvature is not None)
    laws = tables, guides(tables), log_masses, np.array([tuple(sigma)], DENSITY)[0], parameters
    scaled = _scaled_groups(blocks, priors, k)
    hierarchy = Hierarchy(priors, multipliers, log_odds, bounds, scaled, *laws)
    rows = _rows(dense, order, len(columns), curvature, sparse)
    neighbours, alone = Neighbours(np.empty((0, 2), np.int32), sizes.cumsum()), np.flatnonzero(lone)
    for end in "start", "stop":
        priors[f"group_{end}"] = np.searchsorted(neighbours.starts, priors[end])
    shapes = [local.edges for local in locals_]
    workspace = Workspace(dense, blocks, hierarchy, named, neighbours, order, alone, shapes, **rows)
    return workspace if workspace.is_wide else workspace.paired(alone)


def _by_column(block: Block, mixture: Mixture, k: int) -> tuple[Any, ...]:
    """Return a block's columns, their entries in the hierarchy, its groups' sizes, and the lone."""
    groups = mixture.group_of_each(block.size, k)
    by_group, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    (term, c), width = np.divmod(by_group, k), width_of(mixture, k)
    by_term = isinstance(mixture.local, Spike) and isinstance(mixture.local.inclusion, np.ndarray)
    log_odds = logit(mixture.local.inclusion) if by_term else np.zeros(block.size)
    lone = (sizes[groups[by_group]] == width) & (c % width == 0)
    multipliers = np.broadcast_to(mixture.divisors, block.size) ** -2.0
    entries = multipliers[term], log_odds[term], bounds_of(block)[term]
    selects = mixture.sparse and mixture.local is not None
    return block.columns[term] * k + c, *entries, sizes, lone & selects


def _rows(
    dense: Regression, order: Ints, terms: int, curvature: Floats | None, sparse: bool
) -> dict[str, Any]:
    data, system, correction = kernel_rows(dense, order, terms, curvature, sparse)
    given = data, curvature, correction and correction.span, terms
    effects = kernel_effects(dense, *given) if dense.random else None
    return {"data": data, "system": system, "correction": correction, "effects": effects}


def _scaled_groups(
    blocks: list[tuple[Block, Mixture]], priors: Records, k: int
) -> tuple[Ints, Ints]:
    """Return the hierarchy's `scaled_groups`, and note each block's range of them in `priors`."""
    members, sizes = np.empty(0, int), [0]
    for (_, mixture), prior in zip(blocks, priors, strict=True):
        prior["scaled_start"] = len(sizes) - 1
        if mixture.group_scale is not None:
            prior["group_scale"] = tuple(density_of(mixture.group_scale))
            labels = np.unique(np.asarray(mixture.groups), return_inverse=True)[1].repeat(k)
            members = np.append(members, prior["start"] + np.argsort(labels, kind="stable"))
            sizes += np.bincount(labels).tolist()
        prior["scaled_stop"] = len(sizes) - 1
    return members, np.cumsum(sizes)


def _priors(
    blocks: list[tuple[Block, Mixture]], locals_: list[Local], k: int, piecewise: bool
) -> Records:
    priors = np.zeros(len(blocks), PRIOR)
    priors["stop"] = np.cumsum([block.size * k for block, _ in blocks])
    priors["start"][1:] = priors["stop"][:-1]
    priors["nodes"] = [len(local.tables) for local in locals_]
    priors["table"] = priors["nodes"].cumsum() - priors["nodes"]
    for prior, (block, mixture), (local, *_) in zip(priors, blocks, locals_, strict=True):
        prior["relative"] = bool(mixture.relative) and not block.predictor
        prior["local"] = tuple(local)
        prior["width"], prior["by_size"] = width_of(mixture, k), isinstance(mixture.local, Chi)
        # Interweaving also stands in for the move of a scale with all of w integrated out.
        has_own_locals = local.kind not in (FIXED, SPIKE) and not mixture.shares
        prior["shrunk"] = has_own_locals and (mixture.sparse or piecewise)
        prior["scale"] = tuple(density_of(mixture.scale))
        prior["slab_scale"] = tuple(density_of(mixture.slab or math.inf))
        if isinstance(mixture.local, Net):
            # To every other move it is a block with a fixed, absolute scale and slab.
            prior["l1_ratio"], prior["net"] = mixture.local.l1_ratio, prior["scale"]
            prior["net_relative"], prior["relative"] = prior["relative"], False
            prior["scale"]["kind"], prior["shrunk"] = FIXED, False
        if isinstance(mixture.local, Spike) and isinstance(mixture.local.inclusion, Beta):
            prior["a"], prior["b"] = mixture.local.inclusion
    return priors
