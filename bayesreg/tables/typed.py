"""Formats that carry their own types: Arrow, polars, Stata and SPSS. The types are kept."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesreg.errors import InputError, listing
from bayesreg.tables.table import Table, text_names

# For each suffix: the program, the reader, and the package that the reader needs.
LABELLED = {".dta": ("Stata", pd.read_stata, "pandas")}
LABELLED |= dict.fromkeys([".sav", ".zsav"], ("SPSS", pd.read_spss, "pyreadstat"))
_CONVERSION_ERRORS = (pa.ArrowException, ValueError, TypeError, OverflowError)


@contextmanager
def reading(path: Path, kind: str, package: str = "pandas") -> Iterator[None]:
    """Name the optional package if it is missing, and the file if its reader fails."""
    if find_spec(package) is None:
        raise InputError(f"Reading {path} needs the package {package}: pip install {package}.")
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # On a damaged file these readers raise almost anything.
        cause = str(error).strip().rstrip(".")
        raise InputError(f"{path} is not a readable {kind}: {cause}.") from None


def labelled_table(path: Path) -> Table:
    """Read a Stata or SPSS file. Value labels become categories, in the order of their codes."""
    program, read, package = LABELLED[path.suffix.lower()]
    with reading(path, f"{program} file", package):
        frame, named = read(path, convert_categoricals=False), read(path)
    frame.attrs, caveats = {}, {}
    for name, column in named.select_dtypes("category").items():
        codes = frame[name].dropna().drop_duplicates().sort_values()
        labels = column[codes.index].astype(object)
        has_label = labels.map(lambda level: isinstance(level, str)).astype(bool)
        if has_label.all():
            frame[name] = column.cat.set_categories(labels.unique())
        elif has_label.any():
            pairs = zip(codes[has_label], labels[has_label], strict=True)
            caveats[name] = (
                f"Column {name!r} is read as numbers, since only some have labels: "
                f"{listing(f'{code:g} = {text}' for code, text in pairs)}. If those stand for "
                "missing values, blank them first."
            )
    return Table(frame, labelled=False, caveats=caveats)


def arrow_table(arrow: pa.Table) -> Table:
    for j, field in enumerate(arrow.schema):
        # The order of a polars Categorical is only that of the rows, so its levels are sorted.
        if any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ()):
            arrow = arrow.set_column(j, field.name, arrow[j].cast(pa.large_string()))
    stored = (arrow.schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in stored if name in arrow.column_names]
    try:
        return Table(text_names(arrow.to_pandas(use_threads=False)), labelled=bool(index))
    except _CONVERSION_ERRORS:
        frame, faults = _by_column(arrow.column_names, arrow.columns)
        return Table(
            frame.set_index(index) if index else frame, labelled=bool(index), faults=faults
        )


def polars_table(data: Any) -> Table:
    import polars as pl

    data = data.lazy().with_columns(pl.col(pl.Categorical).cast(pl.String)).collect()
    try:
        return Table(data.to_pandas(), labelled=False)
    except _CONVERSION_ERRORS:
        frame, faults = _by_column(data.columns, data.get_columns())
        return Table(frame, labelled=False, faults=faults)


def _by_column(names: list[str], columns: Iterable[Any]) -> tuple[pd.DataFrame, dict[str, str]]:
    """Convert each column alone, so that one which pandas cannot hold matters only if used."""
    converted, faults = {}, {}
    for name, column in zip(names, columns, strict=True):
        try:
            converted[name] = column.to_pandas()
        except _CONVERSION_ERRORS as error:
            converted[name] = np.full(len(column), np.nan)
            faults[name] = f"Column {name!r} is of a type that cannot be read ({error})."
    return pd.DataFrame(converted), faults
