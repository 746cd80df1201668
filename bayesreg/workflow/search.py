"""Forward search: add the group that brings the projection closest to the reference."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.workflow.projection import Fit, Projector, Reference

# A column with less of its sum of squares outside the chosen ones adds nothing new.
_DEPENDENT = 1e-10


@dataclass(frozen=True, eq=False)
class Search:
    projector: Projector

    @cached_property
    def always(self) -> Ints:
        """The columns of every submodel: those that the model leaves unpenalised."""
        return np.flatnonzero(self.projector.spec.block.factors == 0)

    @cached_property
    def groups(self) -> dict[str, Ints]:
        """The columns of each part of the formula that may be added."""
        block = self.projector.spec.block
        found: dict[str, list[int]] = {}
        for j in np.flatnonzero(block.factors > 0):
            found.setdefault(block.recipe.groups[block.positions[j]], []).append(int(j))
        return {name: np.array(columns) for name, columns in found.items()}

    def columns(self, chosen: list[str]) -> Ints:
        return np.concatenate([self.always, *(self.groups[name] for name in chosen)])

    def forward(self, reference: Reference, size: int) -> Iterator[tuple[list[str], Fit]]:
        """The chosen groups and their projection, for each size from 0."""
        names, chosen = list(self.groups), list[int]()
        fit = self.projector.fit(reference, self.always)
        yield [], fit
        for _ in range(size):
            gains = self._gains(fit)
            gains[chosen] = -np.inf
            # Copies of a column differ only by rounding, which must not choose among them.
            chosen.append(int(np.argmax(gains >= gains.max() * (1 - 1e-9))))
            order = [names[k] for k in chosen]
            fit = self.projector.fit(reference, self.columns(order), fit)
            yield order, fit

    @cached_property
    def _squares(self) -> Floats:
        return self.projector.X**2

    @cached_property
    def _first(self) -> Ints:
        return np.array([columns[0] for columns in self.groups.values()])

    @cached_property
    def _several(self) -> list[tuple[int, Ints]]:
        return [pair for pair in enumerate(self.groups.values()) if len(pair[1]) > 1]

    def _gains(self, fit: Fit) -> Floats:
        """Each group's score statistic: the fall in a quadratic model of the loss if it is added.

        For least squares that is the fall itself.
        """
        X, spec, loss = self.projector.X, self.projector.spec, fit.problem.loss
        ones = np.ones((len(X), int(spec.recipe.intercept)))
        inside = np.column_stack([ones, np.asarray(fit.problem.X)])
        gains = np.zeros(len(self.groups))
        for r, h in zip(loss.gradient(fit.eta).T, loss.curvature(fit.eta).T, strict=True):
            root = np.sqrt(h)[:, None]
            explained = (root * _basis(root * inside)).T @ X
            pull, total = -r @ X, h @ self._squares
            pull[pull * spec.block.signs < 0] = 0
            left = total - np.sum(explained**2, axis=0)
            own = (pull**2 / np.where(left > _DEPENDENT * total, left, np.inf))[self._first]
            for k, columns in self._several:
                Z, part = root * X[:, columns], explained[:, columns]
                values, vectors = np.linalg.eigh(Z.T @ Z - part.T @ part)
                new = values > _DEPENDENT * total[columns].max()
                own[k] = np.sum((pull[columns] @ vectors[:, new]) ** 2 / values[new])
            gains += own
        return gains


def _basis(X: Floats) -> Floats:
    """Orthonormal columns with the same span."""
    norms = np.maximum(np.linalg.norm(X, axis=0), np.finfo(float).tiny)
    U, singular, _ = np.linalg.svd(X / norms, full_matrices=False)
    return U[:, singular > _DEPENDENT]
