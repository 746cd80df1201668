"""Random effects in the form that the kernels take. Each class has its own copy of every level."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bayesreg.arrays import Floats, Ints, Records
from bayesreg.engines.gibbs.densities import density_of
from bayesreg.engines.gibbs.kernels.covariance import Covariance
from bayesreg.engines.gibbs.kernels.density import DENSITY
from bayesreg.engines.gibbs.kernels.levels import LevelSums
from bayesreg.engines.gibbs.kernels.linear import padded
from bayesreg.engines.gibbs.kernels.mixed import TURN, EffectsTrace, RandomEffects, Room
from bayesreg.engines.gibbs.kernels.state import Observations
from bayesreg.engines.gibbs.kernels.structured import CHAIN, DENSE
from bayesreg.engines.gibbs.spans import on_coordinates
from bayesreg.priors.mixture import Beta
from bayesreg.proximal import SparseColumns
from bayesreg.regression import Regression
from bayesreg.regression.random_block import RandomBlock
from bayesreg.regression.structures import Autoregression, Known


def kernel_effects(
    dense: Regression, data: Observations, curvature: Floats | None, span: Any, columns: int
) -> RandomEffects:
    """So many `columns` have a proper prior. Each chain copies what it writes."""
    k, roots = dense.shape[1], 1.0 if curvature is None else curvature.T.reshape(-1, 1) ** 0.5
    levels = [(block.level * k + np.arange(k)[:, None]).ravel() for block in dense.random]
    blocks = [
        replace(block, level=level, values=np.tile(block.values, (k, 1)) * roots)
        for block, level in zip(dense.random, levels, strict=True)
    ]
    if span and span.reduces:
        blocks = [on_coordinates(span, block) for block in blocks]
    edges = np.cumsum([0, *(block.shape[0] for block in blocks)])
    # A structure's sums take the room of two terms.
    terms, rows = max(x.shape[1] + bool(x.structure) for x in blocks), len(offset := data.offset)
    turns = [(f, -1, edges[:0]) for f in range(len(blocks))] + _nested(blocks)
    records, values = np.zeros(len(turns), TURN), np.zeros((len(turns), terms, rows))
    parents = np.full((len(turns), np.diff(edges).max()), -1)
    shared = np.zeros((len(turns), terms, terms))
    for t, (f, child, parent) in enumerate(turns):
        own, size = blocks[f].values, blocks[f].shape[1]
        if child >= 0:
            T = np.linalg.lstsq(blocks[child].values, own)[0]
            own, shared[t, : len(T), :size] = own - blocks[child].values @ T, T
        records[t], values[t, :size] = (f, *edges[f : f + 2], size, child, 0, 0, 0), own.T
        parents[t, : len(parent)] = parent
    # In a working Gaussian no move of sigma needs a turn of its own.
    n, wide = float(dense.likelihood.n), curvature is None and 4 * columns > dense.likelihood.n
    if isinstance(dense.X, SparseColumns):
        wide, ones = True, dense.columns(np.arange(1))[:, 0]
        for block, turn in zip(dense.random, records, strict=False):
            turn["centred"] = dense.units.first and np.allclose(block.values[:, 0], ones, 1e-14, 0)
    state = np.zeros((terms, edges[-1])), _covariance(blocks, terms)
    rows_of = np.array([block.level for block in blocks], np.uint32), values, values
    structures = _structures(blocks, records, data.columns[:-1, :rows])
    return RandomEffects._make(
        [records, *rows_of, parents, shared, offset, n, wide, *state, k, *structures]
    )


def _structures(blocks: Sequence[RandomBlock], turns: Records, columns: Floats) -> list[Floats]:
    """Return the last three arrays of `RandomEffects`, and fill in the turns' `kind` and `at`."""
    by_level, matrices = np.zeros(turns["stop"].max()), [np.zeros(0)]
    has_dense = any(isinstance(block.structure, Known) for block in blocks)
    rotated = np.zeros((len(columns) * has_dense, len(by_level)))
    for block, turn in zip(blocks, turns, strict=False):
        own, size = slice(turn["start"], turn["stop"]), block.shape[0]
        if isinstance(block.structure, Autoregression):
            turn["kind"], by_level[own] = CHAIN, block.structure.gaps.repeat(block.classes)
        elif block.structure:
            rows = np.arange(len(block.level))
            Z = csr_array((block.values[:, 0], (block.level, rows)), (size, len(rows)))
            lengths = np.sqrt(Z.power(2).sum(axis=1))
            L = np.kron(block.structure.matrix, np.eye(block.classes))
            seen, (Ut, G) = np.flatnonzero(lengths), np.zeros((2, size, size))
            U, singular, Vt = np.linalg.svd((lengths[:, None] * L)[seen])
            Ut[np.ix_(seen, seen)], by_level[own][seen] = U.T, singular**2
            G[:, np.argsort(lengths == 0, kind="stable")] = L @ Vt.T
            rotated[:, own] = ((Z @ columns.T)[seen].T / lengths[seen]) @ Ut[:, seen].T
            turn["kind"], turn["at"] = DENSE, sum(map(len, matrices))
            matrices += [Ut.ravel(), G.ravel()]
    return [by_level, np.concatenate(matrices), rotated]


def empty_trace(random: RandomEffects, count: int) -> EffectsTrace:
    kept = random.u, *random.covariance[:2]
    return EffectsTrace(*(np.empty((count + 1, *values.shape)) for values in kept))


def named_draws(dense: Regression, random: RandomEffects, trace: EffectsTrace) -> dict[str, Any]:
    draws: dict[str, Any] = {}
    u, scales, partials = (values[:-1] for values in trace)
    for f, (block, turn) in enumerate(zip(dense.random, random.turns, strict=False)):
        pairs = (partials[:, f, i, j] for i, j in block.entries)
        sites = dict(zip(block.scales, scales[:, f].T, strict=False))
        sites |= dict(zip(block.partials, pairs, strict=True))
        draws |= {name: sites[name] for name in block.learned}
        draws[block.site] = u[:, : turn["size"], turn["start"] : turn["stop"]].mT
    return draws


def empty_room(random: RandomEffects, columns: int, rows: int, is_sparse: bool) -> Room:
    terms, levels = len(random.u), random.parents.shape[1]
    by_level = np.zeros((terms + 2, terms, levels))
    (K, L, work), child = np.zeros((2, 3, terms, terms))
    sums = LevelSums(by_level[0], by_level[1], by_level[2:], K, L, work, np.zeros(terms))
    A = np.zeros((2, terms, *random.u.shape))
    cross = np.zeros((0 if is_sparse else columns, *random.u.shape))
    residual, roots, ones, spare = padded(4, rows)
    roots[: len(random.offset)] = ones[:] = 1
    return Room(sums, A, cross, residual, roots, ones, spare, np.empty(columns), child)


def _covariance(blocks: Sequence[RandomBlock], terms: int) -> Covariance:
    densities = np.full((len(blocks), terms), np.array(tuple(density_of(1.0)), DENSITY))
    partials, shapes = np.zeros((2, len(blocks), terms, terms))
    for f, block in enumerate(blocks):
        densities[f, : block.shape[1]] = [tuple(density_of(x)) for x in block.scales.values()]
        for pair, law in zip(block.entries, block.partials.values(), strict=True):
            shapes[f, *pair], partials[f, *pair] = (law.a, 0) if isinstance(law, Beta) else (0, law)
    return Covariance(np.ones(densities.shape), partials, densities, shapes)


def _nested(blocks: Sequence[RandomBlock]) -> list[tuple[int, int, Ints]]:
    """Return each factor with one that is nested in it, and the parent of each of its levels."""
    pairs = []
    independent = [f for f, block in enumerate(blocks) if not block.structure]
    by_size = sorted(independent, key=lambda f: blocks[f].shape[0])
    for outer, inner in combinations(by_size, 2):
        parent = np.full(blocks[inner].shape[0], -1)
        rows = blocks[inner].values.any(axis=1) | blocks[outer].values.any(axis=1)
        children, parents = blocks[inner].level[rows], blocks[outer].level[rows]
        parent[children] = parents
        if (parent[children] == parents).all():
            pairs.append((outer, inner, parent))
    return pairs
