from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn import linear_model

import bayesreg as br
from tests.cases import simulated

fit = br.Model.from_arrays


def least_squares(X, y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(X)), X]), y)[0][1:]


def test_the_lars_knots_on_diabetes(diabetes):
    X, y = diabetes.drop(columns="y"), diabetes["y"]
    sd = X.std(ddof=0).to_numpy()
    Z = ((X - X.mean()) / sd).to_numpy()
    knots, _, exact = linear_model.lars_path(Z, (y - y.mean()).to_numpy(), method="lasso")
    model = br.Model("y ~ .", diabetes)
    assert_allclose(model.path(knots).coef * sd, exact.T, rtol=1e-6, atol=1e-8)
    before, after = (model.path(knots[:-1] * step).coef for step in (1 + 1e-6, 1 - 1e-6))
    changes = (before.to_numpy() != 0) != (after.to_numpy() != 0)
    assert (changes.sum(axis=1) == 1).all()
    events = " ".join(X.columns[changes.argmax(axis=1)])
    assert events == "bmi s5 bp s3 sex s6 s1 s4 s2 age s3 s3"
    assert before["s3"].iloc[-2] < 0 < after["s3"].iloc[-1]


@pytest.mark.parametrize("lam", [0, 1e-14, 1e-6])
def test_a_polynomial_of_degree_8_against_exact_arithmetic(lam):
    x = np.linspace(1, 3, 40)
    X, y = x[:, None] ** np.arange(1, 9), np.sin(3 * x) + 0.01 * np.cos(40 * x)
    A = np.array([[Fraction(v) for v in row] for row in np.column_stack([X, y])])
    A -= A.sum(axis=0) / 40
    system = (A.T @ A)[:8]
    system[range(8), range(8)] *= 1 + Fraction(lam)
    for j in range(8):
        pivot = system[j] / system[j, j]
        system -= np.outer(system[:, j], pivot)
        system[j] = pivot
    mode = fit(X, y, prior=br.Gaussian()).map(lam) if lam else fit(X, y, prior=br.Uniform()).map()
    assert_allclose(mode.coef, system[:, 8].astype(float), rtol=1e-6)


def test_conversions_to_scikit_learn():
    X, y = simulated("gaussian")
    tight = {"tol": 1e-12, "max_iter": 10**5}
    for prior, theirs in [
        (br.Laplace(), linear_model.Lasso(0.05, **tight)),
        (br.Gaussian(), linear_model.Ridge(60 * 0.05)),
        (br.ElasticNet(l1_ratio=0.3), linear_model.ElasticNet(0.05, l1_ratio=0.3, **tight)),
    ]:
        ours = fit(X, y, prior=prior, standardize=False).map(0.05)
        assert_allclose(ours.coef, theirs.fit(X, y).coef_, atol=1e-7)
    X, y = simulated("binomial")
    ours = fit(X, y, prior=br.Gaussian(), family="binomial", standardize=False).map(0.05)
    # C multiplies the loss, as weights do, and scikit-learn 1.10 deprecates the argument itself.
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", **tight)
    theirs.fit(X, y, sample_weight=np.full(60, 1 / (60 * 0.05)))
    assert_allclose(ours.coef, theirs.coef_[0], atol=1e-7)


def test_four_points_by_hand():
    x = np.array([-1, -1, 1, 1])
    assert_allclose(fit(x, 2 * x).path([0.5, 2, 3]).coef["x0"], [1.5, 0, 0])
    assert fit(x, 2 * x, prior=br.Gaussian()).map(1).coef["x0"] == pytest.approx(1)
    assert fit(x, 2 * x).at(0.5).map().coef["x0"] == pytest.approx(1.5)


def test_the_order_of_correlated_columns_does_not_matter():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        0.1 * rng.normal(size=(30, 8)) + rng.normal(size=(30, 1)), columns=[*"abcdefgh"]
    )
    y = X["a"] - X["d"] + X["g"] + 0.1 * rng.normal(size=30)
    path = fit(X, y).path()
    assert_allclose(fit(X.iloc[:, ::-1], y).path(path.lams).coef[X.columns], path.coef, atol=1e-7)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csc_array])
def test_constant_columns_are_set_aside_and_tiny_ones_are_not(family, kind):
    X, y = simulated(family, p=2)
    weights = np.random.default_rng(0).uniform(0.1, 3, 60)
    options = {"weights": weights, "weight_type": "frequency", "family": family}
    padded = np.column_stack([np.zeros(60), np.ones(60), np.full(60, 0.1), X * [1e-12, 1]])
    with pytest.warns(br.DataWarning, match="'x0', 'x1' and 'x2'") as caught:
        model = fit(kind(padded), y, **options)
    assert len(caught) == 1
    expected = fit(X, y, **options).map(0.01).coef * [1e12, 1]
    assert_allclose(model.map(0.01).coef, [0, 0, 0, *expected], rtol=1e-5)


def test_identical_columns():
    X, y = simulated("gaussian", p=2)
    twice = X[:, [0, 0, 1]]
    ridge = fit(twice, y, prior=br.Gaussian()).map(0.1).coef
    assert ridge["x0"] == pytest.approx(ridge["x1"])
    assert fit(twice, y).map(0.1).coef[:2].sum() == pytest.approx(fit(X, y).map(0.1).coef["x0"])
    flat = fit(twice, y, prior=br.Uniform())
    for refused in (flat.map, flat.sample, lambda: fit(twice, y).map(0)):
        with pytest.raises(br.InputError, match="'x0' and 'x1' are linearly dependent"):
            refused()


@pytest.mark.parametrize("family", ["gaussian", pytest.param("student_t", marks=pytest.mark.long)])
@pytest.mark.parametrize("unit", [1e8, 1e-8])
def test_the_path_follows_the_units(family, unit):
    X, y = simulated(family)
    path, other = fit(X, y, family=family).path(), fit(X + 1e6, unit * y, family=family).path()
    assert_allclose(other.lams / unit, path.lams, rtol=1e-5)
    assert_allclose(other.coef / unit, path.coef, atol=1e-5)


def test_a_constant_response_has_a_mode_but_no_sigma():
    model = fit(simulated("gaussian")[0], np.full(60, 0.3))
    path = model.path()
    assert not path.coef.to_numpy().any()
    assert_allclose(path.intercept, 0.3)
    with pytest.raises(br.InputError, match="is the same"):
        model.sample()


def test_separated_classes():
    x = np.linspace(-1, 1, 20)
    X, y = np.column_stack([x, np.cos(9 * x)]), x > 0
    assert np.isfinite(fit(X, y, family="binomial").path().coef).all(axis=None)
    flat = fit(X, y, family="binomial", prior=br.Uniform())
    unpenalised = fit(X, y, family="binomial", penalty_factors={"x0": 0})
    for refused in (
        flat.map,
        flat.sample,
        unpenalised.path,
        lambda: fit(X, y, family="binomial").map(0),
    ):
        with pytest.raises(br.InputError, match="perfectly separated by 'x0'"):
            refused()
    boxed = fit(X, y, family="binomial", prior=br.Uniform(-5, 5))
    assert boxed.map().coef["x0"] == pytest.approx(5)


def test_separation_by_a_few_rows_of_many():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=5000), np.isin(np.arange(5000), [7, 8])])
    y = rng.poisson(2, 5000) * (1 - X[:, 1])
    with pytest.raises(br.InputError, match="zero counts are perfectly separated by 'x1'"):
        fit(X, y, family="poisson", prior=br.Uniform()).map()


def test_a_box_is_bounded_least_squares_in_the_users_units():
    X, y = simulated("gaussian")
    lower = [-np.inf, -0.1, -0.1, -0.1, -0.1, -0.1]
    upper = [np.inf, 0.5, np.inf, np.inf, np.inf, np.inf]
    exact = optimize.lsq_linear(np.column_stack([np.ones(60), X]), y, (lower, upper), "bvls").x
    mode = fit(X, y, prior=br.Uniform(-0.1, {"x0": 0.5})).map()
    assert_allclose([mode.intercept, *mode.coef], exact, atol=1e-8)


def test_signs_and_penalty_factors_against_scikit_learn():
    X, y = simulated("gaussian")
    factors, signs = np.array([1, 2, 0.5, 1, 3]), np.array([1, -1, 1, 1, -1])
    theirs = linear_model.Lasso(0.02, positive=True, tol=1e-13).fit(X * signs / factors, y)
    mode = fit(X, y, penalty_factors=factors, signs=signs, standardize=False).map(0.02)
    assert_allclose(mode.coef, theirs.coef_ * signs / factors, atol=1e-8)


def test_a_factor_is_one_group_and_takes_options_by_its_name():
    X, y = simulated("gaussian", p=2)
    data = pd.DataFrame({"y": y, "a": X[:, 0], "b": X[:, 1], "g": np.resize([*"pqr"], 60)})
    used = br.Model("y ~ .", data, prior=br.GroupLasso()).path().coef != 0
    assert used["g[T.q]"].equals(used["g[T.r]"])
    assert 0 < used["g[T.q]"].sum() < used["a"].sum()
    first = br.Model("y ~ .", data, penalty_factors={"g": 0}).path().coef.iloc[0]
    means = data.groupby("g")["y"].mean()
    assert_allclose(first, [0, 0, *(means[["q", "r"]] - means["p"])], atol=1e-9)


def test_a_refit_is_least_squares_on_what_was_selected():
    X, y = simulated("gaussian")
    kept = fit(X, y).map(0.15).coef.to_numpy() != 0
    assert 0 < kept.sum() < 5
    refit = fit(X, y).map(0.15, refit=True).coef
    assert_allclose(refit[kept], least_squares(X[:, kept], y))
    assert not refit[~kept].any()
    steps = fit(X, y, prior=br.TotalVariation())
    levels = pd.get_dummies(steps.map(0.3).coef).to_numpy(float)
    assert 1 < levels.shape[1] < 5
    assert_allclose(steps.map(0.3, refit=True).coef, levels @ least_squares(X @ levels, y))


def test_sigma_at_a_lambda_is_positive_and_the_same_for_every_lambda(diabetes):
    model = br.Model("y ~ .", diabetes)
    assert model.at(1).sigma == pytest.approx(54.1542393, rel=1e-8)  # least squares, 431 df
    assert model.at(5, sigma=50).prior.scale == pytest.approx(50**2 / (442 * 5))
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 300))
    wide = fit(X, X[:, :3] @ [3, -2, 2] + 0.5 * rng.normal(size=80))
    assert wide.at(1).sigma == wide.at(0.01).sigma
    assert 0.4 < wide.at(1).sigma < 0.8


def test_a_sparse_path_never_makes_x_dense():
    import tracemalloc

    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 8000), density=0.005, rng=rng, format="csc")
    y = X[:, :5] @ np.full(5, 20.0) + 0.1 * rng.normal(size=3000)
    fit(X[:, :50], y).map(0.1)
    tracemalloc.start()
    path = fit(X, y).path([0.3, 0.1, 0.05])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000 * 8000 / 8
    assert (path.coef.iloc[-1, :5] > 0).all()


@pytest.mark.parametrize(
    ("options", "call", "message"),
    [
        ({}, lambda m: m.map(), "lam="),
        ({"prior": br.Laplace(1.0)}, lambda m: m.map(), "lam="),
        ({}, lambda m: m.map(1, budget=1), "not both"),
        ({}, lambda m: m.map(-1), "0 or more"),
        ({}, lambda m: m.path([1, np.nan]), "finite"),
        ({}, lambda m: m.path([]), "one or more"),
        ({}, lambda m: m.at(0), "Uniform"),
        ({}, lambda m: m.log_posterior(np.zeros(5)), "fixed scales"),
        ({}, lambda m: m.at(1).log_posterior(np.zeros(4)), "shape"),
        ({}, lambda m: m.sample(sampler="hmc"), "'gibbs' or 'ep'"),
        ({}, lambda m: m.sample(draws=0), "draws"),
        ({}, lambda m: m.sample(target_accept=1), "target_accept"),
        ({}, lambda m: m.sample(draws=10**13), "draws"),
        ({}, lambda m: m.posterior_path(iterations=3), "iterations"),
        ({"prior": br.Uniform()}, lambda m: m.path(), "no lambda"),
        ({"prior": br.Uniform()}, lambda m: m.at(1), "no lambda"),
        ({"prior": br.Uniform()}, lambda m: m.map(budget=1), "no lambda"),
        ({"prior": br.Horseshoe()}, lambda m: m.map(1), "sample"),
        ({"prior": br.SpikeSlab()}, lambda m: m.sample(sampler="nuts"), "gibbs"),
        ({"prior": br.TotalVariation()}, lambda m: m.sample(sampler="gibbs"), "(?i)nuts"),
        ({"prior": br.Laplace}, None, "instance"),
        ({"prior": br.NuclearNorm()}, None, "several responses"),
        ({"prior": br.TotalVariation(), "signs": 1}, None, "sign"),
        ({"prior": br.TotalVariation(), "penalty_factors": {"x0": 2}}, None, "equal"),
        ({"prior": br.GroupLasso(groups=[0, 1])}, None, "2 values for 5 terms"),
        ({"prior": br.Uniform(upper=-1), "signs": 1}, None, "no room"),
        ({"family": "tweedie"}, None, "no family"),
        ({"family": "binomial"}, None, "0 and 1"),
        ({"family": "poisson"}, None, "counts"),
        ({"df": 4}, None, "student_t"),
        ({"sigma": 0}, None, "positive"),
        ({"penalty_factors": {"x9": 1}}, None, "'x9'"),
        ({"penalty_factors": -1}, None, "at least 0"),
        ({"signs": {"x0": 2}}, None, "A sign is"),
    ],
)
def test_refusals_say_what_would_work(options, call, message):
    with pytest.raises(br.InputError, match=message):
        call(fit(*simulated("gaussian"), **options))


def test_labels_need_the_binomial_family():
    X, y = simulated("binomial")
    labels = np.where(y, "Yes", "No")
    with pytest.raises(br.InputError, match="binomial"):
        fit(X, labels)
    mode = fit(X, labels, family="binomial").map(0.01)
    assert_allclose(mode.coef, fit(X, y, family="binomial").map(0.01).coef)
    assert "'Yes'" in mode.predict(X).attrs["scale"]


@pytest.mark.parametrize("prior", [br.TotalVariation(), br.NuclearNorm()])
def test_a_penalty_that_would_ignore_a_sign_refuses_it(prior):
    X, y = np.split(np.random.default_rng(0).normal(size=(30, 6)), [4], axis=1)
    with pytest.raises(br.InputError, match="cannot hold 'x0' to a sign"):
        fit(X, y, prior=prior, signs={"x0": 1})
    for sign in (1, -1):
        model = fit(X, y, prior=prior, penalty_factors={"x0": 0}, signs={"x0": sign})
        assert (sign * model.map(0.05).coef.loc["x0"] >= 0).all()


def test_one_bound_holds_separated_classes():
    x = np.linspace(-1, 1, 20)[:, None]
    mode = fit(x, x[:, 0] > 0, family="binomial", prior=br.Uniform(upper=5)).map()
    assert_allclose(mode.coef, [5])
    with pytest.raises(br.InputError, match="separated"):
        fit(x, x[:, 0] > 0, family="binomial", prior=br.Uniform(lower=-5)).map()


def test_a_refit_without_terms_is_the_mean(diabetes):
    mode = br.Model("y ~ 1", diabetes).map(0.1, refit=True)
    assert mode.intercept == pytest.approx(diabetes["y"].mean())
