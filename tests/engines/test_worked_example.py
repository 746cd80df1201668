"""Numbers worked out by hand. Textbooks' L is n lam."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from tests.cases import worked_example
from tests.monte_carlo import assert_moments, grid_moments, midpoints

X, y, W_TRUE = worked_example()
Z = np.array([3, -2, 0.6, -0.3, 1.5, 0.15, -0.05, 0.9])


def plain(prior, X=X, y=y, **options):
    return br.Model.from_arrays(X, y, prior=prior, intercept=False, standardize=False, **options)


def orthonormal(prior, **options):
    Q = np.linalg.qr(X)[0]
    return plain(prior, Q, Q @ Z, **options)


def rss(mode):
    return np.sum((y - X @ mode.coef) ** 2)


@pytest.mark.parametrize(
    ("L", "squares", "first", "residual", "error"),
    [
        (0, 15.156099, [3.0115, -1.9851, 0.0440], 14.427376, 0.1157),
        (1, 14.592775, [2.9571, -1.9441, 0.0411], 14.705845, 0.1370),
        (5, 12.670548, [2.7594, -1.7998, 0.0323], 20.312809, 0.3757),
        (10, 10.818732, [2.5490, -1.6533, 0.0255], 33.991924, 0.6579),
        (20, 8.240325, [2.2159, -1.4325, 0.0194], 71.695722, 1.0946),
        (50, 4.445851, [1.6001, -1.0455, 0.0189], 195.262737, 1.8698),
        (100, 2.189623, [1.0981, -0.7345, 0.0225], 354.337440, 2.4906),
    ],
)
def test_ridge_table(L, squares, first, residual, error):
    mode = plain(br.Gaussian()).map(L / 60)
    assert_allclose([np.sum(mode.coef**2), rss(mode)], [squares, residual], rtol=0, atol=5e-7)
    found = [*mode.coef[:3], np.linalg.norm(mode.coef - W_TRUE)]
    assert_allclose(found, [*first, error], rtol=0, atol=5e-5)


@pytest.mark.parametrize("L", [1, 10, 100])
def test_rss_falls_by_L_for_each_unit_of_squared_length(L):
    low, high = (plain(br.Gaussian()).map(L / 60 * step) for step in (0.9999, 1.0001))
    slope = (rss(high) - rss(low)) / (np.sum(high.coef**2) - np.sum(low.coef**2))
    assert slope == pytest.approx(-L, rel=1e-6)


@pytest.mark.parametrize(
    ("L", "support", "error"),
    [
        (0.5, range(7), 0.0978),
        (5, [0, 1, 4], 0.1720),
        (20, [0, 1, 4], 0.5716),
        (50, [0, 1, 4], 1.3763),
    ],
)
def test_lasso_table(L, support, error):
    coef = plain(br.Laplace()).map(L / 60).coef
    assert list(np.flatnonzero(coef)) == list(support)
    assert np.linalg.norm(coef - W_TRUE) == pytest.approx(error, abs=5e-5)


@pytest.mark.parametrize(
    ("target", "on_circle", "on_diamond"),
    [((1.5, 0.2), (0.9912, 0.1322), (1, 0)), ((1, 0.35), (0.9439, 0.3304), (0.825, 0.175))],
)
def test_nearest_point_of_the_unit_ball(target, on_circle, on_diamond):
    assert_allclose(
        plain(br.Gaussian(), np.eye(2), target).map(budget=0.5).coef, on_circle, atol=5e-5
    )
    assert_allclose(
        plain(br.Laplace(), np.eye(2), target).map(budget=1).coef, on_diamond, rtol=1e-8
    )


@pytest.mark.parametrize(("L", "zeros"), [(0.2, 2), (0.5, 3), (1, 5)])
def test_orthonormal_design_gives_the_soft_threshold_and_plain_shrinkage(L, zeros):
    lasso = orthonormal(br.Laplace()).map(L / 60).coef
    assert_allclose(lasso, np.sign(Z) * np.maximum(np.abs(Z) - L, 0), rtol=1e-10)
    assert (lasso == 0).sum() == zeros
    assert_allclose(orthonormal(br.Gaussian()).map(L / 60).coef, Z / (1 + L), rtol=1e-10)


@pytest.mark.long
def test_orthonormal_laplace_posterior_against_quadrature():
    exact = np.array(
        [
            grid_moments(
                lambda w, z=z: -((w[:, 0] - z) ** 2) / 2 - abs(w[:, 0]), midpoints(-12, 12, 24000)
            )
            for z in Z
        ]
    )[..., 0].T
    mean = [2.0258, -1.1611, 0.2911, -0.1432, 0.8056, 0.0713, -0.0237, 0.4481]
    sd = [0.9705, 0.8760, 0.7111, 0.6947, 0.8094, 0.6905, 0.6893, 0.7371]
    assert_allclose(exact, [mean, sd], atol=5e-5)
    posterior = orthonormal(br.Laplace(1.0), sigma=1).sample(sampler="nuts", draws=4000, seed=0)
    assert_moments(posterior.idata.posterior["w"], *exact)
    assert_allclose(posterior.mode.coef, [2, -1, 0, 0, 0.5, 0, 0, 0], rtol=1e-10)


@pytest.mark.parametrize("prior", [br.Laplace(), br.Gaussian()])
def test_penalty_and_constraint_are_one_problem(prior):
    model = plain(prior)
    penalised = model.map(0.3)
    constrained = model.map(budget=penalised.budget)
    assert constrained.lam == pytest.approx(0.3, rel=1e-7)
    assert_allclose(constrained.coef, penalised.coef, rtol=1e-7)
    less, more = (model.map(budget=penalised.budget + step) for step in (-1e-3, 1e-3))
    assert (rss(more) - rss(less)) / 120 / 2e-3 == pytest.approx(-0.3, rel=1e-5)


def test_a_slack_budget_costs_nothing():
    mode = plain(br.Laplace()).map(budget=100)
    assert (mode.lam, mode.budget) == (0, 100)
    assert_allclose(mode.coef, np.linalg.lstsq(X, y)[0], rtol=1e-9)


def test_the_lasso_path_is_optimal_and_starts_where_all_is_zero():
    path = plain(br.Laplace()).path()
    w, lams = path.coef.to_numpy(), path.lams[:, None]
    assert len(lams) == 100
    assert lams[0] == pytest.approx(np.abs(X.T @ y).max() / 60, rel=1e-9)
    assert not w[0].any()
    assert w[1].any()
    g = (y - w @ X.T) @ X / 60
    violation = np.where(w != 0, np.abs(g - lams * np.sign(w)), np.abs(g) - lams) / lams
    assert violation.max() <= 1e-6
    assert path.kkt.max() <= 1e-6
