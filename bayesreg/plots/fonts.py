"""Installed fonts for the letters that matplotlib's own lacks, such as Korean."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, ParamSpec

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Arguments = ParamSpec("Arguments")


def with_fonts(draw: Callable[Arguments, "Axes"]) -> Callable[Arguments, "Axes"]:
    """Make a plot give each of its texts the fonts that it needs."""

    @wraps(draw)
    def drawn(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> "Axes":
        cover(ax := draw(*arguments, **keywords))
        return ax

    return drawn


def cover(artist: Any) -> bool:
    """Add fallback fonts to the texts under an artist. Return whether every letter now has one."""
    from matplotlib.text import Text

    complete = True
    for text in artist.findobj(Text):
        for letter in sorted(x for x in set(text.get_text()) if not x.isascii()):
            families = text.get_fontfamily()
            if not any(_has(_file_of(family), letter) for family in families):
                found = _family_with(letter)
                text.set_fontfamily([*families, *filter(None, [found])])
                complete = complete and found is not None
    return complete


@cache
def _family_with(letter: str) -> str | None:
    """A font may be newer than matplotlib's list, so the system is searched afresh."""
    from matplotlib import font_manager

    for file in sorted(font_manager.findSystemFonts()):
        # FreeType refuses some files, such as those of coloured emoji.
        with suppress(RuntimeError, OSError, NotImplementedError):
            if _has(file, letter):
                font_manager.fontManager.addfont(file)
                return font_manager.get_font(file).family_name
    return None


def _file_of(family: str) -> str:
    from matplotlib import font_manager

    return font_manager.findfont(font_manager.FontProperties(family=[family]))


def _has(file: str, letter: str) -> bool:
    from matplotlib import font_manager

    return font_manager.get_font(file).get_char_index(ord(letter)) != 0
