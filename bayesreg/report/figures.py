"""Plots as the bytes of an image. They are drawn without pyplot, which would choose a backend."""

import io
import warnings
from collections.abc import Callable, Mapping
from itertools import cycle
from typing import TYPE_CHECKING

from bayesreg.errors import warn
from bayesreg.plots import fonts, style
from bayesreg.plots.effects import MOST_NAMED
from bayesreg.results import Path

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Draw = Callable[["Axes"], object]
# Narrow, so that the letters can still be read when a phone shrinks the figure.
_WIDTH = 6.4
_DPI = 170
_MOST_POINTS = 5000


def png(draw: Draw, height: float = 4.3) -> bytes:
    figure = _figure(draw, height)
    if not fonts.cover(figure):
        warn("No installed font has all the letters of the names, so image files show boxes.")
    return _saved(figure, "png")


def svg(draw: Draw, height: float = 4.3) -> bytes:
    """The text stays text, for the reader's browser to draw in whichever font has its letters."""
    import matplotlib as mpl

    figure = _figure(draw, height)
    for ax in figure.axes:
        points = sum(len(line.get_path()) for line in ax.lines)
        points += sum(len(path) for many in ax.collections for path in many.get_paths())
        for artist in (*ax.lines, *ax.collections):
            artist.set_rasterized(points > _MOST_POINTS)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bayesreg"}):
        return _saved(figure, "svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))


def height_of(lines: int) -> float:
    """Return that of a plot with a line for each of some terms or levels, if they are named."""
    return max(2.6, 1.5 + 0.2 * lines) if lines <= MOST_NAMED else 4.3


def path(fits: Path, marks: Mapping[str, float]) -> Draw:
    """`marks` names the lambdas that get an upright line."""

    def draw(ax: "Axes") -> None:
        fits.plot(ax, standardized=True)
        for (name, lam), dashes in zip(marks.items(), cycle(["--", ":"])):
            label = f"{name}: {lam:.3g}"
            ax.axvline(lam, color=style.INK, lw=1, ls=dashes, label=label, clip_on=False)
        if marks:
            style.legend(ax)

    return draw


def _figure(draw: Draw, height: float) -> "Figure":
    from matplotlib.figure import Figure

    draw((figure := Figure(figsize=(_WIDTH, height), layout="constrained")).subplots())
    return figure


def _saved(figure: "Figure", kind: str, **options: object) -> bytes:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(stored := io.BytesIO(), format=kind, dpi=_DPI, **options)  # type: ignore[arg-type]
    return stored.getvalue()
