"""Marks that the user names for a missing value."""

import re

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from bayesreg.data import read_table
from bayesreg.errors import DataWarning, InputError
from bayesreg.formula import from_formula

GAPPED = pd.DataFrame(
    {
        "g": ["a", "b", None, "a", "c"],
        "y": [np.nan, 2.5, 4, 3, np.nan],
        "x": [np.nan, 1, 7, 2, np.nan],
    }
)


@pytest.mark.parametrize("mark", [":", "...", "***", "x"])
def test_the_error_names_the_option_that_reads_the_file(mark, save):
    path = save(GAPPED.to_csv(index=False, sep=";", decimal=",", na_rep=mark))
    with pytest.raises(InputError, match=re.escape(f"na={mark!r}")):
        from_formula("y ~ x", path)
    assert_frame_equal(read_table(path, na=mark), GAPPED)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "dta"])
def test_several_marks_in_any_format(suffix, tmp_path):
    coded, path = GAPPED.fillna({"g": ":", "y": -99, "x": 9}), tmp_path / f"table.{suffix}"
    writers = {
        "csv": lambda: coded.to_csv(path, index=False, float_format="%.3f"),
        "xlsx": lambda: coded.to_excel(path, index=False),
        "parquet": lambda: coded.to_parquet(path),
        "dta": lambda: coded.to_stata(path, write_index=False),
    }
    writers[suffix]()
    assert_frame_equal(read_table(path, na=[":", -99, "9"]), GAPPED)


def test_marks_across_the_first_row_are_no_second_header(save):
    with pytest.raises(InputError, match="na=':'"):
        from_formula("y ~ x", save("g,y,x\na,:,:\nb,1,2\nc,3,5\nd,4,4\n"))


def test_marks_in_most_of_a_column_do_not_make_a_factor_in_silence(save):
    with pytest.warns(DataWarning, match="':' counts as a level.*na="):
        from_formula("y ~ x", save("y,x\n1,:\n2,:\n3,1.5\n4,:\n5,2.5\n"))


def test_a_mark_is_a_whole_cell_and_a_whole_number(save):
    frame = read_table(save('y,g\n"99,000",a:b\n99,:\n"1,234.5",99a\n'), na=[99, ":"])
    assert frame.fillna({"y": 0, "g": ""}).to_numpy().tolist() == [
        [99000, "a:b"],
        [0, ""],
        [1234.5, "99a"],
    ]
