"""Multinomial results leave out the shift that the classes share."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import bayesreg as br
from tests.monte_carlo import assert_mean

COUNTS = np.array([[10, 10, 10], [10, 20, 40]])
TABLE = pd.DataFrame({"x": [0, 0, 0, 1, 1, 1], "y": list("abcabc"), "n": COUNTS.ravel()})
# So wide that the shift is far more uncertain than any difference.
WIDE = br.Gaussian(30.0)


def model(rows=TABLE, **options):
    stated = {"family": "multinomial", "weights": "n", "weight_type": "frequency", "prior": WIDE}
    return br.Model("y ~ x", rows, **stated | options)


@pytest.fixture(scope="module")
def centred():
    return model().sample(seed=0)


@pytest.fixture(scope="module")
def against_a():
    return model(reference={"y": "a"}).sample(seed=0)


@pytest.mark.parametrize(
    ("classes", "reference", "ratios"),
    [("abc", "a", [1, 2, 4]), ("abc", "c", [0.25, 0.5, 1]), ([1, 2, 3], 2, [0.5, 1, 2])],
)
def test_modes_are_against_the_reference_class(classes, reference, ratios):
    fit = model(TABLE.assign(y=list(classes) * 2), reference={"y": reference})
    mode, order = fit.map(0), list(map(str, classes))
    assert_allclose(np.exp(mode.coef.loc["x", order]), ratios)
    assert_allclose(mode.intercept, 0, atol=1e-9)
    assert_allclose(np.exp(fit.path([1, 0]).coef["x"].loc[0, order]), ratios)
    assert_allclose(mode.predict({"x": [0, 1]})[order], COUNTS / COUNTS.sum(1, keepdims=True))
    assert f"against '{reference}'" in repr(mode)


def test_a_reference_class_changes_neither_the_penalty_nor_the_predictions():
    plain, against = (model(prior=br.Laplace(), reference=x).map(0.02) for x in ({}, {"y": "a"}))
    assert_allclose(against.coef, plain.coef.sub(plain.coef["a"], axis=0))
    assert_allclose(against.predict(TABLE), plain.predict(TABLE))
    assert against.optimality().equals(plain.optimality())


def test_a_reference_class_must_have_rows():
    with pytest.raises(br.InputError, match="reference class 'd'"):
        br.Model(
            "C(y, levels=['a', 'b', 'c', 'd']) ~ x",
            TABLE,
            family="multinomial",
            reference={"y": "d"},
        )


@pytest.mark.long
@pytest.mark.parametrize("kind", ["centred", "against_a"])
def test_the_summary_has_the_moments_of_log_gamma_variables(kind, request):
    """Under a flat prior, each row's probabilities are Dirichlet with the counts as parameters."""
    posterior = request.getfixturevalue(kind)
    A = np.eye(3) - 1 / 3 if kind == "centred" else np.eye(3)[1:] - [1, 0, 0]
    mean = A @ np.diff(special.digamma(COUNTS), axis=0)[0]
    sd = np.sqrt(A**2 @ special.polygamma(1, COUNTS).sum(axis=0))
    table, w = posterior.summary().loc["x"], posterior.idata.posterior["w"].values[:, :, 0]
    assert w.std() > 20 * sd.max()
    assert_mean(w @ A.T, mean)
    assert_mean((w @ A.T - mean) ** 2, sd**2)
    assert_allclose(table["mean"], (w @ A.T).mean(axis=(0, 1)))
    assert_allclose(table["sd"], (w @ A.T).std(axis=(0, 1), ddof=1))
    assert_allclose(table["mode"], A @ np.log([1, 2, 4]), atol=1e-3)
    assert_allclose(posterior.contrast({("x", "c"): 1})["sd"], table["sd"]["c"])
    assert ("x", "c") in posterior.discoveries(0.4).index


@pytest.mark.long
def test_plots_reports_and_saved_files_are_against_the_reference_class(against_a, tmp_path):
    against_a.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert loaded.summary().equals(against_a.summary(reference="a"))
    assert loaded.mode.optimality().equals(against_a.mode.optimality())
    assert_allclose(loaded.summary(exp=True)["mode"]["x"], [2, 4], atol=1e-2)
    labels = [label.get_text() for label in loaded.plot(exp=True).get_yticklabels()]
    assert len(labels) == 2 and not any("a" in label for label in labels)
    against_a.report(tmp_path / "report.html")
    for text in (repr(loaded), (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert "Each class is against" in text and "mean of the classes" not in text


@pytest.mark.long
def test_the_bands_of_a_posterior_path_leave_the_shift_out():
    path = model().posterior_path([1e-5], seed=0)
    assert_allclose(path.mode["x"].iloc[0], np.log([0.5, 1, 2]), atol=1e-2)
    assert ((path.upper - path.lower).to_numpy() < 2).all()
