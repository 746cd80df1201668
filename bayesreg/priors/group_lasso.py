"""The group-lasso prior, whose mode keeps or drops whole groups."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.errors import InputError, listing
from bayesreg.priors.block import Block
from bayesreg.priors.mixture import Chi, Mixture
from bayesreg.priors.norm import NormPrior
from bayesreg.proximal import GroupL2, Penalty


@dataclass(frozen=True)
class GroupLasso(NormPrior):
    """R(w) is the sum over groups of sqrt(size) norm(w_group).

    `groups` is a label for each term, or a dict of labels by term or group. A term without a
    label stays in its part of the formula, so by default a factor's columns are one group.
    """

    groups: Any = None

    selects = True
    description = "pulls a group of terms, such as a factor's levels, towards zero as a whole."
    equation = "p(w) ∝ exp(-Σ √size ‖w_group‖ / scale)"

    def resolve(self, block: Block) -> Self:
        labels = block.labels(self.groups)
        uneven = block.factors != _by_group(block.factors, labels)[labels]
        if uneven.any():
            terms = block.take(np.isin(labels, labels[uneven])).terms
            raise InputError(
                f"A group has one penalty factor, but they differ among {listing(terms)}."
            )
        return super().resolve(block)

    def penalty(self, block: Block) -> Penalty:
        return GroupL2(block.labels(self.groups), block.factors, block.signs)

    def mixture(self, block: Block) -> Mixture:
        """After Kyung, Gill, Ghosh and Casella (2010)."""
        labels, _, rates = self._groups(block)
        return Mixture(self.scale, self.relative, rates[labels], Chi(), groups=labels, by_term=True)

    def norm(self, w: Traced, block: Block) -> Traced:
        import jax.numpy as jnp

        labels, sizes, rates = self._groups(block)
        squares = jnp.zeros(len(sizes)).at[labels].add(jnp.sum(w**2, axis=1))
        return rates @ jnp.sqrt(squares)

    def scale_for(self, sd: float, block: Block) -> float:
        """At scale 1, each coefficient in a group of d has variance 1 + 1 / d."""
        sizes = self._groups(block)[1]
        return sd / (1 + len(sizes) / sizes.sum()) ** 0.5

    def unit_sd(self, block: Block) -> Traced:
        return block.spread(1 / block.factors)

    def direction(self, key: Traced, block: Block) -> Traced:
        """Each group is a uniform direction times a Gamma(size, rate) length."""
        import jax
        import jax.numpy as jnp

        labels, sizes, rates = self._groups(block)
        first, second = jax.random.split(key)
        z = jax.random.normal(first, (block.size, len(block.recipe.responses)))
        norms = jnp.sqrt(jnp.zeros(len(sizes)).at[labels].add(jnp.sum(z**2, axis=1)))
        return z * (jax.random.gamma(second, sizes) / rates / norms)[labels, None]

    def _groups(self, block: Block) -> tuple[Ints, Floats, Floats]:
        labels = block.labels(self.groups)
        sizes = np.bincount(labels) * float(len(block.recipe.responses))
        return labels, sizes, np.sqrt(sizes) * _by_group(block.factors, labels)


def _by_group(values: Floats, labels: Ints) -> Floats:
    """The value of each group's first term."""
    return values[np.unique(labels, return_index=True)[1]]
