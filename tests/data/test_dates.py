"""Dates, typed or written in one unambiguous spelling, become datetime64."""

from datetime import date, datetime

import pandas as pd
import pytest

from bayesreg.data import open_table, read_table
from bayesreg.data.columns import with_types
from bayesreg.data.sources import as_table
from bayesreg.errors import DataWarning, InputError

DAYS = [datetime(2020, 5, 2), datetime(2020, 2, 13), pd.NaT, datetime(2021, 12, 1)]
FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]
FORMATS += ["%d-%b-%Y", "%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %H:%M"]


def file_of(cells):
    return "y,day\n" + "".join(f'{i},"{cell}"\n' for i, cell in enumerate(cells))


@pytest.mark.parametrize("form", FORMATS)
def test_text_in_one_spelling(form, save):
    path = save(file_of("n/a" if day is pd.NaT else day.strftime(form) for day in DAYS))
    for frame in read_table(path), with_types(open_table(path)).frame:
        assert frame.day.tolist() == DAYS


@pytest.mark.parametrize("dtype", ["datetime64[s]", "date32[pyarrow]", object])
def test_typed_dates(dtype):
    days = pd.Series([date(2020, 5, 2), date(2020, 2, 13), None, date(2021, 12, 1)]).astype(dtype)
    assert with_types(as_table({"day": days})).frame.day.tolist() == DAYS


def test_a_time_zone_is_kept(save):
    days = pd.Series(pd.date_range("2020-01-01", periods=2, tz="Asia/Seoul"))
    assert with_types(as_table({"day": days})).frame.day.equals(days)
    assert read_table(save(file_of(days))).day.dt.day.tolist() == [1, 2]
    cells = ["2020-01-01T12:00+01:00", "2020-07-01T12:00+02:00"]
    assert read_table(save(file_of(cells))).day.tolist() == [pd.Timestamp(cell) for cell in cells]


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (["01/01/2020", "01/02/2020"], "'01/02/2020' may have the day or the month first"),
        (["2020-01-13", "2020-02-31", "2020-03-01"], "'2020-02-31' is not a date"),
        (["2020-01-13", "today", "2020-03-01"], "'today' is not a date"),
        (["2020-01-13", "2020", "2020-03-01"], "'2020' is not a date"),
        (["13/01/20", "14/02/21"], "'13/01/20' does not show which part is the year"),
        (["13/01/2020", "01/14/2020", "15/01/2020"], "'01/14/2020' is not a date"),
    ],
)
def test_doubtful_dates_are_never_guessed(cells, reason, save):
    path = save(file_of(cells))
    assert read_table(path).day.tolist() == cells
    with pytest.warns(DataWarning, match=f"labels, not dates: {reason}"):
        assert with_types(open_table(path)).frame.day.tolist() == cells


@pytest.mark.parametrize(
    "cells", [["May", "June"], ["2020-01", "2020-02"], ["1-2-3", "4-5-6"], ["10:30", "11:00"]]
)
def test_other_text_stays_labels(cells, save):
    assert with_types(open_table(save(file_of(cells)))).frame.day.tolist() == cells


def test_dates_that_serve_as_levels_keep_their_spelling(save):
    table = open_table(save(file_of(["13/1/2020", "2/2/2020"])))
    for typed in with_types(table, factors=["day"]), with_types(table, undated=["day"]):
        assert typed.frame.day.tolist() == ["13/1/2020", "2/2/2020"]


def test_durations_are_refused():
    with pytest.raises(InputError, match="'wait' holds durations"):
        with_types(as_table({"wait": pd.to_timedelta([1, 2], unit="D")}))
