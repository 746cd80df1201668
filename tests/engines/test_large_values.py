"""Columns with a large mean, and large counts, keep their digits."""

import math
from decimal import Decimal, localcontext

import jax
import numpy as np
import pytest
import scipy.sparse
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import bayesreg as br
from bayesreg import families
from tests.workflow.cases import LAMS, arrays

FAMILIES = ["gaussian", "student_t", "binomial", "poisson", "negative_binomial"]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("weighted", "standardize"), [(False, True), (True, True), (True, False)])
def test_shifting_sparse_columns_changes_only_the_intercept(family, weighted, standardize):
    X, y = arrays(family=family)
    X[np.abs(X) < [0, 0, 1, 0]] = 0
    shift = np.array([1e8, -1e8, 0, 1e3])
    shifted, weights = X + shift, np.arange(60) % 3 if weighted else None
    X = shifted - shift  # with the same rounding
    if weighted:
        shifted[weights == 0] = 0
    options = {"family": family, "weights": weights, "standardize": standardize}
    if family == "student_t":  # Learning these on so few rows is slow.
        options |= {"sigma": 1.0, "df": 4.0}
    found, expected = (
        br.cross_validate(br.Model.from_arrays(given, y, **options), LAMS[::2], folds=2, seed=0)
        for given in (scipy.sparse.csr_array(shifted), X)
    )
    assert_allclose(found.path.coef, expected.path.coef, atol=1e-6)
    assert_allclose(found.table["error"], expected.table["error"], rtol=1e-6)


@pytest.mark.parametrize("level", [5e9, 5e14])
def test_large_overdispersed_counts_give_the_gamma_regression(level):
    """The Poisson noise, of relative variance 1 / level, is all that separates the two."""
    rng, X = np.random.default_rng(0), arrays(n=200, p=2)[0]
    y = np.round(level * np.exp(X @ [0.3, 0.1]) * rng.gamma(5, 0.2, 200))
    gamma = sm.GLM(y, sm.add_constant(X), sm.families.Gamma(sm.families.links.Log()))
    expected = gamma.fit(tol=1e-13)
    model = br.Model.from_arrays(X, y, family="negative_binomial")
    assert_allclose(model.map(0).coef, expected.params[1:], rtol=1e-7)
    assert model.path().kkt.max() < 1e-6
    shape = stats.gamma.fit(y / expected.mu, floc=0)[0]
    assert model.at(1.0).dispersion == pytest.approx(1 / shape, rel=1e-5)


def test_large_poisson_counts_give_the_maximum_likelihood():
    X = arrays(n=200, p=2)[0]
    y = np.random.default_rng(0).poisson(5e9 * np.exp(X @ [0.3, 0.1]))
    expected = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit().params[1:]
    assert_allclose(br.Model.from_arrays(X, y, family="poisson").map(0).coef, expected, rtol=1e-9)


def log_factorial(k):
    if k < 2000:
        return Decimal(math.factorial(k)).ln()
    k = Decimal(k)  # Stirling's series is now exact to 1e-19.
    return k * k.ln() - k + (Decimal(2 * math.pi) * k).ln() / 2 + 1 / (12 * k) - 1 / (360 * k**3)


@pytest.mark.parametrize("size", [None, 1, 4, 128, 2**20])
def test_log_likelihoods_of_counts_match_fifty_digit_arithmetic(size):
    """`size` is 1 / dispersion, and None for the Poisson family."""
    y = np.array([0, 1, 7, 99, 100, 1500, 5e9, 5e13])
    eta, expected = np.log(y + np.sqrt(y) + 0.5), []
    with localcontext(prec=50):
        for k, mu in zip(map(int, y), (Decimal(value).exp() for value in eta), strict=True):
            own = k * mu.ln() - mu
            if size:
                own = k * (mu / (mu + size)).ln() + size * (size / (mu + size)).ln()
                own += log_factorial(k + size - 1) - log_factorial(size - 1)
            expected.append(float(own - log_factorial(k)))
    family = families.named("negative_binomial" if size else "poisson")
    noise = {"dispersion": 1 / size} if size else {}
    # One rounding of eta moves the Poisson's last value by 3e-8.
    assert_allclose(family.log_likelihood(y, eta, noise), expected, atol=1e-7, rtol=0)
    if size:
        with jax.enable_x64(True):
            found = family.distribution(eta, noise).log_prob(y)
        assert_allclose(found, expected, atol=1e-7, rtol=0)
