"""Plots as PNG bytes. They are drawn without pyplot, which would choose a backend."""

import io
import warnings
from collections.abc import Callable, Mapping
from itertools import cycle
from typing import TYPE_CHECKING

from bayesreg import internal
from bayesreg.errors import warn
from bayesreg.plots import style
from bayesreg.plots.effects import MOST_NAMED
from bayesreg.results import Path, Posterior

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Narrow, so that the letters can still be read when a phone shrinks the figure.
_WIDTH = 6.4
_DPI = 170


def png(draw: Callable[["Axes"], object], height: float = 4.0) -> bytes:
    from matplotlib.figure import Figure

    figure, stored = Figure(figsize=(_WIDTH, height), layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    with warnings.catch_warnings():
        if style.lacks_letters(figure):
            warn("No installed font has all the letters of the names, so figures show boxes.")
            warnings.simplefilter("ignore", UserWarning)  # matplotlib warns for each letter
        figure.savefig(stored, format="png", dpi=_DPI)
    return stored.getvalue()


def by_term(posterior: Posterior, draw: Callable[["Axes"], object]) -> bytes:
    """A plot with a line for each of the leading terms."""
    return by_level(min(internal.info(posterior).shown().sum(), internal.display.MOST_ROWS), draw)


def by_level(lines: int, draw: Callable[["Axes"], object]) -> bytes:
    """A plot with a line for each of some levels or terms, which are named if they are few."""
    return png(draw, max(2.4, 1.1 + 0.24 * lines) if lines <= MOST_NAMED else 4.0)


def forest(posterior: Posterior) -> bytes:
    return by_term(posterior, lambda ax: posterior.plot(ax, standardized=True))


def path(fits: Path, marks: Mapping[str, float]) -> bytes:
    """`marks` names the lambdas that get an upright line."""

    def draw(ax: "Axes") -> None:
        fits.plot(ax, standardized=True)
        for (name, lam), dashes in zip(marks.items(), cycle(["--", ":"])):
            ax.axvline(lam, color=style.INK, lw=1, ls=dashes, label=f"{name}: {lam:.3g}")
        if marks:
            ax.legend(frameon=False, fontsize="small", loc="upper left")

    return png(draw)
