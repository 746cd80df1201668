"""Forward search: add the group that brings the projection closest to the reference."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.priors.block import REST
from bayesreg.workflow.projection import ProjectedFit, Projector, Reference

# A column with less of its sum of squares outside the chosen ones adds nothing new.
_DEPENDENT = 1e-10


@dataclass(frozen=True, eq=False)
class Search:
    """With `heredity`, an interaction enters only after its lower-order parts."""

    projector: Projector
    heredity: bool = True

    @cached_property
    def always(self) -> Ints:
        """The columns of every submodel: the intercept, and terms singled out for a flat prior."""
        blocks, first = self.projector.regression.blocks, self.projector.regression.units.first
        flat = (
            b.columns for b in blocks if b.key != REST and not (b.prior.has_lambda or b.predictor)
        )
        return np.sort(np.hstack([np.arange(first), *flat]))

    @cached_property
    def groups(self) -> dict[str, Ints]:
        """The columns of each part of the formula that may be added."""
        units, groups = self.projector.regression.units, self.projector.regression.recipe.groups
        members: dict[str, list[int]] = {}
        for j in np.setdiff1d(np.flatnonzero(units.by_column(units.in_mean)), self.always):
            members.setdefault(groups[units.kept[j - units.first]], []).append(int(j))
        return {name: np.array(columns) for name, columns in members.items()}

    def columns(self, chosen: list[str]) -> Ints:
        return np.concatenate([self.always, *(self.groups[name] for name in chosen)])

    def forward(self, reference: Reference, size: int) -> Iterator[tuple[list[str], ProjectedFit]]:
        """The chosen groups and their projection, for each size from 0."""
        names, chosen = list(self.groups), list[int]()
        fit = self.projector.fit(reference, self.always)
        yield [], fit
        for _ in range(size):
            chosen.append(self._next(fit, set(chosen)))
            order = [names[k] for k in chosen]
            fit = self.projector.fit(reference, self.columns(order), fit)
            yield order, fit

    def _next(self, fit: ProjectedFit, chosen: set[int]) -> int:
        """Return the group to add: the best, or else the best of its missing parents.

        A group is scored together with its missing parents, per group added, so that a strong
        interaction draws in parents that are weak on their own.
        """
        missing, joint = {}, {}
        for k, parents in self._parents.items():
            if absent := sorted(parents - chosen):
                missing[k], joint[k] = absent, [c for j in (*absent, k) for c in self._members[j]]
        gains = self._gains(fit, self._several | joint)
        gains[list(missing)] /= [1 + len(absent) for absent in missing.values()]
        gains[list(chosen)] = -np.inf
        best = _first_largest(gains)
        ready = [k for k in missing.get(best, [best]) if k not in missing]
        return ready[_first_largest(gains[ready])]

    @cached_property
    def _parents(self) -> dict[int, set[int]]:
        """By position among the groups. A parent that is unpenalised or constant is not one."""
        at = {name: k for k, name in enumerate(self.groups)}
        parents = self.projector.regression.recipe.parents if self.heredity else {}
        return {at[k]: {at[j] for j in of_k if j in at} for k, of_k in parents.items() if k in at}

    @cached_property
    def _squares(self) -> Floats:
        return self.projector.X**2

    @cached_property
    def _members(self) -> list[list[int]]:
        return [columns.tolist() for columns in self.groups.values()]

    @cached_property
    def _first(self) -> Ints:
        return np.array([columns[0] for columns in self._members])

    @cached_property
    def _several(self) -> dict[int, list[int]]:
        return {k: columns for k, columns in enumerate(self._members) if len(columns) > 1}

    def _gains(self, fit: ProjectedFit, several: dict[int, list[int]]) -> Floats:
        """Each group's score statistic: the fall in a quadratic model of the loss if it is added.

        For least squares that is the fall itself. `several` has the sets of two or more columns.
        """
        X, loss = self.projector.X, fit.problem.loss
        inside, gains = np.asarray(fit.problem.X), np.zeros(len(self.groups))
        slopes = (f(fit.eta).reshape(len(X), -1).T for f in (loss.gradient, loss.curvature))
        for r, h in zip(*slopes, strict=True):
            root = np.sqrt(h)[:, None]
            explained = (root * _basis(root * inside)).T @ X
            pull, total = -r @ X, h @ self._squares
            pull[pull * self.projector.signs < 0] = 0
            left = total - np.sum(explained**2, axis=0)
            singles = (pull**2 / np.where(left > _DEPENDENT * total, left, np.inf))[self._first]
            norms = np.sqrt(np.where(total > 0, total, 1))
            for width in set(map(len, several.values())):
                batch = [k for k, columns in several.items() if len(columns) == width]
                sets = np.array([several[k] for k in batch])
                Z, part, norm = X.T[sets] * root.T, explained.T[sets], norms[sets]
                gram = Z @ Z.swapaxes(1, 2) - part @ part.swapaxes(1, 2)
                values, vectors = np.linalg.eigh(gram / norm[:, None] / norm[..., None])
                along = np.einsum("ki,kij->kj", pull[sets] / norm, vectors)
                singles[batch] = np.sum(along**2 / np.where(values > _DEPENDENT, values, np.inf), 1)
            gains += singles
        return gains


def _first_largest(gains: Floats) -> int:
    """Copies of a column differ only by rounding, which must not choose among them."""
    return int(np.argmax(gains >= gains.max() * (1 - 1e-9)))


def _basis(X: Floats) -> Floats:
    """Orthonormal columns with the same span."""
    norms = np.maximum(np.linalg.norm(X, axis=0), np.finfo(float).tiny)
    U, singular, _ = np.linalg.svd(X / norms, full_matrices=False)
    return U[:, singular > _DEPENDENT]
