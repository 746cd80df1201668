"""An active-set method for a quadratic with kinks and bounds, on an updated Cholesky factor.

The scheme is that of Osborne, Presnell and Turlach (2000): a Newton step on the terms that are
free to move, cut where one reaches a kink or a bound; when the step is whole, free another.
"""

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import entry_point, helper

EPS = np.finfo(float).eps
RESTING, MOVING, BARRED = 0.0, 1.0, 2.0


@helper
def _forward(L: Floats, x: Floats, size: int) -> None:
    """x = L^-1 x."""
    for i in range(size):
        total = 0.0
        for j in range(i):
            total += L[i, j] * x[j]
        x[i] = (x[i] - total) / L[i, i]


@helper
def _backward(L: Floats, x: Floats, size: int) -> None:
    """x = L'^-1 x."""
    for i in range(size - 1, -1, -1):
        value = x[i] = x[i] / L[i, i]
        for j in range(i):
            x[j] -= L[i, j] * value


@helper
def _append(L: Floats, active: Ints, size: int, G: Floats, term: int, diagonal: float) -> None:
    """Give the factor a last row, for `term`.

    The diagonal is raised by its rounding error. If the column depends on the active ones, the
    step then runs far along the null direction and is cut, which swaps the column for another.
    """
    damping = EPS * (len(G) + 10) * diagonal
    row = L[size]
    for i in range(size):
        row[i] = G[term, active[i]]
    _forward(L, row, size)
    rest = diagonal + damping
    for i in range(size):
        rest -= row[i] * row[i]
    row[size] = np.sqrt(max(rest, damping))
    active[size] = term


@helper
def _remove(L: Floats, active: Ints, size: int, gone: int, cos: Floats, sin: Floats) -> None:
    """Delete a row of the factor, and rotate the later ones back into a triangle."""
    for i in range(gone, size - 1):
        active[i] = active[i + 1]
        for j in range(gone):
            L[i, j] = L[i + 1, j]
        carry = L[i + 1, gone]
        for j in range(gone, i):
            following = L[i + 1, j + 1]
            L[i, j] = cos[j] * carry + sin[j] * following
            carry = cos[j] * following - sin[j] * carry
        L[i, i] = np.sqrt(carry**2 + L[i + 1, i + 1] ** 2)
        cos[i], sin[i] = carry / L[i, i], L[i + 1, i + 1] / L[i, i]


@helper
def _update_resting(
    G: Floats, active: Ints, size: int, state: Floats, change: Floats, g: Floats
) -> None:
    """g += G @ change for the terms that are not active, reading whichever rows are fewer."""
    m = len(g)
    if 2 * size < m:
        for i in range(size):
            j = active[i]
            amount = change[j]
            for other in range(m):
                g[other] += G[j, other] * amount * (state[other] != MOVING)
        return
    for j in range(m):
        change[j] = change[j] if state[j] == MOVING else 0.0
    for j in range(m):
        if state[j] != MOVING:
            total = 0.0
            for other in range(m):
                total += G[j, other] * change[other]
            g[j] += total


@helper
def _stop(side: float, rising: bool, l1: float, lower: float, upper: float) -> float:
    """The kink or bound that a term on this side of 0 meets first."""
    if rising:
        return 0.0 if l1 > 0 and side < 0 else upper
    return 0.0 if l1 > 0 and side > 0 else lower


@entry_point(reorder=True)
def pivot(
    G: Floats,
    L: Floats,
    active: Ints,
    size: int,
    w: Floats,
    g: Floats,
    l1: Floats,
    l2: Floats,
    lower: Floats,
    upper: Floats,
    slack: Floats,
) -> int:
    """Minimise, in place, a quadratic with Hessian G and gradient g at w, plus the penalty.

    L L' is G + diag(l2) on `active[:size]`, and is kept so. Returns the new size. A term is freed
    only if it violates optimality by more than its `slack`.
    """
    m = len(w)
    step, side, state = np.empty(m), np.empty(m), np.empty(m)
    cos, sin, change = np.empty(m), np.empty(m), np.empty(m)
    for j in range(m):
        side[j] = 1.0 if w[j] > 0 else -1.0
        inside = lower[j] < w[j] < upper[j] and (w[j] != 0 or l1[j] == 0)
        state[j] = BARRED if G[j, j] + l2[j] <= 0 else MOVING if inside else RESTING
        step[j] = 0.0
    for i in range(size - 1, -1, -1):
        step[active[i]] = 1.0
        if state[active[i]] != MOVING:
            _remove(L, active, size, i, cos, sin)
            size -= 1
    for j in range(m):
        if state[j] == MOVING and step[j] == 0:
            _append(L, active, size, G, j, G[j, j] + l2[j])
            size += 1

    freed = none = m
    for _ in range(100 + 20 * m):
        for i in range(size):
            j = active[i]
            step[i] = -(g[j] + l2[j] * w[j] + l1[j] * side[j])
        _forward(L, step, size)
        _backward(L, step, size)

        length, blocked, rest = 1.0, none, 0.0
        for i in range(size):
            j = active[i]
            stop = _stop(side[j], step[i] > 0, l1[j], lower[j], upper[j])
            if step[i] != 0 and (stop - w[j]) / step[i] <= length:
                length, blocked, rest = max((stop - w[j]) / step[i], 0.0), i, stop
        for i in range(size):
            j = active[i]
            change[j] = length * step[i]
            # Of an active term's slope, the Newton step leaves the share 1 - length.
            g[j] -= length * (g[j] + l2[j] * w[j] + l1[j] * side[j]) + l2[j] * change[j]
            w[j] = min(max(w[j] + change[j], lower[j]), upper[j])
        _update_resting(G, active, size, state, change, g)

        if blocked != none:
            j = active[blocked]
            w[j] = rest
            # Only rounding turns a term straight back, and it would do so for ever.
            state[j] = BARRED if j == freed and length == 0 else RESTING
            _remove(L, active, size, blocked, cos, sin)
            size -= 1
            continue

        freed, best = none, 0.0
        for j in range(m):
            if state[j] == RESTING:
                slope = g[j] + l2[j] * w[j]
                rising = slope + (l1[j] if w[j] >= 0 else -l1[j]) < 0
                side[j] = 1.0 if w[j] > 0 or (w[j] == 0 and rising) else -1.0
                slope += l1[j] * side[j]
                gain = -slope * (w[j] < upper[j]) if rising else slope * (w[j] > lower[j])
                if gain > slack[j] and gain * gain > best * (G[j, j] + l2[j]):
                    freed, best = j, gain * gain / (G[j, j] + l2[j])
        if freed == none:
            break
        _append(L, active, size, G, freed, G[freed, freed] + l2[freed])
        state[freed] = MOVING
        size += 1
    return size
