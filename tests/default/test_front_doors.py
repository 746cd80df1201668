"""With no prior named, modes are the lasso, and all that builds on a posterior has the default."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpyro.infer import Predictive

import bayesreg as br
from bayesreg.cli import main
from tests.monte_carlo import LEVEL, assert_mean, standard_error

FORMULA = "y ~ bmi + ."


@pytest.fixture(scope="module")
def data(diabetes):
    rows = diabetes[["bmi", "bp", "s5", "y"]][:120]
    return rows.assign(g=np.resize(list("abc"), 120))


@pytest.fixture(scope="module")
def model(data):
    return br.Model(FORMULA, data)


@pytest.fixture(scope="module")
def posterior(model):
    return model.sample(seed=0)


def test_all_that_has_a_lambda_is_the_lasso_to_the_digit(model, data):
    lasso = br.Model(FORMULA, data, prior=br.Laplace())
    for result in (
        lambda m: m.map(3.0).coef,
        lambda m: m.path().coef,
        lambda m: m.at(3.0).sample(seed=0, draws=200).summary(),
        lambda m: m.posterior_path([3.0], seed=0, draws=200).mean,
        lambda m: br.cross_validate(m, seed=0).table,
    ):
        assert_array_equal(result(model), result(lasso))
    assert (model.prior, model.at(3.0).prior.name) == (None, "Laplace")


def test_a_dict_without_the_rest_leaves_them_to_the_default(data):
    model = br.Model(FORMULA, data, prior=(own := {"bp": br.Gaussian(0.01, loc=2.0)}))
    posterior = model.sample(seed=0, draws=200)
    assert model.prior == own
    assert posterior.summary().loc["bp", "mean"] == pytest.approx(2, abs=0.01)
    assert list(posterior.idata["posterior"]["penalised_term"]) == ["s5", "g[T.b]", "g[T.c]"]


def test_the_printed_result_says_what_was_shrunk_and_how_to_ask(posterior):
    shrunk, how = (line for line in repr(posterior).splitlines() if "shrunk" in line)
    assert shrunk.index("'bp'") < shrunk.index("'bmi'")
    assert "y ~ bp + ." in how


def test_the_result_is_saved_whole(posterior, tmp_path):
    posterior.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(posterior)
    assert loaded.summary().equals(posterior.summary())
    pd.testing.assert_frame_equal(loaded.discoveries(), posterior.discoveries())
    loaded.report(tmp_path / "report.html")
    assert "almost unshrunk" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_mode_is_that_of_the_posterior_at_its_learned_settings(diabetes):
    posterior = br.Model("y ~ .", diabetes).sample(seed=0)
    at = posterior.idata["posterior"].dataset[["alpha", "scale", "sigma"]].median()
    alpha, sigma = float(at["alpha"]), float(at["sigma"])
    X, mode = diabetes.drop(columns="y"), posterior.mode
    w, Z = mode.coef * X.std(ddof=0), (X - X.mean()) / X.std(ddof=0)
    score = Z.T @ (diabetes["y"] - mode.predict(X)) / sigma**2
    slope = (alpha + 1) / (alpha * float(at["scale"]) * sigma + w.abs())
    assert_allclose(score[w != 0], (slope * np.sign(w))[w != 0], rtol=1e-4)
    assert (score.abs() <= slope * (1 + 1e-4)).all()


def test_the_numpyro_model_has_the_density_of_the_named_terms(data):
    model = br.Model("y ~ bmi + bp", data, sigma=50.0)
    X, y = data[["bmi", "bp"]] - data[["bmi", "bp"]].mean(), data["y"] - data["y"].mean()

    def expected(w):
        return -np.sum((y - X @ w) ** 2) / 5000 - np.mean((X @ w) ** 2) / (2.5**2 * y.var(ddof=0))

    gain = model.log_posterior([9.0, -1.0]) - model.log_posterior([2.0, 3.0])
    assert gain == pytest.approx(expected([9.0, -1.0]) - expected([2.0, 3.0]))


def test_numpyro_predicts_from_the_draws_of_the_users_coefficients(model, posterior, data):
    draws = {k: posterior.idata["posterior"][k].values[0, :3] for k in ("w", "intercept")}
    with jax.enable_x64(True):
        predictive = Predictive(model.numpyro_model, draws | {"sigma": np.full(3, 1e-9)})
        y = predictive(jax.random.key(0), observed=False)["y"]
    assert_allclose(y, posterior.predict_draws(data)["mean"][0, :3], rtol=1e-6)


def test_arviz_gets_the_priors_at_the_top_of_the_hierarchy(posterior):
    tree = posterior.to_arviz()
    assert {"alpha", "scale", "sigma"} < set(tree["log_prior"])
    assert_allclose(
        tree["log_prior"]["alpha"], -np.log(np.log(30 / 0.7) * tree["posterior"]["alpha"])
    )


def test_a_model_with_no_term_has_no_discoveries(data):
    assert br.Model("y ~ (1 | g)", data).sample(seed=0, draws=200).discoveries().empty


def test_selection_projects_it(model, posterior):
    assert set(br.select(model, posterior, validate_search=False).order[:2]) <= {"bmi", "s5", "bp"}


def test_the_command_line_has_the_same_default(data, posterior, tmp_path):
    data.to_csv(tmp_path / "data.csv", index=False)
    arguments = ["--formula", FORMULA, "--out", str(tmp_path / "out")]
    assert main(["fit", str(tmp_path / "data.csv"), *arguments]) == 0
    theirs = br.load(tmp_path / "out" / "posterior.nc").idata["posterior"]
    ours = posterior.idata["posterior"]["w"].values
    assert "alpha" in theirs
    assert_mean(theirs["w"].values, ours.mean(axis=(0, 1)), standard_error(ours))


def test_only_modes_warn_of_a_power_or_product_far_from_centred(data):
    table = data.assign(year=2000 + np.arange(120) % 21)
    for term in ("I(year**2)", "I(year * bmi)", "year:bp", "np.square(year)"):
        model = br.Model(f"y ~ year + bmi + bp + {term}", table)
        with pytest.warns(br.DataWarning, match=r"center\(year\)"):
            model.map(1.0)
        with pytest.warns(br.DataWarning, match=r"center\(year\)"):
            br.Model(f"y ~ year + bmi + bp + {term}", table, prior=br.Horseshoe())
    br.Model("y ~ year + I(2 * bmi) + log(year) + I((year - 2010)**2)", table).map(1.0)


@pytest.mark.long
@pytest.mark.parametrize("sampler", ["gibbs", "nuts"])
def test_calibration(data, sampler):
    options = {"warmup": 120, "max_tree_depth": 7} if sampler == "nuts" else {}
    model = br.Model(FORMULA, data[:14])
    result = br.calibrate(model, replicates=150, sampler=sampler, seed=0, **options)
    assert {"g[T.b]", "(alpha)", "(scale)"} < set(result.table.index)
    assert result.p_value > LEVEL
