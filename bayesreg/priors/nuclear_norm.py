"""The nuclear-norm prior, whose mode has low rank."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesreg.arrays import Floats, Traced
from bayesreg.errors import InputError, option
from bayesreg.priors.block import Block
from bayesreg.priors.norm import NormPrior
from bayesreg.proximal import Nuclear, Penalty


@dataclass(frozen=True)
class NuclearNorm(NormPrior):
    """R(W) is the sum of the singular values of W, the matrix of terms by responses."""

    description = "favours a few patterns of coefficients that all the responses share."
    equation = "p(W) ∝ exp(-Σ singular values of W / scale)"

    def resolve(self, block: Block) -> Self:
        if len(block.shape) == 1:
            raise InputError(
                "NuclearNorm needs several responses, as in the formula 'y1 + y2 + y3 ~ .'. "
                f"For one response use {option('GroupLasso()', '--prior group-lasso')}."
            )
        self.check_terms_are_alike(block)
        return super().resolve(block)

    def penalty(self, block: Block) -> Penalty:
        return Nuclear(block.factors[0])

    def refit_basis(self, w: Floats, response: int) -> Floats:
        """Return the mode's left singular vectors, so that a refit keeps its rank."""
        U, singular, _ = np.linalg.svd(w, full_matrices=False)
        return U[:, singular > 1e-10 * singular[0]]

    def norm(self, w: Traced, block: Block) -> Traced:
        import jax.numpy as jnp

        return block.factors[0] * jnp.linalg.svd(w, compute_uv=False).sum()

    def scale_for(self, sd: float, block: Block) -> float:
        return sd / (max(block.shape) + 1) ** 0.5

    def unit_sd(self, block: Block) -> Traced:
        return (max(block.shape) + 1) ** 0.5 / block.factors[0]

    def direction(self, key: Traced, block: Block) -> Traced:
        """Uniform singular vectors, and singular values s drawn by rejection.

        For m >= k their density is exp(-sum s) prod s^(m - k) prod |s_i - s_j| (s_i + s_j).
        Without the last factor that is the law of a Wishart matrix's eigenvalues, and among
        values with a given sum that factor is largest when all are equal.
        """
        import jax
        import jax.numpy as jnp

        k, m = sorted(block.shape)
        first, second = np.triu_indices(k, 1)

        def propose(state: Traced) -> Traced:
            key, for_values, for_test = jax.random.split(state[0], 3)
            s = jnp.linalg.svd(jax.random.normal(for_values, (2 * m - k + 1, k)))[1] ** 2
            chance = jnp.prod((s[first] + s[second]) / (2 * s.mean()))
            return key, s, jax.random.uniform(for_test) < chance

        key, for_vectors, for_order = jax.random.split(key, 3)
        _, s, _ = jax.lax.while_loop(lambda state: ~state[2], propose, (key, jnp.ones(k), False))
        U, _, Vt = jnp.linalg.svd(jax.random.normal(for_vectors, block.shape), full_matrices=False)
        return (U * jax.random.permutation(for_order, s)) @ Vt
