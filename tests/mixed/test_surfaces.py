"""Smooths of two variables, and cyclic ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.interpolate import RBFInterpolator

import bayesreg as br

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning", "ignore:The basis")


def hill(rows, seed=0):
    x, z, noise = np.random.default_rng(seed).uniform(-1, 1, (3, rows))
    truth = np.sin(3 * x) * np.cos(2 * z)
    return pd.DataFrame({"x": x, "z": z, "truth": truth, "y": truth + noise / 3})


def test_with_a_knot_at_each_point_the_surface_is_a_thin_plate_spline():
    data, new = hill(60), hill(20, seed=1)
    ours = br.Model("y ~ s(x, z, k=60)", data).map(0).predict(new)
    points, at = (x[["x", "z"]] / data[["x", "z"]].std() for x in (data, new))

    def gap(log):
        return np.abs(RBFInterpolator(points, data["y"], smoothing=np.exp(log))(at) - ours).max()

    assert optimize.minimize_scalar(gap, bounds=(-8, 4), options={"xatol": 1e-8}).fun < 1e-5


def test_a_surface_does_not_depend_on_the_units_of_either_variable():
    data = hill(300)
    other = data.assign(x=1e4 * data["x"] + 1e6, z=-data["z"] / 1e3)
    first, second = (br.Model("y ~ s(x, z)", x).map(0).predict(x) for x in (data, other))
    assert_allclose(first, second, atol=1e-4)
    assert np.std(first - data["truth"]) < 0.1


def test_a_saved_surface_predicts_and_is_drawn_only_near_the_data(tmp_path):
    data = hill(500).query("x < 0 or z < 0")
    (posterior := br.Model("y ~ s(x, z)", data).sample(seed=0)).save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(
        br.load(tmp_path / "fit.nc").predict(data), posterior.predict(data)
    )
    ax = br.load(tmp_path / "fit.nc").plot_smooth("s(x, z)")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "z")
    points = np.vstack([path.vertices for path in ax.collections[0].get_paths()])
    assert points.min(axis=1).max() < 0.4


def test_a_cyclic_smooth_joins_up_and_fills_a_missing_season():
    rng = np.random.default_rng(0)
    month = rng.uniform(1, 11.5, 600) + 12 * rng.integers(3, size=600)

    def truth(month):
        return np.exp(np.cos(month * np.pi / 6))

    mode = br.Model("y ~ s(m, period=12)", {"m": month, "y": rng.normal(truth(month), 0.2)}).map(0)
    at = np.linspace(-1, 1, 9)
    assert_allclose(mode.predict({"m": at}), mode.predict({"m": at + 120}), atol=1e-9)
    assert_allclose(mode.predict({"m": at}), truth(at), atol=0.3)


def test_a_trend_and_a_season_may_share_their_variable():
    t = np.arange(240)
    truth = np.sin(t / 50) + np.cos(t * np.pi / 6)
    data = {"t": t, "y": np.random.default_rng(0).normal(truth, 0.1)}
    posterior = br.Model("y ~ s(t) + s(t, period=12)", data).sample(seed=0)
    assert_allclose(posterior.predict(data)["mean"], truth, atol=0.2)
    ax = posterior.plot_smooth("s(t, period=12)")
    assert ax.get_xlabel() == "t"
    assert ax.get_xlim()[1] < 13


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("s(x, I(2 * x))", "on one line"),
        ("s(x, period=0)", "positive number"),
        ("s(x, z, period=2)", "one variable"),
    ],
)
def test_what_is_refused(term, cause):
    with pytest.raises(br.InputError, match=cause):
        br.Model(f"y ~ {term}", hill(40))
