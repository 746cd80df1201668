import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayesreg as br
from tests.cases import simulated


@pytest.fixture
def ax():
    before = mpl.rcParams.copy()
    ax = Figure().subplots()
    yield ax
    ax.figure.draw_without_rendering()
    assert mpl.rcParams == before


def test_the_forest_marks_each_mode_on_its_interval(diabetes, ax):
    posterior = br.Model("y ~ .", diabetes).at(5).sample(seed=0)
    assert posterior.plot(ax, prob=0.8) is ax
    table, lines = posterior.summary(0.8)[:10], {line.get_label(): line for line in ax.lines}
    assert_allclose(lines["mode"].get_xdata(), table["mode"])
    assert_allclose(lines["posterior mean"].get_xdata(), table["mean"])
    assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], table[["lower", "upper"]])


@pytest.mark.parametrize("lams", [None, [0.0, 3.0, 1.0], [2.0]])
def test_the_path_draws_every_term(diabetes, ax, lams):
    path = br.Model("y ~ .", diabetes).path(lams)
    assert path.plot(ax, standardized=True) is ax
    expected = path.coef.sort_index() * diabetes.drop(columns="y").std(ddof=0)
    for line, name in zip(ax.lines, ax.texts, strict=False):
        assert_allclose(line.get_ydata(), expected[name.get_text()])
    assert len(ax.texts) == 10


def test_a_wide_path_names_the_leading_terms_and_says_so(ax):
    br.Model.from_arrays(*simulated("gaussian", p=300)).path().plot(ax)
    assert "10 of 300" in ax.get_title(loc="right")


def test_the_posterior_path_draws_mode_mean_and_band(diabetes, ax):
    along = br.Model("y ~ .", diabetes).posterior_path([1, 10], seed=0)
    assert along.plot(ax, terms=["age"]) is ax
    assert_allclose(
        [line.get_ydata() for line in ax.lines[:2]], [along.mean["age"], along.mode["age"]]
    )
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == along.upper["age"].max()
    with pytest.raises(br.InputError, match="'height'"):
        along.plot(ax, terms=["height"])


def test_the_binary_check_shows_the_observed_shares(ax):
    X, y = simulated("binomial")
    br.Model.from_arrays(X, y, family="binomial").sample(seed=0).plot_predictive(ax)
    assert np.mean(ax.lines[-1].get_ydata()) == pytest.approx(y.mean())


def test_shrinkage_factors_of_a_horseshoe(ax):
    X, y = simulated("gaussian")
    posterior = br.Model.from_arrays(X, y, prior=br.Horseshoe(0.1), sigma=0.8).sample(seed=0)
    posterior.plot_shrinkage(ax)
    sd = 0.1 * posterior.idata.posterior["local_scale"].values.astype(float)
    expected = np.mean(1 / (1 + 60 * sd**2 / 0.64), axis=(0, 1))
    assert_allclose([bar.get_width() for bar in ax.patches], expected, rtol=1e-5)
    with pytest.raises(br.InputError, match="SpikeSlab"):
        posterior.plot_inclusion()
