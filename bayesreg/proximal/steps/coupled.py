"""The exact step for a separable penalty, where the loss ties the responses together."""

import numpy as np

from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.proximal.columns import Columns
from bayesreg.proximal.coupled import CoupledQuadratic
from bayesreg.proximal.penalties.separable import Separable
from bayesreg.proximal.steps.active import ActiveCholesky, ActiveSet

# An entry gets a slot once its gradient is this near to moving it.
_NEARLY = 0.97
_EMPTY = -1


class CoupledActiveSet(ActiveSet):
    """One Gram matrix serves all the responses, with a slot for each entry of w that may move.

    A term is seldom active for every response, so there are far fewer of those than of entries.
    """

    quadratic: CoupledQuadratic

    def __init__(self, quadratic: CoupledQuadratic, penalty: Separable) -> None:
        self.quadratic, self.penalty = quadratic, penalty
        self._entries, self._factor = np.arange(0), ActiveCholesky(np.empty((0, 0)))

    def __call__(self, w: Floats, g: Floats, lam: float, slack: Floats) -> Floats:
        new, g, flat = w.flatten(), g.ravel(), self.penalty.group_norm(w.shape)
        every = Separable(flat.l1, flat.l2, flat.lower, flat.upper)
        self._admit((new != 0) | (np.abs(g) >= _NEARLY * lam * every.l1))
        at, filled = self._entries, self._entries != _EMPTY
        penalty, values = every.restrict(at), np.where(filled, new[at], 0.0)
        penalty.lower[~filled] = penalty.upper[~filled] = 0.0
        self._factor.minimise(values, g[at], penalty, lam, slack.ravel()[at])
        new[at[filled]] = values[filled]
        return new.reshape(w.shape)

    def exchange(self, X: Columns, slots: Ints) -> None:
        self.quadratic.replace(X, slots)
        k = self.quadratic.means.size // X.shape[1]
        self._entries[np.isin(self._entries // k, slots)] = _EMPTY

    def _admit(self, wanted: Bools) -> None:
        """Give each wanted entry a slot: one that is idle if there are enough, or else anew."""
        entries, factor, absent = self._entries, self._factor, wanted.copy()
        absent[entries[entries != _EMPTY]] = False
        if not len(new := np.flatnonzero(absent)):
            return
        idle = (entries == _EMPTY) | ~wanted[entries]
        idle[factor.active[: factor.size]] = False
        if idle.sum() >= len(new):
            slots = np.flatnonzero(idle)[np.argsort(entries[idle] != _EMPTY)][: len(new)]
            entries[slots] = new
            columns = self.quadratic.gram(entries.clip(0), slots)
            factor.G[:, slots], factor.G[slots] = columns, columns.T
            return
        held = np.flatnonzero(wanted)
        held = held[np.argsort(held % (len(wanted) // self.quadratic.X.shape[1]), kind="stable")]
        spare = (0, min(len(held) // 6 + 20, len(wanted) - len(held)))
        self._entries = np.pad(held, spare, constant_values=_EMPTY)
        self._factor = ActiveCholesky(np.pad(self.quadratic.gram(held), spare))
