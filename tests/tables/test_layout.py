"""Several rows of headings, lines to skip, and rows of totals."""

import argparse

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from bayesreg.cli import table as flags
from bayesreg.design import from_formula
from bayesreg.errors import DataWarning, InputError, in_subcommand
from bayesreg.tables import open_table, read_table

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


BODY = "a,10,1.2,0.5\nb,20,2.3,0.25\nc,15,3.1,0.75\nd,5,9.4,0.5\n"


@pytest.mark.parametrize("label", ["All", "합계", ""])
@pytest.mark.parametrize("line", [2, 6])
def test_a_row_of_totals_is_told_by_its_numbers(label, line, save):
    totals = f"{label},50,16.05,0.5\n"  # One sum is rounded, and the last column is an average.
    path = save("g,n,x,share\n" + (totals + BODY if line == 2 else BODY + totals))
    with pytest.warns(DataWarning, match=rf"Line {line} .* in 'n' and 'x'.*skip={line}"):
        assert len(open_table(path)) == 5
    assert read_table(path, skip=line).n.tolist() == [10, 20, 15, 5]


def test_amounts_have_totals_too(save):
    with pytest.warns(DataWarning, match="Line 5 .* sum of the other rows in 'cost'"):
        read_table(save("g,cost\na,$1.50\nb,$2.00\nc,$4.25\nAll,$7.75\n"))


def test_a_sum_by_chance_is_no_total(save):
    read_table(save("y,x\n1,2\n2,4\n3,6\n"))
    read_table(save("y,x,z\n1,5,2\n2,4,7\n3,6,1\n6,5,3\n"))
    wide = pd.DataFrame(np.random.default_rng(0).poisson(0.4, (12, 400))).add_prefix("x")
    read_table(save(wide.to_csv(index=False)))
