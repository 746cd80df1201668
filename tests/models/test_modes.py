"""The claims of the worked models that need only modes."""

import numpy as np
from numpy.testing import assert_allclose

import bayesreg as br


def test_only_the_laplace_prior_gives_zeros_and_they_are_optimal(worked):
    found = worked("priors_and_paths")
    w, pull, lasso = found["w"], found["pull"], found["lasso"]
    assert 0 < (w == 0).sum() < len(w)
    assert_allclose(pull[w != 0], np.sign(w[w != 0]), atol=1e-6)
    assert (pull[w == 0].abs() < 1).all()
    assert ((lasso.coef == 0).all(axis=1) == (lasso.lams >= found["lam_max"])).all()
    assert (found["ridge"].coef != 0).all(axis=None)
    # As the R package lars gives it.
    assert found["entry"] == ["bmi", "s5", "bp", "s3", "sex", "s6", "s1", "s4", "s2", "age"]

    data = br.datasets.diabetes()
    X, y = data.drop(columns="y"), data["y"]
    least_squares = np.linalg.lstsq(X - X.mean(), y)[0] * X.std(ddof=0)
    assert_allclose(found["flat"].coef, least_squares, rtol=1e-8)


def test_lambda_is_the_price_of_the_budget(worked):
    for fits in worked("price_of_complexity").values():
        constrained = fits["constrained"]
        assert_allclose(constrained["slope"], -constrained["lam"], rtol=1e-5)
        assert_allclose(constrained["loss at that lam"], constrained["loss"], rtol=1e-8)


def test_a_corner_catches_one_target_and_misses_the_other(worked):
    modes = worked("corners")
    for target in [(1.5, 0.2), (1.0, 0.35)]:
        assert_allclose(modes[target, "Ridge"], target / np.linalg.norm(target))
    for name in ["Lasso", "Elastic net"]:
        assert_allclose(modes[(1.5, 0.2), name], [1, 0])
        assert modes[(1.0, 0.35), name].all()
    assert_allclose(modes[(1.0, 0.35), "Lasso"], [0.825, 0.175])


def test_each_solver_keeps_its_bound_and_only_fista_keeps_the_tighter(worked):
    for gaps in worked("solver_rates").values():
        assert (gaps["proximal gradient"] <= gaps["1 / k bound"]).all()
        assert (gaps["FISTA"] <= gaps["1 / k² bound"]).all()
        assert (gaps["proximal gradient"] > gaps["1 / k² bound"]).any()
        assert (gaps["proximal gradient"].diff().dropna() <= 0).all()


def test_ridge_trades_bias_for_variance(worked):
    found = worked("bias_variance")
    exact, simulated = found["exact"], found["simulated"]
    for name in ["squared bias", "variance", "their sum"]:
        gap = simulated[name] - exact.loc[simulated.index, name]
        assert (gap.abs() < 4 * simulated["standard error"]).all()
    assert exact["their sum"].min() < min(found["least squares"], exact["their sum"].iloc[-1])
    X = found["X"]
    conditions = [np.linalg.cond(X.T @ X / len(X) + lam * np.eye(12)) for lam in exact.index]
    assert_allclose(exact["condition number"], conditions)


def test_ridge_arises_without_a_penalty(worked):
    gaps = worked("ridge_without_penalty")["gaps"].max()
    assert gaps["Appended rows"] < 1e-10
    assert gaps["Dropout"] < 0.1
    assert 1e-3 < gaps["Early stopping"] < 0.1


def test_the_refit_removes_the_lassos_bias_and_the_garrote_most_of_it(worked):
    found = worked("selection_bias")
    errors = {name: error[:, :3] for name, error in found["errors"].items()}
    # To first order, with threshold t: the lasso loses t, and the garrote t^2 / w.
    expected = {"lasso": -0.35, "its refit": 0.0, "garrote": -(0.35**2) / np.array([3, 2, 1])}
    for name, error in errors.items():
        standard_error = error.std(axis=0, ddof=1) / np.sqrt(len(error))
        assert (np.abs(error.mean(axis=0) - expected[name]) < 4 * standard_error).all()
        assert found["kept"][name] < 0.05


def test_the_lasso_picks_among_copies_and_the_elastic_net_shares(worked):
    found = worked("correlated_columns")
    lasso, net = found["Lasso"], found["Elastic net"]
    assert lasso["kept"][1] > 0.5
    assert net["kept"][3] == 1
    assert net["coef"]["copy 1"].std() < lasso["coef"]["copy 1"].std() / 10
    assert (net["coef"].filter(like="noise") == 0).mean(axis=None) > 0.9
