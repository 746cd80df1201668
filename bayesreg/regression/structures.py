"""How the effects of a factor's levels depend on each other.

Their covariance is a scale squared times K = L L', so they are L times independent normals, and
their penalty is ridge on those. L is known, or is an autoregression's.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from bayesreg.arrays import Floats, Traced
from bayesreg.errors import InputError
from bayesreg.formula import Design, Grouping
from bayesreg.priors.covariance import Covariance


@dataclass(frozen=True, eq=False)
class Known:
    matrix: Floats

    def root(self, rho: float) -> Any:
        return self.matrix

    def coloured(self, z: Traced, rho: Traced) -> Traced:
        """Return effects with the covariance K, from standard normals of shape (levels, ...)."""
        return self.matrix @ z


@dataclass(frozen=True, eq=False)
class Autoregression:
    """Two levels of a series have the correlation rho to the power of the steps between them."""

    gaps: Floats  # from the level before, or 0 at the start of a series

    @classmethod
    def of(cls, grouping: Grouping) -> "Autoregression":
        opens = np.diff(grouping.series, prepend=-1) != 0
        return cls(np.diff(grouping.steps, prepend=0) * ~opens * 1.0)

    def root(self, rho: float) -> Any:
        """Place every second level between its two neighbours, and so on down.

        A level then depends on about log(levels) normals, where the Cholesky factor is full.
        """
        size, ends = len(self.gaps), np.append(self.gaps, 0.0)
        steps, series = ends.cumsum(), (ends == 0).cumsum()
        L = sparse.csr_array((size + 1, size))
        for half in 2 ** np.arange(size.bit_length())[::-1]:
            at = np.arange(half - 1, size, 2 * half)
            sides = np.array([np.where(at >= half, at - half, size), np.minimum(at + half, size)])
            near = np.where(series[sides] == series[at], rho ** np.abs(steps[sides] - steps[at]), 0)
            slopes, sd = between(near)
            mixing = sparse.csr_array(
                (slopes.ravel(), (np.tile(at, 2), sides.ravel())), (size + 1,) * 2
            )
            L = L + mixing @ L + sparse.csr_array((sd, (at, at)), L.shape)
        return L[:size]

    def coloured(self, z: Traced, rho: Traced) -> Traced:
        import jax
        import jax.numpy as jnp

        carried = jnp.where(self.gaps > 0, rho ** self.gaps.clip(1).astype(int), 0.0)[:, None]
        pairs = carried, jnp.sqrt(1 - carried**2) * z
        return jax.lax.scan(
            lambda u, x: (x[0] * u + x[1],) * 2, jnp.zeros_like(pairs[1][0]), pairs
        )[1]


def between(near: Floats) -> tuple[Floats, Floats]:
    """Return a value's slopes on its two neighbours, with which it has these correlations.

    Also return its sd given both. All three have the variance 1.
    """
    left = 1 - near**2
    both = 1 - (near[0] * near[1]) ** 2
    return near * left[::-1] / both, np.sqrt(left[0] * left[1] / both)


def with_known_levels(design: Design, priors: dict[str, Any]) -> Design:
    """Return the design in which a factor also has the other levels of its covariance."""
    groupings = tuple(_extended(x, covariance_of(x, priors)) for x in design.recipe.groupings)
    return design.with_response(design.y, groupings=groupings)


def covariance_of(grouping: Grouping, priors: dict[str, Any]) -> Covariance | None:
    each = (priors.get(grouping.label(j)) for j in range(len(grouping.sets)))
    return next((x.covariance for x in each if x and x.covariance), None)


def _extended(grouping: Grouping, K: Covariance | None) -> Grouping:
    if K is None:
        return grouping
    if len(grouping.sets) > 1 or len(grouping.factors) != 1 or grouping.clock:
        raise InputError(
            f"A covariance is among the levels of one column, for one term, as in (1 | g), and "
            f"{grouping.name!r} is more. For a further term, use a copy of the column."
        )
    if K.labels is None:
        raise InputError(
            f"covariance is matched to the levels of {grouping.name!r} by label. Give a DataFrame "
            "with the levels as its index and its columns."
        )
    [factor], seen = grouping.factors, set(grouping.levels)
    names = (*(factor.levels or ()), *(name for name in K.labels if name not in seen))
    cells = (*grouping.cells[0], *range(len(factor.levels or ()), len(names)))
    factor, variance = replace(factor, levels=names, suffixes=names), K.matrix.diagonal().mean()
    return replace(grouping, factors=(factor,), cells=(cells,), variance=float(variance))
