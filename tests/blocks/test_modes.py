"""A mode minimises the loss plus a sum of penalties, of which lambda moves one."""

import cvxpy as cp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats

import bayesreg as br
from tests.cases import FAMILIES, PRIORS, simulated

NAMES = [f"x{j}" for j in range(11)]
FIRST = tuple(NAMES[5:10])


def two_blocks(fixed, moved, family):
    """Five terms under `moved`, five under `fixed` at the scale 0.3, and a flat one."""
    responses = max(PRIORS[name].responses for name in (fixed, moved))
    X, y = simulated(family, p=11, responses=responses)
    prior = {FIRST: PRIORS[fixed].make(0.3), "x10": br.Uniform(), ".": PRIORS[moved].make()}
    for key, each in prior.items():
        if isinstance(each, br.GroupLasso):
            prior[key] = br.GroupLasso(each.scale, [0, 0, 1, 2, 2, 3, 3, 4, 5, 5, 6])
    noise = FAMILIES[family].noise
    return br.Model.from_arrays(X, y, prior=prior, family=family, standardize=False, **noise), X, y


PAIRS = [
    ("gaussian", "laplace"),
    ("laplace", "gaussian"),
    ("laplace", "laplace"),
    ("elastic_net", "group_lasso"),
    ("group_lasso", "laplace"),
    ("group_lasso", "group_lasso"),
    ("total_variation", "laplace"),
    ("laplace", "total_variation"),
    ("nuclear_norm", "elastic_net"),
    ("gaussian", "nuclear_norm"),
]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize(("fixed", "moved"), PAIRS)
@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_a_sum_of_penalties_against_cvxpy(fixed, moved, family):
    model, X, y = two_blocks(fixed, moved, family)
    Y, sigma = y.reshape(60, -1), FAMILIES[family].noise.get("sigma", 1)
    W, b = cp.Variable((11, Y.shape[1])), cp.Variable((1, Y.shape[1]))
    loss = cp.sum(FAMILIES[family].loss(Y, X @ W + np.ones((60, 1)) @ b)) / 60
    loss += sigma**2 / (60 * 0.3 ** PRIORS[fixed].power) * PRIORS[fixed].penalty(W[5:10])
    tight = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-13)
    cp.Problem(cp.Minimize(loss + 0.03 * PRIORS[moved].penalty(W[:5]))).solve(cp.CLARABEL, **tight)
    mode = model.map(0.03)
    assert_allclose(np.reshape(mode.coef.to_numpy(), W.shape), W.value, atol=2e-5)
    assert mode.budget == pytest.approx(PRIORS[moved].penalty(W[:5]).value, abs=1e-4)
    assert_allclose(model.path([0.3, 0.03]).coef.iloc[1], np.ravel(mode.coef), atol=1e-5)
    assert_allclose(model.at(0.03).map().coef, mode.coef, atol=1e-5)
    assert model.map(budget=mode.budget).lam == pytest.approx(0.03, rel=1e-3)
    if moved != "gaussian":
        largest = model.path().lams[0]
        assert model.map(largest * (1 + 1e-6)).budget == 0 < model.map(0.999 * largest).budget


@pytest.mark.parametrize(
    ("hyperprior", "law", "bounds"),
    [
        (None, stats.loguniform(1e-9, 1e9), (-9, 9)),
        (dist.LogNormal(-1.0, 0.125), stats.lognorm(0.125, scale=np.exp(-1)), (-9, 9)),
        (dist.Uniform(0.125, 0.25), stats.uniform(0.1, 0.2), np.log([0.125, 0.25])),
    ],
)
def test_a_learned_scale_is_held_at_its_marginal_mode_for_every_lambda(hyperprior, law, bounds):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 8))
    y = X @ rng.normal(0, [2] * 4 + [0.3] * 4) + rng.normal(size=40)
    prior = {tuple(NAMES[:4]): br.Gaussian(hyperprior), ".": br.Gaussian()}
    model = br.Model.from_arrays(X, y, prior=prior, sigma=1.0, standardize=False)
    contrasts = np.linalg.svd(sm.add_constant(X[:, 4:]).T)[2][5:]
    Z, t = contrasts @ X[:, :4], contrasts @ y

    def deviance(logs):
        covariance = np.eye(35) + np.exp(2 * logs[0]) * Z @ Z.T
        log_prior = law.logpdf(np.exp(logs[0])) + logs[0]
        return np.linalg.slogdet(covariance)[1] + t @ np.linalg.solve(covariance, t) - 2 * log_prior

    best = optimize.minimize(deviance, [-1.5], jac="3-point", bounds=[bounds], tol=1e-14)
    scale, Z, t = np.exp(best.x[0]), X - X.mean(axis=0), y
    for lam in (0.01, 5):
        assert model.at(lam).prior[tuple(NAMES[:4])].scale == pytest.approx(scale, rel=1e-4)
        exact = np.linalg.solve(Z.T @ Z + np.diag(np.repeat([scale**-2, 40 * lam], 4)), Z.T @ t)
        assert_allclose(model.map(lam).coef, exact, atol=1e-5)


def test_the_lasso_snaps_to_its_centre():
    X, y = simulated("gaussian")
    loc = np.array([0.5, -1, 0, 2, 0.25])
    model = br.Model.from_arrays(X, y, prior=br.Laplace(loc=loc))
    shifted = br.Model.from_arrays(X, y - X @ loc, standardize=False).path()
    assert_allclose(model.path().coef, shifted.coef + loc, atol=1e-8)
    assert model.path().coef.iloc[0].tolist() == loc.tolist()


def test_a_refit_frees_only_the_block_that_lambda_moves():
    X, y = simulated("gaussian")
    model = br.Model.from_arrays(X, y, prior={"x4": br.Gaussian(0.1, loc=1)}, sigma=0.8)
    kept = np.flatnonzero(model.map(0.25).coef)
    assert 1 < len(kept) < 5
    A = np.vstack([sm.add_constant(X[:, kept]), np.append(np.zeros(len(kept)), 8)])
    exact = np.linalg.lstsq(A, np.append(y, 8))[0]
    assert_allclose(model.map(0.25, refit=True).coef.iloc[kept], exact[1:], atol=1e-7)


def test_a_key_is_a_term_a_group_or_a_tuple_and_a_term_beats_its_group():
    X, y = simulated("gaussian", p=2)
    data = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "g": list("uvwx") * 15, "y": y})
    pinned = {"g": 1, "g[T.w]": 2, ("a", "b"): 3}
    prior = {key: br.Gaussian(1e-7, loc=loc) for key, loc in pinned.items()}
    assert_allclose(br.Model("y ~ .", data, prior=prior).map().coef, [3, 3, 1, 2, 1], atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": {"x9": br.Uniform()}}, "'x9', which is neither a term nor a group"),
        ({"prior": {"x0": br.Uniform(), ("x0", "x1"): br.Laplace()}}, "'x0' is given two priors"),
        ({"prior": {0: br.Uniform()}}, "a name or a tuple of names"),
        ({"prior": {"x0": br.Gaussian}}, "must be an instance"),
        ({"prior": {"x0": br.Gaussian()}, "penalty_factors": {"x0": 0}}, "Leave one of them out"),
        ({"prior": {"x0": br.Gaussian(1, loc=np.inf)}}, "loc must be finite"),
        ({"prior": {"x0": br.Gaussian(1, loc=1)}, "signs": {"x0": 1}}, "cannot hold 'x0'"),
        ({"prior": {"x0": br.Horseshoe()}}, "Horseshoe has no penalty"),
        ({"prior": {tuple(NAMES[:5]): br.Laplace(1)}}, "There are no such terms"),
    ],
)
def test_priors_that_cannot_work_are_refused(options, message):
    with pytest.raises(br.InputError, match=message):
        br.Model.from_arrays(*simulated("gaussian"), **options).path()
