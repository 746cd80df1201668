"""Each numerical part of expectation propagation, against dense algebra or adaptive quadrature."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, sparse, special, stats

from bayesreg.engines.ep import integration
from bayesreg.engines.ep.normal import Columns, normal_of
from bayesreg.engines.ep.tilted import Cavity, Factors, tilted_rows
from bayesreg.regression.structures import Autoregression
from tests.monte_carlo import assert_moments


def by_quadrature(log_density, low, high, points):
    x = np.linspace(low, high, 20_001)
    top = log_density(x).max()

    def moment(power):
        def f(x):
            return x**power * np.exp(log_density(x) - top)

        return integrate.quad(f, low, high, points=points, limit=500, epsabs=0, epsrel=1e-9)[0]

    mass, first, second = map(moment, range(3))
    return top + np.log(mass), first / mass, np.sqrt(second / mass - (first / mass) ** 2)


@pytest.mark.parametrize(
    ("l1", "l2", "lower", "upper", "mean", "sd", "span"),
    [
        (1, 0, -np.inf, np.inf, 1.5, 1, (-12, 12)),
        (1e4, 0, -np.inf, np.inf, 3, 0.1, (-0.005, 0.005)),
        (0.01, 0, -np.inf, np.inf, 50, 0.01, (49.9, 50.1)),
        (2, 3, 0, np.inf, -4, 0.5, (0, 3)),
        (1, 0, -np.inf, 0, 1, 1e6, (-50, 0)),
        (0, 0, 0.2, 0.7, 9, 0.3, (0.2, 0.7)),
    ],
)
def test_a_priors_tilted_moments_are_its_integrals(l1, l2, lower, upper, mean, sd, span):
    def log_density(x):
        return -l1 * np.abs(x) - l2 * x**2 / 2 - (x - mean) ** 2 / (2 * sd**2)

    cavity = Cavity(*np.array([[mean], [0], [sd**-2.0]]))
    found = Factors(*np.array([[l1], [l2], [lower], [upper]], float)).tilted(cavity)
    assert_allclose(
        np.ravel(found[:3]), by_quadrature(log_density, *span, [np.clip(0, *span)]), 1e-5, 1e-9
    )


@pytest.mark.parametrize(
    ("log_likelihood", "sd", "span"),
    [
        (special.log_expit, 0.05, (-1, 1)),
        (special.log_expit, 30, (-40, 300)),
        (lambda x: 1e5 * (x - 11.5) - np.exp(x), 0.5, (11.4, 11.6)),
        (lambda x: -np.exp(x), 5, (-50, 5)),
    ],
)
def test_a_rows_nodes_find_a_density_that_is_far_narrow_or_one_sided(log_likelihood, sd, span):
    cavity = Cavity(*np.array([[0], [0], [sd**-2.0]]))
    found = np.ravel(tilted_rows(log_likelihood, cavity, np.zeros(1), np.full(1, sd))[:3])
    exact = by_quadrature(lambda x: log_likelihood(x) - (x / sd) ** 2 / 2, *span, [np.mean(span)])
    assert_allclose((found - exact) / [1, exact[2], exact[2]], 0, atol=2e-3)


@pytest.mark.parametrize(
    ("rows", "size", "levels"),
    [
        (40, 5, []),
        (12, 130, []),
        (110, 130, [6]),
        (60, 3, [8, 5]),
        (60, 2, [33]),
        (2500, 2, [250, 210]),
    ],
)
def test_the_normal_is_the_inverse_of_its_precision(rows, size, levels):
    rng = np.random.default_rng(0)
    X, h, d = rng.normal(size=(rows, size)), rng.uniform(0.01, 3, rows), rng.uniform(1, 9, size)
    d[:2] = 0, 1e-9
    Z = [sparse.eye_array(k, format="csr")[rng.integers(k, size=rows)] for k in levels]
    Z = sparse.hstack([sparse.csr_array((rows, 0)), *Z], "csr")
    spread = 0.7 * sparse.eye_array(sum(levels), format="csr") if levels else np.empty((0, 0))
    if levels == [33]:
        spread = Autoregression(np.append(0, np.ones(32))).root(0.9)
    normal = normal_of(Columns(X, Z, levels), spread, h, d)
    A = np.hstack([X, sparse.csr_array(Z @ spread).toarray()])
    precision = A.T * h @ A + np.diag(np.append(d, np.ones(sum(levels))))
    covariance, b = np.linalg.inv(precision), rng.normal(size=(len(precision), 2))
    assert_allclose(normal.log_det, np.linalg.slogdet(precision)[1], 1e-9)
    assert_allclose(normal.variances, covariance.diagonal()[:size], 1e-8)
    assert_allclose(normal.eta_variances(), np.vecdot(A @ covariance, A), 1e-7)
    assert_allclose(normal.solve(b), covariance @ b, atol=1e-9)
    some = np.vstack([A[:5], b.T])
    draws = (some @ normal.draw(rng, 4000)).T[None]
    assert_moments(draws, 0, np.vecdot(some @ covariance, some) ** 0.5)


def bent_ridge(z):
    """The logarithms of two independent sds, of which 200 rows measure only the sum of squares."""
    total = np.exp(2 * z).sum(axis=1)
    return (z - np.exp(2 * z) / 8).sum(axis=1) - 100 * (np.log(total) + 1 / total - 1)


def test_the_scales_are_followed_along_a_bent_ridge_and_onto_its_plateaus():
    found = integration.integrate(bent_ridge, [np.array([1.0, -1.0])])
    axis = np.linspace(-14, 1, 1501)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    logs = bent_ridge(grid)
    mean, square = (special.softmax(logs) @ np.exp(power * grid) for power in (1, 2))
    assert_allclose(
        found.weights @ np.exp(found.sample), mean, atol=0.05 * (square - mean**2)[0] ** 0.5
    )
    assert_allclose(found.log_mass, special.logsumexp(logs) + 2 * np.log(0.01), atol=0.05)
    assert found.error < 0.15


def test_skewed_scales_have_their_quantiles_and_their_points_have_their_moments():
    shapes, tried = np.array([1.0, 3.0, 50.0, 2.0]), []

    def log_density(z):
        tried.append(z)
        return stats.loggamma.logpdf(z, shapes).sum(axis=1)

    found, rng = integration.integrate(log_density, [np.zeros(4)]), np.random.default_rng(0)
    z, at = found.draws(4000, rng, points := np.vstack(tried))
    ends = np.quantile(np.exp(z), [0.025, 0.975], axis=0)
    assert np.abs((ends - stats.gamma.ppf([[0.025], [0.975]], shapes)) / shapes**0.5).max() < 0.15
    assert np.abs((points[at].mean(axis=0) - z.mean(axis=0)) / z.std(axis=0)).max() < 0.05
    assert abs(found.log_mass) < 0.05


def test_a_second_peak_that_a_start_finds_has_its_mass():
    def log_density(z):
        return np.logaddexp(-50 * z[:, 0] ** 2, -50 * (z[:, 0] + 4) ** 2 - 1)

    found = integration.integrate(log_density, [np.array([0.5]), np.array([-4.5])])
    assert_allclose(found.weights @ (found.sample[:, 0] < -2), special.expit(-1), atol=0.02)
