"""Results as text for a terminal and as HTML for a notebook."""

from html import escape
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats, Ints
from bayesreg.data.columns import label

MOST_ROWS = 40

_FORMATS = {
    "ess_bulk": "{:.0f}",
    "ess_tail": "{:.0f}",
    "r_hat": "{:.3f}",
    "ep_error": "{:.2f}",
    "p_positive": "{:.3f}",
    "inclusion": "{:.3f}",
    "kkt": "{:.0e}",
}


class Shown:
    """A result that shows itself as a title, a table and some sentences."""

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        return type(self).__name__, pd.DataFrame(), []

    def __repr__(self) -> str:
        title, table, notes = self._parts()
        body = [] if table.empty else ["", as_text(table), ""]
        return "\n".join([title, *body, *notes]).rstrip()

    def _repr_html_(self) -> str:
        title, table, notes = self._parts()
        sentences = "".join(f"<p>{escape(note)}</p>" for note in notes)
        # Jupyter would otherwise typeset whatever a name holds between dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{escape(title)}</strong></p>{as_html(table)}{sentences}</div>"
        )


def number(value: Any, column: Any = None) -> str:
    """Four significant digits. An exact zero is a bare 0, and a missing value is blank."""
    if not isinstance(value, Real) or isinstance(value, bool):
        return str(value)
    if np.isnan(float(value)):
        return ""
    if column in _FORMATS:
        return _FORMATS[column].format(value)
    if isinstance(value, int | np.integer) or value == 0:
        return str(int(float(value)))
    return f"{value:.0f}" if 1e3 <= abs(float(value)) < 1e7 else f"{value:#.4g}"


def ratios(logs: Any) -> list[str]:
    """Return ratios with three digits in the largest departure from 1, and two in their range."""
    logs = np.asarray(logs, float)
    with np.errstate(over="ignore"):
        values, finest = np.exp(logs), min(np.abs(logs).max() / 10, np.ptp(logs)) or 0.1
    if finest >= 0.01:
        return list(map(number, values))
    return [
        f"{ratio:.{min(2 - int(np.log10(finest)), 15) + 1}g}" if ratio != 1 else "1"
        for ratio in values
    ]


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    cells = [[number(value, name) for value in column] for name, column in table.items()]
    shown = pd.DataFrame(dict(enumerate(cells)), index=table.index).set_axis(table.columns, axis=1)
    if table.index.dtype.kind == "f":
        shown.index = table.index.map(number)
    return shown


def as_text(table: pd.DataFrame) -> str:
    shown = formatted(table).rename_axis(index=[None] * table.index.nlevels)
    if table.index.name not in (None, "term"):
        shown = shown.rename_axis(columns=table.index.name)
    return "\n".join(line.rstrip() for line in shown.to_string().splitlines())


def as_html(table: pd.DataFrame) -> str:
    if table.empty:
        return ""
    return formatted(table).to_html(border=0, escape=True, index_names=table.index.name != "term")


def leading(size: Floats, most: int = MOST_ROWS) -> Ints:
    """The positions of the `most` largest entries, in their own order."""
    return np.sort(np.argsort(-np.nan_to_num(size), kind="stable")[:most])


def cut_note(shown: int, total: int) -> list[str]:
    note = f"Showing the {shown} of {total:,} terms with the largest standardised coefficient."
    return [note] if shown < total else []


def labels(index: pd.Index) -> list[str]:
    """One line of text for each term, or (term, response) pair."""
    return [": ".join(map(label, key)) if isinstance(key, tuple) else str(key) for key in index]
