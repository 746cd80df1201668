"""Trials, classes and survival from the shell."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from tests.families.cases import table

DATA = table()[["x0", "x1", "k", "n", "grade", "stop", "event", "site"]]


@pytest.fixture(autouse=True)
def saved(run, no_figures):
    DATA.to_csv("data.csv", index=False)


def test_counts_are_fitted_and_predicted_out_of_their_trials(run):
    fit = run("fit data.csv --formula 'k ~ x0' --family binomial --trials n --out fit")
    assert f"n = {DATA['n'].sum():,} trials" in fit.out
    predicted = run("predict fit data.csv")
    assert_allclose(predicted.csv, br.load("fit/posterior.nc").predict(DATA))
    assert "count of successes" in predicted.err


def test_a_path_shows_its_cutpoints(run):
    formula = "C(grade, levels=['poor', 'fair', 'good', 'best']) ~ x0 + x1"
    assert "levels=" in run("path data.csv --response grade --family ordinal").refusal
    run(f'path data.csv --formula "{formula}" --family ordinal --lam 0.02 --out path')
    mode = br.Model(formula, DATA, family="ordinal").map(0.02)
    written = np.loadtxt("path/path.csv", delimiter=",", skiprows=1, encoding="utf-8-sig")
    assert_allclose(written, [0.02, *mode.coef, *mode.cutpoints], rtol=1e-6)


@pytest.mark.long
def test_survival_is_predicted_from_a_file_and_from_a_folder(run, tmp_path):
    columns = "--response stop,event --strata site --exclude k,n,grade"
    assert run(f"fit data.csv {columns} --family cox --out fit").status == 0
    (tmp_path / "parts").mkdir()
    DATA.to_parquet("parts/one.parquet")
    expected = br.load("fit/posterior.nc").predict(DATA, times=[2, 5.5])
    for source in "data.csv", "parts":
        predicted = run(f"predict fit {source} --times 2,5.5").csv
        assert list(predicted)[::3] == ["2: mean", "5.5: mean"]
        assert_allclose(predicted, expected)
    assert "Follow-up ends" in run("predict fit data.csv --times 500").refusal
