"""Several rows of headings, lines to skip, remarks, and columns without names."""

import argparse

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from bayesreg.cli import table as flags
from bayesreg.data import read_table
from bayesreg.errors import InputError, in_subcommand
from bayesreg.formula import from_formula

ROWS = "31,7.5,a\n45,6.25,b\n28,9,a\n52,4.5,b\n"
SURVEY = (
    "age,score,group\n"
    '"How old are you,\nin years?",Rate us,Which group?\n'
    '"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}","{""ImportId"":""QID3""}"\n' + ROWS
)
CODES = "V1,V2,V3\nage,score,group\n" + ROWS


@pytest.fixture
def clean(save):
    return read_table(save("age,score,group\n" + ROWS, "clean.csv"))


def test_a_survey_export_shows_its_candidate_lines(save):
    message = r"line 1 has 'age'.*line 2 has 'How old.*line 4 has '\{\"ImportId.*header=1"
    with pytest.raises(InputError, match=message):
        read_table(save(SURVEY))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (SURVEY, {"header": 1}),
        (SURVEY, {"skip": [2, 4]}),
        (SURVEY, {"header": 1, "skip": range(2, 3)}),
        (CODES, {"header": 2}),
        (CODES, {"skip": 1}),
        ("1,2,3\nage,score,group\n" + ROWS, {"header": 2}),
        ("age,score,group\nyears,points,\n" + ROWS, {"header": 1}),
    ],
)
def test_the_chosen_line_names_the_columns(text, options, clean, save):
    with pytest.raises(InputError):
        read_table(save(text))
    frame = read_table(save(text), **options)
    assert_frame_equal(frame, clean)
    assert "Skipped" in frame.attrs["bayesreg.notes"][0]


def test_the_separator_is_sought_from_the_chosen_line_on(clean, save):
    path = save("a;b;c;d\n" * 40 + "age,score,group\n" + ROWS)
    assert_frame_equal(read_table(path, header=41), clean)


def test_names_that_are_numbers_can_be_insisted_on(save):
    assert list(read_table(save("2019,2020\n1,2\n3,5\n"), header=1)) == ["2019", "2020"]


@pytest.mark.parametrize("first", ["absent,absent,a", "31x,7.5y,c", "refused,7.5,c"])
def test_a_first_row_with_typos_is_no_heading(first, save):
    with pytest.raises(InputError, match=r"'age' should hold numbers.*row 1 \(line 2"):
        from_formula("age ~ group", save(f"age,score,group\n{first}\n{ROWS}"))


def test_the_flags_choose_lines_and_the_error_names_them(clean, save):
    parser = argparse.ArgumentParser()
    parser.add_argument("table")
    flags.add_reading_arguments(parser)
    path = str(save(SURVEY))
    with in_subcommand(["--header"]), pytest.raises(InputError, match="--header 1"):
        flags.source(parser.parse_args([path]))
    for given in "--header 1", "--skip 2,4", "--skip 2 --skip 4":
        assert_frame_equal(flags.source(parser.parse_args([path, *given.split()])).frame, clean)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("#,name,x\n1,ann,5\n2,bo,7\n", {"#": [1, 2], "name": ["ann", "bo"], "x": [5, 7]}),
        ("# a, b, c\n#id,x\nann,5\nbo,7\n", {"#id": ["ann", "bo"], "x": [5, 7]}),
        ("# made by\n#\n# y x\n1.5e+00 2\n3.5e+00 4\n", {"y": [1.5, 3.5], "x": [2, 4]}),
        ("colour,x\n#ff0,5\n#0f0,7\n", {"colour": ["#ff0", "#0f0"], "x": [5, 7]}),
        ("x,y\n#N/A,5\n2,7\n", {"x": [np.nan, 2], "y": [5, 7]}),
        ("# a, b\ng,h\nu,v\nu,w\n", {"g": ["u", "u"], "h": ["v", "w"]}),
    ],
)
def test_a_hash_may_start_the_header_or_a_row(text, columns, save):
    assert_frame_equal(read_table(save(text)), pd.DataFrame(columns))


def test_unnamed_columns_of_numbers_with_a_gap(save):
    frame = read_table(save(";;boys;girls\n2020;1;5;6\n;2;6;7\n2021;1;7;3\n"))
    assert frame.column_2.tolist() == [1, 2, 1]
    assert read_table(save(",x\na,1\n")).x.to_dict() == {"a": 1}


def test_a_title_on_the_right_is_no_header(save):
    frame = read_table(save(";;in persons\nregion;2019;2020\nnorth;5;7\nsouth;3;4\n"))
    assert frame.to_dict("list") == {"region": ["north", "south"], "2019": [5, 3], "2020": [7, 4]}


@pytest.mark.parametrize("title", ["", "Births by month\n\n"])
@pytest.mark.parametrize("names", [["boys", "girls"], ["boys", "girls", "twins"]])
def test_several_first_columns_without_names_are_named(title, names, save):
    rows = [[2020, "Jan", 51, 47, 2], [2020, "Feb", 44, 49, 1], [2021, "Jan", 58, 50, 3]]
    expected = pd.DataFrame(rows).iloc[:, : 2 + len(names)]
    path = save(title + expected.to_csv(sep=";", index=False, header=["", "", *names]))
    expected.columns = ["column_1", "column_2", *names]
    assert_frame_equal(read_table(path), expected)
    design = from_formula("boys ~ column_1 + column_2", path)
    assert design.X.tolist() == [[2020, 1], [2020, 0], [2021, 1]]
    assert any("'column_1' and 'column_2'" in note for note in design.notes)
