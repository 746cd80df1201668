"""A penalty for each of several sets of terms, of which lam multiplies only some."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import NamedTuple

import numpy as np

from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.proximal.penalties.base import FreeDirections, Penalty, Screenable
from bayesreg.proximal.penalties.group_norm import GroupNorm
from bayesreg.proximal.penalties.separable import Box, Separable


class Summand(NamedTuple):
    """`weight` times a penalty on `w[terms]`, and also times lam unless it is `fixed`."""

    terms: Ints
    penalty: Penalty
    weight: float = 1.0
    fixed: bool = False


def add_up(summands: Sequence[Summand], size: int) -> Penalty:
    """Return the sum over disjoint sets of `size` terms, in the form with the fastest solver."""
    if len(summands) == 1 and summands[0][2:] == (1.0, False):
        terms, penalty = summands[0][:2]
        if np.array_equal(terms, np.arange(size)):
            return penalty
    screenable = all(isinstance(summand.penalty, Screenable) for summand in summands)
    total = (ScreenableSum if screenable else Sum)(summands, size)
    return total if total.joint or total.fixed else total.separable


class Sum(Penalty):
    """R is the sum of the summands that lam multiplies. `at` adds the fixed ones.

    The separable summands are merged into one penalty on all the terms, and the `joint` ones,
    which tie their terms together, overwrite their own entries of its results.
    """

    def __init__(self, summands: Sequence[Summand], size: int) -> None:
        self.summands, self.size = summands, size
        self.separable = merged = Box().restrict(np.arange(size))
        by_entry = [s.penalty.l1 for s in summands if isinstance(s.penalty, Separable)]
        if responses := max((len(l1) for l1 in by_entry if l1.ndim == 2), default=0):
            merged.l1 = np.zeros((responses, size))
        self.convex = all(summand.penalty.convex for summand in summands)
        self.has_jumps = any(summand.penalty.has_jumps for summand in summands)
        self.joint: list[Summand] = []
        self.fixed: list[Summand] = []
        for summand in summands:
            terms, penalty, weight, fixed = summand
            if fixed and not (isinstance(penalty, Separable) and penalty.only_bounds):
                self.fixed.append(summand)
            elif isinstance(penalty, Separable):
                merged.l1[..., terms], merged.l2[terms] = weight * penalty.l1, weight * penalty.l2
                merged.lower[terms], merged.upper[terms] = penalty.lower, penalty.upper
            else:
                self.joint.append(summand)
        norms = [part.penalty.norm for part in self.joint]
        self.norm = all(norms) and not merged.l2.any() and bool(norms or merged.l1.any())

    def at(self, lam: float) -> tuple[Penalty, float]:
        if lam > 0 and self.convex and not self.fixed:
            return self, lam
        parts = [
            Summand(terms, *penalty.at(weight if fixed else lam * weight))
            for terms, penalty, weight, fixed in self.summands
        ]
        return add_up(parts, self.size), 1.0

    def majoriser(self, w: Floats) -> Penalty:
        parts = [s._replace(penalty=s.penalty.majoriser(w[s.terms])) for s in self.summands]
        return add_up(parts, self.size)

    def jumps(self, w: Floats, g: Floats, h: Floats) -> Floats:
        w = w.copy()
        for terms, penalty, weight, _ in self.joint:
            if penalty.has_jumps:
                w[terms] = penalty.jumps(w[terms], g[terms] / weight, h[terms] / weight)
        return w

    def value(self, w: Floats) -> float:
        joint = (weight * penalty.value(w[terms]) for terms, penalty, weight, _ in self.joint)
        return self.separable.value(w) + sum(joint)

    def prox(self, z: Floats, t: float) -> Floats:
        w = self.separable.prox(z, t)
        for terms, penalty, weight, _ in self.joint:
            w[terms] = penalty.prox(z[terms], t * weight)
        return w

    def violation(self, w: Floats, g: Floats, lam: float, t: float) -> Floats:
        violation = self.separable.violation(w, g, lam, t)
        for terms, penalty, weight, _ in self.joint:
            violation[terms] = penalty.violation(w[terms], g[terms], lam * weight, t)
        return violation

    def flat(self, p: int) -> FreeDirections | None:
        free, level = self.separable.flat(p).terms, None
        for terms, penalty, _, _ in self.joint:
            if (own := penalty.flat(len(terms))) is None:
                return None
            free = np.setdiff1d(free, np.delete(terms, own.terms))
            level = level if own.level is None else terms[own.level]
        return FreeDirections(free, level)

    def dual(self, g: Floats) -> float:
        joint = (penalty.dual(g[terms]) / weight for terms, penalty, weight, _ in self.joint)
        return max([self.separable.dual(g), *joint])

    def restrict(self, terms: Ints) -> Penalty:
        """Return the sum on these terms. One that cannot be screened needs all of its own."""
        place = np.full(self.size, -1)
        place[terms] = np.arange(len(terms))
        parts = []
        for members, penalty, weight, fixed in self.summands:
            inside = np.flatnonzero(place[members] >= 0)
            if len(inside) and isinstance(penalty, Screenable):
                parts.append(
                    Summand(place[members[inside]], penalty.restrict(inside), weight, fixed)
                )
            elif len(inside) == len(members):
                parts.append(Summand(place[members], penalty, weight, fixed))
        return add_up(parts, len(terms))


class ScreenableSum(Sum, Screenable):  # type: ignore[misc]
    """A sum of lassos, ridges, bounds and group lassos."""

    def __init__(self, summands: Sequence[Summand], size: int) -> None:
        super().__init__(summands, size)
        merged = self.separable
        self.l1, self.lower, self.upper = merged.l1.copy(), merged.lower.copy(), merged.upper.copy()
        self._groups = [(t, p, w) for t, p, w, _ in self.joint if isinstance(p, Screenable)]
        for terms, penalty, weight in self._groups:
            self.l1[..., terms] = weight * penalty.l1
            self.lower[terms], self.upper[terms] = penalty.lower, penalty.upper

    def entry(self, g: Floats) -> Floats:
        entry = self.separable.entry(g)
        for terms, penalty, weight in self._groups:
            entry[terms] = penalty.entry(g[terms]) / weight
        return entry

    def support(self, w: Floats) -> Bools:
        support = self.separable.support(w)
        for terms, penalty, _ in self._groups:
            support[terms] = penalty.support(w[terms])
        return support

    def group_norm(self, shape: tuple[int, ...]) -> GroupNorm:
        _, l1, l2, lower, upper = astuple(self.separable.group_norm(shape))
        labels = np.arange(len(l1))
        for terms, penalty, weight in self._groups:
            at = np.arange(len(l1)).reshape(shape)[terms].ravel()
            norm = penalty.group_norm((len(terms), *shape[1:]))
            labels[at] = labels.max() + 1 + norm.labels
            l1[at], lower[at], upper[at] = weight * norm.l1, norm.lower, norm.upper
        return GroupNorm(np.unique(labels, return_inverse=True)[1], l1, l2, lower, upper)
