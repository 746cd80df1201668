"""CSV at full precision, in which no text can become a spreadsheet's formula."""

import re
from typing import Any

import pandas as pd

from bayesreg.internal import display

# A spreadsheet that splits at semicolons or tabs starts a new cell after each of them.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@])""")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def as_csv(table: pd.DataFrame, header: bool = True) -> str:
    """The index comes first if it has a name. Pairs as column labels are joined by a colon."""
    cells = table.set_axis(display.labels(table.columns), axis="columns")
    if any(table.index.names):
        cells = cells.reset_index(allow_duplicates=True)
    for j, dtype in enumerate(cells.dtypes):
        if dtype.kind not in "fiub":
            cells.isetitem(j, cells.iloc[:, j].astype(object).map(_inert))
    names = [_inert(name) for name in cells.columns]
    return cells.to_csv(index=False, header=header and names, lineterminator="\n")


def _inert(cell: Any) -> Any:
    """An apostrophe is the spreadsheets' own mark for text."""
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    return _FORMULA.sub("'", cell.replace("\r\n", "\n").replace("\r", "\n"))
