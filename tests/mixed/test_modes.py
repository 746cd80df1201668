"""Modes with random effects, against REML written out densely, statsmodels and CVXPY."""

import cvxpy as cp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import linalg, optimize, special

import bayesreg as br
from tests.cases import FAMILIES
from tests.mixed.cases import covariance, grouped, indicators
from tests.monte_carlo import uncorrelated

FLAT = br.Uniform()


def reml(X, y, V):
    root = np.linalg.cholesky(V)
    A, t = np.linalg.solve(root, X), np.linalg.solve(root, y)
    misfit = t - A @ np.linalg.lstsq(A, t)[0]
    return 2 * np.log(np.diag(root)).sum() + np.linalg.slogdet(A.T @ A)[1] + misfit @ misfit


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
def test_correlated_slopes_give_statsmodels_fit():
    data = grouped(n=200, sds=(1.5, 1, 0))
    exact = smf.mixedlm("y ~ x + z", data, groups="g", re_formula="~x").fit(
        method="bfgs", gtol=1e-9
    )
    for mode in (
        br.Model("y ~ x + z + (x | g)", data, prior=FLAT).map(),
        br.Model("y ~ x + z + (x | g)", data).map(0),
    ):
        assert_allclose([mode.intercept, *mode.coef], exact.fe_params, atol=1e-4)
        assert_allclose(covariance(mode.hyperparameters, "g", "1", "x"), exact.cov_re, rtol=1e-3)
        assert mode.hyperparameters["(sigma)"] ** 2 == pytest.approx(exact.scale, rel=1e-4)
        effects = pd.DataFrame(exact.random_effects).T
        assert_allclose(mode.random_effects("g").unstack(), effects, atol=1e-3)
        assert_allclose(mode.predict(data), exact.fittedvalues, atol=1e-3)


@pytest.mark.parametrize("weight_type", ["precision", "frequency"])
def test_crossed_nested_and_uncorrelated_effects_maximise_reml(weight_type):
    data = grouped().assign(w=np.resize([1, 3, 2, 1, 0], 90))
    data["y"] += np.random.default_rng(1).normal(size=(90, 2))[data.g.factorize()[0], data.k]
    options = {"prior": FLAT, "weights": "w", "weight_type": weight_type}
    mode = br.Model("y ~ x + (x || g) + (1 | h) + (1 | g:k)", data, **options).map()
    copies = data.w if weight_type == "frequency" else data.w > 0
    rows = data.loc[data.index.repeat(copies)]
    Zs = [indicators(rows.g, 1), indicators(rows.g, rows.x), indicators(rows.h, 1)]
    Zs.append(indicators(rows.g + rows.k.astype(str), 1))
    noise = np.diag(1 / rows.w) if weight_type == "precision" else np.eye(len(rows))
    kernels = np.array([noise, *(Z @ Z.T for Z in Zs)])
    X = np.column_stack([np.ones(len(rows)), rows.x])
    best = optimize.minimize(
        lambda sd: reml(X, rows.y, np.tensordot(sd**2, kernels, 1)), np.ones(5), jac="3-point"
    )
    assert_allclose(mode.hyperparameters, abs(best.x), atol=1e-3)


def test_an_sd_of_zero_is_found_and_gives_least_squares():
    data = grouped(sds=(0, 0, 0))
    data["y"] -= 0.9 * data.groupby("g").y.transform("mean")
    mode = br.Model("y ~ z + (1 | g)", data, prior=FLAT).map()
    assert mode.hyperparameters["(sd 1|g)"] < 1e-4
    assert_allclose(mode.coef, smf.ols("y ~ z", data).fit().params[1:], atol=1e-6)


@pytest.mark.parametrize("sigma", [1.0, None])
@pytest.mark.parametrize("sd", [0.15, 0.25, 0.5, 3, 1e5])
def test_balanced_groups_give_the_sd_of_the_analysis_of_variance(sd, sigma):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(30), 40)
    effects, errors = uncorrelated(rng, 30, 2).T  # so that the estimated variance is positive
    within = uncorrelated(rng, 40, 30).T.ravel()
    data = pd.DataFrame({"g": g, "y": (sd * effects + errors / 40**0.5)[g] + within})
    by_group = data.groupby("g").y
    exact = np.sqrt(by_group.mean().var() - (sigma or by_group.var().mean()) / 40)
    mode = br.Model("y ~ (1 | g)", data, sigma=sigma).map()
    assert mode.hyperparameters["(sd 1|g)"] == pytest.approx(exact, rel=1e-4 if sd < 10 else 0.02)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_other_families_maximise_laplaces_approximation(family):
    data = grouped(family, n=300, sds=(1.0, 0, 0))
    A = np.column_stack([np.ones(300), data.x, indicators(data.g, 1)])
    mean = special.expit if family == "binomial" else np.exp

    def fit(sd):
        theta, P = np.zeros(9), np.diag([0, 0, *[sd**-2] * 7])
        for _ in range(30):
            mu = mean(A @ theta)
            H = A.T * (mu * (1 - mu) if family == "binomial" else mu) @ A + P
            theta += np.linalg.solve(H, A.T @ (data.y - mu) - P @ theta).clip(-1, 1)
        loss = -2 * FAMILIES[family].log_likelihood(data.y, A @ theta).sum() + theta @ P @ theta
        return loss + np.linalg.slogdet(H)[1] + 14 * np.log(sd), theta

    sd = optimize.minimize_scalar(lambda sd: fit(sd)[0], bounds=(0.1, 5), options={"xatol": 1e-8}).x
    mode = br.Model("y ~ x + (1 | g)", data, family=family, prior=FLAT).map()
    assert mode.hyperparameters["(sd 1|g)"] == pytest.approx(sd, rel=1e-3)
    assert_allclose([mode.intercept, *mode.coef, *mode.random_effects()], fit(sd)[1], atol=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_a_lasso_beside_random_effects_against_cvxpy(family):
    data = grouped(family, n=150, sds=(1.5, 0.8, 0.7))
    model = br.Model("y ~ x + z + (x || g) + (1 | h)", data, family=family, standardize=False)
    mode = model.map(0.02)
    held = mode.hyperparameters
    root_g = linalg.sqrtm(covariance(held, "g", "1", "x"))
    W = [indicators(data.g, 1, data.x) @ np.kron(np.eye(7), root_g)]
    W = np.hstack([*W, indicators(data.h, held["(sd 1|h)"])])
    b, w, v = cp.Variable(), cp.Variable(2), cp.Variable(19)
    eta = b + data[["x", "z"]].to_numpy() @ w + W @ v
    loss = cp.sum(FAMILIES[family].loss(data.y.to_numpy(), eta))
    ridge = held.get("(sigma)", 1) ** 2 * cp.sum_squares(v) / 2
    cp.Problem(cp.Minimize((loss + ridge) / 150 + 0.02 * cp.norm1(w))).solve(cp.CLARABEL)
    assert_allclose([mode.intercept, *mode.coef], [b.value, *w.value], atol=2e-4)
    assert_allclose(model.path([0.5, 0.02]).coef.iloc[1], mode.coef, atol=1e-5)
    assert_allclose(model.at(0.02).map().predict(data), mode.predict(data), atol=1e-5)
    assert model.map(0.5).hyperparameters.equals(held)
    top = model.path().lams[0]
    assert not model.map(top * 1.0001).coef.any()
    assert model.map(top * 0.99).coef.any()
    assert_allclose(model.map(1e-5, refit=True).coef, model.map(0).coef, atol=1e-5)


@pytest.mark.parametrize("family", ["student_t", "negative_binomial"])
def test_a_familys_own_parameters_are_learned_with_the_sds(family):
    rng, case = np.random.default_rng(0), FAMILIES[family]
    # With so many rows, a fifth of df is five standard errors.
    g, u = np.repeat(np.arange(40), 400), rng.standard_normal(40)
    data = pd.DataFrame({"g": g, "y": case.law(2 + u[g] / u.std(ddof=1)).rvs(random_state=rng)})
    held = br.Model("y ~ (1 | g)", data, family=family).map().hyperparameters
    assert_allclose(held, [*case.noise.values(), 1], rtol=0.2)


def test_the_fit_follows_the_units_and_the_origin():
    data = grouped(n=200, sds=(1.5, 1, 0))
    moved = data.assign(y=1e6 * data.y, x=1e4 + data.x / 100)
    one, other = (br.Model("y ~ x + (x | g)", d, prior=FLAT).map() for d in (data, moved))
    assert_allclose(other.predict(moved), 1e6 * one.predict(data), atol=100)
    ratio = other.hyperparameters / one.hyperparameters
    assert_allclose(ratio[["(sigma)", "(sd x|g)"]], [1e6, 1e8], rtol=1e-3)


def test_a_stated_sd_is_held_and_a_stated_hyperprior_counts():
    data = grouped()
    prior = {"(1 | g)": br.Gaussian(0.3), "1|h": br.Gaussian(dist.Uniform(2.0, 3.0)), ".": FLAT}
    held = br.Model("y ~ x + (1 | g) + (1 | h)", data, prior=prior).map().hyperparameters
    assert_allclose(held[["(sd 1|g)", "(sd 1|h)"]], [0.3, 2], rtol=1e-6)


def test_a_wide_lasso_finds_its_terms_beside_large_random_effects():
    rng = np.random.default_rng(0)
    X, g = rng.normal(size=(120, 300)), np.arange(120) % 12
    data = pd.DataFrame(X).add_prefix("x").assign(g=g)
    noise = uncorrelated(rng, 10, 1)[np.arange(120) // 12, 0]
    data["y"] = 2 * X[:, 0] - 2 * X[:, 1] + 3 * rng.normal(size=12)[g] + noise
    model = br.Model("y ~ . + (1 | g)", data)
    assert len(model.terms) == 300
    mode = model.map(0.5)
    assert mode.coef[mode.coef != 0].index.tolist() == ["x0", "x1"]
    assert mode.hyperparameters["(sigma)"] == pytest.approx(1, rel=0.2)


@pytest.mark.long
def test_folds_keep_groups_whole_and_predict_them_as_new():
    data = grouped(sds=(2, 0, 0))
    model, errors = br.Model("y ~ x + (1 | g)", data), []
    for _, test in data.groupby("g"):
        fit = br.Model("y ~ x + (1 | g)", data.drop(test.index)).map(0.05)
        errors += list((fit.predict(test) - test.y) ** 2)
    for groups in ("g", data.g):
        whole = br.cross_validate(model, [0.05], folds=7, groups=groups, seed=0)
        assert whole.table.error.iloc[0] == pytest.approx(np.mean(errors), rel=1e-4)
    within = br.cross_validate(model, [0.05], folds=4, seed=0)
    assert within.table.error.iloc[0] < np.mean(errors) / 2
    with pytest.raises(br.InputError, match=r"7 groups cannot fill 10 folds.*folds=7"):
        br.cross_validate(model, groups="g")
    with pytest.raises(br.InputError, match=r"names a grouping factor.*'g'.*not 'h'"):
        br.cross_validate(model, groups="h")
