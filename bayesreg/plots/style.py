"""The look that all plots share. It is set on each artist, never in matplotlib's settings."""

from collections.abc import Sequence
from functools import cache
from textwrap import fill
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, with three of Paul Tol's: colour-blind readers can tell them apart.
BLUE, VERMILION, GREEN, PINK = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, INK, GREY = "#E69F00", "#56B4E9", "#222222", "#999999"
COLOURS = (BLUE, VERMILION, GREEN, PINK, ORANGE, SKY, INK, "#882255", "#999933", "#332288")

_WIDE_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Malgun Gothic", "Microsoft YaHei")


def axes(ax: "Axes | None", height: float = 4.5) -> "Axes":
    """The caller's Axes or a new one, without its top and right edges."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(7, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(**others: Any) -> dict[str, Any]:
    """Text properties under which a user's name is drawn as it is, dollar signs and all."""
    import matplotlib as mpl

    families = [*mpl.rcParams["font.family"], *_installed_wide_fonts()]
    return {"parse_math": False, "usetex": False, "fontfamily": families} | others


def lacks_letters(figure: "Figure") -> bool:
    """Whether the figure's text has a letter that is in none of the fonts of `plain`."""
    from matplotlib import font_manager, text

    letters = {ord(c) for t in figure.findobj(text.Text) for c in t.get_text().replace("\n", "")}
    for family in plain()["fontfamily"]:
        file = font_manager.findfont(font_manager.FontProperties(family=[family]))
        letters -= font_manager.get_font(file).get_charmap().keys()
    return bool(letters)


def short(name: str, most: int = 32) -> str:
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-most // 2 + 1 :]}"


def footnote(ax: "Axes", notes: Sequence[str]) -> None:
    if notes:
        text = "\n".join(fill(note, 72) for note in notes)
        ax.set_title(text, loc="right", **plain(fontsize="small", color="#555555"))


def coefficient_label(standardized: bool) -> str:
    return "coefficient, per sd of its column" if standardized else "coefficient"


@cache
def _installed_wide_fonts() -> list[str]:
    """matplotlib's own font has no Chinese, Japanese or Korean."""
    from matplotlib.font_manager import fontManager

    return [name for name in _WIDE_FONTS if name in fontManager.get_font_names()]
