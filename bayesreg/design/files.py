"""Reading a table from a file."""

import os

import pandas as pd

from bayesreg.design.table import Table

NOTES = "bayesreg.notes"


def open_table(path: str | os.PathLike[str]) -> Table:
    return Table(pd.read_csv(path), labelled=False)


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    return open_table(path).frame
