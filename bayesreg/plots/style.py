"""The look that all plots share. It is set on each artist, never in matplotlib's settings."""

import re
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from functools import partial
from textwrap import fill
from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Blue, vermilion and sky, of Okabe and Ito's palette, are the mean, the mode and the interval.
BLUE, VERMILION, SKY, INK, GREY = "#0072B2", "#D55E00", "#56B4E9", "#222222", "#999999"
_MUTED = ("#332288", "#8C5A2B", "#00666E", "#C2A385", "#6F7F99", "#5C6B1F")
COLOURS = (BLUE, VERMILION, INK, SKY, *_MUTED)
# A path often stands beside a forest plot, so its terms take those three colours last.
TERMS = (*_MUTED, INK, SKY, BLUE, VERMILION)
# These are reserved: whatever is drawn in one of them belongs to that prior.
PRIORS = {
    "Gaussian": "#009E73",
    "Laplace": "#E69F00",
    "ElasticNet": "#9467E0",
    "Bridge": "#E7298A",
    "Horseshoe": "#CC79A7",
    "SpikeSlab": "#A3142E",
    "GeneralizedDoublePareto": "#1F4FFF",
}
# Names that take the colours of `TERMS` in this order, whichever model they are in.
FIXED_TERMS: ContextVar[tuple[str, ...]] = ContextVar("fixed_terms", default=())
BAND_OPACITY = 0.15
# The mark of a figure that was made for one plot, which may then set its height.
OWN = "bayesreg"
# Lines past this many would hide one another, and only make the file larger.
MOST_LINES = 200
_MOST_LINES_OF_A_NAME = 8


def axes(ax: "Axes | None", height: float = 4.5) -> "Axes":
    """The caller's Axes or a new one, without its top and right edges."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(7, height), layout="constrained", gid=OWN)[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def term_colours(terms: Sequence[str], shown: Sequence[int]) -> list[str]:
    """Return a colour for each of the `shown` positions among a model's `terms`.

    A term has the colour of its place in `FIXED_TERMS`, or else in the model, and so the same one
    in every plot. If two want one colour, a fixed term or else the earlier in `shown` gets it, and
    the other takes one that no term wants.
    """
    fixed = FIXED_TERMS.get()
    places = {j: fixed.index(terms[j]) if terms[j] in fixed else j for j in shown}
    wanted = {j: TERMS[place % len(TERMS)] for j, place in places.items()}
    spare = [colour for colour in TERMS if colour not in wanted.values()]
    given: dict[int, str] = {}
    for j in sorted(wanted, key=lambda j: terms[j] not in fixed):
        given[j] = spare.pop(0) if spare and wanted[j] in given.values() else wanted[j]
    return [given[j] for j in shown]


def band(ax: "Axes", at: Any, lower: Any, upper: Any, colour: str, **others: Any) -> None:
    ax.fill_between(at, lower, upper, color=colour, alpha=BAND_OPACITY, lw=0, **others)


def plain(**others: Any) -> dict[str, Any]:
    """Text properties under which a user's name is drawn as it is, dollar signs and all."""
    return {"parse_math": False, "usetex": False} | others


def wrapped(name: object, width: int = 32) -> str:
    """Break a name into lines, where its words or parts end. Only past eight is its middle cut."""
    width, lines = max(_letters(str(name), width), 1), [""]
    for word in re.findall(rf"\[?[^ :_[]{{0,{max(width - 2, 1)}}}[ :_]?", str(name)):
        if len((lines[-1] + word).rstrip()) > width:
            lines.append("")
        lines[-1] += word
    half = _MOST_LINES_OF_A_NAME // 2
    return "\n".join(lines if len(lines) <= 2 * half else [*lines[: half - 1], "…", *lines[-half:]])


def room(ax: "Axes", share: float, most: int) -> int:
    """Return how many letters fit in this share of the figure's width, up to the `most`."""
    width = ax.figure.bbox.width / ax.figure.dpi
    return min(most, int(share * width / (0.56 * _em())))


def label_axis(axis: Any, text: str) -> None:
    """Label an x or y axis with text that may hold a user's long names."""
    width = room(axis.axes, 0.62, 60) if axis.axis_name == "x" else room(axis.axes, 0.55, 45)
    axis.set_label_text(wrapped(text, width), **plain())


def name_rows(ax: "Axes", names: Iterable[object]) -> None:
    """Label the rows 0, 1, ..., each with room for its lines."""
    labels = [wrapped(name, room(ax, 0.38, 32)) for name in names]
    sizes = np.array([1.85 + 1.2 * label.count("\n") for label in labels])
    if len(sizes) and np.ptp(sizes):
        edges, ends = np.arange(len(sizes) + 1) - 0.5, np.append(0, sizes.cumsum())
        edges, ends = (np.concatenate([[-1e6], x, [1e6]]) for x in (edges, ends / 1.85))
        maps = partial(np.interp, xp=edges, fp=ends), partial(np.interp, xp=ends, fp=edges)
        ax.set_yscale("function", functions=maps)
    ax.set_yticks(range(len(labels)), labels, **plain())
    make_room(ax, max(sizes.sum(), 7), True)


def make_room(ax: "Axes", ems: float, exactly: bool = False) -> None:
    """Make an `OWN` figure tall enough for axes of this height, in units of the font's size."""
    figure: Any = ax.figure
    if figure.get_gid() == OWN:
        height = (ems + 12) * _em()
        figure.set_figheight(height if exactly else max(height, figure.get_figheight()))


def _em() -> float:
    from matplotlib import rcParams

    return float(rcParams["font.size"]) / 72


def _letters(name: str, room: int) -> int:
    """Return how many of its letters fit. Chinese, Japanese and Korean ones are twice as wide."""
    width = sum(1 + (east_asian_width(letter) in "WF") for letter in name)
    return room * len(name) // max(width, 1)


def legend(ax: "Axes", handles: Any = None, labels: Any = None, title: str | None = None) -> None:
    """Put the legend under the axis's label, where it covers no data."""
    handles, names = ax.get_legend_handles_labels() if handles is None else (handles, labels)
    most = room(ax, 0.84, 75)
    names, title = [wrapped(name, most - 8) for name in names], title and wrapped(title, most)
    widths = [max(map(len, name.split("\n"))) + 8 for name in names]
    columns = len(names) if sum(widths) <= most else most // max(widths)
    pad = 4.6 + 1.5 * ax.get_xlabel().count("\n")
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": pad}
    look: dict[str, Any] = {"frameon": False, "fontsize": "small", "title_fontsize": "small"}
    made = ax.legend(handles, names, ncols=max(columns, 1), title=title, **look | below)
    for text in [*made.get_texts(), made.get_title()]:
        text.set(**plain())


def footnote(ax: "Axes", notes: Sequence[str]) -> None:
    if notes:
        text = "\n".join(fill(note, room(ax, 0.85, 72)) for note in notes)
        ax.set_title(text, loc="right", **plain(fontsize="small", color="#555555"))


def coefficient_label(standardized: bool) -> str:
    return "coefficient, per sd of its column" if standardized else "coefficient"
