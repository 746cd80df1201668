"""A model from sums of squares is the model of the rows that gave them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.report import render
from tests.cases import simulated
from tests.monte_carlo import assert_mean, standard_error


def sums(X, y):
    X, y = X - X.mean(axis=0), y - y.mean()
    return X.T @ X, X.T @ y, y @ y, len(y)


@pytest.mark.parametrize("shape", [(60, 5), (12, 30)])
def test_the_path_and_the_posterior_are_those_of_the_rows(shape):
    X, y = simulated("gaussian", *shape)
    rows = br.Model.from_arrays(X, y)
    model = br.Model.from_statistics(*sums(X, y), x_mean=X.mean(axis=0), y_mean=y.mean())
    assert_allclose(model.path().coef, rows.path().coef, atol=1e-7)
    assert_allclose(model.map(0.1).predict(X), rows.map(0.1).predict(X))
    ours, theirs = (m.sample(seed=i).idata.posterior for i, m in enumerate([model, rows]))
    for name in ("w", "intercept", "sigma"):
        assert_mean(ours[name], theirs[name].values.mean(axis=(0, 1)), standard_error(theirs[name]))


def test_labels_are_matched_and_the_fit_is_saved_and_reported(diabetes, tmp_path):
    XtX, Xty, yty, n = sums(diabetes.drop(columns="y"), diabetes["y"])
    model = br.Model.from_statistics(XtX[::-1], Xty[::-1], yty, n, prior=br.SpikeSlab())
    model.sample(seed=0).save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert {("bmi",), ("s5",)} <= set(loaded.credible_sets()["terms"])
    assert "sums of squares of 442 rows" in render(loaded)
    with pytest.raises(br.InputError, match="needs rows"):
        br.cross_validate(br.Model.from_statistics(XtX, Xty, yty, n))
    with pytest.raises(br.InputError, match="kfold needs rows, and sums of squares have none"):
        br.kfold(model)
    with pytest.raises(br.InputError, match="from statistics"):
        loaded.loo()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a, b, c, n: (a, b, c / 10, n), "more than all of y"),
        (lambda a, b, c, n: (np.triu(a), b, c, n), "symmetric"),
        (lambda a, b, c, n: (a, b[1:], c, n), "Xty must hold 5 numbers"),
        (lambda a, b, c, n: (a[1:], b, c, n), "square"),
        (lambda a, b, c, n: (a, b * np.nan, c, n), "Xty must hold finite"),
        (lambda a, b, c, n: (a, b, -c, n), "cannot be negative"),
        (lambda a, b, c, n: (a, b, c, 5), "rank 6"),
        (lambda a, b, c, n: (a, b, c, 60.5), "whole number"),
    ],
)
def test_sums_that_no_data_have_are_refused(spoil, message):
    with pytest.raises(br.InputError, match=message):
        br.Model.from_statistics(*spoil(*sums(*simulated("gaussian"))))
