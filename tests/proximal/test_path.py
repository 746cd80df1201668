"""Paths, lambda_max, budgets and the textbook histories."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from sklearn.linear_model import lars_path

from bayesreg import proximal as px
from tests.proximal.cases import LOSSES, PENALTIES, data, lasso_kkt, make

KINKED = [name for name in PENALTIES if not name.startswith(("ridge", "box"))]


class PlainRidge(px.Penalty):
    def value(self, w):
        return np.sum(w**2) / 2

    def prox(self, z, t):
        return z / (1 + t)


@pytest.mark.parametrize(("n", "p"), [(60, 20), (30, 200)])
def test_the_lasso_path_passes_through_the_lars_knots(n, p):
    X, y = data(n=n, p=p, rho=0.9)
    lams, _, knots = lars_path(X, y, method="lasso")
    keep = lams > 1e-6
    path = px.solve_path(px.Problem(X, px.Squares(y, n), px.L1()), lams[keep])
    assert_allclose([s.w for s in path], knots.T[keep], rtol=1e-8, atol=1e-9)


def test_a_path_comes_back_in_the_order_given():
    problem, lams = make("group+", "poisson"), [0.01, 0.0, 5.0, 0.1, 0.01]
    for lam, solution in zip(lams, px.solve_path(problem, lams), strict=True):
        assert solution.lam == lam
        assert_allclose(solution.w, px.solve(problem, lam).w, atol=1e-8)


@pytest.mark.parametrize(("loss", "responses"), [("squares", ()), ("logistic", (2,))])
@pytest.mark.parametrize("name", KINKED)
def test_lambda_max_is_where_the_penalty_reaches_zero(name, loss, responses):
    problem = make(name, loss, responses=responses)
    top = px.lambda_max(problem)
    at, below = px.solve_path(problem, [top, top * (1 - 1e-6)])
    assert problem.penalty.value(at.w) == 0
    assert at.kkt < 1e-9
    assert 0 < problem.penalty.value(below.w) < 1e-4


def test_default_lams_run_down_from_lambda_max():
    tall, wide = make("lasso"), make("lasso", p=70)
    for problem, ratio, expected in [(tall, None, 1e-3), (wide, None, 1e-2), (wide, 0.5, 0.5)]:
        lams = px.default_lams(problem, ratio=ratio)
        assert lams[0] == px.lambda_max(problem)
        assert_allclose(lams, lams[0] * np.geomspace(1, expected, 100))


@pytest.mark.parametrize("penalty", [px.L2(), PlainRidge()])
def test_ridge_has_no_lambda_max_and_its_lams_span_the_eigenvalues(penalty):
    problem = make(penalty)
    eigenvalues = np.linalg.eigvalsh(np.cov(problem.X.T, bias=True))
    assert px.lambda_max(problem) == np.inf
    assert_allclose(px.default_lams(problem, 2), [100 * eigenvalues[-1], eigenvalues[0] / 100])


@pytest.mark.parametrize("name", [name for name in PENALTIES if name != "box"])
def test_a_budget_gives_the_penalised_solution_and_its_lam(name):
    problem = make(name, "poisson")
    penalised = px.solve(problem, 0.05)
    constrained = px.solve_budget(problem, problem.penalty.value(penalised.w))
    assert constrained.lam == pytest.approx(0.05, rel=1e-7)
    assert_allclose(constrained.w, penalised.w, atol=1e-8)


@pytest.mark.parametrize(
    ("target", "penalty", "budget", "nearest"),
    [
        ((1.5, 0.2), px.L1(), 1.0, (1, 0)),
        ((1, 0.35), px.L1(), 1.0, (0.825, 0.175)),
        ((3, 4), px.L2(), 0.5, (0.6, 0.8)),
        ((3, 4), PlainRidge(), 0.5e-12, (0.6e-6, 0.8e-6)),
    ],
)
def test_a_budget_projects_onto_the_ball(target, penalty, budget, nearest):
    problem = px.Problem(np.eye(2), px.Squares(np.array(target), 2), penalty)
    assert_allclose(px.solve_budget(problem, budget).w, nearest)


@pytest.mark.parametrize("name", ["lasso+", "ridge", "group", "variation", "nuclear", "user"])
def test_slack_and_empty_budgets(name):
    problem = make(name)
    slack, empty = px.solve_budget(problem, 1e3), px.solve_budget(problem, 0)
    assert slack.lam == 0
    assert_allclose(slack.w, px.solve(problem, 0).w, atol=1e-9)
    assert problem.penalty.value(empty.w) == 0
    assert empty.lam == px.lambda_max(problem)


def test_a_slack_budget_on_wide_data_gives_the_cheapest_exact_fit():
    X, y = data(n=10, p=30)
    solution = px.solve_budget(px.Problem(X, px.Squares(y, 10), px.L1()), 1e3)
    parts = linprog(np.ones(60), A_eq=np.hstack([X, -X]), b_eq=y).x
    assert_allclose(solution.w, parts[:30] - parts[30:], atol=1e-7)
    assert solution.lam == 0
    assert solution.kkt < 1e-8


@pytest.mark.parametrize("penalty", [px.L1(), px.L2()])
def test_a_budget_binds_on_a_very_small_column(penalty):
    problem = px.Problem(np.diag([1, 1e-14]), px.Squares(np.ones(2), 2), penalty)
    expected = np.array([1, 1e6])
    assert_allclose(px.solve_budget(problem, penalty.value(expected)).w, expected, rtol=1e-6)


def test_a_budget_is_never_slack_for_separated_classes():
    X = data()[0]
    problem = px.Problem(X, LOSSES["logistic"][0](1.0 * (X[:, 0] > 0)), px.L1(), True)
    solution = px.solve_budget(problem, 100.0)
    assert np.abs(solution.w).sum() == pytest.approx(100)
    assert lasso_kkt(problem, solution) < 1e-6


@pytest.mark.parametrize("accelerate", [False, True])
def test_histories_keep_to_their_rates(accelerate):
    problem = make("lasso", intercept=False, rho=0.99)
    best = px.solve(problem, 1e-3).w
    least = problem.loss.value(problem.X @ best) + 1e-3 * np.abs(best).sum()
    gaps, k = px.history(problem, 1e-3, 600, accelerate) - least, np.arange(1, 601)
    constant = np.linalg.norm(problem.X, 2) ** 2 / 60 * best @ best
    assert (gaps <= (2 * constant / (k + 1) ** 2 if accelerate else constant / (2 * k))).all()
    assert gaps.min() > 0
    assert (np.diff(gaps) <= 0).all() != accelerate


def test_a_history_reaches_the_minimum_when_the_curvature_grows():
    problem = make("lasso", "poisson")
    best = px.solve(problem, 0.1)
    least = problem.loss.value(problem.X @ best.w + best.intercept) + 0.1 * np.abs(best.w).sum()
    assert px.history(problem, 0.1, 1500, accelerate=False)[-1] == pytest.approx(least, abs=1e-9)


def test_signs_that_oppose_every_gradient_leave_nothing_to_enter():
    X = np.abs(data()[0])
    problem = replace(
        make(px.L1(None, -np.ones(8))), X=X, loss=px.Squares(X.sum(1), 60), intercept=False
    )
    assert px.lambda_max(problem) == 0
    for solution in px.solve_path(problem, px.default_lams(problem, 3)):
        assert solution.lam > 0
        assert_array_equal(solution.w, 0)
