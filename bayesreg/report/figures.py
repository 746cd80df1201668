"""Plots as the bytes of an image. They are drawn without pyplot, which would choose a backend."""

import io
import warnings
from collections.abc import Callable, Mapping
from itertools import cycle
from typing import TYPE_CHECKING

from bayesreg.errors import warn
from bayesreg.plots import fonts, style
from bayesreg.results import Path

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Draw = Callable[["Axes"], object]
# On a page they are narrow, so that the letters can still be read on a phone.
_WIDTH, _PAGE_WIDTH, _PAGE_FONT = 6.4, 5.0, 11.5
_DPI = 170
_MOST_POINTS = 5000


def png(draw: Draw, height: float = 4.3) -> bytes:
    figure = _figure(draw, _WIDTH, height)
    if not fonts.cover(figure):
        warn("No installed font has all the letters of the names, so image files show boxes.")
    return _saved(figure, "png")


def svg(draw: Draw, height: float = 4.3) -> bytes:
    """The text stays text, for the reader's browser to draw in whichever font has its letters."""
    import matplotlib as mpl

    settings = {"svg.fonttype": "none", "svg.hashsalt": "bayesreg", "font.size": _PAGE_FONT}
    with mpl.rc_context(settings):
        figure = _figure(draw, _PAGE_WIDTH, height)
        for ax in figure.axes:
            points = sum(len(line.get_path()) for line in ax.lines)
            points += sum(len(path) for many in ax.collections for path in many.get_paths())
            for artist in (*ax.lines, *ax.collections):
                artist.set_rasterized(points > _MOST_POINTS)
        return _saved(figure, "svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))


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


def _figure(draw: Draw, width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), layout="constrained", gid=style.OWN)
    draw(figure.subplots())
    return figure


def _saved(figure: "Figure", kind: str, **options: object) -> bytes:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(stored := io.BytesIO(), format=kind, dpi=_DPI, **options)  # type: ignore[arg-type]
    return stored.getvalue()
