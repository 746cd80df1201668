"""Each term's gradient against the band that the penalty allows it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesreg.plots import style
from bayesreg.plots.fonts import with_fonts
from bayesreg.plots.terms import by_term

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@with_fonts
def optimality(table: pd.DataFrame, lam: float, ax: "Axes | None", notes: Sequence[str]) -> "Axes":
    """`table` has the columns `gradient`, `lower`, `upper` and `active`."""
    ax = by_term(table.index, ax, "negative gradient of the loss", notes)
    rows, active = np.arange(len(table)), table["active"].to_numpy(bool)
    values = np.abs(table[["gradient", "lower", "upper"]].to_numpy())
    reach = 1.15 * (values[np.isfinite(values)].max(initial=0.0) or 1.0)
    lower, upper = (table[end].to_numpy().clip(-reach, reach) for end in ("lower", "upper"))
    plain = np.allclose(np.abs([lower, upper]), lam)
    band = f"the band, ±λ = ±{lam:.4g}" if plain else "the band that the penalty allows"
    ax.barh(rows, upper - lower, 1.0, lower, color="#E4E4E4", label=band)
    ax.axvline(0, color=style.GREY, lw=0.8)
    gradient = table["gradient"].to_numpy()
    ax.plot(gradient[active], rows[active], "o", color=style.INK, label="on its edge: not zero")
    ax.plot(
        gradient[~active], rows[~active], "o", color=style.INK, mfc="white", label="inside: zero"
    )
    ax.set_xlim(-reach, reach)
    style.legend(ax)
    return ax
