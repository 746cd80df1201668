"""The methods that only larger problems reach: working sets, screening and conjugate gradients."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesreg import proximal as px
from tests.proximal.cases import LOSSES, PlainL1, data, gradient, lasso_kkt, make, sparsify


@pytest.mark.parametrize(("responses", "sparse"), [((), False), ((2,), False), ((), True)])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_wide_lasso_path_is_optimal(loss, responses, sparse):
    factors = np.arange(600) % 3 + 1.0
    factors[[5, 300]] = 0
    problem = make(px.L1(factors), loss, p=600, responses=responses)
    given, dense = sparsify(problem.X) if sparse else (problem.X, problem.X)
    problem = replace(problem, X=given)
    lams = px.default_lams(problem, 30)
    for solution in [*px.solve_path(problem, lams), px.solve(problem, lams[-1] / 100)]:
        assert lasso_kkt(replace(problem, X=dense), solution, factors) < 1e-6


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_wide_group_path_is_optimal(loss, sparse):
    problem = make(px.GroupL2(np.arange(600) % 100), loss, n=150, p=600)
    problem = replace(problem, X=sparsify(problem.X)[0] if sparse else problem.X)
    for solution in px.solve_path(problem, px.default_lams(problem, 20, 0.002)):
        w = solution.w.reshape(6, 100)
        g = gradient(problem, solution).reshape(6, 100) / (solution.lam * np.sqrt(6))
        kept = w.any(axis=0)
        assert np.linalg.norm(g[:, ~kept], axis=0).max() <= 1 + 1e-6
        assert_allclose(-g[:, kept], w[:, kept] / np.linalg.norm(w[:, kept], axis=0), atol=1e-6)
    assert kept.sum() > 35


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kind", [px.L1, px.L2, lambda *given: px.L1L2(0.1, *given)])
def test_descent_agrees_with_the_exact_steps(kind, sparse, monkeypatch):
    penalty = kind(np.arange(250) % 50 / 25, np.arange(250) % 3 - 1)
    problem = make(penalty, "poisson", n=300, p=250, responses=(2,) if sparse else ())
    problem = replace(problem, X=sparsify(problem.X)[0] if sparse else problem.X)
    exact = px.solve(problem, 0.02).w
    monkeypatch.setattr("bayesreg.proximal.steps._fits_gram", lambda X: False)
    # At the usual aim, the error in w is that in the gradient over a curvature that may be small.
    monkeypatch.setattr("bayesreg.proximal.newton.AIM_LARGE", 1e-8)
    assert_allclose(px.solve(problem, 0.02).w, exact, atol=1e-5)


@pytest.mark.parametrize(("loss", "p"), [("squares", 110), ("logistic", 110), ("squares", 210)])
def test_fista_agrees_with_the_exact_step(loss, p):
    problem = make("lasso", loss, n=200, p=p, responses=(2,))
    general = px.solve(replace(problem, penalty=PlainL1()), 0.03).w
    assert_allclose(general, px.solve(problem, 0.03).w, atol=1e-5)
    assert np.mean(general == 0) > 0.3


def test_a_long_chain_has_exact_ties_by_either_step(monkeypatch):
    X = data(n=150, p=250, rho=0)[0]
    y = X @ np.repeat([0.0, 1, -1, 2, 0], 50) + np.random.default_rng(1).standard_normal(150)
    problem = px.Problem(X, px.Squares(y, 150), px.Variation(), True)
    exact = px.solve(problem, 1.0).w
    monkeypatch.setattr("bayesreg.proximal.steps.MOST_IN_GRAM", 0)
    general = px.solve(problem, 1.0).w
    assert_allclose(general, exact, atol=1e-5)
    assert len(set(general)) == len(set(exact)) < 25


def test_a_screened_path_is_optimal():
    X, y = data("logistic", n=200, p=2000)
    problem = px.Problem(np.asfortranarray(X), LOSSES["logistic"][0](y), px.L1(), True)
    for solution in px.solve_path(problem, px.default_lams(problem, 40)):
        assert lasso_kkt(problem, solution) < 1e-6
