"""The claims of the worked models that need only modes."""

import io
import os
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import interpolate, optimize, stats

from models import (
    all_ridge,
    best_subset,
    bias_variance,
    corners,
    ridge_without_penalty,
    selection_bias,
    solver_rates,
)
from tests.monte_carlo import LIMIT


def assert_near(repeats, exact):
    """The mean of independent repeats is within Monte Carlo error of the exact value."""
    repeats = np.asarray(repeats)
    assert (np.abs(repeats.mean(axis=0) - exact) < LIMIT * stats.sem(repeats)).all()


def test_only_the_laplace_prior_gives_zeros_and_they_are_optimal(worked, diabetes):
    found = worked("priors_and_paths")
    X, y = stats.zscore(diabetes.to_numpy(float)[:, :-1]), diabetes["y"] - diabetes["y"].mean()
    w, table, lasso = found["mode"].coef, found["mode"].optimality(), found["lasso"]
    g = X.T @ (y - X @ w) / len(y)
    assert list(w.index[w == 0]) == ["age", "s1", "s2", "s4", "s6"]
    assert_allclose(g[w != 0], 5 * np.sign(w[w != 0]), rtol=1e-6)
    assert (np.abs(g[w == 0]) < 5).all()
    assert_allclose(table[["gradient", "lower", "upper"]], [(x, -5, 5) for x in g])
    assert ((lasso.coef == 0).all(axis=1) == (lasso.lams >= abs(X.T @ y).max() / len(y))).all()
    assert (found["ridge"].coef != 0).all(axis=None)
    # As the R package lars gives it.
    assert found["entry"] == ["bmi", "s5", "bp", "s3", "sex", "s6", "s1", "s4", "s2", "age"]
    assert_allclose(found["flat"].coef, np.linalg.lstsq(X, y)[0], rtol=1e-8)


@pytest.mark.long
def test_a_non_convex_penalty_shrinks_less_and_has_local_minima(worked):
    found, X, y = worked("best_subset"), best_subset.X, best_subset.y
    lasso, bridge = found["Lasso"], found["Bridge"]
    best = found["subsets"].groupby("terms")["unexplained"].min()
    gram, pull = X.T @ X / len(y), X.T @ y / len(y)
    for size in (1, 2, 9):
        subsets = map(list, combinations(range(10), size))
        explained = [pull[s] @ np.linalg.solve(gram[np.ix_(s, s)], pull[s]) for s in subsets]
        assert_allclose(best[size], 1 - max(explained))
    sizes = bridge["fit"].index.intersection(lasso["fit"].index).intersection(range(1, 7))
    assert len(sizes) >= 3
    assert (
        (best[sizes] < bridge["fit"][sizes]) & (bridge["fit"][sizes] < lasso["fit"][sizes])
    ).all()

    # Each rule against a search of a fine grid. The square root's threshold is 1.5 L^(2/3).
    z, w = bridge["rule"].index.to_numpy(), np.linspace(0, 4, 8001)
    for rule, cost in [(lasso["rule"], w), (bridge["rule"], (2 / 3) ** 1.5 * np.sqrt(w))]:
        assert_allclose(rule, w[np.argmin((z[:, None] - w) ** 2 / 2 + cost, axis=1)], atol=1e-3)
        assert ((rule == 0) == (z < 1)).all()

    assert np.ptp(lasso["ends"].to_numpy(), axis=0).max() < 1e-6
    assert len(lasso["minima"]) == 1 < len(bridge["minima"])
    # Each is a local minimum: on its support the gradient is 0 and the Hessian positive definite.
    for end in bridge["ends"].to_numpy():
        Z, w, lam = X[:, end != 0], end[end != 0], bridge["lam"]
        assert_allclose(Z.T @ (y - Z @ w) / len(y), lam * w / abs(w) ** 1.5 / 2, rtol=1e-4)
        assert np.linalg.eigvalsh(Z.T @ Z / len(y) - np.diag(lam / abs(w) ** 1.5 / 4)).min() > 0


def test_lambda_is_the_price_of_the_budget(worked):
    for fits in worked("price_of_complexity").values():
        constrained = fits["constrained"]
        assert_allclose(constrained["slope"], -constrained["lam"], rtol=1e-5)
        assert_allclose(constrained["loss at that lam"], constrained["loss"], rtol=1e-8)


def test_each_mode_is_the_best_point_of_its_ball(worked):
    found = worked("corners")
    w1 = np.linspace(0, 1, 100_001)
    edges = {
        "Ridge": np.sqrt(1 - w1**2),
        "Elastic net": np.sqrt(4 - 2 * w1 - w1**2) - 1,
        "Lasso": 1 - w1,
    }
    for (correlation, name), case in found.items():
        a, b = w1 - 1.5, edges[name] - 0.2
        best = np.argmin(a**2 + 2 * correlation * a * b + b**2)
        assert_allclose(case["mode"], [w1[best], edges[name][best]], atol=1e-4)
    sparse = [key for key, case in found.items() if case["mode"][1] == 0]
    assert sparse == [(0, "Elastic net"), (0, "Lasso"), (0.7, "Lasso")]


@pytest.mark.parametrize("name", ["Elastic net", "Lasso"])
def test_a_corner_catches_the_targets_in_its_wedge_and_no_others(name):
    first, second = corners.case(*corners.BALLS[name], 0.7)["edges"] / 10
    for share in [-0.02, 0.02, 0.98, 1.02]:
        target = np.array([1, 0]) + share * first + (1 - share) * second
        w = corners.case(*corners.BALLS[name], 0.7, target)["mode"]
        assert (w[1] == 0) == (0 < share < 1)


def test_the_solvers_have_the_slopes_that_the_title_names(worked):
    found = worked("solver_rates")
    hard, e = found["hard"], solver_rates.EIGENVALUES[::2]
    k = hard.index.to_numpy()
    # Each non-zero coefficient closes the share e of its distance at every step.
    assert_allclose(hard["proximal gradient"], (1 - e) ** (2 * k[:, None]) @ e / 2, rtol=0.01)
    slopes = np.log10(hard.loc[1000] / hard.loc[100])
    assert_allclose(slopes[["proximal gradient", "FISTA"]], [-1, -2], atol=0.05)
    ordinary = found["ordinary"]
    ratios = (ordinary / ordinary.shift()).loc[120:, "proximal gradient"]
    assert np.ptp(ratios) < 0.01 < 1 - ratios.max()
    assert ordinary.loc[150, "FISTA"] < ordinary.loc[50, "FISTA"] / 3**4


@pytest.mark.long
def test_a_little_ridge_wins_and_too_much_loses(worked):
    found = worked("bias_variance")
    X, exact, simulated = found["X"], found["exact"], found["simulated"]
    total, S, w = exact.sum(axis=1), bias_variance.S, bias_variance.W_TRUE
    assert_near(simulated, total[simulated.columns])
    assert_allclose(found["least squares"], 1.5**2 * (1 + np.trace(S @ np.linalg.inv(X.T @ X))))
    assert total.min() < total.iloc[-1] < found["least squares"] < total.iloc[0]
    # The largest lambda leaves w near 0: all bias. The smallest is near least squares: none.
    assert_allclose(exact["squared bias"].iloc[[0, -1]], [w @ S @ w, 0], rtol=0.05, atol=0.01)
    conditions = [np.linalg.cond(X.T @ X / len(X) + lam * np.eye(20)) for lam in exact.index]
    assert_allclose(found["condition"], conditions)


def test_ridge_arises_without_a_penalty(worked):
    gaps = worked("ridge_without_penalty")["gaps"].max()
    assert gaps["Appended rows"] < 1e-10
    assert gaps["Dropout"] < 0.1
    assert 1e-3 < gaps["Early stopping"] < 0.1


def test_dropout_is_ridge_on_average():
    rng = np.random.default_rng(0)
    X = stats.zscore(rng.standard_normal((50, 3)))
    y = rng.normal(X @ [1, 2, 0])
    fits = [ridge_without_penalty.dropout(X, y, 0.5, 200, rng) for _ in range(20)]
    assert_near(fits, np.linalg.solve(X.T @ X + 50 * 0.5 * np.eye(3), X.T @ y))


@pytest.mark.long
def test_the_lambda_that_predicts_best_keeps_too_many_terms(worked):
    found = worked("selection_bias")
    error, size, exact = found["scores"].values()
    # On orthogonal columns, each estimate is the soft threshold of its own z ~ N(w, 1 / n).
    w, lam = selection_bias.W_TRUE, selection_bias.LAMS[:, None]
    z = stats.norm(w, 0.1)
    points = z.ppf((np.arange(2000)[:, None, None] + 0.5) / 2000)
    risk = np.mean((points - np.clip(points, -lam, lam) - w) ** 2, axis=0).sum(axis=1)
    kept = z.sf(lam) + z.cdf(-lam)
    recovery = np.where(w != 0, kept, 1 - kept).prod(axis=1)

    assert_near(error[:, 5:], risk[5:])
    assert_near(size[:, 26:], kept.sum(axis=1)[26:])
    low, high = stats.binom.interval(1 - 2 * stats.norm.sf(LIMIT), len(exact), recovery)
    assert ((low <= exact.sum(axis=0)) & (exact.sum(axis=0) <= high)).all()
    best = found["means"].index.get_loc(found["best"])
    assert kept[best].sum() > 2 * np.count_nonzero(w)
    assert recovery[best] < 0.05 < 0.99 < recovery.max()

    bias = {"Lasso": -0.35, "Refit": 0.0, "Garrote": -(0.35**2) * np.mean(1 / points[:, 0, :3], 0)}
    for name, errors in found["errors"].items():
        assert_near(errors, bias[name])


@pytest.mark.long
def test_the_lasso_picks_among_copies_and_stops_at_n_terms(worked):
    found = worked("correlated_columns")
    lasso, net = found["Lasso"], found["Elastic net"]
    assert lasso["kept"][1] > 0.5
    assert net["kept"][3] == 1
    assert [fit["path"].coef.any().sum() for fit in (lasso, net)] == [1, 3]
    assert net["coef"]["copy 1"].std() < lasso["coef"]["copy 1"].std() / 10
    # As lambda falls, the lasso tends to the interpolant of least norm: a linear programme.
    X, y = lasso["wide"]
    vertex = optimize.linprog(np.ones(2 * X.shape[1]), A_eq=np.hstack([X, -X]), b_eq=y).x
    assert lasso["size"].max() == np.count_nonzero(vertex) == len(y) < net["size"].max()


def reml(y, fixed, covariance):
    """The REML estimate of L in y ~ N(fixed b, sigma^2 (I + covariance / L))."""
    contrasts = np.linalg.svd(fixed)[0][:, fixed.shape[1] :]
    e, vectors = np.linalg.eigh(contrasts.T @ covariance @ contrasts)
    z = y @ contrasts @ vectors

    def deviance(log_L):
        v = 1 + e / np.exp(log_L)
        return len(z) * np.log(np.sum(z**2 / v)) + np.log(v).sum()

    return np.exp(optimize.minimize_scalar(deviance, bounds=(-15, 5)).x)


def test_pooling_and_smoothing_are_ridge_at_the_reml_lambda(worked):
    found = worked("learned_lambda")
    (group, y), means = found["pooling"]["data"].to_numpy().T, found["pooling"]["means"]
    L = reml(y, np.ones((len(y), 1)), group[:, None] == group)
    share = L / (means["rows"] + L)
    pooled = (1 - share) * means["own"] + share * np.average(means["own"], weights=1 - share)
    assert_allclose(found["pooling"]["lam"], L / len(y), rtol=1e-3)
    for name in ["mixed model", "ridge"]:
        assert_allclose(means[name], pooled, atol=1e-3)

    # A smoothing spline is the posterior mean of a line plus integrated Brownian motion.
    (x, y), curves = found["smoothing"]["data"].to_numpy().T, found["smoothing"]["curves"]
    low, high = np.minimum.outer(x, x), np.maximum.outer(x, x)
    L = reml(y, np.vander(x, 2), low**2 * (3 * high - low) / 6)
    spline = interpolate.make_smoothing_spline(x, y, lam=L)
    assert_allclose(curves["lambda learned"], spline(curves.index), atol=1e-3)
    assert np.all(np.diff(list(found["smoothing"]["edf"].values())) > 5)


def test_every_structure_is_ridge_on_a_root_of_its_covariance(worked):
    for fits in worked("all_ridge").values():
        assert_allclose(fits["formula"], fits["ridge"], atol=2e-3)
        assert 0.05 < np.std(fits["formula"] - fits["y"]) < 0.8 * np.std(fits["y"])


@pytest.mark.long
def test_the_structures_do_not_depend_on_the_processor():
    """OpenBLAS's kernels for an older processor give other vectors for a repeated eigenvalue."""
    script = (
        "import sys, numpy; from models.all_ridge import CASES\n"
        "fits = [case(numpy.random.default_rng(1)) for case, _ in CASES.values()]\n"
        "numpy.savetxt(sys.stdout, numpy.vstack([x[['y', 'formula', 'ridge']] for x in fits]))"
    )
    older, root = os.environ | {"OPENBLAS_CORETYPE": "Nehalem"}, Path(__file__).parents[2]
    there = subprocess.check_output([sys.executable, "-c", script], env=older, cwd=root, text=True)
    here = np.vstack([fits[["y", "formula", "ridge"]] for fits in all_ridge.main().values()])
    assert_allclose(np.loadtxt(io.StringIO(there)), here, atol=2e-3)
