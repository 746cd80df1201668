"""The look that all plots share. It is set on each artist, never in matplotlib's settings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from textwrap import fill
from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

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
}


def axes(ax: "Axes | None", height: float = 4.5) -> "Axes":
    """The caller's Axes or a new one, without its top and right edges."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(7, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(**others: Any) -> dict[str, Any]:
    """Text properties under which a user's name is drawn as it is, dollar signs and all."""
    return {"parse_math": False, "usetex": False} | others


def short(name: str, most: int = 32) -> str:
    most = _letters(name, most)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-most // 2 + 1 :]}"


def distinct(names: Iterable[str], most: int = 32) -> list[str]:
    """Shorten names. Where some would then look alike, show the part in which they differ."""
    whole = list(map(str, names))
    labels = [short(name, most) for name in whole]
    for _ in range(len(whole)):
        alike: dict[str, set[str]] = defaultdict(set)
        for label, name in zip(labels, whole, strict=True):
            alike[label].add(name)
        if all(len(group) == 1 for group in alike.values()):
            break
        labels = [
            label if len(alike[label]) == 1 else _from_difference(name, label, alike[label], most)
            for label, name in zip(labels, whole, strict=True)
        ]
    return labels


def _from_difference(name: str, label: str, group: set[str], most: int) -> str:
    """Keep the start of the label, and go on from the word in which the names part."""
    shared = sum(
        1 for _ in takewhile(lambda x: x[0] == x[1], zip(min(group), max(group), strict=False))
    )
    start = max(name.rfind(" ", 0, shared) + 1, shared - 8)
    most = _letters(name, most)
    head = label.rstrip("…") if label.endswith("…") else label[: most // 3]
    rest = name[start : start + most - most // 3]
    return f"{head}…{rest}" + "…" * (start + len(rest) < len(name))


def _letters(name: str, room: int) -> int:
    """Return how many of its letters fit. Chinese, Japanese and Korean ones are twice as wide."""
    width = sum(1 + (east_asian_width(letter) in "WF") for letter in name)
    return room * len(name) // max(width, 1)


def legend(ax: "Axes", handles: Any = None, labels: Any = None, title: str | None = None) -> None:
    """Put the legend under the axis's label, where it covers no data."""
    handles, names = ax.get_legend_handles_labels() if handles is None else (handles, labels)
    widths = [len(name) + 8 for name in names]
    columns = len(names) if sum(widths) <= 75 else 75 // max(widths)
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.6}
    look: dict[str, Any] = {"frameon": False, "fontsize": "small", "title_fontsize": "small"}
    made = ax.legend(handles, names, ncols=max(columns, 1), title=title, **look | below)
    for text in [*made.get_texts(), made.get_title()]:
        text.set(**plain())


def footnote(ax: "Axes", notes: Sequence[str]) -> None:
    if notes:
        text = "\n".join(fill(note, 72) for note in notes)
        ax.set_title(text, loc="right", **plain(fontsize="small", color="#555555"))


def coefficient_label(standardized: bool, ratio: str | None = None) -> str:
    return (ratio or "coefficient") + ", per sd of its column" * standardized
