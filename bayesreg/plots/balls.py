"""Two coefficients in the plane. Each outline is an array with a row for each point."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.plots import style
from bayesreg.plots.fonts import with_fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The view holds this much of an open ball, in units of the distance to the points marked.
_MOST_BALL = 3


@with_fonts
def geometry(
    ball: Floats,
    contours: Sequence[Floats],
    touching: Floats,
    mode: Floats,
    least_squares: Floats,
    ax: "Axes | None",
    *,
    labels: Sequence[str],
    colour: str,
) -> "Axes":
    """The constraint's ball, the loss's contours, and the one of them that touches it."""
    fresh, ax = ax is None, style.axes(ax, height=5.5)
    for contour in contours:
        ax.fill(*contour.T, fill=False, color="#DDDDDD", lw=1)
    ax.axhline(0, color=style.GREY, lw=0.8)
    ax.axvline(0, color=style.GREY, lw=0.8)
    ax.fill(*ball.T, fc=(colour, 0.3), ec=colour, lw=2, label="within budget")
    ax.fill(*touching.T, fill=False, color=style.INK, lw=1.5, label="equal loss")
    ax.plot(*least_squares, "+", color=style.INK, ms=12, mew=2, label="least squares")
    ax.plot(*mode, "o", color=style.VERMILION, mec="white", ms=9, label="mode")
    _frame(ax, np.array([mode, least_squares, (0, 0)]), ball)
    ax.set_xlabel(style.wrapped(labels[0], 40), **style.plain())
    ax.set_ylabel(style.wrapped(labels[1], 40), **style.plain())
    # Several such plots in the caller's figure would share one legend.
    if fresh:
        ax.legend(frameon=True, edgecolor="none", fontsize="small", loc="best")
    return ax


def _frame(ax: "Axes", marked: Floats, ball: Floats) -> None:
    """A square with equal units, so that a circle looks like one."""
    reach = _MOST_BALL * (np.abs(marked).max() or 1.0)
    points = np.concatenate([marked, ball[np.abs(ball).max(axis=1) <= reach]])
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    half = 0.7 * (np.ptp(points, axis=0).max() or 1.0)
    (left, bottom), (right, top) = middle - half, middle + half
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
