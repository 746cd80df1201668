import csv
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.cli import predict
from bayesreg.cli.spreadsheet import as_csv

PREDICT = "predict posterior.nc new.csv"


@pytest.fixture
def posterior(data, monkeypatch):
    monkeypatch.setattr(predict, "_ROWS_AT_A_TIME", 40)
    found = br.Model("log(y + 5) ~ a + g", data).sample(seed=0)
    found.save("posterior.nc")
    return found


def test_batches_make_one_table_with_one_warning(run, data, posterior):
    new = data[["g", "y", "a"]].copy()
    new.loc[[3, 77], "a"] = np.nan
    new.to_csv("new.csv", index=False)
    done = run(f"{PREDICT} --prob 0.8")
    expected = posterior.predict(data, prob=0.8)
    expected.loc[[3, 77]] = np.nan
    assert list(done.csv) == list(expected)
    assert_allclose(done.csv, expected, rtol=1e-13)
    assert done.csv.index.tolist() == list(range(1, 91))
    assert done.err.count("warning") == 1
    assert "rows 4 and 78" in done.err
    assert "mean is the expected 'log(y + 5)'" in done.err
    assert "80% interval" in done.err


def test_a_fault_in_the_last_row_stops_all_output(run, data, posterior):
    data.assign(g=[*data["g"][:-1], "east"]).to_csv("new.csv", index=False)
    assert "'east' in row 90" in run(PREDICT).refusal
    data.drop(columns="a").to_csv("new.csv", index=False)
    assert "no column 'a'" in run(PREDICT).refusal
    assert "no column 'id'" in run("predict posterior.nc data.csv --keep id").refusal


def test_labels_and_kept_columns_are_copied_as_text(run, data, posterior):
    kept = {"id": ["5", None, "7.10"], "zip": ["01", "02", "10"]}
    new = data[:3].set_axis(["=A1", "007", "=A1"]).assign(**kept)
    new.to_csv("new.csv")
    rows = list(csv.reader(io.StringIO(run(f"{PREDICT} --keep id,zip").out)))
    assert [row[:3] for row in rows] == [
        ["row", "id", "zip"],
        ["'=A1", "5", "01"],
        ["007", "", "02"],
        ["'=A1", "7.10", "10"],
    ]


def test_a_kept_column_is_still_a_predictor(run, data, posterior):
    data.to_csv("new.csv", index=False, sep=";", decimal=",")
    found = run("predict . new.csv --keep a,g").csv
    assert_allclose(found["a"], data["a"])
    assert_allclose(found["mean"], posterior.predict(data)["mean"])


def test_no_rows_give_only_the_header(run, data, posterior):
    data[:0].to_parquet("new.parquet")
    assert run("predict posterior.nc new.parquet").out.splitlines() == [
        "row,mean,lower,upper,pred_lower,pred_upper"
    ]


def test_an_offset_is_required_and_may_have_another_name(run, data):
    br.Model("y ~ a", data, offset="b").sample(seed=0).save("posterior.nc")
    data.assign(later=data["b"] + 10).drop(columns="b").to_csv("new.csv", index=False)
    assert "Add the column 'b', or give each row's offset with --offset" in run(PREDICT).refusal
    shifted, plain = run(f"{PREDICT} --offset later"), run("predict posterior.nc data.csv")
    assert_allclose(shifted.csv, plain.csv + 10)


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("+x", "'+x"),
        ("-2+3", "'-2+3"),
        ("@SUM(A1)", "'@SUM(A1)"),
        (" =1", "' =1"),
        ("a;=1", "a;'=1"),
        ("a\t=1", "a\t'=1"),
        ("a\r=1", "a\n'=1"),
        ("-2.5", "-2.5"),
        ("a-b = c", "a-b = c"),
    ],
)
def test_no_text_becomes_a_formula(text, cell):
    frame = pd.DataFrame({text: [text], "w": [-1e-20]}, pd.Index([text], name="term"))
    rows = list(csv.reader(io.StringIO(as_csv(frame), newline="")))
    assert rows == [["term", cell, "w"], [cell, cell, "-1e-20"]]


def test_the_population_needs_no_groups_and_a_logarithm_can_be_undone(run, data, no_figures):
    data.assign(y=data["y"] + 9).to_csv("data.csv", index=False)
    data[["a"]].to_csv("new.csv", index=False)
    run("fit data.csv --formula 'log(y) ~ a + (1 | g)' --out results")
    assert "--effects population" in run("predict results new.csv").refusal
    found = run("predict results new.csv --effects typical --back-transform").csv
    options = {"effects": "typical", "back_transform": True}
    expected = br.load("results/posterior.nc").predict(data, **options)
    np.testing.assert_allclose(found, expected)
