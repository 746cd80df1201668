"""The whitening of random effects, which follows their sds and correlations.

Take the likelihood to be normal. Theta is placed first, then the factors from the coarsest to the
finest, each given those before it and with those after it integrated out. To keep that cheap, each
sees the rows only through a few fixed, orthonormal combinations of them. The noise of those is
sigma^2 I plus a term that is linear in each later factor's covariance, by a fixed `overlap`.
With one factor, each level's effects are then exactly standard normal given theta.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax.scipy.linalg import solve_triangular
from scipy import sparse

from bayesreg.arrays import Floats, Traced
from bayesreg.regression import Regression
from bayesreg.regression.random_block import RandomBlock
from bayesreg.regression.working import factorised


class Levels(NamedTuple):
    """What the rows say about each level of one factor: Q'Z = R, for orthonormal Q by level."""

    basis: Floats  # (rows, q): Q, times the root of each row's curvature
    R: Floats  # (levels, q, q)
    overlaps: list[Floats | None]  # by factor: (levels, q, q, its q, its q) if it is placed later


class EffectsMap(NamedTuple):
    """The map from standard normals to every factor's u."""

    working: Floats  # the working response, of shape (rows, 1)
    factors: list[Levels]
    overlaps: list[Floats]  # of theta's combinations of the rows
    noise_root: Floats  # of those combinations, over sigma, at the estimated covariances

    @classmethod
    def of(
        cls, dense: Regression, eta: Floats, noise: dict[str, Any], roots: list[Floats]
    ) -> tuple["EffectsMap", Floats]:
        """Return the map near this eta, and the rows [A t] that theta has at these `roots`."""
        h, working = dense.likelihood.working(eta, noise)
        weight, roots = np.sqrt(h), [root / noise.get("sigma", 1.0) for root in roots]
        Zs = [block.indicators().multiply(weight).tocsr() for block in dense.random]
        pairs = zip(dense.random, roots, strict=True)
        W = sparse.hstack([x.indicators() @ x.spread(root) for x, root in pairs]).multiply(weight)
        A = weight * np.asarray(dense.X)
        # These combinations lose nothing about theta at the estimates: they are those of GLS.
        Q = A - W @ factorised(W.T @ W, [block.size for block in dense.random]).solve(W.T @ A)
        Q = scipy.linalg.orth(Q / np.linalg.norm(Q, axis=0).clip(1e-300))
        overlaps = []
        for block, Z in zip(dense.random, Zs, strict=True):
            shared = (Z.T @ Q).reshape(*block.shape, -1)
            overlaps.append(np.einsum("lai,lbj->ijab", shared, shared, optimize=True))
        noise_root = np.linalg.cholesky(_noise(len(Q.T), overlaps, roots, np))
        rows = np.linalg.solve(noise_root, Q.T @ np.column_stack([A, weight * working]))
        order = _order(dense.random)
        factors = [
            _levels(block, weight, dense.random, Zs, order[order.index(f) + 1 :])
            for f, block in enumerate(dense.random)
        ]
        return cls(working, factors, overlaps, noise_root), rows

    def reweight(self, rows: Traced, roots: list[Traced], sigma: Traced) -> Traced:
        """Return theta's rows at these roots, from those at the estimated ones."""
        noise = _noise(len(rows), self.overlaps, [root / sigma for root in roots], jnp)
        return solve_triangular(jnp.linalg.cholesky(noise), self.noise_root @ rows, lower=True)

    def __call__(
        self, z: list[Traced], fit: Traced, dense: Regression, roots: list[Traced], sigma: Traced
    ) -> tuple[list[Traced], Traced]:
        """Return each u, and the log of its prior density times the Jacobian. `fit` is X theta."""
        effects, total, roots = list(z), 0.0, [root / sigma for root in roots]
        for f in _order(dense.random):
            block, (basis, R, overlaps) = dense.random[f], self.factors[f]
            seen = jax.ops.segment_sum(basis * (self.working - fit), block.level, block.shape[0])
            rows = jnp.concatenate([R @ roots[f], seen[..., None] / sigma], axis=-1)
            if any(overlap is not None for overlap in overlaps):
                rows = _solve(_cholesky(_noise(len(R[0]), overlaps, roots, jnp)), rows)
            gram = rows[..., :-1].mT @ rows
            L = _cholesky(jnp.eye(len(R[0])) + gram[..., :-1])
            v = _solve(L, z[f][..., None] + _solve(L, gram[..., -1:]), transposed=True)[..., 0]
            total -= jnp.sum(v**2) / 2 + jnp.log(jnp.diagonal(L, 0, -2, -1)).sum()
            effects[f] = sigma * v @ roots[f].T
            fit = fit + block.fit(effects[f])
        return effects, total


def _order(blocks: Sequence[RandomBlock]) -> list[int]:
    return sorted(range(len(blocks)), key=lambda f: blocks[f].shape[0])


def _levels(
    block: RandomBlock,
    weight: Floats,
    blocks: Sequence[RandomBlock],
    Zs: list[Any],
    later: list[int],
) -> Levels:
    (levels, size), values = block.shape, block.values * weight
    gram = np.zeros((levels, size, size))
    np.add.at(gram, block.level, values[:, :, None] * values[:, None, :])
    squares, V = np.linalg.eigh(gram)
    lengths = np.sqrt(np.where(squares > 1e-12 * squares[:, -1:], squares, np.inf))
    basis = np.einsum("ia,iab->ib", values, (V / lengths[:, None])[block.level])
    Q = replace(block, values=basis).indicators()
    overlaps: list[Floats | None] = [None] * len(blocks)
    for g in later:
        shared, q = (Q.T @ Zs[g]).tocsr(), blocks[g].shape[1]
        parts = [shared[i::size, a::q] for i in range(size) for a in range(q)]
        sums = np.array([[x.multiply(y).sum(axis=1) for y in parts] for x in parts])
        overlaps[g] = sums.reshape(size, q, size, q, levels).transpose(4, 0, 2, 1, 3)
    return Levels(basis * weight, (V * np.nan_to_num(lengths, posinf=0)[:, None]).mT, overlaps)


def _noise(size: int, overlaps: Sequence[Any], roots: list[Traced], xp: Any) -> Traced:
    """Return the covariance, over sigma^2, of combinations with these overlaps."""
    pairs = zip(overlaps, roots, strict=True)
    return xp.eye(size) + sum(xp.tensordot(x, root @ root.T) for x, root in pairs if x is not None)


def _cholesky(matrices: Traced) -> Traced:
    """Most factors have one term, and LAPACK would be called for each level."""
    return jnp.sqrt(matrices) if matrices.shape[-1] == 1 else jnp.linalg.cholesky(matrices)


def _solve(L: Traced, right: Traced, transposed: bool = False) -> Traced:
    return right / L if L.shape[-1] == 1 else solve_triangular(L, right, int(transposed), True)
