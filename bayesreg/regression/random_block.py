"""Random effects: a Gaussian block on a factor's indicators, which are never written out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array, kron

from bayesreg import hyper
from bayesreg.arrays import Floats, Ints, Records, Traced
from bayesreg.formula import Design, Grouping
from bayesreg.formula.names import site
from bayesreg.hyper import HalfT, Setting
from bayesreg.priors import LKJ
from bayesreg.priors.mixture import Beta
from bayesreg.regression.structures import Autoregression, Known, covariance_of


@dataclass(frozen=True, eq=False)
class RandomBlock:
    """Row i has `values[i] @ u[level[i]]` in its eta, and each level's u is N(0, root root').

    The levels are independent, unless they have a `structure`. Its rho is among the `partials`.
    u has shape (levels, q), or with k classes a row for each of them at every level.
    Like w it is standardised: in the user's units it is `u @ to_user.T`.
    The root follows from q `scales` and from a partial correlation for each of the grouping's
    pairs. Both are held under the names of their sites, and each is a number or a hyperprior.
    """

    grouping: Grouping
    level: Ints
    values: Floats
    to_user: Floats
    scales: dict[str, Setting]
    partials: dict[str, Beta | float]
    classes: int = 1
    predictor: tuple[int, int] = (0, 1)  # the position of its own, and the number of them
    structure: Known | Autoregression | None = None

    @classmethod
    def of(
        cls, grouping: Grouping, rows: Design, stated: Mapping[str, Any], eta_sd: float
    ) -> "RandomBlock":
        """`stated` has the user's priors, by an sd's label or by the grouping's name.

        A default sd is half-t(3, eta_sd) for a term with a root mean square of 1. Where an
        intercept has correlated slopes, the defaults are for its effect at their means, so they
        depend on neither the units nor the origin of a slope. A stated sd is in the user's terms.
        """
        Z: Any = rows.Z
        weights, names = rows.weights, rows.recipe.predictor_names
        eta_sd = (1.0 if grouping.predictor else eta_sd) / grouping.variance**0.5
        raw, sets = Z[grouping.name]["values"], np.array(grouping.sets)
        given = [getattr(stated.get(grouping.label(j)), "scale", None) for j in range(len(sets))]
        default = np.array([scale is None for scale in given])
        to_user, centred = np.eye(len(sets)), np.flatnonzero(sets == 0)[1:]
        if grouping.intercept and default[sets == 0].all():
            to_user[0, centred] = -np.average(raw, 0, weights)[centred]
        size = np.sqrt(np.average((raw @ to_user) ** 2, 0, weights))
        to_user /= np.where(default & (size > 0), size, 1.0)
        scales = {
            site("scale", grouping.label(j)): HalfT(3.0, eta_sd) if scale is None else scale
            for j, scale in enumerate(given)
        }
        lkj = stated.get(grouping.name, LKJ())
        partials: dict[str, Beta | float] = {
            site("partial", grouping.label(i, j)): lkj.partial(
                np.sum(sets == sets[j]), np.sum(sets[:j] == sets[j])
            )
            for i, j in grouping.pairs
        }
        place = len(rows.recipe.responses), (names.index(grouping.predictor), len(names))
        structure: Known | Autoregression | None = None
        if grouping.clock:
            partials[site("partial", grouping.name)] = Beta(1.0, 1.0)
            structure = Autoregression.of(grouping)
        elif K := covariance_of(grouping, dict(stated)):
            structure = Known(K.root(grouping.levels))
        level = Z[grouping.name]["level"]
        return cls(grouping, level, raw, to_user, scales, partials, *place, structure).on(Z)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of u."""
        return len(self.grouping.levels) * self.classes, len(self.scales)

    @property
    def size(self) -> int:
        """The number of columns in Z."""
        return len(self.grouping.levels) * len(self.scales)

    @property
    def site(self) -> str:
        return self.grouping.site

    @property
    def learned(self) -> list[str]:
        scales = [name for name, setting in self.scales.items() if hyper.is_learned(setting)]
        return scales + [name for name, law in self.partials.items() if isinstance(law, Beta)]

    @property
    def entries(self) -> list[tuple[int, int]]:
        """The place of each of the `partials` in a matrix. Rho has the first on its diagonal."""
        return [(0, 0)] if self.grouping.clock else self.grouping.pairs

    @property
    def rho(self) -> Traced:
        return next(iter(self.partials.values())) if self.grouping.clock else 0.0

    def on(self, Z: Records) -> "RandomBlock":
        """Return the block on other rows. One without weight may have a level that was not seen."""
        own, (position, count) = Z[self.grouping.name], self.predictor
        values = np.kron(np.eye(count)[:, [position]], own["values"] @ self.to_user)
        return replace(self, level=np.tile(own["level"].clip(0), count), values=values)

    def fixed(self, values: Mapping[str, Any]) -> "RandomBlock":
        """Return the block with those of its scales and partial correlations set."""
        scales = {name: values.get(name, old) for name, old in self.scales.items()}
        partials = {name: values.get(name, old) for name, old in self.partials.items()}
        return replace(self, scales=scales, partials=partials)

    def root(self, xp: Any = np) -> Traced:
        """Return the Cholesky factor of a fixed block's covariance, of shape (..., q, q)."""
        partials: dict[Any, Any] = dict(zip(self.entries, self.partials.values(), strict=True))
        size, entries = len(self.scales), []
        for i, left in enumerate(self.scales.values()):
            for j in range(i):
                entries.append(left * partials.get((i, j), 0.0))
                left = left * xp.sqrt(1 - partials.get((i, j), 0.0) ** 2)
            entries += [left] + [0.0] * (size - i - 1)
        flat = xp.stack(xp.broadcast_arrays(*entries), axis=-1)
        return flat.reshape(*flat.shape[:-1], size, size)

    def statistics(self, xp: Any = np) -> dict[str, Traced]:
        """Return a fixed block's sds and correlations in the user's units, by name."""
        root = self.to_user @ self.root(xp)
        sd = xp.linalg.norm(root, axis=-1)
        unit = root / sd[..., None]
        values = [sd[..., j] for j in range(len(self.scales))]
        values += [(unit[..., i, :] * unit[..., j, :]).sum(-1) for i, j in self.grouping.pairs]
        values += [self.rho] if self.grouping.clock else []
        return dict(zip(self.grouping.statistics, values, strict=True))

    def fit(self, u: Traced) -> Traced:
        """Return Z u, of shape (rows, k)."""
        by_class = u.reshape(-1, self.classes, u.shape[1])[self.level]
        return (by_class * self.values[:, None]).sum(axis=2)

    def reported(self, u: Traced) -> Traced:
        """Return u in the user's units, of shape (..., levels, q), by any classes."""
        u = u @ self.to_user.T
        if self.classes == 1:
            return u
        return u.reshape(*u.shape[:-2], -1, self.classes, u.shape[-1]).mT

    def coloured(self, z: Traced, xp: Any) -> Traced:
        """Return a fixed block's u from standard normals of its shape."""
        if self.structure:
            z = self.structure.coloured(z.reshape(-1, self.classes), self.rho).reshape(z.shape)
        return z @ self.root(xp).T

    def spread(self, root: Floats | None = None) -> csr_array:
        """Return the matrix that does the same for one class, flattened, and with any `root`."""
        levels = len(self.grouping.levels)
        L = self.structure.root(self.rho) if self.structure else eye_array(levels)
        return csr_array(kron(L, csr_array(self.root() if root is None else root), "coo"))

    def effects(self, v: Floats, spread: csr_array) -> Floats:
        """Return u from v, of shape (size, classes), or of any draws on a third axis."""
        u = spread @ v.reshape(self.size, -1)
        u = u.reshape(len(self.grouping.levels), self.shape[1], self.classes, -1)
        return u.transpose(3, 0, 2, 1).reshape(*v.shape[2:], *self.shape)

    def indicators(self) -> csr_array:
        """Return Z, for one class's u, flattened."""
        size, rows = len(self.scales), len(self.level)
        columns = (self.level[:, None] * size + np.arange(size)).ravel()
        arrays = self.values.ravel(), columns, size * np.arange(rows + 1)
        return csr_array(arrays, (rows, self.size))
