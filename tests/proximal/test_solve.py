"""Minimisers against CVXPY, closed forms and optimality conditions worked out afresh."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear

import bayesreg as br
from bayesreg import internal
from bayesreg import proximal as px
from bayesreg.errors import ConvergenceWarning
from tests.proximal import cases
from tests.proximal.cases import LOSSES, PENALTIES, data, lasso_kkt, make, sparsify

PLAIN = ["lasso", "ridge", "group", "variation", "nuclear", "user"]


def squares(X, y, penalty, intercept=False):
    return px.Problem(X, px.Squares(y, len(y)), penalty, intercept)


def by_cvxpy(name, loss, X, y, lam, intercept):
    _, value, constraints = PENALTIES[name]
    Y = y.reshape(len(y), -1)
    W, b = cp.Variable((8, Y.shape[1])), cp.Variable((1, Y.shape[1]))
    fit = LOSSES[loss][1](Y, X @ W + np.ones((len(Y), 1)) @ b)
    cases.minimise(fit + len(Y) * lam * value(W), constraints(W) + ([] if intercept else [b == 0]))
    return W.value.reshape(8, *y.shape[1:]), b.value.reshape(y.shape[1:])


@pytest.mark.parametrize(
    ("responses", "sparse", "intercept"), [((), False, True), ((2,), True, True), ((), True, False)]
)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("name", PENALTIES)
def test_matches_cvxpy(name, loss, responses, sparse, intercept):
    X, y = data(loss, responses=responses)
    given, X = sparsify(X) if sparse else (X, X)
    solution = px.solve(px.Problem(given, LOSSES[loss][0](y), PENALTIES[name][0], intercept), 0.03)
    w, b = by_cvxpy(name, loss, X, y, 0.03, intercept)
    assert_allclose(solution.w, w, atol=1e-5, rtol=0)
    assert_allclose(solution.intercept, b, atol=1e-5, rtol=0)
    assert solution.kkt < 1e-8


@pytest.mark.parametrize("loss", ["squares", "poisson"])
@pytest.mark.parametrize(
    "name", ["lasso+", "ridge+", "group+", "variation+", "nuclear", "box", "user"]
)
def test_constraints_hold_at_lam_zero(name, loss):
    X, y = data(loss)
    expected = by_cvxpy(name, loss, X, y, 0.0, True)[0]
    assert_allclose(px.solve(make(name, loss), 0.0).w, expected, atol=1e-5, rtol=0)


def test_orthonormal_design_gives_the_soft_threshold():
    X = np.linalg.qr(data()[0])[0]
    z = np.array([3, -2, 0.6, -0.3, 1.5, 0.15, -0.05, 0.9])
    w = px.solve(squares(X, X @ z, px.L1()), 1 / 60).w
    assert_allclose(w, [2, -1, 0, 0, 0.5, 0, 0, 0], rtol=1e-12)
    assert_allclose(px.solve(squares(X, X @ z, px.L2()), 1 / 60).w, z / 2)


def test_a_weight_of_two_is_the_row_twice():
    X, y = data(responses=(2,))
    weights = np.arange(60) % 3
    weighted = px.Problem(X, px.Squares(y, weights.sum(), weights), px.L1(), True)
    repeated = squares(X.repeat(weights, 0), y.repeat(weights, 0), px.L1(), True)
    assert_allclose(px.solve(weighted, 0.05).w, px.solve(repeated, 0.05).w)


@pytest.mark.parametrize("rho", [0.99, 0.9999])
@pytest.mark.parametrize("name", PLAIN)
def test_correlated_columns_in_reverse_give_the_same_coefficients(name, rho):
    X, y = data(n=30, rho=rho)
    penalty = PENALTIES[name][0]
    mirrors = {"group": px.GroupL2(cases.GROUPS[::-1]), "ridge": px.L2(cases.FACTORS[::-1])}
    mirrored = mirrors.get(name, penalty)
    forward = px.solve(squares(X, y, penalty, True), 1e-3).w
    backward = px.solve(squares(X[:, ::-1], y, mirrored, True), 1e-3).w
    assert_allclose(forward, backward[::-1], atol=1e-7)


@pytest.mark.parametrize("unit", [1e8, 1e-8])
@pytest.mark.parametrize("name", [*PLAIN, "lasso+", "group+"])
def test_the_units_of_y_only_scale_the_result(name, unit):
    X, y = data(responses=(2,))
    penalty = PENALTIES[name][0]
    plain = px.solve(squares(X, y, penalty, True), 0.1)
    scaled = px.solve(squares(X, unit * y, penalty, True), 0.1 * (1 if name == "ridge" else unit))
    assert_allclose(scaled.w / unit, plain.w, rtol=1e-7)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("penalty", "power"), [(px.L1, 1), (px.L2, 2)])
def test_columns_of_very_different_sizes(penalty, power, loss):
    sizes = 10.0 ** np.array([-12, 0, 3, -3, 1, -6, 4, 0])
    plain = make(penalty(), loss)
    scaled = replace(plain, X=plain.X * sizes, penalty=penalty(sizes**power))
    for lam in [0.02, 0.0]:
        assert_allclose(px.solve(scaled, lam).w * sizes, px.solve(plain, lam).w, atol=1e-6)


@pytest.mark.parametrize("lam", [0.0, 1e-14, 1e-8])
def test_ridge_is_accurate_on_a_polynomial_of_degree_eight(lam):
    X = np.vander(np.linspace(0, 1, 50), 9)
    y = X @ np.ones(9) + 1e-3 * np.random.default_rng(0).standard_normal(50)
    Q, R = np.linalg.qr(np.vstack([X, np.sqrt(50 * lam) * np.eye(9)]))
    expected = scipy.linalg.solve_triangular(R, Q[:50].T @ y)
    assert_allclose(px.solve(squares(X, y, px.L2()), lam).w, expected, rtol=1e-8)


def test_bounded_least_squares_is_accurate_on_that_polynomial():
    X = np.vander(np.linspace(0, 1, 50), 9)
    y = X @ np.ones(9) + 1e-4 * np.random.default_rng(0).standard_normal(50)
    expected = lsq_linear(X, y, (-50, 1.5), "bvls", tol=1e-15).x
    assert_allclose(px.solve(squares(X, y, px.Box(-50, 1.5)), 0).w, expected, rtol=1e-6)


def test_bounded_least_squares_with_more_columns_than_rows():
    X, y = data(n=30, p=150, rho=0.99)
    w = px.solve(squares(X, y, px.Box(-0.1, 0.1)), 0).w
    assert np.abs(w).max() <= 0.1
    assert_allclose(X @ w, X @ lsq_linear(X, y, (-0.1, 0.1), "bvls", tol=1e-15).x, atol=1e-7)


def test_wide_ridge_with_a_free_term_has_the_closed_form():
    X, y = data(n=5, p=12)
    factors = np.arange(12.0)
    expected = np.linalg.solve(X.T @ X / 5 + 0.1 * np.diag(factors), X.T @ y / 5)
    assert_allclose(px.solve(squares(X, y, px.L2(factors)), 0.1).w, expected)


@pytest.mark.parametrize("loss", LOSSES)
def test_identical_columns(loss):
    single = make("lasso", loss)
    double = replace(single, X=single.X[:, [*range(8), 2]])
    w = px.solve(double, 0.01).w
    assert_allclose(w[:8] + w[8] * np.eye(8)[2], px.solve(single, 0.01).w, atol=1e-8)
    w = px.solve(replace(double, penalty=px.L2()), 0.01).w
    assert w[2] == pytest.approx(w[8], rel=1e-9)


def any_size(p):
    penalties = [px.L1(), px.L2(), px.L1L2(0.5), px.Variation(), px.Nuclear(), cases.PlainL1()]
    return [*penalties, px.GroupL2(np.arange(p) // 2)]


@pytest.mark.parametrize("p", [0, 1, 3])
def test_few_columns_and_a_response_of_zeros(p):
    X, y = data(p=p, responses=(2,))
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(60)]), y)[0]
    for penalty in any_size(p):
        solution = px.solve(squares(X, y, penalty, True), 0)
        assert_allclose(np.vstack([solution.w, solution.intercept]), expected, atol=1e-8)
        silent = squares(X, 0 * y, penalty, True)
        for solution in px.solve_path(silent, [*px.default_lams(silent, 3), 0]):
            assert_array_equal(solution.w, np.zeros((p, 2)))
            assert solution.kkt == 0


def test_huge_counts_do_not_overflow():
    X, y = data("poisson")
    small = px.solve(px.Problem(X, cases.Poisson(y), px.L1(), True), 0.1)
    huge = px.solve(px.Problem(X, cases.Poisson(1e9 * y), px.L1(), True), 1e8)
    assert_allclose(huge.w, small.w, rtol=1e-7)
    assert huge.intercept == pytest.approx(small.intercept + np.log(1e9))


def test_separated_classes_have_a_finite_minimiser():
    X = data()[0]
    problem = px.Problem(X, cases.Logistic(1.0 * (X[:, 0] > 0)), px.L1(), True)
    assert lasso_kkt(problem, px.solve(problem, 1e-6)) < 1e-6


def test_a_loss_that_is_not_convex_reaches_a_stationary_point():
    X, y = data(rho=0.99)
    y[:12] += 30
    problem = px.Problem(X, cases.StudentT(y), px.L1(), True)
    assert lasso_kkt(problem, px.solve(problem, 1e-3)) < 1e-8


def test_any_start_leads_to_the_same_solution_and_is_left_alone():
    problem = make("lasso", "logistic", p=150)
    problem.X.flags.writeable = False
    expected = px.solve(problem, 0.05).w
    for lam in [0.005, 0.05, 10.0]:
        start = px.solve(problem, lam)
        start.w.flags.writeable = False
        assert_allclose(px.solve(problem, 0.05, start).w, expected, atol=1e-6)


def test_threads_may_share_a_problem():
    problem, lams = make("lasso", p=150), np.geomspace(0.5, 0.01, 8)
    with ThreadPoolExecutor(4) as pool:
        for solution in pool.map(lambda lam: px.solve(problem, lam), lams):
            assert lasso_kkt(problem, solution) < 1e-9


def test_falling_short_warns_and_reports_the_true_residual(monkeypatch):
    monkeypatch.setattr("bayesreg.proximal.newton.MOST_ROUNDS", 2)
    problem = make("lasso", "poisson", intercept=False)
    with pytest.warns(ConvergenceWarning, match="kkt = .* larger lam"):
        solution = px.solve(problem, 0.01)
    assert solution.kkt == pytest.approx(lasso_kkt(problem, solution))


@pytest.mark.parametrize("advice", ["", "Standardise", "collinear"])
@pytest.mark.parametrize("lam", [0, 0.01])
@pytest.mark.parametrize("sparse", [False, True])
def test_falling_short_gives_only_the_advice_that_applies(monkeypatch, advice, lam, sparse):
    problem = make("ridge", "poisson", intercept=False)
    X, p = problem.X.copy(), problem.X.shape[1]
    X[:, 0] = {"Standardise": 1e-4 * X[:, 0], "collinear": X[:, 1]}.get(advice, X[:, 0])
    if sparse:
        X = px.SparseColumns(scipy.sparse.csc_array(X), np.zeros(p), np.ones(p))
    monkeypatch.setattr("bayesreg.proximal.newton.MOST_ROUNDS", 1)
    with pytest.warns(ConvergenceWarning) as caught:
        px.solve(replace(problem, X=X), lam)
    message = str(caught[0].message)
    for word in ("Standardise", "collinear"):
        assert (word in message) == (word == advice)
    assert ("larger lam" in message) == (lam > 0)


@pytest.mark.parametrize("name", PLAIN)
def test_a_tiny_lam_gives_least_squares_without_a_warning(name):
    problem = make(name)
    assert_allclose(px.solve(problem, 1e-15).w, px.solve(problem, 0).w, atol=1e-9)


@pytest.mark.parametrize("slope", [-2.0, 2.0])
def test_a_start_picks_among_local_minima_where_nothing_is_penalised(slope):
    """Half of the rows lie on each of two lines, and heavy tails discount the other half."""
    x = np.tile(np.linspace(-1, 1, 10), 2)
    y, family = x * np.repeat([-2, 2], 10), {"family": "student_t", "sigma": 1e-3, "df": 1.0}
    model = br.Model.from_arrays(x[:, None], y, standardize=False, **family)
    regression = internal.regression(model)
    problem = regression.problem(regression.add_up([]))
    start = px.Solution(np.array([0.9 * slope]), 0.0, 0.0, np.inf)
    assert_allclose(px.solve(problem, 0.0, start).w, slope, atol=1e-4)
