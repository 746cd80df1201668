"""An informative prior, a flat one and a horseshoe, through a whole analysis."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import special, stats

import bayesreg as br
from bayesreg.cli import main
from tests.cases import simulated
from tests.monte_carlo import LEVEL, assert_mean, standard_error

PRIOR = {"smoke": br.Gaussian(0.2, loc=0.7), "age": br.Uniform(), ".": br.Horseshoe()}
FLAGS = ["--prior=smoke=gaussian(0.2, loc=0.7)", "--prior=age=uniform", "--prior=horseshoe"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 5)).round(3), columns=list("abcde"))
    frame["age"], frame["smoke"] = rng.integers(20, 70, 200), rng.choice(["no", "yes"], 200)
    eta = 0.04 * frame["age"] - 2.3 + 0.7 * (frame["smoke"] == "yes") + frame["a"]
    return frame.assign(id=range(200), ill=1 * (rng.random(200) < special.expit(eta)))


@pytest.fixture(scope="module")
def model(data):
    return br.Model("ill ~ .", data, prior=PRIOR, family="binomial", exclude=["id"])


@pytest.fixture(scope="module")
def posterior(model):
    return model.sample(seed=0)


def test_exclude_leaves_a_column_out_of_the_dot(model, data):
    assert model.terms == [*"abcde", "age", "smoke[T.yes]"]
    arrays = br.Model.from_arrays(data[["a", "id", "b"]], data["ill"], exclude=["id"])
    assert arrays.terms == ["a", "b"]


@pytest.mark.long
def test_the_engines_agree(model, posterior):
    reference = model.sample(sampler="nuts", seed=0, target_accept=0.995)
    assert posterior.sampler == "gibbs"
    for name in ("w", "intercept", "scale"):
        ours, theirs = (np.arcsinh(fit.idata.posterior[name]) for fit in (posterior, reference))
        assert_mean(ours, theirs.values.mean(axis=(0, 1)), standard_error(theirs))


def test_each_prior_is_printed_with_its_units(posterior):
    assert "Prior on 'smoke': Gaussian; in the columns' own units; loc = 0.7, scale = 0.2." in repr(
        posterior
    )
    assert "Prior on 'age': Uniform" in repr(posterior)
    assert "Prior on the other terms: Horseshoe; per sd of each column; scale ~" in repr(posterior)
    assert posterior.idata.posterior["local_scale"]["penalised_term"].values.tolist() == [*"abcde"]
    assert [label.get_text() for label in posterior.plot_shrinkage().get_yticklabels()] == [
        *"abcde"
    ]


def test_it_is_saved_loaded_and_predicts(posterior, data, tmp_path):
    posterior.save(tmp_path / "fit.nc")
    loaded, draws = br.load(tmp_path / "fit.nc"), posterior.idata.posterior
    assert repr(loaded) == repr(posterior)
    X = data[[*"abcde", "age"]].assign(smoke=data["smoke"] == "yes").to_numpy(float)
    eta = draws["w"].values @ X.T + draws["intercept"].values[..., None]
    assert_allclose(loaded.predict(data)["mean"], special.expit(eta).mean(axis=(0, 1)))


def test_the_shell_gives_the_same_fit(posterior, data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    data.to_csv("data.csv", index=False)
    line = "fit data.csv --response ill --exclude id --family binomial --out out"
    assert main([*line.split(), *FLAGS]) == 0
    assert "loc = 0.7, scale = 0.2" in capsys.readouterr().out
    assert_frame_equal(br.load("out/posterior.nc").summary(), posterior.summary())
    assert (
        "For &#39;smoke&#39;, w = coefficient - loc" in (tmp_path / "out/report.html").read_text()
    )


def test_selection_keeps_the_flat_term_and_searches_the_others(model, posterior):
    selection = br.select(model, posterior)
    assert selection.order[:2] == ["a", "smoke"]
    assert "age" not in selection.order
    means = selection.project(1).summary()["mean"]
    assert means[means != 0].index.tolist() == ["a", "age", "(intercept)"]


def test_folds_keep_each_prior():
    X, y = simulated("gaussian", n=24, p=2)
    prior = {"x0": br.Gaussian(0.1, loc=2), ".": br.Gaussian(0.5)}
    model = br.Model.from_arrays(X, y, prior=prior, sigma=1.0, standardize=False)
    A, labels = np.column_stack([np.ones(24), X]), np.arange(24) % 2
    squares, elpd = np.empty(24), np.empty(24)
    for test in (labels == 0, labels == 1):
        covariance = np.linalg.inv(A[~test].T @ A[~test] + np.diag([0, 100, 4]))
        mean = A[test] @ covariance @ (A[~test].T @ y[~test] + [0, 200, 0])
        sd = np.sqrt(1 + np.sum(A[test] @ covariance * A[test], axis=1))
        squares[test], elpd[test] = (y[test] - mean) ** 2, stats.norm(mean, sd).logpdf(y[test])
    error = br.cross_validate(model, [4 / 12], folds=labels).table["error"]
    assert error.item() == pytest.approx(squares.mean())
    runs = [br.kfold(model, folds=labels, seed=seed).elpd for seed in range(16)]
    assert abs(np.mean(runs) - elpd.sum()) < stats.t.isf(LEVEL, 15) * stats.sem(runs)


@pytest.mark.long
def test_two_learned_blocks_are_calibrated():
    X, y = simulated("gaussian", n=10, p=4)
    model = br.Model.from_arrays(X, y, prior={"x0": br.Gaussian(loc=1), ".": br.Horseshoe()})
    calibration = br.calibrate(model, replicates=100, seed=0, warmup=20)
    assert calibration.p_value > LEVEL
    assert {"(scale)", "(scale[x0])"} < set(calibration.ranks)
