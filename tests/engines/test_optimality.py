"""A mode's optimality conditions, term by term."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesreg as br


def gradient(mode, table):
    X = table.drop(columns="y")
    return ((X - X.mean()) / X.std(ddof=0)).T @ (table["y"] - mode.predict(table)) / len(X)


def test_the_lassos_gradients_are_on_the_band_or_inside_it(diabetes):
    mode = br.Model("y ~ .", diabetes, penalty_factors={"s1": 2}, signs={"s3": 1}).map(5.0)
    table, g = mode.optimality(), gradient(mode, diabetes)
    assert_allclose(table["gradient"], g, atol=1e-9)
    assert_allclose(table["upper"], np.where(table.index == "s1", 10, 5))
    assert table["lower"]["s3"] == -np.inf < g["s3"] < -5
    assert table["active"].equals((mode.coef != 0).rename("active"))
    assert_allclose(g[table["active"]], 5 * np.sign(mode.coef[table["active"]]))
    on, inside = mode.plot_optimality().lines[1:]
    assert_allclose(on.get_xdata(), g[table["active"]])
    assert_allclose(inside.get_xdata(), g[~table["active"]])


def test_ridges_band_is_one_point(diabetes):
    mode = br.Model("y ~ .", diabetes, prior=br.Gaussian()).map(0.5)
    for end in ("lower", "upper"):
        assert_allclose(mode.optimality()[end], gradient(mode, diabetes))


def test_the_conditions_are_saved_and_a_refit_or_a_group_has_none(diabetes, tmp_path):
    posterior = br.Model("y ~ .", diabetes).at(5.0).sample(seed=0)
    posterior.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(
        br.load(tmp_path / "fit.nc").mode.optimality(), posterior.mode.optimality()
    )
    grouped = br.Model("y ~ .", diabetes, prior=br.GroupLasso()).map(5.0)
    for mode in (grouped, br.Model("y ~ .", diabetes).map(5.0, refit=True)):
        with pytest.raises(br.InputError, match="Read kkt"):
            mode.optimality()


def test_the_conditions_beside_a_posterior_with_sampling_weights(diabetes):
    """That mode is found on the samplers' matrix, whose first column is the intercept's."""
    model = br.Model("y ~ .", diabetes, weights="s6", weight_type="sampling")
    mode = model.at(5.0).sample(seed=0).mode
    table = mode.optimality()
    kept = table[table["coef"] != 0]
    assert 0 < len(kept) < len(table)
    assert_allclose(kept["gradient"], mode.lam * np.sign(kept["coef"]), rtol=1e-5)
