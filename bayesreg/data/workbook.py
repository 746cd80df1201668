"""From a worksheet to a grid of typed cells. pandas reads it, and we look for what it hides.

No one engine is enough. openpyxl cannot read .xls and takes four times as long as calamine, which
takes a date before 1900 for a time of day.
"""

import posixpath
import re
import warnings
from collections.abc import Iterator
from datetime import time
from io import BytesIO
from itertools import islice, product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pandas as pd

from bayesreg.data.grid import Grid, Hole
from bayesreg.data.spelling import as_cells, tidy
from bayesreg.data.typed import reading
from bayesreg.errors import InputError, listing

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def sheet_grid(path: Path, sheet: str | int | None) -> Grid:
    content, is_ods = path.read_bytes(), path.suffix.lower() == ".ods"
    with (
        reading(path, f"{path.suffix[1:].lower()} workbook", "python_calamine"),
        pd.ExcelFile(BytesIO(content), engine="calamine") as book,
    ):
        names = book.sheet_names
        likely = (name for name in names if len(names) == 1 or _looks_like_a_table(book, name))
        name = next(likely, names[0]) if sheet is None else _sheet_name(sheet, names, path)
        frame = _cells(book, name)
        is_xlsx = content.startswith(b"PK") and not is_ods
        if is_xlsx and any(isinstance(value, time) for value in frame.to_numpy().flat):
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                frame = _cells(pd.ExcelFile(BytesIO(content), engine="openpyxl"), name)
            frame = frame.mask(frame.isna(), "")
        formulas = list(_uncomputed(content, name)) if is_xlsx else []
        page = None if is_ods else book.book.get_sheet_by_name(name, load_merged_cells=True)
        areas = [] if page is None else page.merged_cell_ranges or []
    height, width = np.max([frame.shape, *((i + 1, j + 1) for i, j, _ in formulas)], axis=0)
    frame = frame.reindex(index=range(height), columns=range(width), fill_value="")
    values = frame.to_numpy(dtype=object, copy=True)
    for i, j, _ in formulas:
        values[i, j] = "#N/A"  # So that a row wholly of formulas is not taken for a blank one.
    holes = [*formulas, *(hole for area in areas for hole in _merged(area, height, width))]
    cells = as_cells([tidy(str(value)) for value in values.flat])
    others = sheet is None and len(names) > 1
    notes = [f"Read the sheet {name!r}, of {listing(names)}."] if others else []
    lengths, lines = np.full(height, width), np.arange(height) + 1
    return Grid(path, cells, lengths, lines, notes, values=values, holes=holes)


def _cells(book: pd.ExcelFile, name: str, rows: int | None = None) -> pd.DataFrame:
    """Return each cell with its own type. An empty cell or an error is empty text."""
    with warnings.catch_warnings():  # pandas leaves calamine this default, and does not use it
        warnings.filterwarnings("ignore", "The default load_merged_cells", DeprecationWarning)
        return pd.read_excel(book, name, header=None, dtype=object, na_filter=False, nrows=rows)


def _looks_like_a_table(book: pd.ExcelFile, name: str) -> bool:
    """Return false for a hidden sheet or a page of remarks, which is not the one that was meant."""
    [state] = (page.visible for page in book.book.sheets_metadata if page.name == name)
    return state == type(state).Visible and ((_cells(book, name, 50) != "").sum(axis=1) > 1).any()


def _sheet_name(sheet: str | int, names: list[str], path: Path) -> str:
    if sheet in names:
        return str(sheet)
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return names[sheet]
    raise InputError(f"{path} has no sheet {sheet!r}. Its sheets are {listing(names, most=12)}.")


def _merged(corners: Any, height: int, width: int) -> Iterator[Hole]:
    from openpyxl.utils import get_column_letter

    first, last = corners
    area = ":".join(f"{get_column_letter(j + 1)}{i + 1}" for i, j in corners)
    cause = f"the cells {area} are merged, so only the first has a value. Unmerge and fill them."
    rows = range(first[0], min(last[0] + 1, height))
    columns = range(first[1], min(last[1] + 1, width))
    return (Hole(i, j, cause) for i, j in islice(product(rows, columns), 1, None))


def _uncomputed(content: bytes, name: str) -> Iterator[Hole]:
    """Yield the formulas that were never run, which no reader tells from blanks or zeros."""
    from openpyxl.utils import coordinate_to_tuple

    with ZipFile(BytesIO(content)) as package:
        book = ElementTree.XML(package.read("xl/workbook.xml"))
        links = ElementTree.XML(package.read("xl/_rels/workbook.xml.rels"))
        [sheet] = (sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == name)
        [key] = (value for tag, value in sheet.items() if tag.endswith("}id"))
        [part] = (link.attrib["Target"] for link in links if link.get("Id") == key)
        xml = package.read(posixpath.join("/xl", part).lstrip("/"))
    # XlsxWriter stores 0 for every formula, and asks for all to be computed on opening.
    blanks = ("", "0") if book.findall("{*}calcPr[@fullCalcOnLoad='1']") else ("",)
    has_formulas = re.search(rb"[<:]f[ />]", xml)
    for _, cell in ElementTree.iterparse(BytesIO(xml)) if has_formulas else ():
        if cell.tag.endswith("}c"):
            # A formula that gave empty text has the type "str".
            is_blank = cell.findtext("{*}v", "") in blanks and cell.get("t") != "str"
            if is_blank and cell.find("{*}f") is not None and (place := cell.get("r")):
                i, j = coordinate_to_tuple(place)
                remedy = "Open the file in a spreadsheet program, recalculate it and save it."
                yield Hole(i - 1, j - 1, f"{place} is a formula with no stored value. {remedy}")
            cell.clear()
