"""A posterior from expectation propagation serves as any other, and says what it is."""

import pickle
import tracemalloc
from unittest.mock import patch

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse

import bayesreg as br
from tests import grid
from tests.engines.ep.test_accuracy import EP, assert_matches_exact_draws, correlated


@pytest.fixture(scope="module")
def model(diabetes):
    return br.Model("y ~ .", diabetes, prior=br.Laplace())


@pytest.fixture(scope="module")
def posterior(model):
    return model.sample(**EP)


def test_it_says_everywhere_that_it_is_an_approximation(posterior, tmp_path):
    assert (posterior.sampler, posterior.problems, posterior.divergences) == ("ep", [], 0)
    assert posterior.summary().columns[-2:].tolist() == ["p_positive", "ep_error"]
    assert repr(posterior).startswith("Approximate posterior")
    assert "approximate" in posterior.plot().get_title("right")
    posterior.report(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "This is an approximation" in page
    assert not any(word in page for word in ("R-hat", "converged", "chain"))


@pytest.mark.parametrize("rows", [False, True])
def test_it_is_saved_and_pickled_whole(posterior, diabetes, tmp_path, rows):
    posterior.save(tmp_path / "a.nc", rows)
    for again in br.load(tmp_path / "a.nc"), pickle.loads(pickle.dumps(posterior)):
        assert repr(again) == repr(posterior)
        assert_frame_equal(again.summary(0.5), posterior.summary(0.5))
        assert_frame_equal(again.predict(diabetes[:3]), posterior.predict(diabetes[:3]))
        assert (again.log_evidence, again.loo().elpd) == (
            posterior.log_evidence,
            posterior.loo().elpd,
        )


def test_the_seed_moves_the_draws_and_not_the_terms_rows(model, posterior):
    same, other = model.sample(**EP), model.sample(sampler="ep", draws=50, chains=1)
    assert_array_equal(same.idata["posterior"]["w"], posterior.idata["posterior"]["w"])
    assert other.idata["posterior"]["w"].shape == (1, 50, 10)
    assert_frame_equal(other.summary()[:11], posterior.summary()[:11])


def test_the_workflow_takes_it(model, posterior, diabetes):
    import arviz_stats

    exact = model.sample(seed=0)
    assert exact.log_evidence is None
    assert abs(br.compare({"ep": posterior, "exact": exact}).table["elpd_diff"]).max() < 1
    assert_allclose(arviz_stats.loo(posterior.to_arviz()).elpd, posterior.loo().elpd, atol=1)
    assert set(br.select(model, posterior).order[:2]) == {"bmi", "s5"}
    assert_allclose(
        *(br.performance(x).table.loc["rmse"].iloc[0] for x in (posterior, exact)), 0.01
    )
    folds = br.kfold(model.at(1.0), folds=3, **EP)
    assert (folds.table["ep_error"] > 0).all()
    assert_allclose(folds.elpd, posterior.loo().elpd, 0.01)
    pooled = br.pool([posterior, posterior])
    assert_allclose(pooled.summary()["sd"], posterior.summary()["sd"], 0.03)
    assert "An approximation" in repr(pooled)


def test_a_summary_of_wide_data_needs_no_draws_and_no_square_of_the_terms():
    model = br.Model.from_arrays(*correlated(20, 6000), prior=br.Laplace(0.01), sigma=1.0)
    model.sample(**EP).summary()  # for the imports
    tracemalloc.start()
    with patch("bayesreg.engines.ep.EPFit.draws", side_effect=AssertionError):
        posterior = model.sample(**EP)
        assert "40 of 6,000 terms" in repr(posterior)
        assert posterior.loo().elpd < 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 6000**2 / 3


def test_sparse_rows_and_sums_of_squares_give_the_dense_answer():
    X, y = correlated(50, 4)
    X, y = np.column_stack([X * (X > 0), np.zeros(50)]), y - y.mean()
    centred = X - X.mean(axis=0)
    with pytest.warns(br.DataWarning, match="Constant"):
        models = [br.Model.from_arrays(x, y, prior=br.Laplace()) for x in (X, sparse.csc_array(X))]
        sums = centred.T @ centred, y @ centred, y @ y, 50
        models.append(br.Model.from_statistics(*sums, x_mean=X.mean(axis=0), prior=br.Laplace()))
    first, *others = (model.sample(**EP) for model in models)
    assert first.summary().loc["x4", "mean"] == 0
    for other in others:
        assert_allclose(other.summary()["mean"], first.summary()["mean"], atol=0.005)
        assert_allclose(other.log_evidence, first.log_evidence, atol=0.02)


def test_a_users_hyperpriors_are_integrated_over():
    prior, sigma = br.Laplace(dist.LogNormal(-2.0, 0.5)), dist.Uniform(0.5, 1.05)
    assert_matches_exact_draws(br.Model.from_arrays(*correlated(50, 4), prior=prior, sigma=sigma))


@pytest.mark.parametrize(
    ("family", "structure", "cause"),
    [
        ("gaussian", "Horseshoe", "Horseshoe is not log-concave"),
        ("binomial", "Spike", "SpikeSlab is not log-concave"),
        ("student_t", "Lasso", "log-concave likelihood.*student_t"),
        ("cox", "Lasso", "for each row alone.*cox"),
        ("multinomial", "Lasso", "one linear predictor"),
        ("gaussian", "Predictor", "one linear predictor"),
    ],
)
def test_what_it_cannot_follow_is_refused_with_the_reason(family, structure, cause):
    with pytest.raises(br.InputError, match=cause):
        grid.model(family, structure).sample(**EP)


def test_it_never_swaps_the_default_prior(diabetes):
    with pytest.raises(br.InputError, match=r"heavy tails.*prior=Laplace\(\)"):
        br.Model("y ~ .", diabetes).sample(**EP)
    with pytest.raises(br.InputError, match="TotalVariation is not one of them"):
        br.Model("y ~ .", diabetes, prior=br.TotalVariation()).sample(**EP)
    with pytest.raises(br.InputError, match="belongs to NUTS"):
        br.Model("y ~ bmi", diabetes).sample(target_accept=0.9, **EP)
    assert_matches_exact_draws(br.Model("y ~ bmi * C(sex) + s1 + s2", diabetes))


def test_the_path_is_the_lassos_posterior_at_each_lambda():
    model = br.Model.from_arrays(*correlated(40, 80))
    path = model.posterior_path(sampler="ep")
    assert_frame_equal(path.mode, model.path(path.lams).coef, atol=1e-6)
    for lam in path.lams[[0, 9, 19]]:
        alone = model.at(lam).sample(**EP)
        table = alone.summary()[:80]
        for name in "mean", "lower", "upper":
            assert (abs(getattr(path, name).loc[lam] - table[name]) < 0.02 * table["sd"]).all()
        assert_allclose(path.log_evidence[lam], alone.log_evidence, atol=0.01)
        assert_allclose(path.elpd_loo[lam], alone.loo().elpd, atol=0.1)
    assert f"log_evidence is largest at lam {path.log_evidence.idxmax():.4g}" in repr(path)
    assert_array_equal(
        path.plot_evidence().lines[0].get_ydata()[::-1], path.log_evidence - path.log_evidence.max()
    )


def test_exact_paths_and_the_sandwich_have_no_evidence(diabetes):
    path = br.Model("y ~ bmi", diabetes).posterior_path([1.0], seed=0)
    assert path.log_evidence is path.elpd_loo is None
    with pytest.raises(br.InputError, match="sampler='ep'"):
        path.plot_evidence()
    robust = br.Model("y ~ bmi + bp", diabetes, robust=True).sample(**EP)
    assert robust.log_evidence is None
    assert isinstance(robust.loo().pareto_k.to_series(), pd.Series)


@pytest.mark.long
def test_it_is_calibrated():
    X, y = correlated(60, 4)
    model = br.Model.from_arrays(X, y, prior=br.Laplace())
    assert br.calibrate(model, replicates=100, sampler="ep", seed=0).p_value > 1e-5
