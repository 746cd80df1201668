"""A chain for a regression with random effects."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from bayesreg.arrays import Ints
from bayesreg.priors.mixture import Beta
from bayesreg.regression.random_block import RandomBlock
from bayesreg.sampling.gibbs.chain import CAPPED_SWEEPS, Chain, capped, dispersed
from bayesreg.sampling.gibbs.densities import density_of
from bayesreg.sampling.gibbs.kernels.covariance import Covariance
from bayesreg.sampling.gibbs.kernels.density import DENSITY
from bayesreg.sampling.gibbs.kernels.levels import LevelSums
from bayesreg.sampling.gibbs.kernels.linear import padded
from bayesreg.sampling.gibbs.kernels.mixed import TURN, EffectsTrace, RandomEffects, Room, advance
from bayesreg.sampling.gibbs.kernels.sweep import Trace
from bayesreg.sampling.gibbs.steps import Schedule
from bayesreg.sampling.gibbs.workspace import Workspace


def pose_effects(workspace: Workspace) -> RandomEffects:
    """Return the random blocks in the kernels' form. Each chain copies what it writes."""
    blocks, data = workspace.random, workspace.data
    edges = np.cumsum([0, *(block.shape[0] for block in blocks)])
    terms, rows = max(block.shape[1] for block in blocks), len(data.weights)
    turns = [(f, -1, edges[:0]) for f in range(len(blocks))] + _nested(blocks)
    records, values = np.zeros(len(turns), TURN), np.zeros((len(turns), terms, rows))
    parents = np.full((len(turns), np.diff(edges).max()), -1)
    shared = np.zeros((len(turns), terms, terms))
    for t, (f, child, parent) in enumerate(turns):
        own, size = blocks[f].values, blocks[f].shape[1]
        if child >= 0:
            T = np.linalg.lstsq(blocks[child].values, own)[0]
            own, shared[t, : len(T), :size] = own - blocks[child].values @ T, T
        records[t], values[t, :size] = (f, *edges[f : f + 2], size, child), own.T
        parents[t, : len(parent)] = parent
    level = np.array([block.level for block in blocks], np.uint32)
    n = workspace.system.dof + len(workspace.system.loadings)
    state = np.zeros((terms, edges[-1])), _covariance(blocks, terms)
    wide = 4 * workspace.terms > n
    return RandomEffects(
        records, level, values, values, parents, shared, data.offset, n, wide, *state
    )


class MixedChain(Chain):
    def __init__(
        self, workspace: Workspace, schedule: Schedule, seed: Any, random: RandomEffects
    ) -> None:
        super().__init__(workspace, schedule, seed)
        scales, partials, densities, shapes = random.covariance
        scales = np.reshape([dispersed(d, self.rng) for d in densities.flat], scales.shape)
        partials = np.where(shapes > 0, self.rng.uniform(-0.7, 0.7, shapes.shape), partials)
        covariance = Covariance(scales, partials, densities.copy(), shapes)
        self.random = random._replace(u=random.u.copy(), covariance=covariance)

    def _follow_the_fit(self) -> None:
        """The fit has no random effects. Their sds rise from near 0, too slowly to pass a mode."""
        scales, _, densities, _ = self.random.covariance
        free = densities.copy()
        scales[:] = capped(free, free["centre"] - CAPPED_SWEEPS)[1]
        for left in range(CAPPED_SWEEPS, 0, -1):
            densities[:] = capped(free, free["centre"] - left)[0]
            self.warm_up(1)
        densities[:] = free

    def _sweep(self, trace: Trace) -> dict[str, Any]:
        workspace, random, count = self.workspace, self.random, len(trace.w)
        rows = workspace.data.columns.shape[1]
        full = self.subproblem(True)
        # The kernel writes the kind of sigma's density, and under latent precisions `weighted`.
        full = full._replace(hierarchy=full.hierarchy._replace(sigma=full.hierarchy.sigma.copy()))
        random = random._replace(weighted=random.values.copy()) if workspace.augmented else random
        kept = (random.u, *random.covariance[:2])
        effects = EffectsTrace(*(np.empty((count, *values.shape)) for values in kept))
        room = _room(random, len(self.state.w), rows)
        advance(self.rng, full, random, room, self.sweeps, self.thin, (trace, effects))
        draws: dict[str, Any] = {}
        for f, (block, turn) in enumerate(zip(workspace.random, random.turns, strict=False)):
            partials = (effects.partials[:, f, i, j] for i, j in block.grouping.pairs)
            sites = dict(zip(block.scales, effects.scales[:, f].T, strict=False))
            sites |= dict(zip(block.partials, partials, strict=True))
            draws |= {name: sites[name] for name in block.learned}
            draws[block.site] = effects.u[:, : turn["size"], turn["start"] : turn["stop"]].mT
        return draws


def _room(random: RandomEffects, columns: int, rows: int) -> Room:
    terms, levels = len(random.u), random.parents.shape[1]
    by_level = np.zeros((terms + 2, terms, levels))
    (K, L, work), child = np.zeros((2, 3, terms, terms))
    sums = LevelSums(by_level[0], by_level[1], by_level[2:], K, L, work, np.zeros(terms))
    A, cross = np.zeros((2, terms, *random.u.shape)), np.zeros((columns, *random.u.shape))
    residual, roots, ones, spare = padded(4, rows)
    roots[: len(random.offset)] = ones[:] = 1
    return Room(sums, A, cross, residual, roots, ones, spare, np.empty(columns), child)


def _covariance(blocks: Sequence[RandomBlock], terms: int) -> Covariance:
    densities = np.full((len(blocks), terms), np.array(tuple(density_of(1.0)), DENSITY))
    partials, shapes = np.zeros((2, len(blocks), terms, terms))
    for f, block in enumerate(blocks):
        densities[f, : block.shape[1]] = [tuple(density_of(x)) for x in block.scales.values()]
        for pair, law in zip(block.grouping.pairs, block.partials.values(), strict=True):
            shapes[f, *pair], partials[f, *pair] = (law.a, 0) if isinstance(law, Beta) else (0, law)
    return Covariance(np.ones(densities.shape), partials, densities, shapes)


def _nested(blocks: Sequence[RandomBlock]) -> list[tuple[int, int, Ints]]:
    """Return each factor with one that is nested in it, and the parent of each of its levels."""
    pairs = []
    by_size = sorted(range(len(blocks)), key=lambda f: blocks[f].shape[0])
    for outer, inner in combinations(by_size, 2):
        parent = np.full(blocks[inner].shape[0], -1)
        rows = blocks[inner].values.any(axis=1) | blocks[outer].values.any(axis=1)
        children, parents = blocks[inner].level[rows], blocks[outer].level[rows]
        parent[children] = parents
        if (parent[children] == parents).all():
            pairs.append((outer, inner, parent))
    return pairs
