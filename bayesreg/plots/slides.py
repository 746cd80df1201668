"""matplotlib's settings for figures that must read from the back of a room."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bayesreg.plots import style

_SETTINGS: dict[Any, Any] = {
    "figure.figsize": (13, 5.2),
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.w_pad": 0.1,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.titlesize": 18,
    "figure.titleweight": "bold",
    "savefig.dpi": 110,
    "pdf.fonttype": 42,  # TrueType, whose text can be searched and edited
    "font.size": 14,
    "axes.titlesize": 15,
    "axes.formatter.min_exponent": 4,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 2.4,
    "legend.frameon": False,
    "legend.fontsize": 13,
}


@contextmanager
def settings(terms: tuple[str, ...]) -> Iterator[None]:
    import matplotlib as mpl
    from matplotlib.rcsetup import cycler

    token = style.FIXED_TERMS.set(terms)
    try:
        with mpl.rc_context(_SETTINGS | {"axes.prop_cycle": cycler(color=style.COLOURS)}):
            yield
    finally:
        style.FIXED_TERMS.reset(token)
